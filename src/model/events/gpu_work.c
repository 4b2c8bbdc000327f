#include "model/events/gpu_work.h"

#include "base/containers/arrays.h"
#include "base/parallel.h"
#include "report/read/archives.h"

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

enum {
    BYTES,
    /* The rest make its task. */
    PROCESS,
    DEVICE,
    CONTEXT,
    GREEN_CONTEXT,
    STREAM,
    FIRST_OWN_COLUMN,
    MAX_TASK_COLUMNS = 18,
};

#define OPERATION_COLUMNS "bytes, globalPid, deviceId, contextId, greenContextId, streamId,"
#define MEMORY_COLUMNS OPERATION_COLUMNS "copyKind, srcKind, dstKind|memKind"

static void read_kernel(Report *report, GpuTask *task, const ScanValue *row)
{
    task->name = report_name(report, row[0].integer);
    task->kernel.short_name = report_name(report, row[1].integer);
    task->kernel.is_collective = kernel_is_collective(task->kernel.short_name);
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

typedef struct {
    Report *report;
    const CudaCalls *calls;
    GpuOperationKind kind;
    GMutex lock;
    Groups tasks;
} Loader;

static guint32 number_task(Loader *loader, const ScanValue *row, const gint64 *key, size_t length)
{
    GpuTask task = {loader->kind, row[PROCESS].integer, row[DEVICE].integer, row[CONTEXT].integer,
                    row[STREAM].integer};
    /* Some versions write 0 for none. */
    task.green_context = row[GREEN_CONTEXT].integer ?: GPU_UNKNOWN;
    task_readers[loader->kind].read(loader->report, &task, row + FIRST_OWN_COLUMN);
    g_mutex_lock(&loader->lock);
    guint32 number = key_set_add(&loader->tasks.keys, key, length);
    *(GpuTask *)array_slot(loader->tasks.records, number) = task;
    g_mutex_unlock(&loader->lock);
    return number;
}

static void read_operations(EventScan *scan, Array *operations, void *data)
{
    Loader *loader = data;
    g_auto(Groups) known = groups_init(sizeof(guint32), NULL); /* each plus one */
    g_auto(Groups) searches = groups_init(sizeof(CudaCallSearch), NULL);
    CudaCallSearch *search = NULL;
    size_t key_length = event_scan_column_count(scan);
    gint64 key[MAX_TASK_COLUMNS] = {[BYTES] = loader->kind};
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        for (size_t i = PROCESS; i < key_length; i++)
            key[i] = integer_or_unknown(&row[i]);
        guint32 *task = groups_get(&known, key, key_length);
        *task = *task ?: number_task(loader, row, key, key_length) + 1;
        gint64 process = row[PROCESS].integer;
        if (!search || search->process != process)
            search = groups_get(&searches, KEY_OF(process));
        const CudaCall *call = cuda_call_find(loader->calls, search, process, event->correlation);
        *(StoredOperation *)array_extend(operations, 1) = (StoredOperation){
            event->start,       event->end,
            event->correlation, integer_or_unknown(&row[BYTES]),
            *task - 1,          call ? call - cuda_call_at(loader->calls, 0) + 1 : 0};
    }
}

static LaunchReach reach_of_block(const GpuWork *work, size_t first)
{
    LaunchReach reach = {G_MAXINT64, G_MININT64};
    for (size_t i = first; i < MIN(first + SPAN_BLOCK, gpu_operation_count(work)); i++) {
        GpuOperation operation = gpu_operation_at(work, i);
        if (operation.call)
            reach = (LaunchReach){MIN(reach.start, operation.call->start),
                                  MAX(reach.end, MAX(operation.call->start, operation.end))};
    }
    return reach;
}

/* A block goes with the share that its first operation is in. */
static void find_reaches(size_t first, size_t end, void *data)
{
    const GpuWork *work = data;
    for (size_t block = (first + SPAN_BLOCK - 1) / SPAN_BLOCK; block * SPAN_BLOCK < end; block++)
        array_index(work->launch_reaches, LaunchReach, block) =
            reach_of_block(work, block * SPAN_BLOCK);
}

static void *load_work(Report *report)
{
    Loader loader = {report, report_cuda_calls(report),
                     .tasks = groups_init(sizeof(GpuTask), NULL)};
    g_mutex_init(&loader.lock);
    GpuWork *work = g_new(GpuWork, 1);
    *work = (GpuWork){span_list_init(report, sizeof(StoredOperation)),
                      array_ref(loader.tasks.records), loader.calls};
    for (; loader.kind < G_N_ELEMENTS(task_readers); loader.kind++) {
        g_autoptr(EventScan) scan =
            event_scan_new(report, timed_table(gpu_operation_table(loader.kind)), ALL_TIME,
                           WITH_CORRELATION, task_readers[loader.kind].columns);
        span_list_read(&work->list, scan, read_operations, &loader);
    }
    groups_clear(&loader.tasks);
    g_mutex_clear(&loader.lock);
    span_list_finish(&work->list);
    work->launch_reaches =
        array_set_size(array_new(sizeof(LaunchReach)), work->list.block_ends->len);
    run_on_shares(gpu_operation_count(work), find_reaches, work);
    return work;
}

static void free_work(void *data)
{
    GpuWork *work = data;
    span_list_clear(&work->list);
    array_unref(work->tasks);
    array_unref(work->launch_reaches);
    g_free(work);
}

static void transfer_work(Archive *archive, Report *report, void *data)
{
    GpuWork *work = data;
    span_list_transfer(archive, &work->list, sizeof(StoredOperation));
    archive_array(archive, &work->launch_reaches, sizeof(LaunchReach));
    archive_copy(archive, &work->tasks, sizeof(GpuTask));
    foreach(GpuTask, task, work->tasks)
    {
        archive_name(archive, report, &task->name);
        if (task->kind != GPU_KERNEL)
            continue;
        archive_name(archive, report, &task->kernel.short_name);
        archive_name(archive, report, &task->kernel.mangled_name);
    }
    work->calls = report_cuda_calls(report);
}

const GpuWork *report_gpu_work(Report *report)
{
    static const ReportCache cache = {load_work,  free_work,       .is_bulky = TRUE,
                                      "GPU work", sizeof(GpuWork), transfer_work};
    return report_cached(report, &cache);
}
