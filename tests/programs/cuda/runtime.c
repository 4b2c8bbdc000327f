/*
 * A stand-in for as much of the CUDA runtime as tests/gpu/examples.cu uses, so that the tests for a
 * GPU can be rehearsed without one. It runs no kernel, and takes the first argument of one that is
 * called `spin` for its length.
 */
#include <cuda_runtime_api.h>

#include "stand_in.h"

enum {
    DEFAULT_STREAM = 7,
    GRAPH = 1,
    EXECUTABLE_GRAPH = 2,
    MAX_ITEMS = 32,
    SHORT_WORK_NS = 2000,
};

typedef struct {
    const void *function;
    const char *name;
} Registered;

static Registered registered[MAX_ITEMS];
static Kernel captured[MAX_ITEMS];
static size_t registered_count, captured_count, last_size;
static int is_capturing, device;
static void *managed;
static _Atomic uint64_t busy_until;
static __thread struct {
    dim3 grid, block;
    size_t shared;
    void *stream;
} launch;

#define EMIT(Record, ...) \
    do { \
        Record record = {__VA_ARGS__}; \
        if (tool) \
            tool->emit(&record, sizeof record, NULL); \
    } while (0)

/* Work runs in the order it was queued, whatever its stream. */
#define QUEUE(record, length, call) \
    do { \
        uint64_t earliest = driver_now() + SHORT_WORK_NS; \
        (record).start = busy_until > earliest ? busy_until : earliest; \
        (record).end = busy_until = (record).start + (length); \
        (record).deviceId = device; \
        (record).contextId = 1; \
        (record).correlationId = (call).correlation; \
        if (tool) \
            tool->emit(&(record), sizeof(record), \
                       (char *)&(record) + offsetof(__typeof__(record), end)); \
    } while (0)

static void start(void)
{
    driver_start();
    for (uint32_t id = 0; id < 2; id++)
        EMIT(Device, .kind = CUPTI_ACTIVITY_KIND_DEVICE, .id = id, .name = "Stand-in GPU",
             .isCudaVisible = 1, .uuid.bytes = {(char)id}, .numMultiprocessors = 8,
             .globalMemorySize = 1 << 30, .computeCapabilityMajor = 9);
    EMIT(Context, .kind = CUPTI_ACTIVITY_KIND_CONTEXT, .contextId = 1);
}

#define BEGIN(name) \
    pthread_once(&started, start); \
    Call call __attribute__((cleanup(driver_leave))); \
    driver_enter(&call, name)

static pthread_once_t started = PTHREAD_ONCE_INIT;

static uint32_t stream_id(const void *stream)
{
    return stream ? (uint32_t)(uintptr_t)stream : DEFAULT_STREAM;
}

static void wait_for_gpu(void)
{
    while (driver_now() <= busy_until)
        usleep(100);
}

void **__cudaRegisterFatBinary(void *binary)
{
    return binary;
}

void __cudaRegisterFatBinaryEnd(void **binary)
{
}

void __cudaUnregisterFatBinary(void **binary)
{
}

char __cudaInitModule(void **binary)
{
    return 1;
}

void __cudaRegisterFunction(void **binary, const void *function, char *unused, const char *name)
{
    registered[registered_count++] = (Registered){function, name};
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, void *stream)
{
    launch = (__typeof__(launch)){grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, void **stream)
{
    *grid = launch.grid, *block = launch.block, *shared = launch.shared, *stream = launch.stream;
    return cudaSuccess;
}

static void migrate(CUpti_ActivityUnifiedMemoryCounterKind kind, uint64_t value)
{
    uint64_t now = driver_now();
    EMIT(UnifiedMemoryCounter, CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER, kind, value, now - 1000,
         now, (uintptr_t)managed);
}

cudaError_t cudaLaunchKernel(const void *function, dim3 grid, dim3 block, void **parameters,
                             size_t shared, cudaStream_t stream)
{
    BEGIN("cudaLaunchKernel_v7000");
    const Registered *entry = registered;
    while (entry->function != function)
        entry++;
    Kernel kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                     .name = entry->name,
                     .gridX = grid.x,
                     .gridY = grid.y,
                     .gridZ = grid.z,
                     .blockX = block.x,
                     .blockY = block.y,
                     .blockZ = block.z,
                     .dynamicSharedMemory = shared,
                     .registersPerThread = 16,
                     .streamId = stream_id(stream)};
    if (is_capturing) {
        kernel.graphNodeId = captured_count + 1;
        captured[captured_count++] = kernel;
        driver_tell_of_graph(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                             (CUpti_GraphData){.node = (void *)kernel.graphNodeId});
        return cudaSuccess;
    }
    QUEUE(kernel, strstr(entry->name, "spin") ? *(uint64_t *)parameters[0] : SHORT_WORK_NS, call);
    if (managed) {
        migrate(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT, 1);
        migrate(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD, last_size);
        migrate(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT,
                (uintptr_t)function);
        migrate(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH, last_size);
    }
    return cudaSuccess;
}

/* What nvcc 13 calls in place of the above. */
cudaError_t __cudaGetKernel(const void **kernel, const void *function)
{
    *kernel = function;
    return cudaSuccess;
}
extern __typeof__(cudaLaunchKernel) __cudaLaunchKernel __attribute__((alias("cudaLaunchKernel")));

static void tell_of_memory(CUpti_ActivityMemoryOperationType type, void *address, const Call *call)
{
    EMIT(Memory, CUPTI_ACTIVITY_KIND_MEMORY2, type, CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
         call->correlation, (uintptr_t)address, last_size, driver_now());
}

