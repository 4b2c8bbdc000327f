#include "record/outside/futex_waits.h"

#include <linux/futex.h>
#include <pthread.h>

#include "record/core/procfs.h"
#include "record/outside/python_locks.h"

enum {
    MUTEX_HAS_WAITERS = 2,
    MUTEX_KINDS = 1 << 10,
    MOST_WAITERS = 1 << 20,
    LOCK_PI2 = 13,
    /* Readers that are queued behind writers wait at the count of readers, with this bit set. */
    RWLOCK_READERS_WAIT = 4,
};

typedef struct {
    guint64 address;
    int command;
    gboolean is_private, is_realtime;
    guint32 expected;
} Futex;

static Futex futex_of(const Awaited *awaited)
{
    const guint64 *arguments = awaited->system_call.arguments;
    int operation = (int)arguments[1];
    return (Futex){arguments[0], operation & FUTEX_CMD_MASK, (operation & FUTEX_PRIVATE_FLAG) != 0,
                   (operation & FUTEX_CLOCK_REALTIME) != 0, (guint32)arguments[2]};
}

static gboolean call_has(LibraryCall library, const char *part)
{
    return library.name && strstr(library.name, part);
}

/* A stripped or static libc does not name its functions, so the lock's own fields must tell. */
static gboolean looks_like_mutex(OutsideThread *thread, Futex futex, gboolean may_be_libcs)
{
    pthread_mutex_t mutex = {0};
    if ((futex.command != FUTEX_WAIT && !may_be_libcs) || futex.expected != MUTEX_HAS_WAITERS)
        return FALSE;
    thread_read_memory(thread->id.tid, futex.address, &mutex, sizeof mutex);
    return mutex.__data.__nusers && mutex.__data.__nusers < MOST_WAITERS &&
           (guint)mutex.__data.__kind < MUTEX_KINDS &&
           outside_outer_tid(thread->process, (guint32)mutex.__data.__owner);
}

static gboolean looks_like_semaphore(const OutsideThread *thread, Futex futex)
{
    struct {
        guint32 value, waiters, is_shared;
    } semaphore = {0};
    if (futex.command != FUTEX_WAIT_BITSET || futex.expected || futex.address % sizeof(guint64))
        return FALSE;
    thread_read_memory(thread->id.tid, futex.address, &semaphore, sizeof semaphore);
    /* A semaphore that has just been posted is one still. */
    return semaphore.waiters && semaphore.waiters < MOST_WAITERS &&
           semaphore.is_shared == (futex.is_private ? 0 : FUTEX_PRIVATE_FLAG);
}

static guint64 rwlock_at(Futex futex)
{
    if (futex.address % sizeof(guint64))
        return futex.address - offsetof(pthread_rwlock_t, __data.__writers_futex);
    return futex.address - (futex.expected & RWLOCK_READERS_WAIT
                                ? 0
                                : offsetof(pthread_rwlock_t, __data.__wrphase_futex));
}

static void identify(Awaited *awaited, LibraryCall library, WaitObject kind, const char *name,
                     const char *timed_name)
{
    awaited->kind = kind;
    awaited->call = library.name ?: awaited->timeout_ns == NO_TIMEOUT ? name : timed_name;
}

static void identify_python(Awaited *awaited, OutsideThread *thread, Futex futex)
{
    const PythonProcess *python = thread->process->python;
    guint32 tid = thread->id.tid;
    if (awaited->kind == WAIT_OBJECT_SEMAPHORE) {
        awaited->holder = outside_outer_tid(thread->process,
                                            python_process_joined_at(python, tid, futex.address));
        awaited->kind = awaited->holder ? WAIT_OBJECT_JOIN : awaited->kind;
    } else if (awaited->kind == WAIT_OBJECT_CONDITION && awaited->timeout_ns != NO_TIMEOUT) {
        awaited->is_gil = python_process_gil_at(python, tid, futex.address, &(guint32){0});
    }
}

