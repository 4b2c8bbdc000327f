/* C functions for Python to call, which take a given time and may call back. */
#include <time.h>

static inline __attribute__((always_inline)) void spin(long microseconds)
{
    struct timespec start, now;
    clock_gettime(CLOCK_MONOTONIC, &start);
    do {
        for (volatile int i = 0; i < 200; i++)
            ;
        clock_gettime(CLOCK_MONOTONIC, &now);
    } while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 <
             microseconds);
}

int spin_left(long microseconds)
{
    spin(microseconds);
    return 1;
}

int spin_right(long microseconds)
{
    spin(microseconds);
    return 2;
}

int call_back(void (*function)(void))
{
    function();
    return 3;
}
