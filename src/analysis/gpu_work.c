#include "analysis/gpu_work.h"

#include <string.h>

#include "report/key_set.h"
#include "report/scan.h"
#include "report/sorting.h"

static gint64 integer_or_unknown(const ScanValue *value)
{
    return scan_is_null(value) ? GPU_UNKNOWN : value->integer;
}

const char *cuda_function_name(Report *report, const char *recorded_name)
{
    const char *suffix = g_strrstr(recorded_name, "_v");
    size_t digits = suffix ? strspn(suffix + 2, G_CSET_DIGITS) : 0;
    if (digits < 4 || suffix[2 + digits])
        return recorded_name;
    return report_intern_printf(report, "%.*s", (int)(suffix - recorded_name), recorded_name);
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
    GArray *calls;
    /* Pointers to those with an id. Ids rise with time, so sorting and searching stay in cache. */
    GArray *by_id;
} CallIndex;

static int compare_ids(const void *left, const void *right)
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
    CudaCall *found = g_array_index(index->by_id, CudaCall *, position);
    return compare_ids(&found, &wanted) == 0 ? found : NULL;
}

static int compare_calls(const void *left, const void *right)
{
    return COMPARE(((const CudaCall *)left)->start, ((const CudaCall *)right)->start);
}

static void read_calls(Report *report, GArray *calls, GArray *backtraces)
{
    g_autoptr(Scan) scan = scan_new(report, "CUPTI_ACTIVITY_KIND_RUNTIME",
                                    "start, end, globalTid, correlationId, returnValue, "
                                    "callchainId, nameId, eventClass");
    for (const ScanValue *row; (row = scan_next(scan));) {
        CudaCall call = {.start = row[0].integer,
                         .end = row[1].integer,
                         .thread = row[2].integer,
                         .correlation = integer_or_unknown(&row[3]),
                         .result = (gint32)row[4].integer,
                         .callchain = (gint32)integer_or_unknown(&row[5]),
                         .name = report_name(report, row[6].integer)};
        g_array_append_val(row[7].integer == EVENT_CLASS_CUDA_BACKTRACE ? backtraces : calls, call);
    }
    sort_array(calls, compare_calls);
}

static void *load_calls(Report *report)
{
    CallIndex *index = g_new0(CallIndex, 1);
    index->calls = g_array_new(FALSE, FALSE, sizeof(CudaCall));
    index->by_id = g_array_new(FALSE, FALSE, sizeof(CudaCall *));
    g_autoptr(GArray) backtraces = g_array_new(FALSE, FALSE, sizeof(CudaCall));
    read_calls(report, index->calls, backtraces);

    for (guint i = 0; i < index->calls->len; i++) {
        CudaCall *call = &g_array_index(index->calls, CudaCall, i);
        if (call->correlation != GPU_UNKNOWN)
            g_array_append_val(index->by_id, call);
    }
    sort_array(index->by_id, compare_ids);
    for (guint i = 0; i < backtraces->len; i++) {
        const CudaCall *backtrace = &g_array_index(backtraces, CudaCall, i);
        CudaCall *call = find_call(index, backtrace->thread, backtrace->correlation);
        if (call)
            call->callchain = backtrace->callchain;
    }
    return index;
}

static void call_index_free(void *data)
{
    CallIndex *index = data;
    g_array_unref(index->calls);
    g_array_unref(index->by_id);
    g_free(index);
}

static const CallIndex *call_index(Report *report)
{
    static const ReportCache cache = {load_calls, call_index_free, .is_bulky = TRUE};
    return report_cached(report, &cache);
}

const GArray *report_cuda_calls(Report *report)
{
    return call_index(report)->calls;
}

const CudaCall *report_cuda_call(Report *report, gint64 global_id, gint64 correlation)
{
    return find_call(call_index(report), global_id, correlation);
}

#define OPERATION_COLUMNS \
    "start, end, globalPid, correlationId, deviceId, contextId, greenContextId, streamId"
enum {
    OPERATION_COLUMN_COUNT = 8,
    CONFIG_COLUMN_COUNT = 10,
};

typedef struct {
    Report *report;
    GArray *operations;
    KeySet config_keys;
    GPtrArray *configs;
} GpuWork;

static const KernelConfig *shared_config(GpuWork *work, const ScanValue *row)
{
    gint64 key[CONFIG_COLUMN_COUNT] = {integer_or_unknown(&row[0])};
    for (size_t i = 1; i < CONFIG_COLUMN_COUNT; i++)
        key[i] = row[i].integer;
    guint32 number = key_set_add(&work->config_keys, key, CONFIG_COLUMN_COUNT);
    if (number == work->configs->len) {
        KernelConfig config = {
            .mangled_name = scan_is_null(&row[0]) ? NULL : report_name(work->report, key[0]),
            .grid = {key[1], key[2], key[3]},
            .block = {key[4], key[5], key[6]},
            .registers = key[7],
            .static_shared_bytes = key[8],
            .dynamic_shared_bytes = key[9],
        };
        g_ptr_array_add(work->configs, g_memdup2(&config, sizeof config));
    }
    return work->configs->pdata[number];
}

