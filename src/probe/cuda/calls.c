/*
 * Runtime and driver calls. Most come from activity records. Those that may need a backtrace are
 * timed in CUPTI's callbacks instead, which run on the calling thread.
 */
#include "probe/cuda/cuda.h"

enum {
    MAX_FUNCTIONS = 2048, /* in each of the two interfaces; CUDA 13 has about 800 */
};

#define PROFILER_STOP_TIMEOUT_NS (1000 * MILLISECOND_NS)

typedef enum {
    FROM_ACTIVITY,
    FROM_CALLBACK,
    LEFT_OUT,
} Origin;

typedef enum {
    NO_EFFECT,
    STARTS_CAPTURE,
    STOPS_CAPTURE,
    RESETS_DEVICE,
    USES_MANAGED_MEMORY,
} Effect;

typedef struct {
    const char *name;
    uint8_t origin, effect, group;
    bool always_has_stack;
} Function;

typedef struct {
    uint32_t runtime_correlation; /* of the latest runtime call that the thread began */
} CallingThread;

static Function runtime_functions[MAX_FUNCTIONS], driver_functions[MAX_FUNCTIONS];
static _Atomic bool capturing;

static const Function *function_of(bool is_runtime, uint32_t id)
{
    static const Function unknown;
    return id >= MAX_FUNCTIONS ? &unknown
           : is_runtime        ? &runtime_functions[id]
                               : &driver_functions[id];
}

/* Whatever its version: cudaFree is cudaFree_v3020. */
static bool is_called(const char *name, const char *base)
{
    const char *rest = text_after(name, base);
    return rest && (!*rest || *rest == '_');
}

/* Calls that only read or set a little state, and which frameworks make by the million. */
static bool is_trivial(const char *name)
{
    static const char *const trivial[] = {"cudaGetDevice",
                                          "cudaGetDeviceCount",
                                          "cudaGetLastError",
                                          "cudaPeekAtLastError",
                                          "cudaSetDevice",
                                          "cudaDeviceGetAttribute",
                                          "__cudaPushCallConfiguration",
                                          "__cudaPopCallConfiguration",
                                          "cuCtxGetCurrent",
                                          "cuCtxSetCurrent",
                                          "cuCtxGetDevice",
                                          "cuCtxPushCurrent",
                                          "cuCtxPopCurrent",
                                          "cuDeviceGet",
                                          "cuDeviceGetCount",
                                          "cuDeviceGetAttribute",
                                          "cuDevicePrimaryCtxGetState",
                                          "cuFuncGetAttribute",
                                          "cuKernelGetAttribute",
                                          "cuPointerGetAttribute",
                                          "cuGetProcAddress"};
    for (size_t i = 0; i < COUNT_OF(trivial); i++) {
        if (is_called(name, trivial[i]))
            return true;
    }
    return false;
}

static CudaCallGroup group_of(const char *name)
{
    if (text_contains(name, "Launch"))
        return CUDA_CALL_KERNEL;
    if (text_contains(name, "Synchronize") || text_contains(name, "WaitEvent"))
        return CUDA_CALL_SYNC;
    bool is_memory = text_after(name, "cudaMem") || text_after(name, "cuMem") ||
                     text_after(name, "cudaMalloc") || text_after(name, "cudaFree") ||
                     text_after(name, "cudaHost");
    return is_memory ? CUDA_CALL_MEMORY : CUDA_CALL_OTHER;
}

static bool allocates(const char *name)
{
    return text_after(name, "cudaMalloc") || text_after(name, "cudaHostAlloc") ||
           text_after(name, "cuMemAlloc") || text_after(name, "cuMemHostAlloc") ||
           text_after(name, "cuMemCreate");
}

static Effect effect_of(const char *name)
{
    if (text_contains(name, "Managed") || text_contains(name, "MemPrefetch") ||
        text_contains(name, "MemAdvise") || text_contains(name, "AttachMem"))
        return USES_MANAGED_MEMORY;
    if (is_called(name, "cudaDeviceReset") || is_called(name, "cuDevicePrimaryCtxReset"))
        return RESETS_DEVICE;
    if (!weft_config->capture_by_cuda_profiler)
        return NO_EFFECT;
    if (is_called(name, "cudaProfilerStart") || is_called(name, "cuProfilerStart"))
        return STARTS_CAPTURE;
    bool stops = is_called(name, "cudaProfilerStop") || is_called(name, "cuProfilerStop");
    return stops ? STOPS_CAPTURE : NO_EFFECT;
}

