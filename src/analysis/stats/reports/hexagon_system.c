/* The TLBs, interrupts, traps and hardware loops of a Hexagon log. */
#include "analysis/stats/common.h"
#include "model/profiles/hexagon_program.h"
#include "report/hexagon.h"

typedef struct {
    gint64 count, total, min, max;
} Spread;

static void spread_add(Spread *spread, const ScanValue *value)
{
    if (scan_is_null(value))
        return;
    spread->min = spread->count ? MIN(spread->min, value->integer) : value->integer;
    spread->max = spread->count ? MAX(spread->max, value->integer) : value->integer;
    spread->total = saturating_add(spread->total, value->integer);
    spread->count++;
}

static Value cell_ratio(gint64 total, gint64 count)
{
    return count > 0 ? value_real((double)total / (double)count) : (Value){0};
}

static void table_add_mean_and_max(Table *table, const Spread *spread)
{
    TABLE_ADD(table, cell_ratio(spread->total, spread->count),
              value_int_if(spread->count > 0, spread->max));
}

static EventScan *scan_of(const StatsQuery *query, const char *table, const char *columns)
{
    return event_scan_new(query->report, timed_table(table), query->window, 0, columns);
}

#define REQUEST_COLUMNS "nameId, number, asid, isAsked, isServed, cycles"
enum {
    SUBJECT,
    NUMBER,
    ASID,
    IS_ASKED,
    IS_SERVED,
    WAIT,
};

static gboolean is_for_interrupt(Report *report, const ScanValue *request)
{
    return g_strcmp0(report_string(report, request[SUBJECT].integer), HEXAGON_INTERRUPT_REQUEST) ==
           0;
}

typedef struct {
    const char *tlb;
    gint64 asid, address, misses, writes;
    Spread refills;
} Page;

static int compare_pages(const void *left, const void *right)
{
    const Page *a = left, *b = right;
    int order = COMPARE(b->refills.total, a->refills.total) ?: COMPARE(b->misses, a->misses);
    return order ?: COMPARE(a->address, b->address);
}

static Table *build_tlb(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Misses", COLUMN_COUNT},
        {"Writes", COLUMN_COUNT},
        {"Refill Cycles", COLUMN_COUNT},
        {"Avg Refill", COLUMN_COUNT},
        {"Max Refill", COLUMN_COUNT, .detail = 1},
        {"TLB"},
        {"ASID", COLUMN_ADDRESS, .detail = 2},
        {"Page", COLUMN_ADDRESS},
        {0},
    };
    g_auto(Groups) pages = groups_init(sizeof(Page), NULL);
    gboolean has_refills = FALSE;
    g_autoptr(EventScan) scan = scan_of(query, "WEFT_HEXAGON_REQUESTS", REQUEST_COLUMNS);
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        if (is_for_interrupt(query->report, row))
            continue;
        Page *page = groups_get(
            &pages, KEY_OF(row[SUBJECT].integer, row[ASID].integer, row[NUMBER].integer));
        page->tlb = page->tlb ?: report_name(query->report, row[SUBJECT].integer);
        page->asid = row[ASID].integer;
        page->address = row[NUMBER].integer;
        page->misses += row[IS_ASKED].integer != 0;
        page->writes += row[IS_SERVED].integer != 0;
        spread_add(&page->refills, &row[WAIT]);
        has_refills |= page->refills.count > 0;
    }
    sort_array(pages.records, compare_pages);

    Table *table = table_new(columns);
    foreach(const Page, page, pages.records)
    {
        TABLE_ADD(table, value_int(page->misses), value_int(page->writes),
                  value_int_if(has_refills, page->refills.total));
        table_add_mean_and_max(table, &page->refills);
        TABLE_ADD(table, value_text(page->tlb), value_int(page->asid), value_int(page->address));
    }
    return table;
}

const StatsReport hexagon_tlb_sum_report = {
    .name = "hexagon_tlb_sum",
    .title = "Hexagon TLB Misses",
    .description = "Misses, writes and cycles from miss to write, for each page",
    .needs = {"WEFT_HEXAGON_REQUESTS"},
    .build = build_tlb,
    .ignores = IGNORES_PROCESSES,
};

typedef struct {
    gint64 number, assertions;
    Spread latencies, handlers;
} Exception;

static Exception *exception_of(Groups *exceptions, gint64 number)
{
    Exception *exception = groups_get(exceptions, &number, 1);
    exception->number = number;
    return exception;
}

static int compare_exceptions(const void *left, const void *right)
{
    const Exception *a = left, *b = right;
    return COMPARE(b->handlers.total, a->handlers.total) ?: COMPARE(a->number, b->number);
}

static Groups read_handlers(const StatsQuery *query, gboolean of_traps)
{
    Groups exceptions = groups_init(sizeof(Exception), NULL);
    g_autoptr(EventScan) scan =
        scan_of(query, "WEFT_HEXAGON_HANDLERS", "isTrap, number, cycles, latency");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        if ((row[0].integer != 0) != of_traps)
            continue;
        Exception *exception = exception_of(&exceptions, row[1].integer);
        spread_add(&exception->handlers, &row[2]);
        spread_add(&exception->latencies, &row[3]);
    }
    return exceptions;
}

/* clang-format off */
#define HANDLER_COLUMNS \
    {"Handler Cycles", COLUMN_COUNT}, {"Avg Handler", COLUMN_COUNT, .detail = 1}, \
    {"Max Handler", COLUMN_COUNT, .detail = 2}
/* clang-format on */

static void table_add_handlers(Table *table, const Exception *exception)
{
    TABLE_ADD(table, value_int(exception->handlers.total));
    table_add_mean_and_max(table, &exception->handlers);
}

