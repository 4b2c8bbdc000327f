/* Searching an array in order of time, for a caller whose times come nearly in order too. */
#pragma once

#include "base/containers/array.h"

static inline gint64 time_of_element(const Array *array, size_t position)
{
    return *(const gint64 *)(const void *)(array->data + position * array->element_size);
}

/* As first_at_time. It gallops from the position `near`, so it costs the log of the distance. */
static inline guint first_at_time_near(const Array *array, guint near, gint64 time)
{
    size_t low = near, high = near;
    for (size_t step = 1; low > 0 && time_of_element(array, low - 1) >= time; step *= 2) {
        high = low - 1;
        low -= MIN(step, low);
    }
    for (size_t step = 1; high < array->len && time_of_element(array, high) < time; step *= 2) {
        low = high + 1;
        high += MIN(step, array->len - high);
    }
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (time_of_element(array, middle) < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * For reading: the elements from `start` to `end`, and the last one before, which as a span may
 * reach into that time.
 */
static inline Array slice_by_time(const Array *array, gint64 start, gint64 end)
{
    guint first = first_at_time_near(array, 0, start);
    guint after = end == G_MAXINT64 ? array->len : first_at_time_near(array, first, end + 1);
    first -= first > 0;
    if (first >= after)
        return (Array){0};
    return (Array){array->data + (size_t)first * array->element_size, after - first,
                   .element_size = array->element_size};
}
