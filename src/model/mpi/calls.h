/* The rows of the MPI tables, each with the message that it stands for. */
#pragma once

#include "model/events/events.h"
#include "model/mpi/messages.h"

/* A call's `columns`. Those that a table lacks are NULL. */
enum {
    MPI_TAG,
    MPI_PEER,
    MPI_ROOT,
    MPI_SIZE,
    MPI_RECEIVED_SIZE,
    MPI_CALL_TOTAL,
};

typedef struct {
    const TimedEvent *call; /* with its thread and function; a call may have several rows */
    gboolean sends;         /* a message of MPI_SIZE bytes */
    gboolean receives;
} MpiRow;

typedef struct {
    EventScan *events;
    gboolean are_starts;
    Array *roles; /* P2pRole, by the number of a function's name */
    MpiRow row;
} MpiScan;

MpiScan mpi_scan_init(Report *report, const char *table, TimeWindow window);
void mpi_scan_clear(MpiScan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MpiScan, mpi_scan_clear)

/* The next row that touches the window, or NULL. */
const MpiRow *mpi_scan_next(MpiScan *scan);

#define MPI_CALL_TABLES \
    "MPI_OTHER_EVENTS|MPI_P2P_EVENTS|MPI_COLLECTIVES_EVENTS|MPI_START_WAIT_EVENTS"