static Table *build_interrupts(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Interrupt", COLUMN_ID},
        {"Count", COLUMN_COUNT},
        {"Avg Latency", COLUMN_COUNT},
        {"Max Latency", COLUMN_COUNT},
        HANDLER_COLUMNS,
        {"Asserted", COLUMN_COUNT, .detail = 3},
        {0},
    };
    g_auto(Groups) interrupts = read_handlers(query, FALSE);
    g_autoptr(EventScan) scan = event_scan_new(query->report, timed_table("WEFT_HEXAGON_REQUESTS"),
                                               ALL_TIME, 0, REQUEST_COLUMNS);
    gboolean has_assertions = FALSE; /* a log may have been made without them */
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        if (!row[IS_ASKED].integer || !is_for_interrupt(query->report, row))
            continue;
        has_assertions = TRUE;
        if (window_touches(query->window, event->start, event->end))
            exception_of(&interrupts, row[NUMBER].integer)->assertions++;
    }
    sort_array(interrupts.records, compare_exceptions);

    Table *table = table_new(columns);
    foreach(const Exception, interrupt, interrupts.records)
    {
        TABLE_ADD(table, value_int(interrupt->number), value_int(interrupt->handlers.count));
        table_add_mean_and_max(table, &interrupt->latencies);
        table_add_handlers(table, interrupt);
        TABLE_ADD(table, value_int_if(has_assertions, interrupt->assertions));
    }
    return table;
}

static Table *build_traps(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Trap", COLUMN_ID}, {"Count", COLUMN_COUNT}, HANDLER_COLUMNS, {0}};
    g_auto(Groups) traps = read_handlers(query, TRUE);
    sort_array(traps.records, compare_exceptions);
    Table *table = table_new(columns);
    foreach(const Exception, trap, traps.records)
    {
        TABLE_ADD(table, value_int(trap->number), value_int(trap->handlers.count));
        table_add_handlers(table, trap);
    }
    return table;
}

const StatsReport hexagon_interrupt_sum_report = {
    .name = "hexagon_interrupt_sum",
    .title = "Hexagon Interrupts",
    .description = "Cycles from asserted to taken, and in the handler, for each interrupt",
    .needs = {"WEFT_HEXAGON_REQUESTS"},
    .build = build_interrupts,
    .ignores = IGNORES_PROCESSES,
};

const StatsReport hexagon_trap_sum_report = {
    .name = "hexagon_trap_sum",
    .title = "Hexagon Traps",
    .description = "Cycles in the handler of each trap",
    .needs = {"WEFT_HEXAGON_HANDLERS"},
    .build = build_traps,
    .ignores = IGNORES_PROCESSES,
};

typedef struct {
    HexagonSite site;
    gint64 level, last;
    Spread trips;
    gint64 timed_trips, cycles;
} Loop;

static int compare_loops(const void *left, const void *right)
{
    const Loop *a = left, *b = right;
    return COMPARE(b->trips.total, a->trips.total) ?: COMPARE(a->site.address, b->site.address);
}

static Table *build_loops(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Runs", COLUMN_COUNT},
        {"Trips", COLUMN_COUNT},
        {"Min Trips", COLUMN_COUNT, .detail = 4},
        {"Avg Trips", COLUMN_COUNT},
        {"Max Trips", COLUMN_COUNT, .detail = 3},
        {"Cycles per Trip", COLUMN_COUNT},
        {"Loop", COLUMN_ID, .detail = 2},
        {"Start", COLUMN_ADDRESS, .detail = 1},
        {"End", COLUMN_ADDRESS, .detail = 5},
        {"Line"},
        {"Name"},
        {0},
    };
    g_auto(Groups) loops = groups_init(sizeof(Loop), NULL);
    g_autoptr(EventScan) scan =
        scan_of(query, "WEFT_HEXAGON_LOOPS", "siteId, level, lastAddress, trips, cycles");
    HexagonSite site = hexagon_site(query->report, 0);
    gint64 site_id = 0;
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        if (row[0].integer != site_id)
            site = hexagon_site(query->report, site_id = row[0].integer);
        Loop *loop =
            groups_get(&loops, KEY_OF(site.address, site.function, row[1].integer, row[2].integer));
        loop->site = site;
        loop->level = row[1].integer;
        loop->last = row[2].integer;
        spread_add(&loop->trips, &row[3]);
        loop->timed_trips = saturating_add(loop->timed_trips, MAX(row[3].integer, 2) - 2);
        loop->cycles = saturating_add(loop->cycles, row[4].integer);
    }
    sort_array(loops.records, compare_loops);

    Table *table = table_new(columns);
    foreach(const Loop, loop, loops.records)
    {
        TABLE_ADD(table, value_int(loop->trips.count), value_int(loop->trips.total),
                  value_int(loop->trips.min));
        table_add_mean_and_max(table, &loop->trips);
        TABLE_ADD(table, cell_ratio(loop->cycles, loop->timed_trips), value_int(loop->level),
                  value_int(loop->site.address), value_int(loop->last), value_text(loop->site.line),
                  value_text(hexagon_function(query->report, loop->site.function)->name));
    }
    return table;
}

const StatsReport hexagon_loop_sum_report = {
    .name = "hexagon_loop_sum",
    .title = "Hexagon Hardware Loops",
    .description = "How often each hardware loop ran, its trip counts, and cycles for a trip",
    .needs = {"WEFT_HEXAGON_LOOPS"},
    .build = build_loops,
    .ignores = IGNORES_PROCESSES,
};
