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
    T(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, "Runs of whole graphs") \
    T(CUPTI_ACTIVITY_KIND_OVERHEAD, "Time that the CUDA driver and CUPTI spent on their own work") \
    T(CUDA_GRAPH_EVENTS, "The creation of graphs and graph nodes") \
    T(CUDA_GPU_MEMORY_USAGE_EVENTS, "Allocations and releases of GPU memory") \
    T(CUDA_UM_CPU_PAGE_FAULT_EVENTS, "Page faults of the CPU on unified memory") \
    T(CUDA_UM_GPU_PAGE_FAULT_EVENTS, "Page faults of a GPU on unified memory") \
    T(TARGET_INFO_GPU, "GPUs") \
    T(TARGET_INFO_CUDA_DEVICE, "The numbers by which each process knows the GPUs") \
    T(TARGET_INFO_CUDA_CONTEXT_INFO, "CUDA contexts") \
    T(TARGET_INFO_CUDA_STREAM, "CUDA streams") \
    T(GPU_METRICS, "Readings of a GPU's load, power and clocks") \
    T(TARGET_INFO_GPU_METRICS, "The names of those metrics") \
    T(CUBLAS_EVENTS, "Calls to cuBLAS") \
    T(CUDNN_EVENTS, "Calls to cuDNN") \
    T(WEFT_NCCL_EVENTS, "Calls to NCCL")

#define STREAM_SPAN_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(deviceId, INT, EXTERNAL_ID, "GPU") \
    C(contextId, INT, EXTERNAL_ID, "Context") \
    C(greenContextId, INT_OR_NULL, EXTERNAL_ID, "Green context") \
    C(streamId, INT, EXTERNAL_ID, "Stream") \
    C(correlationId, INT_OR_NULL, EXTERNAL_ID, "Matches the call of the same process that caused it") \
    C(globalPid, INT_OR_NULL, PROCESS, "Process")

#define CUPTI_ACTIVITY_KIND_RUNTIME_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(correlationId, INT_OR_NULL, EXTERNAL_ID, "Matches the GPU work that it caused") \
    C(nameId, INT, STRING, "Function, in StringIds") \
    C(returnValue, INT, PLAIN, "What it returned") \
    C(callchainId, INT_OR_NULL, ROW_IN(CUDA_CALLCHAINS), "Its id in CUDA_CALLCHAINS")

#define CUDA_CALLCHAINS_COLUMNS(C) \
    C(id, INT, KEY, "Callchain") \
    C(symbol, INT, STRING, "Function, in StringIds") \
    C(module, INT, STRING, "Path of its file, in StringIds") \
    C(unresolved, INT_OR_NULL, PLAIN, "1 if no name was found") \
    C(originalIP, INT_OR_NULL, PLAIN, "Address in the process") \
    C(stackDepth, INT, PLAIN, "0 for the innermost frame")

#define CUPTI_ACTIVITY_KIND_KERNEL_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(demangledName, INT, STRING, "Full name, in StringIds") \
    C(shortName, INT, STRING, "Name without scope or arguments, in StringIds") \
    C(mangledName, INT_OR_NULL, STRING, "Linker's name, in StringIds") \
    C(launchType, INT_OR_NULL, ENUM_IN(ENUM_CUDA_KERNEL_LAUNCH_TYPE), "ENUM_CUDA_KERNEL_LAUNCH_TYPE") \
    C(cacheConfig, INT_OR_NULL, PLAIN, "A CUfunc_cache value") \
    C(registersPerThread, INT, PLAIN, "Registers a thread") \
    C(gridX, INT, PLAIN, "Blocks along x") \
    C(gridY, INT, PLAIN, "Blocks along y") \
    C(gridZ, INT, PLAIN, "Blocks along z") \
    C(blockX, INT, PLAIN, "Threads of a block along x") \
    C(blockY, INT, PLAIN, "Threads of a block along y") \
    C(blockZ, INT, PLAIN, "Threads of a block along z") \
    C(staticSharedMemory, INT, PLAIN, "Bytes of shared memory fixed at compile time") \
    C(dynamicSharedMemory, INT, PLAIN, "Bytes of shared memory asked for at launch") \
    C(localMemoryPerThread, INT, PLAIN, "Bytes of local memory a thread") \
    C(localMemoryTotal, INT, PLAIN, "Bytes of local memory in all") \
    C(gridId, INT, EXTERNAL_ID, "Number of the launch") \
    C(sharedMemoryExecuted, INT_OR_NULL, PLAIN, "Bytes of shared memory that the driver chose") \
    C(graphNodeId, INT_OR_NULL, EXTERNAL_ID, "Graph node that launched it") \
    C(sharedMemoryLimitConfig, INT_OR_NULL, PLAIN, "1 if it opted in to more shared memory") \
    C(graphId, INT_OR_NULL, EXTERNAL_ID, "Graph that launched it") \
    C(clusterX, INT_OR_NULL, PLAIN, "Blocks of a cluster along x") \
    C(clusterY, INT_OR_NULL, PLAIN, "Blocks of a cluster along y") \
    C(clusterZ, INT_OR_NULL, PLAIN, "Blocks of a cluster along z")

