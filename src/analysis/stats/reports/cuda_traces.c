/* Each CUDA call and each GPU operation. */
#include "analysis/stats/common.h"

static Value cell_if_known(gint64 value)
{
    return value_int_if(value != GPU_UNKNOWN, value);
}

static Table *build_api_trace(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Duration", COLUMN_TIME},
        {"Name"},
        {"Result", COLUMN_ID},
        {"CorrID", COLUMN_ID},
        THREAD_COLUMNS,
        {0},
    };
    Table *table = trace_new(query, columns, cuda_call_count(report_cuda_calls(query->report)));
    const CudaCalls *calls = report_cuda_calls(query->report);
    foreach_cuda_call(call, calls, query->window)
    {
        if (!window_has_event(query->window, call->thread, call->start, call->end))
            continue;
        TABLE_ADD(table, value_int(call->start), value_int(time_between(call->start, call->end)),
                  value_text(cuda_function_name(query->report, cuda_call_name(calls, call))),
                  value_int(cuda_call_outcome(calls, call)->result),
                  cell_if_known(call->correlation));
        table_add_thread(table, query->report, call->thread);
    }
    return table;
}

const StatsReport cuda_api_trace_report = {
    .name = "cuda_api_trace",
    .old_names = "cudaapitrace",
    .title = "CUDA API Trace",
    .description = "Each CUDA call",
    .role = STATS_TRACE,
    .build = build_api_trace,
};

static void add_kernel_cells(Table *table, const GpuOperation *operation)
{
    const GpuTask *task = operation->task;
    const guint32 *grid = task->kernel.grid, *block = task->kernel.block;
    TABLE_ADD(table, value_int(grid[0]), value_int(grid[1]), value_int(grid[2]),
              value_int(block[0]), value_int(block[1]), value_int(block[2]),
              value_int(task->kernel.registers), value_int(task->kernel.static_shared_bytes),
              value_int(task->kernel.dynamic_shared_bytes), {0}, {0}, {0}, {0});
}

static void add_memory_cells(Table *table, Report *report, const GpuOperation *operation)
{
    static const Value kernel_cells[9] = {0};
    table_add_cells(table, kernel_cells, G_N_ELEMENTS(kernel_cells));
    TABLE_ADD(table, cell_if_known(operation->bytes),
              operation->bytes == GPU_UNKNOWN
                  ? (Value){0}
                  : cell_rate(operation->bytes, time_between(operation->start, operation->end)));
    Value destination = cell_memory_kind(report, operation->task->memory.destination_kind);
    /* A fill's one kind goes in the first of the two columns. */
    if (operation->task->kind == GPU_MEMSET)
        TABLE_ADD(table, destination, {0});
    else
        TABLE_ADD(table, cell_memory_kind(report, operation->task->memory.source_kind),
                  destination);
}

static const char *device_label(Report *report, Groups *labels, const GpuOperation *operation)
{
    const char **label =
        groups_get(labels, KEY_OF(operation->task->process, operation->task->device));
    if (!*label)
        *label = report_intern_printf(
            report, "%s (%jd)",
            report_gpu_name(report, operation->task->process, operation->task->device) ?: "GPU",
            (intmax_t)operation->task->device);
    return *label;
}

static Table *build_gpu_trace(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Duration", COLUMN_TIME},
        {"CorrId", COLUMN_ID},
        {"GrdX", COLUMN_COUNT},
        {"GrdY", COLUMN_COUNT},
        {"GrdZ", COLUMN_COUNT},
        {"BlkX", COLUMN_COUNT},
        {"BlkY", COLUMN_COUNT},
        {"BlkZ", COLUMN_COUNT},
        {"Reg/Trd", COLUMN_COUNT},
        {"StcSMem", COLUMN_BYTES},
        {"DymSMem", COLUMN_BYTES},
        {"Bytes", COLUMN_BYTES},
        {"Throughput", COLUMN_RATE},
        {"SrcMemKd"},
        {"DstMemKd"},
        {"Device"},
        {"Ctx", COLUMN_ID},
        {"GreenCtx", COLUMN_ID},
        {"Strm", COLUMN_ID},
        {"Name"},
        {0},
    };
    Table *table = trace_new(query, columns, gpu_operation_count(report_gpu_work(query->report)));
    g_auto(Groups) devices = groups_init(sizeof(const char *), NULL);
    const GpuWork *work = report_gpu_work(query->report);
    foreach_gpu_operation(operation, work, query->window)
    {
        if (operation->task->kind == GPU_GRAPH || !window_has_operation(query->window, operation))
            continue;
        gboolean is_kernel = operation->task->kind == GPU_KERNEL;
        TABLE_ADD(table, value_int(operation->start),
                  value_int(time_between(operation->start, operation->end)),
                  cell_if_known(operation->correlation));
        if (is_kernel)
            add_kernel_cells(table, operation);
        else
            add_memory_cells(table, query->report, operation);
        TABLE_ADD(table, value_text(device_label(query->report, &devices, operation)),
                  value_int(operation->task->context),
                  cell_if_known(operation->task->green_context), value_int(operation->task->stream),
                  value_text(is_kernel ? kernel_name(query, operation) : operation->task->name));
    }
    return table;
}

const StatsReport cuda_gpu_trace_report = {
    .name = "cuda_gpu_trace",
    .old_names = "gputrace",
    .title = "CUDA GPU Trace",
    .description = "Each kernel, copy and fill",
    .role = STATS_TRACE,
    .variants = KERNEL_VARIANTS,
    .build = build_gpu_trace,
};
