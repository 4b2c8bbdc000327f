/* Puts the layer's command buffers among the program's. See queue.h. */
#include "probe/vulkan/command_buffer.h"
#include "probe/vulkan/hooks.h"
#include "probe/vulkan/queue.h"

/* The arguments of vkQueueSubmit or of vkQueueSubmit2. */
typedef struct {
    Command command;
    uint32_t count;
    const void *batches;
} Submit;

static bool is_second_form(const Submit *submit)
{
    return submit->command != COMMAND_vkQueueSubmit;
}

static uint32_t batch_length(const Submit *submit, uint32_t batch)
{
    return is_second_form(submit)
               ? ((const VkSubmitInfo2 *)submit->batches)[batch].commandBufferInfoCount
               : ((const VkSubmitInfo *)submit->batches)[batch].commandBufferCount;
}

static const VkCommandBufferSubmitInfo *buffer_info(const Submit *submit, uint32_t batch,
                                                    uint32_t index)
{
    return &((const VkSubmitInfo2 *)submit->batches)[batch].pCommandBufferInfos[index];
}

static VkCommandBuffer buffer_handle(const Submit *submit, uint32_t batch, uint32_t index)
{
    return is_second_form(submit)
               ? buffer_info(submit, batch, index)->commandBuffer
               : ((const VkSubmitInfo *)submit->batches)[batch].pCommandBuffers[index];
}

static VkResult pass_on(VkQueue handle, const Submit *submit, VkFence fence)
{
    PFN_vkVoidFunction next = NEXT_OF(device_of(handle))->by_number[submit->command];
    return is_second_form(submit)
               ? ((PFN_vkQueueSubmit2)next)(handle, submit->count, submit->batches, fence)
               : ((PFN_vkQueueSubmit)next)(handle, submit->count, submit->batches, fence);
}

/* The submit that takes the place of the program's, while it is made. */
typedef struct {
    Queue *queue;
    const NextFunctions *next;
    const Submit *original;
    Submission *submission;
    VkCommandBuffer open; /* the layer's buffer that is being recorded */
    uint32_t stamps_copied;
    bool has_failed;
} Instrumenter;

static void add_to_batch(Instrumenter *instrumenter, VkCommandBuffer handle,
                         const VkCommandBufferSubmitInfo *given)
{
    Vector *buffers = &instrumenter->queue->batch_buffers;
    if (is_second_form(instrumenter->original))
        VECTOR_ADD(VkCommandBufferSubmitInfo, buffers, VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO,
                   given ? given->pNext : NULL, handle, given ? given->deviceMask : 0);
    else
        VECTOR_ADD(VkCommandBuffer, buffers, handle);
}

static VkCommandBuffer take_own_buffer(Instrumenter *instrumenter)
{
    const Device *device = instrumenter->queue->device;
    Submission *submission = instrumenter->submission;
    if (submission->own_buffers_used == submission->own_buffers.count) {
        VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL,
                                            instrumenter->queue->pool,
                                            VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
        VkCommandBuffer made;
        if (instrumenter->next->vkAllocateCommandBuffers(device->handle, &info, &made) !=
                VK_SUCCESS ||
            device->set_loader_data(device->handle, made) != VK_SUCCESS ||
            !VECTOR_ADD(VkCommandBuffer, &submission->own_buffers, made))
            return NULL;
    }
    return *VECTOR_AT(VkCommandBuffer, &submission->own_buffers, submission->own_buffers_used++);
}

static bool open_own_buffer(Instrumenter *instrumenter)
{
    if (instrumenter->open || instrumenter->has_failed)
        return !instrumenter->has_failed;
    VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL,
                                     VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VkCommandBuffer buffer = take_own_buffer(instrumenter);
    instrumenter->has_failed =
        !buffer || instrumenter->next->vkBeginCommandBuffer(buffer, &info) != VK_SUCCESS;
    instrumenter->open = instrumenter->has_failed ? NULL : buffer;
    return !instrumenter->has_failed;
}

static void close_own_buffer(Instrumenter *instrumenter)
{
    if (!instrumenter->open)
        return;
    instrumenter->has_failed |=
        instrumenter->next->vkEndCommandBuffer(instrumenter->open) != VK_SUCCESS;
    add_to_batch(instrumenter, instrumenter->open, NULL);
    instrumenter->open = NULL;
}

