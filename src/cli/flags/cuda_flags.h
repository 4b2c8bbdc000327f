/* The flags of `weft profile` that concern CUDA. */
#pragma once

#include "cli/flags/flags.h"
#include "record/core/options.h"

typedef struct {
    GStrv backtraces;
    char *graph_trace;
    guint64 backtrace_threshold_ns, flush_interval_ms;
    gboolean all_calls, memory_usage, cpu_page_faults, gpu_page_faults;
} CudaRequest;

#define CUDA_REQUEST_DEFAULTS \
    { \
        .backtrace_threshold_ns = 1000, .flush_interval_ms = 100 \
    }

/* Rows for a table of Flag. */
/* clang-format off */
#define CUDA_FLAGS(request) \
    {"cudabacktrace", 0, FLAG_LIST, &(request)->backtraces, "LIST", \
     "Take the stacks of CUDA calls: all, kernel, memory, sync or other, each with :NS (none)"}, \
    {"cudabacktrace-threshold", 0, FLAG_COUNT, &(request)->backtrace_threshold_ns}, \
    {"cuda-memory-usage", 0, FLAG_BOOL, &(request)->memory_usage, NULL, \
     "Record allocations of GPU memory"}, \
    {"cuda-graph-trace", 0, FLAG_TEXT, &(request)->graph_trace, "graph|node", \
     "Record each run of a CUDA graph, or each of its nodes (graph)"}, \
    {"cuda-um-cpu-page-faults", 0, FLAG_BOOL, &(request)->cpu_page_faults, NULL, \
     "Record the CPU's page faults on unified memory"}, \
    {"cuda-um-gpu-page-faults", 0, FLAG_BOOL, &(request)->gpu_page_faults, NULL, \
     "Record the GPUs' page faults on unified memory"}, \
    {"cuda-trace-all-apis", 0, FLAG_BOOL, &(request)->all_calls, NULL, \
     "Also record trivial CUDA calls, such as cudaGetDevice"}, \
    {"cuda-flush-interval", 0, FLAG_COUNT, &(request)->flush_interval_ms, "MS", \
     "How often CUDA's records are collected (100; 0: when a buffer is full)"}
/* clang-format on */

/* Comes after --trace and --capture-range have been read. */
gboolean cuda_request_read(const CudaRequest *request, RecordOptions *options, GError **error);
void cuda_request_clear(CudaRequest *request);
