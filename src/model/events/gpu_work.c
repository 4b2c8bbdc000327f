#include "model/events/gpu_work.h"

#include "base/containers/arrays.h"

static gint64 integer_or_unknown(const ScanValue *value)
{
    return scan_is_null(value) ? GPU_UNKNOWN : value->integer;
}

const char *gpu_copy_name(Report *report, gint64 copy_kind)
{
    return report_intern_printf(report, "[CUDA memcpy %s]",
                                report_enum_label(report, "ENUM_CUDA_MEMCPY_OPER", copy_kind));
}

const char *gpu_operation_table(GpuOperationKind kind)
{
    static const char *const tables[] = {[GPU_KERNEL] = "CUPTI_ACTIVITY_KIND_KERNEL",
                                         [GPU_MEMCPY] = "CUPTI_ACTIVITY_KIND_MEMCPY",
                                         [GPU_MEMSET] = "CUPTI_ACTIVITY_KIND_MEMSET",
                                         [GPU_GRAPH] = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"};
    return tables[kind];
}

typedef struct {
    Array *calls;
    /* Pointers to those with an id. Ids rise with time, so sorting and searching stay in cache. */
    Array *by_id;
} CallIndex;

static inline int compare_ids(const void *left, const void *right)
{
    const CudaCall *a = *(CudaCall *const *)left, *b = *(CudaCall *const *)right;
    return COMPARE(global_id_process(a->thread), global_id_process(b->thread))
               ?: COMPARE(a->correlation, b->correlation);
}

/* A driver call inside a runtime call can share its id. This finds the outer one. */
static CudaCall *find_call(const CallIndex *index, gint64 global_id, gint64 correlation)
{
    const CudaCall *wanted = &(CudaCall){.thread = global_id, .correlation = correlation};
    guint position = sorted_lower_bound(index->by_id, &wanted, compare_ids);
    if (position == index->by_id->len)
        return NULL;
    CudaCall *found = array_index(index->by_id, CudaCall *, position);
    return compare_ids(&found, &wanted) == 0 ? found : NULL;
}

static void read_calls(Report *report, Array *calls)
{
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("CUPTI_ACTIVITY_KIND_RUNTIME"), ALL_TIME,
                       WITH_THREAD | WITH_CORRELATION | WITH_CALLCHAIN, "nameId, returnValue");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        CudaCall call = {event->start,
                         event->end,
                         event->thread,
                         event->correlation,
                         report_name(report, event->columns[0].integer),
                         (gint32)event->columns[1].integer,
                         (gint32)event->callchain};
        array_add(calls, call);
    }
    sort_by_time(calls);
}

static void *load_calls(Report *report)
{
    CallIndex *index = g_new0(CallIndex, 1);
    index->calls = array_new(sizeof(CudaCall));
    index->by_id = array_new(sizeof(CudaCall *));
    read_calls(report, index->calls);

    for (guint i = 0; i < index->calls->len; i++) {
        CudaCall *call = &array_index(index->calls, CudaCall, i);
        if (call->correlation != GPU_UNKNOWN)
            array_add(index->by_id, call);
    }
    sort_array(index->by_id, compare_ids);
    return index;
}

static void call_index_free(void *data)
{
    CallIndex *index = data;
    array_unref(index->calls);
    array_unref(index->by_id);
    g_free(index);
}

static const CallIndex *call_index(Report *report)
{
    static const ReportCache cache = {load_calls, call_index_free, .is_bulky = TRUE};
    return report_cached(report, &cache);
}

const Array *report_cuda_calls(Report *report)
{
    return call_index(report)->calls;
}

const CudaCall *report_cuda_call(Report *report, gint64 global_id, gint64 correlation)
{
    return find_call(call_index(report), global_id, correlation);
}

enum {
    BYTES,
    /* The rest make its task. */
    PROCESS,
    DEVICE,
    CONTEXT,
    GREEN_CONTEXT,
    STREAM,
    FIRST_OWN_COLUMN,
    MAX_TASK_COLUMNS = 17,
};

#define OPERATION_COLUMNS "bytes, globalPid, deviceId, contextId, greenContextId, streamId,"
#define MEMORY_COLUMNS OPERATION_COLUMNS "copyKind, srcKind, dstKind|memKind"

typedef struct {
    Array *operations;
    GPtrArray *tasks;
} GpuWork;

