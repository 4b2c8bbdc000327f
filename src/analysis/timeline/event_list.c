#include "analysis/timeline/event_list.h"

#include "base/containers/merge_sort.h"

enum {
    RELEASE_EVERY = 1 << 19,
    BLOCK_DEPTH = 64,
};

static void event_list_clear(EventList *list)
{
    g_free(list->events);
    *list = (EventList){0};
}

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

static inline int comes_after(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Event *a = left, *b = right;
    if (a->start != b->start)
        return a->start > b->start;
    return a->size != b->size ? a->size < b->size : a->row > b->row;
}

void event_list_sort(EventList *list)
{
    merge_sort(list->events, list->count, sizeof(Event), comes_after, NULL);
}

Track *event_list_to_track(EventList *list, TrackKind kind)
{
    Track *track = track_new(kind);
    for (gsize i = 0; i < list->count; i++)
        track_add(track, list->events[i]);
    event_list_clear(list);
    track_finish(track);
    return track;
}

void event_list_stack_spans(EventList *list, GPtrArray *tracks)
{
    event_list_sort(list);
    Track *stack[MAX_DEPTH];
    gint64 busy_until[MAX_DEPTH];
    /* For each full block of tracks, a time before which none is free, so that it can be skipped.
     */
    gint64 full_until[MAX_DEPTH / BLOCK_DEPTH];
    guint used = 0;
    for (const Event *event = list->events; event && event < list->events + list->count; event++) {
        guint depth = 0;
        while (depth + BLOCK_DEPTH < used && full_until[depth / BLOCK_DEPTH] > event->start)
            depth += BLOCK_DEPTH;
        while (depth < used && depth < MAX_DEPTH - 1 && busy_until[depth] > event->start)
            depth++;
        if (depth == used)
            stack[used++] = track_new(TRACK_SPANS);
        busy_until[depth] = event_end(event);
        track_add(stack[depth], *event);
        guint first = depth / BLOCK_DEPTH * BLOCK_DEPTH;
        if (first + BLOCK_DEPTH > used)
            continue;
        gint64 *until = &full_until[depth / BLOCK_DEPTH];
        *until = G_MAXINT64;
        for (guint i = first; i < first + BLOCK_DEPTH; i++)
            *until = MIN(*until, busy_until[i]);
    }
    event_list_clear(list);
    for (guint depth = 0; depth < used; depth++) {
        track_finish(stack[depth]);
        g_ptr_array_add(tracks, stack[depth]);
    }
}