void futex_wait_identify(Awaited *awaited, OutsideThread *thread, LibraryCall library)
{
    Futex futex = futex_of(awaited);
    gboolean may_be_libcs = !library.name && (library.is_libcs_own || futex.is_realtime);
    awaited->kind = WAIT_OBJECT_FUTEX;
    awaited->object = futex.address;
    if (call_has(library, "_rwlock_")) {
        awaited->kind = WAIT_OBJECT_RWLOCK;
        awaited->object = rwlock_at(futex);
    } else if (call_has(library, "pthread_mutex_") || call_has(library, "mtx_") ||
               futex.command == FUTEX_LOCK_PI || futex.command == LOCK_PI2 ||
               looks_like_mutex(thread, futex, may_be_libcs)) {
        identify(awaited, library, WAIT_OBJECT_MUTEX, "pthread_mutex_lock",
                 "pthread_mutex_timedlock");
    } else if (call_has(library, "_cond_") || call_has(library, "cnd_")) {
        awaited->kind = WAIT_OBJECT_CONDITION;
    } else if (call_has(library, "_barrier_")) {
        awaited->kind = WAIT_OBJECT_BARRIER;
    } else if (call_has(library, "sem_") || (may_be_libcs && looks_like_semaphore(thread, futex))) {
        identify(awaited, library, WAIT_OBJECT_SEMAPHORE, "sem_wait", "sem_timedwait");
    } else if ((call_has(library, "join") || may_be_libcs) && !futex.is_private &&
               (awaited->holder = outside_outer_tid(thread->process, futex.expected))) {
        /* The kernel clears the word that holds a thread's id when that thread ends. */
        identify(awaited, library, WAIT_OBJECT_JOIN, "pthread_join", "pthread_timedjoin_np");
    }
    if (thread->python.state)
        identify_python(awaited, thread, futex);
    if (awaited->kind == WAIT_OBJECT_JOIN)
        awaited->object = awaited->holder;
}

/* The holder of a lock in shared memory may be in another process. */
static guint32 holder_named(const Awaited *awaited, OutsideThread *thread, guint32 inner_tid)
{
    guint32 tid = outside_outer_tid(thread->process, inner_tid);
    gboolean may_be_elsewhere =
        inner_tid && !futex_of(awaited).is_private && !thread->process->outer_tids;
    return tid ?: may_be_elsewhere && procfs_is_running(inner_tid) ? inner_tid : 0;
}

static guint32 owner_of_mutex(const Awaited *awaited, guint32 tid)
{
    pthread_mutex_t mutex = {0};
    thread_read_memory(tid, awaited->object, &mutex, sizeof mutex);
    /* One that is robust, or lends its priority, has the owner in the futex itself. */
    guint32 word = (guint32)mutex.__data.__lock;
    return (word & FUTEX_WAITERS ? word : (guint32)mutex.__data.__owner) & FUTEX_TID_MASK;
}

void futex_wait_find_holder(Awaited *awaited, OutsideThread *thread)
{
    guint32 tid = thread->id.tid, inner = 0;
    if (awaited->kind == WAIT_OBJECT_SEMAPHORE && thread->python.state) {
        awaited->holder = python_locks_holder(thread->id, awaited->object);
        return;
    }
    if (awaited->is_gil)
        python_process_gil_at(thread->process->python, tid, awaited->object, &inner);
    else if (awaited->kind == WAIT_OBJECT_MUTEX)
        inner = owner_of_mutex(awaited, tid);
    else if (awaited->kind == WAIT_OBJECT_RWLOCK)
        inner =
            thread_read_int(tid, awaited->object + offsetof(pthread_rwlock_t, __data.__cur_writer));
    else
        awaited->is_settled = TRUE;
    /* A lock that has just been released says nothing of who held it. */
    if (!inner)
        return;
    awaited->holder = holder_named(awaited, thread, inner);
    awaited->missing_holder = awaited->holder || awaited->kind != WAIT_OBJECT_MUTEX ? 0 : inner;
}
