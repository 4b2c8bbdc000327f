/* CUDA calls, and the GPU work that those which synchronize waited for. */
#include "analysis/waits/gpu.h"

#include "analysis/waits/gather.h"
#include "base/containers/gallop.h"
#include "base/containers/merge_sort.h"
#include "base/parallel.h"

enum {
    /* A stream starts its next operation sooner than this, unless it waits for another stream. */
    STREAM_GAP_NS = 20000,
    SYNC_OF_A_STREAM = 3,
    /* A GPU that joins a collective this soon after another has not held it up. */
    LEAST_LATENESS_NS = 100000,
    /* A collective ends on all its GPUs within this part of the wait, and within the hosts' skew.
     */
    SAME_END_PART = 8,
    MOST_SKEW_NS = 2000000,
    BLOCK_OPERATIONS = 8192,
    MOST_WORKERS = 8,
};

#define WAITING_CALLS \
    "^(cu|cuda|hip)((Device|Thread|Ctx|Stream|Event)Synchronize|Free|MemFree|" \
    "Memcpy(?!.*Async)|Memset(?!.*Async))"

/* A collective has the same kernel and shape on all its GPUs. */
#define COLLECTIVE_KEY(task) \
    KEY_OF((gint64)((guint64)g_str_hash((task)->kernel.short_name) << 32 | \
                    strlen((task)->kernel.short_name)), \
           (task)->kernel.grid[0], (task)->kernel.block[0])

static inline int compare_ends(const void *left, const void *right, void *work)
{
    return COMPARE(gpu_operation_at(work, *(const guint32 *)left).end,
                   gpu_operation_at(work, *(const guint32 *)right).end);
}

static void sort_list(guint number, void *data)
{
    const GpuOrder *order = data;
    Array *list = array_index(order->lists.all, Array *, number);
    merge_sort(list->data, list->len, sizeof(guint32), compare_ends, (void *)order->work);
}

typedef struct {
    guint32 first, last_to_end; /* plus one */
    gint64 end;
} Landmarks;

static int compare_positions(const void *left, const void *right)
{
    return COMPARE(*(const guint32 *)left, *(const guint32 *)right);
}

typedef struct {
    Array *of_process, *of_stream, *of_collective;
    guint32 first_position;
} TaskLists;

static void add_block(GpuOrder *order, const TaskLists *by_task, guint32 first, guint32 end)
{
    g_auto(Groups) gpus = groups_init(sizeof(Landmarks), NULL);
    GpuBlock block = {{gpu_operation_at(order->work, first).start, G_MININT64}};
    const GpuTask *last = NULL;
    Landmarks *marks = NULL;
    for (guint32 position = first; position < end; position++) {
        GpuOperation operation = gpu_operation_at(order->work, position);
        if (!time_in_range(operation.start) || !time_in_range(operation.end))
            continue;
        if (!last || last->process != operation.task->process ||
            last->device != operation.task->device)
            marks = groups_get(&gpus, KEY_OF(operation.task->process, operation.task->device));
        last = operation.task;
        if (!marks->first || operation.end >= marks->end)
            *marks = (Landmarks){marks->first ?: position + 1, position + 1, operation.end};
        block.time.end = MAX(block.time.end, operation.end);
    }
    g_autoptr(Array) positions = array_new(sizeof(guint32));
    foreach(const Landmarks, gpu, gpus.records)
        array_append(positions, (guint32[]){gpu->first - 1, gpu->last_to_end - 1},
                     1 + (gpu->first != gpu->last_to_end));
    sort_array(positions, compare_positions);
    foreach(const guint32, position, positions)
    {
        GpuLandmark landmark = {array_index(order->work->list.spans, StoredOperation, *position),
                                *position};
        landmark.first_of_task = by_task[landmark.operation.task].first_position;
        landmark.operation.task = 0;
        array_add(order->landmarks, landmark);
    }
    block.landmarks_end = order->landmarks->len;
    array_add(order->blocks, block);
}

