/* OpenMP's waits: at barriers, for tasks, for locks, and between regions. */
#include "analysis/waits/gather.h"
#include "model/events/openmp_kinds.h"

#define TABLE(name) "OPENMP_EVENT_KIND_" name

enum {
    TASK_COMPLETE = 1,
};

typedef struct {
    Waits *waits;
    SyncIndex switches;           /* by thread; `end` holds the task that it turned to */
    const SyncIndex *creations;   /* by process and task */
    const SyncIndex *completions; /* by process and region */
} Tasks;

/* The lock, task or region in the event's first column. */
static SyncKey object_of(const TimedEvent *event)
{
    return (SyncKey){global_id_process(event->thread), event->columns[0].integer};
}

/* `columns` are an object; then a kind, if only one kind is wanted. */
static SyncIndex read_sync_events(Waits *waits, const char *table, const char *columns, gint64 kind)
{
    SyncIndex index = sync_index_init();
    g_autoptr(EventScan) scan = gather_scan(waits, table, 0, columns);
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        guint32 thread = gather_thread(waits, event->thread);
        if (!kind || event->columns[1].integer == kind)
            sync_index_add(&index, object_of(event), (SyncEvent){event->start, event->end, thread});
    }
    sync_index_sort(&index);
    return index;
}

static void gather_locks(Waits *waits)
{
    g_auto(SyncIndex) holds = read_sync_events(waits, TABLE("CRITICAL_SECTION"), "waitId", 0);
    g_autoptr(EventScan) scan = gather_scan(waits, TABLE("MUTEX_WAIT"), 0, "waitId");
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        guint32 thread = gather_thread(waits, call->thread);
        const SyncEvent *hold = sync_index_last(&holds, object_of(call), call->end, thread);
        if (hold && hold->end > call->start)
            wait_set_cause(gather_call(waits, thread, TIME_OPENMP_LOCK, call), hold->thread,
                           hold->end);
    }
}

/* The threads at one barrier all arrive before any leaves. `stack` holds each wait's position. */
static void blame_last_arrivals(Waits *waits, const SyncEvent *all, guint count)
{
    for (guint first = 0, next; first < count; first = next) {
        gint64 release = all[first].end;
        for (next = first + 1; next < count && all[next].time < release; next++)
            release = MIN(release, all[next].end);
        for (guint i = first; i < next - 1; i++) {
            Wait *wait =
                &array_index(waits_thread(waits, all[i].thread)->waits, Wait, all[i].stack);
            wait_set_cause(wait, all[next - 1].thread, all[next - 1].time);
        }
        /* The last waited for nobody. */
        const SyncEvent *last = &all[next - 1];
        array_index(waits_thread(waits, last->thread)->waits, Wait, last->stack).kind =
            TIME_WAKE_UP;
    }
}

static void gather_barriers(const Tasks *tasks)
{
    Waits *waits = tasks->waits;
    g_auto(SyncIndex) arrivals = sync_index_init();
    g_autoptr(EventScan) scan =
        gather_scan(waits, TABLE("SYNC_REGION_WAIT"), 0, "parallelId, kind");
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        gint64 process = global_id_process(call->thread), region = call->columns[0].integer;
        guint32 thread = gather_thread(waits, call->thread);
        const SyncEvent *turn = sync_index_at(&tasks->switches, (SyncKey){call->thread}, call->end);
        gboolean at_barrier = !turn && openmp_sync_is_barrier(call->columns[1].integer);
        Wait *wait =
            gather_call(waits, thread, at_barrier ? TIME_OPENMP_BARRIER : TIME_OPENMP_TASK, call);
        if (at_barrier) {
            SyncEvent arrival = {wait->start, wait->end, thread,
                                 waits_thread(waits, thread)->waits->len - 1};
            sync_index_add(&arrivals, (SyncKey){process, region}, arrival);
            continue;
        }
        const SyncEvent *event =
            !turn
                ? sync_index_last(tasks->completions, (SyncKey){process, region}, wait->end, thread)
                : sync_index_last(tasks->creations, (SyncKey){process, turn->end}, wait->end,
                                  thread);
        if (event)
            wait_set_cause(wait, event->thread, event->time);
    }
    sync_index_sort(&arrivals);
    for (guint32 number = 0, count; number < arrivals.ends.keys.count; number++) {
        const SyncEvent *in_region = sync_index_events(&arrivals, number, &count);
        blame_last_arrivals(waits, in_region, count);
    }
}

