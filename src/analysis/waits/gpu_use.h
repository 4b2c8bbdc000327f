/* How busy the GPUs were, and what the host did while they were idle. */
#pragma once

#include "analysis/waits/names.h"

/* What the thread that launched a GPU's next operation was doing. */
typedef enum {
    HOST_COMPUTING,
    HOST_LAUNCHING,
    HOST_COPYING,
    HOST_SYNCHRONIZING,
    HOST_ALLOCATING,
    HOST_IN_CUDA, /* any other call */
    HOST_LOADING,
    HOST_IN_OS,
    HOST_COMMUNICATING,
    HOST_WAITING,
    HOST_WITHOUT_CPU,
    HOST_IN_PROFILER,
    HOST_AHEAD, /* it had launched that operation already */
    HOST_UNKNOWN,
    HOST_ACTIVITY_COUNT,
} HostActivity;

HostActivity activity_of_cuda_call(const char *function);

typedef struct {
    gint64 time;
    HostActivity activity;
    const char *name;  /* the call or function that has most of it, or NULL */
    const char *range; /* likewise */
    TimeWindow longest;
} IdleShare;

typedef enum {
    IDLE_BEFORE, /* a GPU's first operation */
    IDLE_BETWEEN,
    IDLE_AFTER,
    IDLE_PHASE_COUNT,
} IdlePhase;

/* One process's use of one GPU. */
typedef struct {
    gint64 process, device;
    gint64 busy;
} GpuBusy;

/* Times are the mean over `gpus`, and those of `busy` and `idle` add up to the window's. */
typedef struct {
    Array *gpus; /* GpuBusy, the least busy first */
    gint64 busy;
    /* Parts of `busy`. In the second, no other kernels ran. */
    gint64 in_kernels, in_collectives;
    TimeWindow longest_kernel, longest_copy;
    gint64 idle[IDLE_PHASE_COUNT];
    IdleShare shares[IDLE_PHASE_COUNT][HOST_ACTIVITY_COUNT]; /* the largest first */
    gboolean sees_cpu; /* whether the host's time outside calls is known to be computing */
} GpuUse;

/* The time in which only copies and fills ran. */
static inline gint64 gpu_use_copying(const GpuUse *use)
{
    return use->busy - use->in_kernels - use->in_collectives;
}

/* NULL if no GPU did any work in `window`, or if some of their work was not recorded. */
GpuUse *gpu_use_in(const Waits *waits, TimeWindow window);
void gpu_use_free(GpuUse *use);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GpuUse, gpu_use_free)
