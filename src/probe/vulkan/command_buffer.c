#include "probe/vulkan/command_buffer.h"

#include "probe/vulkan/chain.h"
#include "probe/vulkan/hooks.h"

enum {
    MAX_STAMPS = 1 << 14, /* in one command buffer */
};

typedef struct {
    MapEntry entry;
    const QueueFamily *family;
    CommandBuffer *buffers;
} CommandPool;

CommandBuffer *command_buffer_of(Device *device, VkCommandBuffer handle)
{
    HOLD(&device->lock);
    CommandBuffer *buffer =
        (CommandBuffer *)map_find(&device->command_buffers, HANDLE_BITS(handle));
    return buffer && buffer->marks ? buffer : NULL;
}

static void count_as_waiting(CommandBuffer *buffer, bool is_waiting)
{
    if (buffer->is_counted != is_waiting)
        *waiting_marks_of(buffer->device, buffer->handle) += is_waiting ? 1 : -1;
    buffer->is_counted = is_waiting;
}

static void free_buffers(CommandBuffer *buffer)
{
    for (CommandBuffer *next; buffer; buffer = next) {
        next = buffer->next_in_pool;
        count_as_waiting(buffer, false);
        marks_release(buffer->device, buffer->marks);
        vector_clear(&buffer->name);
        ranges_clear(&buffer->labels);
        ranges_clear(&buffer->passes);
        HEAP_FREE(buffer);
    }
}

void command_buffers_forget(Device *device)
{
    map_take_all(&device->command_buffers);
    for (MapEntry *entry = map_take_all(&device->command_pools), *next; entry; entry = next) {
        next = entry->next;
        free_buffers(((CommandPool *)entry)->buffers);
        HEAP_FREE((CommandPool *)entry);
    }
}

VkResult hook_vkCreateCommandPool(VkDevice handle, const VkCommandPoolCreateInfo *info,
                                  const VkAllocationCallbacks *allocator, VkCommandPool *made)
{
    VkResult result = traced_vkCreateCommandPool(handle, info, allocator, made);
    CommandPool *pool = result == VK_SUCCESS ? HEAP_NEW(CommandPool) : NULL;
    if (!pool)
        return result;
    Device *device = device_of(handle);
    pool->entry.handle = HANDLE_BITS(*made);
    if (!(info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT))
        pool->family = device_family(device, info->queueFamilyIndex);
    HOLD(&device->lock);
    if (!map_insert(&device->command_pools, &pool->entry))
        HEAP_FREE(pool);
    return result;
}

/* Objects are forgotten before they are destroyed, after which their handles may be reused. */
static CommandPool *remove_pool(Device *device, VkCommandPool handle)
{
    HOLD(&device->lock);
    CommandPool *pool = (CommandPool *)map_remove(&device->command_pools, HANDLE_BITS(handle));
    for (CommandBuffer *buffer = pool ? pool->buffers : NULL; buffer; buffer = buffer->next_in_pool)
        map_remove(&device->command_buffers, buffer->entry.handle);
    return pool;
}

void hook_vkDestroyCommandPool(VkDevice handle, VkCommandPool destroyed,
                               const VkAllocationCallbacks *allocator)
{
    CommandPool *pool = remove_pool(device_of(handle), destroyed);
    if (pool)
        free_buffers(pool->buffers);
    HEAP_FREE(pool);
    traced_vkDestroyCommandPool(handle, destroyed, allocator);
}

VkResult hook_vkAllocateCommandBuffers(VkDevice handle, const VkCommandBufferAllocateInfo *info,
                                       VkCommandBuffer *made)
{
    VkResult result = traced_vkAllocateCommandBuffers(handle, info, made);
    Device *device = device_of(handle);
    HOLD(&device->lock);
    CommandPool *pool =
        (CommandPool *)map_find(&device->command_pools, HANDLE_BITS(info->commandPool));
    for (uint32_t i = 0; result == VK_SUCCESS && pool && i < info->commandBufferCount; i++) {
        CommandBuffer *buffer = HEAP_NEW(CommandBuffer);
        if (!buffer)
            break;
        *buffer = (CommandBuffer){{.handle = HANDLE_BITS(made[i])},
                                  .next_in_pool = pool->buffers,
                                  .place_in_pool = &pool->buffers,
                                  .device = device,
                                  .handle = made[i],
                                  .family = pool->family,
                                  .is_secondary = info->level == VK_COMMAND_BUFFER_LEVEL_SECONDARY};
        if (pool->buffers)
            pool->buffers->place_in_pool = &buffer->next_in_pool;
        pool->buffers = buffer;
        map_insert(&device->command_buffers, &buffer->entry);
    }
    return result;
}

