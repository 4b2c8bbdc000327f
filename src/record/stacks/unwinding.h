/*
 * A stack of known frames is unwound where it lies, which costs less than copying it. The others go
 * to threads that load symbols, so that draining never waits for a file.
 */
#pragma once

#include "record/stacks/line_finder.h"
#include "report/schema.h"
#include "symbols/unwinder.h"

/* An event that goes into the journal once its stack has a number. */
typedef struct {
    JournalKind kind;
    union {
        JournalSample sample;
        JournalCall call;
        JournalCallStack open_call;
        JournalRows rows;
    };
    StackSource source; /* these three are for a row alone */
    const void *tail;
    size_t tail_size;
    AddressSpace *space;
    const guint64 *kernel_chain;
    size_t kernel_chain_length;
    guint64 callee; /* the traced function, which stands above the caller's frames */
    gboolean has_user_part;
    gboolean leaf_only; /* no backtrace was wanted, so none is missing */
    UnwindInput input;
} StackJob;

typedef struct Unwinding Unwinding;
struct Rows;

/* `lines` may be NULL. */
Unwinding *unwinding_new(Journal *journal, struct Rows *rows, LineFinder *lines, GError **error);
/* Finishes all jobs first. */
void unwinding_free(Unwinding *unwinding);

/* Copies all that `job` points to. When too much is waiting, the stack is left out and counted. */
void unwinding_add(Unwinding *unwinding, const StackJob *job);
/* Hands the jobs added so far to the threads. */
void unwinding_submit(Unwinding *unwinding);
