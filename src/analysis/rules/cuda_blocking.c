/* CUDA calls that hold up their thread. */
#include "analysis/rules/run.h"
#include "model/events/call_filter.h"
#include "model/events/gpu_work.h"

enum {
    MEMORY_PINNED = 1,
    MEMORY_MANAGED = 4,
    MEMORY_MANAGED_STATIC = 6,

    COPY_HOST_TO_DEVICE = 1,
    COPY_ARRAY_TO_ARRAY = 5, /* from here to the next, both ends are on the GPU */
    COPY_DEVICE_TO_DEVICE = 8,
    /* The driver takes a copy to the GPU of up to this size at once, and returns. */
    SMALL_COPY_BYTES = 64 * 1024,
};

typedef struct {
    GpuOperationKind kind;
    const char *call_pattern;
    gboolean (*blocks)(const GpuOperation *operation);
} MemoryCheck;

/* What is at stake is the time for which the call held its thread, if that is the longer. */
static void report_operation(RuleRun *run, const GpuOperation *operation, gboolean is_first_of_call)
{
    gint64 duration = time_between(operation->start, operation->end);
    const char *function = cuda_call_name(report_cuda_calls(run->report), operation->call);
    gint64 in_call = time_between(operation->call->start, operation->call->end);
    Finding finding =
        finding_on_gpu(is_first_of_call ? MAX(duration, in_call) : duration,
                       (TimeWindow){operation->start, operation->end}, operation->task->process,
                       operation->task->device, operation->task->stream);
    Value destination = cell_memory_kind(run->report, operation->task->memory.destination_kind);
#define WHEN value_int(duration), value_int(operation->start)
#define WHERE \
    value_int_if(operation->bytes != GPU_UNKNOWN, operation->bytes), \
        cell_pid(run->report, operation->task->process), value_int(operation->task->device), \
        value_int(operation->task->context), \
        value_int_if(operation->task->green_context != GPU_UNKNOWN, \
                     operation->task->green_context), \
        value_int(operation->task->stream), value_text(function), value_int(in_call)
    if (operation->task->kind == GPU_MEMCPY)
        RULE_FOUND(run, finding, WHEN,
                   cell_memory_kind(run->report, operation->task->memory.source_kind), destination,
                   WHERE);
    else
        RULE_FOUND(run, finding, WHEN, destination, WHERE);
}

static gboolean check_memory_operations(RuleRun *run, MemoryCheck check)
{
    const char *table = gpu_operation_table(check.kind);
    if (!report_has_rows(run->report, table))
        return FALSE;
    g_auto(CallFilter) calls = call_filter_new(run->report, check.call_pattern);
    const GpuWork *work = report_gpu_work(run->report);
    const CudaCall *last_call = NULL;
    foreach_gpu_operation(operation, work, run->window)
    {
        if (operation->task->kind == check.kind && operation->call && check.blocks(operation) &&
            window_has_operation(run->window, operation) &&
            call_filter_match(&calls, cuda_call_name(work->calls, operation->call))) {
            report_operation(run, operation, operation->call != last_call);
            last_call = operation->call;
        }
    }
    return TRUE;
}

static gboolean uses_pageable_memory(const GpuOperation *copy)
{
    return gpu_copy_is_pageable(copy->task);
}

static gboolean find_pageable_copies(RuleRun *run)
{
    return check_memory_operations(
        run, (MemoryCheck){GPU_MEMCPY, "(Memcpy.*Async)", uses_pageable_memory});
}

static gboolean is_waited_for(const GpuOperation *copy)
{
    gint64 kind = copy->task->memory.copy_kind;
    if (kind == COPY_HOST_TO_DEVICE)
        return copy->bytes > SMALL_COPY_BYTES;
    return kind < COPY_ARRAY_TO_ARRAY || kind > COPY_DEVICE_TO_DEVICE;
}

static gboolean find_blocking_copies(RuleRun *run)
{
    return check_memory_operations(run,
                                   (MemoryCheck){GPU_MEMCPY, "(Memcpy)(?!.*Async)", is_waited_for});
}

static gboolean fills_memory_that_the_host_sees(const GpuOperation *fill)
{
    gint64 kind = fill->task->memory.destination_kind;
    return kind == MEMORY_PINNED || kind == MEMORY_MANAGED || kind == MEMORY_MANAGED_STATIC;
}

static gboolean find_blocking_fills(RuleRun *run)
{
    return check_memory_operations(
        run, (MemoryCheck){GPU_MEMSET, "(Memset)(?!.*Async)", fills_memory_that_the_host_sees});
}

