/*
 * What the layer knows of each instance and device.
 *
 * Locks are taken in this order: the list of devices or a queue's `using`, a queue's `collecting`,
 * a device's, the heap's. What Vulkan makes the program keep to one thread at a time, such as
 * recording a command buffer or submitting to a queue, needs none.
 */
#pragma once

#include "probe/vulkan/commands.h"
#include "probe/vulkan/heap.h"

/* A dispatchable object begins with a pointer that all of its instance or device share. */
typedef struct Dispatch {
    void *_Atomic key; /* NULL once it is destroyed. Entries are reused, and never freed */
    struct Dispatch *older;
    NextFunctions next;
} Dispatch;

typedef struct {
    Dispatch *_Atomic newest;
    Lock lock; /* for changing it */
} DispatchList;

extern DispatchList instances, devices;

PROBE_INLINE void *dispatch_key(const void *object)
{
    return *(void *const *)object;
}

PROBE_INLINE Dispatch *dispatch_of(DispatchList *list, const void *object)
{
    void *key = dispatch_key(object);
    Dispatch *entry = atomic_load_explicit(&list->newest, memory_order_acquire);
    while (unlikely(atomic_load_explicit(&entry->key, memory_order_acquire) != key))
        entry = entry->older;
    return entry;
}

/* A zeroed entry of `size` bytes, or NULL. Setting its key publishes it or gives it back. */
void *dispatch_claim(DispatchList *list, size_t size);

typedef struct {
    Dispatch dispatch;
    VkInstance handle;
    uint32_t api_version;
    /* Use it only while creating the instance: later it returns the top layer's functions. */
    PFN_vkGetInstanceProcAddr get_next;
    PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT list_clocks_khr; /* older headers lack it */
} Instance;

typedef enum {
    TIMING_NONE,
    TIMING_BY_HOST,  /* the queue can write a timestamp, but neither reset nor copy one */
    TIMING_BY_QUEUE, /* it does all three */
} Timing;

typedef struct {
    Timing timing;
    uint32_t timestamp_bits;
    uint32_t queue_count; /* that the program created */
    VkQueueFlags flags;
} QueueFamily;

enum {
    MAX_QUEUE_FAMILIES = 32, /* later ones are not timed */
    WAITING_MARK_BUCKETS = 256,
};

typedef struct {
    Dispatch dispatch;
    VkDevice handle;
    PFN_vkGetDeviceProcAddr get_next;
    PFN_vkSetDeviceLoaderData set_loader_data;
    uint32_t pid; /* a child of fork must leave its parent's devices alone */

    uint32_t gpu;
    char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    double tick_ns;
    VkPhysicalDeviceMemoryProperties memory;
    QueueFamily families[MAX_QUEUE_FAMILIES];
    PFN_vkGetCalibratedTimestampsEXT read_clock; /* may be NULL */
    PFN_vkResetQueryPool reset_queries;          /* for TIMING_BY_HOST */
    bool gives_feedback;

    /* In a multiview render pass, a timestamp takes a query for each view. */
    _Atomic uint32_t most_views;
    /* By the hash of its handle, how many command buffers have marks that wait for a timestamp. */
    _Atomic uint32_t waiting_marks[WAITING_MARK_BUCKETS];
    struct Queue *_Atomic queues; /* only added to */

    Lock lock; /* guards the rest */
    HandleMap command_pools, command_buffers, pass_names, swapchains;
    Vector query_pools, free_query_blocks;
} Device;

PROBE_INLINE Instance *instance_of(const void *object)
{
    return (Instance *)dispatch_of(&instances, object);
}

PROBE_INLINE Device *device_of(const void *object)
{
    return (Device *)dispatch_of(&devices, object);
}

#define NEXT_OF(owner) (&(owner)->dispatch.next)
#define HANDLE_BITS(handle) ((uint64_t)(handle))

static inline const QueueFamily *device_family(const Device *device, uint32_t index)
{
    static const QueueFamily untimed;
    return index < MAX_QUEUE_FAMILIES ? &device->families[index] : &untimed;
}
