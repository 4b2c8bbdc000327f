/* What the osrt probe writes of who waited for what, and of who ended such a wait. */
#pragma once

#include "wire/apis.h"
#include "wire/os_calls.h"

/* As WEFT_WAITS.kind has them. */
typedef enum {
    SYNC_NONE,
    SYNC_MUTEX,
    SYNC_RWLOCK,
    SYNC_CONDITION,
    SYNC_SEMAPHORE,
    SYNC_BARRIER,
    SYNC_FUTEX,
    SYNC_JOIN, /* the object is the thread's id */
    SYNC_PIPE_READ,
    SYNC_PIPE_WRITE, /* for both, it is the pipe's inode */
    SYNC_SOCKET,
    SYNC_EVENTFD,
    SYNC_SIGNAL,
    SYNC_FILE_LOCK,
    SYNC_CHILD,      /* a pidfd */
    SYNC_CHILD_POLL, /* a pause after finding that no child had ended */
    SYNC_OTHER,      /* a device, a timer or a message queue */
    SYNC_FIFO_OPEN,
    SYNC_KIND_COUNT,
} SyncKind;

/* As WEFT_WAITS.outcome has them. */
typedef enum {
    OUTCOME_UNKNOWN,
    OUTCOME_WOKEN,
    OUTCOME_RELEASED, /* by a close or an unlock, unless the exit of a process came later */
    OUTCOME_TIMEOUT,
    OUTCOME_OUTSIDE, /* its other end is a device or another host */
    OUTCOME_NO_PEER, /* no traced call has used its other end */
    OUTCOME_COUNT,
} WaitOutcome;

static inline bool outcome_has_waker(WaitOutcome outcome)
{
    return outcome == OUTCOME_WOKEN || outcome == OUTCOME_RELEASED;
}

enum {
    SYNC_RECORD_WAIT = API_RECORD_FIRST_OWN, /* at the start of a call that was recorded */
    SYNC_RECORD_WAKE,
};

/* value: SyncKind, and from bit 8 a WaitOutcome. A wake that ends a long wait is followed by its
 * stack. */
typedef struct {
    RecordHeader header;
    uint64_t object;
    uint64_t return_address; /* 0 if a stack says more */
    uint64_t end;            /* of a wait */
} SyncRecord;

/* The kind of object that a call's first argument is. `futex` waits only in some operations. */
static inline SyncKind sync_kind_of(OsCall function)
{
    switch (function) {
    case OS_CALL_pthread_mutex_lock:
    case OS_CALL_pthread_mutex_timedlock:
    case OS_CALL_pthread_mutex_clocklock:
    case OS_CALL_mtx_lock:
    case OS_CALL_mtx_timedlock:
        return SYNC_MUTEX;
    case OS_CALL_pthread_rwlock_rdlock:
    case OS_CALL_pthread_rwlock_wrlock:
    case OS_CALL_pthread_rwlock_timedrdlock:
    case OS_CALL_pthread_rwlock_timedwrlock:
    case OS_CALL_pthread_rwlock_clockrdlock:
    case OS_CALL_pthread_rwlock_clockwrlock:
        return SYNC_RWLOCK;
    case OS_CALL_pthread_cond_wait:
    case OS_CALL_pthread_cond_timedwait:
    case OS_CALL_pthread_cond_clockwait:
    case OS_CALL_cnd_wait:
    case OS_CALL_cnd_timedwait:
        return SYNC_CONDITION;
    case OS_CALL_sem_wait:
    case OS_CALL_sem_timedwait:
    case OS_CALL_sem_clockwait:
        return SYNC_SEMAPHORE;
    case OS_CALL_pthread_barrier_wait:
        return SYNC_BARRIER;
    case OS_CALL_pthread_join:
    case OS_CALL_pthread_timedjoin_np:
    case OS_CALL_pthread_clockjoin_np:
    case OS_CALL_thrd_join:
        return SYNC_JOIN;
    default:
        return SYNC_NONE;
    }
}

/* X(name, kind, whether it wakes all) for the calls that end waits. They are not timed. */
/* clang-format off */
#define WAKING_CALLS(X) \
    X(pthread_mutex_unlock, MUTEX, false) X(mtx_unlock, MUTEX, false) \
    X(pthread_rwlock_unlock, RWLOCK, false) X(sem_post, SEMAPHORE, false) \
    X(pthread_cond_signal, CONDITION, false) X(pthread_cond_broadcast, CONDITION, true) \
    X(cnd_signal, CONDITION, false) X(cnd_broadcast, CONDITION, true)
/* clang-format on */
