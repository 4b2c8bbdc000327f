#include "model/mpi/calls.h"

typedef struct {
    const char *name;
    P2pRole role;
} Function;

MpiScan mpi_scan_init(Report *report, const char *table, TimeWindow window)
{
    return (MpiScan){
        .report = report,
        .window = window,
        .scan = scan_new(report, table,
                         "start, end, globalTid, textId, tag, remoteRank, rootRank, size, "
                         "recvSize, calls"),
        .are_starts = g_str_equal(table, "WEFT_MPI_STARTS"),
        .functions = g_array_new(FALSE, FALSE, sizeof(Function)),
    };
}

void mpi_scan_clear(MpiScan *scan)
{
    scan_free(scan->scan);
    key_set_clear(&scan->function_ids);
    g_array_unref(scan->functions);
}

const MpiRow *mpi_scan_next(MpiScan *scan)
{
    for (const ScanValue *values; (values = scan_next(scan->scan));) {
        MpiRow row = {values, values[MPI_START].integer, values[MPI_END].integer,
                      values[MPI_THREAD].integer};
        if (scan_is_null(&values[MPI_END]))
            row.end = MAX(row.start, report_duration(scan->report));
        if (scan_is_null(&values[MPI_START]) || !window_touches(scan->window, row.start, row.end))
            continue;
        row.function = key_set_add(&scan->function_ids, KEY_OF(values[MPI_TEXT_ID].integer));
        Function *function = array_slot(scan->functions, row.function);
        if (!function->name) {
            function->name = report_name(scan->report, values[MPI_TEXT_ID].integer);
            function->role = p2p_role(function->name);
        }
        row.name = function->name;
        const MpiRow *last = &scan->row;
        row.repeats = row.start == last->start && row.end == last->end &&
                      row.thread == last->thread && row.name == last->name;

        P2pRole role = function->role;
        if (!scan_is_null(&values[MPI_SIZE]) && values[MPI_PEER].integer >= 0) {
            row.sends = role == (scan->are_starts ? P2P_SEND_INIT : P2P_SEND) ||
                        (role == P2P_EXCHANGE && !row.repeats);
            row.receives = role == (scan->are_starts ? P2P_RECEIVE_INIT : P2P_RECEIVE) ||
                           (role == P2P_EXCHANGE && row.repeats);
        }
        scan->row = row;
        return &scan->row;
    }
    return NULL;
}
