/* The events of a lane as they are read, in any order, and how they become tracks. */
#pragma once

#include "analysis/timeline/track.h"

/* Spans that would lie deeper share the last track, where they may hide each other. */
#define MAX_DEPTH 4096

/* All zeros is an empty list. */
typedef struct {
    Event *events;
    gsize count;
    gsize capacity;
} EventList;

void event_list_reserve(EventList *list, gsize more);

static inline void event_list_add(EventList *list, Event event)
{
    if (G_UNLIKELY(list->count == list->capacity))
        event_list_reserve(list, 1 + list->count / 2);
    list->events[list->count++] = event;
}

/* Appends all of `from`, and empties it. */
void event_list_move(EventList *into, EventList *from);

/* By start, then the larger first so that a span precedes those inside it, then by row. */
void event_list_sort(EventList *list);

/* These empty the list. Stacking puts each span on the first track where it overlaps nothing. */
void event_list_stack_spans(EventList *list, GPtrArray *tracks);
Track *event_list_to_track(EventList *list, TrackKind kind);
