/* Time in CUDA calls, kernels and copies. */
#include "analysis/stats/common.h"

/* A kernel's source lists the keys that come before those of its name. */
#define KERNEL_SHAPE_KEYS "gridX, gridY, gridZ, blockX, blockY, blockZ,"
enum {
    BLOCK_KEY = 3,
    NAME_KEY = 6,
};

static gboolean label_kernel(const SummarySource *source, const StatsQuery *query,
                             const ScanValue *keys, Value *labels)
{
    if (keys[0].text)
        return set_labels(source, labels, keys[0].text);
    gboolean lacks_mangled_name = query->variants & VARIANT_MANGLED && scan_is_null(&keys[0]);
    return set_labels(source, labels, report_name(query->report, keys[lacks_mangled_name].integer));
}

static gboolean label_kernel_shape(const SummarySource *source, const StatsQuery *query,
                                   const ScanValue *keys, Value *labels)
{
    for (const ScanValue *size = keys; size <= keys + BLOCK_KEY; size += 3) {
        const guint32 axes[] = {size[0].integer, size[1].integer, size[2].integer};
        *labels++ = value_text(launch_shape(query->report, axes));
    }
    return label_kernel(source, query, keys + NAME_KEY, labels);
}

static void scan_kernels(Summary *summary, const StatsQuery *query, SummarySource source)
{
    const char *names = query->variants & VARIANT_BASE      ? "shortName, demangledName"
                        : query->variants & VARIANT_MANGLED ? "mangledName, demangledName"
                                                            : "demangledName";
    g_autofree char *keys = g_strconcat(source.keys, names, NULL);
    source.keys = keys;
    summary_scan(summary, query, &source);
}

/* :nvtx-name depends on each kernel's launch, so the rows come from the join, already named. */
static void collect_with_kernels(Summary *summary, const StatsQuery *query,
                                 const SummarySource *source)
{
    if (!g_str_equal(source->table, KERNEL_TABLE)) {
        summary_scan(summary, query, source);
        return;
    }
    if (!(query->variants & VARIANT_NVTX_NAME)) {
        scan_kernels(summary, query, *source);
        return;
    }
    const GpuWork *work = report_gpu_work(query->report);
    foreach_gpu_operation(kernel, work, query->window)
    {
        if (kernel->task->kind != GPU_KERNEL || !window_has_operation(query->window, kernel))
            continue;
        ScanValue keys[NAME_KEY + 1] = {[NAME_KEY].text = kernel_name(query, kernel)};
        for (int axis = 0; axis < 3; axis++) {
            keys[axis].integer = kernel->task->kernel.grid[axis];
            keys[BLOCK_KEY + axis].integer = kernel->task->kernel.block[axis];
        }
        Value labels[MAX_LABELS];
        source->label(source, query, *source->keys ? keys : keys + NAME_KEY, labels);
        series_add(summary_series(summary, labels), time_between(kernel->start, kernel->end));
    }
}

static gboolean label_copy(const SummarySource *source, const StatsQuery *query,
                           const ScanValue *keys, Value *labels)
{
    return set_labels(source, labels, gpu_copy_name(query->report, keys[0].integer));
}

static gboolean label_fill(const SummarySource *source, const StatsQuery *query G_GNUC_UNUSED,
                           const ScanValue *keys G_GNUC_UNUSED, Value *labels)
{
    return set_labels(source, labels, GPU_FILL_NAME);
}

/* clang-format off */
#define API_CALLS(category) {RUNTIME_TABLE, .tag = category}
#define KERNELS(tag) {KERNEL_TABLE, "", label_kernel, tag}
#define MEMORY_OPERATIONS(tag, value) \
    {"CUPTI_ACTIVITY_KIND_MEMCPY", "copyKind", label_copy, tag, value}, \
    {"CUPTI_ACTIVITY_KIND_MEMSET", "", label_fill, tag, value}
/* clang-format on */

static const SummarySpec api_calls = {"Num Calls", {{"Name"}}, SOURCES(API_CALLS(NULL))};

const StatsReport cuda_api_sum_report = {
    .name = "cuda_api_sum",
    .old_names = "cudaapisum",
    .title = "CUDA API Summary",
    .description = "Time in CUDA runtime and driver calls, by function",
    .summary = &api_calls,
};

