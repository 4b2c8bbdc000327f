/*
 * Causes that were not recorded, but that the timing shows: a thread goes on just as another stops
 * work or a child exits. Each is marked as inferred, and a wait with two suspects gets neither.
 */
#include "analysis/waits/gather.h"
#include "model/mpi/messages.h"

enum {
    /* Shorter work, and shorter waits, say too little. */
    LEAST_NS = 200000,
    /* A thread that has woken another may take this much CPU time to block or end. */
    WINDING_DOWN_NS = 150000,
    /* How long a woken thread may take to run where CPUs are free, and a process to exit. */
    PROMPT_NS = 500000,
    EXIT_NS = 10000000,
    /* A shorter wait outside any call may well be for a disk, and there are many chances to err. */
    LEAST_FOR_OTHER_PROCESS_NS = 10000000,
    /* The work and the wait must both be this many times as long as that delay. */
    TIMES_THE_DELAY = 4,
    STOPS_SEARCHED = 8,
    SPANS_SEARCHED = 16,
};

/* The end of a stretch of work. */
typedef struct {
    gint64 time, start;
    guint32 thread;
    gboolean is_exit;          /* of a child process */
    gint64 longest_preemption; /* in that work: a woken thread may wait as long for a CPU */
    gint64 latest;             /* `time`, or later if the thread was preempted as it wound down */
} Stop;

typedef struct {
    Waits *waits;
    Lists stops;      /* Stop, for each process that has a wait to explain */
    Array *all_stops; /* of all processes; NULL unless a long wait outside any call needs them */
} Handoffs;

static gboolean is_unexplained(const Wait *wait)
{
    if (wait->cause != NOBODY || wait->is_unfinished || wait->ending != ENDING_UNKNOWN)
        return FALSE;
    switch (wait->kind) {
    case TIME_MUTEX:
    case TIME_RWLOCK:
    case TIME_MONITOR:
    case TIME_BARRIER:
    case TIME_JOIN:
    case TIME_CONDITION:
    case TIME_SEMAPHORE:
    case TIME_FUTEX:
    case TIME_POLL:
        return TRUE;
    default:
        return wait_is_untraced(wait);
    }
}

static gboolean ran_out(const Wait *wait)
{
    return wait->cause == NOBODY && !wait->is_unfinished &&
           (wait->kind == TIME_SLEEP || wait_timed_out(wait));
}

/* Waits for a CPU, a disk or a page are part of the work. */
static gboolean ends_work(const Wait *wait)
{
    return time_kind_waits(wait->kind) && wait->kind != TIME_NO_CPU && wait->kind != TIME_IO &&
           wait->kind != TIME_PAGE_FAULT;
}

/* The woken thread often takes the waker's CPU, which then gets to block only much later. */
static gint64 end_of_work(const WaitingThread *thread, gint64 start, gint64 end)
{
    const Array *spans = thread->history ? thread->history->spans : NULL;
    guint after = spans ? first_at_time(spans, end) : 0;
    gint64 left = WINDING_DOWN_NS;
    for (guint i = after; i-- && after - i < SPANS_SEARCHED;) {
        const ActivitySpan *span = &array_index(spans, ActivitySpan, i);
        if (span->activity != ACTIVITY_RUNNING)
            continue;
        gint64 ran = window_overlap((TimeWindow){start, end}, span->start, span->end);
        if (ran >= left)
            return MIN(span->end, end);
        left -= ran;
    }
    return spans ? start : end;
}

static void add_stop(const Handoffs *handoffs, Array *stops, Stop stop)
{
    if (stop.time - stop.start < LEAST_NS)
        return;
    stop.latest = stop.time;
    stop.time = end_of_work(waits_thread(handoffs->waits, stop.thread), stop.start, stop.time);
    if (stops && stop.time - stop.start >= LEAST_NS)
        array_add(stops, stop);
    if (handoffs->all_stops && stop.time - stop.start >= LEAST_NS)
        array_add(handoffs->all_stops, stop);
}

static Array *stops_of(const Handoffs *handoffs, gint64 global_id)
{
    return lists_find(&handoffs->stops, KEY_OF(global_id_process(global_id)));
}

