/* The way of a kernel from its launch, through the queue, to its end. */
#include "analysis/stats/common.h"
#include "base/parallel.h"
#include "model/events/launches.h"

typedef enum {
    PHASE_TOTAL,
    PHASE_API,
    PHASE_QUEUE,
    PHASE_KERNEL,
    PHASE_COUNT,
} Phase;

/* FALSE for anything but a launched kernel in the window. The queue time is 0 if it had none. */
static inline gboolean measure_phases(const StatsQuery *query, const GpuOperation *kernel,
                                      gint64 *times)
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

static inline LaunchGroup *group_of(Groups *groups, gint64 thread, gint64 device,
                                    const char *function, const char *kernel)
{
    LaunchGroup *group =
        groups_get(groups, KEY_OF(thread, device, (gintptr)function, (gintptr)kernel));
    if (G_UNLIKELY(!group->function))
        *group = (LaunchGroup){.thread = thread, device, function, kernel};
    return group;
}

typedef struct {
    const StatsQuery *query;
    Groups *parts;
} Grouping;

static void group_part(LaunchScan *scan, guint index, void *data)
{
    const Grouping *job = data;
    g_autoptr(Array) functions = array_new(sizeof(const char *)); /* by a call's outcome */
    for (GpuOperation kernel; launch_scan_next(scan, &kernel);) {
        gint64 times[PHASE_COUNT];
        if (!measure_phases(job->query, &kernel, times))
            continue;
        const CudaCall *call = kernel.call;
        const char **function = array_slot(functions, call->outcome);
        *function =
            *function
                ?: cuda_function_name(job->query->report, cuda_call_name(scan->work->calls, call));
        LaunchGroup *group = group_of(&job->parts[index], call->thread, kernel.task->device,
                                      *function, kernel_name(job->query, &kernel));
        for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
            if (phase != PHASE_QUEUE || times[phase] > 0)
                series_add(&group->phases[phase], times[phase]);
        }
    }
}

static void measure_group(guint number, void *groups)
{
    LaunchGroup *group = &array_index((Array *)groups, LaunchGroup, number);
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        group->statistics[phase] = series_statistics(&group->phases[phase]);
    launch_group_clear(group);
}

static Groups group_launches(const StatsQuery *query)
{
    g_auto(LaunchScan) scan = launch_scan_init(query->report, query->window);
    guint count = launch_scan_part_count(&scan);
    g_autofree Groups *parts = g_new0(Groups, count);
    for (guint i = 0; i < count; i++)
        parts[i] = groups_init(sizeof(LaunchGroup), launch_group_clear);
    launch_scan_in_parallel(&scan, group_part, &(Grouping){query, parts});
    for (guint i = 1; i < count; i++) {
        foreach(LaunchGroup, part, parts[i].records)
        {
            LaunchGroup *group =
                group_of(parts, part->thread, part->device, part->function, part->kernel);
            for (Phase phase = 0; phase < PHASE_COUNT; phase++)
                series_absorb(&group->phases[phase], &part->phases[phase]);
        }
        groups_clear(&parts[i]);
    }
    run_in_turns(parts->records->len, measure_group, parts->records);
    sort_array(parts->records, compare_groups);
    return *parts;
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

    g_auto(Groups) groups = group_launches(query);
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

typedef struct {
    gint64 time;
    guint32 operation;
} LaunchTime;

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
    g_auto(LaunchScan) scan = launch_scan_init(report, query->window);
    const GpuWork *work = scan.work;
    g_autoptr(Array) launched = array_new(sizeof(LaunchTime));
    for (GpuOperation operation; launch_scan_next(&scan, &operation);)
        array_add(launched, ((LaunchTime){operation.call->start, operation.position}));
    sort_by_time(launched);

    Table *table = trace_new(query, columns, launched->len);
    foreach(const LaunchTime, launch, launched)
    {
        const GpuOperation kernel[] = {gpu_operation_at(work, launch->operation)};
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
