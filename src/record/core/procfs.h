/* What /proc tells of the program, for where perf events are refused or have lost something. */
#pragma once

#include "record/core/clock.h"
#include "record/core/tasks.h"

/* A file of /proc/PID/ without its last newline, or NULL. */
char *procfs_read(guint32 pid, const char *name);

/* The same for a file of /proc/PID/task/TID/. */
char *procfs_read_thread(SystemId id, const char *name);

/* Its arguments as they are now, or else its name alone. */
GStrv procfs_command(guint32 pid);

/* Fields of /proc/PID/stat, by their numbers in proc(5). */
typedef enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_CHILDRENS_MINOR_FAULTS = 11,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME = 15,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_VIRTUAL_SIZE = 23,
    STAT_STACK_START = 28,
    STAT_LAST_CPU = 39,
} StatField;

gint64 procfs_stat(guint32 pid, StatField field, gint64 if_unknown);
/* The same from the text of that file, which may be NULL. */
gint64 procfs_stat_field(const char *stat, StatField field, gint64 if_unknown);
/* The number after `key` at the start of a line, as in "VmRSS:". `text` may be NULL. */
gint64 procfs_value(const char *text, const char *key, gint64 if_unknown);

/* A thread's counts so far. FALSE if it is gone. */
gboolean procfs_read_faults(SystemId id, gint64 *minor, gint64 *major);

/* Tells this boot of this machine from any other. */
gint64 procfs_boot_id(void);

/* `maps` is the text of that file, and is changed. */
void procfs_add_mappings(Tasks *tasks, guint32 pid, guint32 system_pid, char *maps);
void procfs_refresh_mappings(Tasks *tasks, guint32 pid);
/* Finds new and ended threads, and reads their names and times. Returns when it looked. */
gint64 procfs_refresh_threads(Tasks *tasks, guint32 pid, const Clock *clock);

/* Our id for the thread that calls itself `inner_tid` in a pid namespace, or 0. */
guint32 procfs_outer_tid(guint32 pid, guint32 inner_tid);

Array *procfs_processes(void);
Array *procfs_threads(guint32 pid);
/* A letter such as R, S or Z, from a thread's stat or from its text. 0 if it is gone. */
char procfs_thread_state(SystemId id);
char procfs_stat_state(const char *stat);
/* A thread by which /proc shows the process's memory, as a main thread that has ended does not. */
guint32 procfs_living_thread(guint32 pid);
/* False too for a process that has ended, and that nobody has waited for. */
gboolean procfs_is_running(guint32 pid);

/* Whoever waits for the program to close a pipe must not have to wait for us too. */
void procfs_close_inherited_fds(void);
/* All but the standard streams and those that are `kept`. */
void procfs_close_other_fds(const int *kept, size_t count);
