#include "report/read/needed_columns.h"

#include <string.h>

#include "report/read/database.h"

/* Earlier exports state no version, and differ too much to expect more than the essentials. */
#define OLDEST_KNOWN_VERSION SCHEMA_VERSION(2, 9)

enum {
    LONGEST_NAME = 64,
};

#define SPAN "start! end! "
#define CALL SPAN "globalTid nameId "
#define ON_STREAM SPAN "deviceId contextId streamId correlationId globalPid greenContextId@3.11 "
#define CALLCHAIN "id! symbol! stackDepth! module unresolved originalIP "
#define CPU_CALLCHAIN CALLCHAIN "kernelMode specialEntry unwindMethod"
#define GRAPHICS_CALL CALL "eventClass correlationId endCorrelationId "
#define MPI_CALL "start! end globalTid textId"
#define OPENMP(kind, columns) \
    { \
        "OPENMP_EVENT_KIND_" kind, CALL columns \
    }
#define NAME_AND_VALUE "name! value!"

/*
 * NAME! is essential. NAME@VERSION is expected only of Nsight's exports, from that schema version
 * on. Any other must be in every report of weft's, so a column that is added later is not listed.
 */
static const struct {
    const char *table, *columns;
} needed[] = {
    {"StringIds", "id! value!"},
    {"META_DATA_EXPORT", NAME_AND_VALUE},
    {"META_DATA_CAPTURE", NAME_AND_VALUE},
    {"ANALYSIS_DETAILS", "duration! startTime"},
    {"TARGET_INFO_SESSION_START_TIME", "utcEpochNs"},
    {"TARGET_INFO_SYSTEM_ENV", "name@2.9 value@2.9"},
    {"ThreadNames", "globalTid! nameId! priority"},
    {"PROCESSES", "globalPid! name!"},
    {"ProcessStreams", "globalPid filenameId contentId"},
    {"DIAGNOSTIC_EVENT", "timestamp severity source globalPid text"},
    {"PROFILER_OVERHEAD", CALL},
    {"GENERIC_EVENTS", "timestamp! typeId"},
    {"ETW_EVENTS", "globalTid"},

    {"COMPOSITE_EVENTS", "start! id globalTid cpuCycles"},
    {"SAMPLING_CALLCHAINS", CPU_CALLCHAIN},
    {"SCHED_EVENTS", "start! isSchedIn! globalTid cpu threadState@3.13"},
    {"OSRT_API", CALL "eventClass returnValue nestingLevel callchainId"},
    {"OSRT_CALLCHAINS", CPU_CALLCHAIN},
    {"OSRT_FILE_ACCESS_EVENTS",
     "startedAt! endedAt! apiCallId@2.9 fileAccessId@2.9 bytesProcessed@2.9"},
    {"OSRT_FILE_ACCESS_DESCRIPTORS", "fileAccessId! filePath!"},
    {"NVTX_EVENTS", SPAN "eventType! globalTid endGlobalTid domainId text textId category color"},
    {"WEFT_THREADS", SPAN "globalTid! runningTime runnableTime"},
    {"WEFT_WAITS", "start! globalTid! kind object stackId holderTid"},
    {"WEFT_WAKES", "start! globalTid! kind object stackId"},
    {"WEFT_PAGE_FAULTS", SPAN "globalTid! minorFaults majorFaults"},
    {"WEFT_PROCESS_USAGE",
     "start! globalPid! residentBytes swappedBytes since minorFaults majorFaults readBytes "
     "writtenBytes storageReadBytes storageWrittenBytes cgroupPid"},
    {"WEFT_CGROUP_MEMORY", "start! globalPid! pathId usedBytes limitBytes limitHits"},
    {"WEFT_CGROUP_CPU", SPAN "globalPid! pathId quota periods throttledPeriods throttledTime"},
    {"WEFT_OOM_KILLS", "start! globalPid! residentBytes limitBytes isInferred"},
    {"WEFT_SAMPLES", "id! stackId! weight"},
    {"WEFT_HEAP_CHANGES", "start! globalTid! stackId allocatedBytes allocations heldBytes "
                          "heldBlocks processBytes shortLived faultedBytes ending"},
    {"WEFT_STACKS", "id! firstFrame! depth!"},
    {"WEFT_STACK_FRAMES", "id! frameId!"},
    {"WEFT_FRAMES", "id! symbol! module kernelMode unresolved specialEntry"},
    {"WEFT_COUNTER_READINGS", SPAN "globalPid nameId count enabledTime runningTime"},
    {"WEFT_COUNTER_METRICS", SPAN "globalPid laneId value unitId"},

    {"CUPTI_ACTIVITY_KIND_RUNTIME", CALL "eventClass correlationId returnValue callchainId"},
    {"CUDA_CALLCHAINS", CALLCHAIN},
    {"CUPTI_ACTIVITY_KIND_KERNEL",
     ON_STREAM "demangledName shortName mangledName registersPerThread gridX gridY gridZ blockX "
               "blockY blockZ staticSharedMemory dynamicSharedMemory"},
    {"CUPTI_ACTIVITY_KIND_MEMCPY", ON_STREAM "bytes copyKind srcKind dstKind virtualAddress"},
    {"CUPTI_ACTIVITY_KIND_MEMSET", ON_STREAM "bytes memKind"},
    {"CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", ON_STREAM "syncType"},
    {"CUPTI_ACTIVITY_KIND_GRAPH_TRACE", ON_STREAM "graphId"},
    {"CUPTI_ACTIVITY_KIND_CUDA_EVENT",
     "timestamp@3.24 deviceId@2.9 streamId@2.9 correlationId@2.9 globalPid@2.9"},
    {"CUPTI_ACTIVITY_KIND_OVERHEAD", CALL},
    {"CUDA_GRAPH_EVENTS", CALL},
    {"CUDA_GPU_MEMORY_USAGE_EVENTS", "start! globalPid deviceId bytes memoryOperationType"},
    {"CUDA_UM_CPU_PAGE_FAULT_EVENTS", "start! globalPid address CpuInstruction"},
    {"CUDA_UM_GPU_PAGE_FAULT_EVENTS", SPAN "globalPid deviceId address numberOfPageFaults"},
    {"TARGET_INFO_GPU", "id name cuDevice"},
    {"TARGET_INFO_CUDA_DEVICE", "gpuId cudaId pid"},
    {"CUBLAS_EVENTS", CALL},
    {"CUDNN_EVENTS", CALL},
    {"WEFT_NCCL_EVENTS", CALL "bytes"},

    OPENMP("THREAD", ""),
    OPENMP("PARALLEL", "parallelId correlationId"),
    OPENMP("SYNC_REGION", "kind"),
    OPENMP("SYNC_REGION_WAIT", "parallelId kind"),
    OPENMP("TASK", "parallelId taskId"),
    OPENMP("MASTER", ""),
    OPENMP("REDUCTION", ""),
    OPENMP("TASK_CREATE", ""),
    OPENMP("TASK_SCHEDULE", "nextTaskId"),
    OPENMP("CANCEL", ""),
    OPENMP("MUTEX_WAIT", "waitId taskId"),
    OPENMP("CRITICAL_SECTION", "waitId"),
    OPENMP("MUTEX_RELEASED", "waitId"),
    OPENMP("LOCK_INIT", ""),
    OPENMP("LOCK_DESTROY", ""),
    OPENMP("WORKSHARE", ""),
    OPENMP("DISPATCH", ""),
    OPENMP("FLUSH", ""),

    {"MPI_RANKS", "globalTid! rank!"},
    {"MPI_P2P_EVENTS", MPI_CALL " tag remoteRank size"},
    {"MPI_COLLECTIVES_EVENTS", MPI_CALL " rootRank size"},
    {"MPI_START_WAIT_EVENTS", MPI_CALL},
    {"MPI_OTHER_EVENTS", MPI_CALL},

    {"OPENGL_API", GRAPHICS_CALL "frameId contextId"},
    {"OPENGL_WORKLOAD", GRAPHICS_CALL "frameId contextId gpu endNameId@2.9"},
    {"KHR_DEBUG_EVENTS", "start! end eventClass textId globalTid"},
    {"VULKAN_API", GRAPHICS_CALL "contextId"},
    {"VULKAN_WORKLOAD", GRAPHICS_CALL "contextId gpu textId"},
    {"VULKAN_DEBUG_API", CALL "textId"},
    {"DX12_API", GRAPHICS_CALL "textId"},
    {"DX12_WORKLOAD", GRAPHICS_CALL "shortContextId gpu textId"},
    {"D3D12_PIX_DEBUG_API", CALL "textId"},
    {"WEFT_PRESENTS", SPAN "globalTid eventClass"},
    {"GPU_METRICS", "timestamp! typeId metricId! value!"},
    {"FECS_EVENTS", "timestamp! tag contextId globalPid gpuId"},
};

