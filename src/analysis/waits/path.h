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

/* A path may have tens of millions of steps. Their numbers are stored plus one, so NOBODY is 0. */
enum {
    STEP_START,
    STEP_KIND,
    STEP_REMARK, /* doubled, and one more if the step is inferred */
    STEP_THREAD,
    STEP_POSITION, /* of a thread's wait, or else of an operation */
    STEP_GAP,      /* the time after it that the window leaves out */
    STEP_COLUMN_COUNT,
};

/* For reading steps in either order. Set `path`, and the rest to zeros. */
typedef struct {
    const CriticalPath *path;
    guint32 first, count; /* the rows that are unpacked */
    gint64 end;           /* the start of the row before those */
    gint64 columns[STEP_COLUMN_COUNT][PACKED_BLOCK_ROWS];
} PathReader;

void path_reader_fill(PathReader *reader, guint32 row);

/* `index` counts from the earliest, and is below `steps.count`. */
G_ALWAYS_INLINE static inline PathStep path_step(PathReader *reader, guint32 index)
{
    const CriticalPath *path = reader->path;
    guint32 row = path->steps.count - 1 - index;
    if (G_UNLIKELY(row - reader->first >= reader->count))
        path_reader_fill(reader, row);
    row -= reader->first;
    gint64 remark = reader->columns[STEP_REMARK][row];
    PathStep step;
    step.start = reader->columns[STEP_START][row];
    step.end =
        (row ? reader->columns[STEP_START][row - 1] : reader->end) - reader->columns[STEP_GAP][row];
    step.kind = reader->columns[STEP_KIND][row];
    step.thread = reader->columns[STEP_THREAD][row] - 1;
    step.name = path->remarks[remark / 2];
    step.operation = (GpuOperation){0};
    step.wait = step.interruption = NULL;
    step.is_inferred = remark % 2;
    guint32 position = reader->columns[STEP_POSITION][row] - 1;
    if (position != NOBODY && step.thread != NOBODY) {
        const WaitingThread *thread = waits_thread(path->waits, step.thread);
        step.wait = &array_index(thread->waits, Wait, position);
        if (remark / 2 == REMARK_INTERRUPTED)
            step.interruption = thread_interruption_before(thread, step.end);
        if (step.interruption || !step.name)
            step.name = wait_name(path->waits, step.interruption ?: step.wait);
    } else if (position != NOBODY) {
        step.operation = gpu_operation_at(path->gpu->work, position);
        step.name = step.name ?: gpu_operation_label(&step.operation);
    }
    return step;
}

/* All of it but what lies before the first event and after the last. */
TimeWindow critical_path_with_events(const CriticalPath *path);