gboolean gpu_walk_next(GpuWalk *walk, GpuOperation *operation)
{
    const GpuOrder *order = walk->order;
    while (walk->next < gpu_operation_count(order->work)) {
        guint32 number = walk->next / BLOCK_OPERATIONS;
        const GpuBlock *block = &array_index(order->blocks, GpuBlock, number);
        if (block->time.start <= walk->window.end && block->time.end >= walk->window.start) {
            walk->landmark = block->landmarks_end;
            *operation = gpu_operation_at(order->work, walk->next++);
            return TRUE;
        }
        if (walk->landmark < block->landmarks_end) {
            const GpuLandmark *landmark =
                &array_index(order->landmarks, GpuLandmark, walk->landmark++);
            *operation = gpu_operation_from(order->work, &landmark->operation, landmark->position);
            operation->task = gpu_operation_at(order->work, landmark->first_of_task).task;
            return TRUE;
        }
        walk->next += MIN(BLOCK_OPERATIONS, gpu_operation_count(order->work) - walk->next);
    }
    return FALSE;
}

static void *load_order(Report *report)
{
    const GpuWork *work = report_gpu_work(report);
    GpuOrder *order = g_new(GpuOrder, 1);
    *order = (GpuOrder){work, lists_init(sizeof(guint32)), array_new(sizeof(GpuBlock)),
                        array_new(sizeof(GpuLandmark))};
    bulk_autofree TaskLists *by_task = bulk_new0(TaskLists, work->tasks->len);
    for (guint32 position = 0; position < gpu_operation_count(work); position++) {
        const GpuTask *task = gpu_operation_at(work, position).task;
        TaskLists *lists = &by_task[task - (const GpuTask *)work->tasks->data];
        if (!lists->of_process)
            *lists = (TaskLists){lists_get(&order->lists, KEY_OF(task->process)),
                                 lists_get(&order->lists, KEY_OF(task->process, task->stream)),
                                 gpu_task_is_collective(task)
                                     ? lists_get(&order->lists, COLLECTIVE_KEY(task))
                                     : NULL,
                                 position};
        array_add(lists->of_process, position);
        array_add(lists->of_stream, position);
        if (lists->of_collective)
            array_add(lists->of_collective, position);
    }
    for (gsize first = 0, count = gpu_operation_count(work); first < count;
         first += BLOCK_OPERATIONS)
        add_block(order, by_task, first, MIN(first + BLOCK_OPERATIONS, count));
    run_in_turns(order->lists.all->len, sort_list, order);
    return order;
}

static void free_order(void *data)
{
    GpuOrder *order = data;
    lists_clear(&order->lists);
    array_unref(order->blocks);
    array_unref(order->landmarks);
    g_free(order);
}

static void transfer_order(Archive *archive, Report *report, void *data)
{
    GpuOrder *order = data;
    order->work = report_gpu_work(report);
    archive_lists(archive, &order->lists, sizeof(guint32));
    archive_array(archive, &order->blocks, sizeof(GpuBlock));
    archive_array(archive, &order->landmarks, sizeof(GpuLandmark));
}

const GpuOrder *report_gpu_order(Report *report)
{
    static const ReportCache cache = {load_order,  free_order,       .is_bulky = TRUE,
                                      "GPU order", sizeof(GpuOrder), transfer_order};
    return report_cached(report, &cache);
}

typedef struct {
    const GpuWork *work;
    const Array *list;
    gint64 time;
} Deadline;

static inline gboolean has_ended(guint index, const void *data)
{
    const Deadline *by = data;
    return gpu_operation_at(by->work, array_index(by->list, guint32, index)).end <= by->time;
}

static guint count_ended_by(const GpuOrder *order, const Array *list, gint64 time)
{
    guint *hint = gallop_hint(list);
    return *hint = gallop(list->len, *hint, has_ended, &(Deadline){order->work, list, time});
}