cudaError_t cudaMalloc(void **address, size_t size)
{
    BEGIN("cudaMalloc_v3020");
    *address = calloc(1, last_size = size);
    tell_of_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION, *address, &call);
    return cudaSuccess;
}

cudaError_t cudaMallocManaged(void **address, size_t size, unsigned flags)
{
    BEGIN("cudaMallocManaged_v6000");
    *address = managed = calloc(1, last_size = size);
    return cudaSuccess;
}

cudaError_t cudaFree(void *address)
{
    BEGIN("cudaFree_v3020");
    if (address)
        tell_of_memory(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE, address, &call);
    free(address);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    BEGIN("cudaMemcpy_v3020");
    const uint8_t host = CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE,
                  gpu = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
    int goes_in = kind == cudaMemcpyHostToDevice;
    Memcpy copy = {CUPTI_ACTIVITY_KIND_MEMCPY,
                   goes_in ? CUPTI_ACTIVITY_MEMCPY_KIND_HTOD : CUPTI_ACTIVITY_MEMCPY_KIND_DTOH,
                   goes_in ? host : gpu,
                   goes_in ? gpu : host,
                   .bytes = size,
                   .streamId = DEFAULT_STREAM};
    QUEUE(copy, SHORT_WORK_NS, call);
    wait_for_gpu();
    return cudaSuccess;
}

cudaError_t cudaMemcpyPeer(void *to, int to_device, const void *from, int from_device, size_t size)
{
    BEGIN("cudaMemcpyPeer_v4000");
    MemcpyPtoP copy = {CUPTI_ACTIVITY_KIND_MEMCPY2, CUPTI_ACTIVITY_MEMCPY_KIND_PTOP, .bytes = size,
                       .srcDeviceId = from_device, .dstDeviceId = to_device};
    QUEUE(copy, SHORT_WORK_NS, call);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *address, int value, size_t size)
{
    BEGIN("cudaMemset_v3020");
    Memset fill = {CUPTI_ACTIVITY_KIND_MEMSET, value, size, .streamId = DEFAULT_STREAM,
                   .memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE};
    QUEUE(fill, SHORT_WORK_NS, call);
    return cudaSuccess;
}

cudaError_t cudaDeviceSynchronize(void)
{
    BEGIN("cudaDeviceSynchronize_v3020");
    uint64_t began = driver_now();
    wait_for_gpu();
    EMIT(Synchronization, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
         CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE, began, driver_now(),
         call.correlation, 1);
    return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode)
{
    BEGIN("cudaStreamBeginCapture_v10000");
    is_capturing = 1;
    driver_tell_of_graph(CUPTI_CBID_RESOURCE_GRAPH_CREATED, (CUpti_GraphData){(void *)GRAPH});
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t stream)
{
    BEGIN("cudaGraphLaunch_v10000");
    GraphTrace run = {CUPTI_ACTIVITY_KIND_GRAPH_TRACE, .graphId = EXECUTABLE_GRAPH};
    if (tool && tool->is_enabled(CUPTI_ACTIVITY_KIND_GRAPH_TRACE)) {
        QUEUE(run, SHORT_WORK_NS, call);
        return cudaSuccess;
    }
    for (size_t i = 0; i < captured_count; i++)
        QUEUE(captured[i], SHORT_WORK_NS, call);
    return cudaSuccess;
}

#define SIMPLE(name, version, parameters, action) \
    cudaError_t name parameters \
    { \
        BEGIN(#name #version); \
        action; \
        return cudaSuccess; \
    }
SIMPLE(cudaGetLastError, _v3020, (void), )
SIMPLE(cudaProfilerStart, _v4000, (void), )
SIMPLE(cudaProfilerStop, _v4000, (void), )
SIMPLE(cudaDeviceReset, _v3020, (void), )
SIMPLE(cudaSetDevice, _v3020, (int chosen), device = chosen)
SIMPLE(cudaGetDeviceCount, _v3020, (int *count), *count = 2)
SIMPLE(cudaDeviceGetAttribute, _v5000, (int *value, enum cudaDeviceAttr what, int of), *value = 8)
SIMPLE(cudaDeviceCanAccessPeer, _v4000, (int *can, int from, int to), *can = 1)
SIMPLE(cudaDeviceEnablePeerAccess, _v4000, (int peer, unsigned flags), )
SIMPLE(cudaStreamCreate, _v3020, (cudaStream_t * stream), *stream = (void *)13)
SIMPLE(cudaStreamEndCapture, _v10000, (cudaStream_t stream, cudaGraph_t *graph), is_capturing = 0)
SIMPLE(cudaGraphInstantiateWithFlags, _v11040,
       (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags),
       driver_tell_of_graph(CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED,
                            (CUpti_GraphData){(void *)GRAPH,
                                              .graphExec = (void *)EXECUTABLE_GRAPH}))

SIMPLE(cudaEventCreate, _v3020, (cudaEvent_t * event), *event = malloc(sizeof(uint64_t)))
SIMPLE(cudaEventRecord, _v3020, (cudaEvent_t event, cudaStream_t stream),
       *(uint64_t *)event = busy_until > driver_now() ? busy_until : driver_now())

cudaError_t cudaEventElapsedTime(float *milliseconds, cudaEvent_t start, cudaEvent_t end)
{
    *milliseconds = (*(uint64_t *)end - *(uint64_t *)start) / 1e6;
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return "an error of the stand-in";
}
