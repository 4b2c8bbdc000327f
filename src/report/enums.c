#include "report/enums.h"

#include <string.h>

/* Names and labels are those that readers of the schema match on. */

static const EnumValue event_classes[] = {
    {0, "TRACE_PROCESS_EVENT_CUDA_RUNTIME", "CUDA runtime"},
    {1, "TRACE_PROCESS_EVENT_CUDA_DRIVER", "CUDA driver"},
    {2, "TRACE_PROCESS_EVENT_GL", "GL"},
    {5, "TRACE_PROCESS_EVENT_GL_WORKLOAD", "GL workload"},
    {27, "TRACE_PROCESS_EVENT_OS_RUNTIME", "OSRT runtime"},
    {28, "TRACE_PROCESS_EVENT_CUDNN", "cuDNN"},
    {29, "TRACE_PROCESS_EVENT_CUBLAS", "cuBLAS"},
    {31, "TRACE_PROCESS_EVENT_OS_RUNTIME_START", "OSRT start"},
    {32, "TRACE_PROCESS_EVENT_OS_RUNTIME_FINISH", "OSRT finish"},
    {41, "TRACE_PROCESS_EVENT_DX12_API", "DX12 API"},
    {42, "TRACE_PROCESS_EVENT_DX12_WORKLOAD", "DX12 workload"},
    {53, "TRACE_PROCESS_EVENT_VULKAN_API", "Vulkan API"},
    {54, "TRACE_PROCESS_EVENT_VULKAN_WORKLOAD", "Vulkan workload"},
    {62, "TRACE_PROCESS_EVENT_SLI", "SLI"},
    {65, "TRACE_PROCESS_EVENT_DX12_DEBUG_API", "DX12 debug API"},
    {66, "TRACE_PROCESS_EVENT_VULKAN_DEBUG_API", "Vulkan debug API"},
    {77, "TRACE_PROCESS_EVENT_CUDA_GRAPH_NODE_CREATION", "CUDA graph node creation"},
    {78, "TRACE_PROCESS_EVENT_OPENMP", "OpenMP"},
    {94, "TRACE_PROCESS_EVENT_CUDA_GRAPHEXEC_CREATION", "CUDA graph exec creation"},
    {95, "TRACE_PROCESS_EVENT_CUDA_GRAPH_CREATION", "CUDA graph creation"},
    {96, "TRACE_PROCESS_EVENT_CUDA_GRAPH_CLONE", "CUDA graph clone"},
    {103, "TRACE_PROCESS_EVENT_CUDA_OVERHEAD", "CUDA overhead"},
};

static const EnumValue event_types[] = {
    {33, "NvtxCategory", "NvtxCategory"},
    {34, "NvtxMark", "NvtxMark"},
    {39, "NvtxThread", "NvtxThread"},
    {59, "NvtxPushPopRange", "NvtxPushPopRange"},
    {60, "NvtxStartEndRange", "NvtxStartEndRange"},
    {75, "NvtxDomainCreate", "NvtxDomainCreate"},
    {76, "NvtxDomainDestroy", "NvtxDomainDestroy"},
};

static const EnumValue thread_states[] = {
    {0, "Unknown", "Unknown"},
    {1, "Running", "Running"},
    {2, "Interruptible", "Interruptible"},
    {3, "Uninterruptible", "Uninterruptible"},
    {4, "Stopped", "Stopped"},
    {5, "Terminated", "Terminated"},
    {6, "Unscheduled", "Unscheduled"},
    {7, "Waiting", "Waiting"},
    {8, "OSRuntime", "OS runtime"},
    {9, "Initialized", "Initialized"},
    {10, "Transition", "Transition"},
};

static const EnumValue unwind_methods[] = {
    {0, "Unknown", "Unknown"},
    {1, "FramePointer", "Frame pointer"},
    {2, "UnwindTable", "Unwind table"},
    {3, "LR_FramePointer", "LR frame pointer"},
    {4, "LR_UnwindTable", "LR unwind table"},
    {5, "KernelContext", "Kernel context"},
    {6, "DWARF_EH", "DWARF EH"},
    {7, "DWARF_DF", "DWARF DF"},
    {8, "LBR", "LBR"},
    {1000, "Undefined", "Undefined"},
};

