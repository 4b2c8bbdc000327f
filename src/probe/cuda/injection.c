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
    {CUPTI_ACTIVITY_KIND_COMPUTE_ENGINE_CTX_SWITCH, "context switches"},
};

static bool is_wanted(uint32_t kind)
{
    const CudaConfig *config = &weft_config->cuda;
    /* While whole graphs are traced, CUPTI leaves out their nodes. */
    if (kind == CUPTI_ACTIVITY_KIND_GRAPH_TRACE)
        return !graphs_are_traced_by_node();
    if (kind == CUPTI_ACTIVITY_KIND_COMPUTE_ENGINE_CTX_SWITCH)
        return config->context_switches && cupti.version >= VERSION_OF_CUDA_13_1;
    return kind != CUPTI_ACTIVITY_KIND_MEMORY2 || config->memory_usage;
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
        uint32_t kind = activities[i].kind;
        bool may_deadlock =
            kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && cupti.version == VERSION_OF_CUDA_13_0;
        if (is_wanted(kind) && !may_deadlock)
            cupti.ActivityDisable(kind);
    }
    unified_memory_stop();
}

static void on_resource(uint32_t id, const CuptiResourceData *data)
{
    if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED || id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED)
        unified_memory_enable(id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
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
    /*
     * CUPTI keeps its own clock. With a callback for ours, 12.6 Update 2 to 13.0 lose kernels'
     * times, and no version lets a callback be taken back for the program's own profiler.
     */
    CuptiResult result = cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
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
    unified_memory_start();
    cupti.EnableCallback(1, cupti.subscriber, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
    flushing_start(stop_tracing);
    handover_prepare();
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
