#include "cli/flags/cuda_flags.h"

#include "base/error.h"
#include "base/threads.h"

enum {
    LONGEST_FLUSH_INTERVAL_MS = 24 * 60 * 60 * 1000,
    MAX_METRIC_FREQUENCY = 100,
};

const Flag cuda_flags[] = {
    {"cudabacktrace", 0, FLAG_LIST, offsetof(CudaRequest, backtraces), "LIST",
     "Take the stacks of CUDA calls: all, kernel, memory, sync or other, each with :NS (none)"},
    {"cudabacktrace-threshold", 0, FLAG_COUNT, offsetof(CudaRequest, backtrace_threshold_ns)},
    {"cuda-memory-usage", 0, FLAG_BOOL, offsetof(CudaRequest, memory_usage), NULL,
     "Record allocations of GPU memory, with their stacks"},
    {"cuda-graph-trace", 0, FLAG_TEXT, offsetof(CudaRequest, graph_trace), "graph|node",
     "Record each run of a CUDA graph, or each of its nodes (graph)"},
    {"cuda-um-cpu-page-faults", 0, FLAG_BOOL, offsetof(CudaRequest, cpu_page_faults), NULL,
     "Record the CPU's page faults on unified memory"},
    {"cuda-um-gpu-page-faults", 0, FLAG_BOOL, offsetof(CudaRequest, gpu_page_faults), NULL,
     "Record the GPUs' page faults on unified memory"},
    {"gpu-metrics-devices", 0, FLAG_TEXT, offsetof(CudaRequest, metric_devices),
     "all|cuda-visible|GPU,...",
     "Record these GPUs' load, memory, power, clocks and throttling (none)"},
    {"gpu-metrics-device", 0, FLAG_TEXT, offsetof(CudaRequest, metric_devices)},
    {"gpu-metrics-frequency", 0, FLAG_COUNT, offsetof(CudaRequest, metric_frequency), "HZ",
     "Readings of them a second, up to 100 (10)"},
    {"gpuctxsw", 0, FLAG_BOOL, offsetof(CudaRequest, context_switches), NULL,
     "Record the GPUs' switches between CUDA contexts; needs CUDA 13.1"},
    {"cuda-trace-all-apis", 0, FLAG_BOOL, offsetof(CudaRequest, all_calls), NULL,
     "Also record trivial CUDA calls, such as cudaGetDevice"},
    {"cuda-flush-interval", 0, FLAG_COUNT, offsetof(CudaRequest, flush_interval_ms), "MS",
     "How often CUDA's records are collected (100; 0: when a buffer is full)"},
    {0},
};

static gboolean is_one_of(const char *word, const char *first, const char *second)
{
    return g_ascii_strcasecmp(word, first) == 0 || g_ascii_strcasecmp(word, second) == 0;
}

static gboolean read_backtrace(const char *text, guint64 threshold, CudaConfig *config,
                               GError **error)
{
    static const char *const groups[CUDA_CALL_GROUP_COUNT] = {
        [CUDA_CALL_KERNEL] = "kernel",
        [CUDA_CALL_MEMORY] = "memory",
        [CUDA_CALL_SYNC] = "sync",
        [CUDA_CALL_OTHER] = "other",
    };
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    const char *word = parts[0] ?: "";
    gboolean is_known = is_one_of(word, "none", "false");
    gboolean has_threshold =
        !parts[0] || !parts[1] ||
        g_ascii_string_to_unsigned(parts[1], 10, 0, G_MAXUINT64, &threshold, NULL);
    for (CudaCallGroup group = 0; group < CUDA_CALL_GROUP_COUNT; group++) {
        if (g_ascii_strcasecmp(word, groups[group]) == 0 || is_one_of(word, "all", "true")) {
            is_known = TRUE;
            config->backtraces[group].wanted = true;
            config->backtraces[group].threshold_ns = threshold;
        }
    }
    return (is_known && has_threshold) ||
           fail_usage(error,
                      "--cudabacktrace takes all, kernel, memory, sync, other or none, each "
                      "perhaps with a threshold as in sync:5000, not '%s'",
                      text);
}

static gboolean read_graph_trace(const char *text, RecordOptions *options, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    if (!parts[0] || !is_one_of(parts[0], "graph", "node"))
        return fail_usage(error, "--cuda-graph-trace takes graph or node, not '%s'", text);
    options->cuda.graph_nodes = g_ascii_strcasecmp(parts[0], "node") == 0;
    if (parts[1] && g_ascii_strcasecmp(parts[1], "host-only") != 0)
        g_ptr_array_add(
            options->warnings,
            g_strdup_printf("of --cuda-graph-trace, :%s has no effect in weft", parts[1]));
    return TRUE;
}

static gboolean wants_backtraces(const CudaConfig *config)
{
    gboolean any = FALSE;
    for (CudaCallGroup group = 0; group < CUDA_CALL_GROUP_COUNT; group++)
        any |= config->backtraces[group].wanted;
    return any;
}

static void read_metrics(const CudaRequest *request, RecordOptions *options)
{
    const char *const off[] = {"", "none", "false", "no", "off", NULL};
    if (g_strv_contains(off, request->metric_devices ?: ""))
        return;
    guint64 frequency = CLAMP(request->metric_frequency, 1, MAX_METRIC_FREQUENCY);
    options->gpu_metric_devices = request->metric_devices;
    options->gpu_metric_interval_ns = SECOND / (gint64)frequency;
    if (frequency != request->metric_frequency)
        g_ptr_array_add(options->warnings,
                        g_strdup_printf("--gpu-metrics-frequency is taken as %ju, since weft reads "
                                        "NVML from 1 to %d times a second",
                                        (uintmax_t)frequency, MAX_METRIC_FREQUENCY));
}

gboolean cuda_request_read(const CudaRequest *request, RecordOptions *options, GError **error)
{
    if (options_trace(options, "cublas") || options_trace(options, "cudnn") ||
        options_trace(options, "nccl") || options->window.capture_by_cuda_profiler)
        g_ptr_array_add(options->traces, g_strdup("cuda"));
    read_metrics(request, options);
    CudaConfig *config = &options->cuda;
    *config = (CudaConfig){
        .is_traced = options_trace(options, "cuda"),
        .flush_interval_ms = MIN(request->flush_interval_ms, LONGEST_FLUSH_INTERVAL_MS),
        .context_switches = request->context_switches,
        .all_calls = request->all_calls,
        .memory_usage = request->memory_usage,
        .cpu_page_faults = request->cpu_page_faults,
        .gpu_page_faults = request->gpu_page_faults,
    };
    for (GStrv item = request->backtraces; item && *item; item++) {
        if (!read_backtrace(*item, request->backtrace_threshold_ns, config, error))
            return FALSE;
    }
    if (request->graph_trace && !read_graph_trace(request->graph_trace, options, error))
        return FALSE;
    if (!config->is_traced &&
        (wants_backtraces(config) || config->memory_usage || config->cpu_page_faults ||
         config->gpu_page_faults || config->context_switches))
        g_ptr_array_add(options->warnings,
                        g_strdup("the flags for CUDA have no effect without --trace cuda"));
    return TRUE;
}
