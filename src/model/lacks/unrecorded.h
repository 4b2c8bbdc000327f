/*
 * What an imported file cannot hold, by its format or by how it was recorded. Where a recording of
 * weft's has no rows of a kind, nothing happened. Here, nobody looked.
 */
#pragma once

#include "report/read/reader.h"
#include "report/write/writer.h"

typedef enum {
    UNRECORDED_TIMES = 1 << 0,    /* it has only totals, and so none of the next three */
    UNRECORDED_SWITCHES = 1 << 1, /* whether a thread ran, or was blocked or preempted */
    UNRECORDED_OS_CALLS = 1 << 2,
    UNRECORDED_WAKES = 1 << 3,
    UNRECORDED_SAMPLES = 1 << 4,
    UNRECORDED_CALLERS = 1 << 5, /* its samples have one frame each */
} Unrecorded;

/* An importer calls this once. */
void unrecorded_store(ReportWriter *writer, Unrecorded what);
/* 0 for a recording or an Nsight export. Of a merge, what all its inputs lack. */
Unrecorded report_unrecorded(Report *report);
/* What is missing and what follows from that, for a Lack. NULL if nothing is. */
char *unrecorded_describe(Report *report);
