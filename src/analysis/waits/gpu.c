/* CUDA calls, and the GPU work that those which synchronize waited for. */
#include "analysis/waits/gpu.h"

#include "analysis/waits/gather.h"

enum {
    /* A stream starts its next operation sooner than this, unless it waits for another stream. */
    STREAM_GAP_NS = 20000,
    SYNC_OF_A_STREAM = 3,
};

#define WAITING_CALLS \
    "^(cu|cuda|hip)((Device|Thread|Ctx|Stream|Event)Synchronize|Free|MemFree|" \
    "Memcpy(?!.*Async)|Memset(?!.*Async))"

static void add_position(GArray **list, guint32 position)
{
    *list = *list ?: g_array_new(FALSE, FALSE, sizeof(guint32));
    g_array_append_val(*list, position);
}

static void clear_list(void *list)
{
    g_array_unref(*(GArray **)list);
}

static int compare_ends(const void *left, const void *right, void *order)
{
    return COMPARE(gpu_operation_at(order, *(const guint32 *)left)->end,
                   gpu_operation_at(order, *(const guint32 *)right)->end);
}

static void *load_order(Report *report)
{
    GpuOrder *order = g_new(GpuOrder, 1);
    *order = (GpuOrder){report_gpu_operations(report), groups_init(sizeof(GArray *), clear_list)};
    for (guint32 i = 0; i < order->operations->len; i++) {
        const GpuTask *task = gpu_operation_at(order, i)->task;
        add_position(groups_get(&order->lists, KEY_OF(task->process)), i);
        add_position(groups_get(&order->lists, KEY_OF(task->process, task->stream)), i);
    }
    for (guint i = 0; i < order->lists.records->len; i++)
        sort_array_with_data(g_array_index(order->lists.records, GArray *, i), compare_ends, order);
    return order;
}

static void free_order(void *order)
{
    groups_clear(&((GpuOrder *)order)->lists);
    g_free(order);
}

const GpuOrder *report_gpu_order(Report *report)
{
    static const ReportCache cache = {load_order, free_order, .is_bulky = TRUE};
    return report_cached(report, &cache);
}

/* In the list with that key, the last but for `other_than` that ended by `time`; or NOBODY. */
static guint32 last_to_end(const GpuOrder *order, const gint64 *key, size_t key_length, gint64 time,
                           guint32 other_than)
{
    guint32 number = key_set_find(&order->lists.keys, key, key_length);
    if (number == KEY_ABSENT)
        return NOBODY;
    const GArray *list = g_array_index(order->lists.records, GArray *, number);
    const guint32 *positions = (const guint32 *)list->data;
    guint after = 0;
    for (guint high = list->len; after < high;) {
        guint middle = after + (high - after) / 2;
        if (gpu_operation_at(order, positions[middle])->end <= time)
            after = middle + 1;
        else
            high = middle;
    }
    after -= after && positions[after - 1] == other_than;
    return after ? positions[after - 1] : NOBODY;
}

guint32 gpu_last_to_end(const GpuOrder *order, gint64 process, gint64 time)
{
    return last_to_end(order, KEY_OF(process), time, NOBODY);
}

guint32 gpu_predecessor(const GpuOrder *order, guint32 position)
{
    const GpuOperation *next = gpu_operation_at(order, position);
    const GpuTask *task = next->task;
    const CudaCall *call = next->call;
    /* A call that blocks has launched its work long before it returns. */
    gint64 launched = !call ? G_MININT64 : call->end <= next->start ? call->end : call->start;
    /* Operations of one stream may overlap a little. */
    gint64 by = MIN(saturating_add(next->start, STREAM_GAP_NS), saturating_add(next->end, -1));
    guint32 in_stream = last_to_end(order, KEY_OF(task->process, task->stream), by, position);
    const GpuOperation *before = in_stream == NOBODY ? NULL : gpu_operation_at(order, in_stream);
    gint64 ready = before ? MAX(before->end, launched) : launched;
    if (time_between(ready, next->start) > STREAM_GAP_NS) {
        guint32 other = last_to_end(order, KEY_OF(task->process), next->start, position);
        if (other != NOBODY && gpu_operation_at(order, other)->end > ready)
            return other;
    }
    return before && (before->end > launched || (call && before->call == call)) ? in_stream
                                                                                : NOBODY;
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
    const char *name;
    gboolean synchronizes, copies;
} Function;

static const Function *function_called(Report *report, Groups *functions, const char *recorded)
{
    Function *function = groups_get(functions, KEY_OF((gintptr)recorded));
    if (!function->name)
        *function = (Function){cuda_function_name(report, recorded),
                               g_regex_match_simple(WAITING_CALLS, recorded, G_REGEX_RAW, 0),
                               strstr(recorded, "Memcpy") != NULL};
    return function;
}

static void blame_operation(const GpuOrder *order, const Groups *streams, const CudaCall *call,
                            const Function *function, Wait *wait)
{
    gint64 process = global_id_process(call->thread);
    guint32 known = key_set_find(&streams->keys, KEY_OF(process, call->correlation));
    guint32 position =
        known == KEY_ABSENT
            ? gpu_last_to_end(order, process, wait->end)
            : last_to_end(order, KEY_OF(process, g_array_index(streams->records, gint64, known)),
                          wait->end, NOBODY);
    const GpuOperation *last = position == NOBODY ? NULL : gpu_operation_at(order, position);
    /* An asynchronous copy waits too, if its memory is pageable: then it ends after its own work.
     */
    if (last && (function->synchronizes || last->call == call) &&
        wait_set_cause(wait, position, last->end))
        wait->kind = TIME_GPU;
}

void gather_cuda_calls(Waits *waits)
{
    Report *report = waits->report;
    const GpuOrder *order = report_gpu_order(report);
    g_auto(Groups) functions = groups_init(sizeof(Function), NULL);
    g_auto(Groups) streams = groups_init(sizeof(gint64), NULL);
    read_synchronized_streams(report, &streams);
    foreach(const CudaCall, call, report_cuda_calls(report))
    {
        const Function *function = function_called(report, &functions, call->name);
        Wait *wait = gather_wait(waits, gather_thread(waits, call->thread), TIME_CUDA_CALL,
                                 call->start, call->end, function->name);
        if (call->callchain != GPU_UNKNOWN)
            wait->stack = stacks_find(report_stacks(report, STACKS_OF_CUDA_CALLS), call->callchain);
        wait->has_cuda_stack = wait->stack != 0;
        if (function->synchronizes || function->copies)
            blame_operation(order, &streams, call, function, wait);
    }
}
