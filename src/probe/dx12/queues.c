#include "probe/dx12/queues.h"

#include <time.h>

#include "probe/graphics/lock.h"
#include "probe/rendering/thunks.h"

#define SECOND_NS 1e9

enum {
    /* For the error in comparing two of the CPU's clocks. */
    SLACK_NS = 20000,
};

typedef enum {
    CLOCK_IS_READABLE,
    CLOCK_IS_THE_CPUS, /* as a software driver's is */
    CLOCK_IS_ESTIMATED,
} ClockKind;

struct CommandQueue {
    CommandQueue *next;
    ID3D12CommandQueue *queue;
    bool is_wanted;
    uint64_t frequency;
    ClockKind clock_kind;
    GpuClock clock;
    Queue work;
};

/* Guards the queues, and what they read of a store. It is never held while work is submitted. */
static Lock lock;
static CommandQueue *all_queues;
static _Atomic long exit_handler_process;

static uint64_t read_stamp(void *owner)
{
    const CommandQueue *queue = owner;
    if (queue->clock_kind == CLOCK_IS_THE_CPUS) {
        struct timespec now = {0};
        system_call(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
        return (uint64_t)(((double)now.tv_sec * SECOND_NS + (double)now.tv_nsec) /
                          queue->clock.tick_ns);
    }
    UINT64 gpu = 0, cpu = 0;
    return SUCCEEDED(ID3D12CommandQueue_GetClockCalibration(queue->queue, &gpu, &cpu)) ? gpu : 0;
}

/* Sets the clock for work that was submitted at `submitted`, and has finished by now. */
static void set_clock(CommandQueue *queue, int64_t submitted, uint64_t first, uint64_t last)
{
    GpuClock *clock = &queue->clock;
    if (queue->clock_kind != CLOCK_IS_ESTIMATED)
        gpu_clock_refresh(clock, read_stamp, queue);
    int64_t slack = clock->error + SLACK_NS;
    if (queue->clock_kind == CLOCK_IS_THE_CPUS &&
        (gpu_clock_convert(clock, first, submitted) < submitted - slack ||
         gpu_clock_convert(clock, last, submitted) > now_ns() + slack)) {
        queue->clock_kind = CLOCK_IS_ESTIMATED;
        clock->time = 0;
        write_trouble(TROUBLE_CLOCK_ESTIMATED, 1);
    }
    if (queue->clock_kind == CLOCK_IS_ESTIMATED)
        gpu_clock_estimate(clock, submitted, first);
}

static int64_t time_of(const CommandQueue *queue, const TimestampStore *store, uint32_t stamp)
{
    return gpu_clock_convert(&queue->clock, store->times[stamp], queue->clock.time);
}

/* A marker's row belongs to this execution of its list. */
static void write_range(const CommandQueue *queue, const TimestampStore *store, const Range *range,
                        const SavedCall *execution)
{
    SavedCall origin = *execution;
    origin.function = range->marker.function;
    origin.label.id = range->marker.label.id;
    origin.label.has_id = range->marker.label.has_id;
    arch_copy(origin.label.text, range->marker.label.text, sizeof origin.label.text);
    write_span(RENDER_GPU_MARKER, &origin, time_of(queue, store, range->first_stamp),
               time_of(queue, store, range->last_stamp));
}

static WorkState read_times(void *owner, const QueueEntry *entry, int64_t *start, int64_t *end)
{
    CommandQueue *queue = owner;
    const TimestampStore *store = entry->ref.store;
    ListRecording *recording = ref_recording(&entry->ref);
    if (!recording)
        return WORK_LOST;
    uint32_t first = recording->first_stamp, last = first + recording->stamp_count - 1;
    for (uint32_t stamp = first; stamp <= last; stamp++) {
        if (!store->times[stamp])
            return WORK_PENDING;
    }
    recording->is_running = false;
    set_clock(queue, entry->submitted, store->times[first], store->times[last]);
    *start = time_of(queue, store, first);
    *end = time_of(queue, store, last);
    for (uint32_t i = 0; i < recording->range_count; i++)
        write_range(queue, store, &store->ranges[recording->first_range + i], &entry->origin);
    return WORK_TIMED;
}

static void collect_all(void)
{
    for (CommandQueue *queue = all_queues; queue; queue = queue->next)
        queue_collect(&queue->work, read_times, queue);
}

void command_queues_collect(void)
{
    HOLD(&lock);
    collect_all();
}

void command_queues_forget(TimestampStore *store)
{
    HOLD(&lock);
    collect_all();
    store_rewind(store);
}

static void finish(CommandQueue *queue)
{
    queue_pop_all_markers(&queue->work);
    queue_drain(&queue->work, read_times, queue);
    queue_abandon(&queue->work);
}

static void at_exit(void *unused __attribute__((unused)))
{
    char here;
    if (exit_handler_process != system_call(SYS_getpid) || is_inside_call(&here) || !source_begin())
        return;
    outer_call = (uintptr_t)&here;
    HOLD(&lock);
    for (CommandQueue *queue = all_queues; queue; queue = queue->next)
        finish(queue);
    outer_call = 0;
}

CommandQueue *command_queue_new(ID3D12CommandQueue *program_queue)
{
    UINT64 frequency = 0;
    bool is_wanted = workloads_are_wanted();
    if (is_wanted)
        ID3D12CommandQueue_GetTimestampFrequency(program_queue, &frequency);
    CommandQueue *queue = weft_map_memory(sizeof *queue);
    if (!queue)
        return NULL;
    queue->queue = program_queue;
    queue->frequency = frequency;
    queue->is_wanted = is_wanted;
    queue->clock = gpu_clock_new(frequency ? SECOND_NS / (double)frequency : 0, 64);
    /* A vkd3d that lacks this function cannot read the clock either, and would say so on stderr. */
    if (!frequency || !next_definition("vkd3d_set_log_callback") || !read_stamp(queue))
        queue->clock_kind = CLOCK_IS_THE_CPUS;
    exit_handler_process = system_call(SYS_getpid);
    run_before_driver_ends(at_exit);
    HOLD(&lock);
    queue->next = all_queues;
    all_queues = queue;
    return queue;
}

void command_queue_free(CommandQueue *queue)
{
    if (!queue)
        return;
    HOLD(&lock);
    finish(queue);
    CommandQueue **link = &all_queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    weft_unmap_memory(queue, sizeof *queue);
}

static void add_list(CommandQueue *queue, const SavedCall *origin, const Object *object)
{
    const List *list = object && object->kind == OBJECT_LIST ? object->timing : NULL;
    ListRecording *recording = list && queue->frequency ? ref_recording(&list->ref) : NULL;
    if (!recording) {
        write_trouble(list && queue->frequency ? list->why_untimed : TROUBLE_NO_TIMER, 1);
        return;
    }
    /* Direct3D forbids both, so the times would not be this execution's. */
    if (list->is_open || recording->is_running) {
        write_trouble(TROUBLE_NO_RESULT, 1);
        return;
    }
    QueueEntry *entry = queue_add_work(&queue->work);
    if (!entry)
        return;
    entry->origin = *origin;
    entry->origin.label.subject.list_type = object->list_type;
    arch_copy(entry->origin.label.object_name, object->name.text, RENDER_NAME_BYTES);
    entry->ref = list->ref;
    const TimestampStore *store = list->ref.store;
    for (uint32_t i = 0; i < recording->stamp_count; i++)
        store->times[recording->first_stamp + i] = 0;
    recording->is_running = true;
}

void command_queue_execute(CommandQueue *queue, const SavedCall *origin, uint32_t count,
                           ID3D12CommandList *const *lists)
{
    if (!queue || !queue->is_wanted || !lists)
        return;
    HOLD(&lock);
    collect_all();
    for (uint32_t i = 0; i < count; i++)
        add_list(queue, origin, object_find(lists[i]));
}

void command_queue_push_marker(CommandQueue *queue, const SavedCall *marker)
{
    if (!queue)
        return;
    HOLD(&lock);
    SavedCall *place = markers_push(&queue->work.markers);
    if (place)
        *place = *marker;
}

void command_queue_pop_marker(CommandQueue *queue)
{
    if (!queue)
        return;
    HOLD(&lock);
    queue_pop_marker(&queue->work);
}
