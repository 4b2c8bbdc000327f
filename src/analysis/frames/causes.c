#include "analysis/frames/causes.h"

#include "analysis/rules/call_filter.h"
#include "analysis/stats/common.h"
#include "model/frame_label.h"
#include "model/sample_period.h"
#include "model/sampled_event.h"
#include "model/thread_states.h"
#include "report/enums.h"

enum {
    REFERENCES = 4, /* frames to compare with, on each side */
    /* What goes on through more frames than this is no cause of one of them. */
    MAX_FRAMES_SPANNED = 4,
    SUFFICIENT_PERCENT = 50, /* of the frame's excess */
    LEAST_PERCENT = 20,
};

const char *const cause_names[] = {
    [CAUSE_COMPILE] = "Pipeline compile",
    [CAUSE_NO_CPU] = "Waiting for a CPU",
    [CAUSE_PROFILER] = "Profiler overhead",
    [CAUSE_GPU_WORK] = "GPU work",
    [CAUSE_CALL] = "API call",
    [CAUSE_COMPILE_ELSEWHERE] = "Pipeline compile on another thread",
    [CAUSE_CALL_ELSEWHERE] = "API call on another thread",
    [CAUSE_WAIT] = "Waiting in the API",
    [CAUSE_OS_CALL] = "OS call",
    [CAUSE_RANGE] = "NVTX range",
    [CAUSE_FUNCTION] = "CPU work",
    [CAUSE_RANGE_OF_FRAME] = "NVTX range",
    [CAUSE_NONE] = "Not recorded",
};

/* A slow frame, or one that such a frame is compared with. */
typedef struct {
    const ShownFrame *frame;
    SlowFrame *slow; /* or NULL */
    const FrameSeries *series;
    guint process_end; /* the position after the last one of its process */
    guint series_end;
} Watched;

typedef struct {
    guint watched;
    Cause cause;
} Tally;

typedef struct {
    Report *report;
    GArray *watched; /* by series, which are by process, and then by time */
    Groups first_of_process;
    Groups tallies; /* by watched frame, kind and name */
} Inquiry;

static Watched *watched_at(const Inquiry *inquiry, guint position)
{
    return &g_array_index(inquiry->watched, Watched, position);
}

static void watch_around(Inquiry *inquiry, SlowFrame *slow, SlowFrame *next)
{
    GArray *watched = inquiry->watched;
    const ShownFrame *frames = (ShownFrame *)slow->series->frames->data;
    guint first = slow->index > REFERENCES ? slow->index - REFERENCES : 1;
    const Watched *last = watched->len ? watched_at(inquiry, watched->len - 1) : NULL;
    if (last && last->series == slow->series)
        first = MAX(first, last->frame - frames + 1);
    guint end = next && next->series == slow->series ? next->index : slow->series->frames->len;
    for (guint i = first; i < MIN(end, slow->index + REFERENCES + 1); i++)
        g_array_append_vals(
            watched, &(Watched){&frames[i], i == slow->index ? slow : NULL, slow->series}, 1);
}

static void watch_frames(Inquiry *inquiry, GArray *slow_frames)
{
    SlowFrame *slow = (SlowFrame *)slow_frames->data;
    for (guint i = 0; i < slow_frames->len; i++)
        watch_around(inquiry, &slow[i], i + 1 < slow_frames->len ? &slow[i + 1] : NULL);
    for (guint i = inquiry->watched->len; i--;) {
        Watched *own = watched_at(inquiry, i);
        const Watched *next = i + 1 < inquiry->watched->len ? own + 1 : NULL;
        own->series_end = next && next->series == own->series ? next->series_end : i + 1;
        own->process_end =
            next && next->series->process == own->series->process ? next->process_end : i + 1;
        *(guint *)groups_get(&inquiry->first_of_process, KEY_OF(own->series->process)) = i;
    }
}

/* Something that took time. Its kind depends on whether it was on the presenting thread. */
typedef struct {
    TimeWindow span;
    gint64 thread;
    const char *name;
    CauseKind own_kind, other_kind;
} Doing;