static void collect_callers(Summary *summary, const StatsQuery *query,
                            const SummarySource *source G_GNUC_UNUSED)
{
    if (!report_has_rows(query->report, "CUDA_CALLCHAINS"))
        return;
    const CudaCalls *calls = report_cuda_calls(query->report);
    foreach_cuda_call(call, calls, query->window)
    {
        Value labels[3];
        if (call->callchain == GPU_UNKNOWN ||
            !window_has_event(query->window, call->thread, call->start, call->end) ||
            !set_caller_cells(query->report, STACKS_OF_CUDA_CALLS, call->callchain, labels + 1))
            continue;
        labels[0] = value_text(cuda_function_name(query->report, cuda_call_name(calls, call)));
        series_add(summary_series(summary, labels), time_between(call->start, call->end));
    }
}

static const SummarySpec callers = {
    "Num Calls",
    {{"Name"}, {"Caller"}, {"Module"}},
    SOURCES({RUNTIME_TABLE}),
    .collect = collect_callers,
};

const StatsReport cuda_caller_sum_report = {
    .name = "cuda_caller_sum",
    .title = "Callers of Slow CUDA Calls",
    .description = "The CUDA calls that have a backtrace, by the program's own calling function",
    .needs = {"CUDA_CALLCHAINS"},
    .summary = &callers,
};

static const SummarySpec kernels = {
    "Instances",
    {{"Name"}},
    SOURCES(KERNELS(NULL)),
    .collect = collect_with_kernels,
};

const StatsReport cuda_gpu_kern_sum_report = {
    .name = "cuda_gpu_kern_sum",
    .old_names = "gpukernsum",
    .title = "CUDA GPU Kernel Summary",
    .description = "GPU time of each kernel",
    .variants = KERNEL_VARIANTS,
    .summary = &kernels,
};

static const SummarySpec kernel_shapes = {
    "Instances",
    {{"GridXYZ"}, {"BlockXYZ"}, {"Name"}},
    SOURCES({KERNEL_TABLE, KERNEL_SHAPE_KEYS, label_kernel_shape}),
    .collect = collect_with_kernels,
};

const StatsReport cuda_gpu_kern_gb_sum_report = {
    .name = "cuda_gpu_kern_gb_sum",
    .title = "CUDA GPU Kernel/Grid/Block Summary",
    .description = "GPU time of each kernel, by size of grid and block",
    .role = STATS_SUMMARY,
    .variants = KERNEL_VARIANTS,
    .summary = &kernel_shapes,
};

static const SummarySpec memory_times = {
    "Count",
    {{"Operation"}},
    SOURCES(MEMORY_OPERATIONS(NULL, NULL)),
};

const StatsReport cuda_gpu_mem_time_sum_report = {
    .name = "cuda_gpu_mem_time_sum",
    .old_names = "gpumemtimesum",
    .title = "CUDA GPU MemOps Summary (by Time)",
    .description = "GPU time of each kind of copy and fill",
    .summary = &memory_times,
};

static const SummarySpec memory_sizes = {
    "Count",
    {{"Operation"}},
    .bytes_name = "Total",
    SOURCES(MEMORY_OPERATIONS(NULL, "bytes")),
};

const StatsReport cuda_gpu_mem_size_sum_report = {
    .name = "cuda_gpu_mem_size_sum",
    .old_names = "gpumemsizesum",
    .title = "CUDA GPU MemOps Summary (by Size)",
    .description = "Bytes moved by each kind of copy and fill",
    .summary = &memory_sizes,
};

static const SummarySpec gpu_work = {
    "Instances",
    {{"Category"}, {"Operation"}},
    SOURCES(KERNELS("CUDA_KERNEL"), MEMORY_OPERATIONS("MEMORY_OPER", NULL)),
    .collect = collect_with_kernels,
};

const StatsReport cuda_gpu_sum_report = {
    .name = "cuda_gpu_sum",
    .old_names = "gpusum",
    .title = "CUDA GPU Summary (Kernels/MemOps)",
    .description = "Kernels, copies and fills in one list",
    .role = STATS_SUMMARY,
    .variants = KERNEL_VARIANTS,
    .summary = &gpu_work,
};

static const SummarySpec calls_and_gpu_work = {
    "Instances",
    {{"Category"}, {"Operation"}},
    SOURCES(API_CALLS("CUDA_API"), KERNELS("CUDA_KERNEL"), MEMORY_OPERATIONS("MEMORY_OPER", NULL)),
    .collect = collect_with_kernels,
};

