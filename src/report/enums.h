/* The values of the schema's enumerations, for writing ENUM_ tables and for files that lack them.
 */
#pragma once

#include <glib.h>

enum {
    EVENT_CLASS_OS_CALL = 27,
    EVENT_CLASS_OS_CALL_UNFINISHED = 31,
};

enum {
    EVENT_CLASS_OPENGL_CALL = 2,
    EVENT_CLASS_OPENGL_WORKLOAD = 5,
    EVENT_CLASS_DX12_CALL = 41,
    EVENT_CLASS_DX12_WORKLOAD = 42,
    EVENT_CLASS_VULKAN_CALL = 53,
    EVENT_CLASS_VULKAN_WORKLOAD = 54,
    EVENT_CLASS_DX12_MARKER = 65,
    EVENT_CLASS_VULKAN_MARKER = 66,
};

/* KHR_DEBUG_EVENTS has classes of its own. */
enum {
    KHR_DEBUG_CPU_RANGE = 62,
    KHR_DEBUG_GPU_RANGE = 63,
};

typedef enum {
    NVTX_EVENT_CATEGORY = 33,
    NVTX_EVENT_MARK = 34,
    NVTX_EVENT_THREAD_NAME = 39,
    NVTX_EVENT_PUSH_POP = 59,
    NVTX_EVENT_START_END = 60,
    NVTX_EVENT_DOMAIN_CREATE = 75,
    NVTX_EVENT_DOMAIN_DESTROY = 76,
} NvtxEventType;

typedef enum {
    THREAD_STATE_UNKNOWN = 0,
    THREAD_STATE_RUNNING = 1, /* on leaving a CPU: preempted */
    THREAD_STATE_TERMINATED = 5,
    THREAD_STATE_WAITING = 7,
} ThreadState;

typedef enum {
    SEVERITY_INFO = 1,
    SEVERITY_WARNING = 2,
    SEVERITY_ERROR = 3,
} Severity;

typedef enum {
    FILE_ACCESS_OPEN = 1,
    FILE_ACCESS_CLOSE = 2,
    FILE_ACCESS_READ = 3,
    FILE_ACCESS_WRITE = 4,
    FILE_ACCESS_METADATA = 6,
} FileAccessType;

typedef struct {
    gint64 id;
    const char *name;
    const char *label;
} EnumValue;

typedef struct {
    const char *name;
    const EnumValue *values;
    size_t value_count;
} EnumTable;

/* Ends with an empty entry. */
extern const EnumTable enum_tables[];

/* The built-in label of `id` in the table called `table_name`, or NULL. */
const char *enum_label(const char *table_name, gint64 id);
