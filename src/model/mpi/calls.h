/* Reads the rows of the MPI tables alike. */
#pragma once

#include "base/key_set.h"
#include "model/mpi/messages.h"
#include "model/window.h"

/* Columns that a table lacks are NULL. */
enum {
    MPI_START,
    MPI_END,
    MPI_THREAD,
    MPI_TEXT_ID,
    MPI_TAG,
    MPI_PEER,
    MPI_ROOT,
    MPI_SIZE,
    MPI_RECEIVED_SIZE,
    MPI_CALL_TOTAL,
};

typedef struct {
    const ScanValue *values;
    gint64 start;
    gint64 end; /* that of the recording, if the call never returned */
    gint64 thread;
    const char *name;
    guint32 function; /* numbers the names of one scan from 0 */
    gboolean repeats; /* it is a further row of the call before */
    gboolean sends;   /* a message of MPI_SIZE bytes */
    gboolean receives;
} MpiRow;

typedef struct {
    Report *report;
    TimeWindow window;
    Scan *scan;
    gboolean are_starts;
    KeySet function_ids;
    GArray *functions;
    MpiRow row;
} MpiScan;

MpiScan mpi_scan_init(Report *report, const char *table, TimeWindow window);
void mpi_scan_clear(MpiScan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MpiScan, mpi_scan_clear)

/* The next row that touches the window, or NULL. */
const MpiRow *mpi_scan_next(MpiScan *scan);

#define MPI_CALL_TABLES \
    "MPI_OTHER_EVENTS|MPI_P2P_EVENTS|MPI_COLLECTIVES_EVENTS|MPI_START_WAIT_EVENTS"