/* In the list with that key, the last but for `other_than` that ended by `time`; or NOBODY. */
static guint32 last_to_end(const GpuOrder *order, const gint64 *key, size_t key_length, gint64 time,
                           guint32 other_than)
{
    const Array *list = lists_find(&order->lists, key, key_length);
    if (!list)
        return NOBODY;
    const guint32 *positions = (const guint32 *)list->data;
    guint after = count_ended_by(order, list, time);
    after -= after && positions[after - 1] == other_than;
    return after ? positions[after - 1] : NOBODY;
}

guint32 gpu_last_to_end(const GpuOrder *order, gint64 process, gint64 time)
{
    return last_to_end(order, KEY_OF(process), time, NOBODY);
}

guint32 gpu_predecessor(const GpuOrder *order, guint32 position)
{
    GpuOperation next = gpu_operation_at(order->work, position);
    const GpuTask *task = next.task;
    const CudaCall *call = next.call;
    /* A call that blocks has launched its work long before it returns. */
    gint64 launched = !call ? G_MININT64 : call->end <= next.start ? call->end : call->start;
    /* Operations of one stream may overlap a little. */
    gint64 by = MIN(saturating_add(next.start, STREAM_GAP_NS), saturating_add(next.end, -1));
    guint32 in_stream = last_to_end(order, KEY_OF(task->process, task->stream), by, position);
    GpuOperation before =
        in_stream == NOBODY ? (GpuOperation){0} : gpu_operation_at(order->work, in_stream);
    gint64 ready = before.task ? MAX(before.end, launched) : launched;
    if (time_between(ready, next.start) > STREAM_GAP_NS) {
        guint32 other = last_to_end(order, KEY_OF(task->process), next.start, position);
        if (other != NOBODY && gpu_operation_at(order->work, other).end > ready)
            return other;
    }
    return before.task && (before.end > launched || (call && before.call == call)) ? in_stream
                                                                                   : NOBODY;
}

/* G_MAXINT64 beyond the ends of the list. */
static gint64 distance_of_end(const GpuOrder *order, const Array *list, guint index, gint64 time)
{
    if (index >= list->len)
        return G_MAXINT64;
    gint64 end = gpu_operation_at(order->work, array_index(list, guint32, index)).end;
    return time_between(MIN(end, time), MAX(end, time));
}

guint32 gpu_last_to_join(const GpuOrder *order, guint32 position)
{
    GpuOperation own = gpu_operation_at(order->work, position);
    gint64 length = time_between(own.start, own.end), most = LEAST_LATENESS_NS;
    if (length <= most || !gpu_task_is_collective(own.task))
        return NOBODY;
    const Array *list = lists_find(&order->lists, COLLECTIVE_KEY(own.task));
    g_auto(KeySet) seen = {0};
    key_set_add(&seen, KEY_OF(own.task->process, own.task->device));
    guint32 last = NOBODY;
    /* Each GPU's part is its kernel that ends nearest to this one. */
    for (guint above = count_ended_by(order, list, own.end), below = above - 1;;) {
        gint64 up = distance_of_end(order, list, above, own.end);
        gint64 down = distance_of_end(order, list, below, own.end), distance = MIN(up, down);
        if (distance > MIN(length / SAME_END_PART, MOST_SKEW_NS))
            return last;
        guint32 other = array_index(list, guint32, up < down ? above++ : below--);
        GpuOperation peer = gpu_operation_at(order->work, other);
        gint64 lateness = time_between(own.start, peer.start);
        guint32 count = seen.count;
        if (key_set_add(&seen, KEY_OF(peer.task->process, peer.task->device)) == count &&
            lateness > most && lateness < length && distance <= lateness / SAME_END_PART) {
            most = lateness;
            last = other;
        }
    }
}

const char *gpu_operation_label(const GpuOperation *operation)
{
    return operation->task->kind == GPU_KERNEL
               ? operation->task->kernel.short_name ?: operation->task->name
               : operation->task->name;
}

