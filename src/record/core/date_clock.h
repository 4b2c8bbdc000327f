/*
 * Turns readings of CLOCK_REALTIME into the recording's time. That clock is slewed and may be set,
 * so the two are read together now and then, and times between are interpolated. A time that has
 * been converted never changes, so events keep their order.
 */
#pragma once

#include "base/containers/array.h"
#include "record/core/clock.h"

typedef struct {
    gint64 date, time;
} DatePair;

typedef struct {
    Array *pairs; /* by time; NULL until the first */
} DateClock;

void date_clock_clear(DateClock *dates);
void date_clock_add(DateClock *dates, DatePair pair);
/* Reads both clocks, unless the last reading is younger than `age`. */
void date_clock_refresh(DateClock *dates, const Clock *clock, gint64 age);

/* Whether `date` lies before the last reading, so that no newer one is needed. */
gboolean date_clock_covers(const DateClock *dates, gint64 date);
/* Needs a pair. A date outside all pairs goes by the nearest end. */
gint64 date_clock_convert(const DateClock *dates, gint64 date);
