/* The probes as one source: what puts them in the program, and all of its processes' arenas. */
#pragma once

#include "record/core/recording.h"

typedef struct Probes Probes;

/* Starts no thread. `environment` is the program's so far. */
Probes *probes_new(const RecordOptions *options, Recording *recording, GStrv environment,
                   GError **error);
void probes_free(Probes *probes);

/* Takes `environment`, and returns it with the variables that load the probes. */
GStrv probes_add_variables(const Probes *probes, GStrv environment);

/* The entry that the environment of each process with the probes has. */
const char *probes_marker(const Probes *probes);
/* After probes_start: whether the program can be given those variables without harm. */
gboolean probes_suit_program(Probes *probes);

gboolean probes_start(Probes *probes, gboolean timer_sampler, gboolean have_perf_events,
                      GError **error);
int probes_doorbell_fd(const Probes *probes);
/* Where a ring has filled up since the last call, or -1. */
int probes_take_busy_cpu(Probes *probes);

/* One pass is these three, with the clock read after the first and the kernel before the last. */
void probes_mark(Probes *probes);
void probes_move_window(Probes *probes);
void probes_drain(Probes *probes, gint64 now);

/* See arena_inspect. */
void probes_inspect(Probes *probes, gint64 blocked_since, gint64 now);
/* Tells the probes that the window has closed. FALSE once none of them holds events back. */
gboolean probes_ask_for_held_events(Probes *probes);
/* Tells of the processes that could not be traced. */
void probes_note_gaps(Probes *probes);