/* `mark` is what follows a column's name in the list. */
static gboolean is_expected(const char *mark, int schema_version, gboolean is_from_weft)
{
    if (*mark != '@')
        return *mark == '!' || is_from_weft || schema_version >= OLDEST_KNOWN_VERSION;
    char *point;
    long major = strtol(mark + 1, &point, 10);
    return schema_version >= SCHEMA_VERSION(major, strtol(point + 1, NULL, 10));
}

Array *find_missing_columns(Report *report, sqlite3 *connection, int schema_version,
                            gboolean is_from_weft)
{
    Array *missing = array_new(sizeof(MissingColumn));
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++) {
        const char *table = report_table_name(report, needed[i].table);
        /* Every file pays for this, and a TableShape costs far more than SQLite's own look-up. */
        gboolean is_view = table && !has_stored_column(connection, table, NULL);
        if (!table || (is_view && is_from_weft))
            continue;
        for (const char *word = needed[i].columns; *word; word += strspn(word, " ")) {
            char name[LONGEST_NAME];
            size_t length = strcspn(word, "!@ ");
            g_strlcpy(name, word, MIN(length + 1, sizeof name));
            const char *mark = word + length;
            word += strcspn(word, " ");
            if (!is_expected(mark, schema_version, is_from_weft) ||
                (is_view ? report_has_column(report, table, name)
                         : has_stored_column(connection, table, name)) ||
                !report_has_rows(report, table))
                continue;
            MissingColumn column = {table, report_intern(report, name), *mark == '!'};
            array_add(missing, column);
        }
    }
    return missing;
}
