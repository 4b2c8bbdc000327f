/* One planted wait for each mode. `cause` keeps `waiter` waiting while it is in `slow`. */
#include <linux/futex.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "support.h"

enum {
    SLOW_MS = 200,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER, other_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t *semaphore;
static volatile int is_ready, has_begun;
static int ends[2];

static int is(const char *kind)
{
    return strcmp(arguments[0], kind) == 0;
}

FRAME static void slow(void)
{
    has_begun = 1;
    burn(SLOW_MS);
}

FRAME static void *cause(void *unused)
{
    if (is("mutex"))
        pthread_mutex_lock(&lock);
    if (is("rwlock"))
        pthread_rwlock_wrlock(&rwlock);
    slow();
    if (is("condition"))
        pthread_mutex_lock(&lock);
    is_ready = 1;
    if (is("condition"))
        pthread_cond_signal(&condition);
    if (is("mutex") || is("condition"))
        pthread_mutex_unlock(&lock);
    if (is("rwlock"))
        pthread_rwlock_unlock(&rwlock);
    if (is("semaphore") || is("shared_semaphore"))
        sem_post(semaphore);
    if (is("barrier"))
        pthread_barrier_wait(&barrier);
    if (is("futex"))
        syscall(SYS_futex, &is_ready, FUTEX_WAKE_PRIVATE, 1);
    if (is("pipe") || is("poll"))
        CHECK(write(ends[1], "x", 1) == 1);
    static char room[1 << 16];
    if (is("full_pipe"))
        CHECK(read(ends[0], room, sizeof room) > 0);
    if (is("raw_read"))
        syscall(SYS_write, ends[1], "x", 1);
    return unused;
}

FRAME static void waiter(pthread_t thread, pid_t child)
{
    char byte = 0;
    while (!child && !has_begun)
        sched_yield();
    if (is("mutex") || is("condition"))
        pthread_mutex_lock(&lock);
    while (is("condition") && !is_ready)
        pthread_cond_wait(&condition, &lock);
    if (is("rwlock"))
        pthread_rwlock_rdlock(&rwlock);
    if (is("semaphore") || is("shared_semaphore"))
        sem_wait(semaphore);
    if (is("barrier"))
        pthread_barrier_wait(&barrier);
    if (is("futex"))
        syscall(SYS_futex, &is_ready, FUTEX_WAIT_PRIVATE, 0, NULL);
    if (is("join"))
        pthread_join(thread, NULL);
    if (is("child"))
        waitpid(child, NULL, 0);
    if (is("pipe"))
        CHECK(read(ends[0], &byte, 1) == 1);
    if (is("poll"))
        CHECK(poll(&(struct pollfd){ends[0], POLLIN}, 1, -1) == 1);
    if (is("full_pipe"))
        CHECK(write(ends[1], &byte, 1) == 1);
    if (is("raw_read"))
        syscall(SYS_read, ends[0], &byte, 1);
}

FRAME static void afterwards(void)
{
    burn(SLOW_MS / 2.0);
}

static void one(void)
{
    semaphore = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sem_init(semaphore, 1, 0);
    pthread_barrier_init(&barrier, NULL, 2);
    CHECK(pipe(ends) == 0 && fcntl(ends[1], F_SETPIPE_SZ, 4096) > 0);
    static const char page[4096];
    if (is("full_pipe"))
        CHECK(write(ends[1], page, sizeof page) == sizeof page);
    int forks = is("child") || is("pipe") || is("poll") || is("shared_semaphore");
    pid_t child = forks ? fork() : 0;
    if (forks && !child)
        exit(cause(NULL) != NULL);
    waiter(forks ? 0 : spawn(cause, NULL), child);
    afterwards();
}

FRAME static void *hog(void *unused)
{
    burn(350);
    is_ready = 1;
    return unused;
}

FRAME static void first_step(void)
{
    burn(200);
}

FRAME static void pause_between(void)
{
    int asked = 0;
    double start = seconds_on(CLOCK_MONOTONIC_RAW);
    /* Few and ever longer naps, which are not the polling that would put `hog` on the path. */
    for (int length = 100; !is_ready || asked < 200; length *= 2) {
        nap(length);
        asked += length;
    }
    printf("%d %f\n", asked, 1e3 * (seconds_on(CLOCK_MONOTONIC_RAW) - start));
}

FRAME static void *chain(void *unused)
{
    first_step();
    pause_between();
    return unused;
}

/* `hog` has the most CPU time, and ends before anything needs it. */
static void decoy(void)
{
    pthread_t busy = spawn(hog, NULL);
    pthread_join(spawn(chain, NULL), NULL);
    afterwards();
    pthread_join(busy, NULL);
}

FRAME static void *idle_worker(void *unused)
{
    pthread_mutex_lock(&lock);
    while (!is_ready)
        pthread_cond_wait(&condition, &lock);
    pthread_mutex_unlock(&lock);
    return unused;
}

static void pool(void)
{
    pthread_t workers[3];
    for (int i = 0; i < 3; i++)
        workers[i] = spawn(idle_worker, NULL);
    slow();
    pthread_mutex_lock(&lock);
    is_ready = 1;
    pthread_cond_broadcast(&condition);
    pthread_mutex_unlock(&lock);
    for (int i = 0; i < 3; i++)
        pthread_join(workers[i], NULL);
}

FRAME static void *forwards(void *unused)
{
    pthread_mutex_lock(&lock);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&other_lock);
    return unused;
}

FRAME static void *backwards(void *unused)
{
    pthread_mutex_lock(&other_lock);
    pthread_barrier_wait(&barrier);
    pthread_mutex_lock(&lock);
    return unused;
}

static void deadlock(void)
{
    pthread_barrier_init(&barrier, NULL, 2);
    spawn(forwards, NULL);
    pthread_join(spawn(backwards, NULL), NULL);
}

static void crowded(void)
{
    cpu_set_t one_cpu;
    CPU_ZERO(&one_cpu);
    CPU_SET(sched_getcpu(), &one_cpu);
    CHECK(sched_setaffinity(0, sizeof one_cpu, &one_cpu) == 0);
    spawn(hog, NULL);
    slow();
}

/* Nobody ever waits. */
static void uncontended(void)
{
    sem_t own;
    sem_init(&own, 0, 0);
    for (int i = 0; i < 1000; i++) {
        pthread_mutex_lock(&lock);
        pthread_cond_signal(&condition);
        pthread_mutex_unlock(&lock);
        pthread_rwlock_rdlock(&rwlock);
        pthread_rwlock_unlock(&rwlock);
        sem_post(&own);
    }
}

MAIN(MODE(one) MODE(decoy) MODE(pool) MODE(deadlock) MODE(crowded) MODE(uncontended))
