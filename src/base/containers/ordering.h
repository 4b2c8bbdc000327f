/*
 * A radix sort of the positions of large elements by integer keys. It does not move the elements.
 * Each sort is stable, so sort by the least significant key first.
 */
#pragma once

#include "base/containers/array.h"

typedef struct {
    gint64 key;
    guint32 position;
} Ordered;

typedef struct {
    Ordered *entries;
    guint count;
} Ordering;

/* Positions from 0, in order. */
Ordering ordering_init(guint count);
void ordering_clear(Ordering *ordering);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ordering, ordering_clear)

void ordering_sort(Ordering *ordering);

/* `expression` gives the key of the element at position `at`. */
#define ORDER_BY(ordering, at, expression) \
    do { \
        for (guint entry = 0; entry < (ordering)->count; entry++) { \
            guint32 at = (ordering)->entries[entry].position; \
            (ordering)->entries[entry].key = (expression); \
        } \
        ordering_sort(ordering); \
    } while (0)

/* Puts the elements in that order. The ordering cannot be used again. */
void ordering_apply(Ordering *ordering, Array *elements);
