/* Turns CUPTI's timed records into rows, with the values that Nsight Systems' exports hold. */
#include "record/sources/apis/cuda.h"
#include "symbols/kernel_name.h"

/* A GPU's clock is matched to ours by interpolation, so its times can lie a little ahead. */
#define MOST_SKEW_NS SECOND

enum {
    CLASS_RUNTIME = 0,
    CLASS_DRIVER = 1,
    CLASS_OVERHEAD = 103,
    COPY_UNIFIED_TO_DEVICE = 11,
    COPY_UNIFIED_TO_HOST = 12,
    COPY_UNIFIED_BETWEEN_DEVICES = 13,
    MEMORY_KIND_UNKNOWN = 7,
    ON_THE_HOST = G_MAXINT32, /* as the device of a graph's first node */
    MAX_EARLY_WAITS = 65536,
};

typedef struct {
    gint64 start, end;
} Span;

typedef struct {
    RowValue full, brief, mangled;
} KernelNames;

typedef struct {
    RowValue function, module;
    gboolean is_unresolved;
} CodeName;

typedef struct {
    Span span;
    CuptiSynchronization record;
} Wait;

static gint64 latest_possible_time(const Clock *clock)
{
    const ClockPiece *last = &clock->pieces[clock->piece_count - 1];
    return clock_piece_ns(last, clock->latest_ticks - last->ticks) + MOST_SKEW_NS;
}

/* CUPTI's clock is the date, but under WSL it is ours, as is that of the probe's callbacks. */
static gint64 time_of(ApiContext *context, guint64 stamp, gint64 latest)
{
    const Clock *clock = &context->recording->clock;
    DateClock *dates = &((CudaRun *)context->run)->dates;
    if (stamp - clock->start_ns <= (guint64)latest)
        return (gint64)(stamp - clock->start_ns);
    if (!stamp || stamp > G_MAXINT64 / 2)
        return -1;
    if (!date_clock_covers(dates, (gint64)stamp))
        date_clock_refresh(dates, clock, MILLISECOND);
    return date_clock_convert(dates, (gint64)stamp);
}

/* FALSE if it lies outside the window, or if CUPTI could not time it. */
static gboolean place_span(ApiContext *context, guint64 start, guint64 end, Span *span)
{
    const Recording *recording = context->recording;
    CudaProcess *process = context->process;
    gint64 latest = latest_possible_time(&recording->clock);
    *span = (Span){time_of(context, start, latest), time_of(context, end, latest)};
    if (span->start >= 0 && span->end >= span->start && span->end <= latest) {
        process->latest_time = MAX(process->latest_time, span->end);
        return api_clip(context, &span->start, &span->end);
    }
    /* The flush that ends a window also returns work that was queued after it. */
    ((CudaRun *)context->run)->untimed += !recording->window.finished;
    return FALSE;
}

gboolean cuda_place_instant(ApiContext *context, guint64 stamp, gint64 *time)
{
    Span span;
    gboolean is_inside = place_span(context, stamp, stamp, &span);
    *time = span.start;
    return is_inside;
}

#define SPAN_VALUES(span) .start = row_time((span).start), .end = row_time((span).end)
#define PROCESS_VALUE(context) .globalPid = row_int(global_pid((context)->id.pid))
#define STREAM_VALUES(context, span, device, record) \
    SPAN_VALUES(span), PROCESS_VALUE(context), \
        .deviceId = row_int(device), .contextId = row_int((record)->contextId), \
        .streamId = row_int((record)->streamId), .correlationId = row_int((record)->correlationId)

static RowValue unless_zero(guint64 value)
{
    return row_int_if(value != 0, (gint64)value);
}

static RowValue memory_kind(guint32 kind)
{
    gboolean is_known = kind && kind <= CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC;
    return row_int(is_known ? kind - 1 : MEMORY_KIND_UNKNOWN);
}

static gint64 thread_of(ApiContext *context, guint32 own_tid, gint64 time)
{
    return own_tid ? api_global_tid(context, own_tid, time) : context->global_tid;
}

