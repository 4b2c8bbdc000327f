#include "record/sources/gpu/nvml.h"

#include <dlfcn.h>

#include "base/error.h"
#include "base/threads.h"

/* NVML's own values and structs. The tests' stand-in is compiled with its header. */
enum {
    NVML_SUCCESS = 0,
    CLOCK_SM = 1,
    CLOCK_MEMORY = 2,
    SENSOR_DIE = 0,
    PCIE_SENT = 0,
    PCIE_RECEIVED = 1,
    FIELD_NVLINK_SENT_KIB = 138,
    FIELD_NVLINK_RECEIVED_KIB = 139,
    FIELD_POWER_INSTANT = 186,
    VALUE_UNSIGNED_INT = 1,
    VALUE_UNSIGNED_LONG_LONG = 3,

    REASON_CLOCK_SETTING = 0x2 | 0x10 | 0x100,
    REASON_POWER_CAP = 0x4,
    REASON_HARDWARE = 0x8,
    REASON_THERMAL = 0x20,
    REASON_HARDWARE_THERMAL = 0x40,
    REASON_POWER_BRAKE = 0x80,
};

typedef struct {
    guint version;
    guint64 total, reserved, free, used;
} Memory;

typedef struct {
    guint id, scope;
    gint64 timestamp, latency;
    int type, result;
    guint64 value;
} Field;

/* Each reading of PCIe watches the link for 20 ms. */
#define PCIE_INTERVAL (95 * MILLISECOND)

/* F(name after "nvml", parameters). A driver may lack any of the second list. */
/* clang-format off */
#define REQUIRED_FUNCTIONS(F) \
    F(Init_v2, (void)) \
    F(DeviceGetCount_v2, (guint *count)) \
    F(DeviceGetHandleByIndex_v2, (guint index, void **gpu)) \
    F(DeviceGetName, (void *gpu, char *name, guint size)) \
    F(DeviceGetUUID, (void *gpu, char *uuid, guint size))
#define OPTIONAL_FUNCTIONS(F) \
    F(DeviceGetUtilizationRates, (void *gpu, guint *of_gpu_and_memory)) \
    F(DeviceGetMemoryInfo_v2, (void *gpu, Memory *memory)) \
    F(DeviceGetPowerUsage, (void *gpu, guint *milliwatts)) \
    F(DeviceGetEnforcedPowerLimit, (void *gpu, guint *milliwatts)) \
    F(DeviceGetTemperature, (void *gpu, int sensor, guint *celsius)) \
    F(DeviceGetClockInfo, (void *gpu, int clock, guint *megahertz)) \
    F(DeviceGetPcieThroughput, (void *gpu, int direction, guint *kilobytes_a_second)) \
    F(DeviceGetFieldValues, (void *gpu, int count, Field *fields)) \
    F(DeviceGetCurrentClocksEventReasons, (void *gpu, guint64 *reasons)) \
    F(DeviceGetCurrentClocksThrottleReasons, (void *gpu, guint64 *reasons))
/* clang-format on */

#define MEMBER(name, parameters) int(*name) parameters;
static struct {
    REQUIRED_FUNCTIONS(MEMBER)
    OPTIONAL_FUNCTIONS(MEMBER)
} nvml;

#define WORKS(function, ...) (nvml.function && nvml.function(__VA_ARGS__) == NVML_SUCCESS)

static gboolean start_library(GError **error)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library)
        return fail_with(error, "NVML, which comes with NVIDIA's driver, cannot be loaded: %s",
                         dlerror());
    const char *(*describe)(int) = dlsym(library, "nvmlErrorString");
    gboolean is_complete = describe != NULL;
#define TAKE(name, parameters) nvml.name = dlsym(library, "nvml" #name);
#define REQUIRE(name, parameters) is_complete &= nvml.name != NULL;
    REQUIRED_FUNCTIONS(TAKE)
    OPTIONAL_FUNCTIONS(TAKE)
    REQUIRED_FUNCTIONS(REQUIRE)
    if (!is_complete)
        return fail_with(error, "libnvidia-ml.so.1 is not an NVML that weft knows");
    int result = nvml.Init_v2();
    return result == NVML_SUCCESS || fail_with(error, "NVML did not start: %s", describe(result));
}

Array *nvml_open(GError **error)
{
    if (!start_library(error))
        return NULL;
    Array *gpus = array_new(sizeof(NvmlGpu));
    guint count = 0;
    nvml.DeviceGetCount_v2(&count);
    for (guint number = 0; number < count && number <= GPU_METRIC_MAX_GPU; number++) {
        NvmlGpu gpu = {number};
        /* A container may be denied some of them. */
        if (nvml.DeviceGetHandleByIndex_v2(number, &gpu.handle) != NVML_SUCCESS)
            continue;
        nvml.DeviceGetName(gpu.handle, gpu.name, sizeof gpu.name - 1);
        nvml.DeviceGetUUID(gpu.handle, gpu.uuid, sizeof gpu.uuid - 1);
        array_add(gpus, gpu);
    }
    return gpus;
}

static void set(GpuReading *reading, GpuMetricId metric, gint64 value)
{
    reading->present |= 1U << metric;
    reading->values[metric] = value;
}

