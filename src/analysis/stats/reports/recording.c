/* About the recording itself: what it cost, what went wrong, and what the program printed. */
#include <string.h>

#include "analysis/stats/common.h"

static const SummarySpec overhead = {
    "Count",
    {{"Name"}},
    SOURCES({"PROFILER_OVERHEAD"}, {"CUPTI_ACTIVITY_KIND_OVERHEAD"}),
};

const StatsReport overhead_sum_report = {
    .name = "overhead_sum",
    .title = "Profiler Overhead Summary",
    .description = "Time that the profiler took from the program's threads",
    .summary = &overhead,
};

/* A message is about the whole recording, so the window does not apply. */
static Table *build_diagnostics(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Time", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Severity"},
        {"Source"},
        {"PID", COLUMN_ID},
        {"Text", COLUMN_ANY},
        {0},
    };
    Report *report = query->report;
    Table *table = table_new(columns);
    g_autoptr(Scan) scan =
        scan_new(report, "DIAGNOSTIC_EVENT", "timestamp, severity, source, globalPid, text");
    for (const ScanValue *row; (row = scan_next(scan));)
        TABLE_ADD(
            table, cell_of_integer(&row[0]),
            value_text(report_enum_label(report, "ENUM_DIAGNOSTIC_SEVERITY_LEVEL", row[1].integer)),
            value_text(report_enum_label(report, "ENUM_DIAGNOSTIC_SOURCE_TYPE", row[2].integer)),
            global_id_pid(row[3].integer) ? cell_pid(report, row[3].integer) : (Value){0},
            value_text(row[4].text));
    return table;
}

const StatsReport diagnostics_report = {
    .name = "diagnostics",
    .title = "Diagnostics",
    .description = "What was missing, dropped or degraded while recording",
    .role = STATS_TRACE,
    .build = build_diagnostics,
    .ignores = IGNORES_PROCESSES,
};

static Table *build_streams(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"PID", COLUMN_ID}, {"Stream"}, {"Line", COLUMN_ID}, {"Text", COLUMN_ANY}, {0},
    };
    Table *table = trace_new(query, columns, 0);
    g_autoptr(Scan) scan =
        scan_new(query->report, "ProcessStreams", "globalPid, filenameId, contentId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        const char *stream = report_name(query->report, row[1].integer);
        const char *text = report_string(query->report, row[2].integer) ?: "";
        for (gint64 number = 1; *text; number++) {
            const char *end = strchrnul(text, '\n');
            g_autofree char *line = g_strndup(text, end - text);
            TABLE_ADD(table, cell_pid(query->report, row[0].integer), value_text(stream),
                      value_int(number), value_text(line));
            text = end + (*end != '\0');
        }
    }
    return table;
}

const StatsReport process_streams_report = {
    .name = "process_streams",
    .title = "Program Output",
    .description = "Each line of the captured standard output and error",
    .role = STATS_TRACE,
    .build = build_streams,
    .ignores = IGNORES_PROCESSES,
};
