/* Who sent the signal that ended a wait. */
#pragma once

#include "probe/osrt/stamps.h"

/* `number` is 0 if it is not known. */
Waker who_signalled(int number, Span wait);
/* Follows the calls that programs make through syscall(), before they are made. */
void signals_before_syscall(long number, long a, long b, long c);

/* The id of a thread's CPU clock is made from the thread's. */
PROBE_INLINE uint32_t id_of_thread(pthread_t thread)
{
    clockid_t clock = 0;
    return thread && NEXT(pthread_getcpuclockid)(thread, &clock) == 0 ? ~clock >> 3 : 0;
}
