/* Calls to libc and pthreads. */
#include "analysis/stats/common.h"
#include "model/events/event_search.h"

/* The calls that never returned are in osrt_unfinished. */
static const SummarySpec by_function = {
    "Num Calls", {{"Name"}}, SOURCES({"OSRT_API", .flags = ONLY_FINISHED})};

const StatsReport osrt_sum_report = {
    .name = "osrt_sum",
    .old_names = "osrtsum",
    .title = "OS Runtime Summary",
    .description = "Time in libc and pthread calls, by function",
    .summary = &by_function,
};

static gboolean label_by_caller(const SummarySource *source, const StatsQuery *query,
                                const ScanValue *keys, Value *labels)
{
    return keys[1].integer && label_by_name(source, query, keys, labels) &&
           set_caller_cells(query->report, STACKS_OF_OS_CALLS, keys[1].integer, labels + 1);
}

static const SummarySpec by_caller = {
    "Num Calls",
    {{"Name"}, {"Caller"}, {"Module"}},
    SOURCES({"OSRT_API", "nameId, callchainId", label_by_caller, .flags = ONLY_FINISHED}),
};

const StatsReport osrt_caller_sum_report = {
    .name = "osrt_caller_sum",
    .title = "Callers of Slow OS Calls",
    .description = "The OS calls that have a backtrace, by the program's own calling function",
    .summary = &by_caller,
};

static Table *build_unfinished(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Blocked For", COLUMN_TIME, HOLDS_AMOUNT},
        {"Start", COLUMN_TIME, HOLDS_TIMESTAMP, .detail = 3},
        {"PID", COLUMN_ID, .detail = 2},
        {"TID", COLUMN_ID},
        {"Thread"},
        {"Name"},
        {"Caller"},
        {"Module"},
        {0},
    };
    Report *report = query->report;
    g_autoptr(Array) calls =
        events_matching(report, "OSRT_API", query->window, ONLY_UNFINISHED | WITH_CALLCHAIN, NULL);

    Table *table = table_new(columns);
    foreach(const TimedEvent, call, calls)
    {
        Value caller[2];
        set_caller_cells(report, STACKS_OF_OS_CALLS, call->callchain, caller);
        TABLE_ADD(table, value_int(event_duration(call)), value_int(call->start),
                  cell_pid(report, call->thread), cell_tid(report, call->thread),
                  value_text(report_thread_name(report, call->thread)), value_text(call->name),
                  caller[0], caller[1]);
    }
    table_sort_descending(table, 0);
    return table;
}

const StatsReport osrt_unfinished_report = {
    .name = "osrt_unfinished",
    .title = "OS Calls That Never Returned",
    .description = "Where each thread was still blocked when the recording ended",
    .build = build_unfinished,
};