static void list_stops(const Handoffs *handoffs)
{
    const Waits *waits = handoffs->waits;
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(waits, number);
        Array *parents = thread_is_main(thread) && thread->creator != NOBODY
                             ? stops_of(handoffs, waits_thread(waits, thread->creator)->id)
                             : NULL;
        if (parents && thread->end < waits->end)
            array_append(parents, &(Stop){thread->end, thread->start, number, TRUE}, 1);
        Array *stops = stops_of(handoffs, thread->id);
        if (!stops && !handoffs->all_stops)
            continue;
        Stop stop = {.start = thread->start, number};
        foreach(const Wait, wait, thread->waits)
        {
            if (wait->kind == TIME_NO_CPU)
                stop.longest_preemption = MAX(stop.longest_preemption, wait->end - wait->start);
            /* What is shorter, such as a lock that the woken thread holds, is no rest. */
            if (!ends_work(wait) ||
                (wait->end - wait->start < LEAST_NS / 4 && !wait->is_unfinished))
                continue;
            stop.time = wait->start;
            add_stop(handoffs, stops, stop);
            stop = (Stop){.start = wait->end, number};
        }
        stop.time = thread->end;
        add_stop(handoffs, stops, stop);
    }
    foreach(Array *, stops, handoffs->stops.all) sort_by_time(*stops);
    if (handoffs->all_stops)
        sort_by_time(handoffs->all_stops);
}

static void blame_stop(Wait *wait, const Stop *stop)
{
    if (!stop || !wait_set_cause(wait, stop->thread, stop->time))
        return;
    wait->is_inferred = TRUE;
    if (stop->is_exit && wait_is_untraced(wait))
        wait->kind = TIME_CHILD;
}

/* Whether another thread was at work all the way from the stop at `position` to `time`. */
static gboolean work_goes_on(const Array *stops, guint position, gint64 time)
{
    for (guint i = position + 1; i < MIN(stops->len, position + STOPS_SEARCHED); i++) {
        if (array_index(stops, Stop, i).start < time - LEAST_NS)
            return TRUE;
    }
    return FALSE;
}

static const Stop *stop_that_ended(const Array *stops, const WaitingThread *thread, guint32 number,
                                   const Wait *wait)
{
    const Stop *found = NULL;
    guint after = first_at_time(stops, wait->end + WINDING_DOWN_NS);
    for (guint i = after; i-- && after - i < STOPS_SEARCHED;) {
        const Stop *stop = &array_index(stops, Stop, i);
        gint64 delay = MAX(wait->end - stop->time, 0);
        if (stop->time <= wait->start)
            break;
        if (stop->thread == number || (found && stop->thread == found->thread))
            continue;
        /* Goroutines go from thread to thread, so what follows a pause goes on from the last work.
         */
        if (thread->runs_go && !found && !work_goes_on(stops, i, wait->end))
            return stop;
        if (delay > (stop->is_exit ? EXIT_NS : PROMPT_NS) + 2 * stop->longest_preemption ||
            delay > MIN(stop->time - stop->start, wait->end - wait->start) / TIMES_THE_DELAY)
            continue;
        if (found)
            return delay > TIMES_THE_DELAY * MAX(wait->end - found->time, LEAST_NS) ? found : NULL;
        found = stop;
    }
    return found;
}

static gboolean may_be_for_other_process(const WaitingThread *thread, const Wait *wait)
{
    return wait_is_untraced(wait) && !thread->runs_go && is_unexplained(wait) &&
           wait->end - wait->start >= LEAST_FOR_OTHER_PROCESS_NS;
}

/* A futex may be shared, so a child's exit counts only if the child's own stop is the one suspect.
 */
static const Stop *likely_cause(const Handoffs *handoffs, const Array *stops, guint32 number,
                                const Wait *wait)
{
    const WaitingThread *thread = waits_thread(handoffs->waits, number);
    const Stop *near = stop_that_ended(stops, thread, number, wait);
    if (!may_be_for_other_process(thread, wait))
        return near;
    const Stop *any = stop_that_ended(handoffs->all_stops, thread, number, wait);
    if (any)
        return near && near->is_exit && near->thread == any->thread ? near : any;
    guint after = first_at_time(handoffs->all_stops, wait->end);
    const Stop *last = after ? &array_index(handoffs->all_stops, Stop, after - 1) : NULL;
    return near && near->is_exit && (!last || last->time <= near->time) ? near : NULL;
}

/* The first of the like sleeps that lead up to `last` with next to no work between them. */
static const Wait *first_poll(const Waits *waits, const WaitingThread *thread, const Wait *last,
                              guint *count)
{
    const Wait *first = last;
    *count = 1;
    for (const Wait *wait = last; wait-- != (const Wait *)thread->waits->data;) {
        if (!ends_work(wait))
            continue;
        if (!ran_out(wait) || wait_name(waits, wait) != wait_name(waits, last) ||
            wait->stack != last->stack || first->start - wait->end > wait->end - wait->start)
            break;
        first = wait;
        ++*count;
    }
    return first;
}

