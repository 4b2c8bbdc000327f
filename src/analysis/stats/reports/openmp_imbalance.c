/* Work against waiting, for each thread of each parallel construct. */
#include "analysis/stats/common.h"
#include "base/containers/serial_map.h"
#include "model/events/openmp_kinds.h"

#define PARALLEL_TABLE "OPENMP_EVENT_KIND_PARALLEL"

/* All regions that a process began at one line of its source. */
typedef struct {
    const char *function, *location;
    gint64 instances, time;
    gint64 barrier_wait, work, most_work, threads;
} Construct;

typedef struct {
    guint32 construct;
    gint64 thread;
    gint64 in_tasks, barrier_wait, other_wait;
} Share;

typedef struct {
    const StatsQuery *query;
    Groups constructs;
    Groups construct_of_site;      /* guint32, plus one */
    SerialMap construct_of_region; /* the same */
    SerialMap lock_waits;          /* gint64, by thread and task */
    Groups shares;
    TimeWindow of_regions; /* the filter picks regions, and each of those is taken whole */
} Imbalances;

/* GCC names a region's body after the function around it. */
static const char *function_around(Report *report, const Frame *frame)
{
    g_auto(GStrv) parts =
        g_regex_split_simple("( \\[clone )?\\._omp_fn\\.", frame->function, G_REGEX_RAW, 0);
    return report_intern(report, parts[0] ?: "");
}

static const char *location_of(Report *report, const Frame *frame)
{
    if (!frame->file)
        return report_intern_printf(report, "0x%" G_GINT64_MODIFIER "x", frame->address);
    g_autofree char *file = g_path_get_basename(frame->file);
    return report_intern_printf(report, "%s:%u", file, frame->line);
}

static guint32 construct_at(Imbalances *tally, gint64 process, const Frame *frame)
{
    Report *report = tally->query->report;
    /* With GCC this is the body's first instruction, and what is inlined there lies inside it. */
    if (frame && !strstr(frame->function, "._omp_fn."))
        frame = frame_innermost(frame);
    const char *function = frame ? function_around(report, frame) : "[unknown]";
    const char *location = frame ? location_of(report, frame) : "";
    guint32 number =
        key_set_add(&tally->constructs.keys, KEY_OF(process, (gint64)function, (gint64)location));
    Construct *construct = array_slot(tally->constructs.records, number);
    construct->function = function;
    construct->location = location;
    return number;
}

static void read_sites(Imbalances *tally)
{
    Report *report = tally->query->report;
    g_autoptr(Scan) scan =
        scan_new(report, "WEFT_OPENMP_SITES", "globalPid, correlationId, stackId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const Stacks *stacks = report_stacks(report, STACKS_OF_OS_CALLS);
        guint32 stack = stacks_find(stacks, row[2].integer);
        const Frame *frame = stacks->stacks[stack].depth ? stacks_frame(stacks, stack, 0) : NULL;
        *(guint32 *)groups_get(&tally->construct_of_site, KEY_OF(row[0].integer, row[1].integer)) =
            construct_at(tally, row[0].integer, frame) + 1;
    }
}

static EventScan *scan_of(const Imbalances *tally, const char *table, const char *columns)
{
    TimeWindow window =
        g_str_equal(table, PARALLEL_TABLE) ? tally->query->window : tally->of_regions;
    return event_scan_new(tally->query->report, timed_table(table), window, WITH_THREAD, columns);
}

static void add_span(gint64 *total, const TimedEvent *event)
{
    *total = saturating_add(*total, event_duration(event));
}

static void read_regions(Imbalances *tally)
{
    g_autoptr(EventScan) scan = scan_of(tally, PARALLEL_TABLE, "parallelId, correlationId");
    for (const TimedEvent *region; (region = event_scan_next(scan));) {
        gint64 process = global_id_process(region->thread);
        guint32 *site =
            groups_get(&tally->construct_of_site, KEY_OF(process, region->columns[1].integer));
        *site = *site ?: construct_at(tally, process, NULL) + 1;
        *(guint32 *)serial_map_get(&tally->construct_of_region, process,
                                   region->columns[0].integer) = *site;
        tally->of_regions = (TimeWindow){MIN(tally->of_regions.start, region->start),
                                         MAX(tally->of_regions.end, region->end)};
        Construct *construct = &array_index(tally->constructs.records, Construct, *site - 1);
        construct->instances++;
        add_span(&construct->time, region);
    }
}

static void read_lock_waits(Imbalances *tally)
{
    g_autoptr(EventScan) scan = scan_of(tally, "OPENMP_EVENT_KIND_MUTEX_WAIT", "taskId");
    for (const TimedEvent *wait; (wait = event_scan_next(scan));)
        add_span(serial_map_get(&tally->lock_waits, wait->thread, wait->columns[0].integer), wait);
}

