/* A lock of the probes' own. One of libc's would be traced as if the program had taken it. */
#pragma once

#include <linux/futex.h>

#include "probe/probe.h"

typedef enum {
    LOCK_FREE,
    LOCK_HELD,
    LOCK_CONTENDED,
} LockState;

/* All zeros is a free one. */
typedef struct {
    _Atomic LockState state;
} Lock;

/* A probe defines this to count the locks that the calling thread holds or waits for. */
#ifndef COUNT_LOCKS
#define COUNT_LOCKS(change) (void)0
#endif

static inline bool lock_try(Lock *lock)
{
    COUNT_LOCKS(1);
    if (atomic_compare_exchange_strong(&lock->state, &(LockState){LOCK_FREE}, LOCK_HELD))
        return true;
    COUNT_LOCKS(-1);
    return false;
}

static inline Lock *lock_acquire(Lock *lock)
{
    if (likely(lock_try(lock)))
        return lock;
    COUNT_LOCKS(1);
    while (atomic_exchange(&lock->state, LOCK_CONTENDED) != LOCK_FREE)
        system_call(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, LOCK_CONTENDED);
    return lock;
}

static inline void lock_release(Lock *lock)
{
    if (atomic_exchange(&lock->state, LOCK_FREE) == LOCK_CONTENDED)
        system_call(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    COUNT_LOCKS(-1);
}

static inline void lock_release_at(Lock **lock)
{
    if (*lock)
        lock_release(*lock);
}

/* Each holds to the end of the block. */
#define HOLD_IF(condition, lock) \
    __attribute__((cleanup(lock_release_at), unused)) Lock *held = \
        (condition) ? lock_acquire(lock) : NULL
#define HOLD(lock) HOLD_IF(true, lock)
