/*
 * Times a context's work with timestamp queries. Those do not nest, so they leave the program's own
 * queries alone. All of this needs the context to be current, and none of it raises a GL error.
 */
#pragma once

#include "probe/rendering/queue.h"

typedef void *(*GetAddress)(const char *name);

typedef struct {
    const char *(*GetString)(uint32_t name);
    const char *(*GetStringi)(uint32_t name, uint32_t index);
    void (*GetIntegerv)(uint32_t name, int32_t *value);
    void (*GetInteger64v)(uint32_t name, uint64_t *value);
    void (*GenQueries)(int count, uint32_t *queries);
    void (*DeleteQueries)(int count, const uint32_t *queries);
    void (*QueryCounter)(uint32_t query, uint32_t target);
    void (*GetQueryiv)(uint32_t target, uint32_t name, int32_t *value);
    void (*GetQueryObjectuiv)(uint32_t query, uint32_t name, uint32_t *value);
    void (*GetQueryObjectui64v)(uint32_t query, uint32_t name, uint64_t *value);
    void (*BindBuffer)(uint32_t target, uint32_t buffer);
    uint8_t (*IsBuffer)(uint32_t buffer);
    void (*Flush)(void);
} Driver;

typedef struct {
    uint32_t queries[2]; /* for the start and the end; 0 until needed, or if given up */
    uint32_t next_free;  /* plus 1 */
} QueryPair;

/* A batch is a run of drawing calls between two timestamps, and becomes one workload. */
typedef struct {
    bool works;
    bool in_primitive; /* between glBegin and glEnd, where queries are errors */
    bool in_list;      /* between glNewList and glEndList, where they would be compiled */
    bool has_query_buffers;
    bool draws_by_tile;
    bool only_clears;  /* so far, in the open batch */
    QueueEntry *batch; /* that is open, or NULL */
    Driver gl;
    GpuClock clock;
    bool clock_is_estimated;
    int64_t collected_at;
    uint32_t pair_count;
    uint32_t first_free; /* plus 1 */
    uint32_t lowest_query, highest_query;
    Queue queue;
    QueryPair pairs[QUEUE_ENTRIES];
} Timer;

/* Returns what the driver calls the GPU, or NULL. */
const char *timer_init(Timer *timer, GetAddress get_address);

void timer_open_batch(Timer *timer, const char *function, RenderSubject subject);
void timer_close_batch(Timer *timer);

/* These take only results that are ready. The first does so only every few milliseconds. */
void timer_collect_if_due(Timer *timer);
void timer_collect(Timer *timer);
/* Waits for the rest, as the context or the program is about to end. */
void timer_drain(Timer *timer);

/* Old programs choose query names for themselves. If one of ours is chosen, it becomes theirs. */
void timer_give_up_query(Timer *timer, uint32_t query);
