/* CUDA calls, and the operations that they ran on a GPU. Names are interned. */
#pragma once

#include "report/reader.h"

enum {
    /* Nsight repeats a call that has a backtrace as a second row of this eventClass. */
    EVENT_CLASS_CUDA_BACKTRACE = 67,
    /* In place of a number that the file does not give. */
    GPU_UNKNOWN = -1,
};

/* A trace holds millions of these and of GpuOperation, so numbers are no wider than CUPTI's. */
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

/* Shared by all the launches that agree in it. */
typedef struct {
    const char *mangled_name; /* NULL if the file has none */
    guint32 grid[3], block[3];
    guint32 registers, static_shared_bytes, dynamic_shared_bytes;
} KernelConfig;

typedef struct {
    gint64 start, end;
    gint64 process;
    const CudaCall *call; /* NULL if it is not in the file */
    const char *name;     /* the kernel's full name, or "[CUDA memcpy Host-to-Device]" */
    guint32 context, stream;
    gint64 correlation : 33; /* CUPTI's 32 bits, or GPU_UNKNOWN */
    gint64 green_context : 19;
    guint64 device : 10;
    guint64 kind : 2; /* a GpuOperationKind */
    union {
        struct {
            const char *short_name;
            const KernelConfig *config;
        } kernel;
        struct {
            gint64 bytes;
            gint16 copy_kind;        /* ENUM_CUDA_MEMCPY_OPER */
            gint16 source_kind;      /* ENUM_CUDA_MEM_KIND */
            gint16 destination_kind; /* the same; a fill has only this one */
        } memory;
    };
} GpuOperation;

/* Every CudaCall, in order of start. */
const GArray *report_cuda_calls(Report *report);
/* The call with that correlation id in the process of `global_id`, or NULL. */
const CudaCall *report_cuda_call(Report *report, gint64 global_id, gint64 correlation);
/* Every GpuOperation, in order of start. An id too wide for its member fails the report. */
const GArray *report_gpu_operations(Report *report);

const char *gpu_operation_table(GpuOperationKind kind);
/* cudaMalloc for cudaMalloc_v3020. The driver's _v2 is part of its names, and stays. */
const char *cuda_function_name(Report *report, const char *recorded_name);
const char *gpu_copy_name(Report *report, gint64 copy_kind);
#define GPU_FILL_NAME "[CUDA memset]"
