/* CUDA calls, and the operations that they ran on a GPU. Names are interned. */
#pragma once

#include "model/events/events.h"

enum {
    /* In place of a number that the file does not give. */
    GPU_UNKNOWN = NO_ID,
};

/* A trace holds millions of these, so the last two are no wider than CUPTI's. */
typedef struct {
    gint64 start, end;
    gint64 thread;
    gint64 correlation;
    const char *name; /* as recorded: cudaMalloc_v3020 */
    gint32 result;
    gint32 callchain; /* for stacks_find, or GPU_UNKNOWN */
} CudaCall;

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
            guint32 registers, static_shared_bytes, dynamic_shared_bytes;
        } kernel;
        struct {
            gint64 copy_kind;        /* ENUM_CUDA_MEMCPY_OPER */
            gint64 source_kind;      /* ENUM_CUDA_MEM_KIND */
            gint64 destination_kind; /* the same; a fill has only this one */
        } memory;
    };
} GpuTask;

typedef struct {
    gint64 start, end;
    const GpuTask *task;
    const CudaCall *call; /* NULL if it is not in the file */
    gint64 correlation;   /* or GPU_UNKNOWN */
    gint64 bytes;         /* of a copy or a fill, or GPU_UNKNOWN */
} GpuOperation;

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
    return task->kind == GPU_KERNEL && kernel_is_collective(task->kernel.short_name ?: "");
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

/* Every CudaCall, in order of start. */
const Array *report_cuda_calls(Report *report);
/* The call with that correlation id in the process of `global_id`, or NULL. */
const CudaCall *report_cuda_call(Report *report, gint64 global_id, gint64 correlation);
/* Every GpuOperation, in order of start. */
const Array *report_gpu_operations(Report *report);

const char *gpu_operation_table(GpuOperationKind kind);
const char *gpu_copy_name(Report *report, gint64 copy_kind);
#define GPU_FILL_NAME "[CUDA memset]"
