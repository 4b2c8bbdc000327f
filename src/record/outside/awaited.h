/* What a blocked thread waits for, told from its system call's arguments and what they point to. */
#pragma once

#include "record/outside/blocked_thread.h"
#include "record/outside/outside.h"

#define NO_TIMEOUT G_MAXINT64

typedef struct {
    const char
        *call; /* libc's function if it is known, or else the system call. It is never freed */
    WaitObject kind;
    guint64 object; /* a lock's address, a descriptor's inode, or the tid that is joined */
    gboolean is_gil;
    gboolean is_poll; /* a call that returns how many descriptors are ready */
    gint64 timeout_ns;
    gboolean timeout_is_from_now; /* from when it was read; otherwise from the call's start */

    /* These may be found later than the rest, and may change. */
    char *file; /* a path or an address, or the first of several */
    gboolean has_other_files;
    gboolean leads_outside; /* to a device or another host */
    guint32 holder;         /* the tid that holds the lock, or is joined */
    guint32 missing_holder; /* the id in a mutex whose holder is not in the process */
    Array *processes;       /* the pids of all that could end it; NULL if they are not known */

    SystemCall system_call; /* the rest is private */
    Array *fds;
    gboolean is_settled;
} Awaited;

/* What the frames of libc at the top of the stack say. */
typedef struct {
    const char *name;      /* of the function that the program called, or NULL */
    gboolean is_libcs_own; /* libc made the system call, and not through `syscall` */
} LibraryCall;

/* The thread must stay in that call meanwhile. */
void awaited_init(Awaited *awaited, OutsideThread *thread, const SystemCall *call,
                  LibraryCall library);
void awaited_deinit(Awaited *awaited);

/* Finds its file, and who could end it. It costs little once there is nothing more to find. */
void awaited_update(Awaited *awaited, Outside *outside, OutsideThread *thread);
