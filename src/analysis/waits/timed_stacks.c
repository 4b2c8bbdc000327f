#include "analysis/waits/timed_stacks.h"

#include "analysis/waits/waits.h"
#include "base/arrays.h"

enum {
    MARKER = -1, /* in place of a StacksKind */
};

/* Where time was spent. The names are interned, and may be NULL. */
typedef struct {
    StacksKind source;
    guint32 stack;
    const char *call, *marker;
} Site;

typedef struct {
    const Waits *waits;
    TimeWindow window;
    TimedStacksFlags flags;
    TimedStacks *timed;
    KeySet frames, stacks, times;
    const char *markers[TIME_KIND_COUNT], *off_cpu;
} Builder;

static void push_frame(Builder *builder, gint64 source, gint64 identity, const Frame *frame)
{
    guint32 position = key_set_add(&builder->frames, KEY_OF(source, identity));
    if (position == builder->timed->frames->len)
        g_array_append_vals(builder->timed->frames, frame, 1);
    g_array_append_val(builder->timed->stack_frames, position);
}

static void push_name(Builder *builder, const char *name)
{
    Frame frame = {name, report_intern(builder->waits->report, ""), .is_marker = *name == '['};
    push_frame(builder, MARKER, (gintptr)name, &frame);
}

static guint32 stack_of(Builder *builder, Site site)
{
    TimedStacks *timed = builder->timed;
    guint32 number =
        1 + key_set_add(&builder->stacks,
                        KEY_OF(site.source, site.stack, (gintptr)site.call, (gintptr)site.marker));
    if (number < timed->stack_list->len)
        return number;
    Report *report = builder->waits->report;
    const Stacks *source =
        (builder->flags & TIMED_WITH_INLINED ? report_stacks_with_inlined
                                             : report_stacks)(report, site.source);
    const Stack *stack = &source->stacks[site.stack];
    guint first = timed->stack_frames->len;
    if (site.marker)
        push_name(builder, site.marker);
    if (site.call && (!stack->depth || source->frames[stack->frames[0]].function != site.call))
        push_name(builder, site.call);
    for (guint32 i = 0; i < stack->depth; i++)
        push_frame(builder, site.source, stack->frames[i], &source->frames[stack->frames[i]]);
    if (!stack->depth)
        push_name(builder, report_intern(report, "[no stack]"));
    g_array_append_vals(timed->stack_list, &(Stack){.depth = timed->stack_frames->len - first}, 1);
    return number;
}

static void add_time(Builder *builder, const WaitingThread *thread, Site site, gint64 time)
{
    if (time <= 0)
        return;
    guint32 stack = stack_of(builder, site);
    StackTime *total =
        array_slot(builder->timed->times, key_set_add(&builder->times, KEY_OF(thread->id, stack)));
    *total = (StackTime){thread->id, stack, total->count + 1, saturating_add(total->time, time)};
}

/* Outside a call with a stack, the nearest sample is the best guess at where it stopped. */
static Site site_of(const WaitingThread *thread, const Wait *wait, gint64 time, const char *marker)
{
    const char *call = wait && *wait->name != '[' ? wait->name : NULL;
    if (call && wait->stack)
        return (Site){wait->has_cuda_stack ? STACKS_OF_CUDA_CALLS : STACKS_OF_OS_CALLS, wait->stack,
                      call, marker};
    const Sample *sample = call ? thread_nearest_sample(thread, time, wait->start, wait->end)
                                : thread_nearest_sample(thread, time, time - SAMPLE_REACH_NS,
                                                        wait ? wait->end + SAMPLE_REACH_NS : time);
    return (Site){STACKS_OF_SAMPLES, sample ? sample->stack : 0, sample ? NULL : call, marker};
}

