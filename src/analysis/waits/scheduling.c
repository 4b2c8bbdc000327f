/* What the kernel says: time without a CPU, time blocked outside any call, and who woke whom. */
#include "analysis/waits/gather.h"
#include "analysis/waits/throttling.h"
#include "base/parallel.h"
#include "model/processes/usage.h"

static SyncIndex list_turns_on_cpus(const Waits *waits)
{
    SyncIndex turns = sync_index_init();
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(waits, number);
        for (guint i = 0; thread->history && i < thread->history->spans->len; i++) {
            const ActivitySpan *span = &array_index(thread->history->spans, ActivitySpan, i);
            if (span->activity == ACTIVITY_RUNNING)
                sync_index_add(&turns, (SyncKey){global_id_host(thread->id), span->cpu},
                               (SyncEvent){span->start, span->end, number});
        }
    }
    sync_index_sort(&turns);
    return turns;
}

typedef struct {
    Waits *waits;
    SyncIndex turns;
    gboolean has_throttling;
} Switches;

static void gather_switches_of(guint number, void *data)
{
    const Switches *switches = data;
    Waits *waits = switches->waits;
    g_autoptr(Array) cpus = array_new(sizeof(gint64));
    const WaitingThread *thread = waits_thread(waits, number);
    guint first = thread->waits->len;
    for (guint i = 0; thread->history && i < thread->history->spans->len; i++) {
        const ActivitySpan *span = &array_index(thread->history->spans, ActivitySpan, i);
        if (span->activity >= ACTIVITY_BLOCKED)
            gather_wait(waits, number, TIME_BLOCKED, span->start, span->end, LABEL_NO_TRACED_CALL)
                ->is_unfinished = span->end >= thread->end;
        if (span->activity != ACTIVITY_PREEMPTED)
            continue;
        Wait *wait =
            gather_wait(waits, number, TIME_NO_CPU, span->start, span->end, LABEL_PREEMPTED);
        /* A new thread has left no CPU, and waits for the one that it then gets. */
        gint64 cpu = span->cpu < 0 && i + 1 < thread->history->spans->len ? span[1].cpu : span->cpu;
        gint64 middle = wait->start + (wait->end - wait->start) / 2;
        const SyncEvent *turn = sync_index_last(
            &switches->turns, (SyncKey){global_id_host(thread->id), cpu}, middle, number);
        if (cpu < 0)
            wait->label = LABEL_UNKNOWN_CPU;
        else if (turn && turn->end >= middle)
            wait->cause = turn->thread;
        if (switches->has_throttling)
            array_add(cpus, cpu);
    }
    if (cpus->len)
        split_off_throttling(waits, number, first, cpus, &switches->turns);
}

void gather_switches(Waits *waits)
{
    Switches switches = {waits, list_turns_on_cpus(waits), report_has_throttling(waits->report)};
    run_in_turns(waits->threads->len, gather_switches_of, &switches);
    sync_index_clear(&switches.turns);
}

/* The string at `key` in a flat JSON object as weft writes them, or NULL. */
static const char *json_field(const char *data, const char *key)
{
    const char *at = data ? strstr(data, key) : NULL;
    return at ? at + strlen(key) : NULL;
}

static void read_kernel_wakes(const Waits *waits, SyncIndex *wakes)
{
    g_auto(KeySet) waking_types = {0};
    g_autoptr(Scan) types = scan_new(waits->report, "GENERIC_EVENT_TYPES", "typeId");
    for (const ScanValue *row; (row = scan_next(types));) {
        const char *name = report_generic_type_name(waits->report, row[0].integer);
        if (name && g_str_has_suffix(name, "sched_waking"))
            key_set_add(&waking_types, &row[0].integer, 1);
    }
    if (!waking_types.count)
        return;
    g_autoptr(EventScan) scan = gather_scan(waits, "GENERIC_EVENTS", 0, "typeId, data");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        if (key_set_find(&waking_types, &event->columns[0].integer, 1) == KEY_ABSENT)
            continue;
        const char *woken = json_field(event->columns[1].text, "\"pid\":\"");
        const char *context = json_field(event->columns[1].text, "\"common_context\":\"");
        /* An interrupt wakes a thread for no reason of the one that it happened to interrupt. */
        if (!woken || (context && !g_str_has_prefix(context, "task")))
            continue;
        sync_index_add(
            wakes, (SyncKey){global_id_host(event->thread), g_ascii_strtoll(woken, NULL, 10)},
            (SyncEvent){event->start, .thread = waits_find_thread(waits, event->thread)});
    }
}

void add_kernel_wakers(Waits *waits)
{
    g_auto(SyncIndex) wakes = sync_index_init();
    read_kernel_wakes(waits, &wakes);
    sync_index_sort(&wakes);
    for (guint32 number = 0; wakes.events->len && number < waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(waits, number);
        foreach(Wait, wait, thread->waits)
        {
            if (wait->cause != NOBODY || wait->is_unfinished || !time_kind_waits(wait->kind) ||
                wait->kind == TIME_GPU || wait->kind == TIME_NO_CPU)
                continue;
            const SyncEvent *wake = sync_index_last(
                &wakes,
                (SyncKey){global_id_host(thread->id), report_tid(waits->report, thread->id)},
                wait->end, number);
            if (wake && wait_set_cause(wait, wake->thread, wake->time))
                wait->wake_is_exact = TRUE;
        }
    }
}
