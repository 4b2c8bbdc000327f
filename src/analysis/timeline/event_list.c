#include "analysis/timeline/event_list.h"

#include <string.h>

enum {
    SHORT_RUN = 24,
    MOVES_PER_EVENT = 12,
    RELEASE_EVERY = 1 << 19,
};

void event_list_reserve(EventList *list, gsize more)
{
    list->capacity = list->count + more;
    list->events = g_renew(Event, list->events, list->capacity);
}

void event_list_move(EventList *into, EventList *from)
{
    if (!into->events) {
        *into = *from;
    } else if (from->events) {
        event_list_reserve(into, from->count);
        /* Moving from the end lets one list shrink as the other grows. */
        for (gsize left = from->count; left;) {
            gsize run = MIN(left, RELEASE_EVERY);
            left -= run;
            memcpy(into->events + into->count + left, from->events + left, run * sizeof(Event));
            from->events = g_renew(Event, from->events, left);
        }
        into->count += from->count;
    }
    *from = (EventList){0};
}

static inline gboolean precedes(const Event *a, const Event *b)
{
    if (a->start != b->start)
        return a->start < b->start;
    return a->size != b->size ? a->size > b->size : a->row < b->row;
}

/* Gives up, leaving the events in some order, once it has moved more than `budget` of them. */
static gboolean insertion_sort(Event *events, gsize count, gsize budget)
{
    gsize moves = 0;
    for (gsize i = 1; i < count && moves <= budget; i++) {
        Event event = events[i];
        gsize at = i;
        for (; at && precedes(&event, &events[at - 1]); at--)
            events[at] = events[at - 1];
        events[at] = event;
        moves += i - at;
    }
    return moves <= budget;
}

/* Returns a split with nothing on its left that follows anything on its right. */
static gsize partition(Event *events, gsize count)
{
    /* A random pivot, so that no file can make this quadratic. */
    Event pivot = events[(gsize)(g_random_double() * (double)(count - 1))];
    for (gsize left = 0, right = count - 1;; left++, right--) {
        while (precedes(&events[left], &pivot))
            left++;
        while (precedes(&pivot, &events[right]))
            right--;
        if (left >= right)
            return right + 1;
        Event swapped = events[left];
        events[left] = events[right];
        events[right] = swapped;
    }
}

/* qsort would take a second copy of the events, and five times as long. */
static void quick_sort(Event *events, gsize count)
{
    while (count > SHORT_RUN) {
        gsize split = partition(events, count);
        if (split < count / 2) {
            quick_sort(events, split);
            events += split;
            count -= split;
        } else {
            quick_sort(events + split, count - split);
            count = split;
        }
    }
    insertion_sort(events, count, G_MAXSIZE);
}

void event_list_sort(EventList *list)
{
    /* Ranges are mostly written as they end, so each is out of place by its descendants alone. */
    if (!insertion_sort(list->events, list->count, list->count * MOVES_PER_EVENT))
        quick_sort(list->events, list->count);
}

Track *event_list_to_track(EventList *list, TrackKind kind)
{
    Track *track = track_new(kind, g_renew(Event, list->events, list->count), list->count);
    *list = (EventList){0};
    return track;
}

/* Returns the number of tracks. */
static guint assign_depths(const EventList *list, guint8 *depths, guint32 *counts)
{
    gint64 busy_until[MAX_DEPTH];
    guint used = 0;
    for (gsize i = 0; i < list->count; i++) {
        guint depth = 0;
        while (depth < used && depth < MAX_DEPTH - 1 && busy_until[depth] > list->events[i].start)
            depth++;
        used = MAX(used, depth + 1);
        busy_until[depth] = event_end(&list->events[i]);
        depths[i] = depth;
        counts[depth]++;
    }
    return used;
}

void event_list_stack_spans(EventList *list, GPtrArray *tracks)
{
    event_list_sort(list);
    g_autofree guint8 *depths = g_new(guint8, list->count);
    guint32 counts[MAX_DEPTH] = {0};
    guint depth_count = assign_depths(list, depths, counts);
    if (depth_count <= 1) {
        g_ptr_array_add(tracks, event_list_to_track(list, TRACK_SPANS));
        return;
    }

    /* Dealing from the end lets the list shrink as the tracks grow, so memory never doubles. */
    Event *unfilled[MAX_DEPTH];
    for (guint depth = 0; depth < depth_count; depth++)
        unfilled[depth] = g_new(Event, counts[depth]) + counts[depth];
    for (gsize i = list->count; i-- > 0;) {
        *--unfilled[depths[i]] = list->events[i];
        if (i % RELEASE_EVERY == 0)
            list->events = g_renew(Event, list->events, i);
    }
    *list = (EventList){0};
    for (guint depth = 0; depth < depth_count; depth++)
        g_ptr_array_add(tracks, track_new(TRACK_SPANS, unfilled[depth], counts[depth]));
}