/* A loop of sleeps that ends just when long work does was waiting for that work. */
static void blame_polled(const Waits *waits, const Array *stops, const WaitingThread *thread,
                         guint32 number, Wait *last)
{
    guint after = first_at_time(stops, last->end), count;
    if (!after)
        return;
    Stop stop = array_index(stops, Stop, after - 1);
    /* The loop slept again, so the work had not ended before that preemption after all. */
    if (stop.time <= last->start)
        stop.time = stop.latest;
    if (stop.time <= last->start || stop.thread == number)
        return;
    const Wait *first = first_poll(waits, thread, last, &count);
    if (count >= LEAST_POLLS && stop.time - stop.start >= (last->end - first->start) / 2)
        blame_stop(last, &stop);
}

/* So was one that ends, and its thread with it, just when another comes to join that thread. */
static void blame_joiner(const Waits *waits, guint32 number, const Wait *join)
{
    const WaitingThread *joined = waits_thread(waits, join->cause);
    Wait *last = (Wait *)thread_wait_at(joined, join->start);
    guint count;
    if (!last || !ran_out(last) || joined->end - last->end >= last->end - last->start)
        return;
    first_poll(waits, joined, last, &count);
    if (count >= LEAST_POLLS)
        blame_stop(last, &(Stop){join->start, .thread = number});
}

static void blame_in_thread(const Handoffs *handoffs, guint32 number)
{
    const Waits *waits = handoffs->waits;
    const WaitingThread *thread = waits_thread(waits, number);
    const Array *stops = stops_of(handoffs, thread->id);
    if (!stops)
        return;
    Wait *before = NULL;
    foreach(Wait, wait, thread->waits)
    {
        if (!ends_work(wait))
            continue;
        if (before && ran_out(before) &&
            (wait_name(waits, wait) != wait_name(waits, before) || wait->stack != before->stack ||
             wait->start - before->end > before->end - before->start))
            blame_polled(waits, stops, thread, number, before);
        if (wait->kind == TIME_JOIN && wait_was_woken(wait))
            blame_joiner(handoffs->waits, number, wait);
        if (wait->end - wait->start >= LEAST_NS && is_unexplained(wait))
            blame_stop(wait, likely_cause(handoffs, stops, number, wait));
        before = wait;
    }
    if (before && ran_out(before))
        blame_polled(waits, stops, thread, number, before);
}

/* A launcher's waits, from when all its ranks have begun, are for the one that ends last. */
static void blame_ranks(const Waits *waits)
{
    g_auto(Groups) launchers = groups_init(sizeof(Stop), NULL);
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const WaitingThread *rank = waits_thread(waits, number), *above = rank;
        if (!thread_is_main(rank) || rank->creator == NOBODY ||
            report_rank(waits->report, rank->id) < 0)
            continue;
        for (int i = 0; i < STOPS_SEARCHED && above->creator != NOBODY; i++) {
            above = waits_thread(waits, above->creator);
            if (report_rank(waits->report, above->id) >= 0)
                continue;
            Stop *last = groups_get(&launchers, KEY_OF(global_id_process(above->id)));
            last->start = MAX(last->start, rank->start);
            if (rank->end > last->time)
                *last = (Stop){rank->end, last->start, number, TRUE};
        }
    }
    for (guint32 number = 0; launchers.keys.count && number < waits->threads->len; number++) {
        WaitingThread *thread = waits_thread(waits, number);
        guint32 found = key_set_find(&launchers.keys, KEY_OF(global_id_process(thread->id)));
        if (found == KEY_ABSENT)
            continue;
        const Stop *last = &array_index(launchers.records, Stop, found);
        thread->launches_ranks = TRUE;
        foreach(Wait, wait, thread->waits)
        {
            if (wait->end > last->start && (is_unexplained(wait) || ran_out(wait)) &&
                wait_set_cause(wait, last->thread, last->time))
                wait->kind = TIME_CHILD;
        }
    }
}

static gboolean has_wait_to_explain(Handoffs *handoffs, const WaitingThread *thread)
{
    gboolean has_one = FALSE;
    foreach(const Wait, wait, thread->waits)
    {
        if (wait->end - wait->start < LEAST_NS || !(is_unexplained(wait) || ran_out(wait)))
            continue;
        has_one = TRUE;
        if (!handoffs->all_stops && may_be_for_other_process(thread, wait))
            handoffs->all_stops = array_new(sizeof(Stop));
    }
    return has_one;
}

void infer_causes(Waits *waits)
{
    blame_ranks(waits);
    Handoffs handoffs = {waits, lists_init(sizeof(Stop))};
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (has_wait_to_explain(&handoffs, thread))
            lists_get(&handoffs.stops, KEY_OF(global_id_process(thread->id)));
    }
    list_stops(&handoffs);
    for (guint32 number = 0; number < waits->threads->len; number++)
        blame_in_thread(&handoffs, number);
    lists_clear(&handoffs.stops);
    g_clear_pointer(&handoffs.all_stops, array_unref);
}
