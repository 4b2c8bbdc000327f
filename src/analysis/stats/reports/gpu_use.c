/* How busy the GPUs were, and what the host did while they were idle. */
#include "analysis/waits/gpu_use.h"
#include "analysis/stats/common.h"

static Table *build(const StatsQuery *query)
{
    static const char *const phases[] = {[IDLE_BEFORE] = "Idle before",
                                         [IDLE_BETWEEN] = "Idle between",
                                         [IDLE_AFTER] = "Idle after"};
    static const char *const activities[HOST_ACTIVITY_COUNT] = {
        [HOST_COMPUTING] = "Computing",     [HOST_LAUNCHING] = "Launching",
        [HOST_COPYING] = "Copying",         [HOST_SYNCHRONIZING] = "Synchronizing",
        [HOST_ALLOCATING] = "Allocating",   [HOST_IN_CUDA] = "Other CUDA call",
        [HOST_LOADING] = "Loading data",    [HOST_IN_OS] = "OS call",
        [HOST_COMMUNICATING] = "MPI",       [HOST_WAITING] = "Waiting",
        [HOST_WITHOUT_CPU] = "No free CPU", [HOST_IN_PROFILER] = "Profiler overhead",
        [HOST_AHEAD] = "Already launched",  [HOST_UNKNOWN] = "Not recorded",
    };
    Table *table = table_new((TableColumn[]){
        {"Time", COLUMN_PERCENT}, {"Total Time", COLUMN_TIME}, {"GPU"}, {"Host"}, {"Name"}, {0}});
    const Waits *waits = report_waits(query->report);
    g_autoptr(GpuUse) use = gpu_use_in(waits, query->window);
    if (!use)
        return table;
    double wall = (double)window_overlap(query->window, 0, waits->end);
    static const char *const kinds[] = {"Kernels", "Collectives", "Copies and fills"};
    const gint64 times[] = {use->in_kernels, use->in_collectives, gpu_use_copying(use)};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (times[i])
            TABLE_ADD(table, value_percent((double)times[i], wall), value_int(times[i]),
                      value_text(kinds[i]), (Value){0}, (Value){0});
    }
    for (IdlePhase phase = 0; phase < IDLE_PHASE_COUNT; phase++) {
        for (guint i = 0; i < HOST_ACTIVITY_COUNT && use->shares[phase][i].time; i++) {
            const IdleShare *share = &use->shares[phase][i];
            TABLE_ADD(table, value_percent((double)share->time, wall), value_int(share->time),
                      value_text(phases[phase]), value_text(activities[share->activity]),
                      value_text(share->name ?: share->range));
        }
    }
    table_sort_descending(table, 1);
    if (use->gpus->len > 1)
        table_set_note(table, "Times are the mean over %u GPUs.", use->gpus->len);
    return table;
}

const StatsReport gpu_use_sum_report = {
    .name = "gpu_use_sum",
    .title = "GPU Use and Its Gaps",
    .description = "How busy the GPU was, and what the host did while it was idle",
    .role = STATS_SUMMARY,
    .needs = {KERNEL_TABLE "|CUPTI_ACTIVITY_KIND_MEMCPY|CUPTI_ACTIVITY_KIND_MEMSET|"
                           "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"},
    .ignores = IGNORES_THREADS,
    .build = build,
};