static void read_kernel(GpuWork *work, GpuOperation *operation, const ScanValue *row)
{
    operation->name = report_name(work->report, row[0].integer);
    operation->kernel.short_name = report_name(work->report, row[1].integer);
    operation->kernel.config = shared_config(work, row + 2);
}

static void read_memory(GpuWork *work, GpuOperation *operation, const ScanValue *row)
{
    operation->name = operation->kind == GPU_MEMCPY ? gpu_copy_name(work->report, row[1].integer)
                                                    : report_intern(work->report, GPU_FILL_NAME);
    operation->memory.bytes = row[0].integer;
    operation->memory.copy_kind = (gint16)integer_or_unknown(&row[1]);
    operation->memory.source_kind = (gint16)integer_or_unknown(&row[2]);
    operation->memory.destination_kind = (gint16)integer_or_unknown(&row[3]);
}

static void read_graph(GpuWork *work, GpuOperation *operation, const ScanValue *row)
{
    operation->name =
        report_intern_printf(work->report, "[CUDA graph %jd]", (intmax_t)row[0].integer);
}

#define MEMORY_COLUMNS OPERATION_COLUMNS ", bytes, copyKind, srcKind, dstKind|memKind"
static const struct {
    const char *columns;
    void (*read)(GpuWork *work, GpuOperation *operation, const ScanValue *own_columns);
} operation_readers[] = {
    [GPU_KERNEL] = {OPERATION_COLUMNS
                    ", demangledName, shortName, mangledName, gridX, gridY, gridZ,"
                    "blockX, blockY, blockZ, registersPerThread,"
                    "staticSharedMemory, dynamicSharedMemory",
                    read_kernel},
    [GPU_MEMCPY] = {MEMORY_COLUMNS, read_memory},
    [GPU_MEMSET] = {MEMORY_COLUMNS, read_memory},
    [GPU_GRAPH] = {OPERATION_COLUMNS ", graphId", read_graph},
};

/* A number that wrapped would pass for another GPU's, or find the wrong call. */
static gboolean check_ids(Report *report, const GpuOperation *operation, const ScanValue *row)
{
    const char *column = operation->correlation != integer_or_unknown(&row[3]) ? "correlationId"
                         : operation->device != row[4].integer                 ? "deviceId"
                         : operation->context != row[5].integer                ? "contextId"
                         : operation->green_context != (row[6].integer ?: GPU_UNKNOWN)
                             ? "greenContextId"
                         : operation->stream != row[7].integer ? "streamId"
                                                               : NULL;
    if (column)
        report_fail(report, "a %s in %s is out of range", column,
                    gpu_operation_table(operation->kind));
    return !column;
}

static int compare_operations(const void *left, const void *right)
{
    return COMPARE(((const GpuOperation *)left)->start, ((const GpuOperation *)right)->start);
}

static void *load_operations(Report *report)
{
    const CallIndex *calls = call_index(report);
    GpuWork *work = g_new(GpuWork, 1);
    *work = (GpuWork){report, g_array_new(FALSE, FALSE, sizeof(GpuOperation)),
                      .configs = g_ptr_array_new_with_free_func(g_free)};
    for (GpuOperationKind kind = 0; kind < G_N_ELEMENTS(operation_readers); kind++) {
        g_autoptr(Scan) scan =
            scan_new(report, gpu_operation_table(kind), operation_readers[kind].columns);
        for (const ScanValue *row; (row = scan_next(scan));) {
            GpuOperation operation = {.kind = kind,
                                      .start = row[0].integer,
                                      .end = row[1].integer,
                                      .process = row[2].integer,
                                      .correlation = integer_or_unknown(&row[3]),
                                      .device = row[4].integer,
                                      .context = row[5].integer,
                                      /* Some versions write 0 for none. */
                                      .green_context = row[6].integer ?: GPU_UNKNOWN,
                                      .stream = row[7].integer};
            if (!check_ids(report, &operation, row))
                break;
            operation.call = find_call(calls, operation.process, operation.correlation);
            operation_readers[kind].read(work, &operation, row + OPERATION_COLUMN_COUNT);
            g_array_append_val(work->operations, operation);
        }
    }
    sort_array(work->operations, compare_operations);
    return work;
}

static void gpu_work_free(void *data)
{
    GpuWork *work = data;
    g_array_unref(work->operations);
    key_set_clear(&work->config_keys);
    g_ptr_array_unref(work->configs);
    g_free(work);
}

const GArray *report_gpu_operations(Report *report)
{
    static const ReportCache cache = {load_operations, gpu_work_free, .is_bulky = TRUE};
    return ((const GpuWork *)report_cached(report, &cache))->operations;
}
