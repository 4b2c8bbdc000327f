/* The way of a kernel from its launch, through the queue, to its end. */
#include "analysis/stats/common.h"

typedef enum {
    PHASE_TOTAL,
    PHASE_API,
    PHASE_QUEUE,
    PHASE_KERNEL,
    PHASE_COUNT,
} Phase;

/* FALSE for anything but a launched kernel in the window. The queue time is 0 if it had none. */
static gboolean measure_phases(const StatsQuery *query, const GpuOperation *kernel, gint64 *times)
{
    const CudaCall *call = kernel->call;
    if (kernel->task->kind != GPU_KERNEL || !call ||
        !window_has_event(query->window, call->thread, call->start, kernel->end))
        return FALSE;
    times[PHASE_TOTAL] = time_between(call->start, MAX(call->end, kernel->end));
    times[PHASE_API] = time_between(call->start, call->end);
    times[PHASE_QUEUE] = time_between(MIN(call->end, kernel->start), kernel->start);
    times[PHASE_KERNEL] = time_between(kernel->start, kernel->end);
    return TRUE;
}

typedef struct {
    Series phases[PHASE_COUNT];
    Statistics statistics[PHASE_COUNT];
    gint64 thread, device;
    const char *function, *kernel;
} LaunchGroup;

static void launch_group_clear(void *data)
{
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        series_clear(&((LaunchGroup *)data)->phases[phase]);
}

static int compare_groups(const void *left, const void *right)
{
    const LaunchGroup *a = left, *b = right;
    return COMPARE(b->statistics[PHASE_TOTAL].total, a->statistics[PHASE_TOTAL].total);
}

static void group_launches(const StatsQuery *query, Groups *groups)
{
    g_auto(Groups) functions = groups_init(sizeof(const char *), NULL);
    const GpuWork *work = report_gpu_work(query->report);
    foreach_gpu_operation(kernel, work, ALL_TIME)
    {
        gint64 times[PHASE_COUNT];
        if (!measure_phases(query, kernel, times))
            continue;
        const char **function =
            groups_get(&functions, KEY_OF((gintptr)cuda_call_name(work->calls, kernel->call)));
        *function =
            *function
                ?: cuda_function_name(query->report, cuda_call_name(work->calls, kernel->call));
        const char *name = kernel_name(query, kernel);
        LaunchGroup *group = groups_get(groups, KEY_OF(kernel->call->thread, kernel->task->device,
                                                       (gintptr)*function, (gintptr)name));
        group->thread = kernel->call->thread;
        group->device = kernel->task->device;
        group->function = *function;
        group->kernel = name;
        for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
            if (phase != PHASE_QUEUE || times[phase] > 0)
                series_add(&group->phases[phase], times[phase]);
        }
    }
    foreach(LaunchGroup, group, groups->records)
    {
        for (Phase phase = 0; phase < PHASE_COUNT; phase++)
            group->statistics[phase] = series_statistics(&group->phases[phase]);
    }
    sort_array(groups->records, compare_groups);
}

static Table *build_summary(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"PID", COLUMN_ID, .detail = 2},       {"TID", COLUMN_ID, .detail = 2},
        {"DevId", COLUMN_ID, .detail = 2},     {"Count", COLUMN_COUNT},
        {"QCount", COLUMN_COUNT, .detail = 2}, {0},
    };
    static const char *const prefixes[PHASE_COUNT] = {"T", "A", "Q", "K"};
    Table *table = table_new(columns);
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        table_add_statistics_columns(table, prefixes[phase], COLUMN_TIME);
    table_add_columns(table,
                      (const TableColumn[]){{"API Name", .detail = 2}, {"Kernel Name"}, {0}});

    g_auto(Groups) groups = groups_init(sizeof(LaunchGroup), launch_group_clear);
    group_launches(query, &groups);
    foreach(const LaunchGroup, group, groups.records)
    {
        TABLE_ADD(table, cell_pid(query->report, group->thread),
                  cell_tid(query->report, group->thread), value_int(group->device),
                  value_int(group->statistics[PHASE_TOTAL].count),
                  value_int(group->statistics[PHASE_QUEUE].count));
        for (Phase phase = 0; phase < PHASE_COUNT; phase++)
            table_add_statistics(table, &group->statistics[phase]);
        TABLE_ADD(table, value_text(group->function), value_text(group->kernel));
    }
    return table;
}

const StatsReport cuda_kern_exec_sum_report = {
    .name = "cuda_kern_exec_sum",
    .old_names = "kernexecsum",
    .title = "CUDA Kernel Launch and Execution Summary",
    .description = "Each kernel's total (T), call (A), queue (Q) and GPU (K) time",
    .variants = KERNEL_VARIANTS,
    .needs = {RUNTIME_TABLE, KERNEL_TABLE},
    .build = build_summary,
};

static Table *build_trace(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"API Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"API Dur", COLUMN_TIME},
        {"Queue Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Queue Dur", COLUMN_TIME},
        {"Kernel Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Kernel Dur", COLUMN_TIME},
        {"Total Dur", COLUMN_TIME},
        {"PID", COLUMN_ID},
        {"TID", COLUMN_ID},
        {"DevId", COLUMN_ID},
        {"API Function"},
        {"GridXYZ"},
        {"BlockXYZ"},
        {"Kernel Name"},
        {0},
    };
    Report *report = query->report;
    typedef struct {
        gint64 time;
        guint32 operation;
    } Launch;
    const GpuWork *work = report_gpu_work(report);
    g_autoptr(Array) launched = array_new(sizeof(Launch));
    foreach_gpu_operation(operation, work, ALL_TIME)
    {
        if (operation->call)
            array_add(launched, ((Launch){operation->call->start, operation->position}));
    }
    sort_by_time(launched);

    Table *table = trace_new(query, columns, launched->len);
    for (guint i = 0; i < launched->len; i++) {
        const GpuOperation kernel[] = {
            gpu_operation_at(work, array_index(launched, Launch, i).operation)};
        const CudaCall *call = kernel->call;
        gint64 times[PHASE_COUNT];
        if (!measure_phases(query, kernel, times))
            continue;
        gboolean was_queued = times[PHASE_QUEUE] > 0;
        TABLE_ADD(table, value_int(call->start), value_int(times[PHASE_API]),
                  value_int_if(was_queued, call->end), value_int_if(was_queued, times[PHASE_QUEUE]),
                  value_int(kernel->start), value_int(times[PHASE_KERNEL]),
                  value_int(times[PHASE_TOTAL]), cell_pid(report, call->thread),
                  cell_tid(report, call->thread), value_int(kernel->task->device),
                  value_text(cuda_function_name(report, cuda_call_name(work->calls, call))),
                  value_text(launch_shape(report, kernel->task->kernel.grid)),
                  value_text(launch_shape(report, kernel->task->kernel.block)),
                  value_text(kernel_name(query, kernel)));
    }
    return table;
}

const StatsReport cuda_kern_exec_trace_report = {
    .name = "cuda_kern_exec_trace",
    .old_names = "kernexectrace",
    .title = "CUDA Kernel Launch and Execution Trace",
    .description = "Each launch: its call, its time in the queue, and its kernel",
    .role = STATS_TRACE,
    .variants = KERNEL_VARIANTS,
    .build = build_trace,
};
