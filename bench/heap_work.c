/*
 * heap_work loop COUNT: only allocates and frees, and prints how long that took.
 * heap_work sites: ten functions allocate from 1.8% to 18% of the bytes, and keep a tenth of them.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static void *used(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

static void loop(long count)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (long i = 0; i < count; i++)
        free(used(malloc(64 + (i & 127))));
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("measured: %f\n",
           (double)(end.tv_sec - start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9);
}

enum {
    ROUNDS = 2000,
    BYTES_IN_A_SHARE = 8000,
};

/* site_N asks for N shares in each round, in blocks of its own size. */
#define SITE(number, size) \
    static __attribute__((noinline)) void site_##number(int keeps) \
    { \
        for (int i = 0; i < (number)*BYTES_IN_A_SHARE / (size); i++) { \
            void *block = used(memset(used(malloc(size)), 1, size)); \
            free(keeps ? NULL : block); \
        } \
    }
#define SITES(X) \
    X(1, 40) \
    X(2, 8000) X(3, 100) X(4, 32000) X(5, 200) X(6, 1000) X(7, 80) X(8, 4000) X(9, 72000) X(10, 500)
SITES(SITE)

int main(int argc, char **argv)
{
    if (argc == 3)
        loop(strtol(argv[2], NULL, 10));
#define CALL(number, size) site_##number(round % 10 == 0);
    for (int round = 0; argc == 2 && round < ROUNDS; round++) {
        SITES(CALL)
    }
    return 0;
}
