/* NVTX ranges projected onto the GPU, through the CUDA calls that were made inside them. */
#include "analysis/stats/common.h"

#define ANY_GPU_WORK \
    KERNEL_TABLE "|CUPTI_ACTIVITY_KIND_MEMCPY|CUPTI_ACTIVITY_KIND_MEMSET" \
                 "|CUPTI_ACTIVITY_KIND_GRAPH_TRACE"

enum {
    LAUNCHES_PER_LEAF = 8,
};

typedef struct {
    gint64 time; /* of the call */
    guint32 operation;
} Launch;

typedef struct {
    guint first, end;
} LaunchRun;

/* Each thread's launches lie together in order of time, so those within a range are one run. */
typedef struct {
    Array *launches;
    Groups threads; /* LaunchRun */
    /* A segment tree of the time that runs of launches cover on the GPU. Leaves come last. */
    TimeWindow *extents;
    size_t leaf_count;
    NvtxRanges *ranges; /* only those with a launch inside, which often are few */
    const GpuWork *work;
} LaunchIndex;

/* Ranges come nearly in order of time, so each search starts where the one before ended. */
typedef struct {
    const LaunchIndex *index;
    guint position;
} LaunchCursor;

static const Launch *launch_at(const LaunchIndex *index, size_t position)
{
    return &array_index(index->launches, Launch, position);
}

/* The first of `run` at or after `time`, else its end. */
static guint seek_launch(LaunchCursor *cursor, LaunchRun run, gint64 time)
{
    guint low = CLAMP(cursor->position, run.first, run.end), high = low;
    for (guint step = 1; low > run.first && launch_at(cursor->index, low - 1)->time >= time;
         step *= 2) {
        high = low - 1;
        low -= MIN(step, low - run.first);
    }
    for (guint step = 1; high < run.end && launch_at(cursor->index, high)->time < time; step *= 2) {
        low = high + 1;
        high += MIN(step, run.end - high);
    }
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (launch_at(cursor->index, middle)->time < time)
            low = middle + 1;
        else
            high = middle;
    }
    return cursor->position = low;
}

static LaunchRun launches_between(LaunchCursor *cursor, gint64 thread, gint64 start, gint64 end)
{
    const Groups *threads = &cursor->index->threads;
    guint32 number = key_set_find(&threads->keys, &thread, 1);
    if (number == KEY_ABSENT)
        return (LaunchRun){0};
    LaunchRun run = array_index(threads->records, LaunchRun, number);
    run.first = seek_launch(cursor, run, start);
    run.end = seek_launch(cursor, run, end);
    return run;
}

static gboolean holds_launch(gint64 thread, gint64 start, gint64 end, void *cursor)
{
    LaunchRun run = launches_between(cursor, thread, start, end);
    return run.first < run.end;
}

static int compare_launches(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return COMPARE(((const Launch *)left)->time, ((const Launch *)right)->time);
}

static void list_launches(LaunchIndex *index, const GpuWork *work)
{
    foreach_gpu_operation(operation, work, ALL_TIME)
    {
        if (operation->call)
            ((LaunchRun *)groups_get(&index->threads, &operation->call->thread, 1))->end++;
    }
    guint count = 0;
    foreach(LaunchRun, run, index->threads.records)
    {
        guint own = run->end;
        *run = (LaunchRun){count, count};
        count += own;
    }
    array_set_size(index->launches, count);
    Launch *launches = (Launch *)index->launches->data;
    foreach_gpu_operation(operation, work, ALL_TIME)
    {
        if (!operation->call)
            continue;
        LaunchRun *run = groups_get(&index->threads, &operation->call->thread, 1);
        launches[run->end++] = (Launch){operation->call->start, operation->position};
    }
    foreach(const LaunchRun, run, index->threads.records) sort_elements(
        launches + run->first, run->end - run->first, sizeof(Launch), compare_launches, NULL);
}

