#include "analysis/timeline/event_sorter.h"

#include "analysis/timeline/lane.h"
#include "base/containers/merge_sort.h"

enum {
    PART_OF_MEMORY = 8,
    LEAST_BUFFERED = 1 << 10,
    /* A small buffer is quicker, but many lanes need a large one, or their runs would be short. */
    USUALLY_BUFFERED = 1 << 18,
    BUFFERED_PER_LANE = 512,
    BLOCK_DEPTH = 64,
};

/* Sorted events of one lane. */
typedef struct {
    const EventSorter *sorter;
    guint32 first, end; /* in its `packed` */
    guint32 first_label;
} Run;

typedef struct {
    guint32 buffered;
    Array *runs;
} SortedLane;

struct EventSorter {
    TrackKind kind;
    size_t capacity, most_capacity;
    Array *events, *owners; /* the buffer, and the lane of each event in it */
    Array *by_lane;         /* room for the same events */
    Array *lanes;
    PackedRows packed;
};

static void clear_lane(void *lane)
{
    array_unref(((SortedLane *)lane)->runs);
}

EventSorter *event_sorter_new(TrackKind kind, guint thread_count)
{
    size_t fitting =
        memory_limit() / PART_OF_MEMORY / thread_count / (2 * sizeof(Event) + sizeof(guint32));
    EventSorter *sorter = g_new(EventSorter, 1);
    *sorter = (EventSorter){kind,
                            0,
                            MAX(fitting, LEAST_BUFFERED),
                            array_new(sizeof(Event)),
                            array_new(sizeof(guint32)),
                            array_new(sizeof(Event)),
                            array_new(sizeof(SortedLane)),
                            {EVENT_COLUMN_COUNT}};
    array_set_clear_func(sorter->lanes, clear_lane);
    return sorter;
}

static void free_buffers(EventSorter *sorter)
{
    g_clear_pointer(&sorter->events, array_unref);
    g_clear_pointer(&sorter->owners, array_unref);
    g_clear_pointer(&sorter->by_lane, array_unref);
}

void event_sorter_free(EventSorter *sorter)
{
    if (!sorter)
        return;
    free_buffers(sorter);
    array_unref(sorter->lanes);
    packed_rows_clear(&sorter->packed);
    g_free(sorter);
}

static inline int comes_after(const void *left, const void *right, G_GNUC_UNUSED void *data)
{
    const Event *a = left, *b = right;
    return a->start != b->start ? a->start > b->start : a->size < b->size;
}

static void pack_run(EventSorter *sorter, SortedLane *lane, Event *events, guint32 count)
{
    merge_sort(events, count, sizeof(Event), comes_after, NULL);
    Run run = {sorter, sorter->packed.count, sorter->packed.count + count};
    for (guint32 i = 0; i < count; i++)
        events_add(&sorter->packed, sorter->kind, events[i]);
    lane->runs = lane->runs ?: array_new(sizeof(Run));
    array_add(lane->runs, run);
}

static void empty_buffer(EventSorter *sorter)
{
    guint32 count = sorter->events->len, first = 0;
    array_reserve(sorter->by_lane, count);
    Event *by_lane = (Event *)sorter->by_lane->data;
    /* Each count becomes the position of the lane's next event, and so at last that of its end. */
    SortedLane *lanes = (SortedLane *)sorter->lanes->data;
    foreach(SortedLane, lane, sorter->lanes)
    {
        first += lane->buffered;
        lane->buffered = first - lane->buffered;
    }
    for (guint32 i = 0; i < count; i++)
        by_lane[lanes[array_index(sorter->owners, guint32, i)].buffered++] =
            array_index(sorter->events, Event, i);
    first = 0;
    foreach(SortedLane, lane, sorter->lanes)
    {
        if (lane->buffered > first)
            pack_run(sorter, lane, by_lane + first, lane->buffered - first);
        first = lane->buffered;
        lane->buffered = 0;
    }
    sorter->events->len = sorter->owners->len = 0;
}

void event_sorter_add(EventSorter *sorter, guint32 lane, Event event)
{
    if (G_UNLIKELY(lane >= sorter->lanes->len)) {
        array_set_size(sorter->lanes, lane + 1);
        sorter->capacity =
            MIN(MAX((size_t)lane * BUFFERED_PER_LANE, USUALLY_BUFFERED), sorter->most_capacity);
    }
    array_index(sorter->lanes, SortedLane, lane).buffered++;
    array_add(sorter->events, event);
    array_add(sorter->owners, lane);
    if (G_UNLIKELY(sorter->events->len == sorter->capacity))
        empty_buffer(sorter);
}

