#include "analysis/rules/stutter_causes.h"

#include "analysis/stats/common.h"
#include "base/containers/arrays.h"
#include "model/events/call_filter.h"
#include "model/events/range_tracks.h"
#include "model/events/thread_states.h"
#include "model/stacks/sampling.h"
#include "model/stacks/stacks.h"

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
    const Present *present;
    Stutter *slow; /* or NULL */
    const Surface *surface;
    guint process_end; /* the position after the last one of its process */
    guint surface_end;
} Watched;

typedef struct {
    guint watched;
    Cause cause;
} WatchedCause;

typedef struct {
    Report *report;
    Array *watched; /* by series, which are by process, and then by time */
    Groups first_of_process;
    Groups tallies;  /* by watched frame, kind and name */
    TimeWindow time; /* from the first watched frame to the last */
} Search;

static Watched *watched_at(const Search *search, guint position)
{
    return &array_index(search->watched, Watched, position);
}

static void watch_around(Search *search, Stutter *slow, Stutter *next)
{
    Array *watched = search->watched;
    const Present *presents = (Present *)slow->surface->presents->data;
    guint first = slow->index > REFERENCES ? slow->index - REFERENCES : 1;
    const Watched *last = watched->len ? watched_at(search, watched->len - 1) : NULL;
    if (last && last->surface == slow->surface)
        first = MAX(first, last->present - presents + 1);
    guint end = next && next->surface == slow->surface ? next->index : slow->surface->presents->len;
    for (guint i = first; i < MIN(end, slow->index + REFERENCES + 1); i++)
        array_append(watched,
                     &(Watched){&presents[i], i == slow->index ? slow : NULL, slow->surface}, 1);
}

static void watch_frames(Search *search, Array *stutters)
{
    Stutter *slow = (Stutter *)stutters->data;
    for (guint i = 0; i < stutters->len; i++)
        watch_around(search, &slow[i], i + 1 < stutters->len ? &slow[i + 1] : NULL);
    for (guint i = search->watched->len; i--;) {
        Watched *own = watched_at(search, i);
        const Watched *next = i + 1 < search->watched->len ? own + 1 : NULL;
        search->time = (TimeWindow){MIN(search->time.start, own->present->span.start),
                                    MAX(search->time.end, own->present->span.end)};
        own->surface_end = next && next->surface == own->surface ? next->surface_end : i + 1;
        own->process_end =
            next && next->surface->process == own->surface->process ? next->process_end : i + 1;
        *(guint *)groups_get(&search->first_of_process, KEY_OF(own->surface->process)) = i;
    }
}

/* Something that took time. Its kind depends on whether it was on the presenting thread. */
typedef struct {
    TimeWindow span;
    gint64 thread;
    const char *name;
    CauseKind own_kind, other_kind;
} Candidate;

static void add_to_surface(Search *search, guint first, guint end, const Candidate *candidate)
{
    for (guint high = end; first < high;) {
        guint middle = first + (high - first) / 2;
        if (watched_at(search, middle)->present->span.end <= candidate->span.start)
            first = middle + 1;
        else
            high = middle;
    }
    guint too_far = first + MAX_FRAMES_SPANNED;
    if (too_far < end && watched_at(search, too_far)->present->span.start < candidate->span.end)
        return;
    for (guint i = first; i < MIN(end, too_far); i++) {
        const Present *present = watched_at(search, i)->present;
        gint64 time = window_overlap(present->span, candidate->span.start, candidate->span.end);
        CauseKind kind =
            candidate->thread == present->thread ? candidate->own_kind : candidate->other_kind;
        if (time == 0)
            break;
        if (kind == CAUSE_NONE)
            continue;
        WatchedCause *tally =
            groups_get(&search->tallies, KEY_OF(i, kind, (gintptr)candidate->name));
        *tally = (WatchedCause){i,
                                {kind, candidate->name, tally->cause.count + 1,
                                 saturating_add(tally->cause.time, time)}};
    }
}

static void add_candidate(Search *search, Candidate candidate)
{
    guint32 process =
        key_set_find(&search->first_of_process.keys, KEY_OF(global_id_process(candidate.thread)));
    if (process == KEY_ABSENT)
        return;
    guint first = array_index(search->first_of_process.records, guint, process);
    for (guint end = watched_at(search, first)->process_end; first < end;
         first = watched_at(search, first)->surface_end)
        add_to_surface(search, first, watched_at(search, first)->surface_end, &candidate);
}

static void add_table(Search *search, const TimedTable *table, CauseKind own_kind,
                      CauseKind other_kind)
{
    Report *report = search->report;
    g_auto(CallFilter) compiles = call_filter_new(report, COMPILING_CALLS);
    g_auto(CallFilter) waits = call_filter_new(report, WAITING_CALLS);
    g_autoptr(EventScan) scan =
        event_scan_new(report, table, search->time, WITH_THREAD | WITH_NAME, NULL);
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const char *name = event->name;
        Candidate candidate = {
            {event->start, event->end}, event->thread, name, own_kind, other_kind};
        if (own_kind == CAUSE_CALL && call_filter_match(&compiles, name)) {
            candidate.own_kind = CAUSE_COMPILE;
            candidate.other_kind = CAUSE_COMPILE_ELSEWHERE;
        } else if (own_kind == CAUSE_CALL && call_filter_match(&waits, name)) {
            candidate.own_kind = CAUSE_WAIT;
            candidate.other_kind = CAUSE_NONE;
        }
        add_candidate(search, candidate);
    }
}

