#include "base/containers/ordering.h"

#include <string.h>

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
};

Ordering ordering_init(guint count)
{
    Ordering ordering = {bulk_new(Ordered, count), count};
    for (guint i = 0; i < count; i++)
        ordering.entries[i] = (Ordered){0, i};
    return ordering;
}

void ordering_clear(Ordering *ordering)
{
    g_clear_pointer(&ordering->entries, bulk_free);
}

static guint digit_of(const Ordered *entry, int shift)
{
    return ((guint64)entry->key ^ 1ULL << 63) >> shift & (DIGITS - 1);
}

static void sort_by_digit(Ordering *ordering, Ordered **spare, int shift)
{
    guint places[DIGITS + 1] = {0};
    Ordered *from = ordering->entries, *to = *spare ?: bulk_new0(Ordered, ordering->count);
    for (guint i = 0; i < ordering->count; i++)
        places[digit_of(&from[i], shift) + 1]++;
    for (guint i = 0; i < DIGITS; i++)
        places[i + 1] += places[i];
    for (guint i = 0; i < ordering->count; i++)
        to[places[digit_of(&from[i], shift)]++] = from[i];
    ordering->entries = to;
    *spare = from;
}

void ordering_sort(Ordering *ordering)
{
    const Ordered *entries = ordering->entries;
    guint64 varying_bits = 0;
    gboolean is_sorted = TRUE;
    for (guint i = 1; i < ordering->count; i++) {
        varying_bits |= entries[i].key ^ entries[0].key;
        is_sorted &= entries[i - 1].key <= entries[i].key;
    }
    bulk_autofree Ordered *spare = NULL;
    while (varying_bits && !is_sorted) {
        int shift = __builtin_ctzll(varying_bits);
        sort_by_digit(ordering, &spare, shift);
        varying_bits &= ~((guint64)(DIGITS - 1) << shift);
    }
}

void ordering_apply(Ordering *ordering, Array *elements)
{
    size_t size = elements->element_size;
    g_autofree char *held = g_malloc(size);
    Ordered *entries = ordering->entries;
    for (guint32 first = 0; first < ordering->count; first++) {
        if (entries[first].position == first)
            continue;
        memcpy(held, elements->data + first * size, size);
        for (guint32 at = first, from; entries[at].position != at; at = from) {
            from = entries[at].position;
            memcpy(elements->data + at * size, from == first ? held : elements->data + from * size,
                   size);
            entries[at].position = at;
        }
    }
}
