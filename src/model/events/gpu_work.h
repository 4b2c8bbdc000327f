/* The operations that CUDA calls ran on a GPU. Names are interned. */
#pragma once

#include "model/events/cuda_calls.h"

typedef enum {
    GPU_KERNEL,
    GPU_MEMCPY,
    GPU_MEMSET,
    GPU_GRAPH, /* a whole graph, where its nodes were not traced */
} GpuOperationKind;

/* What an operation is and where it runs. All operations that agree in that share one. */
typedef struct {
    GpuOperationKind kind;
    gint64 process, device, context, stream;
    gint64 green_context; /* or GPU_UNKNOWN */
    const char *name;     /* the kernel's full name, or "[CUDA memcpy Host-to-Device]" */
    union {
        struct {
            const char *short_name;
            const char *mangled_name; /* NULL if the file has none */
            guint32 grid[3], block[3];
            gboolean is_collective;
            guint32 registers, static_shared_bytes, dynamic_shared_bytes;
        } kernel;
        struct {
            gint64 copy_kind;        /* ENUM_CUDA_MEMCPY_OPER */
            gint64 source_kind;      /* ENUM_CUDA_MEM_KIND */
            gint64 destination_kind; /* the same; a fill has only this one */
        } memory;
    };
} GpuTask;

/* It is made for whoever asks, so keep a copy or its position, and not its address. */
typedef struct {
    gint64 start, end;
    const GpuTask *task;
    const CudaCall *call; /* NULL if it is not in the file */
    gint64 correlation;   /* or GPU_UNKNOWN */
    gint64 bytes;         /* of a copy or a fill, or GPU_UNKNOWN */
    guint32 position;
} GpuOperation;

/* The same as it is kept. */
typedef struct {
    gint64 start, end, correlation, bytes;
    guint32 task, call; /* positions; the second plus one */
} StoredOperation;

/* From the earliest call of some operations to the latest of their calls and ends. */
typedef struct {
    gint64 start, end;
} LaunchReach;

typedef struct {
    SpanList list; /* StoredOperation */
    Array *tasks;  /* GpuTask, in no order */
    const CudaCalls *calls;
    Array *launch_reaches; /* one for each SPAN_BLOCK operations */
} GpuWork;

const GpuWork *report_gpu_work(Report *report);

static inline guint gpu_operation_count(const GpuWork *work)
{
    return work->list.spans->len;
}

static inline GpuOperation gpu_operation_from(const GpuWork *work, const StoredOperation *stored,
                                              guint32 position)
{
    return (GpuOperation){stored->start,
                          stored->end,
                          &array_index(work->tasks, GpuTask, stored->task),
                          stored->call ? cuda_call_at(work->calls, stored->call - 1) : NULL,
                          stored->correlation,
                          stored->bytes,
                          position};
}

/* They are in order of start. */
static inline GpuOperation gpu_operation_at(const GpuWork *work, guint32 position)
{
    return gpu_operation_from(work, &array_index(work->list.spans, StoredOperation, position),
                              position);
}

static inline gboolean gpu_operation_step(const GpuWork *work, TimeWindow window,
                                          GpuOperation *operation)
{
    guint next = span_list_next(&work->list, window, operation->task ? operation->position + 1 : 0);
    if (next == gpu_operation_count(work))
        return FALSE;
    *operation = gpu_operation_at(work, next);
    return TRUE;
}

/* Those that touch the time from `window`'s start to its end, whatever else it selects. */
#define foreach_gpu_operation(operation, work, window) \
    for (GpuOperation operation[1] = {{0}}; gpu_operation_step(work, window, operation);)

/* Whether either end is known to be host memory that is not pinned. */
static inline gboolean gpu_copy_is_pageable(const GpuTask *task)
{
    enum {
        MEMORY_PAGEABLE = 0,
    };
    return task->kind == GPU_MEMCPY && (task->memory.source_kind == MEMORY_PAGEABLE ||
                                        task->memory.destination_kind == MEMORY_PAGEABLE);
}

/* Whether a kernel of that short name exchanges data with other GPUs, and so also waits for them.
 */
static inline gboolean kernel_is_collective(const char *name)
{
    return g_str_has_prefix(name, "nccl") || g_str_has_prefix(name, "rccl") ||
           g_str_has_prefix(name, "nvshmem");
}

static inline gboolean gpu_task_is_collective(const GpuTask *task)
{
    return task->kind == GPU_KERNEL && task->kernel.is_collective;
}

/* An operation belongs to the thread that launched it. */
static inline gboolean window_has_launcher(TimeWindow window, const GpuOperation *operation)
{
    return window_is_by_thread(window)
               ? operation->call && window_has_thread(window, operation->call->thread)
               : window_has_thread(window, operation->task->process);
}

static inline gboolean window_has_operation(TimeWindow window, const GpuOperation *operation)
{
    return window_touches(window, operation->start, operation->end) &&
           window_has_launcher(window, operation);
}

const char *gpu_operation_table(GpuOperationKind kind);
const char *gpu_copy_name(Report *report, gint64 copy_kind);
#define GPU_FILL_NAME "[CUDA memset]"
