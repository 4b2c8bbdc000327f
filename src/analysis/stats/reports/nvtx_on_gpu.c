/* NVTX ranges projected onto the GPU, through the CUDA calls that were made inside them. */
#include "analysis/stats/common.h"
#include "analysis/stats/reports/range_join.h"
#include "base/parallel.h"

#define ANY_GPU_WORK \
    KERNEL_TABLE "|CUPTI_ACTIVITY_KIND_MEMCPY|CUPTI_ACTIVITY_KIND_MEMSET" \
                 "|CUPTI_ACTIVITY_KIND_GRAPH_TRACE"

typedef struct {
    const NvtxRange *range;
    TimeWindow on_gpu;
    guint operation_count;
    guint child_count; /* of those that have a projection */
} Projection;

static Array *project_ranges(const LaunchIndex *index, const Array *ranges)
{
    Array *projections = array_new(sizeof(Projection));
    /* A parent is projected before its children, so the last one at each level is on the path. */
    g_autoptr(Array) last_at_level = array_new(sizeof(guint));
    gint64 last_thread = 0;
    LaunchRun run = {0};
    foreach(const NvtxRange, range, ranges)
    {
        if (!is_projected(range))
            continue;
        const ThreadLaunches *thread = launches_of_thread(index, range->label->thread);
        run =
            launches_in(thread, range, range->label->thread == last_thread ? run : (LaunchRun){0});
        last_thread = range->label->thread;
        *(guint *)array_slot(last_at_level, range->level) = projections->len;
        Projection projection = {range, launches_extent(thread, run.first, run.end),
                                 run.end - run.first};
        array_add(projections, projection);
        if (is_projected(nvtx_parent(range))) {
            guint position = array_index(last_at_level, guint, range->level - 1);
            array_index(projections, Projection, position).child_count++;
        }
    }
    return projections;
}

static int compare_projections(const void *left, const void *right)
{
    const Projection *a = left, *b = right;
    return COMPARE(a->on_gpu.start, b->on_gpu.start) ?: COMPARE(b->on_gpu.end, a->on_gpu.end);
}

static Table *build_projection_trace(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Name"},
        {"Projected Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Projected Duration", COLUMN_TIME},
        {"Orig Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Orig Duration", COLUMN_TIME},
        {"Style"},
        {"PID", COLUMN_ID},
        {"TID", COLUMN_ID},
        {"NumGPUOps", COLUMN_COUNT},
        NESTING_COLUMNS,
        {0},
    };
    g_autoptr(LaunchIndex) index =
        launch_index_new(query->report, nvtx_ranges_extent(query->report, query->window));
    RangeQuery wanted = ranges_with_launches(index, query->window, NAMES_AS_RECORDED);
    wanted.with_rowids = wanted.copies_names = TRUE;
    g_autoptr(NvtxRanges) ranges = nvtx_ranges_read(query->report, &wanted);
    g_autoptr(Array) projections = project_ranges(index, ranges->ranges);
    sort_array(projections, compare_projections);
    Table *table = trace_new(query, columns, projections->len);
    foreach(const Projection, projection, projections)
    {
        const NvtxRange *range = projection->range;
        TABLE_ADD(table, value_text(range->label->full_name), value_int(projection->on_gpu.start),
                  value_int(time_between(projection->on_gpu.start, projection->on_gpu.end)),
                  value_int(range->start), value_int(time_between(range->start, range->end)),
                  value_text(nvtx_style_name(range->label->style)),
                  cell_pid(query->report, range->label->thread),
                  cell_tid(query->report, range->label->thread),
                  value_int(projection->operation_count));
        table_add_nesting(table, range, projection->child_count);
    }
    return table;
}

const StatsReport nvtx_gpu_proj_trace_report = {
    .name = "nvtx_gpu_proj_trace",
    .old_names = "nvtxgpuproj",
    .title = "NVTX GPU Projection Trace",
    .description = "Each range that launched GPU work, and when that work ran",
    .role = STATS_TRACE,
    .build = build_projection_trace,
};

typedef struct {
    Series projected; /* first, for series_clear */
    const char *name;
    RangeStyle style;
    gint64 range_time, operations, levels, children;
    Statistics statistics;
} ProjectedName;

static Array *project_track(RangeWalk *walk)
{
    g_auto(Groups) names = groups_init(sizeof(ProjectedName), (GDestroyNotify)series_clear);
    g_autoptr(Array) name_at_level = array_new(sizeof(guint32));
    while (next_range(walk)) {
        const NvtxRange *range = walk->range;
        guint32 number = key_set_add(&names.keys, KEY_OF((gintptr)range->label->full_name));
        *(guint32 *)array_slot(name_at_level, range->level) = number;
        ProjectedName *name = array_slot(names.records, number);
        TimeWindow on_gpu = launches_extent(walk->thread, walk->run.first, walk->run.end);
        series_add(&name->projected, time_between(on_gpu.start, on_gpu.end));
        name->name = range->label->full_name;
        name->style = range->label->style;
        name->range_time = saturating_add(name->range_time, time_between(range->start, range->end));
        name->operations += walk->run.end - walk->run.first;
        name->levels += range->level;
        if (is_projected(nvtx_parent(range))) {
            guint32 parent = array_index(name_at_level, guint32, range->level - 1);
            array_index(names.records, ProjectedName, parent).children++;
        }
    }
    return array_ref(names.records);
}

