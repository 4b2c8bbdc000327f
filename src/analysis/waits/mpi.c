/* MPI calls, and the rank that was late for each. */
#include "analysis/waits/gather.h"
#include "model/mpi/messages.h"

typedef struct {
    Waits *waits;
    SyncIndex calls; /* by thread; `stack` holds each one's position among the thread's waits */
    Array *finalizations; /* Operation */
} Ranks;

static void read_calls(Ranks *ranks, const char *table)
{
    Waits *waits = ranks->waits;
    g_autoptr(EventScan) scan = gather_scan(waits, table, 0, NULL);
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        TimedEvent call = *event;
        guint32 thread = gather_thread(waits, call.thread);
        sync_index_add(&ranks->calls, (SyncKey){thread},
                       (SyncEvent){call.start, .stack = waits_thread(waits, thread)->waits->len});
        /* A rank may have died long before the job. */
        gint64 death = waits_thread(waits, thread)->end;
        if (call.is_unfinished && death > call.start)
            call.end = death;
        TimeKind kind = g_str_has_prefix(call.name, "MPI_Init") ? TIME_STARTUP : TIME_MPI_CALL;
        gather_call(waits, thread, call.is_unfinished ? TIME_MPI : kind, &call);
        if (g_str_equal(call.name, "MPI_Finalize")) {
            Operation finalization = {.posted = {.global_tid = call.thread, .start = call.start}};
            finalization.completed = finalization.posted;
            array_add(ranks->finalizations, finalization);
        }
    }
}

/* If `late` began while `waiting` was under way, that is what it waited for. */
static void blame(Ranks *ranks, const Operation *waiting, const Operation *late)
{
    const Waits *waits = ranks->waits;
    guint32 thread = waits_find_thread(waits, waiting->completed.global_tid);
    const SyncEvent *call =
        sync_index_at(&ranks->calls, (SyncKey){thread}, waiting->completed.start);
    guint32 cause = waits_find_thread(waits, late->posted.global_tid);
    if (!call || cause == thread)
        return;
    Wait *wait = &array_index(waits_thread(waits, thread)->waits, Wait, call->stack);
    if (!wait->is_unfinished && late->posted.start < wait->end &&
        wait_set_cause(wait, cause, late->posted.start))
        wait->kind = TIME_MPI;
}

static void blame_in_collective(Ranks *ranks, const Collective *collective)
{
    const Operation *members = collective->members, *last = members, *root = NULL;
    for (guint i = 0; i < collective->member_count; i++) {
        last = members[i].posted.start > last->posted.start ? &members[i] : last;
        root = members[i].is_root ? &members[i] : root;
    }
    /* Whatever its data needs, a member that stayed until the last came may have been held. */
    for (guint i = 0; i < collective->member_count; i++) {
        if (root)
            blame(ranks, &members[i], root);
        if (members[i].flow != FLOW_FROM_ROOT || members[i].is_root)
            blame(ranks, &members[i], last);
    }
}

void gather_mpi(Waits *waits)
{
    static const char *const tables[] = {"MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS",
                                         "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS",
                                         "WEFT_MPI_POLLS"};
    g_autoptr(Array) finalizations = array_new(sizeof(Operation));
    Ranks ranks = {waits, sync_index_init(), finalizations};
    for (size_t i = 0; i < G_N_ELEMENTS(tables); i++)
        read_calls(&ranks, tables[i]);
    sync_index_sort(&ranks.calls);
    g_autoptr(Communication) communication = communication_read(waits->report);
    foreach(const Message, message, communication->messages)
    {
        blame(&ranks, message->receive, message->send);
        blame(&ranks, message->send, message->receive);
    }
    foreach(const Collective, collective, communication->collectives)
    {
        blame_in_collective(&ranks, collective);
    }
    /* No rank leaves MPI_Finalize before the last has come to it. */
    blame_in_collective(&ranks, &(Collective){.members = (Operation *)finalizations->data,
                                              .member_count = finalizations->len});
    sync_index_clear(&ranks.calls);
}