gboolean cuda_take_call(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    CuptiAPI call;
    Span span;
    if (!cursor_read(body, &call, sizeof call))
        return FALSE;
    if (!place_span(context, call.start, call.end, &span))
        return TRUE;
    RowValue name = api_name_id(context, header->value);
    api_add_row_at(
        context, time, *body, STACK_SOURCE_CUDA_CALL,
        ROW_OF(CUPTI_ACTIVITY_KIND_RUNTIME, SPAN_VALUES(span),
               .eventClass =
                   row_int(call.kind == CUPTI_ACTIVITY_KIND_RUNTIME ? CLASS_RUNTIME : CLASS_DRIVER),
               .globalTid = row_int(thread_of(context, call.threadId, span.start)),
               .correlationId = row_int(call.correlationId),
               .nameId = name.type == ROW_NULL ? rows_string(context->rows, "[unknown]") : name,
               .returnValue = row_int(call.returnValue), .callchainId = row_stack()));
    return TRUE;
}

static const KernelNames *kernel_names(ApiContext *context, const char *mangled)
{
    CudaRun *run = context->run;
    if (!run->kernel_names)
        run->kernel_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    KernelNames *names = g_hash_table_lookup(run->kernel_names, mangled);
    if (names)
        return names;
    g_autofree char *full = kernel_full_name(mangled), *brief = kernel_short_name(mangled);
    names = g_new(KernelNames, 1);
    names->full = rows_string(context->rows, full);
    names->brief = rows_string(context->rows, brief);
    names->mangled = rows_string(context->rows, mangled);
    g_hash_table_insert(run->kernel_names, g_strdup(mangled), names);
    return names;
}

static void add_kernel(ApiContext *context, const CuptiKernel *kernel, const char *name)
{
    Span span;
    if (!place_span(context, kernel->start, kernel->end, &span))
        return;
    cuda_learn_context(context->process, kernel->contextId, kernel->deviceId);
    cuda_claim_context(context->process, kernel->contextId);
    const KernelNames *names = kernel_names(context, *name ? name : "[unknown]");
    gboolean has_type = kernel->launchType <= CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_MULTI_DEVICE;
    ROWS_ADD(context->rows, CUPTI_ACTIVITY_KIND_KERNEL,
             STREAM_VALUES(context, span, kernel->deviceId, kernel), .demangledName = names->full,
             .shortName = names->brief, .mangledName = names->mangled,
             .launchType = row_int(has_type ? kernel->launchType + 1 : 0),
             .cacheConfig = row_int(kernel->cacheConfig >> 4),
             .registersPerThread = row_int(kernel->registersPerThread),
             .gridX = row_int(kernel->gridX), .gridY = row_int(kernel->gridY),
             .gridZ = row_int(kernel->gridZ), .blockX = row_int(kernel->blockX),
             .blockY = row_int(kernel->blockY), .blockZ = row_int(kernel->blockZ),
             .staticSharedMemory = row_int(kernel->staticSharedMemory),
             .dynamicSharedMemory = row_int(kernel->dynamicSharedMemory),
             .localMemoryPerThread = row_int(kernel->localMemoryPerThread),
             .localMemoryTotal = row_int((gint64)kernel->localMemoryTotal_v2),
             .gridId = row_int(kernel->gridId),
             .sharedMemoryExecuted = row_int(kernel->sharedMemoryExecuted),
             .sharedMemoryLimitConfig = row_int(kernel->shmemLimitConfig),
             .graphNodeId = unless_zero(kernel->graphNodeId),
             .graphId = unless_zero(kernel->graphId), .clusterX = row_int(kernel->clusterX),
             .clusterY = row_int(kernel->clusterY), .clusterZ = row_int(kernel->clusterZ));
}

#define COPY_VALUES(context, span, copy) \
    STREAM_VALUES(context, span, (copy)->deviceId, copy), \
        .bytes = row_int((gint64)(copy)->bytes), .copyKind = row_int((copy)->copyKind), \
        .srcKind = memory_kind((copy)->srcKind), .dstKind = memory_kind((copy)->dstKind), \
        .graphNodeId = unless_zero((copy)->graphNodeId)

static void add_copy(ApiContext *context, const CuptiMemcpy *copy)
{
    Span span;
    if (place_span(context, copy->start, copy->end, &span))
        ROWS_ADD(context->rows, CUPTI_ACTIVITY_KIND_MEMCPY, COPY_VALUES(context, span, copy),
                 .copyCount = unless_zero(copy->copyCount));
}

