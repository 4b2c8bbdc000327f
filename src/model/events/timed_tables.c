#include "model/events/timed_tables.h"

#include "base/containers/arrays.h"
#include "report/enums.h"
#include "report/hexagon.h"
#include "report/read/database.h"

enum {
    MAX_UNKNOWN_TABLES = 1000,
};

#define SPAN(name, lane) .table = (name), .label = (lane), .start = "start", .end = "end"
#define INSTANT(name, lane, time) \
    .table = (name), .label = (lane), .shape = TIMED_INSTANT, .start = (time)

#define ON_THREAD .owner = OWNER_THREAD, .global_id = "globalTid"
#define ON_PROCESS .owner = OWNER_PROCESS, .global_id = "globalPid"
#define ON_GPU(id, gpu) .owner = OWNER_GPU, .global_id = (id), .device = (gpu)
#define ON_STREAM \
    .owner = OWNER_STREAM, .global_id = "globalPid", .device = "deviceId", .stream = "streamId"

#define CORRELATED(api) .family = FAMILY_##api, .correlation = "correlationId"
#define CALL(name, lane) SPAN(name, lane), ON_THREAD, .name_id = "nameId"
#define CUDA_WORK(name) SPAN(name, "CUDA"), ON_STREAM, CORRELATED(CUDA)
#define ON_QUEUE(api, queue) \
    ON_GPU("globalTid", "gpu"), .stream = (queue), .queue_class = EVENT_CLASS_##api##_CALL, \
                                .text_id = "textId", .name_id = "nameId"
#define WORKLOAD(name, lane, api, queue) \
    SPAN(name, lane), ON_QUEUE(api, queue), CORRELATED(api), .rows = ROWS_WITHOUT_TEXT
#define GPU_MARKERS(name, lane, api, queue) SPAN(name, lane " markers"), ON_QUEUE(api, queue)
#define OPENMP(kind) CALL("OPENMP_EVENT_KIND_" kind, "OpenMP")
#define MPI(name) SPAN(name, "MPI"), ON_THREAD, .text_id = "textId", .repeats_rows = TRUE
#define MISS_RATE(name, lane) \
    name, lane, TIMED_COUNTER, "start", ON_THREAD, .value = "missPercent", .unit = "%"
#define LEVEL(name, lane, column) \
    name, lane, TIMED_COUNTER, "start", ON_PROCESS, .value = (column), .unit = "B", \
                                                    .is_sparse = TRUE
#define USAGE_RATE(lane, column, per_second) \
    "WEFT_PROCESS_USAGE", lane, TIMED_COUNTER, "since", "start", ON_PROCESS, \
        .value = (column), .unit = (per_second), .is_sparse = TRUE, .rate_per = 1000000000

