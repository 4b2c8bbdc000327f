/*
 * Timing a queue's work. A submit puts command buffers of the layer's between the program's. They
 * reset queries, write a timestamp before and after each buffer, and copy all the times to memory
 * that only this submit uses, so a buffer can run again before they are read. A fence tells when
 * they are there. Nothing waits for it before the device or the process ends.
 */
#pragma once

#include "probe/graphics/gpu_clock.h"
#include "probe/vulkan/chain.h"
#include "probe/vulkan/marks.h"
#include "probe/vulkan/ranges.h"

enum {
    RESULT_SLOTS = 1 << 17,
};

/* A submit, or a queue's label between two submits. These structs are pooled. */
typedef struct Submission {
    struct Submission *next;
    MarkList *marks;
    VkFence fence;
    bool is_fenced;
    Vector own_buffers;
    uint32_t own_buffers_used;

    Origin origin;
    int64_t submitted_ns;
    GpuClock clock;
    uint64_t *results;    /* one for each stamp; NULL if there was no room */
    uint64_t results_end; /* what the queue's results_taken then was */
} Submission;

typedef struct Queue {
    struct Queue *older;
    Device *device;
    VkQueue handle;
    uint32_t family_index;
    const QueueFamily *family;
    _Atomic bool is_broken;

    /* Threads may submit to an internally synchronized queue at once; they then take turns. */
    _Atomic bool is_shared;
    Lock using;

    /* These belong to the thread that is submitting. */
    RangeStack cpu_labels;
    GpuClock clock;
    VkCommandPool pool;
    VkBuffer result_buffer;
    VkDeviceMemory result_memory;
    uint64_t *results; /* a ring of RESULT_SLOTS */
    uint64_t results_taken;
    Vector batches, batch_buffers, device_masks; /* the submit that is passed on */
    ChainCopies *copies;

    _Atomic uint64_t results_freed;
    Submission *oldest, *newest, *spare; /* under the device's lock */

    Lock collecting; /* guards the rest */
    GpuClock estimated_clock;
    int64_t latest; /* of the times so far */
    Origin latest_origin;
    RangeStack work, passes, labels, queue_labels;
    bool has_timed_out; /* its oldest submission was waited for in vain */
} Queue;

/* To the end of the block, the calling thread is the only one that submits. `queue` may be NULL. */
#define USE_QUEUE(queue) HOLD_IF((queue) && (queue)->is_shared, &(queue)->using)

/* NULL if memory ran out. */
Queue *queue_of(const Device *device, VkQueue handle);
/* Records its name, or without one its kind. `queue` may be NULL. */
void queue_announce(const Queue *queue, const char *name);
/* Creates what timing needs. FALSE if the queue cannot be timed. */
bool queue_prepare(Queue *queue);
void queue_mark(Queue *queue, Mark mark, const char *text);
void queues_destroy(Device *device);

/* NULL if memory ran out. It must be passed to one of the next two. */
Submission *submission_take(Queue *queue);
void submission_enqueue(Queue *queue, Submission *submission);
void submission_recycle(Queue *queue, Submission *submission);

/* Records the work that has finished. */
void queue_collect(Queue *queue);
void device_collect(const Device *device);
/* The same, but waits a few seconds for the rest. */
void device_collect_all(const Device *device);
void collect_at_exit(void);