/* In order of first appearance. */
static Array *project_names(const StatsQuery *query)
{
    g_autoptr(GPtrArray) tracks = summarize_tracks(query, project_track);
    if (tracks->len == 1)
        return array_ref(tracks->pdata[0]);
    g_auto(Groups) names = groups_init(sizeof(ProjectedName), (GDestroyNotify)series_clear);
    for (guint i = 0; i < tracks->len; i++) {
        g_autoptr(Array) parts = g_steal_pointer(&tracks->pdata[i]);
        foreach(ProjectedName, part, parts)
        {
            ProjectedName *name = groups_get(&names, KEY_OF((gintptr)part->name, part->style));
            series_absorb(&name->projected, &part->projected);
            name->name = part->name;
            name->style = part->style;
            name->range_time = saturating_add(name->range_time, part->range_time);
            name->operations += part->operations;
            name->levels += part->levels;
            name->children += part->children;
        }
    }
    return array_ref(names.records);
}

static void measure_name(guint number, void *names)
{
    ProjectedName *name = &array_index((Array *)names, ProjectedName, number);
    name->statistics = series_statistics(&name->projected);
    series_clear(&name->projected);
}

static int compare_names(const void *left, const void *right)
{
    const ProjectedName *a = left, *b = right;
    return COMPARE(b->statistics.total, a->statistics.total);
}

static Table *build_projection_summary(const StatsQuery *query)
{
    g_autoptr(Array) names = project_names(query);
    run_in_turns(names->len, measure_name, names);
    sort_array(names, compare_names);

    Table *table =
        trace_new(query,
                  (const TableColumn[]){{"Range"},
                                        {"Style"},
                                        {"Total Proj Time", COLUMN_TIME, HOLDS_AMOUNT, TOTAL_SUM},
                                        {"Total Range Time", COLUMN_TIME, .total = TOTAL_SUM},
                                        {"Range Instances", COLUMN_COUNT, HOLDS_COUNT, TOTAL_SUM},
                                        {0}},
                  names->len);
    table_add_statistics_columns(table, "Proj ", COLUMN_TIME);
    table_add_columns(table, (const TableColumn[]){
                                 {"Total GPU Ops", COLUMN_COUNT, .total = TOTAL_SUM},
                                 {"Avg GPU Ops", COLUMN_COUNT, .total = TOTAL_MEAN, .detail = 6},
                                 {"Avg Range Lvl", COLUMN_COUNT, .total = TOTAL_MEAN, .detail = 6},
                                 {"Avg Num Child", COLUMN_COUNT, .total = TOTAL_MEAN, .detail = 6},
                                 {0}});
    foreach(const ProjectedName, name, names)
    {
        Statistics projected = name->statistics;
        double count = (double)projected.count;
        TABLE_ADD(table, value_text(name->name), value_text(nvtx_style_name(name->style)),
                  value_int(projected.total), value_int(name->range_time),
                  value_int(projected.count));
        table_add_statistics(table, &projected);
        TABLE_ADD(table, value_int(name->operations), value_real(name->operations / count),
                  value_real(name->levels / count), value_real(name->children / count));
    }
    return table;
}

static void collect_projected(Summary *summary, const StatsQuery *query,
                              const SummarySource *source G_GNUC_UNUSED)
{
    g_autoptr(Array) names = project_names(query);
    foreach(ProjectedName, name, names)
    {
        Value labels[] = {value_text(name->name), value_text(nvtx_style_name(name->style))};
        summary_add_series(summary, labels, &name->projected);
    }
}

/* The values behind the "Proj" columns, for a total over many files. */
static const SummarySpec projected_times = {
    "Range Instances",
    {{"Range"}, {"Style"}},
    SOURCES({"NVTX_EVENTS"}),
    .collect = collect_projected,
};

const StatsReport nvtx_gpu_proj_sum_report = {
    .name = "nvtx_gpu_proj_sum",
    .total_statistics = &projected_times,
    .title = "NVTX GPU Projection Summary",
    .description = "The GPU time from the first to the last operation that each range launched",
    .variants = VARIANT_FOLDED,
    .needs = {"NVTX_EVENTS", RUNTIME_TABLE, ANY_GPU_WORK},
    .build = build_projection_summary,
};

typedef struct {
    Series durations;
    gint64 range_count;
    guint last_range; /* by the end of its launches, in which those that count all differ */
    const NvtxLabel *label;
    const char *kernel;
} KernelsSeen;

typedef struct {
    Statistics durations;
    gint64 range_count;
    NvtxLabel label;
    const char *kernel;
} KernelInRange;

