/*
 * Pauses the sampling timer during calls that a signal would cut short. It is loaded only where a
 * timer can fire in a system call: under gVisor, and on old kernels.
 */
#include "probe/probe.h"

/* clang-format off */
#define INTERRUPTIBLE_CALLS(X) \
    /* These fail with EINTR whatever the handler's flags */ \
    X(sleep) X(usleep) X(nanosleep) X(clock_nanosleep) X(thrd_sleep) X(pause) X(sigsuspend) \
    X(sigwaitinfo) X(sigtimedwait) X(poll) X(__poll_chk) X(ppoll) X(__ppoll_chk) X(select) \
    X(pselect) X(epoll_wait) X(epoll_pwait) X(epoll_pwait2) X(sem_timedwait) X(sem_clockwait) \
    X(semop) X(semtimedop) X(msgsnd) X(msgrcv) X(aio_suspend) X(aio_suspend64) \
    /* These do on a socket with a timeout, or they move fewer bytes */ \
    X(accept) X(accept4) X(connect) X(send) X(sendto) X(sendmsg) X(sendmmsg) X(recv) X(__recv_chk) \
    X(recvfrom) X(__recvfrom_chk) X(recvmsg) X(recvmmsg) X(read) X(__read_chk) X(readv) X(write) \
    X(writev) X(sendfile) X(sendfile64) X(splice)
/* clang-format on */

typedef long (*AnyFunction)(long, ...);

/* If the call is left by longjmp, the timer stays paused until the end of the next one. */
static long paused(AnyFunction callee, long a, long b, long c, long d, long e, long f, long g)
{
    weft_sampler_pause();
    long result = callee(a, b, c, d, e, f, g);
    weft_sampler_resume();
    return result;
}

#define DEFINE(name) \
    INTERPOSE(long, name, (long a, long b, long c, long d, long e, long f)) \
    { \
        return paused(NEXT_ADDRESS(name), a, b, c, d, e, f, 0); \
    }
INTERRUPTIBLE_CALLS(DEFINE)

static long paused_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    return paused(NEXT_ADDRESS(syscall), number, a, b, c, d, e, f);
}

/* Some other system calls cannot return through a wrapper. */
void *choose_syscall(long number)
{
    bool sleeps = number == SYS_futex || number == SYS_nanosleep || number == SYS_clock_nanosleep ||
                  number == SYS_ppoll || number == SYS_pselect6 || number == SYS_epoll_pwait ||
                  number == SYS_io_getevents;
    return sleeps ? (void *)paused_system_call : NEXT_ADDRESS(syscall);
}
ARCH_DEFINE_FORWARDER(syscall, choose_syscall)
