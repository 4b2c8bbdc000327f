/* What the readers of each kind of wait share. They add waits in any order, and may nest them. */
#pragma once

#include "analysis/waits/sync_index.h"
#include "analysis/waits/waits.h"
#include "base/containers/arrays.h"
#include "model/events/events.h"
#include "model/names.h"

/* The thread's number; it is added if new, which moves the others. */
guint32 gather_thread(Waits *waits, gint64 global_tid);
/* The number of a WaitLabel. */
guint32 gather_label(Waits *waits, const char *name, const char *target);
/* The stack with that callchain id, as a wait holds it. */
guint32 gather_stack(const Stacks *stacks, gint64 callchain);
/* Widens the thread's life to hold it. The pointer is valid until the next call. */
Wait *gather_wait(Waits *waits, guint32 thread, TimeKind kind, gint64 start, gint64 end,
                  guint32 label);
/* The same for a call, which was read with its thread and function. */
Wait *gather_call(Waits *waits, guint32 thread, TimeKind kind, const TimedEvent *call);
/* A scan of the whole of a table, for that. */
EventScan *gather_scan(const Waits *waits, const char *table, EventFlags flags,
                       const char *columns);

/* Sets the cause, unless it came before the wait or a later one is known. Returns whether. */
gboolean wait_set_cause(Wait *wait, guint32 cause, gint64 wake);
/* `text` is interned, or NULL. */
void wait_set_target(Waits *waits, Wait *wait, const char *text);

/* Where calls nest the outermost is kept, so a runtime's waits hide the OS calls inside them. */
void gather_os_calls(Waits *waits);
void gather_cuda_calls(Waits *waits);
void gather_openmp(Waits *waits);
void gather_mpi(Waits *waits);
void gather_switches(Waits *waits);
void gather_sample_gaps(Waits *waits);
void gather_overhead(Waits *waits);
/* After the CUDA calls. */
void gather_backward_passes(Waits *waits);
/* Puts its waits in order, and leaves none inside another. */
void keep_outermost_waits(WaitingThread *thread);

/* These need the waits in order. They leave alone those that have a cause. */
void add_kernel_wakers(Waits *waits);
void add_page_faults(Waits *waits);
void add_waits_of_runtimes(Waits *waits);
/* Gives Python's locks, joins and conditions their kinds, and each wait for the GIL its holder. */
void add_waits_of_python(Waits *waits);
void infer_causes(Waits *waits);

/* These two do nothing unless weft attached to running processes. The first comes before any wait.
 */
void link_attached_processes(Waits *waits);
void name_unseen_waits(Waits *waits);