static void read_throttling(const NvmlGpu *gpu, GpuReading *reading)
{
    guint64 reasons = 0;
    if (!WORKS(DeviceGetCurrentClocksEventReasons, gpu->handle, &reasons) &&
        !WORKS(DeviceGetCurrentClocksThrottleReasons, gpu->handle, &reasons))
        return;
    /* The hardware's two named causes set its general bit too. */
    if (reasons & (REASON_HARDWARE_THERMAL | REASON_POWER_BRAKE))
        reasons &= ~(guint64)REASON_HARDWARE;
    set(reading, GPU_METRIC_POWER_CAP, reasons & REASON_POWER_CAP ? 100 : 0);
    set(reading, GPU_METRIC_THERMAL,
        reasons & (REASON_THERMAL | REASON_HARDWARE_THERMAL) ? 100 : 0);
    set(reading, GPU_METRIC_POWER_BRAKE, reasons & REASON_POWER_BRAKE ? 100 : 0);
    set(reading, GPU_METRIC_HARDWARE_SLOWDOWN, reasons & REASON_HARDWARE ? 100 : 0);
    set(reading, GPU_METRIC_CLOCK_SETTING, reasons & REASON_CLOCK_SETTING ? 100 : 0);
}

/* -1 if the GPU does not have it. */
static gint64 value_of(const Field *field)
{
    if (field->result != NVML_SUCCESS || field->type < VALUE_UNSIGNED_INT ||
        field->type > VALUE_UNSIGNED_LONG_LONG)
        return -1;
    return field->type == VALUE_UNSIGNED_INT ? (guint32)field->value : (gint64)field->value;
}

static void read_fields(NvmlGpu *gpu, GpuReading *reading)
{
    const guint all_links = G_MAXUINT;
    Field fields[] = {{FIELD_NVLINK_RECEIVED_KIB, all_links},
                      {FIELD_NVLINK_SENT_KIB, all_links},
                      {FIELD_POWER_INSTANT}};
    if (!WORKS(DeviceGetFieldValues, gpu->handle, G_N_ELEMENTS(fields), fields))
        return;
    double seconds = (double)(reading->time - gpu->link_time) / SECOND;
    for (int i = 0; i < 2; i++) {
        gint64 total = value_of(&fields[i]), before = gpu->link_kib[i];
        if (gpu->link_time && before >= 0 && total >= before && seconds > 0)
            set(reading, GPU_METRIC_NVLINK_RX + i,
                (gint64)MIN((double)(total - before) * 1024 / seconds, 1e18));
        gpu->link_kib[i] = total;
    }
    gpu->link_time = reading->time;
    if (value_of(&fields[2]) >= 0)
        set(reading, GPU_METRIC_POWER, value_of(&fields[2]));
}

GpuReading nvml_read(NvmlGpu *gpu, gint64 now)
{
    GpuReading reading = {now};
    guint value = 0, utilization[2] = {0};
    read_fields(gpu, &reading);
    read_throttling(gpu, &reading);
    if (WORKS(DeviceGetClockInfo, gpu->handle, CLOCK_SM, &value))
        set(&reading, GPU_METRIC_SM_CLOCK, (gint64)value * 1000000);
    if (WORKS(DeviceGetClockInfo, gpu->handle, CLOCK_MEMORY, &value))
        set(&reading, GPU_METRIC_MEMORY_CLOCK, (gint64)value * 1000000);
    if (WORKS(DeviceGetUtilizationRates, gpu->handle, utilization)) {
        set(&reading, GPU_METRIC_UTILIZATION, utilization[0]);
        set(&reading, GPU_METRIC_MEMORY_UTILIZATION, utilization[1]);
    }
    Memory memory = {.version = sizeof memory | 2 << 24};
    if (WORKS(DeviceGetMemoryInfo_v2, gpu->handle, &memory))
        set(&reading, GPU_METRIC_MEMORY_USED, (gint64)memory.used);
    /* On recent GPUs, this one is the mean of the last second. */
    if (!(reading.present >> GPU_METRIC_POWER & 1) &&
        WORKS(DeviceGetPowerUsage, gpu->handle, &value))
        set(&reading, GPU_METRIC_POWER, value);
    if (WORKS(DeviceGetEnforcedPowerLimit, gpu->handle, &value))
        set(&reading, GPU_METRIC_POWER_LIMIT, value);
    if (WORKS(DeviceGetTemperature, gpu->handle, SENSOR_DIE, &value))
        set(&reading, GPU_METRIC_TEMPERATURE, value);
    if (gpu->pcie_time && now - gpu->pcie_time < PCIE_INTERVAL)
        return reading;
    gpu->pcie_time = now;
    if (WORKS(DeviceGetPcieThroughput, gpu->handle, PCIE_RECEIVED, &value))
        set(&reading, GPU_METRIC_PCIE_RX, (gint64)value * 1000);
    if (WORKS(DeviceGetPcieThroughput, gpu->handle, PCIE_SENT, &value))
        set(&reading, GPU_METRIC_PCIE_TX, (gint64)value * 1000);
    return reading;
}
