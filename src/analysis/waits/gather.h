/* What the readers of each kind of wait share. They add waits in any order, and may nest them. */
#pragma once

#include "analysis/waits/sync_index.h"
#include "analysis/waits/waits.h"
#include "base/arrays.h"
#include "model/names.h"
#include "report/scan.h"

/* The thread's number; it is added if new, which moves the others. */
guint32 gather_thread(Waits *waits, gint64 global_tid);
/* Widens the thread's life to hold it. The pointer is valid until the next call. */
Wait *gather_wait(Waits *waits, guint32 thread, TimeKind kind, gint64 start, gint64 end,
                  const char *name);

/* Sets the cause, unless it came before the wait or a later one is known. Returns whether. */
gboolean wait_set_cause(Wait *wait, guint32 cause, gint64 wake);

/* Where calls nest the outermost is kept, so a runtime's waits hide the OS calls inside them. */
void gather_os_calls(Waits *waits);
void gather_cuda_calls(Waits *waits);
void gather_openmp(Waits *waits);
void gather_mpi(Waits *waits);
void gather_switches(Waits *waits);
/* For the waits that have no cause yet. They must be in order. */
void add_kernel_wakers(Waits *waits);
