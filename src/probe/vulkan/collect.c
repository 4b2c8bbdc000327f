/* Reads the timestamps of finished submissions, and records their work and ranges. */
#include "probe/vulkan/hooks.h"
#include "probe/vulkan/queue.h"

#define TIMEOUT_NS (3 * 1000000000LL)
/* More than a driver's reading of the clocks can be off by. */
#define CLOCK_TOLERANCE_NS 1000000

static void write_range(const Queue *queue, uint8_t what, const Range *range, int64_t end,
                        uint32_t buffer_count)
{
    if (!range->start || !end) {
        if (what == VULKAN_RECORD_GPU_RANGE)
            records_write_gap(VULKAN_GAP_UNTIMED_RANGE);
        return;
    }
    VulkanGpuRangeRecord record = {HEADER(what, range->command, range->origin.ticks),
                                   .start = range->start,
                                   .end = end,
                                   .queue = HANDLE_BITS(queue->handle),
                                   .gpu = queue->device->gpu,
                                   .correlation = range->origin.correlation,
                                   .tid = range->origin.tid,
                                   .color = range->color,
                                   .buffer_count = buffer_count};
    records_write(&record.header, sizeof record, range->text);
}

static void end_range(const Queue *queue, RangeStack *stack, int64_t end)
{
    Range range;
    if (ranges_pop(stack, &range))
        write_range(queue, VULKAN_RECORD_GPU_RANGE, &range, end, 0);
}

/* `here.start` is the mark's time. A queue's own labels have none, and span the work inside. */
static void apply_mark(Queue *queue, const Mark *mark, Range here)
{
    Range range;
    switch (mark->kind) {
    case MARK_WORK_BEGIN:
        ranges_start_waiting(&queue->queue_labels, here.start, here.origin);
        ranges_push(&queue->work, here);
        break;
    case MARK_WORK_END:
        if (ranges_pop(&queue->work, &range))
            write_range(queue, VULKAN_RECORD_GPU_WORK, &range, here.start, mark->buffer_count);
        break;
    case MARK_PASS_BEGIN:
        ranges_push(&queue->passes, here);
        break;
    case MARK_PASS_END:
        end_range(queue, &queue->passes, here.start);
        break;
    case MARK_LABEL_BEGIN:
        ranges_push(&queue->labels, here);
        break;
    case MARK_LABEL_END:
        end_range(queue, &queue->labels, here.start);
        break;
    case MARK_LABEL_INSERT:
        write_range(queue, VULKAN_RECORD_GPU_RANGE, &here, here.start, 0);
        break;
    case MARK_QUEUE_LABEL_BEGIN:
        ranges_push(&queue->queue_labels, here);
        break;
    case MARK_QUEUE_LABEL_END:
        if (ranges_pop(&queue->queue_labels, &range) && range.start)
            write_range(queue, VULKAN_RECORD_GPU_RANGE, &range, queue->latest, 0);
        break;
    case MARK_QUEUE_LABEL_INSERT:
        here.start = queue->latest;
        here.origin = queue->latest_origin;
        if (here.start)
            write_range(queue, VULKAN_RECORD_GPU_RANGE, &here, here.start, 0);
        break;
    }
}

static bool read_on_host(const Device *device, const Submission *submission)
{
    StampRun run;
    for (uint32_t i = 0; i < submission->marks->stamps.count; i += run.stamp_count) {
        run = marks_run(submission->marks, i);
        if (NEXT_OF(device)->vkGetQueryPoolResults(
                device->handle, run.queries.pool, run.queries.first, run.stamp_count,
                run.stamp_count * sizeof(uint64_t), submission->results + i, sizeof(uint64_t),
                VK_QUERY_RESULT_64_BIT) != VK_SUCCESS)
            return false;
    }
    return true;
}

static int64_t time_of(const Submission *submission, const GpuClock *clock, uint32_t stamp)
{
    return gpu_clock_convert(clock, submission->results[stamp], submission->submitted_ns);
}

/* Work runs between its submit and now. If its times fall outside that, the clock is shifted. */
static GpuClock clock_for_submission(Queue *queue, const Submission *submission, int64_t now)
{
    bool is_estimated = !submission->clock.time;
    if (is_estimated)
        gpu_clock_estimate(&queue->estimated_clock, submission->submitted_ns,
                           submission->results[0]);
    GpuClock clock = is_estimated ? queue->estimated_clock : submission->clock;
    int64_t lead = time_of(submission, &clock, 0) - submission->submitted_ns;
    int64_t excess = time_of(submission, &clock, submission->marks->stamps.count - 1) - now;
    int64_t shift = lead < 0 || lead < excess ? -lead : excess > 0 ? -excess : 0;
    clock.time += shift;
    if (is_estimated)
        queue->estimated_clock = clock;
    if (is_estimated || shift > CLOCK_TOLERANCE_NS || shift < -CLOCK_TOLERANCE_NS)
        records_write_gap(VULKAN_GAP_ESTIMATED_CLOCK);
    return clock;
}

