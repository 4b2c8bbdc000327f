/*
 * The parts of CUPTI's activity records that weft reads, declared here so that it builds without a
 * CUDA toolkit. From CUDA 12.0 on, each new version of a record has only added to its end. Names
 * are NVIDIA's, by which a test holds every offset and value against the real headers.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    CUPTI_ACTIVITY_KIND_MEMCPY = 1,
    CUPTI_ACTIVITY_KIND_MEMSET = 2,
    CUPTI_ACTIVITY_KIND_DRIVER = 4,
    CUPTI_ACTIVITY_KIND_RUNTIME = 5,
    CUPTI_ACTIVITY_KIND_DEVICE = 8,
    CUPTI_ACTIVITY_KIND_CONTEXT = 9,
    CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL = 10,
    CUPTI_ACTIVITY_KIND_OVERHEAD = 17,
    CUPTI_ACTIVITY_KIND_MEMCPY2 = 22,
    CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER = 25,
    CUPTI_ACTIVITY_KIND_STREAM = 37,
    CUPTI_ACTIVITY_KIND_SYNCHRONIZATION = 38,
    CUPTI_ACTIVITY_KIND_MEMORY2 = 49,
    CUPTI_ACTIVITY_KIND_GRAPH_TRACE = 51,
    CUPTI_ACTIVITY_KIND_COMPUTE_ENGINE_CTX_SWITCH = 57, /* from 13.1 */

    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD = 1,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH = 2,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT = 3,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT = 4,
    CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD = 8,

    CUPTI_ACTIVITY_MEMORY_KIND_MANAGED = 5,
    CUPTI_ACTIVITY_MEMORY_KIND_MANAGED_STATIC = 7,
    CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE = 2,
    CUPTI_ACTIVITY_LAUNCH_TYPE_COOPERATIVE_MULTI_DEVICE = 2,
    CUPTI_ACTIVITY_OBJECT_THREAD = 2,
    CUPTI_COMPUTE_ENGINE_CTX_SWITCH_OPERATION_START = 1, /* from 13.1 */
    CUPTI_COMPUTE_ENGINE_CTX_SWITCH_OPERATION_END = 2,   /* from 13.1 */
};

/* What cuptiGetVersion gives. CUDA 11.8 shares its number with 12.1. */
enum {
    VERSION_OF_CUDA_12_0 = 18,
    VERSION_OF_CUDA_12_4 = 22,
    VERSION_OF_CUDA_12_6 = 24,
    VERSION_OF_CUDA_12_8 = 26,
    LAST_VERSION_OF_CUDA_12 = 28,
    VERSION_OF_CUDA_13_0 = 130000, /* its Update 1 is one more */
    VERSION_OF_CUDA_13_1 = 130100,
    VERSION_OF_CUDA_14_0 = 140000,
};

typedef struct {
    uint32_t kind, cbid;
    uint64_t start, end;
    uint32_t processId, threadId, correlationId, returnValue;
} CuptiAPI;

typedef struct {
    uint32_t kind;
    uint8_t cacheConfig; /* what was used is in the upper four bits */
    uint8_t sharedMemoryConfig;
    uint16_t registersPerThread;
    uint32_t partitionedGlobalCacheRequested, partitionedGlobalCacheExecuted;
    uint64_t start, end, completed;
    uint32_t deviceId, contextId, streamId;
    int32_t gridX, gridY, gridZ, blockX, blockY, blockZ, staticSharedMemory, dynamicSharedMemory;
    uint32_t localMemoryPerThread, localMemoryTotal, correlationId;
    int64_t gridId;
    const char *name;
    uint64_t reserved0, queued, submitted;
    uint8_t launchType;
    uint32_t sharedMemoryExecuted;
    uint64_t graphNodeId;
    uint32_t shmemLimitConfig, graphId;
    uint64_t pAccessPolicyWindow;
    uint32_t channelID, channelType, clusterX, clusterY, clusterZ, clusterSchedulingPolicy;
    uint64_t localMemoryTotal_v2;
} CuptiKernel;

typedef struct {
    uint32_t kind;
    uint8_t copyKind, srcKind, dstKind;
    uint64_t bytes, start, end;
    uint32_t deviceId, contextId, streamId, correlationId, runtimeCorrelationId;
    uint64_t reserved0, graphNodeId;
    uint32_t graphId, channelID, channelType;
    uint64_t copyCount; /* from 12.8 */
} CuptiMemcpy;

