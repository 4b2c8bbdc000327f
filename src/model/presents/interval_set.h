/* A set of stretches of time that says quickly how much of any other stretch it covers. */
#pragma once

#include "model/window.h"

/* All zeros is an empty one. Add all stretches, in any order, and seal it before asking. */
typedef struct IntervalSet {
    Array *pieces;
    const struct IntervalSet *other;
} IntervalSet;

void interval_set_clear(IntervalSet *set);
/* Times must be within TIME_LIMIT. */
void interval_set_add(IntervalSet *set, gint64 start, gint64 end);
/* `other` is sealed and outlives this one, or is NULL. */
void interval_set_seal(IntervalSet *set, const IntervalSet *other);

gint64 interval_set_time(const IntervalSet *set, TimeWindow window);
/* The part of that which `other` does not cover. */
gint64 interval_set_time_alone(const IntervalSet *set, TimeWindow window);
