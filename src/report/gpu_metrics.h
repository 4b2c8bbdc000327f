/* The rows of GPU_METRICS that weft writes, and how a typeId names a GPU. */
#pragma once

#include "report/schema.h"

/* M(NAME, metricName). A metricId is a position in this list, so add only to its end. */
/* clang-format off */
#define ALL_GPU_METRICS(M) \
    M(UTILIZATION, "GPU Utilization [%]") \
    M(MEMORY_UTILIZATION, "Memory Utilization [%]") \
    M(MEMORY_USED, "Memory Used [B]") \
    M(POWER, "Power [mW]") \
    M(POWER_LIMIT, "Power Limit [mW]") \
    M(TEMPERATURE, "Temperature [C]") \
    M(SM_CLOCK, "SM Clock [Hz]") \
    M(MEMORY_CLOCK, "Memory Clock [Hz]") \
    M(PCIE_RX, "PCIe RX [B/s]") \
    M(PCIE_TX, "PCIe TX [B/s]") \
    M(NVLINK_RX, "NVLink RX [B/s]") \
    M(NVLINK_TX, "NVLink TX [B/s]") \
    M(POWER_CAP, "Throttled by Power Cap [%]") \
    M(THERMAL, "Throttled by Temperature [%]") \
    M(POWER_BRAKE, "Throttled by Power Brake [%]") \
    M(HARDWARE_SLOWDOWN, "Throttled by Hardware [%]") \
    M(CLOCK_SETTING, "Held by Clock Setting [%]")
/* clang-format on */

#define GPU_METRIC_ID(name, text) GPU_METRIC_##name,
typedef enum {
    ALL_GPU_METRICS(GPU_METRIC_ID) GPU_METRIC_COUNT
} GpuMetricId;

static inline const char *gpu_metric_name(GpuMetricId id)
{
#define GPU_METRIC_TEXT(name, text) text,
    static const char *const names[] = {ALL_GPU_METRICS(GPU_METRIC_TEXT)};
    return names[id];
}

enum {
    GPU_METRIC_MAX_GPU = 0xff,
};

static inline gint64 gpu_of_metric_type(gint64 type)
{
    return type & GPU_METRIC_MAX_GPU;
}

/* As the GlobalId of a host. */
static inline gint64 host_of_metric_type(gint64 type)
{
    return (type & ~(GLOBAL_ID_THIS_HOST - 1)) ?: GLOBAL_ID_THIS_HOST;
}