typedef struct {
    uint32_t kind;
    uint8_t copyKind, srcKind, dstKind;
    uint64_t bytes, start, end;
    uint32_t deviceId, contextId, streamId;
    uint32_t srcDeviceId, srcContextId, dstDeviceId, dstContextId, correlationId;
    uint64_t reserved0, graphNodeId;
} CuptiMemcpyPtoP;

typedef struct {
    uint32_t kind, value;
    uint64_t bytes, start, end;
    uint32_t deviceId, contextId, streamId, correlationId;
    uint16_t flags, memoryKind;
    uint64_t reserved0, graphNodeId;
} CuptiMemset;

typedef struct {
    uint32_t kind, type;
    uint64_t start, end;
    uint32_t correlationId, contextId, streamId, cudaEventId;
    uint64_t cudaEventSyncId; /* from 12.8 */
} CuptiSynchronization;

typedef struct {
    uint32_t kind, correlationId;
    uint64_t start, end;
    uint32_t deviceId, graphId, contextId, streamId;
    uint64_t reserved;
    uint32_t endDeviceId, endContextId; /* from 12.4 */
} CuptiGraphTrace;

typedef struct {
    uint32_t kind, memoryOperationType, memoryKind, correlationId;
    uint64_t address, bytes, timestamp, PC;
    uint32_t processId, deviceId, contextId, streamId;
    const char *name;
} CuptiMemory;

typedef struct {
    uint32_t kind, counterKind;
    uint64_t value, start, end, address;
    uint32_t srcId, dstId, streamId, processId, flags;
} CuptiUnifiedMemoryCounter;

typedef struct {
    uint32_t kind, overheadKind, objectKind;
    uint32_t objectId[3]; /* of a thread: its process, then itself */
    uint64_t start, end;
    uint32_t correlationId; /* from 12.4 */
} CuptiOverhead;

typedef struct {
    uint32_t kind, flags;
    uint64_t globalMemoryBandwidth, globalMemorySize;
    uint32_t constantMemorySize, l2CacheSize, numThreadsPerWarp, coreClockRate, numMemcpyEngines;
    uint32_t numMultiprocessors, maxIPC, maxWarpsPerMultiprocessor, maxBlocksPerMultiprocessor;
    uint32_t maxSharedMemoryPerMultiprocessor, maxRegistersPerMultiprocessor;
    uint32_t maxRegistersPerBlock, maxSharedMemoryPerBlock, maxThreadsPerBlock;
    uint32_t maxBlockDimX, maxBlockDimY, maxBlockDimZ, maxGridDimX, maxGridDimY, maxGridDimZ;
    uint32_t computeCapabilityMajor, computeCapabilityMinor, id, eccEnabled;
    uint8_t uuid[16];
    const char *name;
    uint8_t isCudaVisible, isMigEnabled, reserved[6];
    uint32_t gpuInstanceId, computeInstanceId;
    uint8_t migUuid[16];
} CuptiDevice;

typedef struct {
    uint32_t kind, contextId, deviceId;
    uint16_t computeApiKind, nullStreamId;
    uint32_t parentContextId;    /* from 12.4 */
    uint8_t isGreenContext;      /* from 12.4 */
    uint16_t numMultiprocessors; /* from 13.1 */
    uint32_t cigMode, padding2;  /* from 13.1 */
    uint64_t processId;          /* from 13.1 */
} CuptiContext;

typedef struct {
    uint32_t kind, contextId;
    uint64_t timestamp;
    uint32_t operationType;
} CuptiComputeEngineCtxSwitch;

typedef struct {
    uint32_t kind, contextId, streamId, priority, flag;
} CuptiStream;

typedef union {
    uint32_t kind;
    CuptiAPI api;
    CuptiKernel kernel;
    CuptiMemcpy copy;
    CuptiMemcpyPtoP peer_copy;
    CuptiMemset fill;
    CuptiSynchronization wait;
    CuptiGraphTrace graph;
    CuptiMemory memory;
    CuptiUnifiedMemoryCounter unified;
    CuptiOverhead overhead;
    CuptiDevice device;
    CuptiContext context;
    CuptiComputeEngineCtxSwitch context_switch;
    CuptiStream stream;
} CuptiActivity;
