#include "model/mpi/calls.h"

MpiScan mpi_scan_init(Report *report, const char *table, TimeWindow window)
{
    return (MpiScan){event_scan_new(report, timed_table(table), window,
                                    WITH_THREAD | WITH_FUNCTION | WITH_REPEATS,
                                    "tag, remoteRank, rootRank, size, recvSize, calls"),
                     g_str_equal(table, "WEFT_MPI_STARTS"), array_new(sizeof(P2pRole))};
}

void mpi_scan_clear(MpiScan *scan)
{
    event_scan_free(scan->events);
    array_unref(scan->roles);
}

const MpiRow *mpi_scan_next(MpiScan *scan)
{
    const TimedEvent *call = event_scan_next(scan->events);
    if (!call)
        return NULL;
    if (call->name_number == scan->roles->len)
        array_append(scan->roles, &(P2pRole){p2p_role(call->name)}, 1);
    P2pRole role = array_index(scan->roles, P2pRole, call->name_number);
    scan->row = (MpiRow){call};
    if (!scan_is_null(&call->columns[MPI_SIZE]) && call->columns[MPI_PEER].integer >= 0) {
        scan->row.sends = role == (scan->are_starts ? P2P_SEND_INIT : P2P_SEND) ||
                          (role == P2P_EXCHANGE && !call->repeats);
        scan->row.receives = role == (scan->are_starts ? P2P_RECEIVE_INIT : P2P_RECEIVE) ||
                             (role == P2P_EXCHANGE && call->repeats);
    }
    return &scan->row;
}
