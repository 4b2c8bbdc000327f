/* Calls to libc and pthreads. */
#include "analysis/reports/common.h"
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
                                const ScanValue *keys, Cell *labels)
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

static void find_unfinished(Scan *scan, guint index, void *data)
{
    GPtrArray *found = data;
    for (const ScanValue *row; (row = scan_next(scan));) {
        /* Nsight uses the class for an instant that marks the start of tracing. */
        if (row[0].integer != EVENT_CLASS_OS_CALL_UNFINISHED || row[2].integer <= row[1].integer)
            continue;
        UnfinishedCall call = {row[1].integer, row[2].integer, row[3].integer, row[4].integer,
                               row[5].integer};
        g_array_append_val(found->pdata[index], call);
    }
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
    g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    while (found->len < scan_part_count(scan))
        g_ptr_array_add(found, g_array_new(FALSE, FALSE, sizeof(UnfinishedCall)));
    scan_in_parallel(scan, find_unfinished, found);

    Table *table = table_new(columns);
    for (guint part = 0; part < found->len; part++) {
        foreach (const UnfinishedCall, call, (GArray *)found->pdata[part]) {
            if (!window_touches(query->window, call->start, call->end))
                continue;
            Cell caller[2];
            set_caller_cells(report, STACKS_OF_OS_CALLS, call->callchain, caller);
            TABLE_ADD(table, cell_int(time_between(call->start, call->end)), cell_int(call->start),
                      cell_pid(call->thread), cell_tid(call->thread),
                      cell_text(report_thread_name(report, call->thread)),
                      cell_text(report_name(report, call->name_id)), caller[0], caller[1]);
        }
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
