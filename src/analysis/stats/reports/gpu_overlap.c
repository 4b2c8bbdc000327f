/* How much of each GPU's communication is hidden behind its computing. */
#include "analysis/stats/common.h"
#include "model/lacks/lacks.h"

typedef enum {
    COMPUTE,
    COLLECTIVE,
    TRANSFER,
    WORK_KIND_COUNT,
} WorkKind;

/* Operations come in order of start, so all that matters of the past is how far each kind reaches.
 */
typedef struct {
    gint64 process, device;
    gint64 first, counted_to;
    gint64 reach[WORK_KIND_COUNT];
    gint64 totals[WORK_KIND_COUNT], communication, overlap, idle;
} Gpu;

/* Of ENUM_CUDA_MEMCPY_OPER: all but those within one GPU's memory, or within the host's. */
static gboolean crosses_the_bus(gint64 copy_kind)
{
    return (copy_kind >= 1 && copy_kind <= 4) || (copy_kind >= 10 && copy_kind <= 13);
}

static WorkKind kind_of(const GpuOperation *operation)
{
    if (operation->task->kind == GPU_MEMCPY && crosses_the_bus(operation->task->memory.copy_kind))
        return TRANSFER;
    return gpu_task_is_collective(operation->task) ? COLLECTIVE : COMPUTE;
}

static void count_up_to(Gpu *gpu, gint64 time)
{
    gint64 busy[WORK_KIND_COUNT];
    for (WorkKind kind = 0; kind < WORK_KIND_COUNT; kind++) {
        busy[kind] = MAX(time_between(gpu->counted_to, MIN(gpu->reach[kind], time)), 0);
        gpu->totals[kind] = saturating_add(gpu->totals[kind], busy[kind]);
    }
    gint64 communication = MAX(busy[COLLECTIVE], busy[TRANSFER]);
    gpu->communication = saturating_add(gpu->communication, communication);
    gpu->overlap = saturating_add(gpu->overlap, MIN(busy[COMPUTE], communication));
    gpu->idle = saturating_add(gpu->idle, time_between(gpu->counted_to, time) -
                                              MAX(busy[COMPUTE], communication));
    gpu->counted_to = time;
}

static int compare_gpus(const void *left, const void *right)
{
    const Gpu *a = left, *b = right;
    return COMPARE(a->process, b->process) ?: COMPARE(a->device, b->device);
}

static Groups read_gpus(const StatsQuery *query)
{
    Groups gpus = groups_init(sizeof(Gpu), NULL);
    const GpuWork *work = report_gpu_work(query->report);
    foreach_gpu_operation(operation, work, query->window)
    {
        gint64 start = MAX(operation->start, query->window.start);
        gint64 end = MIN(operation->end, query->window.end);
        if (end < start || !window_has_launcher(query->window, operation))
            continue;
        guint known = gpus.records->len;
        Gpu *gpu = groups_get(&gpus, KEY_OF(operation->task->process, operation->task->device));
        if (gpus.records->len > known)
            *gpu = (Gpu){operation->task->process,
                         operation->task->device,
                         start,
                         start,
                         {start, start, start}};
        count_up_to(gpu, start);
        WorkKind kind = kind_of(operation);
        gpu->reach[kind] = MAX(gpu->reach[kind], end);
    }
    sort_array(gpus.records, compare_gpus);
    return gpus;
}

static Table *build(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"PID", COLUMN_ID},
        {"DevId", COLUMN_ID},
        {"Span", COLUMN_TIME},
        {"Compute", COLUMN_TIME},
        {"Communication", COLUMN_TIME},
        {"Overlap", COLUMN_TIME},
        {"Idle", COLUMN_TIME},
        {"Hidden", COLUMN_PERCENT},
        {"Collectives", COLUMN_TIME, .detail = 1},
        {"Transfers", COLUMN_TIME, .detail = 1},
        {"Device"},
        {0},
    };
    Table *table = table_new(columns);
    g_auto(Groups) gpus = read_gpus(query);
    gboolean has_all = !report_lacks_gpu_work(query->report);
    foreach(Gpu, gpu, gpus.records)
    {
        count_up_to(gpu,
                    MAX(gpu->reach[COMPUTE], MAX(gpu->reach[COLLECTIVE], gpu->reach[TRANSFER])));
        TABLE_ADD(table, cell_pid(query->report, gpu->process), value_int(gpu->device),
                  value_int(time_between(gpu->first, gpu->counted_to)),
                  value_int_if(has_all, gpu->totals[COMPUTE]),
                  value_int_if(has_all, gpu->communication), value_int_if(has_all, gpu->overlap),
                  value_int_if(has_all, gpu->idle),
                  has_all && gpu->communication
                      ? value_percent((double)gpu->overlap, (double)gpu->communication)
                      : (Value){0},
                  value_int_if(has_all, gpu->totals[COLLECTIVE]),
                  value_int_if(has_all || gpu->totals[TRANSFER], gpu->totals[TRANSFER]),
                  value_text(report_gpu_name(query->report, gpu->process, gpu->device)));
    }
    if (report_has_rows(query->report, gpu_operation_table(GPU_GRAPH)))
        table_set_note(table, "A graph that was traced whole counts as compute; "
                              "--cuda-graph-trace node tells its parts apart.");
    return table;
}

const StatsReport gpu_overlap_sum_report = {
    .name = "gpu_overlap_sum",
    .title = "GPU Compute and Communication Overlap",
    .description = "Each GPU's time computing, communicating, doing both and idle",
    .role = STATS_SUMMARY,
    .needs = {KERNEL_TABLE "|CUPTI_ACTIVITY_KIND_MEMCPY|CUPTI_ACTIVITY_KIND_MEMSET|"
                           "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"},
    .build = build,
    .ignores = IGNORES_GAPS,
};