#define CUPTI_ACTIVITY_KIND_MEMCPY_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(bytes, INT, PLAIN, "Size") \
    C(copyKind, INT, ENUM_IN(ENUM_CUDA_MEMCPY_OPER), "ENUM_CUDA_MEMCPY_OPER") \
    C(srcId, INT_OR_NULL, EXTERNAL_ID, "Processor that unified memory came from") \
    C(deprecatedSrcId, INT_OR_NULL, EXTERNAL_ID, "The newer name of srcId") \
    C(srcKind, INT_OR_NULL, ENUM_IN(ENUM_CUDA_MEM_KIND), "ENUM_CUDA_MEM_KIND of the source") \
    C(dstKind, INT_OR_NULL, ENUM_IN(ENUM_CUDA_MEM_KIND), "ENUM_CUDA_MEM_KIND of the destination") \
    C(srcDeviceId, INT_OR_NULL, EXTERNAL_ID, "Source GPU") \
    C(srcContextId, INT_OR_NULL, EXTERNAL_ID, "Source context") \
    C(dstDeviceId, INT_OR_NULL, EXTERNAL_ID, "Destination GPU") \
    C(dstContextId, INT_OR_NULL, EXTERNAL_ID, "Destination context") \
    C(migrationCause, INT_OR_NULL, ENUM_IN(ENUM_CUDA_UNIF_MEM_MIGRATION), "ENUM_CUDA_UNIF_MEM_MIGRATION") \
    C(graphNodeId, INT_OR_NULL, EXTERNAL_ID, "Graph node that launched it") \
    C(virtualAddress, INT_OR_NULL, PLAIN, "Address of the unified memory") \
    C(copyCount, INT_OR_NULL, PLAIN, "Copies in the batch")

#define CUPTI_ACTIVITY_KIND_MEMSET_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(value, INT, PLAIN, "What was stored") \
    C(bytes, INT, PLAIN, "Size") \
    C(graphNodeId, INT_OR_NULL, EXTERNAL_ID, "Graph node that launched it") \
    C(memKind, INT_OR_NULL, ENUM_IN(ENUM_CUDA_MEM_KIND), "ENUM_CUDA_MEM_KIND")

#define CUPTI_ACTIVITY_KIND_SYNCHRONIZATION_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(syncType, INT, ENUM_IN(ENUM_CUPTI_SYNC_TYPE), "ENUM_CUPTI_SYNC_TYPE") \
    C(eventId, INT, EXTERNAL_ID, "CUDA event waited for") \
    C(eventSyncId, INT_OR_NULL, EXTERNAL_ID, "Which recording of that event")

#define CUBLAS_EVENTS_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(nameId, INT, STRING, "Name, in StringIds")
#define CUDNN_EVENTS_COLUMNS CUBLAS_EVENTS_COLUMNS

#define CUDA_GRAPH_EVENTS_COLUMNS(C) \
    CUBLAS_EVENTS_COLUMNS(C) \
    C(graphNodeId, INT_OR_NULL, EXTERNAL_ID, "Node created") \
    C(originalGraphNodeId, INT_OR_NULL, EXTERNAL_ID, "Node that it is a clone of") \
    C(graphId, INT_OR_NULL, EXTERNAL_ID, "Graph created") \
    C(originalGraphId, INT_OR_NULL, EXTERNAL_ID, "Graph that it is a clone of") \
    C(graphExecId, INT_OR_NULL, EXTERNAL_ID, "Executable graph created")

#define WEFT_NCCL_EVENTS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(nameId, INT, STRING, "Function, in StringIds") \
    C(returnValue, INT_OR_NULL, PLAIN, "Its ncclResult_t") \
    C(bytes, INT_OR_NULL, PLAIN, "The call's count times the size of its data type") \
    C(peer, INT_OR_NULL, PLAIN, "Rank of the peer or root") \
    C(communicator, INT_OR_NULL, PLAIN, "Address of the communicator in its process")

