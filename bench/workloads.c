/* What the benchmarks run, with and without a profiler. Timed loops print nanoseconds a turn. */
#include <spawn.h>
#include <stdint.h>
#include <sys/socket.h>

#include "../examples/mini_nvtx.h"
#include "../tests/programs/support.h"
#include "arch/arch.h"

#define TIME_LOOP(turns, body) \
    do { \
        long count = turns; \
        double start = seconds_on(CLOCK_MONOTONIC); \
        for (long i = 0; i < count; i++) { \
            body; \
        } \
        printf("%f\n", (seconds_on(CLOCK_MONOTONIC) - start) * 1e9 / (double)count); \
    } while (0)

/* The least that a range can cost: two counter reads, stored in a ring that is already there. */
static void floor_of_a_range(void)
{
    enum {
        WORDS = 1 << 15
    };
    static uint64_t words[WORDS];
    volatile uint64_t *ring = words;
    TIME_LOOP(number(0), ring[2 * i % WORDS] = arch_counter();
              ring[(2 * i + 1) % WORDS] = arch_counter());
}

static void ranges(void)
{
    TIME_LOOP(number(0), nvtxRangePushA("a plain string"); nvtxRangePop());
}

/* A stream to a pipe, which is what most programs print to under a shell or a service manager. */
static FILE *stream_to_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    FILE *stream = fdopen(ends[1], "w");
    CHECK(stream && fputs("so that it has a buffer", stream) >= 0);
    return stream;
}

/* These move no bytes and enter no kernel, so what is added shows clearly. */
static void quick_fwrites(void)
{
    size_t (*volatile write_items)(const void *, size_t, size_t, FILE *) = fwrite;
    FILE *stream = stream_to_pipe();
    TIME_LOOP(number(0), write_items("", 1, 0, stream));
}

static void quick_fputses(void)
{
    int (*volatile write_text)(const char *, FILE *) = fputs;
    FILE *stream = stream_to_pipe();
    TIME_LOOP(number(0), write_text("", stream));
}

static void quick_fprintfs(void)
{
    int (*volatile print)(FILE *, const char *, ...) = fprintf;
    FILE *stream = stream_to_pipe();
    TIME_LOOP(number(0), print(stream, ""));
}

/* The kernel returns from this at once. */
static void quick_writes(void)
{
    int fd = fileno(stream_to_pipe());
    TIME_LOOP(number(0), CHECK(write(fd, "", 0) == 0));
}

/* Short lines from a pipe, so the buffer serves all but one call in a thousand. */
static void quick_fgetses(void)
{
    /* NOLINTNEXTLINE(cert-env33-c) */
    FILE *stream = popen("yes", "r");
    char line[16];
    CHECK(stream);
    TIME_LOOP(number(0), CHECK(fgets(line, sizeof line, stream)));
    pclose(stream);
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void free_locks(void)
{
    /* glibc skips the atomic instructions until a process has had a second thread. */
    run_threads(1, do_nothing, NULL);
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    TIME_LOOP(number(0), pthread_mutex_lock(&lock); pthread_mutex_unlock(&lock));
}

FRAME static uint64_t branch(int depth, uint64_t seed)
{
    if (depth == 0)
        return seed * 6364136223846793005ULL + 1;
    return branch(depth - 1, branch(depth - 1, seed) >> 1);
}

static void compute(void)
{
    TIME_LOOP(number(0), branch(18, i));
}

static void *compute_quietly(void *unused)
{
    for (long i = number(1); i > 0; i--)
        branch(18, i);
    return unused;
}

static void busy_threads(void)
{
    run_threads(number(0), compute_quietly, NULL);
}

static pthread_barrier_t everyone;

static void *meet_often(void *unused)
{
    for (int i = 0; i < 20; i++) {
        nvtxRangePushA("meet");
        pthread_barrier_wait(&everyone);
        nvtxRangePop();
    }
    return unused;
}

static void live_threads(void)
{
    pthread_barrier_init(&everyone, NULL, number(0));
    TIME_LOOP(1, run_threads(number(0), meet_often, NULL));
}

/* Two processes pass a byte to and fro, so every call blocks or wakes. */
static void ping_pong(void)
{
    int ends[2];
    char byte = 0;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    pid_t child = fork();
    close(ends[child == 0]);
    int own = ends[child != 0];
    if (child == 0) {
        while (read(own, &byte, 1) == 1)
            CHECK(write(own, &byte, 1) == 1);
        _exit(0);
    }
    TIME_LOOP(number(0), CHECK(write(own, &byte, 1) == 1 && read(own, &byte, 1) == 1));
    close(own);
    exit_status_of(child);
}

/* Times a command from inside the profiler, which leaves out the profiler's start and end. */
static void command(void)
{
    pid_t child;
    TIME_LOOP(1, CHECK(posix_spawnp(&child, arguments[0], NULL, NULL, arguments, environ) == 0);
              CHECK(exit_status_of(child) == 0));
}

static void short_processes(void)
{
    char *argv[] = {"/bin/true", NULL};
    pid_t child;
    TIME_LOOP(number(0), CHECK(posix_spawn(&child, argv[0], NULL, NULL, argv, environ) == 0);
              exit_status_of(child));
}

/* Some of everything, for a number of seconds, with a new thread and new names all the time. */
static void steady(void)
{
    double end = seconds_on(CLOCK_MONOTONIC) + (double)number(0);
    for (long turn = 0; seconds_on(CLOCK_MONOTONIC) < end; turn++) {
        char name[32];
        snprintf(name, sizeof name, "turn %ld", turn);
        nvtxRangePushA(name);
        branch(16, turn);
        nap(1);
        nvtxRangePop();
        if (turn % 100 == 0)
            run_threads(1, do_nothing, NULL);
    }
}

MAIN(MODE(floor_of_a_range) MODE(ranges) MODE(quick_fwrites) MODE(quick_fputses)
         MODE(quick_fprintfs) MODE(quick_fgetses) MODE(quick_writes) MODE(free_locks) MODE(compute)
             MODE(busy_threads) MODE(live_threads) MODE(ping_pong) MODE(command)
                 MODE(short_processes) MODE(steady))
