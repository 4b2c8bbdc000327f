/* The flags of `weft profile` that choose NVTX domains. */
#pragma once

#include "cli/flags/flags.h"
#include "record/core/options.h"

typedef struct {
    char *included, *excluded;
} NvtxRequest;

extern const Flag nvtx_flags[];

/* Comes after --trace has been read. */
gboolean nvtx_request_read(const NvtxRequest *request, RecordOptions *options, GError **error);
