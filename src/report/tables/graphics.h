/*
 * OpenGL, Vulkan, Direct3D 12, SLI and GPU context switches.
 *
 * A source records no frames, only each present; analysis/frames.h makes frames of those. A
 * workload has the globalTid and the correlationId of the call that submitted it. One with a textId
 * is a marker's range, which spans work that has rows of its own.
 */
#pragma once

/* clang-format off */
#define GRAPHICS_TABLES(T) \
    T(OPENGL_API, "Calls to OpenGL") \
    T(OPENGL_WORKLOAD, "OpenGL work on the GPU") \
    T(KHR_DEBUG_EVENTS, "OpenGL debug groups and markers, on the CPU and on the GPU") \
    T(VULKAN_API, "Calls to Vulkan") \
    T(VULKAN_WORKLOAD, "Vulkan work on the GPU") \
    T(VULKAN_DEBUG_API, "Vulkan labels and render passes, on the CPU") \
    T(VULKAN_PIPELINE_CREATION_EVENTS, "Feedback on creating a pipeline") \
    T(VULKAN_PIPELINE_STAGE_EVENTS, "Feedback on each of its stages") \
    T(DX12_API, "Calls to Direct3D 12") \
    T(DX12_WORKLOAD, "Direct3D 12 work on the GPU") \
    T(D3D12_PIX_DEBUG_API, "Direct3D 12 markers, on the CPU") \
    T(WEFT_PRESENTS, "Each call that ends a frame by handing it to the window system") \
    T(WEFT_GRAPHICS_QUEUES, "The queues that workloads run on; a later row replaces an earlier") \
    T(FECS_EVENTS, "GPU context switches; also a view, GPU_CONTEXT_SWITCH_EVENTS") \
    T(SLI_QUERIES, "SLI queries and transfers of a frame") \
    T(SLI_P2P, "SLI transfers between GPUs") \
    T(SLI_STATS, "SLI statistics")

#define GRAPHICS_SPAN_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(correlationId, INT_OR_NULL, EXTERNAL_ID, "First id that ties a call to its GPU work") \
    C(endCorrelationId, INT_OR_NULL, EXTERNAL_ID, "Last such id") \
    C(nameId, INT, STRING, "Name, in StringIds")

#define OPENGL_API_COLUMNS(C) \
    GRAPHICS_SPAN_COLUMNS(C) \
    C(returnValue, INT, PLAIN, "What it returned") \
    C(frameId, INT_OR_NULL, EXTERNAL_ID, "Frame, from 1") \
    C(contextId, INT_OR_NULL, EXTERNAL_ID, "Context") \
    C(gpu, INT_OR_NULL, PLAIN, "GPU")
#define OPENGL_WORKLOAD_COLUMNS OPENGL_API_COLUMNS

#define KHR_DEBUG_EVENTS_COLUMNS(C) \
    C(eventClass, INT, PLAIN, "62 on the CPU, 63 on the GPU") \
    C(start, INT, TIME, "Start time") \
    C(end, INT_OR_NULL, TIME, "End time") \
    C(textId, INT_OR_NULL, STRING, "Text, in StringIds") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(source, INT_OR_NULL, PLAIN, "A GL_DEBUG_SOURCE value") \
    C(khrdType, INT_OR_NULL, PLAIN, "A GL_DEBUG_TYPE value") \
    C(id, INT_OR_NULL, EXTERNAL_ID, "Number that the program gave it") \
    C(severity, INT_OR_NULL, PLAIN, "A GL_DEBUG_SEVERITY value") \
    C(correlationId, INT_OR_NULL, EXTERNAL_ID, "Ties a group on the CPU to the same on the GPU") \
    C(context, INT_OR_NULL, PLAIN, "Context")

#define VULKAN_API_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the call") \
    GRAPHICS_SPAN_COLUMNS(C) \
    C(contextId, INT_OR_NULL, EXTERNAL_ID, "Object that it was called on")

#define VULKAN_WORKLOAD_COLUMNS(C) \
    GRAPHICS_SPAN_COLUMNS(C) \
    C(gpu, INT_OR_NULL, PLAIN, "GPU") \
    C(contextId, INT_OR_NULL, EXTERNAL_ID, "Queue") \
    C(color, INT_OR_NULL, PLAIN, "Colour of a label") \
    C(textId, INT_OR_NULL, STRING, "Text of a label, in StringIds")

