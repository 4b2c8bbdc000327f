/* Waits that the end of a process ended. An exit closes descriptors and drops locks unseen. */
#pragma once

#include "analysis/waits/gather.h"

typedef struct {
    const Waits *waits;
    Array *all;          /* SyncEvent: each process's end and main thread, in order */
    SyncIndex by_parent; /* the same, in the group of the parent's globalPid */
} Exits;

/* The threads' creators must be known. */
Exits exits_list(const Waits *waits);
void exits_clear(Exits *exits);

/* The last child of that thread's process to end by `time`, or NULL. */
const SyncEvent *exits_last_child(const Exits *exits, guint32 thread, gint64 time);

/*
 * For a wait of `thread` that ended at `until` by a hang-up or a released lock. `suspect` is the
 * last thread that was seen at the other end, or NOBODY.
 */
void blame_exit(const Exits *exits, Wait *wait, guint32 thread, gint64 until, guint32 suspect);

#define REAPINGS 1

/* A sleep, or a call that timed out. */
typedef struct {
    gint64 start;
    guint32 thread, position; /* of its Wait */
    gboolean follows_poll;    /* the thread had just found that no child had ended */
} Pause;

/*
 * Makes waits for a child of the pauses in which a parent polled until one ended. `creations` has
 * the calls that start processes, by the caller's number, and with the object REAPINGS those that
 * reap one, each with that child as its thread.
 */
void find_polled_children(Waits *waits, const Exits *exits, Array *pauses,
                          const SyncIndex *creations);
