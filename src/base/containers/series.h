/* Lists of whole numbers, and their exact statistics. */
#pragma once

#include "base/bulk.h"

/* A growing list of values. All zeros is an empty one. */
typedef struct {
    gint64 *values;
    size_t count, capacity;
} Series;

void series_clear(Series *series);
void series_grow(Series *series);

static inline void series_add(Series *series, gint64 value)
{
    if (G_UNLIKELY(series->count == series->capacity))
        series_grow(series);
    series->values[series->count++] = value;
}

/*
 * The value that sorting would put at `rank`, found by reordering less. `previous`, unless it is
 * NULL, gets the one before that; `rank` must then be above 0.
 */
gint64 series_select(Series *series, size_t rank, gint64 *previous);

typedef struct {
    gint64 count, total, min, max;
    double mean, median, deviation;
} Statistics;

/* Reorders the values. The deviation divides by n - 1. */
Statistics series_statistics(Series *series);
