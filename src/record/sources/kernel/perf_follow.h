/*
 * Perf events for threads that are running already. Only new threads inherit an event, so each of
 * these needs one of its own on every CPU, which writes to that CPU's ring.
 */
#pragma once

#include "record/core/tasks.h"
#include "record/sources/kernel/perf_open.h"

/* Starts `attributes` for the thread on every CPU, and appends to `fds`. FALSE sets errno. */
gboolean perf_follow_thread(const PerfEvents *events, struct perf_event_attr attributes,
                            guint32 tid, Array *fds);

typedef struct {
    guint count;
    SystemId first;
    int cause; /* the errno for the first */
} MissedThreads;

/*
 * Starts `events` for the `threads`, and for those that they make meanwhile. `threads` becomes the
 * list of all whose start the rings do not tell of.
 */
MissedThreads perf_follow(PerfEvents *events, Array *threads);
