/*
 * Takes the events of many lanes in any order, and gives each lane's back in order: by start, then
 * the larger first so that a span precedes those inside it, then as they were added.
 *
 * It sorts a bufferful at a time and packs it, lane by lane, into about 10 bytes an event. So lanes
 * that are merged in order read each bufferful from front to back, even if it lies on disk.
 */
#pragma once

#include "analysis/timeline/track.h"
#include "base/containers/heap.h"

typedef struct EventSorter EventSorter;

/* It is for one thread, and shares the memory for buffers with `thread_count` - 1 others. */
EventSorter *event_sorter_new(TrackKind kind, guint thread_count);
void event_sorter_free(EventSorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventSorter, event_sorter_free)

/* Lanes are numbered from 0. */
void event_sorter_add(EventSorter *sorter, guint32 lane, Event event);
/* Call it once, after the last event is added. */
void event_sorter_finish(EventSorter *sorter);

/* The events of one lane, from any number of sorters, which must outlive it. Zeros have none. */
typedef struct {
    Array *runs;
    TimeHeap next;
} EventMerge;

void event_merge_clear(EventMerge *merge);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EventMerge, event_merge_clear)

/* Takes that lane's events from a finished sorter, and adds `first_label` to their labels. */
void event_merge_take(EventMerge *merge, EventSorter *sorter, guint32 lane, guint32 first_label);
/* FALSE at the end. */
gboolean event_merge_next(EventMerge *merge, Event *event);

/* Puts each span on the first track where it overlaps nothing, and appends those to `tracks`. */
void event_merge_stack_spans(EventMerge *merge, BlockPool *pool, GPtrArray *tracks);