static void plan_interface(uint32_t domain, Function *functions,
                           CuptiResult (*enable_activity)(uint32_t, uint8_t))
{
    const CudaConfig *config = &weft_config->cuda;
    for (uint32_t id = 1; id < MAX_FUNCTIONS; id++) {
        const char *name = NULL;
        if (cupti.GetCallbackName(domain, id, &name) != CUPTI_SUCCESS || !name)
            continue;
        Function *function = &functions[id];
        *function = (Function){name, FROM_ACTIVITY, effect_of(name), group_of(name),
                               config->memory_usage && allocates(name)};
        /*
         * The unfinished record of cudaProfilerStop could hold back the buffer that the call waits
         * for.
         */
        bool left_out =
            function->effect == STOPS_CAPTURE || (!config->all_calls && is_trivial(name));
        bool wants_stack =
            !left_out && (config->backtraces[function->group].wanted || function->always_has_stack);
        bool calls_back = (wants_stack || function->effect != NO_EFFECT) &&
                          cupti.EnableCallback(1, cupti.subscriber, domain, id) == CUPTI_SUCCESS;
        function->origin = left_out                    ? LEFT_OUT
                           : wants_stack && calls_back ? FROM_CALLBACK
                                                       : FROM_ACTIVITY;
        if (left_out && enable_activity)
            enable_activity(id, 0);
    }
}

void calls_start(void)
{
    plan_interface(CUPTI_CB_DOMAIN_RUNTIME_API, runtime_functions, cupti.ActivityEnableRuntimeApi);
    plan_interface(CUPTI_CB_DOMAIN_DRIVER_API, driver_functions, cupti.ActivityEnableDriverApi);
}

/* With the stack above `site`, unless that is NULL. */
static void write_call(Writer *writer, const Function *function, const CuptiAPI *call,
                       const CallSite *site)
{
    uint8_t slot = name_slot(writer, function->name, true);
    CudaCallRecord record = {
        record_header(RECORD_API + API_CUDA, CUDA_RECORD_CALL, sizeof record, slot, probe_ticks()),
        *call};
    if (site) {
        source_write_with_stack(writer, &record.header, sizeof record, *site);
        return;
    }
    CudaCallRecord *place = writer_reserve(writer, sizeof record);
    if (place) {
        *place = record;
        writer_commit(writer, sizeof record);
    }
}

void calls_send_activity(Writer *writer, const CuptiAPI *call)
{
    const Function *function = function_of(call->kind == CUPTI_ACTIVITY_KIND_RUNTIME, call->cbid);
    if (function->origin == FROM_ACTIVITY)
        write_call(writer, function, call, NULL);
}

/* The runtime's call makes the driver's, so each of these comes twice. */
static void take_effect(Effect effect, bool is_runtime)
{
    if (!buffers_are_ours())
        return;
    if (effect == USES_MANAGED_MEMORY) {
        unified_memory_enable(!is_runtime);
    } else if (effect == RESETS_DEVICE) {
        flushing_collect(0);
    } else if (effect == STARTS_CAPTURE && !atomic_exchange(&capturing, true)) {
        weft_capture_prepare();
        weft_capture_edge(probe_ticks(), true);
    } else if (effect == STOPS_CAPTURE && atomic_exchange(&capturing, false)) {
        /* Work that was queued inside the range belongs to it. */
        flushing_collect(PROFILER_STOP_TIMEOUT_NS);
        weft_capture_edge(probe_ticks(), false);
    }
}

static __attribute__((noinline)) void end_call(const Function *function, bool is_runtime,
                                               const CuptiCallbackData *data)
{
    const CuptiAPI call = {
        .kind = is_runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER,
        .start = *data->correlationData,
        .end = weft_ticks_from_clock(),
        .correlationId = data->correlationId,
        .returnValue = data->functionReturnValue ? *data->functionReturnValue : 0,
    };
    Writer *writer = call.start ? writer_enter() : NULL;
    if (!writer)
        return;
    bool takes_stack =
        function->always_has_stack ||
        call.end - call.start >= weft_config->cuda.backtraces[function->group].threshold_ns;
    CallSite site = call_site(NULL, ARCH_CALLER);
    write_call(writer, function, &call, takes_stack ? &site : NULL);
    writer_leave(writer);
}

void calls_on_callback(uint32_t domain, uint32_t id, const CuptiCallbackData *data)
{
    bool is_runtime = domain == CUPTI_CB_DOMAIN_RUNTIME_API;
    bool enters = data->callbackSite == CUPTI_API_ENTER;
    const Function *function = function_of(is_runtime, id);
    if (function->origin == FROM_CALLBACK && data->correlationData) {
        CallingThread *thread = THREAD_SCRATCH(CallingThread, API_CUDA);
        /* A driver call that does the work of a runtime call shares its id, and gets no row. */
        bool is_inner = !is_runtime && data->correlationId == thread->runtime_correlation;
        if (enters && is_runtime)
            thread->runtime_correlation = data->correlationId;
        if (enters)
            *data->correlationData = weft_ticks_from_clock();
        else if (!is_inner)
            end_call(function, is_runtime, data);
    }
    if (enters && function->effect != NO_EFFECT)
        take_effect(function->effect, is_runtime);
}
