/* Reads GPUs through NVML, the library behind nvidia-smi, which comes with the driver. */
#pragma once

#include "base/containers/array.h"
#include "report/gpu_metrics.h"

typedef struct {
    guint number; /* as nvidia-smi gives it */
    char name[96], uuid[96];
    void *handle;
    /* For rates. */
    gint64 pcie_time, link_time, link_kib[2];
} NvmlGpu;

typedef struct {
    gint64 time;
    guint32 present; /* a bit for each GpuMetricId */
    gint64 values[GPU_METRIC_COUNT];
} GpuReading;

/* Every NvmlGpu of this machine, or NULL. The library stays loaded. */
Array *nvml_open(GError **error);
/* It may block. One thread for each GPU may call it. `now` is in nanoseconds. */
GpuReading nvml_read(NvmlGpu *gpu, gint64 now);