static const TimedTable known_tables[] = {
    {"SCHED_EVENTS", "State", TIMED_SWITCH, "start", ON_THREAD},
    {"COMPOSITE_EVENTS", "Samples", TIMED_SAMPLE, "start", ON_THREAD, .name_prefix = "Sample"},
    {SPAN("NVTX_EVENTS", "NVTX"), .shape = TIMED_NVTX, ON_THREAD, .text = "text",
     .text_id = "textId"},

    {OPENMP("THREAD")},
    {OPENMP("PARALLEL")},
    {OPENMP("TASK")},
    {OPENMP("WORKSHARE")},
    {OPENMP("MASTER")},
    {OPENMP("SYNC_REGION")},
    {OPENMP("SYNC_REGION_WAIT")},
    {OPENMP("REDUCTION")},
    {OPENMP("MUTEX_WAIT")},
    {OPENMP("CRITICAL_SECTION")},
    {OPENMP("MUTEX_RELEASED")},
    {OPENMP("TASK_CREATE")},
    {OPENMP("TASK_SCHEDULE")},
    {OPENMP("CANCEL")},
    {OPENMP("LOCK_INIT")},
    {OPENMP("LOCK_DESTROY")},
    {OPENMP("DISPATCH")},
    {OPENMP("FLUSH")},
    {CALL("CUPTI_ACTIVITY_KIND_OPENACC_DATA", "OpenACC")},
    {CALL("CUPTI_ACTIVITY_KIND_OPENACC_LAUNCH", "OpenACC")},
    {CALL("CUPTI_ACTIVITY_KIND_OPENACC_OTHER", "OpenACC")},

    {CALL("WEFT_NCCL_EVENTS", "NCCL")},
    {MPI("MPI_P2P_EVENTS")},
    {MPI("MPI_COLLECTIVES_EVENTS")},
    {MPI("MPI_START_WAIT_EVENTS")},
    {MPI("MPI_OTHER_EVENTS")},
    {MPI("WEFT_MPI_POLLS"), .name_prefix = "Polling with "},
    /* The messages that an MPI_Start began. That call has a row of its own. */
    {SPAN("WEFT_MPI_STARTS", NULL), ON_THREAD, .text_id = "textId", .repeats_rows = TRUE},

    {CALL("CUDNN_EVENTS", "cuDNN")},
    {CALL("CUBLAS_EVENTS", "cuBLAS")},
    {CALL("CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA API"), CORRELATED(CUDA), .callchain = "callchainId",
     .stacks = STACKS_OF_CUDA_CALLS},
    {CALL("CUDA_GRAPH_EVENTS", "CUDA graphs")},
    {CALL("CUDA_GRAPH_NODE_EVENTS", "CUDA graphs")},
    {CALL("OPENGL_API", "OpenGL API"), CORRELATED(OPENGL)},
    {CALL("KHR_DEBUG_EVENTS", "OpenGL markers"), .text_id = "textId", .rows = ROWS_OF_CPU_GROUPS,
     .may_be_instant = TRUE},
    {CALL("VULKAN_API", "Vulkan API"), CORRELATED(VULKAN)},
    {CALL("VULKAN_DEBUG_API", "Vulkan markers"), .text_id = "textId"},
    {CALL("DX12_API", "DX12 API"), CORRELATED(DX12), .text_id = "textId"},
    {CALL("DXGI_API", "DXGI API")},
    {CALL("D3D11_PIX_DEBUG_API", "PIX markers"), .text_id = "textId"},
    {CALL("D3D12_PIX_DEBUG_API", "PIX markers"), .text_id = "textId"},
    {CALL("NVVIDEO_ENCODER_API", "Video API")},
    {CALL("NVVIDEO_DECODER_API", "Video API")},
    {CALL("OSRT_API", "OS runtime"), .callchain = "callchainId", .stacks = STACKS_OF_OS_CALLS},
    /* Its threadId is no GlobalId, so its lane is the system's. */
    {"OSRT_FILE_ACCESS_EVENTS", "File access", .start = "startedAt", .end = "endedAt",
     .owner = OWNER_PROCESS, .global_id = "globalTid", .name_id = "apiCallId"},
    {CALL("WEFT_HEXAGON_RUNS", "Software thread")},
    {CALL("WEFT_HEXAGON_HANDLERS", "Interrupts and traps")},
    {CALL("WEFT_HEXAGON_CALLS", "Calls"), .unit = "cycle"},
    {SPAN("WEFT_HEXAGON_LOOPS", "Hardware loops"), ON_THREAD, .name_prefix = "loop",
     .name_id = "level", .name_enum = ""},
    {CALL("WEFT_HEXAGON_REQUESTS", "Pending")},
    {MISS_RATE("WEFT_HEXAGON_DCACHE_RATES", "D-cache misses")},
    {MISS_RATE("WEFT_HEXAGON_L2_RATES", "L2 misses")},
    {"ETW_EVENTS", "ETW", TIMED_SPAN, "start|timestamp", "end|timestamp", ON_THREAD,
     .text_id = "taskName", .name_id = "providerName"},
    {INSTANT("GENERIC_EVENTS", "Events", "timestamp"), ON_THREAD, .name_id = "typeId",
     .name_enum = "GENERIC_EVENT_TYPES"},
    {CALL("PROFILER_OVERHEAD", "Profiler overhead")},
    {CALL("CUPTI_ACTIVITY_KIND_OVERHEAD", "Profiler overhead")},

    {INSTANT("WEFT_OOM_KILLS", "Out of memory", "start"), ON_PROCESS,
     .name_prefix = "Ended by the OOM killer"},
    {LEVEL("WEFT_PROCESS_USAGE", "Resident memory", "residentBytes")},
    {LEVEL("WEFT_PROCESS_USAGE", "Swapped memory", "swappedBytes")},
    {USAGE_RATE("Page faults", "minorFaults", "/s")},
    {USAGE_RATE("Major page faults", "majorFaults", "/s")},
    {USAGE_RATE("I/O read", "readBytes", "B/s")},
    {USAGE_RATE("I/O written", "writtenBytes", "B/s")},
    {USAGE_RATE("Storage read", "storageReadBytes", "B/s")},
    {USAGE_RATE("Storage written", "storageWrittenBytes", "B/s")},
    {LEVEL("WEFT_CGROUP_MEMORY", "Cgroup memory", "usedBytes")},
    {LEVEL("WEFT_CGROUP_MEMORY", "Cgroup memory limit", "limitBytes")},
    {SPAN("WEFT_CGROUP_CPU", "Cgroup CPU throttling"), .shape = TIMED_COUNTER, ON_PROCESS,
     .value = "throttledTime", .unit = "CPUs", .rate_per = 1},
    {"WEFT_COUNTER_METRICS", "Counters", TIMED_COUNTER, "start", ON_PROCESS, .name_id = "laneId",
     .value = "value", .unit_id = "unitId"},
    {INSTANT("CUDA_UM_CPU_PAGE_FAULT_EVENTS", "Unified memory", "start"), ON_PROCESS,
     .name_prefix = "CPU page fault"},
    {SPAN("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", "CUDA waits"), ON_PROCESS, .name_id = "syncType",
     .name_enum = "ENUM_CUPTI_SYNC_TYPE", .correlation = "correlationId"},

    {CUDA_WORK("CUPTI_ACTIVITY_KIND_GRAPH_TRACE"), .name_prefix = "Graph"},
    {CUDA_WORK("CUPTI_ACTIVITY_KIND_KERNEL"), .text_id = "shortName", .name_id = "demangledName"},
    {CUDA_WORK("CUPTI_ACTIVITY_KIND_MEMCPY"), .name_prefix = "Memcpy ", .name_id = "copyKind",
     .name_enum = "ENUM_CUDA_MEMCPY_OPER"},
    {CUDA_WORK("CUPTI_ACTIVITY_KIND_MEMSET"), .name_prefix = "Memset"},
    {INSTANT("CUPTI_ACTIVITY_KIND_CUDA_EVENT", "CUDA events", "timestamp"), ON_STREAM,
     CORRELATED(CUDA), .name_prefix = "Event"},

    {"WEFT_HEAP_CHANGES", "Heap", TIMED_COUNTER, "start", .owner = OWNER_PROCESS,
     .global_id = "globalTid", .value = "processBytes", .unit = "B"},
    {"CUDA_GPU_MEMORY_USAGE_EVENTS", "Memory in use", TIMED_COUNTER, "start",
     ON_GPU("globalPid", "deviceId"), .value = "bytes", .unit = "B",
     .value_falls = "memoryOperationType"},
    {"GPU_METRICS", "GPU metrics", TIMED_COUNTER, "timestamp", ON_GPU(NULL, "typeId"),
     .value = "value", .gpu_metric = "metricId"},
    {SPAN("CUDA_UM_GPU_PAGE_FAULT_EVENTS", "Unified memory"), ON_GPU("globalPid", "deviceId"),
     .name_prefix = "GPU page faults"},
    {WORKLOAD("OPENGL_WORKLOAD", "OpenGL", OPENGL, "contextId"), .last_name_id = "endNameId"},
    {GPU_MARKERS("KHR_DEBUG_EVENTS", "OpenGL", OPENGL, "context"), .rows = ROWS_OF_GPU_GROUPS,
     .may_be_instant = TRUE},
    {WORKLOAD("VULKAN_WORKLOAD", "Vulkan", VULKAN, "contextId")},
    {GPU_MARKERS("VULKAN_WORKLOAD", "Vulkan", VULKAN, "contextId"), .rows = ROWS_WITH_TEXT},
    {WORKLOAD("DX12_WORKLOAD", "DX12", DX12, "shortContextId")},
    {GPU_MARKERS("DX12_WORKLOAD", "DX12", DX12, "shortContextId"), .rows = ROWS_WITH_TEXT},
    {SPAN("WEFT_PRESENTS", "Frames"), .shape = TIMED_PRESENT, .owner = OWNER_PROCESS,
     .global_id = "globalTid"},
    {INSTANT("FECS_EVENTS", "Context switches", "timestamp"), ON_GPU("globalPid", "gpuId"),
     .name_prefix = "Context ", .name_id = "contextId", .name_enum = ""},
    {SPAN("SLI_QUERIES", "SLI"), ON_GPU("globalTid", "gpu"), .name_prefix = "Queries"},
    {SPAN("SLI_P2P", "SLI"), ON_GPU("globalTid", "gpu"), .name_prefix = "Transfer"},
    {SPAN("SLI_STATS", "SLI"), ON_GPU("globalTid", "gpu"), .name_prefix = "Statistics"},
};