static void reset_stamps(const Instrumenter *instrumenter, uint32_t first)
{
    const Device *device = instrumenter->queue->device;
    const MarkList *marks = instrumenter->submission->marks;
    for (StampRun run; first < marks->stamps.count; first += run.stamp_count) {
        run = marks_run(marks, first);
        Queries queries = run.queries;
        if (instrumenter->queue->family->timing == TIMING_BY_HOST)
            device->reset_queries(device->handle, queries.pool, queries.first, queries.count);
        else
            instrumenter->next->vkCmdResetQueryPool(instrumenter->open, queries.pool, queries.first,
                                                    queries.count);
    }
}

static bool is_copied_by_queue(const Instrumenter *instrumenter)
{
    return instrumenter->open && instrumenter->submission->results &&
           instrumenter->queue->family->timing == TIMING_BY_QUEUE;
}

static void copy_stamps(Instrumenter *instrumenter)
{
    const Queue *queue = instrumenter->queue;
    const MarkList *marks = instrumenter->submission->marks;
    while (is_copied_by_queue(instrumenter) && instrumenter->stamps_copied < marks->stamps.count) {
        StampRun run = marks_run(marks, instrumenter->stamps_copied);
        size_t slot =
            instrumenter->submission->results - queue->results + instrumenter->stamps_copied;
        instrumenter->next->vkCmdCopyQueryPoolResults(
            instrumenter->open, run.queries.pool, run.queries.first, run.stamp_count,
            queue->result_buffer, slot * sizeof(uint64_t), sizeof(uint64_t),
            VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
        instrumenter->stamps_copied += run.stamp_count;
    }
}

static void show_copies_to_host(const Instrumenter *instrumenter)
{
    VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    if (is_copied_by_queue(instrumenter))
        instrumenter->next->vkCmdPipelineBarrier(instrumenter->open, VK_PIPELINE_STAGE_TRANSFER_BIT,
                                                 VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                                                 NULL, 0, NULL);
}

static void mark_work_begin(const Instrumenter *instrumenter, const CommandBuffer *buffer)
{
    HOLD(&buffer->device->lock);
    marks_add(instrumenter->submission->marks,
              (Mark){MARK_WORK_BEGIN, instrumenter->original->command},
              buffer->name.count ? buffer->name.items : NULL);
}

static uint32_t new_stamp(Instrumenter *instrumenter)
{
    MarkList *marks = instrumenter->submission->marks;
    uint32_t stamp = marks_new_stamp(instrumenter->queue->device, marks, 1);
    marks_assign_stamp(marks, stamp);
    instrumenter->has_failed |= stamp == NO_STAMP || marks->is_incomplete;
    return stamp;
}

/*
 * Times the buffer at `first`. Nothing may come between buffers while a render pass is suspended,
 * so the ones after it may be timed with it. Returns the index after the last.
 */
static uint32_t instrument_work(Instrumenter *instrumenter, uint32_t batch, uint32_t first)
{
    const Submit *original = instrumenter->original;
    Device *device = instrumenter->queue->device;
    MarkList *marks = instrumenter->submission->marks;
    mark_work_begin(instrumenter, command_buffer_of(device, buffer_handle(original, batch, first)));
    uint32_t start_stamp = new_stamp(instrumenter), end = first;
    bool is_suspended = false, may_come_again = false;
    do {
        CommandBuffer *buffer = command_buffer_of(device, buffer_handle(original, batch, end));
        marks_assign_stamp(marks, NO_STAMP);
        marks_append(marks, buffer->marks);
        /* A pass still seems open if it was ended by a command that is newer than the layer. */
        if (buffer->has_own_pass)
            is_suspended = buffer->pass == PASS_SUSPENDED || buffer->will_suspend;
        may_come_again |= buffer->is_simultaneous && buffer->marks->stamps.count;
    } while (++end < batch_length(original, batch) && is_suspended);
    marks_add(marks, (Mark){MARK_WORK_END, .buffer_count = end - first}, NULL);
    uint32_t end_stamp = new_stamp(instrumenter);

    if (!open_own_buffer(instrumenter))
        return end;
    reset_stamps(instrumenter, start_stamp);
    marks_write_stamp(device, instrumenter->open, marks, start_stamp);
    close_own_buffer(instrumenter);
    for (uint32_t i = first; i < end; i++)
        add_to_batch(instrumenter, buffer_handle(original, batch, i),
                     is_second_form(original) ? buffer_info(original, batch, i) : NULL);
    if (!open_own_buffer(instrumenter))
        return end;
    marks_write_stamp(device, instrumenter->open, marks, end_stamp);
    /* A copy stalls the GPU, so it is put off to the end unless the buffer may run again first. */
    if (may_come_again)
        copy_stamps(instrumenter);
    return end;
}

/* Such a batch has a mask for each buffer. Only a group of one GPU is timed, so each is 1. */
static bool widen_device_masks(Queue *queue, VkSubmitInfo *batch)
{
    const void *given = chain_find(batch->pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO);
    if (!given)
        return true;
    VkDeviceGroupSubmitInfo *group = chain_make_writable(&batch->pNext, given, &queue->copies);
    if (!group)
        return false;
    group->commandBufferCount = batch->commandBufferCount;
    group->pCommandBufferDeviceMasks = queue->device_masks.items;
    return true;
}

/* Protected work may hold no queries, and has no other kind in its batch. */
static bool is_protected(Instrumenter *instrumenter, uint32_t batch)
{
    return !command_buffer_of(instrumenter->queue->device,
                              buffer_handle(instrumenter->original, batch, 0))
                ->family;
}

static void instrument_batch(Instrumenter *instrumenter, uint32_t batch)
{
    Queue *queue = instrumenter->queue;
    uint32_t length = batch_length(instrumenter->original, batch),
             first = queue->batch_buffers.count;
    if (!length || is_protected(instrumenter, batch))
        return;
    for (uint32_t i = 0; i < length && !instrumenter->has_failed;)
        i = instrument_work(instrumenter, batch, i);
    copy_stamps(instrumenter);
    show_copies_to_host(instrumenter);
    close_own_buffer(instrumenter);

    uint32_t count = queue->batch_buffers.count - first;
    if (is_second_form(instrumenter->original)) {
        VkSubmitInfo2 *info = VECTOR_AT(VkSubmitInfo2, &queue->batches, batch);
        info->commandBufferInfoCount = count;
        info->pCommandBufferInfos =
            VECTOR_AT(VkCommandBufferSubmitInfo, &queue->batch_buffers, first);
    } else {
        VkSubmitInfo *info = VECTOR_AT(VkSubmitInfo, &queue->batches, batch);
        info->commandBufferCount = count;
        info->pCommandBuffers = VECTOR_AT(VkCommandBuffer, &queue->batch_buffers, first);
        instrumenter->has_failed |= !widen_device_masks(queue, info);
    }
}

/* Reserves all the memory first, because the batches will hold pointers into it. */
static bool make_room(Queue *queue, const Submit *submit, uint32_t buffer_count)
{
    size_t most_buffers = 2 * (size_t)buffer_count + submit->count;
    queue->batch_buffers.count = queue->batches.count = 0;
    if (!VECTOR_GROW(VkCommandBufferSubmitInfo, &queue->batch_buffers, most_buffers))
        return false;
    queue->batch_buffers.count = 0;
    while (queue->device_masks.count < most_buffers) {
        if (!VECTOR_ADD(uint32_t, &queue->device_masks, 1))
            return false;
    }
    size_t batch_size = is_second_form(submit) ? sizeof(VkSubmitInfo2) : sizeof(VkSubmitInfo);
    void *batches = vector_grow(&queue->batches, batch_size, submit->count);
    if (batches)
        arch_copy(batches, submit->batches, submit->count * batch_size);
    return batches != NULL;
}

/* An upper bound on the submit's timestamps, or 0 if the layer does not know one of its buffers. */
static uint64_t count_stamps(Device *device, const Submit *submit)
{
    uint64_t count = 0;
    for (uint32_t batch = 0; batch < submit->count; batch++) {
        for (uint32_t i = 0; i < batch_length(submit, batch); i++) {
            CommandBuffer *buffer = command_buffer_of(device, buffer_handle(submit, batch, i));
            if (!buffer)
                return 0;
            count += 2 + buffer->marks->stamps.count;
        }
    }
    return count;
}

static uint64_t *take_results(Queue *queue, uint64_t count)
{
    uint64_t start = queue->results_taken, left = RESULT_SLOTS - start % RESULT_SLOTS;
    start += count > left ? left : 0;
    if (!queue->results || start + count - queue->results_freed > RESULT_SLOTS)
        return NULL;
    queue->results_taken = start + count;
    return queue->results + start % RESULT_SLOTS;
}

static bool prepare_fence(const Device *device, Submission *submission)
{
    if (submission->fence)
        return NEXT_OF(device)->vkResetFences(device->handle, 1, &submission->fence) == VK_SUCCESS;
    VkFenceCreateInfo info = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    VkFence fence;
    if (NEXT_OF(device)->vkCreateFence(device->handle, &info, NULL, &fence) == VK_SUCCESS)
        submission->fence = fence;
    return submission->fence != NULL;
}

/* Only the GPU's clock is asked for, because drivers differ in which of the CPU's they have. */
static uint64_t read_stamp(void *owner)
{
    const Device *device = owner;
    const VkCalibratedTimestampInfoEXT info = {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT,
                                               .timeDomain = VK_TIME_DOMAIN_DEVICE_EXT};
    uint64_t stamp, deviation;
    VkResult result = device->read_clock(device->handle, 1, &info, &stamp, &deviation);
    return result == VK_SUCCESS ? stamp : 0;
}

/* Builds the new batches in `queue->batches`. NULL if the program's must be submitted unchanged. */
static Submission *instrument(Queue *queue, const Submit *submit, uint32_t buffer_count)
{
    KEEP_ERRNO;
    if (!queue_prepare(queue))
        return NULL;
    queue_collect(queue);
    uint64_t stamp_count = count_stamps(queue->device, submit);
    /* Once the recording is over, only the queries in the program's buffers must still be reset. */
    bool is_needed = source_begin() ? stamp_count : stamp_count > 2 * (uint64_t)buffer_count;
    Submission *submission = is_needed ? submission_take(queue) : NULL;
    if (!submission)
        return NULL;
    submission->results = take_results(queue, stamp_count);
    Instrumenter instrumenter = {queue, NEXT_OF(queue->device), submit, submission};
    instrumenter.has_failed =
        !make_room(queue, submit, buffer_count) || !prepare_fence(queue->device, submission);
    for (uint32_t batch = 0; batch < submit->count && !instrumenter.has_failed; batch++)
        instrument_batch(&instrumenter, batch);
    if (instrumenter.has_failed) {
        submission_recycle(queue, submission);
        return NULL;
    }
    if (queue->device->read_clock)
        gpu_clock_refresh(&queue->clock, read_stamp, queue->device);
    submission->clock = queue->clock;
    submission->submitted_ns = now_ns();
    return submission;
}

/* A submit has room for one fence. If the program uses it, the layer's follows in an empty one. */
static void track_submission(Queue *queue, Submission *submission, bool has_own_fence)
{
    KEEP_ERRNO;
    const Submit nothing = {COMMAND_vkQueueSubmit};
    if (!has_own_fence && pass_on(queue->handle, &nothing, submission->fence) != VK_SUCCESS)
        queue->is_broken = true;
    submission->is_fenced = true;
    submission_enqueue(queue, submission);
}

static VkResult submit_timed(VkQueue handle, Submit submit, VkFence fence)
{
    static _Atomic uint32_t last_correlation;
    uint32_t buffer_count = 0;
    for (uint32_t batch = 0; batch < submit.count; batch++)
        buffer_count += batch_length(&submit, batch);
    Queue *queue = queue_of(device_of(handle), handle);
    USE_QUEUE(queue);
    Submission *submission =
        queue && buffer_count ? instrument(queue, &submit, buffer_count) : NULL;
    if (submission)
        submit.batches = queue->batches.items;

    Origin origin = {.correlation = ++last_correlation, .tid = records_tid()};
    origin.ticks = source_begin();
    VkResult result = pass_on(handle, &submit, fence ?: submission ? submission->fence : NULL);
    VulkanSubmitRecord record = {{HEADER(VULKAN_RECORD_SUBMIT, submit.command, origin.ticks),
                                  source_begin(), HANDLE_BITS(handle)},
                                 origin.correlation,
                                 result == VK_SUCCESS ? buffer_count : 0,
                                 submission && submission->results};
    records_write(&record.call.header, sizeof record, NULL);

    if (queue)
        chain_copies_free(&queue->copies);
    if (submission && result == VK_SUCCESS) {
        submission->origin = origin;
        track_submission(queue, submission, !fence);
    } else if (submission) {
        /* After a lost device, the layer's buffers may still count as running. */
        queue->is_broken |= result == VK_ERROR_DEVICE_LOST;
        submission_recycle(queue, submission);
    }
    return result;
}

#define HOOK_SUBMIT(name, Batch) \
    VkResult hook_##name(VkQueue handle, uint32_t count, const Batch *batches, VkFence fence) \
    { \
        return submit_timed(handle, (Submit){COMMAND_##name, count, batches}, fence); \
    }
HOOK_SUBMIT(vkQueueSubmit, VkSubmitInfo)
HOOK_SUBMIT(vkQueueSubmit2, VkSubmitInfo2)
HOOK_SUBMIT(vkQueueSubmit2KHR, VkSubmitInfo2)