static void add_to_series(Inquiry *inquiry, guint first, guint end, const Doing *doing)
{
    for (guint high = end; first < high;) {
        guint middle = first + (high - first) / 2;
        if (watched_at(inquiry, middle)->frame->span.end <= doing->span.start)
            first = middle + 1;
        else
            high = middle;
    }
    guint too_far = first + MAX_FRAMES_SPANNED;
    if (too_far < end && watched_at(inquiry, too_far)->frame->span.start < doing->span.end)
        return;
    for (guint i = first; i < MIN(end, too_far); i++) {
        const ShownFrame *frame = watched_at(inquiry, i)->frame;
        gint64 time = window_overlap(frame->span, doing->span.start, doing->span.end);
        CauseKind kind = doing->thread == frame->thread ? doing->own_kind : doing->other_kind;
        if (time == 0)
            break;
        if (kind == CAUSE_NONE)
            continue;
        Tally *tally = groups_get(&inquiry->tallies, KEY_OF(i, kind, (gintptr)doing->name));
        *tally = (Tally){
            i,
            {kind, doing->name, tally->cause.count + 1, saturating_add(tally->cause.time, time)}};
    }
}

static void add_doing(Inquiry *inquiry, Doing doing)
{
    guint32 process =
        key_set_find(&inquiry->first_of_process.keys, KEY_OF(global_id_process(doing.thread)));
    if (process == KEY_ABSENT)
        return;
    guint first = g_array_index(inquiry->first_of_process.records, guint, process);
    for (guint end = watched_at(inquiry, first)->process_end; first < end;
         first = watched_at(inquiry, first)->series_end)
        add_to_series(inquiry, first, watched_at(inquiry, first)->series_end, &doing);
}

static void add_table(Inquiry *inquiry, const char *table, CauseKind own_kind, CauseKind other_kind)
{
    Report *report = inquiry->report;
    g_auto(CallFilter) compiles = call_filter_new(report, COMPILING_CALLS);
    g_auto(CallFilter) waits = call_filter_new(report, WAITING_CALLS);
    g_autoptr(Scan) scan = scan_new(report, table, "start, end, globalTid, nameId, textId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *name = report_string(report, row[scan_is_null(&row[4]) ? 3 : 4].integer);
        Doing doing = {
            {row[0].integer, row[1].integer}, row[2].integer, name, own_kind, other_kind};
        if (own_kind == CAUSE_CALL && call_filter_match(&compiles, name)) {
            doing.own_kind = CAUSE_COMPILE;
            doing.other_kind = CAUSE_COMPILE_ELSEWHERE;
        } else if (own_kind == CAUSE_CALL && call_filter_match(&waits, name)) {
            doing.own_kind = CAUSE_WAIT;
            doing.other_kind = CAUSE_NONE;
        }
        add_doing(inquiry, doing);
    }
}

static void add_gpu_groups(Inquiry *inquiry)
{
    g_autoptr(Scan) scan =
        scan_new(inquiry->report, "KHR_DEBUG_EVENTS", "start, end, globalTid, textId, eventClass");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[4].integer == KHR_DEBUG_GPU_RANGE)
            add_doing(inquiry, (Doing){{row[0].integer, row[1].integer},
                                       row[2].integer,
                                       report_string(inquiry->report, row[3].integer),
                                       CAUSE_GPU_WORK,
                                       CAUSE_GPU_WORK});
    }
}

static void add_own(Inquiry *inquiry, gint64 start, gint64 end, gint64 thread, const char *name,
                    CauseKind kind)
{
    add_doing(inquiry, (Doing){{start, end}, thread, name, kind, CAUSE_NONE});
}

