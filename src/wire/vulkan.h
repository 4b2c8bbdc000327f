/* What the Vulkan layer writes. Objects are named by their handles, and commands by number. */
#pragma once

#include "wire/apis.h"

enum {
    VULKAN_MAX_TEXT_BYTES = 1024, /* of a label or an object's name */
};

/* Unless said otherwise, a header's `value` is a command. */
enum {
    /* Precedes a thread's other records. value: how many; the names follow, each with its NUL. */
    VULKAN_RECORD_COMMAND_NAMES = API_RECORD_FIRST_OWN,
    VULKAN_RECORD_CALL,     /* VulkanCallRecord */
    VULKAN_RECORD_SUBMIT,   /* VulkanSubmitRecord */
    VULKAN_RECORD_PRESENT,  /* VulkanCallRecord, beside the call's own. Its object is the surface */
    VULKAN_RECORD_FEEDBACK, /* VulkanFeedbackRecord, on the thread's last call */
    /* A text follows each of these. */
    VULKAN_RECORD_CPU_RANGE, /* VulkanCpuRangeRecord */
    VULKAN_RECORD_GPU_RANGE, /* VulkanGpuRangeRecord. time: when its submit began */
    VULKAN_RECORD_GPU_WORK,  /* the same, for command buffers */
    VULKAN_RECORD_QUEUE,     /* VulkanQueueRecord. value: 1 if the text is a name, 0 if a kind */
    VULKAN_RECORD_GAP,       /* a header alone. value: a VulkanGap */
};

typedef struct {
    RecordHeader header;
    uint64_t end;
    uint64_t object;
} VulkanCallRecord;

typedef struct {
    VulkanCallRecord call;
    uint32_t correlation;
    uint32_t buffer_count;
    uint32_t can_be_timed;
} VulkanSubmitRecord;

typedef struct {
    RecordHeader header;
    uint64_t duration;
    uint32_t flags;
    uint32_t is_stage; /* of the last pipeline */
} VulkanFeedbackRecord;

typedef struct {
    VulkanCallRecord span;
    uint64_t color; /* ARGB, or 0 for none */
} VulkanCpuRangeRecord;

typedef struct {
    RecordHeader header;
    int64_t start, end; /* nanoseconds of CLOCK_MONOTONIC_RAW */
    uint64_t queue;
    uint32_t gpu;
    uint32_t correlation;
    uint32_t tid; /* of the submit */
    uint32_t color;
    uint64_t buffer_count;
} VulkanGpuRangeRecord;

typedef struct {
    RecordHeader header;
    uint64_t queue;
    uint64_t gpu;
    char device_name[256];
} VulkanQueueRecord;

/* Ways in which the trace is less than it could be. */
typedef enum {
    VULKAN_GAP_ESTIMATED_CLOCK,
    VULKAN_GAP_NO_FEEDBACK,
    VULKAN_GAP_UNTIMED_RANGE,
    VULKAN_GAP_COUNT,
} VulkanGap;
