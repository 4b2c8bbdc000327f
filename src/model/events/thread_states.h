/* When each thread ran, waited for a CPU or was blocked, from SCHED_EVENTS and WEFT_THREADS. */
#pragma once

#include "report/read/reader.h"

typedef enum {
    ACTIVITY_RUNNING,
    ACTIVITY_PREEMPTED, /* ready, but without a CPU */
    ACTIVITY_BLOCKED,
    ACTIVITY_UNKNOWN, /* off the CPU, and the file does not say why */
    ACTIVITY_COUNT,
} Activity;

typedef struct {
    gint64 start, end;
    gint32 cpu; /* the one that it ran on, or had left; -1 if unknown */
    Activity activity;
} ActivitySpan;

typedef struct {
    gint64 thread;
    gint64 start, end; /* its life, as far as it was recorded */
    gint64 creator;    /* the globalTid of the thread that made it, or 0 */
    Array *spans;      /* ActivitySpan, in order and not overlapping */
    /* Totals from /proc, in a recording without SCHED_EVENTS; otherwise -1. */
    gint64 running_time, runnable_time;
    gint64 unmeasured_time; /* the last stretch of life, after those totals were last read */
} ThreadHistory;

/* Every ThreadHistory, in order of globalTid. */
const Array *report_thread_histories(Report *report);
