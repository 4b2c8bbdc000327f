/*
 * The work that a GPU queue or an OpenGL context has been given and whose times are not yet known,
 * and the markers around it. A marker needs no timestamps of its own: on the GPU it reaches from
 * the start of the first work inside it to the end of the last. All zeros is an empty queue.
 * Times are nanoseconds of CLOCK_MONOTONIC_RAW.
 */
#pragma once

#include "probe/graphics/gpu_clock.h"
#include "probe/rendering/records.h"

enum {
    MAX_MARKER_DEPTH = 64,
    QUEUE_ENTRIES = 8192,
};

typedef struct {
    uint32_t depth; /* may exceed the maximum; those deeper are only counted */
    SavedCall open[MAX_MARKER_DEPTH];
} Markers;

/* The place for the new marker, or NULL if it is too deep. */
SavedCall *markers_push(Markers *markers);
/* Writes the marker's range on the CPU. NULL if there was none; else valid until the next push. */
const SavedCall *markers_pop(Markers *markers);

/* Where the probe will find the timestamps of some work. */
typedef struct {
    void *store;
    uint64_t serial;
    uint32_t index;
} TimestampRef;

typedef struct {
    SavedCall origin;
    TimestampRef ref;
    int64_t submitted;
    bool ends_marker;   /* and is no work */
    uint8_t depth;      /* the markers around it */
    uint8_t kept_depth; /* those of them that also hold the work before it */
} QueueEntry;

typedef struct {
    uint32_t first, count;
    uint32_t kept_depth;
    int64_t last_end;
    int64_t marker_starts[MAX_MARKER_DEPTH];
    Markers markers;
    QueueEntry entries[QUEUE_ENTRIES];
} Queue;

/* The caller fills in `origin` and `ref`. NULL, and counted, if the queue is full. */
QueueEntry *queue_add_work(Queue *queue);
void queue_pop_marker(Queue *queue);
void queue_pop_all_markers(Queue *queue);

typedef enum {
    WORK_PENDING,
    WORK_TIMED,
    WORK_LOST,
} WorkState;

typedef WorkState (*ReadTimes)(void *owner, const QueueEntry *entry, int64_t *start, int64_t *end);

/* Writes the rows of the work that is done, without waiting. */
void queue_collect(Queue *queue, ReadTimes read_times, void *owner);
/* For when the queue or the program ends: waits as long as work keeps finishing. */
void queue_drain(Queue *queue, ReadTimes read_times, void *owner);
/* Counts the work that is left as lost. */
void queue_abandon(Queue *queue);