static void read_synchronized_streams(Report *report, Groups *streams)
{
    g_autoptr(Scan) scan = scan_new(report, "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
                                    "globalPid, correlationId, streamId, syncType");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[3].integer == SYNC_OF_A_STREAM)
            *(gint64 *)groups_get(streams, KEY_OF(row[0].integer, row[1].integer)) = row[2].integer;
    }
}

typedef struct {
    guint32 label;
    gboolean synchronizes, copies;
} Function;

/* One for each CudaOutcome. */
static Array *list_functions(Waits *waits, const CudaCalls *calls)
{
    g_autoptr(GRegex) waiting = g_regex_new(WAITING_CALLS, G_REGEX_RAW, 0, NULL);
    Array *functions = array_new(sizeof(Function));
    foreach(const CudaOutcome, outcome, calls->outcomes)
    {
        Function function = {
            gather_label(waits, cuda_function_name(waits->report, outcome->name), NULL),
            g_regex_match(waiting, outcome->name, 0, NULL),
            strstr(outcome->name, "Memcpy") != NULL};
        array_add(functions, function);
    }
    return functions;
}

static void blame_operation(const GpuOrder *order, const Groups *streams, const CudaCall *call,
                            const Function *function, Wait *wait)
{
    gint64 process = global_id_process(call->thread);
    guint32 known = key_set_find(&streams->keys, KEY_OF(process, call->correlation));
    guint32 position =
        known == KEY_ABSENT
            ? gpu_last_to_end(order, process, wait->end)
            : last_to_end(order, KEY_OF(process, array_index(streams->records, gint64, known)),
                          wait->end, NOBODY);
    GpuOperation last =
        position == NOBODY ? (GpuOperation){0} : gpu_operation_at(order->work, position);
    /* An asynchronous copy waits too, if its memory is pageable: then it ends after its own work.
     */
    if (last.task && (function->synchronizes || last.call == call) &&
        wait_set_cause(wait, position, last.end))
        wait->kind = TIME_GPU;
}

typedef struct {
    Waits *waits;
    const GpuOrder *order;
    const Array *functions;
    const Groups *streams;
    const Stacks *stacks;
    guint32 *numbers; /* of the calls' threads */
    guint worker_count;
} Gathering;

/* Each worker passes all the calls, and takes those of its own threads. */
static void gather_share(guint worker, void *data)
{
    const Gathering *gathering = data;
    const CudaCalls *calls = gathering->order->work->calls;
    foreach(const CudaCall, call, calls->list.spans)
    {
        guint32 thread = key_set_find(&calls->threads, &call->thread, 1);
        if (thread % gathering->worker_count != worker)
            continue;
        const Function *function = &array_index(gathering->functions, Function, call->outcome);
        Wait *wait = gather_wait(gathering->waits, gathering->numbers[thread], TIME_CUDA_CALL,
                                 call->start, call->end, function->label);
        if (call->callchain != GPU_UNKNOWN)
            wait->stack = gather_stack(gathering->stacks, call->callchain);
        wait->has_cuda_stack = wait->stack != 0;
        if (function->synchronizes || function->copies)
            blame_operation(gathering->order, gathering->streams, call, function, wait);
    }
}

void gather_cuda_calls(Waits *waits)
{
    Report *report = waits->report;
    const GpuOrder *order = report_gpu_order(report);
    const KeySet *threads = &order->work->calls->threads;
    if (!threads->count)
        return;
    g_autoptr(Array) functions = list_functions(waits, order->work->calls);
    g_auto(Groups) streams = groups_init(sizeof(gint64), NULL);
    read_synchronized_streams(report, &streams);
    g_autofree guint32 *numbers = g_new(guint32, threads->count);
    for (guint32 i = 0; i < threads->count; i++)
        numbers[i] = gather_thread(waits, *key_set_key(threads, i));
    Gathering gathering = {waits,
                           order,
                           functions,
                           &streams,
                           report_stacks(report, STACKS_OF_CUDA_CALLS),
                           numbers,
                           MIN(MIN(threads->count, g_get_num_processors()), MOST_WORKERS)};
    run_in_parallel(gathering.worker_count, gather_share, &gathering);
}
