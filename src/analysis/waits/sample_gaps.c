/*
 * An import with samples and no switches has no waits. But where a thread shows no sign of life for
 * a long time, and then does just as a child has ended, it was most likely waiting for that child.
 */
#include "analysis/waits/gather.h"
#include "model/lacks/unrecorded.h"

enum {
    LEAST_GAP_PERIODS = 4,
    /* From the last that is seen of a thread to its joiner's running again. A process takes longer.
     */
    EXIT_NS = 10000000,
    TIMES_THE_DELAY = 4,
    CREATIONS = 1,
};

/* A thread that is idle at its end was not joined, but went down with its process. */
static gboolean may_be_awaited(const Waits *waits, const WaitingThread *thread)
{
    gint64 reach = MAX(EXIT_NS, LEAST_GAP_PERIODS * waits->sample_period);
    return thread->end < waits->end &&
           (thread_is_main(thread) ||
            thread_nearest_sample(thread, thread->end, thread->end - reach, thread->end));
}

/* The ends of the threads and processes that each thread made, and the moments when it did. */
static SyncIndex index_children(const Waits *waits)
{
    SyncIndex children = sync_index_init();
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const WaitingThread *child = waits_thread(waits, number);
        if (child->creator == NOBODY)
            continue;
        sync_index_add(&children, (SyncKey){child->creator, CREATIONS},
                       (SyncEvent){child->start, .thread = number});
        if (may_be_awaited(waits, child))
            sync_index_add(&children, (SyncKey){child->creator},
                           (SyncEvent){child->end, .thread = number});
    }
    sync_index_sort(&children);
    return children;
}

static void explain_gap(Waits *waits, const SyncIndex *children, guint32 number, gint64 start,
                        gint64 end)
{
    gint64 period = waits->sample_period;
    if (end - start < LEAST_GAP_PERIODS * period)
        return;
    const SyncEvent *exit = sync_index_last(children, (SyncKey){number}, end, number);
    if (!exit || end - exit->time > (end - start) / TIMES_THE_DELAY)
        return;
    TimeKind kind = thread_is_main(waits_thread(waits, exit->thread)) ? TIME_CHILD : TIME_JOIN;
    if (kind == TIME_JOIN && end - exit->time > EXIT_NS + period)
        return;
    Wait *wait =
        gather_wait(waits, number, kind, start, MIN(exit->time + 1, end), LABEL_NO_TRACED_CALL);
    wait->is_inferred = wait_set_cause(wait, exit->thread, exit->time);
}

void gather_sample_gaps(Waits *waits)
{
    if (!waits->sample_period || !(report_unrecorded(waits->report) & UNRECORDED_SWITCHES))
        return;
    g_auto(SyncIndex) children = index_children(waits);
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(waits, number);
        const Sample *samples = (const Sample *)thread->samples->data;
        guint count = thread->samples->len;
        for (gint64 end = thread->end, start; end > thread->start; end = start) {
            while (count && samples[count - 1].time >= end)
                count--;
            const SyncEvent *creation =
                sync_index_last(&children, (SyncKey){number, CREATIONS}, end - 1, number);
            start = MAX(thread->start, count ? samples[count - 1].time : G_MININT64);
            start = MAX(start, creation ? creation->time : G_MININT64);
            explain_gap(waits, &children, number, start + 1, end);
        }
    }
}
