#include "analysis/waits/elapsed_time.h"

#include "analysis/waits/waits.h"
#include "base/containers/arrays.h"

typedef struct {
    const Waits *waits;
    TimeWindow window;
    Profile *profile;
    const char *markers[TIME_KIND_COUNT], *off_cpu;
} Builder;

static void add_time(Builder *builder, const WaitingThread *thread, gint64 start, StackSite site,
                     gint64 time)
{
    if (time > 0)
        profile_add(builder->profile,
                    (WeightedStack){thread->id, window_first_moment(builder->window, start),
                                    profile_stack_of(builder->profile, site), time, 1});
}

/* Outside a call with a stack, the nearest sample is the best guess at where it stopped. */
static StackSite site_of(const Waits *waits, const WaitingThread *thread, const Wait *wait,
                         gint64 time, const char *marker)
{
    const char *call = wait && *wait_name(waits, wait) != '[' ? wait_name(waits, wait) : NULL;
    if (call && wait->stack)
        return (StackSite){wait->has_cuda_stack ? STACKS_OF_CUDA_CALLS : STACKS_OF_OS_CALLS,
                           wait->stack, call, marker};
    const Sample *sample = call ? thread_nearest_sample(thread, time, wait->start, wait->end)
                                : thread_nearest_sample(thread, time, time - SAMPLE_REACH_NS,
                                                        wait ? wait->end + SAMPLE_REACH_NS : time);
    return (StackSite){STACKS_OF_SAMPLES, sample ? sample->stack : 0, sample ? NULL : call, marker};
}

static gint64 add_switched_out(Builder *builder, const WaitingThread *thread)
{
    gint64 total = 0;
    Array spans = slice_by_time(thread->history->spans, builder->window.start, builder->window.end);
    foreach(const ActivitySpan, span, &spans)
    {
        TimeWindow part = {MAX(span->start, thread->start), MIN(span->end, thread->end)};
        gint64 time = window_overlap(builder->window, part.start, part.end);
        if (span->activity == ACTIVITY_RUNNING || !time)
            continue;
        const Wait *wait = thread_wait_at(thread, part.start + (part.end - part.start) / 2);
        TimeKind kind = span->activity == ACTIVITY_PREEMPTED ? TIME_NO_CPU
                        : wait && (time_kind_waits(wait->kind) || wait->kind == TIME_OVERHEAD)
                            ? wait->kind
                            : TIME_BLOCKED;
        gboolean is_unexplained = kind == TIME_BLOCKED && span->activity == ACTIVITY_UNKNOWN;
        const char *marker = is_unexplained ? builder->off_cpu : builder->markers[kind];
        add_time(builder, thread, part.start,
                 site_of(builder->waits, thread, wait, part.start, marker), time);
        total += time;
    }
    return total;
}

/* Without scheduling events, a thread is taken to be off the CPU for the whole of each wait. */
static gint64 add_waits(Builder *builder, const WaitingThread *thread)
{
    gint64 total = 0;
    Array waits = slice_by_time(thread->waits, builder->window.start, builder->window.end);
    foreach(const Wait, wait, &waits)
    {
        gint64 time = window_overlap(builder->window, wait->start, wait->end);
        if (!time_kind_waits(wait->kind) || !time)
            continue;
        add_time(builder, thread, wait->start,
                 site_of(builder->waits, thread, wait, wait->start, builder->markers[wait->kind]),
                 time);
        total += time;
    }
    return total;
}

static guint32 weight_on_cpu(const WaitingThread *thread, const Sample *sample)
{
    const Wait *wait = thread->history ? NULL : thread_wait_at(thread, sample->time);
    return wait && time_kind_waits(wait->kind) ? 0 : sample->weight;
}

static double weight_inside(const Builder *builder, const WaitingThread *thread,
                            const Sample *sample)
{
    return window_touches(builder->window, sample->time, sample->time)
               ? weight_on_cpu(thread, sample)
               : 0;
}

static void add_running(Builder *builder, const WaitingThread *thread, gint64 time)
{
    const Sample *samples = (const Sample *)thread->samples->data;
    guint first = thread_first_sample(thread, builder->window.start), end = first;
    double weight = 0, weight_given = 0;
    for (; end < thread->samples->len && samples[end].time <= builder->window.end; end++)
        weight += weight_inside(builder, thread, &samples[end]);
    gint64 sampled = waits_sampled_time(builder->waits, weight, time), given = 0;
    for (guint i = first; i < end && sampled; i++) {
        weight_given += weight_inside(builder, thread, &samples[i]);
        gint64 due = MIN((gint64)((double)sampled * (weight_given / weight)), sampled);
        add_time(builder, thread, samples[i].time, (StackSite){STACKS_OF_SAMPLES, samples[i].stack},
                 due - given);
        given = due;
    }
    const char *marker = report_intern(builder->waits->report, "[not sampled]");
    add_time(builder, thread, thread->start, (StackSite){STACKS_OF_SAMPLES, .marker = marker},
             time - given);
}

static Profile *profile_of(Report *report, ProfileQuery query, gboolean with_running)
{
    Builder builder = {report_waits(report), query.window,
                       profile_new(report, query, UNIT_NANOSECONDS, NULL),
                       .off_cpu = report_intern(report, "[Off CPU]")};
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
        builder.markers[kind] = report_intern_printf(report, "[%s]", time_kind_name(kind));
    foreach(const WaitingThread, thread, builder.waits->threads)
    {
        gint64 off = (thread->history ? add_switched_out : add_waits)(&builder, thread);
        if (with_running)
            add_running(&builder, thread,
                        MAX(window_overlap(query.window, thread->start, thread->end) - off, 0));
    }
    return profile_finish(builder.profile);
}

Profile *profile_of_off_cpu_time(Report *report, ProfileQuery query)
{
    return profile_of(report, query, FALSE);
}

Profile *profile_of_wall_time(Report *report, ProfileQuery query)
{
    return profile_of(report, query, TRUE);
}