static void add_cpu_side(Inquiry *inquiry)
{
    Report *report = inquiry->report;
    add_table(inquiry, "OSRT_API", CAUSE_OS_CALL, CAUSE_NONE);
    add_table(inquiry, "PROFILER_OVERHEAD", CAUSE_PROFILER, CAUSE_NONE);
    foreach(const NvtxRange, range, report_nvtx_ranges(report)) add_own(
        inquiry, range->start, range->end, range->label->thread, range->label->text, CAUSE_RANGE);
    foreach(const ThreadHistory, history, report_thread_histories(report))
    {
        foreach(const ActivitySpan, span, history->spans)
        {
            if (span->activity == ACTIVITY_PREEMPTED)
                add_own(inquiry, span->start, span->end, history->thread, NULL, CAUSE_NO_CPU);
        }
    }

    gint64 period = sampled_event_of(report).name ? 0 : MIN(sample_period_of(report), G_MAXINT32);
    const Stacks *stacks = report_stacks(report, STACKS_OF_SAMPLES);
    g_autofree const char **names = g_new0(const char *, stacks->stack_count);
    foreach(const Sample, sample, report_samples(report))
    {
        const char **name = &names[sample->stack];
        const Frame *caller = *name ? NULL : stacks_own_caller(stacks, sample->stack);
        *name = caller ? frame_label(report, caller) : *name;
        add_own(inquiry, saturating_add(sample->time, -period * sample->weight), sample->time,
                sample->thread, *name, CAUSE_FUNCTION);
    }
}

/* The median over the nearest frames that are not slow themselves. */
static gint64 usual_time_of(const Inquiry *inquiry, const Tally *tally)
{
    gint64 times[2 * REFERENCES];
    Series around = {times};
    const Watched *own = watched_at(inquiry, tally->watched);
    guint end = MIN(own->series_end, tally->watched + REFERENCES + 1);
    for (guint i = tally->watched - MIN(tally->watched, REFERENCES); i < end; i++) {
        if (watched_at(inquiry, i)->slow || watched_at(inquiry, i)->series != own->series)
            continue;
        guint32 number = key_set_find(&inquiry->tallies.keys,
                                      KEY_OF(i, tally->cause.kind, (gintptr)tally->cause.name));
        times[around.count++] =
            number == KEY_ABSENT
                ? 0
                : g_array_index(inquiry->tallies.records, Tally, number).cause.time;
    }
    return around.count ? series_select(&around, around.count / 2, NULL) : 0;
}

static gboolean accounts_for(const Cause *cause, const ShownFrame *frame, int percent)
{
    return 100 * (double)(cause->time - cause->usual_time) >=
           percent * (double)(frame_time(frame) - frame->usual_time);
}

/* Among ranges that lie within each other, the shortest says most. */
static gboolean is_better(const Cause *new, const Cause *old, const ShownFrame *frame)
{
    gboolean suffices = accounts_for(new, frame, SUFFICIENT_PERCENT);
    if (suffices != accounts_for(old, frame, SUFFICIENT_PERCENT))
        return suffices;
    if (suffices)
        return (COMPARE(new->kind, old->kind) ?: COMPARE(new->time, old->time)) < 0;
    return accounts_for(new, frame, LEAST_PERCENT) &&
           new->time - new->usual_time > old->time - old->usual_time;
}

void find_causes(Report *report, GArray *slow_frames)
{
    if (!slow_frames->len)
        return;
    g_autoptr(GArray) watched = g_array_new(FALSE, FALSE, sizeof(Watched));
    Inquiry inquiry = {report, watched, groups_init(sizeof(guint), NULL),
                       groups_init(sizeof(Tally), NULL)};
    watch_frames(&inquiry, slow_frames);
    for (const GraphicsApi *api = graphics_apis; api->name; api++) {
        add_table(&inquiry, api->calls, CAUSE_CALL, CAUSE_CALL_ELSEWHERE);
        if (api->workloads)
            add_table(&inquiry, api->workloads, CAUSE_GPU_WORK, CAUSE_GPU_WORK);
    }
    add_gpu_groups(&inquiry);
    add_cpu_side(&inquiry);

    foreach(SlowFrame, slow, slow_frames) slow->cause = (Cause){CAUSE_NONE};
    foreach(const Tally, tally, inquiry.tallies.records)
    {
        const Watched *own = watched_at(&inquiry, tally->watched);
        if (!own->slow)
            continue;
        Cause cause = tally->cause;
        cause.usual_time = usual_time_of(&inquiry, tally);
        if (cause.kind == CAUSE_RANGE && cause.usual_time > own->frame->usual_time / 2)
            cause.kind = CAUSE_RANGE_OF_FRAME;
        if (is_better(&cause, &own->slow->cause, own->frame))
            own->slow->cause = cause;
    }
    groups_clear(&inquiry.first_of_process);
    groups_clear(&inquiry.tallies);
}
