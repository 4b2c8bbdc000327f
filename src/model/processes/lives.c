#include "model/processes/lives.h"

#include "base/containers/arrays.h"
#include "model/events/events.h"
#include "model/events/thread_states.h"

static inline void extend(Groups *lives, ThreadLife more)
{
    ThreadLife *life = groups_get(lives, &more.thread, 1);
    if (!life->thread)
        *life = more;
    else if (life->is_from_events == more.is_from_events)
        *life = (ThreadLife){more.thread, MIN(life->start, more.start), MAX(life->end, more.end),
                             more.is_from_events};
}

static void add_part(EventScan *scan, guint index, void *parts)
{
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        if (global_id_pid(event->thread))
            extend((Groups *)parts + index,
                   (ThreadLife){event->thread, event->start, event->end, TRUE});
    }
}

/* A thread's switches tell of its life, as in thread_sum. Any other has only its events. */
static void add_events(Groups *lives, Report *report)
{
    foreach(const ThreadHistory, history, report_thread_histories(report))
    {
        extend(lives, (ThreadLife){history->thread, history->start, history->end});
    }
    foreach(const TimedTable, table, report_timed_tables(report))
    {
        if (!table->global_id || table->shape == TIMED_PRESENT)
            continue;
        g_autoptr(EventScan) scan = event_scan_new(report, table, ALL_TIME, WITH_THREAD, NULL);
        guint count = event_scan_part_count(scan);
        g_autofree Groups *parts = g_new(Groups, count);
        for (guint i = 0; i < count; i++)
            parts[i] = groups_init(sizeof(ThreadLife), NULL);
        event_scan_in_parallel(scan, add_part, parts);
        for (guint i = 0; i < count; i++) {
            foreach(const ThreadLife, life, parts[i].records) extend(lives, *life);
            groups_clear(&parts[i]);
        }
    }
}

/* A pprof profile may name threads, though it has no times. */
static void add_sampled(Groups *lives, Report *report)
{
    g_autoptr(Scan) scan = scan_new(report, "WEFT_SAMPLE_VALUES", "globalTid");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[0].integer)
            extend(lives, (ThreadLife){row[0].integer, .is_from_events = TRUE});
    }
}

static int compare_lives(const void *left, const void *right)
{
    return COMPARE(((const ThreadLife *)left)->thread, ((const ThreadLife *)right)->thread);
}

static void *load_lives(Report *report)
{
    g_auto(Groups) lives = groups_init(sizeof(ThreadLife), NULL);
    g_autoptr(Scan) scan = scan_new(report, "WEFT_THREADS", "globalTid, start, end");
    for (const ScanValue *row; report_is_from_weft(report) && (row = scan_next(scan));)
        extend(&lives, (ThreadLife){row[0].integer, row[1].integer, row[2].integer});
    if (!lives.records->len)
        add_events(&lives, report);
    if (!lives.records->len)
        add_sampled(&lives, report);
    sort_array(lives.records, compare_lives);
    return g_memdup2(&(Array *){array_ref(lives.records)}, sizeof(Array *));
}

static void free_lives(void *lives)
{
    array_unref(*(Array **)lives);
    g_free(lives);
}

static void transfer_lives(Archive *archive, Report *report G_GNUC_UNUSED, void *lives)
{
    archive_array(archive, lives, sizeof(ThreadLife));
}

const Array *report_thread_lives(Report *report)
{
    static const ReportCache cache = {load_lives, free_lives, .kind = "thread lives",
                                      sizeof(Array *), transfer_lives};
    return *(Array *const *)report_cached(report, &cache);
}

/* A parent is listed before its child, which is what keeps a damaged file from making a ring. */
static void add_parents(Groups *parents, Report *report, const char *table, const char *columns)
{
    g_autoptr(Scan) scan = scan_new(report, table, columns);
    for (const ScanValue *row; (row = scan_next(scan));) {
        gint64 process = global_id_process(row[0].integer);
        gint64 parent = global_id_process(row[1].integer);
        if (key_set_find(&parents->keys, &process, 1) != KEY_ABSENT)
            continue;
        gboolean is_listed = key_set_find(&parents->keys, &parent, 1) != KEY_ABSENT;
        *(gint64 *)groups_get(parents, &process, 1) = is_listed ? parent : 0;
    }
}

static void *load_parents(Report *report)
{
    Groups *parents = g_new(Groups, 1);
    *parents = groups_init(sizeof(gint64), NULL);
    add_parents(parents, report, "WEFT_PROCESSES", "globalPid, parentPid");
    add_parents(parents, report, "WEFT_THREADS", "globalTid, creatorTid");
    return parents;
}

static void free_parents(void *parents)
{
    groups_clear(parents);
    g_free(parents);
}

gint64 report_parent_process(Report *report, gint64 global_id)
{
    static const ReportCache cache = {load_parents, free_parents};
    const Groups *parents = report_cached(report, &cache);
    guint32 number = key_set_find(&parents->keys, KEY_OF(global_id_process(global_id)));
    return number == KEY_ABSENT ? 0 : array_index(parents->records, gint64, number);
}