static gint64 add_switched_out(Builder *builder, const WaitingThread *thread)
{
    gint64 total = 0;
    foreach(const ActivitySpan, span, thread->history->spans)
    {
        TimeWindow part = {MAX(span->start, thread->start), MIN(span->end, thread->end)};
        gint64 time = window_overlap(builder->window, part.start, part.end);
        if (span->activity == ACTIVITY_RUNNING || !time)
            continue;
        const Wait *wait = thread_wait_at(thread, part.start + (part.end - part.start) / 2);
        TimeKind kind = span->activity == ACTIVITY_PREEMPTED  ? TIME_NO_CPU
                        : wait && time_kind_waits(wait->kind) ? wait->kind
                                                              : TIME_BLOCKED;
        gboolean is_unexplained = kind == TIME_BLOCKED && span->activity == ACTIVITY_UNKNOWN;
        const char *marker = is_unexplained ? builder->off_cpu : builder->markers[kind];
        add_time(builder, thread, site_of(thread, wait, part.start, marker), time);
        total += time;
    }
    return total;
}

/* Without scheduling events, a thread is taken to be off the CPU for the whole of each wait. */
static gint64 add_waits(Builder *builder, const WaitingThread *thread)
{
    gint64 total = 0;
    foreach(const Wait, wait, thread->waits)
    {
        gint64 time = window_overlap(builder->window, wait->start, wait->end);
        if (!time_kind_waits(wait->kind) || !time)
            continue;
        add_time(builder, thread, site_of(thread, wait, wait->start, builder->markers[wait->kind]),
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

static void add_running(Builder *builder, const WaitingThread *thread, gint64 time)
{
    const Sample *samples = (const Sample *)thread->samples->data;
    guint first = thread_first_sample(thread, builder->window.start), end = first;
    double weight = 0, weight_given = 0;
    for (; end < thread->samples->len && samples[end].time <= builder->window.end; end++)
        weight += weight_on_cpu(thread, &samples[end]);
    gint64 sampled = waits_sampled_time(builder->waits, weight, time), given = 0;
    for (guint i = first; i < end && sampled; i++) {
        weight_given += weight_on_cpu(thread, &samples[i]);
        gint64 due = MIN((gint64)((double)sampled * (weight_given / weight)), sampled);
        add_time(builder, thread, (Site){STACKS_OF_SAMPLES, samples[i].stack}, due - given);
        given = due;
    }
    const char *marker = report_intern(builder->waits->report, "[not sampled]");
    add_time(builder, thread, (Site){STACKS_OF_SAMPLES, .marker = marker}, time - given);
}

TimedStacks *timed_stacks_new(Report *report, TimeWindow window, TimedStacksFlags flags)
{
    TimedStacks *timed = g_new(TimedStacks, 1);
    *timed = (TimedStacks){.times = g_array_new(FALSE, FALSE, sizeof(StackTime)),
                           g_array_new(FALSE, FALSE, sizeof(Frame)),
                           g_array_new(FALSE, TRUE, sizeof(Stack)),
                           g_array_sized_new(FALSE, FALSE, sizeof(guint32), 1)};
    g_array_set_size(timed->stack_list, 1);
    Builder builder = {report_waits(report), window, flags, timed,
                       .off_cpu = report_intern(report, "[Off CPU]")};
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
        builder.markers[kind] = report_intern_printf(report, "[%s]", time_kind_name(kind));
    foreach(const WaitingThread, thread, builder.waits->threads)
    {
        gint64 off = (thread->history ? add_switched_out : add_waits)(&builder, thread);
        if (flags & TIMED_ON_CPU_TOO)
            add_running(&builder, thread,
                        MAX(window_overlap(window, thread->start, thread->end) - off, 0));
    }
    timed->stacks =
        stacks_over(timed->frames, timed->frames->len, timed->stack_list, timed->stack_frames);
    key_set_clear(&builder.frames);
    key_set_clear(&builder.stacks);
    key_set_clear(&builder.times);
    return timed;
}

void timed_stacks_free(TimedStacks *timed)
{
    if (!timed)
        return;
    g_array_unref(timed->times);
    g_array_unref(timed->frames);
    g_array_unref(timed->stack_list);
    g_array_unref(timed->stack_frames);
    g_free(timed);
}