enum {
    BATCH_SIZE = 256,
};

/* Kernels are counted in batches, so that no store holds up the look-up of the next. */
typedef struct {
    Groups seen; /* KernelsSeen */
    guint count;
    struct {
        guint32 row, range;
        gint64 duration;
    } batch[BATCH_SIZE];
} KernelTally;

static void count_batch(KernelTally *tally)
{
    for (guint i = 0; i < tally->count; i++) {
        KernelsSeen *row = &array_index(tally->seen.records, KernelsSeen, tally->batch[i].row);
        series_add(&row->durations, tally->batch[i].duration);
        row->range_count += row->last_range != tally->batch[i].range;
        row->last_range = tally->batch[i].range;
    }
    tally->count = 0;
}

static inline void add_kernels(KernelTally *tally, const RangeWalk *walk, guint first)
{
    const NvtxLabel *label = walk->range->label;
    for (guint i = first; i < walk->run.end; i++) {
        GpuOperation kernel = launched_operation(walk->thread, i);
        if (kernel.task->kind != GPU_KERNEL)
            continue;
        const char *name = kernel_task_name(walk->query, kernel.task);
        guint32 row =
            key_set_add(&tally->seen.keys, KEY_OF((gintptr)label->full_name, (gintptr)name));
        if (G_UNLIKELY(row == tally->seen.records->len))
            array_append(tally->seen.records, &(KernelsSeen){.label = label, name}, 1);
        tally->batch[tally->count++] =
            (__typeof__(*tally->batch)){row, walk->run.end, time_between(kernel.start, kernel.end)};
        if (tally->count == BATCH_SIZE)
            count_batch(tally);
    }
}

static Array *sum_kernels_of_track(RangeWalk *walk)
{
    KernelTally tally = {groups_init(sizeof(KernelsSeen), NULL)};
    /* Where ranges of one name overlap, a kernel counts once. That also keeps the work linear. */
    g_auto(Groups) counted_up_to = groups_init(sizeof(guint), NULL);
    while (next_range(walk)) {
        guint *counted = groups_get(&counted_up_to, KEY_OF((gintptr)walk->range->label->full_name));
        add_kernels(&tally, walk, MAX(walk->run.first, *counted));
        *counted = MAX(*counted, walk->run.end);
    }
    count_batch(&tally);
    g_auto(Groups) seen = tally.seen;
    Array *rows = array_sized_new(sizeof(KernelInRange), seen.records->len);
    foreach(KernelsSeen, each, seen.records)
    {
        KernelInRange row = {series_statistics(&each->durations), each->range_count, *each->label,
                             each->kernel};
        array_add(rows, row);
        series_clear(&each->durations);
    }
    return rows;
}

static int compare_kernel_rows(const void *left, const void *right)
{
    const KernelInRange *a = left, *b = right;
    return COMPARE(b->durations.total, a->durations.total);
}

static Table *build_kernel_summary(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"NVTX Range"},
        {"Style", .detail = 6},
        {"PID", COLUMN_ID, .detail = 6},
        {"TID", COLUMN_ID, .detail = 6},
        {"NVTX Inst", COLUMN_COUNT},
        {"Kern Inst", COLUMN_COUNT},
        {"Total Time", COLUMN_TIME, HOLDS_AMOUNT},
        {0},
    };
    g_autoptr(GPtrArray) tracks = summarize_tracks(query, sum_kernels_of_track);
    g_autoptr(Array) rows = array_new(sizeof(KernelInRange));
    for (guint i = 0; i < tracks->len; i++) {
        g_autoptr(Array) own = g_steal_pointer(&tracks->pdata[i]);
        array_append(rows, own->data, own->len);
    }
    sort_array(rows, compare_kernel_rows);

    Table *table = trace_new(query, columns, rows->len);
    table_add_statistics_columns(table, "", COLUMN_TIME);
    table_add_column(table, (TableColumn){"Kernel Name", COLUMN_TEXT});
    foreach(const KernelInRange, row, rows)
    {
        const NvtxLabel *label = &row->label;
        TABLE_ADD(table, value_text(label->full_name), value_text(nvtx_style_name(label->style)),
                  cell_pid(query->report, label->thread), cell_tid(query->report, label->thread),
                  value_int(row->range_count), value_int(row->durations.count),
                  value_int(row->durations.total));
        table_add_statistics(table, &row->durations);
        TABLE_ADD(table, value_text(row->kernel));
    }
    return table;
}

const StatsReport nvtx_kern_sum_report = {
    .name = "nvtx_kern_sum",
    .old_names = "nvtxkernsum",
    .title = "NVTX Range Kernel Summary",
    .description = "The kernels that were launched inside each range",
    .variants = VARIANT_BASE | VARIANT_MANGLED | VARIANT_FOLDED,
    .needs = {"NVTX_EVENTS", RUNTIME_TABLE, KERNEL_TABLE},
    .build = build_kernel_summary,
};
