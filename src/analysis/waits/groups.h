/* Waits added up by kind, waiter and cause. */
#pragma once

#include "analysis/waits/names.h"

typedef enum {
    WAIT_DEADLOCK,
    WAIT_MATTERS,
    WAIT_IN_BACKGROUND, /* of a helper thread, which the path never needed */
    WAIT_IDLE,
} WaitRole;

typedef struct {
    gint64 time, count;
    gint64 time_on_path;  /* in which one was under way whose end the path runs through */
    gint64 time_inferred; /* of `time`, with a cause that is told by the timing */
    TimeKind kind;
    WaitRole role;
    const char *waiter, *cause;
    const char *place;  /* `waiter`, with the callers that tell it from others */
    const char *target; /* the file or address, or NULL */
    const char *call;   /* if it is set, groups of different calls are not merged */
    /* The longest of them, its thread, and what its cause was doing; that may be NULL. */
    const Wait *longest;
    guint32 thread;
    const char *meanwhile;
    gint64 cause_process; /* a globalPid, or 0; once merged, the one that caused the most of it */
    gint64 cause_time;    /* how much that is */
    guint32 cycle; /* numbers a deadlock; its groups come in the order of who waits for whom */
    gboolean is_on_path;
    gboolean is_relayed; /* its cause ended it through a library's own threads */
    /* For a lock: a wait of its holder's that may be one for work, and that thread. */
    const Wait *holder_wait;
    guint32 holder;
} WaitGroup;

/* WaitGroup, for each thread, target and causing process apart. Only time inside `window` counts.
 */
Array *wait_parts(const Waits *waits, const CriticalPath *path, TimeWindow window);
/* Those added up: by role, then largest first. Targets are kept as by shares_merged. */
Array *wait_groups_merged(const Array *parts);
/* Both steps in one. */
Array *wait_groups(const Waits *waits, const CriticalPath *path, TimeWindow window);
const char *wait_group_kind(const WaitGroup *group);

/* Whether a thread may wait in this way for something to do. */
gboolean wait_may_be_for_work(const Waits *waits, const Wait *wait);
/* Gives each part its role. */
void settle_roles(Namer *namer, Array *parts);
