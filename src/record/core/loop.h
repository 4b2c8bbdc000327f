/* The passes that drain all sources into the journal, from a recording's start to its end. */
#pragma once

#include "record/core/placement.h"
#include "record/core/source.h"

typedef struct {
    Recording recording;
    Array *sources;
    Placement placement;
    gboolean window_announced;
    gint64 sources_last_needed;
    gint64 next_inspection;
    gint64 next_short_pass;
    gint64 next_flush;
    gint64 next_forgetting;
} Loop;

/* Creates those of `types`, which ends with NULL, that are wanted. The recording has its journal.
 */
gboolean loop_create_sources(Loop *loop, const SourceType *const *types, Target *target,
                             GError **error);
/* Opens what this system allows on the target, which is about to run, and says what it does not. */
gboolean loop_start(Loop *loop, Target *target, GError **error);
void loop_deinit(Loop *loop);

/* Appends a struct pollfd for each descriptor that asks for a pass when it is readable. */
void loop_add_fds(const Loop *loop, Array *fds);
/* When the next pass is due even if none is. */
gint64 loop_deadline(const Loop *loop);
/* Returns the time up to which all has been taken. */
gint64 loop_pass(Loop *loop);
/* A child is about to be reaped, and /proc to forget it. */
void loop_process_ended(Loop *loop, pid_t pid);
gboolean loop_expects_more(const Loop *loop);

/* Returns when the window opened. */
gint64 loop_open_window(Loop *loop);
/* Brings all that has happened into the journal, for a snapshot. Returns the time of its end. */
gint64 loop_catch_up(Loop *loop);
/* The same for the window's last report, after which it stays closed until it is opened again. */
gint64 loop_close_window(Loop *loop);
/* The same at the end: it also stops the sources and completes the journal. */
gint64 loop_finish(Loop *loop);
