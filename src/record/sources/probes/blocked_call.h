/* Watches a thread's call in progress, so that a call which never returns is still in the report.
 */
#pragma once

#include "record/sources/probes/decoder.h"
#include "wire/waits.h"

typedef struct {
    guint64 start_ticks; /* of the call last looked into */
    gint64 id;           /* 0 unless the journal has it as open */
    gint64 start;
    gint64 last_seen; /* when its return address was last found on the stack */
    SyncKind kind;
    guint64 object;
    gint32 holder;        /* the one last written, or -1 */
    gboolean knows_locks; /* those that its Python frames hold have been noted */
} BlockedCall;

/* Journals the call, with its stack, if it began by `started_by`, and its return in time. */
void blocked_call_watch(BlockedCall *watch, Decoder *thread, const CallInProgress *slot,
                        gint64 started_by, gint64 now);
/* The thread ended at `time`, so the call will not return. */
void blocked_call_abandon(BlockedCall *watch, const Decoder *thread, gint64 time);
