/* All sources of a recording, and the pass that drains them in an order that keeps them consistent.
 */
#pragma once

#include <poll.h>

#include "record/core/placement.h"
#include "record/core/program/relay.h"
#include "record/sources/kernel/counters.h"
#include "record/sources/kernel/tracepoints.h"
#include "record/sources/probes/probes.h"

typedef struct {
    Recording recording;
    const RecordOptions *options;
    PerfEvents *perf; /* each of these five may be NULL */
    Counters *counters;
    Tracepoints *tracepoints;
    Probes *probes;
    Relay *relay;
    Placement placement;
    gboolean window_announced;
    gboolean mappings_in_doubt;
    gint64 next_inspection;
    gint64 next_short_pass;
    gint64 next_flush;
    gint64 next_thread_scan;
    gint64 next_forgetting;
} Sources;

/* Opens what this system allows on `pid`, which is about to exec, and says what it does not. */
gboolean sources_start(Sources *sources, pid_t pid, GError **error);
void sources_deinit(Sources *sources);

/* Appends a struct pollfd for each descriptor that asks for a pass when it is readable. */
void sources_add_fds(const Sources *sources, GArray *fds);
/* When the next pass is due even if none is. */
gint64 sources_deadline(const Sources *sources);
/* Returns the time up to which all has been taken. */
gint64 sources_pass(Sources *sources);
/* A child is about to be reaped, and /proc to forget it. */
void sources_child_ended(Sources *sources, pid_t pid);
/* Takes the last events, stops the sources and completes the journal. */
void sources_finish(Sources *sources);
