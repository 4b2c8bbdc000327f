/* A flame chart for each thread: neighbouring samples in the same function become one span. */
#include "analysis/timeline/event_list.h"
#include "analysis/timeline/lane_reader.h"
#include "base/containers/arrays.h"
#include "model/stacks/sampling.h"

enum {
    /* Where the file does not say how long a sample stands for. */
    USUAL_PERIOD_NS = 1000000,
    /* A sample that is this many periods after the one before follows a pause. */
    PAUSE_PERIODS = 2,
};

typedef struct {
    Lane *lane;
    Array *open; /* an Event for each depth, whose size is not yet known */
    gint64 last; /* the time of its last sample */
} Chart;

typedef struct {
    Report *report;
    const TimedTable *table;
    const Stacks *stacks;
    Array *labels;
    KeySet names;
    guint32 *label_of_frame; /* plus one */
    guint32 *depth_of_stack; /* as it is drawn; 0 until that is looked up */
} Charts;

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
static Stack drawn_stack(Charts *charts, guint32 number)
{
    Stack stack = charts->stacks->stacks[number];
    guint32 *depth = &charts->depth_of_stack[number];
    if (!*depth) {
        *depth = stack.depth;
        while (*depth > 1 && starts_every_thread(&charts->stacks->frames[stack.frames[*depth - 1]]))
            --*depth;
    }
    stack.depth = *depth;
    return stack;
}

static guint32 label_at(Charts *charts, const Stack *stack, guint32 depth)
{
    guint32 frame = stack->frames[stack->depth - 1 - depth];
    if (!charts->label_of_frame[frame]) {
        const char *name = frame_label(charts->report, &charts->stacks->frames[frame]);
        charts->label_of_frame[frame] = 1 + key_set_add(&charts->names, KEY_OF((gintptr)name));
        if (charts->label_of_frame[frame] > charts->labels->len)
            labels_add(charts->labels, charts->table, name, NO_COLOR);
    }
    return charts->label_of_frame[frame] - 1;
}

static void close_from(Chart *chart, guint depth, gint64 time)
{
    GPtrArray *tracks = chart->lane->tracks;
    while (tracks->len < chart->open->len)
        g_ptr_array_add(tracks, track_new(TRACK_SPANS));
    for (guint i = depth; i < chart->open->len; i++) {
        Event span = array_index(chart->open, Event, i);
        span.size = (double)(time - span.start);
        track_add(tracks->pdata[i], span);
    }
    array_set_size(chart->open, depth);
}

/* A sample stands for the time that led up to it. */
static void add_sample(Charts *charts, Chart *chart, const Sample *sample, guint32 position,
                       gint64 period)
{
    const Stack drawn = drawn_stack(charts, sample->stack), *stack = &drawn;
    gint64 length = (gint64)MIN((double)period * sample->weight, TIME_LIMIT);
    gboolean continues = chart->open->len && sample->time - chart->last <= PAUSE_PERIODS * length;
    guint depth = 0, most = MIN(stack->depth, MAX_DEPTH);
    while (continues && depth < MIN(most, chart->open->len) &&
           array_index(chart->open, Event, depth).label == label_at(charts, stack, depth))
        depth++;
    close_from(chart, depth, chart->last);
    gint64 start = continues ? chart->last : MAX(sample->time - length, chart->last);
    for (; depth < most; depth++)
        array_append(chart->open, &(Event){start, 0, label_at(charts, stack, depth), position}, 1);
    chart->last = sample->time;
}

void read_stack_lanes(Report *report, const TimedTable *table, GPtrArray *lanes)
{
    const Stacks *stacks = report_stacks(report, STACKS_OF_SAMPLES);
    const Array *samples = report_samples(report);
    /* Samples of page faults or cache misses stand for no stretch of time. */
    if (sampled_event_of(report).name)
        return;
    g_autoptr(Array) labels = array_new(sizeof(Label));
    g_autofree guint32 *label_of_frame = g_new0(guint32, stacks->frame_count);
    g_autofree guint32 *depth_of_stack = g_new0(guint32, stacks->stack_count);
    Charts charts = {report,        table, stacks, labels, .label_of_frame = label_of_frame,
                     depth_of_stack};
    g_auto(Groups) threads = groups_init(sizeof(Chart), NULL);
    gint64 period = sample_period_of(report) ?: USUAL_PERIOD_NS;
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &array_index(samples, Sample, i);
        if (!time_in_range(sample->time) || !stacks->stacks[sample->stack].depth)
            continue;
        Chart *chart = groups_get(&threads, KEY_OF(sample->thread));
        if (!chart->lane)
            *chart = (Chart){lane_new(group_of_id(sample->thread), LANE_STACKS, "Stacks", labels),
                             array_new(sizeof(Event)), MIN(sample->time, 0)};
        add_sample(&charts, chart, sample, i, period);
    }
    foreach(Chart, chart, threads.records)
    {
        close_from(chart, 0, chart->last);
        array_unref(chart->open);
        for (guint i = 0; i < chart->lane->tracks->len; i++)
            track_finish(chart->lane->tracks->pdata[i]);
        g_ptr_array_add(lanes, chart->lane);
    }
    key_set_clear(&charts.names);
}
