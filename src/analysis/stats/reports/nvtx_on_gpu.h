#pragma once

#include "analysis/stats/summary.h"

/* The values behind the "Proj" columns of nvtx_gpu_proj_sum, for a total over many files. */
extern const SummarySpec projected_times;
