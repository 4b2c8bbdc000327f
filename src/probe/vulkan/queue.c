#include "probe/vulkan/queue.h"

#include "probe/graphics/text.h"
#include "probe/vulkan/hooks.h"

enum {
    /* Of VK_KHR_internally_synchronized_queues, which older headers lack. */
    INTERNALLY_SYNCHRONIZED = 1 << 2,
};

Queue *queue_of(const Device *device, VkQueue handle)
{
    Queue *queue = device->queues;
    while (queue && queue->handle != handle)
        queue = queue->older;
    return queue;
}

static const char *kind_of(VkQueueFlags flags)
{
    if (flags & VK_QUEUE_GRAPHICS_BIT)
        return "Graphics";
    return flags & VK_QUEUE_COMPUTE_BIT    ? "Compute"
           : flags & VK_QUEUE_TRANSFER_BIT ? "Transfer"
                                           : "Other";
}

void queue_announce(const Queue *queue, const char *name)
{
    if (!queue)
        return;
    bool is_named = name && *name;
    VulkanQueueRecord record = {HEADER(VULKAN_RECORD_QUEUE, is_named, source_begin()),
                                HANDLE_BITS(queue->handle), queue->device->gpu};
    arch_copy(record.device_name, queue->device->name, sizeof record.device_name);
    char text[VULKAN_MAX_TEXT_BYTES + 1];
    copy_text(text, sizeof text, is_named ? name : kind_of(queue->family->flags), SIZE_MAX);
    records_write(&record.header, sizeof record, text);
}

/* NULL if it was known. */
static Queue *add_queue(Device *device, VkQueue handle, uint32_t family_index)
{
    HOLD(&device->lock);
    Queue *queue = handle && !queue_of(device, handle) ? HEAP_NEW(Queue) : NULL;
    if (!queue)
        return NULL;
    queue->older = device->queues;
    queue->device = device;
    queue->handle = handle;
    queue->family_index = family_index;
    queue->family = device_family(device, family_index);
    queue->clock = gpu_clock_new(device->tick_ns, queue->family->timestamp_bits);
    queue->estimated_clock = queue->clock;
    device->queues = queue;
    return queue;
}

void hook_vkGetDeviceQueue(VkDevice handle, uint32_t family, uint32_t index, VkQueue *queue)
{
    traced_vkGetDeviceQueue(handle, family, index, queue);
    queue_announce(add_queue(device_of(handle), *queue, family), NULL);
}

void hook_vkGetDeviceQueue2(VkDevice handle, const VkDeviceQueueInfo2 *info, VkQueue *queue)
{
    traced_vkGetDeviceQueue2(handle, info, queue);
    queue_announce(add_queue(device_of(handle), *queue, info->queueFamilyIndex), NULL);
    Queue *known = queue_of(device_of(handle), *queue);
    if (known && info->flags & INTERNALLY_SYNCHRONIZED)
        known->is_shared = true;
}

/* The first type that has `wanted` and no unusual property, or -1. */
static int memory_type(const Device *device, uint32_t allowed, VkMemoryPropertyFlags wanted)
{
    const VkMemoryPropertyFlags harmless =
        VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++) {
        VkMemoryPropertyFlags flags = device->memory.memoryTypes[i].propertyFlags;
        if (allowed >> i & 1 && (flags & wanted) == wanted && !(flags & ~(wanted | harmless)))
            return i;
    }
    return -1;
}

static void *map_result_buffer(Queue *queue)
{
    const NextFunctions *next = NEXT_OF(queue->device);
    VkDevice device = queue->device->handle;
    VkBufferCreateInfo buffer_info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                      .size = RESULT_SLOTS * sizeof *queue->results,
                                      .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer;
    if (next->vkCreateBuffer(device, &buffer_info, NULL, &buffer) != VK_SUCCESS)
        return NULL;
    queue->result_buffer = buffer;

    VkMemoryRequirements needs;
    next->vkGetBufferMemoryRequirements(device, buffer, &needs);
    const VkMemoryPropertyFlags shared =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    int type = memory_type(queue->device, needs.memoryTypeBits,
                           shared | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
    type = type < 0 ? memory_type(queue->device, needs.memoryTypeBits, shared) : type;
    VkMemoryAllocateInfo memory_info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                        type};
    VkDeviceMemory memory;
    if (type < 0 || next->vkAllocateMemory(device, &memory_info, NULL, &memory) != VK_SUCCESS)
        return NULL;
    queue->result_memory = memory;

    void *address;
    bool is_mapped = next->vkBindBufferMemory(device, buffer, memory, 0) == VK_SUCCESS &&
                     next->vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &address) == VK_SUCCESS;
    return is_mapped ? address : NULL;
}

