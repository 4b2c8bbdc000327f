/* A binary heap of numbered things, the earliest on top. */
#pragma once

#include <glib.h>

typedef struct {
    gint64 time;
    gint64 rank; /* decides between equal times, and then `item` does */
    guint32 item;
} HeapEntry;

/* All zeros is an empty heap. The owner frees `entries`. */
typedef struct {
    HeapEntry *entries;
    size_t count;
    size_t capacity;
} TimeHeap;

static inline gboolean heap_entry_precedes(const HeapEntry *a, const HeapEntry *b)
{
    if (a->time != b->time)
        return a->time < b->time;
    return a->rank != b->rank ? a->rank < b->rank : a->item < b->item;
}

static inline void heap_push(TimeHeap *heap, HeapEntry entry)
{
    if (heap->count == heap->capacity) {
        heap->capacity = 2 * heap->capacity + 16;
        heap->entries = g_renew(HeapEntry, heap->entries, heap->capacity);
    }
    size_t at = heap->count++;
    for (; at && heap_entry_precedes(&entry, &heap->entries[(at - 1) / 2]); at = (at - 1) / 2)
        heap->entries[at] = heap->entries[(at - 1) / 2];
    heap->entries[at] = entry;
}

static inline void heap_replace_top(TimeHeap *heap, HeapEntry entry)
{
    HeapEntry *entries = heap->entries;
    size_t at = 0;
    for (size_t child = 1; child < heap->count; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->count && heap_entry_precedes(&entries[child + 1], &entries[child]))
            child++;
        if (!heap_entry_precedes(&entries[child], &entry))
            break;
        entries[at] = entries[child];
    }
    entries[at] = entry;
}

static inline HeapEntry heap_pop(TimeHeap *heap)
{
    HeapEntry top = heap->entries[0];
    heap->count--;
    heap_replace_top(heap, heap->entries[heap->count]);
    return top;
}
