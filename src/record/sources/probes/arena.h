/* One process's rings, from when it joins until it has ended or run another program. */
#pragma once

#include "record/sources/probes/ring_reader.h"
#include "record/sources/probes/session.h"

typedef struct {
    Recording *recording;
    Arrival *arrival;
    guint32 pid; /* as it is recorded; 0 until the first drain */
    ApiProcess apis;
    gint64 last_thread_end;
    gboolean leaf_only;
    gboolean is_gone;                      /* the next drain is its last */
    gboolean has_told_start, has_told_end; /* its ProcessFacts */
    Array *readers;
    guint32 mapped_rings;
    guint64 dropped_events;
    gint64 next_maps_time;
} Arena;

/* Takes `arrival`. */
Arena *arena_new(Recording *recording, const ApiRun *apis, Arrival *arrival, gboolean leaf_only);
void arena_free(Arena *arena);

/* Sets how far the next drain goes. It comes before the clock and the kernel's rings are read. */
void arena_mark(Arena *arena);
void arena_drain(Arena *arena, gint64 now);

/* Looks for calls that have been blocked since `blocked_since`, and for threads that have gone. */
void arena_inspect(Arena *arena, gint64 blocked_since, gint64 now);
