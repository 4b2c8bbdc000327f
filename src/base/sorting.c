/*
 * A merge sort that leaves alone what is in place. Rows mostly come as a few sorted runs, or are
 * out of order only with their neighbours, and then it takes linear time; g_array_sort never does.
 */
#include "base/sorting.h"

#include <string.h>

typedef struct {
    size_t size; /* of an element */
    GCompareFunc compare;
    char *spare;
} Sorter;

/* How many of the sorted elements do not come after `key`. */
static size_t count_up_to(const Sorter *sorter, const char *elements, size_t count, const char *key)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (sorter->compare(elements + middle * sorter->size, key) <= 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static void sort_elements(const Sorter *sorter, char *elements, size_t count)
{
    size_t size = sorter->size, half = count / 2;
    char *right = elements + half * size, *end = elements + count * size;
    if (half > 1)
        sort_elements(sorter, elements, half);
    if (count - half > 1)
        sort_elements(sorter, right, count - half);
    if (sorter->compare(right - size, right) <= 0)
        return;

    char *out = elements + count_up_to(sorter, elements, half - 1, right) * size;
    const char *left = memcpy(sorter->spare, out, right - out), *left_end = left + (right - out);
    for (; left < left_end && right < end; out += size) {
        gboolean is_right = sorter->compare(left, right) > 0;
        memcpy(out, is_right ? right : left, size);
        right += is_right * size;
        left += !is_right * size;
    }
    memcpy(out, left, left_end - left);
}

void sort_unsorted_array(GArray *array, GCompareFunc compare)
{
    size_t size = g_array_get_element_size(array);
    /* Pages of it that no merge needs are never touched. */
    g_autofree char *spare = g_malloc(array->len / 2 * size);
    sort_elements(&(Sorter){size, compare, spare}, array->data, array->len);
}
