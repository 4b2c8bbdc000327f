/* GPU operations from the side of the calls that launched them. */
#pragma once

#include "model/events/gpu_work.h"

/*
 * Goes through the operations that have a call, in order of start. They include all that touch the
 * window's time if they are counted from the start of the call, and some more.
 */
typedef struct {
    const GpuWork *work;
    Array *blocks; /* those of the list that may hold such operations */
    guint next_block, end_block;
    guint next, end;
} LaunchScan;

LaunchScan launch_scan_init(Report *report, TimeWindow window);
void launch_scan_clear(LaunchScan *scan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaunchScan, launch_scan_clear)

static inline gboolean launch_scan_next(LaunchScan *scan, GpuOperation *operation)
{
    do {
        if (G_UNLIKELY(scan->next == scan->end)) {
            if (scan->next_block == scan->end_block)
                return FALSE;
            scan->next = array_index(scan->blocks, guint32, scan->next_block++) * SPAN_BLOCK;
            scan->end = scan->next + MIN(SPAN_BLOCK, gpu_operation_count(scan->work) - scan->next);
        }
        *operation = gpu_operation_at(scan->work, scan->next++);
    } while (!operation->call);
    return TRUE;
}

/* These two are as for a Scan. */
guint launch_scan_part_count(const LaunchScan *scan);
void launch_scan_in_parallel(const LaunchScan *scan,
                             void (*work)(LaunchScan *part, guint index, void *data), void *data);

#define LONG_OPERATION G_MAXUINT32

typedef struct {
    gint64 time;      /* at which the call started */
    gint64 start;     /* on the GPU */
    guint32 duration; /* or LONG_OPERATION */
    guint32 position; /* of its task; for a long one, of the operation itself */
} Launch;

typedef struct {
    const GpuWork *work;
    Array *launches; /* in order of time */
    Array *extents;  /* a segment tree of the time that runs of them cover on the GPU */
} ThreadLaunches;

/* Only its times and its task are filled in. */
static inline GpuOperation launched_operation(const ThreadLaunches *thread, size_t number)
{
    const Launch *launch = &array_index(thread->launches, Launch, number);
    if (G_UNLIKELY(launch->duration == LONG_OPERATION))
        return gpu_operation_at(thread->work, launch->position);
    return (GpuOperation){launch->start, launch->start + launch->duration,
                          &array_index(thread->work->tasks, GpuTask, launch->position)};
}

typedef struct LaunchIndex LaunchIndex;

/* The launches in that stretch of time, by thread. */
LaunchIndex *launch_index_new(Report *report, TimeWindow time);
void launch_index_free(LaunchIndex *index);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LaunchIndex, launch_index_free)

/* NULL if it launched nothing. */
const ThreadLaunches *launches_of_thread(const LaunchIndex *index, gint64 thread);
/* From the first start to the last end on the GPU, of the launches from `first` up to `end`. */
TimeWindow launches_extent(const ThreadLaunches *thread, guint first, guint end);
