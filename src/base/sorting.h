/* Sorting rows that were read from a report, which often are in order already. */
#pragma once

#include <glib.h>

/* -1, 0 or 1. Chain keys as COMPARE(a->x, b->x) ?: COMPARE(a->y, b->y). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void sort_unsorted_array(GArray *array, GCompareFunc compare);

/* Stable, and linear for a few sorted runs. The check is here so that `compare` is inlined. */
static inline void sort_array(GArray *array, GCompareFunc compare)
{
    size_t size = g_array_get_element_size(array);
    for (size_t i = 1; i < array->len; i++) {
        if (compare(array->data + (i - 1) * size, array->data + i * size) > 0) {
            sort_unsorted_array(array, compare);
            return;
        }
    }
}

/* The position of the first element that does not come before `key`. */
G_ALWAYS_INLINE static inline guint sorted_lower_bound(const GArray *array, const void *key,
                                                       GCompareFunc compare)
{
    size_t size = g_array_get_element_size((GArray *)array);
    guint low = 0, high = array->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (compare(array->data + middle * size, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