static CommandBuffer *remove_buffer(Device *device, VkCommandBuffer handle)
{
    HOLD(&device->lock);
    CommandBuffer *buffer =
        (CommandBuffer *)map_remove(&device->command_buffers, HANDLE_BITS(handle));
    if (!buffer)
        return NULL;
    *buffer->place_in_pool = buffer->next_in_pool;
    if (buffer->next_in_pool)
        buffer->next_in_pool->place_in_pool = buffer->place_in_pool;
    buffer->next_in_pool = NULL;
    return buffer;
}

void hook_vkFreeCommandBuffers(VkDevice handle, VkCommandPool pool, uint32_t count,
                               const VkCommandBuffer *buffers)
{
    for (uint32_t i = 0; i < count; i++)
        free_buffers(remove_buffer(device_of(handle), buffers[i]));
    traced_vkFreeCommandBuffers(handle, pool, count, buffers);
}

void command_buffer_set_name(Device *device, uint64_t handle, const char *name)
{
    HOLD(&device->lock);
    CommandBuffer *buffer = (CommandBuffer *)map_find(&device->command_buffers, handle);
    if (buffer) {
        buffer->name.count = 0;
        texts_add(&buffer->name, name);
    }
}

void device_note_views(Device *device, uint32_t view_mask)
{
    uint32_t views = __builtin_popcount(view_mask), most = device->most_views;
    while (views > most && !atomic_compare_exchange_weak(&device->most_views, &most, views))
        ;
}

/*
 * A query must be reset between two uses. That cannot be done for a buffer that may run twice
 * within one primary buffer, or on two queues at once.
 */
static bool may_stamp(const CommandBuffer *buffer)
{
    const QueueFamily *family = buffer->family;
    return family && family->timing == TIMING_BY_QUEUE &&
           !(buffer->is_simultaneous && (buffer->is_secondary || family->queue_count > 1));
}

static void begin_recording(CommandBuffer *buffer, const VkCommandBufferBeginInfo *info)
{
    count_as_waiting(buffer, false);
    if (buffer->marks && buffer->marks->references == 1) {
        marks_reset(buffer->device, buffer->marks);
    } else {
        marks_release(buffer->device, buffer->marks);
        buffer->marks = marks_new();
    }
    ranges_empty(&buffer->labels);
    ranges_empty(&buffer->passes);
    buffer->is_simultaneous = info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT;
    buffer->continues_pass =
        buffer->is_secondary && info->flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT;
    buffer->may_stamp = may_stamp(buffer) && source_begin();
    buffer->has_own_pass = buffer->resumes_pass = buffer->will_suspend = false;
    buffer->pass = buffer->continues_pass ? PASS_INLINE : PASS_NONE;
    const VkCommandBufferInheritanceRenderingInfo *rendering =
        buffer->continues_pass && !info->pInheritanceInfo->renderPass
            ? chain_find(info->pInheritanceInfo->pNext,
                         VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_RENDERING_INFO)
            : NULL;
    if (rendering)
        device_note_views(buffer->device, rendering->viewMask);
}

VkResult hook_vkBeginCommandBuffer(VkCommandBuffer handle, const VkCommandBufferBeginInfo *info)
{
    Device *device = device_of(handle);
    lock_acquire(&device->lock);
    MapEntry *buffer = map_find(&device->command_buffers, HANDLE_BITS(handle));
    lock_release(&device->lock);
    if (buffer)
        begin_recording((CommandBuffer *)buffer, info);
    return traced_vkBeginCommandBuffer(handle, info);
}

