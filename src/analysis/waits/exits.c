#include "analysis/waits/exits.h"

#include "model/processes/processes.h"

enum {
    /* The kernel may tell of an exit just after it has closed the process's descriptors. */
    LATE_NOTICE_NS = 1000000,
    /* A waiter runs this soon after an exit that ended its wait, even on a busy machine. */
    PROMPT_NS = 50000000,
    /* A process that is known to be the other end may take this long to free its memory first. */
    TEARDOWN_NS = 2000000000,
    MOST_CONSIDERED = 32,
    MOST_GENERATIONS = 64,
    /* Pauses of one loop differ in length by at most this part. */
    SAME_LENGTH_SHARE = 4,
};

static gint64 process_of(const Waits *waits, guint32 thread)
{
    return global_id_process(waits_thread(waits, thread)->id);
}

Exits exits_list(const Waits *waits)
{
    Exits exits = {waits, array_new(sizeof(SyncEvent)), sync_index_init()};
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(waits, number);
        if (!thread_is_main(thread))
            continue;
        SyncEvent exit = {thread->end, .thread = number};
        array_add(exits.all, exit);
        if (thread->creator != NOBODY)
            sync_index_add(&exits.by_parent, (SyncKey){process_of(waits, thread->creator)}, exit);
    }
    sort_by_time(exits.all);
    sync_index_sort(&exits.by_parent);
    return exits;
}

void exits_clear(Exits *exits)
{
    array_unref(exits->all);
    sync_index_clear(&exits->by_parent);
}

const SyncEvent *exits_last_child(const Exits *exits, guint32 thread, gint64 time)
{
    return sync_index_last(&exits->by_parent, (SyncKey){process_of(exits->waits, thread)}, time,
                           NOBODY);
}

/* The thread that forked the process of `thread`, or NOBODY. */
static guint32 forker_of(const Waits *waits, guint32 thread)
{
    gint64 id = waits_thread(waits, thread)->id;
    guint32 first = waits_find_thread(waits, global_id_process(id) | global_id_pid(id));
    return first == NOBODY ? NOBODY : waits_thread(waits, first)->creator;
}

/* Whether `thread` is in the process of `ancestor`, or in one that descends from it. */
static gboolean descends_from(const Waits *waits, guint32 thread, guint32 ancestor)
{
    for (int i = 0; i < MOST_GENERATIONS && thread != NOBODY && ancestor != NOBODY; i++) {
        if (process_of(waits, thread) == process_of(waits, ancestor))
            return TRUE;
        thread = forker_of(waits, thread);
    }
    return FALSE;
}

/* Descriptors are inherited, so a relative may hold one without ever having used it. */
static gboolean may_have_held(const Waits *waits, guint32 ended, guint32 waiter, guint32 suspect)
{
    if (suspect != NOBODY && descends_from(waits, ended, suspect))
        return TRUE;
    guint32 parent = forker_of(waits, waiter);
    return descends_from(waits, ended, parent == NOBODY ? waiter : parent);
}

void blame_exit(const Exits *exits, Wait *wait, guint32 thread, gint64 until, guint32 suspect)
{
    const Waits *waits = exits->waits;
    gint64 earliest = wait->cause == NOBODY ? wait->start : wait->wake;
    /* A close that the waiter followed soon is better evidence than the exit of a stranger. */
    gboolean trusts_close = wait->cause != NOBODY && until - wait->wake < PROMPT_NS;
    const SyncEvent *best = NULL;
    guint after = first_at_time(exits->all, until + LATE_NOTICE_NS);
    for (guint back = 1; back <= MIN(after, MOST_CONSIDERED); back++) {
        const SyncEvent *exit = &array_index(exits->all, SyncEvent, after - back);
        if (exit->time <= earliest || until - exit->time > TEARDOWN_NS)
            break;
        gint64 process = process_of(waits, exit->thread);
        if (process == process_of(waits, thread))
            continue;
        if (suspect != NOBODY && process == process_of(waits, suspect) && wait->cause == NOBODY &&
            (!best || until - exit->time < PROMPT_NS)) {
            best = exit;
            break;
        }
        gboolean fits = trusts_close
                            ? descends_from(waits, exit->thread, wait->cause) && exit->time <= until
                            : may_have_held(waits, exit->thread, thread, suspect);
        if (fits && until - exit->time < PROMPT_NS &&
            (!best || ABS(until - exit->time) < ABS(until - best->time)))
            best = exit;
    }
    if (best && wait_set_cause(wait, best->thread, best->time))
        wait->wake_is_exact = wait->cause_stack = 0;
    /* exit flushes its streams first, and the waiter may then take its CPU before it has ended. */
    gint64 end = suspect == NOBODY ? G_MININT64 : waits_thread(waits, suspect)->end;
    if (wait->cause == NOBODY && end > until && end - until < PROMPT_NS && end < waits->end &&
        process_of(waits, suspect) != process_of(waits, thread))
        wait_set_cause(wait, suspect, until);
}

