/*
 * Every system call of the probes is made here. A seccomp filter may kill for a call that the
 * program would never make, so a call is first put to the program's own filters.
 */
#include <time.h>

#include "probe/core/core.h"

enum {
    SETTLING_PAUSE_NS = 200000,
    SETTLING_PAUSES = 2500,
};

/* Those who began before the last change of `phase` are counted apart from later ones. */
static _Atomic uint32_t phase, under_way[2];

_Atomic uint32_t *system_calls_begin(void)
{
    _Atomic uint32_t *count = &under_way[phase % 2];
    ++*count;
    return count;
}

long weft_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    return checked_system_call(number, (const long[]){a, b, c, d, e, f});
}

/* The wait is bounded, since a signal handler or a fork may have left a count standing. */
void system_calls_settle(bool may_sleep)
{
    for (int round = 0; round < 2; round++) {
        _Atomic uint32_t *earlier = &under_way[phase++ % 2];
        for (int pauses = 0; *earlier && pauses < SETTLING_PAUSES; pauses++) {
            struct timespec pause = {.tv_nsec = SETTLING_PAUSE_NS};
            if (may_sleep)
                arch_syscall(SYS_nanosleep, (long)&pause, 0, 0, 0, 0, 0);
            for (volatile int spins = 0; !may_sleep && spins < SETTLING_PAUSE_NS; spins++)
                ;
        }
    }
}