uint32_t command_buffer_stamp(CommandBuffer *buffer)
{
    Device *device = buffer->device;
    uint32_t stamp = NO_STAMP;
    if (buffer->pass == PASS_SUSPENDED) {
        stamp = buffer->stamp_at_suspension;
    } else if (buffer->may_stamp && buffer->pass != PASS_OF_SECONDARIES &&
               buffer->marks->stamps.count < MAX_STAMPS) {
        uint32_t views = buffer->pass == PASS_INLINE ? device->most_views : 0;
        stamp = marks_new_stamp(device, buffer->marks, views ?: 1);
        if (stamp != NO_STAMP)
            marks_write_stamp(device, buffer->handle, buffer->marks, stamp);
    }
    marks_assign_stamp(buffer->marks, stamp);
    count_as_waiting(buffer, false);
    return stamp;
}

static void settle_marks(CommandBuffer *buffer)
{
    if (marks_are_waiting(buffer->marks))
        command_buffer_stamp(buffer);
}

void command_buffer_before_work(Device *device, VkCommandBuffer handle)
{
    CommandBuffer *buffer = command_buffer_of(device, handle);
    if (buffer)
        settle_marks(buffer);
}

static void note_new_marks(CommandBuffer *buffer)
{
    if (buffer->pass == PASS_SUSPENDED)
        settle_marks(buffer);
    else
        count_as_waiting(buffer, marks_are_waiting(buffer->marks));
}

void command_buffer_mark(CommandBuffer *buffer, Mark mark, const char *text)
{
    marks_add(buffer->marks, mark, text);
    note_new_marks(buffer);
}

/* Marks that get no timestamp here get one from the buffer or submit that executes this buffer. */
VkResult hook_vkEndCommandBuffer(VkCommandBuffer handle)
{
    CommandBuffer *buffer = command_buffer_of(device_of(handle), handle);
    if (buffer && buffer->continues_pass)
        settle_marks(buffer);
    if (buffer)
        count_as_waiting(buffer, false);
    return traced_vkEndCommandBuffer(handle);
}

static void execute_secondary(CommandBuffer *buffer, const CommandBuffer *secondary)
{
    /* No stamp can be put between two buffers of one call. */
    marks_assign_stamp(buffer->marks, NO_STAMP);
    uint32_t first_stamp = buffer->marks->stamps.count;
    marks_append(buffer->marks, secondary->marks);
    if (!secondary->has_own_pass)
        return;
    buffer->resumes_pass |= !buffer->has_own_pass && secondary->resumes_pass;
    buffer->has_own_pass = true;
    buffer->pass = secondary->pass;
    bool has_stamp = secondary->pass == PASS_SUSPENDED && !buffer->marks->is_incomplete &&
                     secondary->stamp_at_suspension != NO_STAMP;
    buffer->stamp_at_suspension =
        has_stamp ? first_stamp + secondary->stamp_at_suspension : NO_STAMP;
}

/* One call becomes several where a secondary buffer ends with marks that need a stamp. */
void hook_vkCmdExecuteCommands(VkCommandBuffer handle, uint32_t count,
                               const VkCommandBuffer *secondaries)
{
    Device *device = device_of(handle);
    CommandBuffer *buffer = command_buffer_of(device, handle);
    TRACE_CALL(COMMAND_vkCmdExecuteCommands, handle);
    uint32_t done = 0;
    for (uint32_t i = 0; buffer && i < count; i++) {
        const CommandBuffer *secondary = command_buffer_of(device, secondaries[i]);
        if (!secondary)
            continue;
        if (marks_are_waiting(buffer->marks) && !secondary->resumes_pass) {
            if (done < i)
                NEXT_OF(device)->vkCmdExecuteCommands(handle, i - done, secondaries + done);
            done = i;
            command_buffer_stamp(buffer);
        }
        execute_secondary(buffer, secondary);
    }
    NEXT_OF(device)->vkCmdExecuteCommands(handle, count - done, secondaries + done);
    if (buffer)
        note_new_marks(buffer);
}
