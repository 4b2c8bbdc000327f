/* Time and bytes by call and path. */
#include "model/events/file_access.h"
#include "analysis/stats/common.h"

typedef struct {
    const char *function, *path;
    gint64 time, call_count, bytes;
} Total;

static void say_what_is_unseen(Table *table)
{
    table_set_note(table,
                   "Calls under --osrt-threshold are included. What goes through a mapped file, "
                   "through io_uring or past libc is not seen.");
}

static Table *build_io(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Total Time", COLUMN_TIME, HOLDS_AMOUNT, TOTAL_SUM},
        {"Num Calls", COLUMN_COUNT, HOLDS_COUNT, TOTAL_SUM},
        {"Bytes", COLUMN_COUNT, .total = TOTAL_SUM},
        {"Call"},
        {"Path", .role = HOLDS_NAME},
        {0},
    };
    Report *report = query->report;
    g_auto(Groups) totals = groups_init(sizeof(Total), NULL);
    g_autoptr(EventScan) scan = file_calls_scan(report, query->window, 0);
    for (FileCalls calls; file_calls_next(scan, query->window, &calls);) {
        const char *path = report_file_path(report, calls.file);
        const TimedEvent *event = calls.event;
        const char *function =
            event->name_number == UNNUMBERED ? report_intern(report, event->name) : event->name;
        Total *total = groups_get(&totals, KEY_OF((gintptr)function, (gintptr)path));
        *total = (Total){function, path, saturating_add(total->time, calls.time_in_calls),
                         saturating_add(total->call_count, calls.call_count),
                         saturating_add(total->bytes, calls.bytes)};
    }

    Table *table = table_new(columns);
    foreach(const Total, total, totals.records)
    {
        if (total->call_count)
            TABLE_ADD(table, value_int(total->time), value_int(total->call_count),
                      value_int(total->bytes), value_text(total->function),
                      value_text(total->path ?: "[unknown]"));
    }
    table_sort_descending(table, 0);
    if (report_has_rows(report, "WEFT_THREADS"))
        say_what_is_unseen(table);
    return table;
}

const StatsReport io_sum_report = {
    .name = "io_sum",
    .title = "File and Socket Access",
    .description = "Time and bytes by call and by path or socket address",
    .role = STATS_SUMMARY,
    .needs = {"OSRT_FILE_ACCESS_EVENTS"},
    .build = build_io,
    .finish_total = say_what_is_unseen,
};
