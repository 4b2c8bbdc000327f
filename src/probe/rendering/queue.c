#include "probe/rendering/queue.h"

#include <time.h>

#define DRAIN_PAUSE_NS 200000
#define DRAIN_TIMEOUT_NS 2000000000LL

SavedCall *markers_push(Markers *markers)
{
    if (markers->depth++ < MAX_MARKER_DEPTH)
        return &markers->open[markers->depth - 1];
    write_trouble(TROUBLE_TOO_DEEP, 1);
    return NULL;
}

const SavedCall *markers_pop(Markers *markers)
{
    if (!markers->depth || --markers->depth >= MAX_MARKER_DEPTH)
        return NULL;
    const SavedCall *marker = &markers->open[markers->depth];
    write_span(RENDER_MARKER, marker, 0, source_begin());
    return marker;
}

static QueueEntry *add_step(Queue *queue, bool ends_marker)
{
    if (queue->count == QUEUE_ENTRIES) {
        write_trouble(TROUBLE_NO_ROOM, 1);
        return NULL;
    }
    QueueEntry *entry = &queue->entries[(queue->first + queue->count++) % QUEUE_ENTRIES];
    entry->ends_marker = ends_marker;
    entry->depth =
        queue->markers.depth < MAX_MARKER_DEPTH ? queue->markers.depth : MAX_MARKER_DEPTH;
    entry->kept_depth = queue->kept_depth;
    return entry;
}

QueueEntry *queue_add_work(Queue *queue)
{
    QueueEntry *entry = add_step(queue, false);
    if (!entry)
        return NULL;
    queue->kept_depth = entry->depth;
    entry->submitted = now_ns();
    return entry;
}

void queue_pop_marker(Queue *queue)
{
    const SavedCall *marker = markers_pop(&queue->markers);
    bool holds_work = marker && queue->markers.depth < queue->kept_depth;
    if (!holds_work)
        return;
    queue->kept_depth = queue->markers.depth;
    QueueEntry *entry = add_step(queue, true);
    if (entry)
        entry->origin = *marker;
}

void queue_pop_all_markers(Queue *queue)
{
    while (queue->markers.depth)
        queue_pop_marker(queue);
}

static WorkState collect_work(Queue *queue, const QueueEntry *entry, ReadTimes read_times,
                              void *owner)
{
    int64_t start = 0, end = 0;
    WorkState state = read_times(owner, entry, &start, &end);
    if (state == WORK_PENDING)
        return state;
    for (uint32_t depth = 0; depth < entry->depth; depth++) {
        if (depth >= entry->kept_depth || !queue->marker_starts[depth])
            queue->marker_starts[depth] = state == WORK_TIMED ? start : 0;
    }
    if (state == WORK_TIMED) {
        queue->last_end = end;
        write_span(RENDER_WORKLOAD, &entry->origin, start, end);
    }
    return state;
}

void queue_collect(Queue *queue, ReadTimes read_times, void *owner)
{
    uint64_t lost = 0;
    for (; queue->count; queue->count--, queue->first = (queue->first + 1) % QUEUE_ENTRIES) {
        const QueueEntry *entry = &queue->entries[queue->first];
        if (!entry->ends_marker) {
            WorkState state = collect_work(queue, entry, read_times, owner);
            if (state == WORK_PENDING)
                break;
            lost += state == WORK_LOST;
        } else if (queue->marker_starts[entry->depth]) {
            write_span(RENDER_GPU_MARKER, &entry->origin, queue->marker_starts[entry->depth],
                       queue->last_end);
        }
    }
    /* An empty queue restarts at 0, so that it touches no new pages. */
    if (!queue->count)
        queue->first = 0;
    write_trouble(TROUBLE_NO_RESULT, lost);
}

void queue_drain(Queue *queue, ReadTimes read_times, void *owner)
{
    int64_t last_progress = now_ns();
    for (;;) {
        uint32_t before = queue->count;
        queue_collect(queue, read_times, owner);
        int64_t now = now_ns();
        if (queue->count < before)
            last_progress = now;
        if (!queue->count || now - last_progress > DRAIN_TIMEOUT_NS)
            return;
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = DRAIN_PAUSE_NS});
    }
}

static WorkState give_up(void *owner, const QueueEntry *entry, int64_t *start, int64_t *end)
{
    (void)owner, (void)entry, (void)start, (void)end;
    return WORK_LOST;
}

void queue_abandon(Queue *queue)
{
    queue_collect(queue, give_up, NULL);
}