#define VULKAN_DEBUG_API_COLUMNS(C) \
    GRAPHICS_SPAN_COLUMNS(C) \
    C(contextId, INT_OR_NULL, EXTERNAL_ID, "Queue or command buffer") \
    C(color, INT_OR_NULL, PLAIN, "Colour") \
    C(textId, INT_OR_NULL, STRING, "Text, in StringIds")

#define PIPELINE_FEEDBACK_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the row") \
    C(duration, INT_OR_NULL, PLAIN, "Time taken") \
    C(flags, INT_OR_NULL, PLAIN, "1 valid, 2 cache hit, 4 sped up by a base pipeline")

#define VULKAN_PIPELINE_CREATION_EVENTS_COLUMNS(C) \
    PIPELINE_FEEDBACK_COLUMNS(C) \
    C(traceEventId, INT_OR_NULL, ROW_IN(VULKAN_API), "Row of VULKAN_API")

#define VULKAN_PIPELINE_STAGE_EVENTS_COLUMNS(C) \
    PIPELINE_FEEDBACK_COLUMNS(C) \
    C(creationEventId, INT_OR_NULL, ROW_IN(VULKAN_PIPELINE_CREATION_EVENTS), "Row of VULKAN_PIPELINE_CREATION_EVENTS")

#define DX12_SPAN_COLUMNS(C) \
    GRAPHICS_SPAN_COLUMNS(C) \
    C(shortContextId, INT_OR_NULL, EXTERNAL_ID, "Queue or command list, as a small number") \
    C(longContextId, INT_OR_NULL, EXTERNAL_ID, "The same, as its address") \
    C(frameId, INT_OR_NULL, EXTERNAL_ID, "Frame, from 1") \
    C(color, INT_OR_NULL, PLAIN, "Colour of a marker") \
    C(textId, INT_OR_NULL, STRING, "Text of a marker, in StringIds") \
    C(commandListType, INT_OR_NULL, PLAIN, "A D3D12_COMMAND_LIST_TYPE value") \
    C(objectName, TEXT_OR_NULL, PLAIN, "Name that the program gave the object")

#define DX12_API_COLUMNS(C) \
    C(id, KEY, KEY, "Number of the call") \
    DX12_SPAN_COLUMNS(C)

#define DX12_WORKLOAD_COLUMNS(C) \
    DX12_SPAN_COLUMNS(C) \
    C(gpu, INT_OR_NULL, PLAIN, "GPU")

#define D3D12_PIX_DEBUG_API_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(globalTid, INT_OR_NULL, THREAD, "Thread") \
    C(correlationId, INT_OR_NULL, EXTERNAL_ID, "First id that ties a marker to its GPU work") \
    C(endCorrelationId, INT_OR_NULL, EXTERNAL_ID, "Last such id") \
    C(nameId, INT, STRING, "Function, in StringIds") \
    C(shortContextId, INT_OR_NULL, EXTERNAL_ID, "Queue or command list, as a small number") \
    C(frameId, INT_OR_NULL, EXTERNAL_ID, "Frame, from 1") \
    C(color, INT_OR_NULL, PLAIN, "Colour") \
    C(textId, INT_OR_NULL, STRING, "Text, in StringIds") \
    C(commandListType, INT_OR_NULL, PLAIN, "A D3D12_COMMAND_LIST_TYPE value") \
    C(objectName, TEXT_OR_NULL, PLAIN, "Name that the program gave the object") \
    C(longContextId, INT_OR_NULL, EXTERNAL_ID, "Queue or command list, as its address")

#define GRAPHICS_API_COLUMN(C) \
    C(eventClass, INT, PLAIN, "The class of the API's calls: 2 OpenGL, 41 Direct3D 12, 53 Vulkan")

#define WEFT_PRESENTS_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    GRAPHICS_API_COLUMN(C) \
    C(globalTid, INT, THREAD, "Thread") \
    C(surfaceId, INT_OR_NULL, EXTERNAL_ID, "Any number that tells the process's windows apart")

#define WEFT_GRAPHICS_QUEUES_COLUMNS(C) \
    GRAPHICS_API_COLUMN(C) \
    C(globalPid, INT, PROCESS, "Process") \
    C(contextId, INT, EXTERNAL_ID, "The contextId or shortContextId of its workloads") \
    C(gpu, INT_OR_NULL, PLAIN, "GPU") \
    C(nameId, INT_OR_NULL, STRING, "What the program calls it, or else its kind, in StringIds") \
    C(deviceNameId, INT_OR_NULL, STRING, "What the driver calls the GPU, in StringIds")

