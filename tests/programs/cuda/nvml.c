/*
 * A stand-in for NVML with two GPUs. The second is busy at its power cap, and lacks NVLink and an
 * instant power. Once each has been read four times beside a file called "running", it makes the
 * file $STAND_IN_WAS_READ.
 */
#include <nvml.h>
#include <stdint.h>

#include "../support.h"

static _Atomic int readings[2];

static int number_of(nvmlDevice_t gpu)
{
    return (int)(uintptr_t)gpu - 1;
}

nvmlReturn_t nvmlInit_v2(void)
{
    return getenv("STAND_IN_NO_DRIVER") ? NVML_ERROR_DRIVER_NOT_LOADED : NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return "Driver Not Loaded";
}

#define ANSWER(name, parameters, ...) \
    nvmlReturn_t nvmlDeviceGet##name parameters \
    { \
        __VA_ARGS__; \
        return NVML_SUCCESS; \
    }
ANSWER(Count_v2, (unsigned *count), *count = 2)
ANSWER(HandleByIndex_v2, (unsigned index, nvmlDevice_t *gpu), *gpu = (void *)(index + 1UL))
ANSWER(Name, (nvmlDevice_t gpu, char *name, unsigned size), snprintf(name, size, "Stand-in GPU"))
ANSWER(UUID, (nvmlDevice_t gpu, char *uuid, unsigned size),
       snprintf(uuid, size, "GPU-%d234-abcd", number_of(gpu)))
ANSWER(UtilizationRates, (nvmlDevice_t gpu, nvmlUtilization_t *rates),
       *rates = (nvmlUtilization_t){.gpu = 80 + number_of(gpu), .memory = 30})
ANSWER(MemoryInfo_v2, (nvmlDevice_t gpu, nvmlMemory_v2_t *memory),
       memory->used = memory->version == nvmlMemory_v2 ? 5000000000 : 0)
ANSWER(PowerUsage, (nvmlDevice_t gpu, unsigned *power), *power = 699500)
ANSWER(EnforcedPowerLimit, (nvmlDevice_t gpu, unsigned *limit), *limit = 700000)
ANSWER(Temperature, (nvmlDevice_t gpu, nvmlTemperatureSensors_t sensor, unsigned *celsius),
       *celsius = sensor == NVML_TEMPERATURE_GPU ? 61 : 0)
ANSWER(ClockInfo, (nvmlDevice_t gpu, nvmlClockType_t clock, unsigned *megahertz),
       *megahertz = clock == NVML_CLOCK_SM    ? 1980
                    : clock == NVML_CLOCK_MEM ? 2619
                                              : 0)
/* The name that drivers before 535 have. */
ANSWER(CurrentClocksThrottleReasons, (nvmlDevice_t gpu, unsigned long long *reasons),
       *reasons = number_of(gpu) ? nvmlClocksEventReasonSwPowerCap : nvmlClocksEventReasonGpuIdle)

/* This is what weft reads least often. */
nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t gpu, nvmlPcieUtilCounter_t counter,
                                         unsigned *rate)
{
    *rate = counter == NVML_PCIE_UTIL_RX_BYTES ? 7000 : 3000;
    const char *path = getenv("STAND_IN_WAS_READ");
    if (path && counter == NVML_PCIE_UTIL_RX_BYTES && access("running", F_OK) == 0 &&
        ++readings[number_of(gpu)] >= 4 && readings[!number_of(gpu)] >= 4) {
        fclose(fopen(path, "w"));
        while (getenv("STAND_IN_HANGS"))
            pause();
    }
    return NVML_SUCCESS;
}

/* NVLink receives a KiB every microsecond, and sends nothing. */
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t gpu, int count, nvmlFieldValue_t *fields)
{
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        field->nvmlReturn = number_of(gpu) ? NVML_ERROR_NOT_SUPPORTED : NVML_SUCCESS;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->value.ullVal = -1;
        if (field->fieldId == NVML_FI_DEV_POWER_INSTANT) {
            field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
            field->value.uiVal = 250500;
        } else if (field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX && !~field->scopeId) {
            field->value.ullVal = seconds_on(CLOCK_MONOTONIC_RAW) * 1e6;
        } else {
            CHECK(field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX);
            field->value.ullVal = 9;
        }
    }
    return NVML_SUCCESS;
}
