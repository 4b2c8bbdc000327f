/*
 * A stack of known frames is unwound where it lies, which costs less than copying it. The others go
 * to threads that load symbols, so that draining never waits for a file.
 */
#pragma once

#include "record/journal/rows.h"
#include "record/stacks/line_finder.h"
#include "record/stacks/python_frames.h"
#include "symbols/unwinder.h"

/* The id that a stack will get. It is a g_atomic_rc_box. */
typedef struct {
    _Atomic guint32 id; /* 0 until then */
} StackPromise;

/* Once it is kept: sets `*id` and lets go of it. FALSE until then, and TRUE if there is none. */
static inline gboolean stack_promise_take(StackPromise **promise, guint32 *id)
{
    if (*promise && (*promise)->id) {
        *id = (*promise)->id;
        g_clear_pointer(promise, g_atomic_rc_box_release);
    }
    return !*promise;
}

/* An event that goes into the journal once its stack has a number. */
typedef struct {
    JournalKind kind;
    union {
        JournalSample sample;
        JournalCall call;
        JournalCallStack open_call;
        JournalRows rows;
        StackPromise *promise; /* for JOURNAL_Stack */
    };
    StackSource source; /* of a row */
    const void *tail;   /* a row's values, or what to call unsampled time that has no function */
    size_t tail_size;
    AddressSpace *space;
    const guint64 *kernel_chain;
    size_t kernel_chain_length;
    guint64 callee; /* the traced function, which stands above the caller's frames */
    gboolean has_user_part;
    gboolean lacks_registers; /* all but the stack pointer and the program counter */
    gboolean leaf_only;       /* no backtrace was wanted, so none is missing */
    gboolean is_unsampled;    /* time that samples missed, in threads that started in `callee` */
    guint32 system_tid;       /* whose stack may be read beyond the copy, or 0 */
    guint64 pass;             /* set by unwinding_add */
    UnwindInput input;
    /* In place of a copy of the stack, the frames that the probe found: see wire/heap.h. */
    const guint64 *walked;
    size_t walked_count;
    PythonStack python;
} StackJob;

typedef struct Unwinding Unwinding;

/* `lines` may be NULL. */
Unwinding *unwinding_new(Journal *journal, Rows *rows, LineFinder *lines, GError **error);
/* Finishes all jobs first. */
void unwinding_free(Unwinding *unwinding);

/* It lasts as long as `unwinding`, whose jobs refer to it. */
PythonCodes *unwinding_python_codes(Unwinding *unwinding);

/* Copies all that `job` points to. When too much is waiting, the stack is left out and counted. */
void unwinding_add(Unwinding *unwinding, const StackJob *job);
/* The same for a row that has a row_stack(). */
void unwinding_add_row(Unwinding *unwinding, StackJob *job, TableId table, const void *row);
/* The same for a stack alone. The caller gets a reference. */
StackPromise *unwinding_promise(Unwinding *unwinding, StackJob *job);
/*
 * Hands the jobs of a pass to the threads. TRUE if stacks are being read from the running program,
 * which are the truer the sooner the next pass comes.
 */
gboolean unwinding_end_pass(Unwinding *unwinding);
/* Whether the event of every job is in the journal. */
gboolean unwinding_is_idle(const Unwinding *unwinding);
/* See stack_table_forget. */
void unwinding_forget_stacks(Unwinding *unwinding);
