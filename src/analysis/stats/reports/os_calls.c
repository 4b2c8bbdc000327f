/* Calls to libc and pthreads. */
#include "analysis/stats/common.h"
#include "report/enums.h"

static const SummarySpec by_function = {"Num Calls", {{"Name"}}, SOURCES(CALLS_IN("OSRT_API"))};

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
    return keys[2].integer && label_by_call(source, query, keys, labels) &&
           set_caller_cells(query->report, STACKS_OF_OS_CALLS, keys[2].integer, labels + 1);
}

static const SummarySpec by_caller = {
    "Num Calls",
    {{"Name"}, {"Caller"}, {"Module"}},
    SOURCES({"OSRT_API", "nameId, eventClass, callchainId", label_by_caller}),
};

const StatsReport osrt_caller_sum_report = {
    .name = "osrt_caller_sum",
    .title = "Callers of Slow OS Calls",
    .description = "The OS calls that have a backtrace, by the program's own calling function",
    .summary = &by_caller,
};

typedef struct {
    gint64 start, end, thread, name_id, callchain;
} UnfinishedCall;

static gboolean pick_unfinished(Report *report G_GNUC_UNUSED, const ScanValue *row, void *call)
{
    /* Nsight uses the class for an instant that marks the start of tracing. */
    if (row[0].integer != EVENT_CLASS_OS_CALL_UNFINISHED || row[2].integer <= row[1].integer)
        return FALSE;
    *(UnfinishedCall *)call = (UnfinishedCall){row[1].integer, row[2].integer, row[3].integer,
                                               row[4].integer, row[5].integer};
    return TRUE;
}

static Table *build_unfinished(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Blocked For", COLUMN_TIME},
        {"Start", COLUMN_TIME, .detail = 3},
        {"PID", COLUMN_ID, .detail = 2},
        {"TID", COLUMN_ID},
        {"Thread"},
        {"Name"},
        {"Caller"},
        {"Module"},
        {0},
    };
    Report *report = query->report;
    g_autoptr(Scan) scan =
        scan_new(report, "OSRT_API", "eventClass, start, end, globalTid, nameId, callchainId");
    g_autoptr(GArray) calls = scan_pick(scan, sizeof(UnfinishedCall), pick_unfinished);

    Table *table = table_new(columns);
    foreach(const UnfinishedCall, call, calls)
    {
        if (!window_touches(query->window, call->start, call->end))
            continue;
        Value caller[2];
        set_caller_cells(report, STACKS_OF_OS_CALLS, call->callchain, caller);
        TABLE_ADD(table, value_int(time_between(call->start, call->end)), value_int(call->start),
                  cell_pid(call->thread), cell_tid(call->thread),
                  value_text(report_thread_name(report, call->thread)),
                  value_text(report_name(report, call->name_id)), caller[0], caller[1]);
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
