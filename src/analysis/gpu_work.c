#include "analysis/gpu_work.h"

#include <string.h>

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
    gint64 process, correlation;
    CudaCall *call;
} Cause;

typedef struct {
    GArray *calls;
    /* Sorted. Ids rise with time, so this needs little sorting and is searched within the cache. */
    GArray *causes;
} CallIndex;

static int compare_causes(const void *left, const void *right)
{
    const Cause *a = left, *b = right;
    return COMPARE(a->process, b->process) ?: COMPARE(a->correlation, b->correlation);
}

/* A driver call inside a runtime call can share its id. This finds the outer, which starts first.
 */
static CudaCall *find_call(const CallIndex *index, gint64 global_id, gint64 correlation)
{
    Cause wanted = {global_id_process(global_id), correlation};
    guint position = sorted_lower_bound(index->causes, &wanted, compare_causes);
    if (position == index->causes->len)
        return NULL;
    const Cause *found = &g_array_index(index->causes, Cause, position);
    return compare_causes(found, &wanted) == 0 ? found->call : NULL;
}

static int compare_calls(const void *left, const void *right)
{
    return COMPARE(((const CudaCall *)left)->start, ((const CudaCall *)right)->start);
}

static void read_calls(Report *report, GArray *calls, GArray *backtraces)
{
    g_autoptr(Scan) scan = scan_new(report, "CUPTI_ACTIVITY_KIND_RUNTIME",
                                    "start, end, globalTid, correlationId, returnValue, "
                                    "callchainId, rowid, nameId, eventClass");
    for (const ScanValue *row; (row = scan_next(scan));) {
        CudaCall call = {.start = row[0].integer,
                         .end = row[1].integer,
                         .thread = row[2].integer,
                         .correlation = integer_or_unknown(&row[3]),
                         .result = row[4].integer,
                         .callchain = integer_or_unknown(&row[5]),
                         .rowid = row[6].integer,
                         .name = report_name(report, row[7].integer)};
        g_array_append_val(row[8].integer == EVENT_CLASS_CUDA_BACKTRACE ? backtraces : calls, call);
    }
    sort_array(calls, compare_calls);
}

static void *load_calls(Report *report)
{
    CallIndex *index = g_new0(CallIndex, 1);
    index->calls = g_array_new(FALSE, FALSE, sizeof(CudaCall));
    index->causes = g_array_new(FALSE, FALSE, sizeof(Cause));
    g_autoptr(GArray) backtraces = g_array_new(FALSE, FALSE, sizeof(CudaCall));
    read_calls(report, index->calls, backtraces);

    for (guint i = 0; i < index->calls->len; i++) {
        CudaCall *call = &g_array_index(index->calls, CudaCall, i);
        Cause cause = {global_id_process(call->thread), call->correlation, call};
        if (call->correlation != GPU_UNKNOWN)
            g_array_append_val(index->causes, cause);
    }
    sort_array(index->causes, compare_causes);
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
    g_array_unref(index->causes);
    g_free(index);
}

static const CallIndex *call_index(Report *report)
{
    static const ReportCache cache = {load_calls, call_index_free};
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
    "start, end, globalPid, correlationId, rowid, deviceId, contextId, greenContextId, streamId"
enum {
    OPERATION_COLUMN_COUNT = 9,
};

static void read_kernel(Report *report, GpuOperation *operation, const ScanValue *row)
{
    operation->name = report_name(report, row[0].integer);
    operation->kernel.short_name = report_name(report, row[1].integer);
    operation->kernel.mangled_name =
        scan_is_null(&row[2]) ? operation->name : report_name(report, row[2].integer);
    for (int axis = 0; axis < 3; axis++) {
        operation->kernel.grid[axis] = row[3 + axis].integer;
        operation->kernel.block[axis] = row[6 + axis].integer;
    }
    operation->kernel.registers = row[9].integer;
    operation->kernel.static_shared_bytes = row[10].integer;
    operation->kernel.dynamic_shared_bytes = row[11].integer;
}

static void read_memory(Report *report, GpuOperation *operation, const ScanValue *row)
{
    operation->name = operation->kind == GPU_MEMCPY ? gpu_copy_name(report, row[1].integer)
                                                    : report_intern(report, GPU_FILL_NAME);
    operation->memory.bytes = row[0].integer;
    operation->memory.copy_kind = (gint32)integer_or_unknown(&row[1]);
    operation->memory.source_kind = (gint32)integer_or_unknown(&row[2]);
    operation->memory.destination_kind = (gint32)integer_or_unknown(&row[3]);
}

static void read_graph(Report *report, GpuOperation *operation, const ScanValue *row)
{
    operation->name = report_intern_printf(report, "[CUDA graph %jd]", (intmax_t)row[0].integer);
}

#define MEMORY_COLUMNS OPERATION_COLUMNS ", bytes, copyKind, srcKind, dstKind|memKind"
static const struct {
    const char *columns;
    void (*read)(Report *report, GpuOperation *operation, const ScanValue *own_columns);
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

static int compare_operations(const void *left, const void *right)
{
    return COMPARE(((const GpuOperation *)left)->start, ((const GpuOperation *)right)->start);
}

static void *load_operations(Report *report)
{
    const CallIndex *calls = call_index(report);
    GArray *operations = g_array_new(FALSE, FALSE, sizeof(GpuOperation));
    for (GpuOperationKind kind = 0; kind < G_N_ELEMENTS(operation_readers); kind++) {
        g_autoptr(Scan) scan =
            scan_new(report, gpu_operation_table(kind), operation_readers[kind].columns);
        for (const ScanValue *row; (row = scan_next(scan));) {
            GpuOperation operation = {.kind = kind,
                                      .start = row[0].integer,
                                      .end = row[1].integer,
                                      .process = row[2].integer,
                                      .correlation = integer_or_unknown(&row[3]),
                                      .rowid = row[4].integer,
                                      .device = row[5].integer,
                                      .context = row[6].integer,
                                      /* Some versions write 0 for none. */
                                      .green_context = row[7].integer ?: GPU_UNKNOWN,
                                      .stream = row[8].integer};
            operation.call = find_call(calls, operation.process, operation.correlation);
            operation_readers[kind].read(report, &operation, row + OPERATION_COLUMN_COUNT);
            g_array_append_val(operations, operation);
        }
    }
    sort_array(operations, compare_operations);
    return operations;
}

const GArray *report_gpu_operations(Report *report)
{
    static const ReportCache cache = {load_operations, (GDestroyNotify)g_array_unref};
    return report_cached(report, &cache);
}
