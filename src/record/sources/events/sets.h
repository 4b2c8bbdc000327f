/* Named sets: events that belong together, and the metrics that follow from them. */
#pragma once

#include <glib.h>

enum {
    MAX_SET_EVENTS = 4,
    MAX_SET_METRICS = 5,
};

/* What was counted in one stretch of time, on one socket or on all. */
typedef struct {
    double counts[MAX_SET_EVENTS]; /* in the order of the set's events */
    double seconds;
    double boxes;
} SetCounts;

/* A metric is a quotient. Its mean over time is the quotient of the sums. */
typedef struct {
    double dividend, divisor;
} Quotient;

typedef struct {
    const char *name;
    const char *unit;
    Quotient (*compute)(const SetCounts *counted, guint events);
    guint events; /* a bit for each that `compute` is about */
} SetMetric;

typedef struct {
    const char *name;
    const char *description;
    const char *events[MAX_SET_EVENTS + 1]; /* both end with an empty entry */
    SetMetric metrics[MAX_SET_METRICS + 1];
} EventSet;

/* Ends with an empty entry. */
extern const EventSet event_sets[];

const EventSet *event_set_called(const char *name);