static const EnumValue file_access_types[] = {
    {FILE_ACCESS_OPEN, "Open", "OSRT Open File Action"},
    {FILE_ACCESS_CLOSE, "Close", "OSRT Close File Action"},
    {FILE_ACCESS_READ, "Read", "OSRT Read from File Action"},
    {FILE_ACCESS_WRITE, "Write", "OSRT Write to File Action"},
    {5, "MultiAction", "OSRT Multi Action File Action"},
    {FILE_ACCESS_METADATA, "Metadata", "OSRT Metadata File Action"},
};

static const EnumValue severities[] = {
    {0, "UnknownLevel", "Unknown"}, {1, "Info", "Info"},       {2, "Warning", "Warning"},
    {3, "Error", "Error"},          {4, "Verbose", "Verbose"},
};

static const EnumValue diagnostic_sources[] = {
    {0, "UnknownSource", "Unknown source"},
    {1, "Injection", "Injection"},
    {2, "Daemon", "Daemon"},
    {3, "Analysis", "Analysis"},
};

static const EnumValue diagnostic_clocks[] = {
    {0, "UnknownTimestamp", "Unknown timestamp"},
    {1, "TargetTimestamp", "Target timestamp"},
    {2, "HostTimestamp", "Host timestamp"},
};

static const EnumValue copy_kinds[] = {
    {0, "CUDA_MEMCPY_KIND_UNKNOWN", "Unknown"},
    {1, "CUDA_MEMCPY_KIND_HTOD", "Host-to-Device"},
    {2, "CUDA_MEMCPY_KIND_DTOH", "Device-to-Host"},
    {3, "CUDA_MEMCPY_KIND_HTOA", "Host-to-Array"},
    {4, "CUDA_MEMCPY_KIND_ATOH", "Array-to-Host"},
    {5, "CUDA_MEMCPY_KIND_ATOA", "Array-to-Array"},
    {6, "CUDA_MEMCPY_KIND_ATOD", "Array-to-Device"},
    {7, "CUDA_MEMCPY_KIND_DTOA", "Device-to-Array"},
    {8, "CUDA_MEMCPY_KIND_DTOD", "Device-to-Device"},
    {9, "CUDA_MEMCPY_KIND_HTOH", "Host-to-Host"},
    {10, "CUDA_MEMCPY_KIND_PTOP", "Peer-to-Peer"},
    {11, "CUDA_MEMCPY_KIND_UVM_HTOD", "Unified Host-to-Device"},
    {12, "CUDA_MEMCPY_KIND_UVM_DTOH", "Unified Device-to-Host"},
    {13, "CUDA_MEMCPY_KIND_UVM_DTOD", "Unified Device-to-Device"},
};

static const EnumValue memory_kinds[] = {
    {0, "CUDA_MEMOPR_MEMORY_KIND_PAGEABLE", "Pageable"},
    {1, "CUDA_MEMOPR_MEMORY_KIND_PINNED", "Pinned"},
    {2, "CUDA_MEMOPR_MEMORY_KIND_DEVICE", "Device"},
    {3, "CUDA_MEMOPR_MEMORY_KIND_ARRAY", "Array"},
    {4, "CUDA_MEMOPR_MEMORY_KIND_MANAGED", "Managed"},
    {5, "CUDA_MEMOPR_MEMORY_KIND_DEVICE_STATIC", "Device Static"},
    {6, "CUDA_MEMOPR_MEMORY_KIND_MANAGED_STATIC", "Managed Static"},
    {7, "CUDA_MEMOPR_MEMORY_KIND_UNKNOWN", "Unknown"},
};

static const EnumValue launch_types[] = {
    {0, "CUDA_KERNEL_LAUNCH_TYPE_UNKNOWN", "Unknown"},
    {1, "CUDA_KERNEL_LAUNCH_TYPE_REGULAR", "Regular"},
    {2, "CUDA_KERNEL_LAUNCH_TYPE_COOPERATIVE_SINGLE_DEVICE", "Coop Single Device"},
    {3, "CUDA_KERNEL_LAUNCH_TYPE_COOPERATIVE_MULTI_DEVICE", "Coop Multi Device"},
};

