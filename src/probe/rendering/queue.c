#include "probe/rendering/queue.h"

#include <time.h>

#define DRAIN_PAUSE_NS 200000
#define DRAIN_PATIENCE_NS 2000000000LL

Cause *markers_push(Markers *markers)
{
    if (markers->depth++ < MAX_MARKER_DEPTH)
        return &markers->open[markers->depth - 1];
    write_trouble(TROUBLE_TOO_DEEP, 1);
    return NULL;
}

const Cause *markers_pop(Markers *markers)
{
    if (!markers->depth || --markers->depth >= MAX_MARKER_DEPTH)
        return NULL;
    const Cause *marker = &markers->open[markers->depth];
    write_span(RENDER_MARKER, marker, 0, source_begin());
    return marker;
}

static Step *add_step(Queue *queue, bool ends_marker)
{
    if (queue->count == QUEUE_STEPS) {
        write_trouble(TROUBLE_NO_ROOM, 1);
        return NULL;
    }
    Step *step = &queue->steps[(queue->first + queue->count++) % QUEUE_STEPS];
    step->ends_marker = ends_marker;
    step->depth = queue->markers.depth < MAX_MARKER_DEPTH ? queue->markers.depth : MAX_MARKER_DEPTH;
    step->kept_depth = queue->kept_depth;
    return step;
}

Step *queue_add_work(Queue *queue)
{
    Step *step = add_step(queue, false);
    if (!step)
        return NULL;
    queue->kept_depth = step->depth;
    step->submitted = now_ns();
    return step;
}

void queue_pop_marker(Queue *queue)
{
    const Cause *marker = markers_pop(&queue->markers);
    bool holds_work = marker && queue->markers.depth < queue->kept_depth;
    if (!holds_work)
        return;
    queue->kept_depth = queue->markers.depth;
    Step *step = add_step(queue, true);
    if (step)
        step->cause = *marker;
}

void queue_pop_all_markers(Queue *queue)
{
    while (queue->markers.depth)
        queue_pop_marker(queue);
}

static WorkState collect_work(Queue *queue, const Step *step, ReadTimes read_times, void *owner)
{
    int64_t start = 0, end = 0;
    WorkState state = read_times(owner, step, &start, &end);
    if (state == WORK_PENDING)
        return state;
    for (uint32_t depth = 0; depth < step->depth; depth++) {
        if (depth >= step->kept_depth || !queue->marker_starts[depth])
            queue->marker_starts[depth] = state == WORK_TIMED ? start : 0;
    }
    if (state == WORK_TIMED) {
        queue->last_end = end;
        write_span(RENDER_WORKLOAD, &step->cause, start, end);
    }
    return state;
}

void queue_collect(Queue *queue, ReadTimes read_times, void *owner)
{
    uint64_t lost = 0;
    for (; queue->count; queue->count--, queue->first = (queue->first + 1) % QUEUE_STEPS) {
        const Step *step = &queue->steps[queue->first];
        if (!step->ends_marker) {
            WorkState state = collect_work(queue, step, read_times, owner);
            if (state == WORK_PENDING)
                break;
            lost += state == WORK_LOST;
        } else if (queue->marker_starts[step->depth]) {
            write_span(RENDER_GPU_MARKER, &step->cause, queue->marker_starts[step->depth],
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
        if (!queue->count || now - last_progress > DRAIN_PATIENCE_NS)
            return;
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = DRAIN_PAUSE_NS});
    }
}

static WorkState give_up(void *owner, const Step *step, int64_t *start, int64_t *end)
{
    (void)owner, (void)step, (void)start, (void)end;
    return WORK_LOST;
}

void queue_abandon(Queue *queue)
{
    queue_collect(queue, give_up, NULL);
}