static TimeWindow covering(TimeWindow a, TimeWindow b)
{
    return (TimeWindow){MIN(a.start, b.start), MAX(a.end, b.end)};
}

static TimeWindow extent_one_by_one(const LaunchIndex *index, size_t first, size_t end)
{
    TimeWindow extent = {G_MAXINT64, G_MININT64};
    for (size_t i = first; i < end; i++) {
        const GpuOperation operation[] = {
            gpu_operation_at(index->work, launch_at(index, i)->operation)};
        extent = covering(extent, (TimeWindow){operation->start, operation->end});
    }
    return extent;
}

static void *load_index(Report *report, RangeNames names)
{
    LaunchIndex *index = g_new(LaunchIndex, 1);
    *index = (LaunchIndex){array_new(sizeof(Launch)), groups_init(sizeof(LaunchRun), NULL)};
    list_launches(index, index->work = report_gpu_work(report));

    size_t count = index->leaf_count = index->launches->len / LAUNCHES_PER_LEAF;
    index->extents = g_new0(TimeWindow, 2 * count);
    for (size_t i = 0; i < count; i++)
        index->extents[count + i] =
            extent_one_by_one(index, i * LAUNCHES_PER_LEAF, (i + 1) * LAUNCHES_PER_LEAF);
    for (size_t i = count; i-- > 1;)
        index->extents[i] = covering(index->extents[2 * i], index->extents[2 * i + 1]);
    index->ranges = nvtx_ranges_read(report, names, holds_launch, &(LaunchCursor){index});
    return index;
}

static void *load_launches(Report *report)
{
    return load_index(report, NAMES_AS_RECORDED);
}

static void *load_folded_launches(Report *report)
{
    return load_index(report, NAMES_FOLDED);
}

static void launch_index_free(void *data)
{
    LaunchIndex *index = data;
    array_unref(index->launches);
    groups_clear(&index->threads);
    g_free(index->extents);
    nvtx_ranges_free(index->ranges);
    g_free(index);
}

static const LaunchIndex *launch_index(const StatsQuery *query)
{
    static const ReportCache as_recorded = {load_launches, launch_index_free, .is_bulky = TRUE};
    static const ReportCache folded = {load_folded_launches, launch_index_free, .is_bulky = TRUE};
    return report_cached(query->report, query->variants & VARIANT_FOLDED ? &folded : &as_recorded);
}

static TimeWindow extent_of(const LaunchIndex *index, LaunchRun run)
{
    size_t low = (run.first + LAUNCHES_PER_LEAF - 1) / LAUNCHES_PER_LEAF,
           high = run.end / LAUNCHES_PER_LEAF;
    if (low >= high)
        return extent_one_by_one(index, run.first, run.end);
    TimeWindow extent = covering(extent_one_by_one(index, run.first, low * LAUNCHES_PER_LEAF),
                                 extent_one_by_one(index, high * LAUNCHES_PER_LEAF, run.end));
    for (low += index->leaf_count, high += index->leaf_count; low < high; low /= 2, high /= 2) {
        if (low % 2)
            extent = covering(extent, index->extents[low++]);
        if (high % 2)
            extent = covering(extent, index->extents[--high]);
    }
    return extent;
}

/* Not those outside the window, nor those that no single thread was inside. */
static gboolean is_projected(const NvtxRange *range, TimeWindow window)
{
    return !range->label->ends_on_other_thread &&
           window_has_event(window, range->label->thread, range->start, range->end);
}

/* Goes through the ranges that are projected, each before those inside it. */
typedef struct {
    LaunchCursor cursor;
    TimeWindow window;
    guint next;
    const NvtxRange *range;
    LaunchRun run;
} RangeWalk;

static RangeWalk range_walk(const StatsQuery *query)
{
    return (RangeWalk){{launch_index(query)}, query->window};
}

