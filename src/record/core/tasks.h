/* The program's processes and threads: their names, lives, address spaces and scheduling. */
#pragma once

#include "record/core/unsampled.h"
#include "record/core/window.h"
#include "record/journal/journal.h"
#include "report/enums.h"
#include "symbols/address_space.h"
#include "symbols/module_cache.h"

typedef struct Tasks Tasks;

/* A thread as the system numbers it. Those numbers are used again. */
typedef struct {
    guint32 pid;
    guint32 tid;
} SystemId;

/* A thread as it is recorded, unlike any other of the run: see ids.h. */
typedef struct {
    guint32 pid;
    guint32 tid;
} TaskId;

Tasks *tasks_new(Journal *journal, const Window *window);
void tasks_free(Tasks *tasks);

/* Who had those numbers at `time`. */
TaskId tasks_id(Tasks *tasks, SystemId id, gint64 time);
/* The same for a thread of a process that is known. */
TaskId tasks_thread_id(Tasks *tasks, guint32 pid, guint32 system_tid, gint64 time);

/* A thread or process that takes its name, and a process its mappings, from `creator`. */
void tasks_start(Tasks *tasks, SystemId id, TaskId creator, gint64 time);
/* The last thread that `creator` had started by `time` runs `function`. */
void tasks_set_start_function(Tasks *tasks, TaskId creator, guint64 function, gint64 time);
/* Starts the thread unless it is known, even as ended. */
void tasks_notice(Tasks *tasks, TaskId id, gint64 time);

/*
 * Where the kernel tells nothing, a process that joins is new or has called exec. `birth` is its
 * start time in /proc, or 0. Returns its id.
 */
guint32 tasks_process_joins(Tasks *tasks, guint32 system_pid, guint64 birth, gint64 time);
/* There too, a thread says that it has begun. */
TaskId tasks_thread_begins(Tasks *tasks, guint32 pid, guint32 system_tid, guint64 function,
                           gint64 time);
/* Whether the last thread to begin under that number has ended, so that any other is not it. */
gboolean tasks_has_ended(Tasks *tasks, guint32 pid, guint32 system_tid);

void tasks_exec(Tasks *tasks, guint32 pid, const char *name, gint64 time);
void tasks_rename(Tasks *tasks, TaskId id, const char *name);
/* A name that the thread's runtime has for it, which then counts for more than the system's. */
void tasks_give_own_name(Tasks *tasks, TaskId id, const char *name);
void tasks_map(Tasks *tasks, guint32 pid, const MappedFile *mapped);
/* The same where the process is not there to be asked, and the caller has found the file. */
void tasks_map_module(Tasks *tasks, guint32 pid, const Mapping *mapping);
/* The file whose first page is `header` has code at `address`, which was never seen mapped. */
void tasks_map_hidden_code(Tasks *tasks, guint32 pid, const MappedFile *header, guint64 address);
/* A file that has been deleted since it was mapped could not be opened a second time. */
gboolean tasks_has_mapping(Tasks *tasks, guint32 pid, const MappedFile *mapped);
void tasks_end(Tasks *tasks, TaskId id, gint64 time);
/* How many threads and processes of the same creator have ended; 0 unless that still lives. */
guint32 tasks_ended_siblings(Tasks *tasks, TaskId id, guint32 *creators_system_tid);
/* Ends the threads of `pid` that had begun and are not keys of `living`, which may be NULL. */
void tasks_end_others(Tasks *tasks, guint32 pid, GHashTable *living, gint64 time);

/* These two must come in order of time. `state` is why a thread left the CPU. */
void tasks_switch(Tasks *tasks, TaskId id, gint64 time, guint32 cpu, gboolean is_in,
                  ThreadState state);
void tasks_advance(Tasks *tasks, gint64 time);

void tasks_count_sample(Tasks *tasks, TaskId id, gint64 time, guint32 cpu, gint64 weight);
/* A thread's page faults, as they were when last read. */
typedef struct {
    gint64 time; /* 0 if nothing is known of them */
    gint64 minor, major;
} FaultCounts;

/* NULL if the thread is not known. */
FaultCounts *tasks_fault_counts(Tasks *tasks, TaskId id, SystemId *system_id);
/* Takes the next of the threads that have run since they were last taken. FALSE if none has. */
gboolean tasks_take_active(Tasks *tasks, TaskId *id);

/* `schedstat` is the text of that file in /proc. */
void tasks_set_times(Tasks *tasks, TaskId id, const char *schedstat, gint64 time);

/* Never NULL, and borrowed. */
AddressSpace *tasks_space(Tasks *tasks, guint32 pid, gint64 time);
gint64 tasks_end_time(Tasks *tasks, TaskId id, gint64 if_unknown);
/* The thread that has, or lately had, that number; zeros if it is none of the program's. */
TaskId tasks_find_thread(Tasks *tasks, guint32 system_tid, gint64 time);
/* Its state when scheduling events begin again, outside the window. It ignores an unknown thread.
 */
void tasks_set_state(Tasks *tasks, TaskId id, guint32 cpu, gboolean on_cpu, ThreadState state);
/* Forgets the CPU time and samples of all threads so far, which belong to an earlier report. */
void tasks_clear_accounts(Tasks *tasks);
gboolean tasks_process_lives(Tasks *tasks, guint32 pid);
/* As the system numbers them. */
Array *tasks_living_pids(Tasks *tasks);

/* The time of its fork or its last exec. A fork is taken to have the probes. */
gint64 tasks_program_start(Tasks *tasks, guint32 pid, gboolean *has_probes);
/* Whether any of its threads was seen to run since this was last asked. */
gboolean tasks_take_has_run(Tasks *tasks, guint32 pid);
/* Its probes saw it exit, so no signal ended it. */
void tasks_mark_exited(Tasks *tasks, guint32 pid);
gboolean tasks_has_exited(Tasks *tasks, guint32 pid);
/* The program that `pid` ran at `time` has loaded the probes. */
void tasks_mark_joined(Tasks *tasks, guint32 pid, gint64 time);
/* Forgets what ended before `time`; events that are still in a ring may refer to the rest.
 * The threads' accounts go to `unsampled`, unless that is NULL. */
void tasks_forget(Tasks *tasks, gint64 time, Unsampled *unsampled);
/* Names of some forgotten programs that never loaded the probes, with commas between. */
char *tasks_unjoined_programs(Tasks *tasks);
gboolean tasks_loaded_cuda(const Tasks *tasks);