static void read_kernel(Report *report, GpuTask *task, const ScanValue *row)
{
    task->name = report_name(report, row[0].integer);
    task->kernel.short_name = report_name(report, row[1].integer);
    task->kernel.mangled_name = scan_is_null(&row[2]) ? NULL : report_name(report, row[2].integer);
    for (int axis = 0; axis < 3; axis++) {
        task->kernel.grid[axis] = row[3 + axis].integer;
        task->kernel.block[axis] = row[6 + axis].integer;
    }
    task->kernel.registers = row[9].integer;
    task->kernel.static_shared_bytes = row[10].integer;
    task->kernel.dynamic_shared_bytes = row[11].integer;
}

static void read_memory(Report *report, GpuTask *task, const ScanValue *row)
{
    task->name = task->kind == GPU_MEMCPY ? gpu_copy_name(report, row[0].integer)
                                          : report_intern(report, GPU_FILL_NAME);
    task->memory.copy_kind = integer_or_unknown(&row[0]);
    task->memory.source_kind = integer_or_unknown(&row[1]);
    task->memory.destination_kind = integer_or_unknown(&row[2]);
}

static void read_graph(Report *report, GpuTask *task, const ScanValue *row)
{
    task->name = report_intern_printf(report, "[CUDA graph %jd]", (intmax_t)row[0].integer);
}

static const struct {
    const char *columns;
    void (*read)(Report *report, GpuTask *task, const ScanValue *own_columns);
} task_readers[] = {
    [GPU_KERNEL] = {OPERATION_COLUMNS "demangledName, shortName, mangledName, gridX, gridY, gridZ,"
                                      "blockX, blockY, blockZ, registersPerThread,"
                                      "staticSharedMemory, dynamicSharedMemory",
                    read_kernel},
    [GPU_MEMCPY] = {MEMORY_COLUMNS, read_memory},
    [GPU_MEMSET] = {MEMORY_COLUMNS, read_memory},
    [GPU_GRAPH] = {OPERATION_COLUMNS "graphId", read_graph},
};

static GpuTask *task_new(Report *report, GpuOperationKind kind, const ScanValue *row)
{
    GpuTask task = {kind, row[PROCESS].integer, row[DEVICE].integer, row[CONTEXT].integer,
                    row[STREAM].integer};
    /* Some versions write 0 for none. */
    task.green_context = row[GREEN_CONTEXT].integer ?: GPU_UNKNOWN;
    task_readers[kind].read(report, &task, row + FIRST_OWN_COLUMN);
    return g_memdup2(&task, sizeof task);
}

static void read_operations(Report *report, GpuOperationKind kind, GpuWork *work)
{
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table(gpu_operation_table(kind)), ALL_TIME, WITH_CORRELATION,
                       task_readers[kind].columns);
    g_auto(KeySet) task_keys = {0};
    guint first_task = work->tasks->len;
    size_t key_length = event_scan_column_count(scan) - PROCESS;
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        gint64 key[MAX_TASK_COLUMNS];
        for (size_t i = 0; i < key_length; i++)
            key[i] = integer_or_unknown(&row[PROCESS + i]);
        guint number = first_task + key_set_add(&task_keys, key, key_length);
        if (number == work->tasks->len)
            g_ptr_array_add(work->tasks, task_new(report, kind, row));
        GpuOperation operation = {event->start, event->end, work->tasks->pdata[number],
                                  .correlation = event->correlation,
                                  integer_or_unknown(&row[BYTES])};
        array_add(work->operations, operation);
    }
}

static void *load_operations(Report *report)
{
    GpuWork *work = g_new(GpuWork, 1);
    *work = (GpuWork){array_new(sizeof(GpuOperation)), g_ptr_array_new_with_free_func(g_free)};
    for (GpuOperationKind kind = 0; kind < G_N_ELEMENTS(task_readers); kind++)
        read_operations(report, kind, work);
    sort_by_time(work->operations);
    const CallIndex *calls = call_index(report);
    foreach(GpuOperation, operation, work->operations) operation->call =
        find_call(calls, operation->task->process, operation->correlation);
    return work;
}

static void gpu_work_free(void *data)
{
    GpuWork *work = data;
    array_unref(work->operations);
    g_ptr_array_unref(work->tasks);
    g_free(work);
}

const Array *report_gpu_operations(Report *report)
{
    static const ReportCache cache = {load_operations, gpu_work_free, .is_bulky = TRUE};
    return ((const GpuWork *)report_cached(report, &cache))->operations;
}