static void add_peer_copy(ApiContext *context, const CuptiMemcpyPtoP *copy)
{
    Span span;
    if (place_span(context, copy->start, copy->end, &span))
        ROWS_ADD(
            context->rows, CUPTI_ACTIVITY_KIND_MEMCPY, COPY_VALUES(context, span, copy),
            .srcDeviceId = row_int(copy->srcDeviceId), .srcContextId = row_int(copy->srcContextId),
            .dstDeviceId = row_int(copy->dstDeviceId), .dstContextId = row_int(copy->dstContextId));
}

static void add_fill(ApiContext *context, const CuptiMemset *fill)
{
    Span span;
    if (place_span(context, fill->start, fill->end, &span))
        ROWS_ADD(context->rows, CUPTI_ACTIVITY_KIND_MEMSET,
                 STREAM_VALUES(context, span, fill->deviceId, fill), .value = row_int(fill->value),
                 .bytes = row_int((gint64)fill->bytes),
                 .graphNodeId = unless_zero(fill->graphNodeId),
                 .memKind = memory_kind(fill->memoryKind));
}

static void add_wait(ApiContext *context, const Wait *wait)
{
    const CuptiSynchronization *record = &wait->record;
    guint32 device = 0;
    cuda_device_of_context(context->process, record->contextId, &device);
    ROWS_ADD(context->rows, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
             STREAM_VALUES(context, wait->span, device, record), .syncType = row_int(record->type),
             .eventId = row_int(record->cudaEventId),
             .eventSyncId = unless_zero(record->cudaEventSyncId));
}

void cuda_add_early_waits(ApiContext *context)
{
    CudaProcess *process = context->process;
    g_autoptr(Array) waits = g_steal_pointer(&process->early_waits);
    for (guint i = 0; waits && i < waits->len; i++)
        add_wait(context, &array_index(waits, Wait, i));
}

/* It names only its context, whose record may be in another thread's buffer still. */
static void take_wait(ApiContext *context, const CuptiSynchronization *record)
{
    CudaProcess *process = context->process;
    Wait wait = {.record = *record};
    guint32 device = 0;
    if (!place_span(context, record->start, record->end, &wait.span))
        return;
    if (cuda_device_of_context(process, record->contextId, &device)) {
        add_wait(context, &wait);
        return;
    }
    if (!process->early_waits)
        process->early_waits = array_new(sizeof(Wait));
    if (array_add(process->early_waits, wait)->len >= MAX_EARLY_WAITS)
        cuda_add_early_waits(context);
}

static void add_memory_operation(ApiContext *context, const CuptiMemory *memory, const char *name)
{
    Span span;
    gboolean releases = memory->memoryOperationType == CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE;
    if (place_span(context, memory->timestamp, memory->timestamp, &span))
        ROWS_ADD(
            context->rows, CUDA_GPU_MEMORY_USAGE_EVENTS, .start = row_time(span.start),
            PROCESS_VALUE(context), .deviceId = row_int(memory->deviceId),
            .contextId = row_int(memory->contextId), .address = row_int((gint64)memory->address),
            .pc = row_int((gint64)memory->PC), .bytes = row_int((gint64)memory->bytes),
            .memKind = memory_kind(memory->memoryKind), .memoryOperationType = row_int(releases),
            .name = row_text(*name ? name : NULL), .correlationId = row_int(memory->correlationId));
}

/* The driver moves pages on no stream of the program's, and for no call. */
static void add_migration(ApiContext *context, const CuptiUnifiedMemoryCounter *counter, int kind)
{
    Span span;
    if (!place_span(context, counter->start, counter->end, &span))
        return;
    guint32 device = kind == COPY_UNIFIED_TO_HOST ? counter->srcId : counter->dstId;
    RowValue managed = memory_kind(CUPTI_ACTIVITY_MEMORY_KIND_MANAGED);
    ROWS_ADD(context->rows, CUPTI_ACTIVITY_KIND_MEMCPY, SPAN_VALUES(span), PROCESS_VALUE(context),
             .deviceId = row_int(device), .bytes = row_int((gint64)counter->value),
             .copyKind = row_int(kind), .srcKind = managed, .dstKind = managed,
             .srcId = row_int(counter->srcId), .deprecatedSrcId = row_int(counter->srcId),
             .srcDeviceId = row_int_if(kind != COPY_UNIFIED_TO_DEVICE, counter->srcId),
             .dstDeviceId = row_int_if(kind != COPY_UNIFIED_TO_HOST, counter->dstId),
             .migrationCause = row_int(counter->flags),
             .virtualAddress = row_int((gint64)counter->address));
}

