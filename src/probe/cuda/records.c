/* Passes CUPTI's activity records on to the recorder, with the texts that they point to. */
#include <stdio.h>

#include "probe/cuda/cuda.h"

static uint32_t padded(uint32_t size)
{
    return (size + 7) & ~7U;
}

static void write_with_text(Writer *writer, uint8_t what, uint32_t value, const void *fixed,
                            uint32_t fixed_size, const char *text)
{
    uint32_t length = text ? text_length(text, MAX_NAME_BYTES) : 0;
    uint32_t size = padded(sizeof(RecordHeader) + fixed_size + length + 1);
    RecordHeader *header = source_reserve(writer, API_CUDA, what, size, value, probe_ticks());
    if (!header)
        return;
    char *body = (char *)(header + 1);
    arch_copy(body, fixed, fixed_size);
    arch_copy(body + fixed_size, text, length);
    body[fixed_size + length] = '\0';
    writer_commit(writer, size);
}

void send_news(CudaNews news, uint64_t number, const char *text)
{
    Writer *writer = writer_enter();
    if (!writer)
        return;
    write_with_text(writer, CUDA_RECORD_NEWS, news, &number, sizeof number, text);
    writer_leave(writer);
}

void send_failure(CudaNews news, const char *subject, CuptiResult result)
{
    char text[1024];
    snprintf(text, sizeof text, "%.900s (%.100s)", subject, cupti_message(result));
    send_news(news, 0, text);
}

#define SIZE_UNLESS_BEFORE(first_version, Record, added_member) \
    (cupti.version >= (first_version) ? sizeof(Record) : offsetof(Record, added_member))

/* How much of our declaration this version's record has. 0 for a kind that we did not ask for. */
static uint32_t known_size(uint32_t kind)
{
    switch (kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
        return sizeof(CuptiKernel);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
        return SIZE_UNLESS_BEFORE(VERSION_OF_CUDA_12_8, CuptiMemcpy, copyCount);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
        return sizeof(CuptiMemcpyPtoP);
    case CUPTI_ACTIVITY_KIND_MEMSET:
        return sizeof(CuptiMemset);
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION:
        return SIZE_UNLESS_BEFORE(VERSION_OF_CUDA_12_8, CuptiSynchronization, cudaEventSyncId);
    case CUPTI_ACTIVITY_KIND_MEMORY2:
        return sizeof(CuptiMemory);
    case CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER:
        return sizeof(CuptiUnifiedMemoryCounter);
    case CUPTI_ACTIVITY_KIND_OVERHEAD:
        return SIZE_UNLESS_BEFORE(VERSION_OF_CUDA_12_4, CuptiOverhead, correlationId);
    case CUPTI_ACTIVITY_KIND_DEVICE:
        return sizeof(CuptiDevice);
    case CUPTI_ACTIVITY_KIND_CONTEXT:
        return cupti.version < VERSION_OF_CUDA_12_4
                   ? offsetof(CuptiContext, parentContextId)
                   : SIZE_UNLESS_BEFORE(VERSION_OF_CUDA_13_1, CuptiContext, numMultiprocessors);
    case CUPTI_ACTIVITY_KIND_COMPUTE_ENGINE_CTX_SWITCH:
        return sizeof(CuptiComputeEngineCtxSwitch);
    case CUPTI_ACTIVITY_KIND_STREAM:
        return sizeof(CuptiStream);
    default:
        return 0;
    }
}

static const char *text_of(const CuptiActivity *activity)
{
    return activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? activity->kernel.name
           : activity->kind == CUPTI_ACTIVITY_KIND_MEMORY2         ? activity->memory.name
           : activity->kind == CUPTI_ACTIVITY_KIND_DEVICE          ? activity->device.name
                                                                   : NULL;
}

static void send_graph_run(Writer *writer, const CuptiGraphTrace *run)
{
    CudaGraphRunRecord *record =
        source_reserve(writer, API_CUDA, CUDA_RECORD_GRAPH_RUN, sizeof *record,
                       graph_of_executable(run->graphId), probe_ticks());
    if (!record)
        return;
    arch_copy(&record->run, run, sizeof *run);
    writer_commit(writer, sizeof *record);
}

static void send_activity(CuptiActivity *activity)
{
    /* Before 12.4, it names its thread by a piece of pthread_self(), whatever was asked for. */
    if (activity->kind == CUPTI_ACTIVITY_KIND_OVERHEAD && cupti.version < VERSION_OF_CUDA_12_4)
        activity->overhead.objectKind = 0;
    Writer *writer = writer_enter();
    if (!writer)
        return;
    uint32_t kind = activity->kind, size = known_size(kind);
    if (kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER)
        calls_send_activity(writer, &activity->api);
    else if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
        send_graph_run(writer, &activity->graph);
    else if (size)
        write_with_text(writer, CUDA_RECORD_ACTIVITY, size, activity, size, text_of(activity));
    writer_leave(writer);
}

void send_activities(uint8_t *buffer, size_t used)
{
    CuptiActivity *activity = NULL;
    CuptiResult result = CUPTI_ERROR_MAX_LIMIT_REACHED;
    /* `overheadData` is left to leak: CUPTI's header says to free it, but its sample does not. */
    while (used && (result = cupti.ActivityGetNextRecord(buffer, used, &activity)) == CUPTI_SUCCESS)
        send_activity(activity);
    if (result != CUPTI_ERROR_MAX_LIMIT_REACHED)
        send_news(CUDA_DAMAGED_BUFFER, 1, NULL);
}
