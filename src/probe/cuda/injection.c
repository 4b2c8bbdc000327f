/* The entry point that the CUDA driver calls, and what is asked of CUPTI from there. */
#include <errno.h>

#include "probe/cuda/cuda.h"

static const struct {
    uint32_t kind;
    const char *content;
} activities[] = {
    /* First, since CUPTI describes the devices only once, as the driver starts. */
    {CUPTI_ACTIVITY_KIND_DEVICE, "GPU names"},
    {CUPTI_ACTIVITY_KIND_CONTEXT, "contexts"},
    {CUPTI_ACTIVITY_KIND_STREAM, "stream priorities"},
    {CUPTI_ACTIVITY_KIND_RUNTIME, "runtime calls"},
    {CUPTI_ACTIVITY_KIND_DRIVER, "driver calls"},
    {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels"},
    {CUPTI_ACTIVITY_KIND_MEMCPY, "copies"},
    {CUPTI_ACTIVITY_KIND_MEMCPY2, "copies between GPUs"},
    {CUPTI_ACTIVITY_KIND_MEMSET, "fills"},
    {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "waits"},
    {CUPTI_ACTIVITY_KIND_OVERHEAD, "overheads"},
    {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, "runs of whole graphs"},
    {CUPTI_ACTIVITY_KIND_MEMORY2, "allocations"},
};

static _Atomic bool unified_memory_is_on;

static bool is_wanted(uint32_t kind)
{
    /* While whole graphs are traced, CUPTI leaves out their nodes. */
    if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
        return !weft_config->cuda.graph_nodes;
    return kind != CUPTI_ACTIVITY_KIND_MEMORY2 || weft_config->cuda.memory_usage;
}

static void enable_activities(void)
{
    for (size_t i = 0; i < COUNT_OF(activities); i++) {
        uint32_t kind = activities[i].kind;
        CuptiResult result = is_wanted(kind) ? cupti.ActivityEnable(kind) : CUPTI_SUCCESS;
        if (result != CUPTI_SUCCESS)
            send_failure(CUDA_PART_REFUSED, activities[i].content, result);
    }
    /* Otherwise a query that finds an event or a stream unfinished would count as a wait. */
    if (cupti.ActivityEnableAllSyncRecords)
        cupti.ActivityEnableAllSyncRecords(0);
}

/* A program that outlives the recording should not go on paying for it. */
static void stop_tracing(void)
{
    for (size_t i = 0; i < COUNT_OF(activities); i++) {
        if (is_wanted(activities[i].kind))
            cupti.ActivityDisable(activities[i].kind);
    }
    if (unified_memory_is_on)
        cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
}

static CuptiResult configure_unified_memory(uint32_t scope, bool between_gpus)
{
    const CudaConfig *config = &weft_config->cuda;
    const uint32_t kinds[] = {
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD,
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
        between_gpus ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD : 0,
        config->cpu_page_faults ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT
                                : 0,
        config->gpu_page_faults ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT : 0,
    };
    CuptiUnifiedMemoryCounterConfig counters[COUNT_OF(kinds)];
    uint32_t count = 0;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i])
            counters[count++] = (CuptiUnifiedMemoryCounterConfig){scope, kinds[i], .enable = 1};
    }
    return cupti.ActivityConfigureUnifiedMemoryCounter(counters, count);
}

/* CUPTI takes this only once the driver has started, which it has not when we are loaded. */
static void enable_unified_memory(bool is_last_chance)
{
    static atomic_flag taken = ATOMIC_FLAG_INIT;
    if (atomic_flag_test_and_set(&taken))
        return;
    CuptiResult result = configure_unified_memory(
        CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, true);
    if (result != CUPTI_SUCCESS)
        result = configure_unified_memory(
            CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_SINGLE_DEVICE, false);
    if (result == CUPTI_SUCCESS)
        result = cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
    if (result == CUPTI_SUCCESS)
        unified_memory_is_on = true;
    else if (is_last_chance)
        send_news(CUDA_NO_MIGRATIONS, 0, cupti_message(result));
    else
        atomic_flag_clear(&taken);
}

static void on_resource(uint32_t id, const CuptiResourceData *data)
{
    if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED || id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        enable_unified_memory(id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    else if (data)
        graphs_on_callback(id, data);
}

static void on_callback(void *own, uint32_t domain, uint32_t id, const void *data)
{
    (void)own;
    int saved_errno = errno;
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
        calls_on_callback(domain, id, data);
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        on_resource(id, data);
    } else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
        flushing_abandon();
        send_news(CUDA_CUPTI_GAVE_UP, 0, data ? ((const StateNotification *)data)->message : NULL);
    }
    errno = saved_errno;
}

static void start_tracing(void)
{
    /* Both must come before any activity. Without the second, times are CLOCK_REALTIME's. */
    CuptiResult result = cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
    cupti.ActivityRegisterTimestampCallback(weft_ticks_from_clock);
    if (result == CUPTI_SUCCESS)
        result = buffers_register();
    if (result != CUPTI_SUCCESS) {
        send_failure(CUDA_CUPTI_FAILED, cupti.path, result);
        cupti.Unsubscribe(cupti.subscriber);
        return;
    }
    send_news(CUDA_BEGAN, cupti.version, cupti.path);
    enable_activities();
    calls_start();
    graphs_start();
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_RESOURCE,
                         CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    flushing_start(stop_tracing);
}

/* The driver calls this inside cuInit. It always reports success, so that CUDA starts regardless.
 */
PROBE_EXPORT int InitializeInjection(void)
{
    static atomic_flag called = ATOMIC_FLAG_INIT;
    int saved_errno = errno;
    uint64_t start = atomic_flag_test_and_set(&called) ? 0 : source_begin();
    if (start && weft_config->cuda.is_traced && cupti_connect(on_callback)) {
        start_tracing();
        source_write_overhead(OVERHEAD_CUPTI_START, start);
    }
    errno = saved_errno;
    return 1;
}