static void gather_task_waits(Waits *waits)
{
    g_auto(SyncIndex) creations = read_sync_events(waits, TABLE("TASK_CREATE"), "newTaskId", 0);
    g_auto(SyncIndex) completions = read_sync_events(waits, TABLE("TASK_SCHEDULE"),
                                                     "parallelId, priorTaskStatus", TASK_COMPLETE);
    Tasks tasks = {waits, sync_index_init(), &creations, &completions};
    g_autoptr(EventScan) scan = gather_scan(waits, TABLE("TASK_SCHEDULE"), 0, "nextTaskId");
    for (const TimedEvent *event; (event = event_scan_next(scan));)
        sync_index_add(&tasks.switches, (SyncKey){event->thread},
                       (SyncEvent){event->start, event->columns[0].integer});
    sync_index_sort(&tasks.switches);
    gather_barriers(&tasks);
    sync_index_clear(&tasks.switches);
}

/* A thread's part in a region. */
typedef struct {
    SyncKey region;
    gint64 time, end;
    guint32 thread;
} Turn;

static int compare_turns(const void *left, const void *right)
{
    const Turn *a = left, *b = right;
    return COMPARE(a->thread, b->thread) ?: COMPARE(a->time, b->time) ?: COMPARE(a->region.object, b->region.object);
}

static Array *read_turns(Waits *waits)
{
    Array *turns = array_new(sizeof(Turn));
    g_autoptr(EventScan) scan = gather_scan(waits, TABLE("TASK"), 0, "parallelId");
    for (const TimedEvent *task; (task = event_scan_next(scan));) {
        Turn turn = {object_of(task), task->start, task->end, gather_thread(waits, task->thread)};
        array_add(turns, turn);
    }
    sort_array(turns, compare_turns);
    return turns;
}

/* A worker has no rows between regions, though it spins or sleeps. */
static void gather_idle_workers(Waits *waits)
{
    guint32 label =
        gather_label(waits, report_intern(waits->report, "[between OpenMP regions]"), NULL);
    g_auto(SyncIndex) regions = read_sync_events(waits, TABLE("PARALLEL"), "parallelId", 0);
    g_autoptr(Array) turns = read_turns(waits);
    guint32 worker = NOBODY, master = NOBODY;
    gint64 busy_until = 0;
    for (guint i = 0; i < turns->len; i++) {
        const Turn *turn = &array_index(turns, Turn, i);
        if (turn->thread != worker) {
            master = NOBODY;
            busy_until = turn->time;
        }
        worker = turn->thread;
        const SyncEvent *region = sync_index_last(&regions, turn->region, turn->time, worker);
        if (region && region->time >= busy_until && master != NOBODY)
            wait_set_cause(
                gather_wait(waits, worker, TIME_OPENMP_IDLE, busy_until, turn->time, label),
                region->thread, region->time);
        master = region ? region->thread : master;
        busy_until = MAX(busy_until, turn->end);
        gint64 end = waits_thread(waits, worker)->end;
        if ((i + 1 == turns->len || turn[1].thread != worker) && master != NOBODY &&
            end > busy_until)
            gather_wait(waits, worker, TIME_OPENMP_IDLE, busy_until, end, label)->is_unfinished =
                TRUE;
    }
}

void gather_openmp(Waits *waits)
{
    gather_locks(waits);
    gather_task_waits(waits);
    gather_idle_workers(waits);
}