void event_sorter_finish(EventSorter *sorter)
{
    empty_buffer(sorter);
    free_buffers(sorter);
    packed_rows_finish(&sorter->packed);
}

void event_merge_clear(EventMerge *merge)
{
    array_unref(merge->runs);
    g_free(merge->next.entries);
    *merge = (EventMerge){0};
}

void event_merge_take(EventMerge *merge, EventSorter *sorter, guint32 lane, guint32 first_label)
{
    g_autoptr(Array) runs =
        lane < sorter->lanes->len
            ? g_steal_pointer(&array_index(sorter->lanes, SortedLane, lane).runs)
            : NULL;
    if (!runs)
        return;
    foreach(Run, run, runs) run->first_label = first_label;
    if (merge->runs)
        array_append(merge->runs, runs->data, runs->len);
    else
        merge->runs = g_steal_pointer(&runs);
}

static inline HeapEntry entry_of(const Run *run, guint32 number)
{
    const PackedRows *packed = &run->sorter->packed;
    gint64 size = packed_rows_get(packed, run->first, EVENT_SIZE);
    /* The bits of a double are in its order, but for those of a negative one. */
    size ^= run->sorter->kind == TRACK_COUNTER && size < 0 ? G_MAXINT64 : 0;
    return (HeapEntry){packed_rows_get(packed, run->first, EVENT_START), ~size, number};
}

G_ALWAYS_INLINE static inline gboolean next_event(EventMerge *merge, Event *event)
{
    TimeHeap *next = &merge->next;
    if (!merge->runs)
        return FALSE;
    for (guint32 i = 0, count = next->capacity ? 0 : merge->runs->len; i < count; i++)
        heap_push(next, entry_of(&array_index(merge->runs, Run, i), i));
    if (!next->count)
        return FALSE;
    HeapEntry top = next->entries[0];
    Run *run = &array_index(merge->runs, Run, top.item);
    const PackedRows *packed = &run->sorter->packed;
    double size = run->sorter->kind == TRACK_SPANS
                      ? (double)~top.rank
                      : size_from(TRACK_COUNTER, packed_rows_get(packed, run->first, EVENT_SIZE));
    *event =
        (Event){top.time, size, run->first_label + packed_rows_get(packed, run->first, EVENT_LABEL),
                packed_rows_get(packed, run->first, EVENT_ROW)};
    if (++run->first == run->end)
        heap_pop(next);
    else
        heap_replace_top(next, entry_of(run, top.item));
    return TRUE;
}

gboolean event_merge_next(EventMerge *merge, Event *event)
{
    return next_event(merge, event);
}

void event_merge_stack_spans(EventMerge *merge, BlockPool *pool, GPtrArray *tracks)
{
    TrackBuilder *stack[MAX_DEPTH];
    gint64 busy_until[MAX_DEPTH];
    /* For each full block of tracks, a time before which none is free. */
    gint64 full_until[MAX_DEPTH / BLOCK_DEPTH];
    guint used = 0;
    for (Event event; next_event(merge, &event);) {
        guint depth = 0;
        while (depth + BLOCK_DEPTH < used && full_until[depth / BLOCK_DEPTH] > event.start)
            depth += BLOCK_DEPTH;
        while (depth < used && depth < MAX_DEPTH - 1 && busy_until[depth] > event.start)
            depth++;
        if (depth == used)
            stack[used++] = track_builder_new(TRACK_SPANS);
        busy_until[depth] = event_end(&event);
        track_add(stack[depth], event);
        guint first = depth / BLOCK_DEPTH * BLOCK_DEPTH;
        if (first + BLOCK_DEPTH > used)
            continue;
        gint64 *until = &full_until[depth / BLOCK_DEPTH];
        *until = G_MAXINT64;
        for (guint i = first; i < first + BLOCK_DEPTH; i++)
            *until = MIN(*until, busy_until[i]);
    }
    for (guint depth = 0; depth < used; depth++)
        g_ptr_array_add(tracks, track_finish(stack[depth], pool));
}
