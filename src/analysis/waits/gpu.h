/* Finding the GPU operation that something waited for. Operations go by position. */
#pragma once

#include "analysis/waits/waits.h"
#include "base/containers/arrays.h"
#include "model/events/gpu_work.h"

/*
 * A run of operations. Its landmarks are, for each process on each GPU, the first to start and the
 * last to end.
 */
typedef struct {
    TimeWindow time;
    guint32 landmarks_end;
} GpuBlock;

/*
 * A copy, so that going through them all reads little. Tasks are numbered anew whenever the work is
 * read, and this may outlast that in the cache, so the task is known by its first operation.
 */
typedef struct {
    StoredOperation operation;
    guint32 position, first_of_task;
} GpuLandmark;

typedef struct {
    const GpuWork *work;
    /* For each process, stream and kind of collective, its positions in order of their ends. */
    Lists lists;
    Array *blocks;    /* GpuBlock */
    Array *landmarks; /* GpuLandmark, in order */
} GpuOrder;

const GpuOrder *report_gpu_order(Report *report);

/*
 * Goes in order through the operations that touch a window, and some others. Among those are each
 * process's first on each GPU, and the two on either side of each of its gaps in the window.
 */
typedef struct {
    const GpuOrder *order;
    TimeWindow window;
    guint32 next, landmark;
} GpuWalk;

gboolean gpu_walk_next(GpuWalk *walk, GpuOperation *operation);

/* Of the operations of a process that ended by `time`; or NOBODY. */
guint32 gpu_last_to_end(const GpuOrder *order, gint64 process, gint64 time);
/* The operation that kept this one from starting once it was launched, or NOBODY. */
guint32 gpu_predecessor(const GpuOrder *order, guint32 position);
/* If it is a collective that another GPU joined late, as far as times tell, that GPU's part of it.
 */
guint32 gpu_last_to_join(const GpuOrder *order, guint32 position);
const char *gpu_operation_label(const GpuOperation *operation);