/* The table wants the name in the row, so this reads symbols here, once for each file. */
static const CodeName *name_code(ApiContext *context, guint64 address, gint64 time)
{
    CudaRun *run = context->run;
    const Mapping *mapping =
        address_space_find(tasks_space(context->recording->tasks, context->id.pid, time), address);
    Module *module = mapping ? mapping->module : NULL;
    guint64 offset = module ? address - mapping->start + mapping->offset : address;
    if (!run->code_names)
        run->code_names = array_new(sizeof(CodeName));
    CodeName *code = array_slot(
        run->code_names,
        key_set_add(&run->code_keys, KEY_OF(module ? (gint64)module->serial : -1, (gint64)offset)));
    if (code->function.type != ROW_NULL)
        return code;
    g_autofree char *name = module ? code_site_name(module_site(module, offset)).name : NULL;
    g_autofree char *number = g_strdup_printf("0x%" G_GINT64_MODIFIER "x", address);
    code->function = rows_string(context->rows, name ?: number);
    code->module = rows_string(context->rows, module ? module->path : "[unknown]");
    code->is_unresolved = !name;
    return code;
}

static void add_cpu_fault(ApiContext *context, const CuptiUnifiedMemoryCounter *counter)
{
    Span span;
    if (!place_span(context, counter->start, counter->start, &span))
        return;
    const CodeName *code = name_code(context, counter->value, span.start);
    ROWS_ADD(context->rows, CUDA_UM_CPU_PAGE_FAULT_EVENTS, .start = row_time(span.start),
             PROCESS_VALUE(context), .address = row_int((gint64)counter->address),
             .originalFaultPc = row_int((gint64)counter->value), .CpuInstruction = code->function,
             .module = code->module, .unresolvedFaultPc = row_int(code->is_unresolved));
}

static void add_gpu_faults(ApiContext *context, const CuptiUnifiedMemoryCounter *counter)
{
    Span span;
    if (place_span(context, counter->start, counter->end, &span))
        ROWS_ADD(context->rows, CUDA_UM_GPU_PAGE_FAULT_EVENTS, SPAN_VALUES(span),
                 PROCESS_VALUE(context), .deviceId = row_int(counter->srcId),
                 .address = row_int((gint64)counter->address),
                 .numberOfPageFaults = row_int((gint64)counter->value),
                 .faultAccessType = row_int(counter->flags));
}

static void take_unified_memory(ApiContext *context, const CuptiUnifiedMemoryCounter *counter)
{
    switch (counter->counterKind) {
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD:
        add_migration(context, counter, COPY_UNIFIED_TO_DEVICE);
        break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH:
        add_migration(context, counter, COPY_UNIFIED_TO_HOST);
        break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD:
        add_migration(context, counter, COPY_UNIFIED_BETWEEN_DEVICES);
        break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT:
        add_cpu_fault(context, counter);
        break;
    case CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT:
        add_gpu_faults(context, counter);
        break;
    default:
        break;
    }
}

/* After the first, CUPTI counts its kinds in steps of 1 << 16, in the order of our ENUM table. */
static void add_overhead(ApiContext *context, const CuptiOverhead *overhead)
{
    enum {
        UNKNOWN = 1,
        COMPILER = 2
    };
    /* That of the last flush itself can have no end yet, which is no loss. */
    Span span;
    if (!overhead->end || !place_span(context, overhead->start, overhead->end, &span))
        return;
    guint32 kind = overhead->overheadKind;
    gint64 type = kind ? COMPILER + (kind >> 16) : UNKNOWN;
    const char *label = enum_label("ENUM_CUPTI_OVERHEAD_TYPE", type);
    gint64 thread = overhead->objectKind == CUPTI_ACTIVITY_OBJECT_THREAD
                        ? thread_of(context, overhead->objectId[1], span.start)
                        : global_tid(context->id.pid, context->id.pid);
    ROWS_ADD(context->rows, CUPTI_ACTIVITY_KIND_OVERHEAD, SPAN_VALUES(span),
             .eventClass = row_int(CLASS_OVERHEAD), .globalTid = row_int(thread),
             .correlationId = unless_zero(overhead->correlationId),
             .nameId = rows_string(context->rows, label ?: "Other work (Profiler)"),
             .overheadType = row_int(label ? type : UNKNOWN));
}

