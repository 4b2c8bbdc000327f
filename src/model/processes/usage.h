/*
 * A process's memory over time, its cgroup's limits, and the OOM killer. `global_id` is its
 * globalPid, or the globalTid of any of its threads. Lists are in order of time, and never NULL.
 */
#pragma once

#include "report/read/reader.h"

typedef struct {
    gint64 time;
    gint64 resident, swapped;
} MemoryReading;

const Array *report_memory_readings(Report *report, gint64 global_id);
/* The globalPids that have any. */
const Array *report_processes_with_readings(Report *report);

typedef struct {
    gint64 time;
    gint64 used, limit;
    gint64 hits; /* of the limit, since the reading before */
} CgroupMemory;

const Array *report_cgroup_memory(Report *report, gint64 global_id);

typedef struct {
    gint64 start, end;
    gint64 periods, throttled_periods;
    gint64 throttled_time; /* added up over CPUs */
    double cpus;
} CpuQuota;

const Array *report_cpu_quota(Report *report, gint64 global_id);
/* Whether any quota throttled anything. */
gboolean report_has_throttling(Report *report);

typedef struct {
    gint64 time;
    gint64 process;
    gint64 limit; /* of its cgroup, or 0 */
    gboolean is_inferred;
} OomKill;

const Array *report_oom_kills(Report *report);
