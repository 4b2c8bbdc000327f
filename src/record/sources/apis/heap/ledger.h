/* Pairs one process's allocations with their releases. Its size follows what the process holds. */
#pragma once

#include "record/core/recording.h"

typedef struct {
    gint64 time;
    gint64 thread;
    guint64 address, size;
    union {
        guint64 interval; /* as in the records */
        guint64 faulted;
    };
    StackPromise *promise; /* a reference, or NULL once `stack` is known */
    guint32 stack;
    guint32 what; /* the kind of record */
} HeapEvent;

typedef struct Ledger Ledger;

Ledger *ledger_new(Recording *recording);
void ledger_free(Ledger *ledger);

/* Threads' events may come in any order, but each thread's own come in theirs. */
void ledger_add(Ledger *ledger, const HeapEvent *event);
/* Settles the events before `time`, as far as their stacks are known. TRUE if that is all. */
gboolean ledger_settle(Ledger *ledger, gint64 time);
size_t ledger_unsettled_count(const Ledger *ledger);
/* Once all are settled. */
void ledger_end(Ledger *ledger, gint64 time);