static const TimedTable *find_table(const char *name, const TimedTable *from)
{
    for (; from < known_tables + G_N_ELEMENTS(known_tables); from++) {
        if (g_str_equal(from->table, name))
            return from;
    }
    g_error("%s is not a timed table", name);
}

const TimedTable *timed_table(const char *name)
{
    return find_table(name, known_tables);
}

const TimedTable *timed_gpu_markers(const char *name)
{
    return find_table(name, timed_table(name) + 1);
}

#define FIRST_COLUMN(...) first_column(connection, name, (const char *const[]){__VA_ARGS__, NULL})

/* It finds none in a view, which would only repeat the rows of other tables. */
static const char *first_column(sqlite3 *connection, const char *table, const char *const *columns)
{
    while (*columns && !has_stored_column(connection, table, *columns))
        columns++;
    return *columns;
}

/* By the names that Nsight gives such columns in all its tables. It has no `start` if untimed. */
static TimedTable guess_table(sqlite3 *connection, const char *name)
{
    TimedTable table = {name,
                        name,
                        .start = FIRST_COLUMN("start", "timestamp", "startedAt"),
                        .end = FIRST_COLUMN("end", "endedAt"),
                        .may_be_instant = TRUE,
                        .global_id = FIRST_COLUMN("globalTid", "globalPid"),
                        .device = FIRST_COLUMN("deviceId", "gpuId"),
                        .text = FIRST_COLUMN("text", "name"),
                        .text_id = FIRST_COLUMN("textId"),
                        .name_id = FIRST_COLUMN("nameId", "name")};
    table.shape = table.end ? TIMED_SPAN : TIMED_INSTANT;
    table.owner = table.device                ? OWNER_GPU
                  : FIRST_COLUMN("globalTid") ? OWNER_THREAD
                                              : OWNER_PROCESS;
    return table;
}