static const EnumValue sync_types[] = {
    {0, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_UNKNOWN", "Unknown"},
    {1, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_EVENT_SYNCHRONIZE", "Event sync"},
    {2, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_WAIT_EVENT", "Stream wait sync"},
    {3, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_STREAM_SYNCHRONIZE", "Stream sync"},
    {4, "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE", "Context sync"},
};

static const EnumValue memory_operations[] = {
    {0, "CUDA_DEV_MEM_EVENT_OPR_ALLOCATION", "Allocation"},
    {1, "CUDA_DEV_MEM_EVENT_OPR_DEALLOCATION", "Deallocation"},
};

static const EnumValue migration_causes[] = {
    {0, "CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_UNKNOWN", "Unknown"},
    {1, "CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_USER", "User prefetch"},
    {2, "CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE", "Page fault"},
    {3, "CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_PREFETCH", "Speculative prefetch"},
    {4, "CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_EVICTION", "Eviction"},
    {5, "CUDA_UNIFIED_MEMORY_MIGRATION_CAUSE_ACCESS_COUNTERS", "Access counters"},
};

static const EnumValue fault_accesses[] = {
    {0, "CUDA_UNIFIED_MEMORY_ACCESS_TYPE_UNKNOWN", "Unknown"},
    {1, "CUDA_UNIFIED_MEMORY_ACCESS_TYPE_READ", "Read"},
    {2, "CUDA_UNIFIED_MEMORY_ACCESS_TYPE_WRITE", "Write"},
    {3, "CUDA_UNIFIED_MEMORY_ACCESS_TYPE_ATOMIC", "Atomic"},
    {4, "CUDA_UNIFIED_MEMORY_ACCESS_TYPE_PREFETCH", "Prefetch"},
};

static const EnumValue stream_types[] = {
    {0, "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_UNKNOWN", "Unknown stream type"},
    {1, "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT", "Default stream"},
    {2, "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING", "Non-blocking stream"},
    {3, "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NULL", "Null stream"},
};

static const EnumValue cuda_overheads[] = {
    {0, "OVERHEAD_UNDEFINED", "Undefined"},
    {1, "OVERHEAD_UNKNOWN", "Unknown"},
    {2, "OVERHEAD_DRIVER_COMPILER", "Driver JIT compiler (CUDA)"},
    {3, "OVERHEAD_CUPTI_BUFFER_FLUSH", "Buffer flush (Profiler)"},
    {4, "OVERHEAD_CUPTI_INSTRUMENTATION", "Instrumentation (Profiler)"},
    {5, "OVERHEAD_CUPTI_RESOURCE", "Resource creation/destruction (Profiler)"},
    {6, "OVERHEAD_RUNTIME_TRIGGERED_MODULE_LOADING", "Runtime module loading (CUDA)"},
    {7, "OVERHEAD_LAZY_FUNCTION_LOADING", "Lazy function loading (CUDA)"},
    {8, "OVERHEAD_COMMAND_BUFFER_FULL", "Command buffer full (CUDA)"},
};

static const EnumValue openmp_threads[] = {
    {1, "ompt_thread_initial", "Initial"},
    {2, "ompt_thread_worker", "Worker"},
    {3, "ompt_thread_other", "Internal"},
    {4, "ompt_thread_unknown", "Unknown"},
};

static const EnumValue openmp_dispatches[] = {
    {1, "ompt_dispatch_iteration", "Iteration"},
    {2, "ompt_dispatch_section", "Section"},
};

static const EnumValue openmp_sync_regions[] = {
    {1, "ompt_sync_region_barrier", "Barrier"},
    {2, "ompt_sync_region_barrier_implicit", "Implicit barrier"},
    {3, "ompt_sync_region_barrier_explicit", "Explicit barrier"},
    {4, "ompt_sync_region_barrier_implementation", "Implementation barrier"},
    {5, "ompt_sync_region_taskwait", "Task wait"},
    {6, "ompt_sync_region_taskgroup", "Task group"},
    {7, "ompt_sync_region_reduction", "Reduction"},
};

static const EnumValue openmp_work[] = {
    {1, "ompt_work_loop", "Loop region"},
    {2, "ompt_work_sections", "Sections region"},
    {3, "ompt_work_single_executor", "Single region executor"},
    {4, "ompt_work_single_other", "Single region waiting"},
    {5, "ompt_work_workshare", "Workshare region"},
    {6, "ompt_work_distribute", "Distribute region"},
    {7, "ompt_work_taskloop", "Task loop region"},
};

static const EnumValue openmp_mutexes[] = {
    {1, "ompt_mutex_lock", "Wait for lock"},
    {2, "ompt_mutex_test_lock", "Testing lock"},
    {3, "ompt_mutex_nest_lock", "Wait for nested lock"},
    {4, "ompt_mutex_test_nest_lock", "Testing nested lock"},
    {5, "ompt_mutex_critical", "Wait for critical section entry"},
    {6, "ompt_mutex_atomic", "Wait for atomic region entry"},
    {7, "ompt_mutex_ordered", "Wait for ordered region entry"},
};

static const EnumValue openmp_task_flags[] = {
    {1, "ompt_task_initial", "Initial"},
    {2, "ompt_task_implicit", "Implicit"},
    {4, "ompt_task_explicit", "Explicit"},
    {8, "ompt_task_target", "Target"},
};

static const EnumValue openmp_task_statuses[] = {
    {1, "ompt_task_complete", "Completed"},
    {2, "ompt_task_yield", "Yielded"},
    {3, "ompt_task_cancel", "Cancelled"},
    {4, "ompt_task_detach", "Detached"},
    {5, "ompt_task_early_fulfill", "Early fulfilled"},
    {6, "ompt_task_late_fulfill", "Late fulfilled"},
    {7, "ompt_task_switch", "Switched Out"},
};

static const EnumValue sli_transfers[] = {
    {0, "P2P_SKIPPED", "Skipped"},         {1, "P2P_EARLY_PUSH", "Early push"},
    {2, "P2P_PUSH_FAILED", "Push failed"}, {3, "P2P_2WAY_OR_PULL", "2way or pull"},
    {4, "P2P_PRESENT", "Present"},         {5, "P2P_DX12_INIT_PUSH_ON_WRITE", "DX12 push on write"},
};

#define VALUES(array) array, G_N_ELEMENTS(array)
const EnumTable enum_tables[] = {
    {"ENUM_NSYS_EVENT_CLASS", VALUES(event_classes)},
    {"ENUM_NSYS_EVENT_TYPE", VALUES(event_types)},
    {"ENUM_SAMPLING_THREAD_STATE", VALUES(thread_states)},
    {"ENUM_STACK_UNWIND_METHOD", VALUES(unwind_methods)},
    {"ENUM_OSRT_FILE_ACCESS_EVENT_TYPE", VALUES(file_access_types)},
    {"ENUM_DIAGNOSTIC_SEVERITY_LEVEL", VALUES(severities)},
    {"ENUM_DIAGNOSTIC_SOURCE_TYPE", VALUES(diagnostic_sources)},
    {"ENUM_DIAGNOSTIC_TIMESTAMP_SOURCE", VALUES(diagnostic_clocks)},
    {"ENUM_CUDA_MEMCPY_OPER", VALUES(copy_kinds)},
    {"ENUM_CUDA_MEM_KIND", VALUES(memory_kinds)},
    {"ENUM_CUDA_KERNEL_LAUNCH_TYPE", VALUES(launch_types)},
    {"ENUM_CUPTI_SYNC_TYPE", VALUES(sync_types)},
    {"ENUM_CUDA_DEV_MEM_EVENT_OPER", VALUES(memory_operations)},
    {"ENUM_CUDA_UNIF_MEM_MIGRATION", VALUES(migration_causes)},
    {"ENUM_CUDA_UNIF_MEM_ACCESS_TYPE", VALUES(fault_accesses)},
    {"ENUM_CUPTI_STREAM_TYPE", VALUES(stream_types)},
    {"ENUM_CUPTI_OVERHEAD_TYPE", VALUES(cuda_overheads)},
    {"ENUM_OPENMP_THREAD", VALUES(openmp_threads)},
    {"ENUM_OPENMP_DISPATCH", VALUES(openmp_dispatches)},
    {"ENUM_OPENMP_SYNC_REGION", VALUES(openmp_sync_regions)},
    {"ENUM_OPENMP_WORK", VALUES(openmp_work)},
    {"ENUM_OPENMP_MUTEX", VALUES(openmp_mutexes)},
    {"ENUM_OPENMP_TASK_FLAG", VALUES(openmp_task_flags)},
    {"ENUM_OPENMP_TASK_STATUS", VALUES(openmp_task_statuses)},
    {"ENUM_SLI_TRANSER", VALUES(sli_transfers)},
    {0},
};

const char *enum_label(const char *table_name, gint64 id)
{
    for (const EnumTable *table = enum_tables; table->name; table++) {
        if (strcmp(table->name, table_name) != 0)
            continue;
        for (size_t i = 0; i < table->value_count; i++) {
            if (table->values[i].id == id)
                return table->values[i].label;
        }
    }
    return NULL;
}
