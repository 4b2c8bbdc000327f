/*
 * For each thread, its samples and a flame chart, in which neighbouring samples in the same
 * function become one span.
 */
#include "analysis/timeline/event_sorter.h"
#include "analysis/timeline/lane_reader.h"
#include "base/containers/arrays.h"
#include "base/parallel.h"
#include "model/stacks/sampling.h"

enum {
    /* Where the file does not say how long a sample stands for. */
    USUAL_PERIOD_NS = 1000000,
    /* A sample that is this many periods after the one before follows a pause. */
    PAUSE_PERIODS = 2,
};

/* The names of frames, each once. */
typedef struct {
    Labels *labels;
    guint32 *of_frame;
} FrameLabels;

typedef struct {
    gint64 id;
    EventMerge samples; /* whose size is their weight, and whose label is their stack */
    Lane *lane, *chart;
} SampledThread;

typedef struct {
    LaneSet *set;
    const ReadProgress *progress;
    const Stacks *stacks;
    gint64 period; /* 0 if there are to be no charts */
    Array *threads;
    FrameLabels of_samples, of_charts;
    guint32 *depth_of_stack; /* as it is drawn */
} Sampling;

/* One row of a chart. */
typedef struct {
    TrackBuilder *track;
    Event open; /* whose size is not yet known */
} ChartRow;

typedef struct {
    Array *rows;
    guint open_count;
    gint64 last; /* the time of its last sample */
} Chart;

/* Without its debug symbols, libc's own such functions have no names. */
static gboolean starts_every_thread(const Frame *frame)
{
    static const char *const names[] = {"_start",   "__libc_start_main", "__libc_start_call_main",
                                        "clone",    "__clone",           "clone3",
                                        "__clone3", "start_thread",      NULL};
    return frame->is_unresolved ? g_str_has_suffix(frame->module ?: "", "/libc.so.6")
                                : g_strv_contains(names, frame->function);
}

/* A chart starts at main or the thread's function, since its first row is all that shows folded. */
static guint32 *drawn_depths(const Stacks *stacks)
{
    bulk_autofree guint8 *is_left_out = bulk_new(guint8, stacks->frame_count);
    for (guint32 i = 0; i < stacks->frame_count; i++)
        is_left_out[i] = starts_every_thread(&stacks->frames[i]);
    guint32 *depths = bulk_new(guint32, stacks->stack_count);
    for (guint32 i = 0; i < stacks->stack_count; i++) {
        const Stack *stack = &stacks->stacks[i];
        for (depths[i] = stack->depth; depths[i] > 1 && is_left_out[stack->frames[depths[i] - 1]];)
            depths[i]--;
    }
    return depths;
}

/* The last of `of_frame` is for a sample without a stack. */
static FrameLabels label_frames(LaneSet *set, const TimedTable *table, gboolean is_for_charts)
{
    const Stacks *stacks = report_stacks(set->report, STACKS_OF_SAMPLES);
    FrameLabels result = {lane_set_add_labels(set), bulk_new(guint32, stacks->frame_count + 1)};
    g_auto(KeySet) names = {0};
    for (guint32 i = 0; i <= stacks->frame_count; i++) {
        const char *name = i == stacks->frame_count ? table->name_prefix
                           : is_for_charts          ? frame_label(set->report, &stacks->frames[i])
                                                    : stacks->frames[i].function;
        result.of_frame[i] = key_set_add(&names, KEY_OF((gintptr)name));
        if (result.of_frame[i] == result.labels->list->len)
            labels_add(result.labels, table, name, NO_COLOR);
    }
    return result;
}

static void close_from(Chart *chart, guint depth)
{
    for (guint i = depth; i < chart->open_count; i++) {
        ChartRow *row = &array_index(chart->rows, ChartRow, i);
        row->open.size = (double)(chart->last - row->open.start);
        track_add(row->track, row->open);
    }
    chart->open_count = depth;
}

/* A sample stands for the time that led up to it. */
static void add_to_chart(const Sampling *sampling, Chart *chart, const Event *sample)
{
    guint32 drawn = sampling->depth_of_stack[sample->label], most = MIN(drawn, MAX_DEPTH);
    const guint32 *frames = sampling->stacks->stacks[sample->label].frames;
    const guint32 *labels = sampling->of_charts.of_frame;
    if (!chart->rows->len)
        chart->last = MIN(sample->start, 0);
    while (chart->rows->len < most)
        array_append(chart->rows, &(ChartRow){track_builder_new(TRACK_SPANS)}, 1);
    ChartRow *rows = (ChartRow *)chart->rows->data;

    gint64 length = (gint64)MIN((double)sampling->period * sample->size, TIME_LIMIT);
    gboolean continues = chart->open_count && sample->start - chart->last <= PAUSE_PERIODS * length;
    guint depth = 0;
    while (continues && depth < MIN(most, chart->open_count) &&
           rows[depth].open.label == labels[frames[drawn - 1 - depth]])
        depth++;
    close_from(chart, depth);
    gint64 start = continues ? chart->last : MAX(sample->start - length, chart->last);
    for (; depth < most; depth++)
        rows[depth].open = (Event){start, 0, labels[frames[drawn - 1 - depth]], sample->row};
    chart->open_count = most;
    chart->last = sample->start;
}