#define CUPTI_ACTIVITY_KIND_GRAPH_TRACE_COLUMNS(C) \
    STREAM_SPAN_COLUMNS(C) \
    C(graphId, INT, EXTERNAL_ID, "Graph") \
    C(graphExecId, INT, EXTERNAL_ID, "Executable graph made from it")

#define CUPTI_ACTIVITY_KIND_OVERHEAD_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(correlationId, INT_OR_NULL, EXTERNAL_ID, "Matches the call in which it arose") \
    C(nameId, INT_OR_NULL, STRING, "What was done, in StringIds") \
    C(overheadType, INT, ENUM_IN(ENUM_CUPTI_OVERHEAD_TYPE), "ENUM_CUPTI_OVERHEAD_TYPE")

#define CUDA_GPU_MEMORY_USAGE_EVENTS_COLUMNS(C) \
    C(start, INT, TIME, "Time") \
    C(globalPid, INT, PROCESS, "Process") \
    C(deviceId, INT, EXTERNAL_ID, "GPU") \
    C(contextId, INT, EXTERNAL_ID, "Context") \
    C(address, INT, PLAIN, "Address of the memory") \
    C(pc, INT, PLAIN, "Address of the code that asked") \
    C(bytes, INT, PLAIN, "Size") \
    C(memKind, INT, ENUM_IN(ENUM_CUDA_MEM_KIND), "ENUM_CUDA_MEM_KIND") \
    C(memoryOperationType, INT, ENUM_IN(ENUM_CUDA_DEV_MEM_EVENT_OPER), "ENUM_CUDA_DEV_MEM_EVENT_OPER") \
    C(name, TEXT_OR_NULL, PLAIN, "Name of a static variable") \
    C(correlationId, INT_OR_NULL, EXTERNAL_ID, "Matches the call of the same process that caused it")

#define CUDA_UM_CPU_PAGE_FAULT_EVENTS_COLUMNS(C) \
    C(start, INT, TIME, "Time") \
    C(globalPid, INT, PROCESS, "Process") \
    C(address, INT, PLAIN, "Address of the page") \
    C(originalFaultPc, INT_OR_NULL, PLAIN, "Address of the instruction") \
    C(CpuInstruction, INT, STRING, "Its function, in StringIds") \
    C(module, INT, STRING, "Path of its file, in StringIds") \
    C(unresolvedFaultPc, INT_OR_NULL, PLAIN, "1 if no name was found")

#define CUDA_UM_GPU_PAGE_FAULT_EVENTS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "Process") \
    C(deviceId, INT, EXTERNAL_ID, "GPU") \
    C(address, INT, PLAIN, "Address of the page") \
    C(numberOfPageFaults, INT, PLAIN, "Groups of faults on that page") \
    C(faultAccessType, INT, ENUM_IN(ENUM_CUDA_UNIF_MEM_ACCESS_TYPE), "ENUM_CUDA_UNIF_MEM_ACCESS_TYPE")

