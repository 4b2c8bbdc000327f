/* What the rest of the library needs of the calls in progress. */
#pragma once

#include "probe/probe.h"

/* Whether the calling thread is in a traced call, as its signal handler may be. */
PROBE_INLINE bool calls_in_progress(void)
{
    const Writer *writer = &weft_thread.writers[0];
    return writer->ring && writer->epoch && writer->epoch == probe_epoch() &&
           atomic_load_explicit(&writer->ring->call.start, memory_order_relaxed);
}

/* The thread is about to go on with that stack pointer. Ends the calls that this leaves. */
void calls_leave_by_jump(uintptr_t target_sp);
