/*
 * PyTorch runs a GPU's backward pass on a thread of its own, while the main thread waits. A file
 * without OS calls or scheduling events has no trace of that wait but the two threads' ranges.
 */
#include "analysis/waits/gather.h"
#include "model/events/gpu_work.h"

#define BACKWARD_RANGE "autograd::engine::evaluate_function"

/* By thread: its part of backward passes, or for a main thread anything that it did. */
static SyncIndex list_events(const Waits *waits, gboolean *has_backward)
{
    SyncIndex index = sync_index_init();
    g_autoptr(EventScan) scan = event_scan_new(waits->report, timed_table("NVTX_EVENTS"), ALL_TIME,
                                               WITH_THREAD | WITH_NAME | ONLY_SPANS, NULL);
    for (const TimedEvent *range; (range = event_scan_next(scan));) {
        guint32 number = waits_find_thread(waits, range->thread);
        if (number == NOBODY || !time_in_range(range->start) || !time_in_range(range->end))
            continue;
        if (thread_is_main(waits_thread(waits, number))) {
            sync_index_add(&index, (SyncKey){number}, (SyncEvent){range->start});
            sync_index_add(&index, (SyncKey){number}, (SyncEvent){range->end});
        } else if (g_str_has_prefix(range->name, BACKWARD_RANGE)) {
            sync_index_add(&index, (SyncKey){number},
                           (SyncEvent){range->start, range->end, number});
            *has_backward = TRUE;
        }
    }
    for (guint32 number = 0; *has_backward && number < waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(waits, number);
        for (guint i = 0; thread_is_main(thread) && i < thread->waits->len; i++)
            sync_index_add(&index, (SyncKey){number},
                           (SyncEvent){array_index(thread->waits, Wait, i).end});
    }
    return index;
}

static void add_inferred(Waits *waits, guint32 waiter, guint32 cause, gint64 start, gint64 end,
                         const char *name)
{
    Wait *wait =
        gather_wait(waits, waiter, TIME_BLOCKED, start, end, gather_label(waits, name, NULL));
    wait->is_inferred = wait_set_cause(wait, cause, end);
}

/* A pass goes on for as long as the main thread does nothing. */
static void add_passes(Waits *waits, const SyncIndex *index, const SyncEvent *ranges, guint count)
{
    guint32 worker = ranges->thread;
    gint64 id = waits_thread(waits, worker)->id;
    guint32 main_thread = waits_find_thread(waits, global_id_process(id) | global_id_pid(id));
    const char *name = report_intern(waits->report, "backward");
    gint64 idle_since = G_MININT64;
    for (guint first = 0, next; main_thread != NOBODY && first < count; first = next) {
        SyncKey key = {main_thread};
        const SyncEvent *before = sync_index_last(index, key, ranges[first].time, NOBODY);
        gint64 start = ranges[first].time, end = start;
        for (next = first;
             next < count && sync_index_last(index, key, ranges[next].end - 1, NOBODY) == before;
             next++)
            end = MAX(end, ranges[next].end);
        next = MAX(next, first + 1);
        if (!before || end == start)
            continue;
        add_inferred(waits, main_thread, worker, start, end + 1, name);
        add_inferred(waits, worker, main_thread,
                     idle_since > G_MININT64 ? idle_since : before->time, start, name);
        idle_since = end;
    }
}

static gboolean may_hide_a_wait(const Waits *waits)
{
    gboolean has_worker = FALSE;
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (thread->history)
            return FALSE;
        has_worker |= !thread_is_main(thread);
    }
    return has_worker && cuda_call_count(report_cuda_calls(waits->report)) &&
           !report_has_rows(waits->report, "OSRT_API");
}

void gather_backward_passes(Waits *waits)
{
    if (!may_hide_a_wait(waits))
        return;
    gboolean has_backward = FALSE;
    g_auto(SyncIndex) index = list_events(waits, &has_backward);
    if (!has_backward)
        return;
    sync_index_sort(&index);
    for (guint32 key = 0; key < index.ends.keys.count; key++) {
        guint count;
        const SyncEvent *events = sync_index_events(&index, key, &count);
        if (!thread_is_main(waits_thread(waits, *key_set_key(&index.ends.keys, key))))
            add_passes(waits, &index, events, count);
    }
}