static gboolean find_waits(RuleRun *run)
{
    g_auto(CallFilter) waits =
        call_filter_new(run->report, "^((?:cu|cuda|hip)(Device|Thread|Ctx|Stream)Synchronize)");
    /* A driver call inside a runtime call is the same wait. */
    g_auto(Groups) last_waits = groups_init(sizeof(CudaCall *), NULL);

    const CudaCalls *calls = report_cuda_calls(run->report);
    foreach_cuda_call(call, calls, run->window)
    {
        if (!window_has_event(run->window, call->thread, call->start, call->end) ||
            !call_filter_match(&waits, cuda_call_name(calls, call)))
            continue;
        const CudaCall **last = groups_get(&last_waits, &call->thread, 1);
        if (*last && call->end <= (*last)->end)
            continue;
        *last = call;
        gint64 duration = time_between(call->start, call->end);
        RULE_FOUND(run,
                   finding_on_thread(duration, (TimeWindow){call->start, call->end}, call->thread),
                   value_int(duration), value_int(call->start), cell_pid(run->report, call->thread),
                   cell_tid(run->report, call->thread), value_text(cuda_call_name(calls, call)));
    }
    return cuda_call_count(calls) > 0;
}

/* clang-format off */
#define WHEN_COLUMNS {"Duration", COLUMN_TIME}, {"Start", COLUMN_TIME, HOLDS_TIMESTAMP}
#define WHERE_COLUMNS \
    {"Bytes", COLUMN_BYTES}, {"PID", COLUMN_ID}, {"Device ID", COLUMN_ID}, \
    {"Context ID", COLUMN_ID}, {"Green Context ID", COLUMN_ID}, {"Stream ID", COLUMN_ID}, \
    {"API Name"}, {"Call Duration", COLUMN_TIME}
/* clang-format on */

static const TableColumn copy_columns[] = {
    WHEN_COLUMNS, {"Src Kind"}, {"Dst Kind"}, WHERE_COLUMNS, {0}};

const Rule cuda_memcpy_async_rule = {
    .name = "cuda_memcpy_async",
    .title = "Asynchronous Copies on Pageable Memory",
    .problem = "These copies were asked for asynchronously, but one end is pageable host memory. "
               "The driver stages such a copy, and can hold up the thread until it and all the "
               "work before it are done. Call Duration is that wait.",
    .advice = "Allocate the host buffer with cudaMallocHost, or pin it with cudaHostRegister. "
              "In PyTorch, pass pin_memory=True. If the host needs the result at once, ask for it "
              "less often.",
    .needs = "CUDA copies",
    .columns = copy_columns,
    .adds_to_nsys = TRUE,
    .find = find_pageable_copies,
};

const Rule cuda_memcpy_sync_rule = {
    .name = "cuda_memcpy_sync",
    .title = "Blocking Copies",
    .problem = "The thread that asked for each of these copies waited for it, and for the GPU "
               "work queued before it.",
    .advice = "Use cudaMemcpyAsync on pinned memory, and wait only when the data is needed. "
              "Join small copies into one.",
    .needs = "CUDA copies",
    .columns = copy_columns,
    .adds_to_nsys = TRUE,
    .find = find_blocking_copies,
};

const Rule cuda_memset_sync_rule = {
    .name = "cuda_memset_sync",
    .title = "Blocking Fills",
    .problem = "These fills wrote pinned or managed memory, for which cudaMemset waits.",
    .advice = "Use cudaMemsetAsync.",
    .needs = "CUDA fills",
    .columns = (const TableColumn[]){WHEN_COLUMNS, {"Memory Kind"}, WHERE_COLUMNS, {0}},
    .adds_to_nsys = TRUE,
    .find = find_blocking_fills,
};

const Rule cuda_api_sync_rule = {
    .name = "cuda_api_sync",
    .title = "Waits for the GPU",
    .problem = "These calls waited until a stream or the whole GPU was empty. The GPU then has "
               "nothing to do until the next launch arrives. Most of a long wait is the GPU's own "
               "work, which weft why names.",
    .advice = "Drop the waits whose results the host does not read. Order streams with "
              "cudaStreamWaitEvent, and wait for one event in place of all work.",
    .needs = "CUDA calls",
    .columns =
        (const TableColumn[]){
            WHEN_COLUMNS, {"PID", COLUMN_ID}, {"TID", COLUMN_ID}, {"API Name"}, {0}},
    .find = find_waits,
};