static Wait *wait_of(const Waits *waits, const Pause *pause)
{
    return &array_index(waits_thread(waits, pause->thread)->waits, Wait, pause->position);
}

static int compare_pauses(const void *left, const void *right)
{
    const Pause *a = left, *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->start, b->start);
}

/* Whether `next` is another turn of the same loop, which then did not stop for any child. */
static gboolean repeats(const Waits *waits, const Wait *wait, const Wait *next)
{
    gint64 length = wait->end - wait->start;
    return wait_name(waits, next) == wait_name(waits, wait) && next->stack == wait->stack &&
           next->start - wait->end < length &&
           ABS(next->end - next->start - length) < length / SAME_LENGTH_SHARE;
}

/* The first child that the thread reaped between those times, or NOBODY. */
static guint32 first_reaped(const SyncIndex *creations, guint32 thread, gint64 from, gint64 until)
{
    guint32 child = NOBODY;
    for (const SyncEvent *call;
         (call = sync_index_last(creations, (SyncKey){thread, REAPINGS}, until, NOBODY)) &&
         call->time >= from;
         until = call->time - 1)
        child = call->thread;
    return child;
}

/* The child whose end the poll after this pause was the first to find, or NOBODY. */
static guint32 child_found_after(const Exits *exits, const SyncIndex *creations, const Pause *pause,
                                 const Pause *last)
{
    const Waits *waits = exits->waits;
    const Wait *wait = wait_of(waits, pause);
    gint64 until = pause < last ? pause[1].start : wait->end + LATE_NOTICE_NS;
    /* Another child may have ended in the same pause, unnoticed. */
    guint32 child = first_reaped(creations, pause->thread, wait->end,
                                 pause + 1 < last ? until : wait_of(waits, last)->end + PROMPT_NS);
    const SyncEvent *exit = exits_last_child(exits, pause->thread, until);
    child = child == NOBODY && exit ? exit->thread : child;
    gint64 end = child == NOBODY ? G_MININT64 : waits_thread(waits, child)->end;
    return end > wait->start && end <= until ? child : NOBODY;
}

/* Goes back from the run's end. A child mattered if the polling stopped for it, or began another.
 */
static void explain_run(Waits *waits, const Exits *exits, const Pause *first, const Pause *last,
                        gboolean loop_goes_on, const SyncIndex *creations)
{
    const char *awaited = NULL;
    for (const Pause *pause = last; pause >= first; pause--) {
        Wait *wait = wait_of(waits, pause);
        guint32 child = child_found_after(exits, creations, pause, last);
        const WaitingThread *ended = child == NOBODY ? NULL : waits_thread(waits, child);
        const SyncEvent *creation =
            pause < last
                ? sync_index_last(creations, (SyncKey){pause->thread}, pause[1].start, NOBODY)
                : NULL;
        /* A child that ends between a poll and the next pause is found one turn later. */
        gboolean stopped = !loop_goes_on && !awaited && pause + 1 >= last;
        if (ended && (stopped || (creation && creation->time > ended->end))) {
            awaited = report_process_label(waits->report, ended->id);
            wait_set_cause(wait, child, ended->end);
        }
        if (awaited) {
            wait->kind = TIME_CHILD;
            wait->ending = ENDING_UNKNOWN;
            wait_set_target(waits, wait, awaited);
        }
    }
}

void find_polled_children(Waits *waits, const Exits *exits, Array *pauses,
                          const SyncIndex *creations)
{
    sort_array(pauses, compare_pauses);
    const Pause *all = (const Pause *)pauses->data;
    for (guint first = 0, end; first < pauses->len; first = MAX(end, first + 1)) {
        for (end = first;
             end < pauses->len && all[end].follows_poll && all[end].thread == all[first].thread;)
            end++;
        /* One look and one sleep are no loop. */
        if (end - first < 2)
            continue;
        gboolean goes_on = end < pauses->len && all[end].thread == all[first].thread &&
                           repeats(waits, wait_of(waits, &all[end - 1]), wait_of(waits, &all[end]));
        explain_run(waits, exits, &all[first], &all[end - 1], goes_on, creations);
    }
}
