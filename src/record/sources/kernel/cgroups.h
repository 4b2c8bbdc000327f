/* The cgroups of the program's processes, v2 or v1: memory limits, CPU quotas and OOM kills. */
#pragma once

#include "record/core/recording.h"

typedef struct Cgroups Cgroups;
/* What the processes that have the same /proc/PID/cgroup are subject to. */
typedef struct Cgroup Cgroup;

Cgroups *cgroups_new(Recording *recording);
void cgroups_free(Cgroups *cgroups);

/* Counts the process in its cgroup, which is read while it has members. NULL if it is gone. */
Cgroup *cgroups_join(Cgroups *cgroups, guint32 pid, guint32 system_pid, gint64 now);
/* `cgroup` may be NULL, here and below. */
void cgroups_leave(Cgroups *cgroups, Cgroup *cgroup, gint64 now);
/* Writes the rows that are due. */
void cgroups_read(Cgroups *cgroups, gint64 now);

/* The globalPid of its rows; NULL if it has no limits. */
RowValue cgroup_row_owner(const Cgroup *cgroup);
/* 0 if it has none. */
gint64 cgroup_memory_limit(const Cgroup *cgroup);

typedef enum {
    OOM_KILL_NONE,
    OOM_KILL_IN_CGROUP,
    OOM_KILL_ON_MACHINE,
} OomKill;

/*
 * Claims a kill that was counted since `earliest`, for a process that has ended. The machine's
 * count is used if the cgroup has none, or if the process `may_have_moved` to another.
 */
OomKill cgroups_claim_oom_kill(Cgroups *cgroups, Cgroup *cgroup, gboolean may_have_moved,
                               gint64 earliest, gint64 now);