#define TARGET_INFO_GPU_COLUMNS(C) \
    C(vmId, INT, VM_ID, "Host, as a GlobalId") \
    C(id, INT, EXTERNAL_ID, "GPU") \
    C(name, TEXT_OR_NULL, PLAIN, "Model") \
    C(busLocation, TEXT_OR_NULL, PLAIN, "PCI address") \
    C(l2CacheSize, INT_OR_NULL, PLAIN, "Bytes of L2 cache") \
    C(totalMemory, INT_OR_NULL, PLAIN, "Bytes of memory") \
    C(memoryBandwidth, INT_OR_NULL, PLAIN, "Bytes a second") \
    C(clockRate, INT_OR_NULL, PLAIN, "Cycles a second") \
    C(smCount, INT_OR_NULL, PLAIN, "Multiprocessors") \
    C(uuid, TEXT_OR_NULL, PLAIN, "Its UUID, or that of the MIG instance") \
    C(cuDevice, INT_OR_NULL, PLAIN, "CUDA's number for it in the first process that saw it") \
    C(constantMemory, INT_OR_NULL, PLAIN, "Bytes of constant memory") \
    C(maxIPC, INT_OR_NULL, PLAIN, "Most instructions a cycle on a multiprocessor") \
    C(maxRegistersPerBlock, INT_OR_NULL, PLAIN, "Most registers a block") \
    C(maxShmemPerBlock, INT_OR_NULL, PLAIN, "Most bytes of shared memory a block") \
    C(maxShmemPerSm, INT_OR_NULL, PLAIN, "Bytes of shared memory a multiprocessor") \
    C(maxRegistersPerSm, INT_OR_NULL, PLAIN, "Registers a multiprocessor") \
    C(threadsPerWarp, INT_OR_NULL, PLAIN, "Threads a warp") \
    C(asyncEngines, INT_OR_NULL, PLAIN, "Copy engines") \
    C(maxWarpsPerSm, INT_OR_NULL, PLAIN, "Most warps a multiprocessor") \
    C(maxBlocksPerSm, INT_OR_NULL, PLAIN, "Most blocks a multiprocessor") \
    C(maxThreadsPerBlock, INT_OR_NULL, PLAIN, "Most threads a block") \
    C(maxBlockDimX, INT_OR_NULL, PLAIN, "Largest block along x") \
    C(maxBlockDimY, INT_OR_NULL, PLAIN, "Largest block along y") \
    C(maxBlockDimZ, INT_OR_NULL, PLAIN, "Largest block along z") \
    C(maxGridDimX, INT_OR_NULL, PLAIN, "Largest grid along x") \
    C(maxGridDimY, INT_OR_NULL, PLAIN, "Largest grid along y") \
    C(maxGridDimZ, INT_OR_NULL, PLAIN, "Largest grid along z") \
    C(computeMajor, INT_OR_NULL, PLAIN, "Compute capability, before the point") \
    C(computeMinor, INT_OR_NULL, PLAIN, "Compute capability, after the point") \
    C(smMajor, INT_OR_NULL, PLAIN, "The same as computeMajor") \
    C(smMinor, INT_OR_NULL, PLAIN, "The same as computeMinor")

#define GPU_METRICS_COLUMNS(C) \
    C(rawTimestamp, INT_OR_NULL, PLAIN, "Not filled by weft") \
    C(timestamp, INT, TIME, "Time") \
    C(typeId, INT, EXTERNAL_ID, "The host as in a GlobalId, and the GPU in the lowest byte") \
    C(metricId, INT, EXTERNAL_ID, "With typeId, its row in TARGET_INFO_GPU_METRICS") \
    C(value, INT, PLAIN, "Value, in the unit of the metric's name")

#define TARGET_INFO_GPU_METRICS_COLUMNS(C) \
    C(typeId, INT, EXTERNAL_ID, "As in GPU_METRICS") \
    C(sourceId, INT_OR_NULL, EXTERNAL_ID, "Not filled by weft") \
    C(typeName, TEXT_OR_NULL, PLAIN, "The GPU's model") \
    C(metricId, INT, EXTERNAL_ID, "Metric") \
    C(metricName, TEXT, PLAIN, "Its name, with the unit in brackets")

#define TARGET_INFO_CUDA_DEVICE_COLUMNS(C) \
    C(gpuId, INT_OR_NULL, EXTERNAL_ID, "Its id in TARGET_INFO_GPU") \
    C(cudaId, INT, EXTERNAL_ID, "The deviceId of that process's rows") \
    C(pid, INT, PID, "Process id")

#define CUDA_OWNER_COLUMNS(C) \
    C(hwId, INT, HARDWARE_ID, "The top byte of the host's GlobalId") \
    C(vmId, INT, VM_ID, "Its second byte") \
    C(processId, INT, PID, "Process id")

#define TARGET_INFO_CUDA_CONTEXT_INFO_COLUMNS(C) \
    C(nullStreamId, INT, EXTERNAL_ID, "Its default stream") \
    CUDA_OWNER_COLUMNS(C) \
    C(deviceId, INT, EXTERNAL_ID, "GPU") \
    C(contextId, INT, EXTERNAL_ID, "Context") \
    C(parentContextId, INT_OR_NULL, EXTERNAL_ID, "The context that a green context is part of") \
    C(isGreenContext, INT_OR_NULL, PLAIN, "1 for a green context")

#define TARGET_INFO_CUDA_STREAM_COLUMNS(C) \
    C(streamId, INT, EXTERNAL_ID, "Stream") \
    CUDA_OWNER_COLUMNS(C) \
    C(contextId, INT, EXTERNAL_ID, "Context") \
    C(priority, INT, PLAIN, "Priority, as an unsigned 32-bit number") \
    C(flag, INT, ENUM_IN(ENUM_CUPTI_STREAM_TYPE), "ENUM_CUPTI_STREAM_TYPE")
/* clang-format on */