/* NULL outside any region that counts. */
static Share *share_of(Imbalances *tally, gint64 thread, gint64 region)
{
    const guint32 *known =
        serial_map_find(&tally->construct_of_region, global_id_process(thread), region);
    if (!known || !*known)
        return NULL;
    guint32 construct = *known - 1;
    Share *share = groups_get(&tally->shares, KEY_OF(construct, thread));
    share->construct = construct;
    share->thread = thread;
    return share;
}

static void read_tasks(Imbalances *tally)
{
    g_autoptr(EventScan) scan = scan_of(tally, "OPENMP_EVENT_KIND_TASK", "parallelId, taskId");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        Share *share = share_of(tally, event->thread, event->columns[0].integer);
        if (!share)
            continue;
        add_span(&share->in_tasks, event);
        gint64 *wait =
            serial_map_find(&tally->lock_waits, event->thread, event->columns[1].integer);
        if (!wait)
            continue;
        share->other_wait = saturating_add(share->other_wait, *wait);
        *wait = 0;
    }
}

static void read_waits(Imbalances *tally)
{
    g_autoptr(EventScan) scan =
        scan_of(tally, "OPENMP_EVENT_KIND_SYNC_REGION_WAIT", "parallelId, kind");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        Share *share = share_of(tally, event->thread, event->columns[0].integer);
        gboolean is_barrier = openmp_sync_is_barrier(event->columns[1].integer);
        if (share)
            add_span(is_barrier ? &share->barrier_wait : &share->other_wait, event);
    }
}

static gint64 work_of(const Share *share)
{
    return MAX(share->in_tasks - saturating_add(share->barrier_wait, share->other_wait), 0);
}

static int compare_shares(gconstpointer left, gconstpointer right, gpointer data)
{
    const Share *a = left, *b = right;
    const Construct *constructs = data;
    return COMPARE(constructs[b->construct].barrier_wait, constructs[a->construct].barrier_wait)
               ?: COMPARE(a->construct, b->construct) ?: COMPARE(a->thread, b->thread);
}

static Table *tabulate(Report *report, Array *shares, Construct *constructs)
{
    static const TableColumn columns[] = {
        {"Imbalance", COLUMN_PERCENT},
        {"Region Time", COLUMN_TIME, .detail = 2},
        {"Instances", COLUMN_COUNT, .detail = 3},
        {"Work", COLUMN_TIME},
        {"Barrier Wait", COLUMN_TIME},
        {"Other Wait", COLUMN_TIME, .detail = 1},
        {"PID", COLUMN_ID, .detail = 4},
        {"TID", COLUMN_ID},
        {"Function"},
        {"Location"},
        {0},
    };
    foreach(const Share, share, shares)
    {
        Construct *construct = &constructs[share->construct];
        construct->barrier_wait = saturating_add(construct->barrier_wait, share->barrier_wait);
        construct->work = saturating_add(construct->work, work_of(share));
        construct->most_work = MAX(construct->most_work, work_of(share));
        construct->threads++;
    }
    sort_array_with_data(shares, compare_shares, constructs);
    Table *table = table_new(columns);
    foreach(const Share, share, shares)
    {
        const Construct *construct = &constructs[share->construct];
        double most = (double)construct->most_work;
        double mean = (double)construct->work / (double)construct->threads;
        TABLE_ADD(table, value_percent(most - mean, most), value_int(construct->time),
                  value_int(construct->instances), value_int(work_of(share)),
                  value_int(share->barrier_wait), value_int(share->other_wait),
                  cell_pid(report, share->thread), cell_tid(report, share->thread),
                  value_text(construct->function), value_text(construct->location));
    }
    return table;
}

static Table *build(const StatsQuery *query)
{
    Imbalances tally = {query,
                        groups_init(sizeof(Construct), NULL),
                        groups_init(sizeof(guint32), NULL),
                        serial_map_init(sizeof(guint32)),
                        serial_map_init(sizeof(gint64)),
                        groups_init(sizeof(Share), NULL),
                        window_is_narrowed(query->window) ? (TimeWindow){G_MAXINT64, G_MININT64}
                                                          : ALL_TIME};
    read_sites(&tally);
    read_regions(&tally);
    read_lock_waits(&tally);
    read_tasks(&tally);
    read_waits(&tally);
    Table *table =
        tabulate(query->report, tally.shares.records, (Construct *)tally.constructs.records->data);
    groups_clear(&tally.constructs);
    groups_clear(&tally.construct_of_site);
    serial_map_clear(&tally.construct_of_region);
    serial_map_clear(&tally.lock_waits);
    groups_clear(&tally.shares);
    return table;
}

const StatsReport openmp_imbalance_sum_report = {
    .name = "openmp_imbalance_sum",
    .title = "OpenMP Imbalance",
    .description = "Work against barrier wait on each thread, by parallel construct",
    .needs = {PARALLEL_TABLE},
    .build = build,
};
