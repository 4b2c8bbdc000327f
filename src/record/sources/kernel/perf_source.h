/* perf events: samples, scheduling, threads and mappings. Opening them settles the sampler. */
#pragma once

#include "record/core/source.h"

extern const SourceType perf_source;
