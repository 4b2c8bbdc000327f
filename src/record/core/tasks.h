/* The program's processes and threads: their names, lives, address spaces and scheduling. */
#pragma once

#include "record/core/window.h"
#include "record/journal/journal.h"
#include "report/enums.h"
#include "symbols/address_space.h"
#include "symbols/module_cache.h"

typedef struct Tasks Tasks;

typedef struct {
    guint32 pid;
    guint32 tid;
} TaskId;

Tasks *tasks_new(Journal *journal, const Window *window);
void tasks_free(Tasks *tasks);

/* A thread or process that takes its name, and a process its mappings, from `parent`. */
void tasks_start(Tasks *tasks, TaskId id, TaskId parent, gint64 time);
/* Starts the thread unless it is known, even as ended. */
void tasks_notice(Tasks *tasks, TaskId id, gint64 time);
void tasks_exec(Tasks *tasks, guint32 pid, const char *name, gint64 time);
void tasks_rename(Tasks *tasks, TaskId id, const char *name);
void tasks_map(Tasks *tasks, const MappedFile *mapped);
/* A file that has been deleted since it was mapped could not be opened a second time. */
gboolean tasks_has_mapping(Tasks *tasks, const MappedFile *mapped);
void tasks_end(Tasks *tasks, TaskId id, gint64 time);
/* Ends the threads of `pid` that had begun and are not keys of `living`, which may be NULL. */
void tasks_end_others(Tasks *tasks, guint32 pid, GHashTable *living, gint64 time);

/* These two must come in order of time. `state` is why a thread left the CPU. */
void tasks_switch(Tasks *tasks, TaskId id, gint64 time, guint32 cpu, gboolean is_in,
                  ThreadState state);
void tasks_advance(Tasks *tasks, gint64 time);

/* `schedstat` is the text of that file in /proc. */
void tasks_set_times(Tasks *tasks, TaskId id, const char *schedstat, gint64 time);

/* Never NULL, and borrowed. */
AddressSpace *tasks_space(Tasks *tasks, guint32 pid, gint64 time);
gint64 tasks_end_time(Tasks *tasks, TaskId id, gint64 if_unknown);
/* The process that has, or lately had, the thread `tid`; 0 if none of the program's has. */
guint32 tasks_process_of(Tasks *tasks, guint32 tid);
GArray *tasks_living_pids(Tasks *tasks);

/* The program that `pid` ran at `time` has loaded the probes. */
void tasks_mark_joined(Tasks *tasks, guint32 pid, gint64 time);
/* Forgets what ended before `time`; events that are still in a ring may refer to the rest. */
void tasks_forget(Tasks *tasks, gint64 time);
/* Names of some forgotten programs that never loaded the probes, with commas between. */
char *tasks_unjoined_programs(Tasks *tasks);
gboolean tasks_loaded_cuda(const Tasks *tasks);