typedef struct {
    Array *tables;
    GPtrArray *unknown;
} TableList;

static void add_table(TableList *list, TimedTable table)
{
    table.number = list->tables->len;
    array_add(list->tables, table);
}

static void *load_tables(Report *report)
{
    TableList *list = g_new(TableList, 1);
    *list = (TableList){array_new(sizeof(TimedTable)), g_ptr_array_new()};
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < TABLE_COUNT; i++)
        g_hash_table_add(known, (char *)report_table_name(report, schema_tables[i].name) ?: "");
    for (size_t i = 0; i < G_N_ELEMENTS(known_tables); i++) {
        g_hash_table_add(known, (char *)report_table_name(report, known_tables[i].table) ?: "");
        if (known_tables[i].label)
            add_table(list, known_tables[i]);
    }
    g_autoptr(sqlite3) connection = NULL;
    for (const char *const *name = report_tables(report);
         *name && list->unknown->len < MAX_UNKNOWN_TABLES; name++) {
        if (g_hash_table_contains(known, *name) || g_str_has_prefix(*name, "ENUM_"))
            continue;
        connection = connection ?: report_connect(report, NULL);
        TimedTable table = connection ? guess_table(connection, *name) : (TimedTable){0};
        if (table.start && report_has_rows(report, *name)) {
            add_table(list, table);
            g_ptr_array_add(list->unknown, (char *)*name);
        }
    }
    g_ptr_array_add(list->unknown, NULL);
    return list;
}

static void free_tables(void *data)
{
    TableList *list = data;
    array_unref(list->tables);
    g_ptr_array_unref(list->unknown);
    g_free(list);
}

static const ReportCache table_lists = {load_tables, free_tables};

const Array *report_timed_tables(Report *report)
{
    return ((const TableList *)report_cached(report, &table_lists))->tables;
}

const char *const *report_unknown_timed_tables(Report *report)
{
    const TableList *list = report_cached(report, &table_lists);
    return (const char *const *)list->unknown->pdata;
}

gboolean timed_table_is_drawn(const TimedTable *table, Report *report)
{
    return report_table_name(report, table->table) &&
           g_strcmp0(report_setting(report, TABLE_NOT_DRAWN_KEY), table->table) != 0;
}

const char *cuda_function_name(Report *report, const char *recorded_name)
{
    const char *suffix = g_strrstr(recorded_name, "_v");
    size_t digits = suffix ? strspn(suffix + 2, G_CSET_DIGITS) : 0;
    if (digits < 4 || suffix[2 + digits])
        return recorded_name;
    return report_intern_printf(report, "%.*s", (int)(suffix - recorded_name), recorded_name);
}
