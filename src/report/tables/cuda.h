/* CUDA and its libraries. */
#pragma once

/* clang-format off */
#define CUDA_TABLES(T) \
    T(CUPTI_ACTIVITY_KIND_RUNTIME, "Calls to the CUDA runtime and driver") \
    T(CUDA_CALLCHAINS, "The stacks of CUDA calls") \
    T(CUPTI_ACTIVITY_KIND_KERNEL, "Kernels") \
    T(CUPTI_ACTIVITY_KIND_MEMCPY, "Copies") \
    T(CUPTI_ACTIVITY_KIND_MEMSET, "Fills") \
    T(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "Waits for an event, a stream or a context") \
    T(CUDA_GRAPH_EVENTS, "The creation of graphs and graph nodes") \
    T(CUBLAS_EVENTS, "Calls to cuBLAS") \
    T(CUDNN_EVENTS, "Calls to cuDNN")

#define STREAM_SPAN_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(deviceId, INT, "GPU") \
    C(contextId, INT, "Context") \
    C(greenContextId, INT_OR_NULL, "Green context") \
    C(streamId, INT, "Stream") \
    C(correlationId, INT_OR_NULL, "Matches the call of the same process that caused it") \
    C(globalPid, INT_OR_NULL, "Process")

#define CUPTI_ACTIVITY_KIND_RUNTIME_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(correlationId, INT_OR_NULL, "Matches the GPU work that it caused") \
    C(nameId, INT, "Function, in StringIds") \
    C(returnValue, INT, "What it returned") \
    C(callchainId, INT_OR_NULL, "Its id in CUDA_CALLCHAINS")

#define CUDA_CALLCHAINS_COLUMNS(C) \
    C(id, INT, "Callchain") \
    C(symbol, INT, "Function, in StringIds") \
    C(module, INT, "Path of its file, in StringIds") \
    C(unresolved, INT_OR_NULL, "1 if no name was found") \
    C(originalIP, INT_OR_NULL, "Address in the process") \
    C(stackDepth, INT, "0 for the innermost frame")

#define CUPTI_ACTIVITY_KIND_KERNEL_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(demangledName, INT, "Full name, in StringIds") \
    C(shortName, INT, "Name without scope or arguments, in StringIds") \
    C(mangledName, INT_OR_NULL, "Linker's name, in StringIds") \
    C(launchType, INT_OR_NULL, "ENUM_CUDA_KERNEL_LAUNCH_TYPE") \
    C(cacheConfig, INT_OR_NULL, "A CUfunc_cache value") \
    C(registersPerThread, INT, "Registers a thread") \
    C(gridX, INT, "Blocks along x") \
    C(gridY, INT, "Blocks along y") \
    C(gridZ, INT, "Blocks along z") \
    C(blockX, INT, "Threads of a block along x") \
    C(blockY, INT, "Threads of a block along y") \
    C(blockZ, INT, "Threads of a block along z") \
    C(staticSharedMemory, INT, "Bytes of shared memory fixed at compile time") \
    C(dynamicSharedMemory, INT, "Bytes of shared memory asked for at launch") \
    C(localMemoryPerThread, INT, "Bytes of local memory a thread") \
    C(localMemoryTotal, INT, "Bytes of local memory in all") \
    C(gridId, INT, "Number of the launch") \
    C(sharedMemoryExecuted, INT_OR_NULL, "Bytes of shared memory that the driver chose") \
    C(graphNodeId, INT_OR_NULL, "Graph node that launched it") \
    C(sharedMemoryLimitConfig, INT_OR_NULL, "1 if it opted in to more shared memory") \
    C(graphId, INT_OR_NULL, "Graph that launched it")

#define CUPTI_ACTIVITY_KIND_MEMCPY_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(bytes, INT, "Size") \
    C(copyKind, INT, "ENUM_CUDA_MEMCPY_OPER") \
    C(srcId, INT_OR_NULL, "Processor that unified memory came from") \
    C(deprecatedSrcId, INT_OR_NULL, "The newer name of srcId") \
    C(srcKind, INT_OR_NULL, "ENUM_CUDA_MEM_KIND of the source") \
    C(dstKind, INT_OR_NULL, "ENUM_CUDA_MEM_KIND of the destination") \
    C(srcDeviceId, INT_OR_NULL, "Source GPU") \
    C(srcContextId, INT_OR_NULL, "Source context") \
    C(dstDeviceId, INT_OR_NULL, "Destination GPU") \
    C(dstContextId, INT_OR_NULL, "Destination context") \
    C(migrationCause, INT_OR_NULL, "Why unified memory moved") \
    C(graphNodeId, INT_OR_NULL, "Graph node that launched it") \
    C(virtualAddress, INT_OR_NULL, "Address of the unified memory") \
    C(copyCount, INT_OR_NULL, "Copies in the batch")

#define CUPTI_ACTIVITY_KIND_MEMSET_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(value, INT, "What was stored") \
    C(bytes, INT, "Size") \
    C(graphNodeId, INT_OR_NULL, "Graph node that launched it") \
    C(memKind, INT_OR_NULL, "ENUM_CUDA_MEM_KIND")

#define CUPTI_ACTIVITY_KIND_SYNCHRONIZATION_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(syncType, INT, "ENUM_CUPTI_SYNC_TYPE") \
    C(eventId, INT, "CUDA event waited for") \
    C(eventSyncId, INT_OR_NULL, "Which recording of that event")

#define CUBLAS_EVENTS_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(nameId, INT, "Name, in StringIds")
#define CUDNN_EVENTS_COLUMNS CUBLAS_EVENTS_COLUMNS

#define CUDA_GRAPH_EVENTS_COLUMNS(C) \
    CUBLAS_EVENTS_COLUMNS(C) \
    C(graphNodeId, INT_OR_NULL, "Node created") \
    C(originalGraphNodeId, INT_OR_NULL, "Node that it is a clone of") \
    C(graphId, INT_OR_NULL, "Graph created") \
    C(originalGraphId, INT_OR_NULL, "Graph that it is a clone of") \
    C(graphExecId, INT_OR_NULL, "Executable graph created")
/* clang-format on */
