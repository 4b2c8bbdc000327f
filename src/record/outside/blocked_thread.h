/*
 * Where a thread is blocked, as /proc/PID/task/TID/syscall tells it. Stopping the thread with
 * ptrace would give all its registers, but would also make its call fail with EINTR.
 */
#pragma once

#include "record/core/tasks.h"

enum {
    OUTSIDE_ANY_CALL = -1,
};

typedef struct {
    gint64 number; /* OUTSIDE_ANY_CALL in a page fault, or if it has been stopped or frozen */
    guint64 arguments[6];
    guint64 sp, pc;
} SystemCall;

typedef enum {
    THREAD_IS_BLOCKED,
    THREAD_IS_RUNNING, /* or ready to */
    THREAD_IS_UNREADABLE,
} ThreadActivity;

ThreadActivity system_call_parse(const char *text, SystemCall *call);
ThreadActivity thread_read_call(SystemId id, SystemCall *call);

typedef struct {
    gint64 cpu_ns;
    gint64 turns; /* on a CPU. While they stay the same, a blocked thread is in the same wait */
} ThreadProgress;

/* FALSE if it is gone. */
gboolean thread_read_progress(SystemId id, ThreadProgress *progress);
/* The kernel's function in which it waits, or NULL. This needs fewer rights than the call does. */
char *thread_read_kernel_function(SystemId id);

/* Returns how many bytes were there. */
size_t thread_read_memory(guint32 tid, guint64 address, void *to, size_t size);
/* These two give 0 for what is not there. */
guint64 thread_read_word(guint32 tid, guint64 address);
guint32 thread_read_int(guint32 tid, guint64 address);
