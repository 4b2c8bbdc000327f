/* --ftrace: kernel tracepoints as generic events. They are perf events, so no setting changes. */
#pragma once

#include "record/core/recording.h"
#include "record/sources/kernel/perf_open.h"

typedef struct Tracepoints Tracepoints;

/*
 * `pid` is about to exec. A pattern that names nothing is an error. Where the system does not allow
 * tracing, a note says what to do, and the result is NULL with no error.
 */
Tracepoints *tracepoints_open(GStrv patterns, pid_t pid, Recording *recording, GError **error);
void tracepoints_free(Tracepoints *tracepoints);

const PerfEvents *tracepoints_rings(const Tracepoints *tracepoints);
/* The threads that have started by `now` must be known. */
void tracepoints_drain(Tracepoints *tracepoints, gint64 now);
void tracepoints_finish(Tracepoints *tracepoints);

/* How many tracepoints could be recorded here; 0 with the reason and the fix. */
guint tracepoints_try(GError **error);