static void make_lanes(guint number, void *data)
{
    const Sampling *sampling = data;
    const Stacks *stacks = sampling->stacks;
    BlockPool *pool = sampling->set->pool;
    SampledThread *thread = &array_index(sampling->threads, SampledThread, number);
    TrackBuilder *samples = track_builder_new(TRACK_SPANS);
    g_autoptr(Array) rows = array_new(sizeof(ChartRow));
    Chart chart = {rows};
    for (Event sample;
         !sampling->progress->cancelled && event_merge_next(&thread->samples, &sample);) {
        const Stack *stack = &stacks->stacks[sample.label];
        /* A sample is named after its innermost function. */
        guint32 frame = stack->depth ? stack->frames[0] : stacks->frame_count;
        track_add(samples,
                  (Event){sample.start, 0, sampling->of_samples.of_frame[frame], sample.row});
        if (sampling->period && stack->depth)
            add_to_chart(sampling, &chart, &sample);
    }
    event_merge_clear(&thread->samples);
    g_ptr_array_add(thread->lane->tracks, track_finish(samples, pool));
    if (!rows->len)
        return;
    close_from(&chart, 0);
    thread->chart =
        lane_new(thread->lane->group, LANE_STACKS, "Stacks", sampling->of_charts.labels);
    foreach(ChartRow, row, rows)
        g_ptr_array_add(thread->chart->tracks, track_finish(row->track, pool));
}

static int compare_threads(const void *left, const void *right)
{
    return COMPARE(((const SampledThread *)left)->id, ((const SampledThread *)right)->id);
}

static Array *sort_by_thread(const Array *samples, EventSorter *sorter, ReadProgress *progress)
{
    g_auto(KeySet) ids = {0};
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &array_index(samples, Sample, i);
        if (time_in_range(sample->time))
            event_sorter_add(sorter, key_set_add(&ids, &sample->thread, 1),
                             (Event){sample->time, sample->weight, sample->stack, i});
        else
            progress->events_out_of_range++;
    }
    event_sorter_finish(sorter);
    progress->events_read += samples->len;
    Array *threads = array_new(sizeof(SampledThread));
    for (guint32 i = 0; i < ids.count; i++) {
        SampledThread thread = {*key_set_key(&ids, i)};
        event_merge_take(&thread.samples, sorter, i, 0);
        array_add(threads, thread);
    }
    return threads;
}

void read_sample_lanes(LaneSet *set, const TimedTable *table, ReadProgress *progress)
{
    Report *report = set->report;
    g_autoptr(EventSorter) sorter = event_sorter_new(TRACK_SPANS, 1);
    g_autoptr(Array) threads = sort_by_thread(report_samples(report), sorter, progress);
    if (!threads->len)
        return;
    const char *event = sampled_event_of(report).name, *phrase = sampled_event_phrase(report);
    const char *title =
        event ? report_intern_printf(report, "%s: %s", table->label, event) : table->label;
    const Stacks *stacks = report_stacks(report, STACKS_OF_SAMPLES);
    /* Samples of page faults or cache misses stand for no stretch of time. */
    Sampling sampling = {set,
                         progress,
                         stacks,
                         event ? 0 : sample_period_of(report) ?: USUAL_PERIOD_NS,
                         threads,
                         label_frames(set, table, FALSE),
                         label_frames(set, table, TRUE),
                         drawn_depths(stacks)};
    foreach(SampledThread, thread, threads)
    {
        thread->lane =
            lane_new(group_of_id(thread->id), LANE_SAMPLES, title, sampling.of_samples.labels);
        thread->lane->unit = phrase ?: "";
    }
    run_in_turns(threads->len, make_lanes, &sampling);
    bulk_free(sampling.of_samples.of_frame);
    bulk_free(sampling.of_charts.of_frame);
    bulk_free(sampling.depth_of_stack);

    sort_array(threads, compare_threads);
    foreach(SampledThread, thread, threads) g_ptr_array_add(set->lanes, thread->lane);
    foreach(SampledThread, thread, threads)
    {
        if (thread->chart)
            g_ptr_array_add(set->lanes, thread->chart);
    }
}
