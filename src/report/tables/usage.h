/* Memory, page faults and I/O over time, and the limits of the program's cgroups. */
#pragma once

/* clang-format off */
#define USAGE_TABLES(T) \
    T(WEFT_PROCESS_USAGE, "Readings of a process's memory, page faults and I/O; a count is NULL until it has had a notable amount, and where it is not known") \
    T(WEFT_CGROUP_MEMORY, "Readings of a cgroup that has a memory limit") \
    T(WEFT_CGROUP_CPU, "How much a cgroup was throttled by its CPU quota") \
    T(WEFT_OOM_KILLS, "Processes that the OOM killer ended")

#define WEFT_PROCESS_USAGE_COLUMNS(C) \
    C(start, INT, TIME, "Time of the reading") \
    C(globalPid, INT, PROCESS, "Process") \
    C(residentBytes, INT, PLAIN, "Resident memory; 0 in the row that marks its end") \
    C(swappedBytes, INT_OR_NULL, PLAIN, "Memory in swap, once it has had any") \
    C(since, INT_OR_NULL, TIME, "The counts that follow are from this time to start") \
    C(minorFaults, INT_OR_NULL, PLAIN, "Page faults that read nothing from storage") \
    C(majorFaults, INT_OR_NULL, PLAIN, "Page faults that waited for storage or swap") \
    C(readBytes, INT_OR_NULL, PLAIN, "Bytes that read and its like returned, also from the page cache and from pipes") \
    C(writtenBytes, INT_OR_NULL, PLAIN, "Bytes that write and its like took") \
    C(storageReadBytes, INT_OR_NULL, PLAIN, "Bytes that were fetched from a block device for it") \
    C(storageWrittenBytes, INT_OR_NULL, PLAIN, "Bytes that it made dirty, to be written to one") \
    C(cgroupPid, INT_OR_NULL, PROCESS, "The globalPid of its cgroup's rows, if that has a limit")

#define CGROUP_COLUMNS(C) \
    C(globalPid, INT, PROCESS, "The first process that was seen in the cgroup") \
    C(pathId, INT, STRING, "Folder of the cgroup that sets the limit, in StringIds")

#define WEFT_CGROUP_MEMORY_COLUMNS(C) \
    C(start, INT, TIME, "Time of the reading") \
    CGROUP_COLUMNS(C) \
    C(usedBytes, INT, PLAIN, "Memory charged to it, with its page cache") \
    C(limitBytes, INT, PLAIN, "The lowest of its limits") \
    C(limitHits, INT, PLAIN, "How often it met a limit since the reading before")

#define WEFT_CGROUP_CPU_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    CGROUP_COLUMNS(C) \
    C(quota, REAL_OR_NULL, PLAIN, "The quota, in CPUs") \
    C(periods, INT, PLAIN, "Periods of the quota that ended") \
    C(throttledPeriods, INT, PLAIN, "Those in which it ran out") \
    C(throttledTime, INT, PLAIN, "Nanoseconds for which it was throttled, added up over CPUs")

#define WEFT_OOM_KILLS_COLUMNS(C) \
    C(start, INT, TIME, "When the process ended") \
    C(globalPid, INT, PROCESS, "Process") \
    C(residentBytes, INT_OR_NULL, PLAIN, "Its resident memory when last read") \
    C(limitBytes, INT_OR_NULL, PLAIN, "Its cgroup's memory limit") \
    C(isInferred, INT, PLAIN, "0 if its own cgroup counted a kill and it ended by SIGKILL; 1 if only one of those is known")
/* clang-format on */