bool queue_prepare(Queue *queue)
{
    if (queue->family->timing == TIMING_NONE || queue->is_broken)
        return false;
    if (queue->pool)
        return true;
    VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                    VK_COMMAND_POOL_CREATE_TRANSIENT_BIT |
                                        VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                    queue->family_index};
    VkCommandPool pool;
    if (NEXT_OF(queue->device)->vkCreateCommandPool(queue->device->handle, &info, NULL, &pool) !=
        VK_SUCCESS)
        return false;
    queue->pool = pool;
    queue->results = queue->family->timing == TIMING_BY_QUEUE
                         ? map_result_buffer(queue)
                         : heap_allocate(RESULT_SLOTS * sizeof *queue->results);
    return true;
}

Submission *submission_take(Queue *queue)
{
    HOLD(&queue->device->lock);
    Submission *submission = queue->spare ?: HEAP_NEW(Submission);
    if (!submission)
        return NULL;
    queue->spare = submission;
    submission->marks = submission->marks ?: marks_new();
    if (!submission->marks)
        return NULL;
    queue->spare = submission->next;
    submission->next = NULL;
    return submission;
}

void submission_enqueue(Queue *queue, Submission *submission)
{
    submission->results_end = queue->results_taken;
    HOLD(&queue->device->lock);
    *(queue->oldest ? &queue->newest->next : &queue->oldest) = submission;
    queue->newest = submission;
}

void submission_recycle(Queue *queue, Submission *submission)
{
    marks_reset(queue->device, submission->marks);
    submission->is_fenced = false;
    submission->own_buffers_used = 0;
    submission->results = NULL;
    HOLD(&queue->device->lock);
    submission->next = queue->spare;
    queue->spare = submission;
}

void queue_mark(Queue *queue, Mark mark, const char *text)
{
    bool is_timed = queue->family->timing != TIMING_NONE && !queue->is_broken;
    Submission *submission = is_timed ? submission_take(queue) : NULL;
    if (!submission)
        return;
    marks_add(submission->marks, mark, text);
    submission_enqueue(queue, submission);
    queue_collect(queue);
}

static void destroy_submissions(Device *device, Submission *submission)
{
    for (Submission *next; submission; submission = next) {
        next = submission->next;
        NEXT_OF(device)->vkDestroyFence(device->handle, submission->fence, NULL);
        marks_release(device, submission->marks);
        vector_clear(&submission->own_buffers);
        HEAP_FREE(submission);
    }
}

void queues_destroy(Device *device)
{
    device_collect_all(device);
    for (Queue *queue = device->queues, *older; queue; queue = older) {
        older = queue->older;
        destroy_submissions(device, queue->oldest);
        destroy_submissions(device, queue->spare);
        NEXT_OF(device)->vkDestroyCommandPool(device->handle, queue->pool, NULL);
        NEXT_OF(device)->vkDestroyBuffer(device->handle, queue->result_buffer, NULL);
        NEXT_OF(device)->vkFreeMemory(device->handle, queue->result_memory, NULL);
        if (queue->family->timing == TIMING_BY_HOST)
            heap_free(queue->results, RESULT_SLOTS * sizeof *queue->results);
        vector_clear(&queue->batches);
        vector_clear(&queue->batch_buffers);
        vector_clear(&queue->device_masks);
        ranges_clear(&queue->cpu_labels);
        ranges_clear(&queue->work);
        ranges_clear(&queue->passes);
        ranges_clear(&queue->labels);
        ranges_clear(&queue->queue_labels);
        HEAP_FREE(queue);
    }
    device->queues = NULL;
}
