/* A search of sorted things that is quick if the answer lies near the last one. */
#pragma once

#include <glib.h>

/* The first position below `count` that `is_before` refuses, or `count`. It starts at `near`. */
G_ALWAYS_INLINE static inline guint gallop(guint count, guint near,
                                           gboolean (*is_before)(guint position, const void *data),
                                           const void *data)
{
    gsize low = MIN(near, count), high = low;
    for (gsize step = 1; low && !is_before(low - 1, data); step *= 4) {
        high = low - 1;
        low -= MIN(step, low);
    }
    for (gsize step = 1; high < count && is_before(high, data); step *= 4) {
        low = high + 1;
        high = MIN(high + step, count);
    }
    while (low < high) {
        gsize middle = low + (high - low) / 2;
        if (is_before(middle, data))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* This thread's last answer for whatever lies at `address`, or else some other position. */
static inline guint *gallop_hint(const void *address)
{
    enum {
        HINT_BITS = 10,
    };
    static _Thread_local guint hints[1 << HINT_BITS];
    return &hints[(guint64)(guintptr)address * 0x9e3779b97f4a7c15 >> (64 - HINT_BITS)];
}
