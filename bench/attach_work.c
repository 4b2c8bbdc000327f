/*
 * attach_work THREADS busy|handoffs: work to attach to, beside that many threads that are blocked.
 * For each line of input it does one round, and prints the nanoseconds that it took.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    DEPTH = 12,
    BUSY_STEPS = 300000000,
    HANDOFFS = 20000,
    STEPS_BETWEEN_HANDOFFS = 10000,
};

static int there[2], back[2];

static long long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static __attribute__((noinline)) unsigned long compute(int depth, long steps)
{
    unsigned long state = depth ? compute(depth - 1, steps) : 1;
    for (long i = 0; !depth && i < steps; i++) {
        state = state * 6364136223846793005UL + 1;
        __asm__ volatile("" : "+r"(state));
    }
    __asm__ volatile("" : "+r"(state));
    return state;
}

static void *rest(void *unused)
{
    pause();
    return unused;
}

static void *answer(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        ;
    return unused;
}

static void hand_off(void)
{
    char byte = 0;
    for (int i = 0; i < HANDOFFS && write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;
         i++)
        compute(DEPTH, STEPS_BETWEEN_HANDOFFS);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (argc != 3 || pipe(there) || pipe(back) || pthread_create(&thread, NULL, answer, NULL))
        return 2;
    for (long i = strtol(argv[1], NULL, 10); i > 0; i--) {
        if (pthread_create(&thread, NULL, rest, NULL))
            return 1;
    }
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        long long start = now();
        if (strcmp(argv[2], "busy") == 0)
            compute(DEPTH, BUSY_STEPS);
        else
            hand_off();
        printf("%lld\n", now() - start);
    }
    return 0;
}
