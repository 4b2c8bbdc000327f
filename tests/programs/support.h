/* For the programs that tests profile. Each has modes, chosen by its first argument. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Keeps a function in the stack and under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            fprintf(stderr, "line %d: %s (errno %d)\n", __LINE__, #condition, errno); \
            _exit(99); \
        } \
    } while (0)

static inline double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* By CPU time, so that a busy machine does not change the answer. */
static inline __attribute__((always_inline)) void burn(double milliseconds)
{
    double end = seconds_on(CLOCK_THREAD_CPUTIME_ID) + milliseconds / 1e3;
    do {
        for (volatile int i = 0; i < 100000; i = i + 1)
            ;
    } while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < end);
}

static inline __attribute__((always_inline)) void nap(long milliseconds)
{
    struct timespec length = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    CHECK(nanosleep(&length, NULL) == 0);
}

static inline pthread_t spawn(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

static inline void run_threads(long count, void *(*function)(void *), void *argument)
{
    pthread_t *threads = (pthread_t *)calloc(count, sizeof *threads);
    for (long i = 0; i < count; i++)
        threads[i] = spawn(function, argument);
    for (long i = 0; i < count; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    free(threads);
}

static inline int exit_status_of(pid_t child)
{
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, __WALL) == child && WIFEXITED(status));
    return WEXITSTATUS(status);
}

/* Tells the test that the program has come this far. */
static inline void announce(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
}

static char **arguments; /* those after the mode */

static inline long number(int position)
{
    CHECK(arguments[position]);
    return atol(arguments[position]);
}

#define MODE(name) \
    if (strcmp(argv[1], #name) == 0) { \
        name(); \
        return 0; \
    }
#define MAIN(modes) \
    int main(int argc, char **argv) \
    { \
        CHECK(argc > 1); \
        arguments = argv + 2; \
        modes CHECK(!"a known mode"); \
    }
