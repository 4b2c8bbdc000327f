/*
 * The stable comparison sort, which is linear for rows that are nearly in order. Use ordering.h for
 * many large rows with integer keys, and external_sort.h for more than fit in memory.
 */
#pragma once

#include "base/containers/array.h"

/* -1, 0 or 1. Chain keys as COMPARE(a->x, b->x) ?: COMPARE(a->y, b->y). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void sort_elements(void *elements, size_t count, size_t size, GCompareDataFunc compare, void *data);

static inline void sort_array_with_data(Array *array, GCompareDataFunc compare, void *data)
{
    sort_elements(array->data, array->len, array->element_size, compare, data);
}

void sort_unsorted_array(Array *array, GCompareFunc compare);

/* The check for a sorted array is here so that `compare` is inlined. */
static inline void sort_array(Array *array, GCompareFunc compare)
{
    size_t size = array->element_size;
    for (size_t i = 1; i < array->len; i++) {
        if (compare(array->data + (i - 1) * size, array->data + i * size) > 0) {
            sort_unsorted_array(array, compare);
            return;
        }
    }
}

/* The position of the first element that does not come before `key`. */
G_ALWAYS_INLINE static inline guint sorted_lower_bound(const Array *array, const void *key,
                                                       GCompareFunc compare)
{
    size_t size = array->element_size;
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