gboolean cuda_take_activity(ApiContext *context, const CuptiActivity *activity, const char *text)
{
    switch (activity->kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        add_kernel(context, &activity->kernel, text);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        add_copy(context, &activity->copy);
        break;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        add_peer_copy(context, &activity->peer_copy);
        break;
    case CUPTI_ACTIVITY_KIND_MEMSET:
        add_fill(context, &activity->fill);
        break;
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        take_wait(context, &activity->wait);
        break;
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        add_memory_operation(context, &activity->memory, text);
        break;
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        take_unified_memory(context, &activity->unified);
        break;
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        add_overhead(context, &activity->overhead);
        break;
    case CUPTI_ACTIVITY_KIND_DEVICE:
        cuda_add_device(context, &activity->device, text);
        break;
    case CUPTI_ACTIVITY_KIND_CONTEXT:
        cuda_add_context(context, &activity->context);
        break;
    case CUPTI_ACTIVITY_KIND_COMPUTE_ENGINE_CTX_SWITCH:
        cuda_take_switch(context, &activity->context_switch);
        break;
    case CUPTI_ACTIVITY_KIND_STREAM:
        cuda_add_stream(context, &activity->stream);
        break;
    default:
        return FALSE;
    }
    return TRUE;
}

/* What CUPTI calls graphId here is the executable graph's. */
gboolean cuda_take_graph_run(ApiContext *context, const RecordHeader *header, Cursor *body)
{
    CuptiGraphTrace run;
    Span span;
    if (!cursor_read(body, &run, sizeof run))
        return FALSE;
    if (run.deviceId == ON_THE_HOST) {
        run.deviceId = run.endDeviceId;
        run.contextId = run.endContextId;
    }
    if (place_span(context, run.start, run.end, &span))
        ROWS_ADD(context->rows, CUPTI_ACTIVITY_KIND_GRAPH_TRACE,
                 STREAM_VALUES(context, span, run.deviceId, &run),
                 .graphId = row_int(header->value ?: run.graphId),
                 .graphExecId = row_int(run.graphId));
    return TRUE;
}

gboolean cuda_take_graph_event(ApiContext *context, const RecordHeader *header, gint64 time,
                               Cursor *body)
{
    static const struct {
        const char *name;
        int event_class;
    } events[CUDA_GRAPH_EVENT_COUNT] = {
        [CUDA_GRAPH_CREATED] = {"Graph Creation", 95},
        [CUDA_GRAPH_CLONED] = {"Graph Clone", 96},
        [CUDA_GRAPH_INSTANTIATED] = {"GraphExec Creation", 94},
        [CUDA_GRAPH_NODE_CREATED] = {"Graph Node Creation", 77},
    };
    CudaGraphEventRecord ids;
    if (!cursor_read(body, (char *)&ids + sizeof *header, sizeof ids - sizeof *header) ||
        header->value >= CUDA_GRAPH_EVENT_COUNT)
        return FALSE;
    if (window_at(&context->recording->window, time))
        ROWS_ADD(context->rows, CUDA_GRAPH_EVENTS, .start = row_time(time), .end = row_time(time),
                 .eventClass = row_int(events[header->value].event_class),
                 .globalTid = row_int(context->global_tid),
                 .nameId = rows_string(context->rows, events[header->value].name),
                 .graphNodeId = unless_zero(ids.node),
                 .originalGraphNodeId = unless_zero(ids.original_node),
                 .graphId = unless_zero(ids.graph),
                 .originalGraphId = unless_zero(ids.original_graph),
                 .graphExecId = unless_zero(ids.executable));
    return TRUE;
}