static void add_own(Search *search, gint64 start, gint64 end, gint64 thread, const char *name,
                    CauseKind kind)
{
    add_candidate(search, (Candidate){{start, end}, thread, name, kind, CAUSE_NONE});
}

static void add_cpu_side(Search *search)
{
    Report *report = search->report;
    add_table(search, timed_table("OSRT_API"), CAUSE_OS_CALL, CAUSE_NONE);
    add_table(search, timed_table("PROFILER_OVERHEAD"), CAUSE_PROFILER, CAUSE_NONE);
    g_autoptr(RangeTracks) ranges = range_tracks_read(report, &(RangeQuery){search->time});
    foreach(const RangeTrack, track, ranges->tracks)
    {
        g_auto(RangeReader) reader = range_reader_init(ranges, track);
        for (const NvtxRange *range; (range = range_reader_next(&reader));)
            add_own(search, range->start, range->end, track->thread, range->label->text,
                    CAUSE_RANGE);
    }
    foreach(const ThreadHistory, history, report_thread_histories(report))
    {
        Array spans = slice_by_time(history->spans, search->time.start, search->time.end);
        foreach(const ActivitySpan, span, &spans)
        {
            if (span->activity == ACTIVITY_PREEMPTED)
                add_own(search, span->start, span->end, history->thread, NULL, CAUSE_NO_CPU);
        }
    }

    gint64 period = sampled_event_of(report).name ? 0 : MIN(sample_period_of(report), G_MAXINT32);
    const Stacks *stacks = report_stacks(report, STACKS_OF_SAMPLES);
    bulk_autofree const char **names = bulk_new0(const char *, stacks->stack_count);
    /* A sample stands for the time before it. */
    Array samples = slice_by_time(report_samples(report), search->time.start, G_MAXINT64);
    foreach(const Sample, sample, &samples)
    {
        const char **name = &names[sample->stack];
        const Frame *caller = *name ? NULL : stacks_own_caller(stacks, sample->stack);
        *name = caller ? frame_label(report, caller) : *name;
        add_own(search, saturating_add(sample->time, -period * sample->weight), sample->time,
                sample->thread, *name, CAUSE_FUNCTION);
    }
}

/* The median over the nearest frames that are not slow themselves. */
static gint64 usual_time_of(const Search *search, const WatchedCause *tally)
{
    gint64 times[2 * REFERENCES];
    size_t count = 0;
    const Watched *own = watched_at(search, tally->watched);
    guint end = MIN(own->surface_end, tally->watched + REFERENCES + 1);
    for (guint i = tally->watched - MIN(tally->watched, REFERENCES); i < end; i++) {
        if (watched_at(search, i)->slow || watched_at(search, i)->surface != own->surface)
            continue;
        guint32 number = key_set_find(&search->tallies.keys,
                                      KEY_OF(i, tally->cause.kind, (gintptr)tally->cause.name));
        times[count++] =
            number == KEY_ABSENT
                ? 0
                : array_index(search->tallies.records, WatchedCause, number).cause.time;
    }
    return count ? select_value(times, count, count / 2, NULL) : 0;
}

static gboolean accounts_for(const Cause *cause, const Present *present, int percent)
{
    return 100 * (double)(cause->time - cause->usual_time) >=
           percent * (double)(present_interval(present) - present->usual_time);
}

/* Among ranges that lie within each other, the shortest says most. */
static gboolean is_better(const Cause *new, const Cause *old, const Present *present)
{
    gboolean suffices = accounts_for(new, present, SUFFICIENT_PERCENT);
    if (suffices != accounts_for(old, present, SUFFICIENT_PERCENT))
        return suffices;
    if (suffices)
        return (COMPARE(new->kind, old->kind) ?: COMPARE(new->time, old->time)) < 0;
    return accounts_for(new, present, LEAST_PERCENT) &&
           new->time - new->usual_time > old->time - old->usual_time;
}

void find_causes(Report *report, Array *stutters)
{
    if (!stutters->len)
        return;
    g_autoptr(Array) watched = array_new(sizeof(Watched));
    Search search = {report,
                     watched,
                     groups_init(sizeof(guint), NULL),
                     groups_init(sizeof(WatchedCause), NULL),
                     {G_MAXINT64, G_MININT64}};
    watch_frames(&search, stutters);
    for (const GraphicsApi *api = graphics_apis; api->name; api++) {
        add_table(&search, timed_table(api->calls), CAUSE_CALL, CAUSE_CALL_ELSEWHERE);
        if (!api->workloads)
            continue;
        add_table(&search, timed_table(api->workloads), CAUSE_GPU_WORK, CAUSE_GPU_WORK);
        add_table(&search, timed_gpu_markers(api->markers), CAUSE_GPU_WORK, CAUSE_GPU_WORK);
    }
    add_cpu_side(&search);

    foreach(Stutter, slow, stutters) slow->cause = (Cause){CAUSE_NONE};
    foreach(const WatchedCause, tally, search.tallies.records)
    {
        const Watched *own = watched_at(&search, tally->watched);
        if (!own->slow)
            continue;
        Cause cause = tally->cause;
        cause.usual_time = usual_time_of(&search, tally);
        if (cause.kind == CAUSE_RANGE && cause.usual_time > own->present->usual_time / 2)
            cause.kind = CAUSE_RANGE_OF_FRAME;
        if (is_better(&cause, &own->slow->cause, own->present))
            own->slow->cause = cause;
    }
    groups_clear(&search.first_of_process);
    groups_clear(&search.tallies);
}