#define FECS_EVENTS_COLUMNS(C) \
    C(tag, INT, PLAIN, "8 when a context starts, 7 when it ends") \
    C(vmId, INT, VM_ID, "Host") \
    C(seqNo, INT, PLAIN, "Running number; a gap means lost events. weft writes 0") \
    C(contextId, INT, EXTERNAL_ID, "Context") \
    C(timestamp, INT, TIME, "Time") \
    C(globalPid, INT_OR_NULL, PROCESS, "Process") \
    C(gpuId, INT_OR_NULL, EXTERNAL_ID, "GPU")

#define SLI_SPAN_COLUMNS(C) \
    THREAD_SPAN_COLUMNS(C) \
    C(gpu, INT_OR_NULL, PLAIN, "GPU")

#define SLI_QUERIES_COLUMNS(C) \
    SLI_SPAN_COLUMNS(C) \
    C(frameId, INT_OR_NULL, EXTERNAL_ID, "Frame, from 1") \
    C(occQueryIssued, INT_OR_NULL, PLAIN, "Occlusion queries started") \
    C(occQueryAsked, INT_OR_NULL, PLAIN, "Occlusion queries read") \
    C(eventQueryIssued, INT_OR_NULL, PLAIN, "Event queries started") \
    C(eventQueryAsked, INT_OR_NULL, PLAIN, "Event queries read") \
    C(numberOfTransferEvents, INT_OR_NULL, PLAIN, "Transfers") \
    C(amountOfTransferredData, INT_OR_NULL, PLAIN, "Their total size")

#define SLI_P2P_COLUMNS(C) \
    SLI_SPAN_COLUMNS(C) \
    C(frameId, INT_OR_NULL, EXTERNAL_ID, "Frame, from 1") \
    C(transferSkipped, INT, PLAIN, "Transfers left out") \
    C(srcGpu, INT, PLAIN, "Source GPU") \
    C(dstGpu, INT, PLAIN, "Destination GPU") \
    C(numSubresources, INT, PLAIN, "Parts of the resource to move") \
    C(resourceSize, INT, PLAIN, "Size of the resource") \
    C(subresourceIdx, INT, PLAIN, "Which part this is") \
    C(smplWidth, INT_OR_NULL, PLAIN, "Its width in samples") \
    C(smplHeight, INT_OR_NULL, PLAIN, "Its height in samples") \
    C(smplDepth, INT_OR_NULL, PLAIN, "Its depth in samples") \
    C(bytesPerElement, INT_OR_NULL, PLAIN, "Size of an element") \
    C(dxgiFormat, INT_OR_NULL, PLAIN, "A DXGI_FORMAT value") \
    C(logSurfaceNames, TEXT_OR_NULL, PLAIN, "Surface") \
    C(transferInfo, INT_OR_NULL, ENUM_IN(ENUM_SLI_TRANSER), "ENUM_SLI_TRANSER") \
    C(isEarlyPushManagedByNVAPI, INT_OR_NULL, PLAIN, "1 if NVAPI runs the early push") \
    C(useAsyncP2PForResolve, INT_OR_NULL, PLAIN, "1 if resolving copies asynchronously") \
    C(transferFuncName, TEXT_OR_NULL, PLAIN, "Tells asynchronous from synchronous") \
    C(regimeName, TEXT_OR_NULL, PLAIN, "Scope that the program put the resource in") \
    C(debugName, TEXT_OR_NULL, PLAIN, "Name that the program gave the resource") \
    C(bindType, TEXT_OR_NULL, PLAIN, "How it is bound")

#define SLI_STATS_COLUMNS(C) \
    SLI_SPAN_COLUMNS(C) \
    C(countComplexFrames, INT, PLAIN, "Complex frames") \
    C(countStats, INT, PLAIN, "Frames measured so far") \
    C(totalInactiveTime, INT, PLAIN, "Idle time, in microseconds") \
    C(minPBSize, INT, PLAIN, "Smallest push buffer") \
    C(maxPBSize, INT, PLAIN, "Largest push buffer") \
    C(totalPBSize, INT, PLAIN, "All push buffers together")
/* clang-format on */