static gboolean next_range(RangeWalk *walk)
{
    const Array *ranges = walk->cursor.index->ranges->ranges;
    while (walk->next < ranges->len) {
        const NvtxRange *range = walk->range = &array_index(ranges, NvtxRange, walk->next++);
        if (!is_projected(range, walk->window))
            continue;
        walk->run = launches_between(&walk->cursor, range->label->thread, range->start, range->end);
        return TRUE;
    }
    return FALSE;
}

static gint64 projected_time(const RangeWalk *walk)
{
    TimeWindow on_gpu = extent_of(walk->cursor.index, walk->run);
    return time_between(on_gpu.start, on_gpu.end);
}

/* NULL unless it is projected too. */
static const NvtxRange *projected_parent(const RangeWalk *walk)
{
    const NvtxRange *parent = nvtx_parent(walk->range);
    return parent && is_projected(parent, walk->window) ? parent : NULL;
}

typedef struct {
    const NvtxRange *range;
    TimeWindow on_gpu;
    guint operation_count;
    guint child_count; /* of those that have a projection */
} Projection;

static Array *project_ranges(const StatsQuery *query)
{
    Array *projections = array_new(sizeof(Projection));
    /* A parent is projected before its children, so the last one at each level is on the path. */
    g_autoptr(Array) last_at_level = array_new(sizeof(guint));
    for (RangeWalk walk = range_walk(query); next_range(&walk);) {
        const NvtxRange *range = walk.range;
        *(guint *)array_slot(last_at_level, range->level) = projections->len;
        Projection projection = {range, extent_of(walk.cursor.index, walk.run),
                                 walk.run.end - walk.run.first};
        array_add(projections, projection);
        if (projected_parent(&walk)) {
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
    g_autoptr(Array) projections = project_ranges(query);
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
    const NvtxRange *example;
    gint64 range_time, operations, levels, children;
} ProjectedName;

static ProjectedName *name_of(Groups *names, const NvtxRange *range)
{
    return groups_get(names, KEY_OF((gintptr)range->label->full_name, range->label->style));
}

static Table *build_projection_summary(const StatsQuery *query)
{
    g_auto(Groups) names = groups_init(sizeof(ProjectedName), (GDestroyNotify)series_clear);
    for (RangeWalk walk = range_walk(query); next_range(&walk);) {
        const NvtxRange *range = walk.range, *parent = projected_parent(&walk);
        if (parent)
            name_of(&names, parent)->children++;
        ProjectedName *name = name_of(&names, range);
        series_add(&name->projected, projected_time(&walk));
        name->example = range;
        name->range_time = saturating_add(name->range_time, time_between(range->start, range->end));
        name->operations += walk.run.end - walk.run.first;
        name->levels += range->level;
    }

    Table *table =
        table_new((const TableColumn[]){{"Range"},
                                        {"Style"},
                                        {"Total Proj Time", COLUMN_TIME, HOLDS_AMOUNT, TOTAL_SUM},
                                        {"Total Range Time", COLUMN_TIME, .total = TOTAL_SUM},
                                        {"Range Instances", COLUMN_COUNT, HOLDS_COUNT, TOTAL_SUM},
                                        {0}});
    table_add_statistics_columns(table, "Proj ", COLUMN_TIME);
    table_add_columns(table, (const TableColumn[]){
                                 {"Total GPU Ops", COLUMN_COUNT, .total = TOTAL_SUM},
                                 {"Avg GPU Ops", COLUMN_COUNT, .total = TOTAL_MEAN, .detail = 6},
                                 {"Avg Range Lvl", COLUMN_COUNT, .total = TOTAL_MEAN, .detail = 6},
                                 {"Avg Num Child", COLUMN_COUNT, .total = TOTAL_MEAN, .detail = 6},
                                 {0}});
    foreach(ProjectedName, name, names.records)
    {
        Statistics projected = series_statistics(&name->projected);
        double count = (double)projected.count;
        TABLE_ADD(table, value_text(name->example->label->full_name),
                  value_text(nvtx_style_name(name->example->label->style)),
                  value_int(projected.total), value_int(name->range_time),
                  value_int(projected.count));
        table_add_statistics(table, &projected);
        TABLE_ADD(table, value_int(name->operations), value_real(name->operations / count),
                  value_real(name->levels / count), value_real(name->children / count));
    }
    table_sort_descending(table, 2);
    return table;
}

static void collect_projected(Summary *summary, const StatsQuery *query,
                              const SummarySource *source G_GNUC_UNUSED)
{
    for (RangeWalk walk = range_walk(query); next_range(&walk);) {
        const NvtxLabel *label = walk.range->label;
        Value labels[] = {value_text(label->full_name), value_text(nvtx_style_name(label->style))};
        series_add(summary_series(summary, labels), projected_time(&walk));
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
    Series durations; /* first, for series_clear */
    const NvtxRange *last_range;
    const char *kernel;
    gint64 range_count;
} KernelInRange;

static void add_kernels(const StatsQuery *query, Groups *rows, const RangeWalk *walk, guint first)
{
    const NvtxRange *range = walk->range;
    for (guint i = first; i < walk->run.end; i++) {
        const GpuOperation operation[] = {gpu_operation_at(
            walk->cursor.index->work, launch_at(walk->cursor.index, i)->operation)};
        if (operation->task->kind != GPU_KERNEL)
            continue;
        const char *name = kernel_name(query, operation);
        KernelInRange *row =
            groups_get(rows, KEY_OF((gintptr)range->label->full_name, range->label->style,
                                    range->label->thread, (gintptr)name));
        series_add(&row->durations, time_between(operation->start, operation->end));
        row->range_count += row->last_range != range;
        row->last_range = range;
        row->kernel = name;
    }
}

static Table *build_kernel_summary(const StatsQuery *query)
{
    g_auto(Groups) rows = groups_init(sizeof(KernelInRange), (GDestroyNotify)series_clear);
    /* Where ranges of one name overlap, a kernel counts once. That also keeps the work linear. */
    g_auto(Groups) counted_up_to = groups_init(sizeof(guint), NULL);
    for (RangeWalk walk = range_walk(query); next_range(&walk);) {
        const NvtxLabel *label = walk.range->label;
        guint *counted = groups_get(&counted_up_to,
                                    KEY_OF((gintptr)label->full_name, label->style, label->thread));
        add_kernels(query, &rows, &walk, MAX(walk.run.first, *counted));
        *counted = MAX(*counted, walk.run.end);
    }

    enum {
        TOTAL_TIME = 6
    };
    Table *table =
        table_new((const TableColumn[]){{"NVTX Range"},
                                        {"Style", .detail = 6},
                                        {"PID", COLUMN_ID, .detail = 6},
                                        {"TID", COLUMN_ID, .detail = 6},
                                        {"NVTX Inst", COLUMN_COUNT},
                                        {"Kern Inst", COLUMN_COUNT},
                                        [TOTAL_TIME] = {"Total Time", COLUMN_TIME, HOLDS_AMOUNT},
                                        {0}});
    table_add_statistics_columns(table, "", COLUMN_TIME);
    table_add_column(table, (TableColumn){"Kernel Name", COLUMN_TEXT});
    foreach(KernelInRange, row, rows.records)
    {
        const NvtxRange *range = row->last_range;
        Statistics durations = series_statistics(&row->durations);
        TABLE_ADD(table, value_text(range->label->full_name),
                  value_text(nvtx_style_name(range->label->style)),
                  cell_pid(query->report, range->label->thread),
                  cell_tid(query->report, range->label->thread), value_int(row->range_count),
                  value_int(durations.count), value_int(durations.total));
        table_add_statistics(table, &durations);
        TABLE_ADD(table, value_text(row->kernel));
    }
    table_sort_descending(table, TOTAL_TIME);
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
