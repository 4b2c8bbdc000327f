/* What --nvtx-domain-include and --nvtx-domain-exclude ask of the NVTX probe. */
#pragma once

#include <stdbool.h>

typedef struct {
    bool keeps_only_listed; /* otherwise the listed domains are the ones left out */
    char names[1024];       /* each ends with NUL, and an empty one ends the list */
} NvtxFilter;
