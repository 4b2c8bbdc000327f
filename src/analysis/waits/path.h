/* The critical path: the chain of work, across threads and GPUs, that the end had to wait for. */
#pragma once

#include "analysis/waits/gpu.h"
#include "base/containers/packed_rows.h"
#include "model/window.h"

typedef struct {
    gint64 start, end;
    TimeKind kind;
    guint32 thread;           /* NOBODY on a GPU, and where nothing is known */
    const char *name;         /* NULL for TIME_CPU; interned */
    GpuOperation operation;   /* on a GPU; elsewhere it has no task */
    const Wait *wait;         /* the one that it lies in, or NULL */
    const Wait *interruption; /* likewise, of that wait */
    gboolean is_inferred;     /* it lies on the path only if an inferred cause is the true one */
} PathStep;

/* What a step is called, unless that is after its wait or its operation. */
typedef enum {
    REMARK_NONE,
    REMARK_BEFORE_ALL_EVENTS,
    REMARK_AFTER_ALL_EVENTS,
    REMARK_AFTER_THREAD,
    REMARK_AFTER_WAKE,
    REMARK_AFTER_LAUNCH,
    REMARK_BETWEEN_OPERATIONS,
    REMARK_INTERRUPTED,
    REMARK_COUNT,
} PathRemark;

/* Its steps fill the part of the recording that was asked for. */
typedef struct {
    const Waits *waits;
    const GpuOrder *gpu;
    gint64 start, end;
    PackedRows steps; /* the last first */
    const char *remarks[REMARK_COUNT];
    gint64 length; /* from `start` to `end`, less the gaps of the window */
} CriticalPath;

CriticalPath *critical_path(const Waits *waits, TimeWindow window);
/* The one that ends on `thread`, a number; with NOBODY, on the last at work. */
CriticalPath *critical_path_of_thread(const Waits *waits, TimeWindow window, guint32 thread);
void critical_path_free(CriticalPath *path);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CriticalPath, critical_path_free)

static inline gint64 critical_path_length(const CriticalPath *path)
{
    return path->length;
}

/* `index` counts from the earliest, and is below `steps.count`. */
PathStep critical_path_step(const CriticalPath *path, guint32 index);
/* All of it but what lies before the first event and after the last. */
TimeWindow critical_path_with_events(const CriticalPath *path);
