/* Joins reports into one. Only one of them is open at a time. docs/clusters.md has the rules. */
#pragma once

#include "merge/plan/plan.h"
#include "report/read/reader.h"

/* `notes` gains what the user should be told, as texts to free; the report holds them too. */
gboolean merge_reports(const MergeRequest *request, const char *path, gboolean overwrite,
                       GPtrArray *notes, GError **error);
/* The same into the empty file at `path`. */
gboolean merge_into(const MergeRequest *request, const char *path, GError **error);
/* The same into a temporary file, which is gone once the report is closed. */
Report *merge_and_open(const MergeRequest *request, const char *name, GPtrArray *notes,
                       GError **error);
