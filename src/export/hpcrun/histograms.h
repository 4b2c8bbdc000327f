/* A recording's samples as flat profiles, one for each process. */
#pragma once

#include "export/export.h"
#include "model/profiles/flat_profiles.h"

typedef struct {
    gint64 process;
    FlatProfile *profile;
} ProcessHistograms;

/* In order of globalPid, and never empty. Says what it leaves out in the request's notes. */
Array *histograms_of_samples(const ExportRequest *request, GError **error);