const StatsReport cuda_api_gpu_sum_report = {
    .name = "cuda_api_gpu_sum",
    .old_names = "apigpusum",
    .title = "CUDA Summary (API/Kernels/MemOps)",
    .description = "Calls, kernels, copies and fills in one list",
    .role = STATS_SUMMARY,
    .variants = KERNEL_VARIANTS,
    .summary = &calls_and_gpu_work,
};

/* Real exports up to 2025.3 hold syncType values that their own ENUM table misnames. */
static void collect_waits(Summary *summary, const StatsQuery *query, const SummarySource *source)
{
    Report *report = query->report;
    g_autoptr(EventScan) scan = event_scan_new(report, timed_table(source->table), query->window,
                                               WITH_THREAD | WITH_NAME, "correlationId");
    for (const TimedEvent *wait; (wait = event_scan_next(scan));) {
        const ScanValue *id = &wait->columns[0];
        const CudaCall *call =
            scan_is_null(id) ? NULL : report_cuda_call(report, wait->thread, id->integer);
        Value name = value_text(
            call ? cuda_function_name(report, cuda_call_name(report_cuda_calls(report), call))
                 : wait->name);
        series_add(summary_series(summary, &name), event_duration(wait));
    }
}

static const SummarySpec waits = {
    "Count",
    {{"Name"}},
    SOURCES({"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION"}),
    .collect = collect_waits,
};

const StatsReport cuda_sync_sum_report = {
    .name = "cuda_sync_sum",
    .title = "CUDA Synchronization Summary",
    .description = "Time spent waiting for events, streams and contexts",
    .summary = &waits,
};

static gboolean label_graph_run(const SummarySource *source, const StatsQuery *query,
                                const ScanValue *keys, Value *labels)
{
    return set_labels(source, labels,
                      report_intern_printf(query->report, "Graph %jd", (intmax_t)keys[0].integer));
}

static gboolean label_graph_kernel(const SummarySource *source, const StatsQuery *query,
                                   const ScanValue *keys, Value *labels)
{
    return keys[1].integer && label_by_name(source, query, keys, labels);
}

static const SummarySpec graphs = {
    "Count",
    {{"Kind"}, {"Name"}},
    SOURCES({"CUDA_GRAPH_EVENTS", .tag = "Creation"},
            {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", "graphId", label_graph_run, "Run"},
            {KERNEL_TABLE, "demangledName, graphNodeId", label_graph_kernel, "Kernel node"}),
};

const StatsReport cuda_graph_sum_report = {
    .name = "cuda_graph_sum",
    .title = "CUDA Graph Summary",
    .description = "Graphs and nodes created, graphs run, and kernels that ran as nodes",
    .summary = &graphs,
};

static const SummarySpec cublas = {"Num Calls", {{"Name"}}, SOURCES({"CUBLAS_EVENTS"})};

const StatsReport cublas_sum_report = {
    .name = "cublas_sum",
    .title = "cuBLAS Summary",
    .description = "Time in cuBLAS calls, by function",
    .summary = &cublas,
};

static const SummarySpec cudnn = {"Num Calls", {{"Name"}}, SOURCES({"CUDNN_EVENTS"})};

const StatsReport cudnn_sum_report = {
    .name = "cudnn_sum",
    .title = "cuDNN Summary",
    .description = "Time in cuDNN calls, by function",
    .summary = &cudnn,
};

#define NCCL_CALLS "WEFT_NCCL_EVENTS"

static const SummarySpec nccl = {"Num Calls", {{"Name"}}, SOURCES({NCCL_CALLS})};

const StatsReport nccl_sum_report = {
    .name = "nccl_sum",
    .title = "NCCL Summary",
    .description = "Time in NCCL calls, by function",
    .summary = &nccl,
};

static gboolean label_transfer(const SummarySource *source, const StatsQuery *query,
                               const ScanValue *keys, Value *labels)
{
    return !scan_is_null(&keys[1]) && label_by_name(source, query, keys, labels);
}

static const SummarySpec nccl_sizes = {
    "Num Calls",
    {{"Name"}},
    .bytes_name = "Total",
    SOURCES({NCCL_CALLS, "nameId, bytes", label_transfer, .value = "bytes"}),
};

const StatsReport nccl_size_sum_report = {
    .name = "nccl_size_sum",
    .title = "NCCL Summary (by Size)",
    .description = "Bytes that NCCL calls were asked to move, by function",
    .summary = &nccl_sizes,
};
