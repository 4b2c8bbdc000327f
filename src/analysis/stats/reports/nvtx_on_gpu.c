/* NVTX ranges projected onto the GPU, through the CUDA calls that were made inside them. */
#include "analysis/stats/common.h"
#include "base/containers/seek.h"
#include "base/parallel.h"
#include "model/events/launches.h"
#include "model/events/range_tracks.h"

#define ANY_GPU_WORK \
    KERNEL_TABLE "|CUPTI_ACTIVITY_KIND_MEMCPY|CUPTI_ACTIVITY_KIND_MEMSET" \
                 "|CUPTI_ACTIVITY_KIND_GRAPH_TRACE"

/* Of a thread's launches, those within a range. */
typedef struct {
    guint first, end;
} LaunchRun;

/* Ranges come in order of time, so the search starts at the run of the one before. */
static inline LaunchRun launches_in(const ThreadLaunches *thread, const NvtxRange *range,
                                    LaunchRun last)
{
    guint first = first_at_time_near(thread->launches, last.first, range->start);
    return (LaunchRun){first, first_at_time_near(thread->launches, first, range->end)};
}

static const Array *launch_times_of(gint64 thread, void *index)
{
    const ThreadLaunches *own = launches_of_thread(index, thread);
    return own ? own->launches : NULL;
}

/* Only ranges with a launch inside are read, and those often are few. */
static RangeQuery ranges_with_launches(LaunchIndex *index, TimeWindow window, RangeNames names)
{
    return (RangeQuery){window, names, .moments_of = launch_times_of, .data = index};
}

/* No single thread was inside the others. */
static gboolean is_projected(const NvtxRange *range)
{
    return range && !range->label->ends_on_other_thread;
}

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
    const ThreadLaunches *thread = NULL;
    LaunchRun run = {0};
    foreach(const NvtxRange, range, ranges)
    {
        if (!is_projected(range))
            continue;
        const ThreadLaunches *own = launches_of_thread(index, range->label->thread);
        run = launches_in(own, range, own == thread ? run : (LaunchRun){0});
        thread = own;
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
    wanted.with_rowids = TRUE;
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

/* The launches, and the ranges that hold any. The two summaries share those of the whole file. */
typedef struct {
    LaunchIndex *index;
    RangeTracks *ranges;
} Join;

static Join *join_new(Report *report, TimeWindow window, RangeNames names)
{
    Join *join = g_new(Join, 1);
    join->index = launch_index_new(report, nvtx_ranges_extent(report, window));
    RangeQuery wanted = ranges_with_launches(join->index, window, names);
    join->ranges = range_tracks_read(report, &wanted);
    return join;
}

static void join_free(void *data)
{
    Join *join = data;
    launch_index_free(join->index);
    range_tracks_free(join->ranges);
    g_free(join);
}

static void *load_join(Report *report)
{
    return join_new(report, ALL_TIME, NAMES_AS_RECORDED);
}

static void *load_folded_join(Report *report)
{
    return join_new(report, ALL_TIME, NAMES_FOLDED);
}

/* Goes through the ranges of one track that are projected, each before those inside it. */
typedef struct {
    const StatsQuery *query;
    RangeReader reader;
    const ThreadLaunches *thread;
    const NvtxRange *range;
    LaunchRun run;
} RangeWalk;

static inline gboolean next_range(RangeWalk *walk)
{
    while ((walk->range = range_reader_next(&walk->reader))) {
        if (is_projected(walk->range)) {
            walk->run = launches_in(walk->thread, walk->range, walk->run);
            return TRUE;
        }
    }
    return FALSE;
}

typedef Array *(*TrackSummary)(RangeWalk *walk);

typedef struct {
    const StatsQuery *query;
    const Join *join;
    TrackSummary summarize;
    GPtrArray *results;
} TrackJob;

static void walk_track(guint number, void *data)
{
    const TrackJob *job = data;
    const RangeTrack *track = &array_index(job->join->ranges->tracks, RangeTrack, number);
    RangeWalk walk = {job->query, range_reader_init(job->join->ranges, track),
                      launches_of_thread(job->join->index, track->thread)};
    job->results->pdata[number] = job->summarize(&walk);
    range_reader_clear(&walk.reader);
}

/* What `summarize` made of each track. It is called on all cores. */
static GPtrArray *summarize_tracks(const StatsQuery *query, TrackSummary summarize)
{
    static const ReportCache caches[] = {
        [NAMES_AS_RECORDED] = {load_join, join_free, .is_bulky = TRUE},
        [NAMES_FOLDED] = {load_folded_join, join_free, .is_bulky = TRUE}};
    RangeNames names = query->variants & VARIANT_FOLDED ? NAMES_FOLDED : NAMES_AS_RECORDED;
    Join *own =
        window_is_narrowed(query->window) ? join_new(query->report, query->window, names) : NULL;
    TrackJob job = {query, own ?: report_cached(query->report, &caches[names]), summarize,
                    g_ptr_array_new_with_free_func((GDestroyNotify)array_unref)};
    g_ptr_array_set_size(job.results, (int)job.join->ranges->tracks->len);
    run_in_turns(job.results->len, walk_track, &job);
    g_clear_pointer(&own, join_free);
    return job.results;
}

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
        series_absorb(summary_series(summary, labels), &name->projected);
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

static inline void add_kernels(Groups *rows, const RangeWalk *walk, guint first)
{
    const NvtxLabel *label = walk->range->label;
    for (guint i = first; i < walk->run.end; i++) {
        const Launch *launch = &array_index(walk->thread->launches, Launch, i);
        if (launch->task->kind != GPU_KERNEL)
            continue;
        const char *name = kernel_task_name(walk->query, launch->task);
        KernelsSeen *row = groups_get(rows, KEY_OF((gintptr)label->full_name, (gintptr)name));
        series_add(&row->durations, time_between(launch->start, launch->end));
        row->range_count += row->last_range != walk->run.end;
        row->last_range = walk->run.end;
        row->label = label;
        row->kernel = name;
    }
}

static Array *sum_kernels_of_track(RangeWalk *walk)
{
    g_auto(Groups) seen = groups_init(sizeof(KernelsSeen), NULL);
    /* Where ranges of one name overlap, a kernel counts once. That also keeps the work linear. */
    g_auto(Groups) counted_up_to = groups_init(sizeof(guint), NULL);
    while (next_range(walk)) {
        guint *counted = groups_get(&counted_up_to, KEY_OF((gintptr)walk->range->label->full_name));
        add_kernels(&seen, walk, MAX(walk->run.first, *counted));
        *counted = MAX(*counted, walk->run.end);
    }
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
