/*
 * Which CHA events can be counted at the same time. Each turn is opened as one group on each box,
 * and the kernel rotates the groups.
 */
#pragma once

#include "record/sources/events/event.h"

typedef enum {
    CLASH_COUNTERS = 1 << 0,
    CLASH_FIRST_COUNTER = 1 << 1,
    CLASH_TOR_FILTER = 1 << 2,
    CLASH_STATE_FILTER = 1 << 3,
    CLASH_THREAD_FILTER = 1 << 4,
} Clashes;

typedef struct {
    Array *turns; /* guint for each event, from 0; it is 0 for events of other PMUs */
    guint turn_count;
    Clashes clashes; /* why there is more than one */
} Schedule;

/* `events` holds EventSpec pointers. */
Schedule schedule_events(const GPtrArray *events);
void schedule_clear(Schedule *schedule);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Schedule, schedule_clear)

/* A sentence on why events must take turns, or NULL if they need not. */
char *schedule_explain(const Schedule *schedule);
