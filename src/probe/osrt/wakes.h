/*
 * The waking side of a wait. Waiters enter themselves in a table that all processes share, and a
 * call that finds nobody there records nothing. Objects may share a slot: that costs a needless
 * record or, rarely, a missing one.
 */
#pragma once

#include "probe/osrt/mappings.h"

/* Each `object` here is an object_identity. After a fork, two private ones have the same. */
PROBE_INLINE uint64_t waiter_key(uint64_t object)
{
    return (int64_t)object < 0 ? object : object ^ (uint64_t)weft_process.outer_pid << 40;
}

PROBE_INLINE WaiterSlot *waiters_for(uintptr_t object)
{
    return &weft_waiters[waiter_key(object) * 0x9e3779b97f4a7c15ULL >> (64 - WAITER_SLOT_BITS)];
}

void waiter_arrives(uintptr_t object, uint64_t now);
void waiter_leaves(uintptr_t object);

/* glibc's lock word is 1 for a mutex that is held and that nobody has gone to sleep on. */
PROBE_INLINE bool may_have_waiter(SyncKind kind, uintptr_t address)
{
    if (kind == SYNC_MUTEX && likely((unsigned)((pthread_mutex_t *)address)->__data.__lock <= 1))
        return false;
    return probe_epoch() &&
           atomic_load_explicit(&waiters_for(object_identity(kind, address))->count,
                                memory_order_relaxed);
}

typedef struct {
    uint64_t time; /* 0 if there is nothing to write */
    bool with_stack;
} Wake;

/* Before the call that wakes. The record comes after it, so that no lock is held for longer. */
Wake wake_begin(SyncKind kind, uintptr_t object, bool wakes_all);
/* Just before the call, so that the wake is recorded even if the call never returns. */
void wake_announce(Wake wake, SyncKind kind, uintptr_t object, uintptr_t return_address);
/* With a time of 0, it only withdraws that. */
void wake_write(Wake wake, SyncKind kind, uintptr_t object, CallSite site);

void wait_write(SyncKind kind, WaitOutcome outcome, uintptr_t object, Span span,
                uintptr_t return_address);
