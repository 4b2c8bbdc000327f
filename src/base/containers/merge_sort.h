/*
 * The body of the sort in sorting.h. It is inline so that a hot caller gets code for its own type.
 *
 * It is a stable merge sort that leaves alone what is in place. Rows mostly come as a few sorted
 * runs, or out of order only with their neighbours. It then takes linear time and touches almost
 * none of its spare memory, which is never true of qsort.
 */
#pragma once

#include <string.h>

#include "base/bulk.h"

enum {
    INSERTION_SORT_LENGTH = 8,
};

#define SORT_STEP G_ALWAYS_INLINE static inline

SORT_STEP void insertion_sort(char *first, const char *end, size_t size, GCompareDataFunc compare,
                              void *data, char *spare)
{
    for (char *next = first + size; next < end; next += size) {
        if (compare(next - size, next, data) <= 0)
            continue;
        memcpy(spare, next, size);
        char *place = next;
        do {
            memcpy(place, place - size, size);
            place -= size;
        } while (place > first && compare(place - size, spare, data) > 0);
        memcpy(place, spare, size);
    }
}

/*
 * How many of a run's `count` elements belong on the other side of the seam at `middle`. The one
 * beside the seam does. The search gallops outwards, since the answer is mostly small.
 */
SORT_STEP size_t count_misplaced(const char *middle, size_t count, gboolean is_left, size_t size,
                                 GCompareDataFunc compare, void *data)
{
    size_t low = 1;
    while (low < count) {
        size_t probe = MIN(2 * low - 1, low + (count - low) / 2);
        int order = is_left ? compare(middle - (probe + 1) * size, middle, data)
                            : compare(middle - size, middle + probe * size, data);
        if (order > 0)
            low = probe + 1;
        else
            count = probe;
    }
    return low;
}

/* It grows as it is needed, since a large block would count against the memory limit. */
typedef struct {
    char *bytes;
    size_t size;
} SortSpare;

static inline char *sort_spare(SortSpare *spare, size_t size)
{
    if (G_UNLIKELY(size > spare->size)) {
        bulk_free(spare->bytes);
        spare->size = bulk_grown_count(size, 1);
        spare->bytes = bulk_resize(NULL, spare->size);
    }
    return spare->bytes;
}

/* Merges the runs on either side of `middle`. Only the shorter misplaced part goes to `spare`. */
SORT_STEP void merge_runs(char *middle, size_t left_count, size_t right_count, size_t size,
                          GCompareDataFunc compare, void *data, SortSpare *room)
{
    if (compare(middle - size, middle, data) <= 0)
        return;
    char *first = middle - count_misplaced(middle, left_count, TRUE, size, compare, data) * size;
    char *end = middle + count_misplaced(middle, right_count, FALSE, size, compare, data) * size;
    char *spare = sort_spare(room, MIN(middle - first, end - middle));
    gboolean is_long = (size_t)(end - first) > 2 * BULK_STRETCH;
    guintptr stretch = 0;
    if (end == middle + size) {
        /* The commonest case: a range was written after all those inside it. */
        memcpy(spare, middle, size);
        memmove(first + size, first, middle - first);
        memcpy(first, spare, size);
    } else if (middle - first <= end - middle) {
        const char *left = memcpy(spare, first, middle - first),
                   *left_end = left + (middle - first);
        for (const char *right = middle; left < left_end && right < end; first += size) {
            if (is_long)
                bulk_changing(first, &stretch);
            gboolean is_right = compare(left, right, data) > 0;
            memcpy(first, is_right ? right : left, size);
            right += is_right * size;
            left += !is_right * size;
        }
        memcpy(first, left, left_end - left);
    } else {
        const char *right = (char *)memcpy(spare, middle, end - middle) + (end - middle);
        for (const char *left = middle; left > first && right > spare; end -= size) {
            if (is_long)
                bulk_changing(end - size, &stretch);
            gboolean is_left = compare(left - size, right - size, data) > 0;
            left -= is_left * size;
            right -= !is_left * size;
            memcpy(end - size, is_left ? left : right, size);
        }
        memcpy(first, spare, right - spare);
    }
}

SORT_STEP void merge_sort(void *elements, size_t count, size_t size, GCompareDataFunc compare,
                          void *data)
{
    if (count < 2)
        return;
    SortSpare spare = {0};
    char *base = elements;
    size_t lengths[64], depth = 0; /* of the sorted runs so far; each is at least twice the next */
    guintptr stretch = 0;
    for (size_t start = 0, end; start < count; start = end) {
        if (start * size > BULK_STRETCH)
            bulk_changing(base + start * size, &stretch);
        end = MIN(start + INSERTION_SORT_LENGTH, count);
        insertion_sort(base + start * size, base + end * size, size, compare, data,
                       sort_spare(&spare, size));
        while (end < count && compare(base + (end - 1) * size, base + end * size, data) <= 0)
            end++;
        /* Runs are merged as soon as they are alike in length, while they are still in the cache.
         */
        size_t length = end - start;
        while (depth && (lengths[depth - 1] < 2 * length || end == count)) {
            merge_runs(base + (end - length) * size, lengths[--depth], length, size, compare, data,
                       &spare);
            length += lengths[depth];
        }
        lengths[depth++] = length;
    }
    bulk_free(spare.bytes);
}
