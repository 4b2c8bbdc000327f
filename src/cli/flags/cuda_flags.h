/* The flags of `weft profile` that concern CUDA. */
#pragma once

#include "cli/flags/flags.h"
#include "record/core/options.h"

typedef struct {
    GStrv backtraces;
    char *graph_trace, *metric_devices;
    guint64 backtrace_threshold_ns, flush_interval_ms, metric_frequency;
    gboolean all_calls, memory_usage, cpu_page_faults, gpu_page_faults, context_switches;
} CudaRequest;

#define CUDA_REQUEST_DEFAULTS \
    { \
        .backtrace_threshold_ns = 1000, .flush_interval_ms = 100, .metric_frequency = 10 \
    }

extern const Flag cuda_flags[];

/* Comes after --trace and --capture-range have been read. */
gboolean cuda_request_read(const CudaRequest *request, RecordOptions *options, GError **error);