static void play(Queue *queue, const Submission *submission)
{
    const MarkList *marks = submission->marks;
    bool has_times =
        submission->results && marks->stamps.count &&
        (queue->family->timing != TIMING_BY_HOST || read_on_host(queue->device, submission));
    int64_t now = now_ns();
    GpuClock clock = has_times ? clock_for_submission(queue, submission, now) : (GpuClock){0};
    for (uint32_t i = 0; i < marks->marks.count; i++) {
        const Mark *mark = VECTOR_AT(Mark, &marks->marks, i);
        Range here = {0, mark->command, mark->color, submission->origin,
                      texts_at(&marks->texts, mark->text)};
        /* A queue's times never go back, even after the clock is calibrated again. */
        if (has_times && mark->stamp != NO_STAMP) {
            int64_t time = time_of(submission, &clock, mark->stamp);
            time = time < now ? time : now;
            here.start = queue->latest = time > queue->latest ? time : queue->latest;
            queue->latest_origin = submission->origin;
        }
        apply_mark(queue, mark, here);
    }
}

static Submission *oldest_of(Queue *queue)
{
    HOLD(&queue->device->lock);
    return queue->oldest;
}

static void remove_oldest(Queue *queue)
{
    HOLD(&queue->device->lock);
    queue->oldest = queue->oldest->next;
}

/* A `deadline` of 0 never waits. */
static bool is_done(const Queue *queue, const Submission *submission, int64_t deadline)
{
    const Device *device = queue->device;
    if (!submission->is_fenced)
        return true;
    int64_t patience = deadline && !queue->has_timed_out ? deadline - now_ns() : 0;
    return (patience > 0 ? NEXT_OF(device)->vkWaitForFences(device->handle, 1, &submission->fence,
                                                            VK_TRUE, patience)
                         : NEXT_OF(device)->vkGetFenceStatus(device->handle, submission->fence)) ==
           VK_SUCCESS;
}

static void collect_until(Queue *queue, int64_t deadline)
{
    KEEP_ERRNO;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    Submission *submission;
    while ((submission = oldest_of(queue)) && is_done(queue, submission, deadline)) {
        play(queue, submission);
        queue->results_freed = submission->results_end;
        queue->has_timed_out = false;
        remove_oldest(queue);
        submission_recycle(queue, submission);
    }
    queue->has_timed_out |= submission && deadline;
    pthread_setcancelstate(cancel_state, NULL);
}

void queue_collect(Queue *queue)
{
    if (!queue || !lock_try(&queue->collecting))
        return;
    collect_until(queue, 0);
    lock_release(&queue->collecting);
}

void device_collect(const Device *device)
{
    for (Queue *queue = device->queues; queue; queue = queue->older)
        queue_collect(queue);
}

void device_collect_all(const Device *device)
{
    int64_t deadline = now_ns() + TIMEOUT_NS;
    for (Queue *queue = device->queues; queue; queue = queue->older) {
        HOLD(&queue->collecting);
        collect_until(queue, deadline);
    }
}

static void on_exit_collect(void *unused __attribute__((unused)))
{
    /* A signal handler that exits may have interrupted the layer. */
    if (LAYER_THREAD->locks_held || !source_begin())
        return;
    HOLD(&devices.lock);
    for (Dispatch *entry = devices.newest; entry; entry = entry->older) {
        const Device *device = (Device *)entry;
        if (entry->key && entry->key != entry && device->pid == system_call(SYS_getpid))
            device_collect_all(device);
    }
}

void collect_at_exit(void)
{
    run_before_driver_ends(on_exit_collect);
}

/* Collecting after each wait leaves little to lose if the program is killed. */
#define HOOK_WAIT(name, parameters, arguments) \
    VkResult hook_##name parameters \
    { \
        VkResult result = traced_##name arguments; \
        device_collect(device_of(handle)); \
        return result; \
    }
HOOK_WAIT(vkWaitForFences,
          (VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all, uint64_t timeout),
          (handle, count, fences, all, timeout))
HOOK_WAIT(vkWaitSemaphores, (VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout),
          (handle, info, timeout))
HOOK_WAIT(vkWaitSemaphoresKHR, (VkDevice handle, const VkSemaphoreWaitInfo *info, uint64_t timeout),
          (handle, info, timeout))
HOOK_WAIT(vkQueueWaitIdle, (VkQueue handle), (handle))
HOOK_WAIT(vkDeviceWaitIdle, (VkDevice handle), (handle))
