/* Reading the kernel's rings, all CPUs merged in order of time. */
#pragma once

#include "base/cursor.h"
#include "record/sources/kernel/perf_open.h"

typedef struct {
    struct perf_event_header header;
    Cursor body;
    guint64 time; /* on CLOCK_MONOTONIC_RAW */
    PerfRing *ring;
} PerfRecord;

/* A sample must begin with its address, thread and time. The body is valid only during `take`. */
void perf_take_records(PerfEvents *events, guint64 until, void (*take)(PerfRecord *, void *),
                       void *data);

typedef struct {
    gint64 time; /* on CLOCK_MONOTONIC_RAW */
    guint32 tid, creator;
} ThreadBirth;

/* Those that are in the rings, in order of time. The records stay there. */
Array *perf_peek_at_births(const PerfEvents *events);

/* Appends a struct pollfd for each ring. */
void perf_add_fds(const PerfEvents *events, Array *fds);
/* The CPU with most to drain, or -1 if none has much. */
int perf_busy_cpu(const PerfEvents *events);
/* How many records of one event the kernel has lost; 0 before Linux 6.0. */
guint64 perf_lost_records(int fd);
