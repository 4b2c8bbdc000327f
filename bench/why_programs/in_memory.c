/* Waits on an object in memory: those of pthreads, and bare futexes. */
#include "mechanism.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#define INITIALIZE(type, object, ...) \
    do { \
        pthread_##type##attr_t attributes; \
        pthread_##type##attr_init(&attributes); \
        pthread_##type##attr_setpshared(&attributes, link->plan.joins_processes); \
        pthread_##type##_init(&link->objects->object, &attributes, ##__VA_ARGS__); \
    } while (0)

static void create(Link *link)
{
    INITIALIZE(mutex, mutex);
    INITIALIZE(rwlock, rwlock);
    INITIALIZE(cond, condition);
    INITIALIZE(barrier, barrier, link->plan.waiter == link->plan.waker ? 1 : 2);
    sem_init(&link->objects->semaphore, link->plan.joins_processes, 0);
}

static void lock_mutex(Link *link)
{
    struct timespec deadline = far_off();
    if (link->plan.variant & 4)
        pthread_mutex_timedlock(&link->objects->mutex, &deadline);
    else
        pthread_mutex_lock(&link->objects->mutex);
}

static void unlock_mutex(Link *link)
{
    pthread_mutex_unlock(&link->objects->mutex);
}

static void pass_mutex(Link *link)
{
    lock_mutex(link);
    unlock_mutex(link);
}

const Mechanism by_mutex = {create, .hold = lock_mutex, pass_mutex, unlock_mutex};

static void lock_for_writing(Link *link)
{
    pthread_rwlock_wrlock(&link->objects->rwlock);
}

static void unlock_rwlock(Link *link)
{
    pthread_rwlock_unlock(&link->objects->rwlock);
}

static void pass_rwlock(Link *link)
{
    (link->plan.variant & 1 ? pthread_rwlock_rdlock
                            : pthread_rwlock_wrlock)(&link->objects->rwlock);
    unlock_rwlock(link);
}

const Mechanism by_rwlock = {create, .hold = lock_for_writing, pass_rwlock, unlock_rwlock};

static void await_condition(Link *link)
{
    Objects *objects = link->objects;
    struct timespec deadline = far_off();
    lock_mutex(link);
    while (objects->posted == link->taken) {
        if (link->plan.variant & 4)
            pthread_cond_timedwait(&objects->condition, &objects->mutex, &deadline);
        else
            pthread_cond_wait(&objects->condition, &objects->mutex);
    }
    link->taken++;
    unlock_mutex(link);
}

static void signal_condition(Link *link)
{
    bool signals_under_lock = link->plan.variant & 2;
    lock_mutex(link);
    link->objects->posted++;
    if (!signals_under_lock)
        unlock_mutex(link);
    (link->plan.variant & 1 ? pthread_cond_broadcast
                            : pthread_cond_signal)(&link->objects->condition);
    if (signals_under_lock)
        unlock_mutex(link);
}

const Mechanism by_condition = {create, .wait = await_condition, signal_condition};

static void await_semaphore(Link *link)
{
    struct timespec deadline = far_off();
    sem_t *semaphore = &link->objects->semaphore;
    check(!(link->plan.variant & 4 ? sem_timedwait(semaphore, &deadline) : sem_wait(semaphore)),
          "sem_wait");
}

static void post_semaphore(Link *link)
{
    sem_post(&link->objects->semaphore);
}

const Mechanism by_semaphore = {create, .wait = await_semaphore, post_semaphore};

static void meet(Link *link)
{
    pthread_barrier_wait(&link->objects->barrier);
}

const Mechanism by_barrier = {create, .wait = meet, meet};

static void futex_without_libc(atomic_int *word, long operation, long value)
{
#if defined(__x86_64__)
    long number = SYS_futex;
    register long timeout __asm__("r10") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(word), "S"(operation), "d"(value), "r"(timeout)
                     : "rcx", "r11", "memory");
#else
    register long x8 __asm__("x8") = SYS_futex, x0 __asm__("x0") = (long)word;
    register long x1 __asm__("x1") = operation, x2 __asm__("x2") = value, x3 __asm__("x3") = 0;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
#endif
}

extern const Mechanism by_futex_asm;

static void call_futex(Link *link, int operation, int value)
{
    operation |= link->plan.joins_processes ? 0 : FUTEX_PRIVATE_FLAG;
    if (link->plan.mechanism == &by_futex_asm)
        futex_without_libc(&link->objects->posted, operation, value);
    else
        syscall(SYS_futex, &link->objects->posted, operation, value, NULL, NULL, 0);
}

static void await_futex(Link *link)
{
    while (link->objects->posted == link->taken)
        call_futex(link, FUTEX_WAIT, link->taken);
    link->taken++;
}

static void wake_futex(Link *link)
{
    link->objects->posted++;
    call_futex(link, FUTEX_WAKE, 1);
}

const Mechanism by_futex = {.wait = await_futex, wake_futex};
const Mechanism by_futex_asm = {.wait = await_futex, wake_futex};
