/* What tasks.c and task_times.c share. */
#pragma once

#include "record/core/ids.h"
#include "record/core/tasks.h"

enum {
    NAME_BYTES = 16,
};

#define ALIVE G_MAXINT64

typedef struct {
    TaskId id, creator;
    guint32 system_tid;
    gint64 start, end;
    char name[NAME_BYTES];
    gboolean has_own_name;
    guint32 cpu;
    gboolean on_cpu;
    ThreadState state; /* while off the CPU */
    gint64 running_ns;
    gint64 measured_at; /* 0 if never */
    gint64 on_cpu_since;
    gint64 longest_turn;
    CpuAccount account;
    FaultCounts faults;
    gboolean is_active; /* it is in Tasks.active */
    GQueue new_threads; /* the tids of those that it started, whose functions are not known yet */
    struct Process *process;
} Thread;

/* One program that a process ran. */
typedef struct {
    gint64 start;
    AddressSpace *space;
    char *unjoined_name; /* set from its exec until its probes are heard from */
} Image;

typedef struct Process {
    guint32 pid, system_pid;
    guint64 birth;
    char name[NAME_BYTES];
    IdTable *tids; /* NULL until it has a second thread */
    GHashTable *threads;
    Array *images; /* oldest first, never empty */
    gboolean has_run, has_exited;
} Process;

struct Tasks {
    Journal *journal;
    const Window *window;
    ModuleCache *modules;
    GHashTable *processes;
    IdTable *pids;
    GQueue active; /* TaskId: the threads that have run since they were last taken from it */
    guint32 first_pid;
    guint32 spare_ids;
    GPtrArray *unjoined_names;
    guint borders_passed; /* of the window's stretches: odd inside one */
    gboolean loaded_cuda;
};

static inline gint64 key_of(TaskId id)
{
    return journal_thread(id.pid, id.tid);
}

Thread *tasks_thread(Tasks *tasks, TaskId id);
Thread *tasks_need_thread(Tasks *tasks, TaskId id, gint64 time);
void tasks_mark_active(Tasks *tasks, Thread *thread);
void thread_end_turn(Thread *thread, gint64 time);
