/* Steps back before the program confines itself, and sees what it does through syscall(). */
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include "probe/core/core.h"
#include "probe/source.h"

/* Linux 5.3 added it, under one number on every processor. */
#define CLONE3_CALL 435

typedef long (*AnyFunction)(long, ...);

/* Has `confine` install the filter `given`, or strict mode if that is NULL. */
static long confine_with(const struct sock_fprog *given, bool all_threads, AnyFunction confine,
                         const long *arguments)
{
    Filter *filter = filter_copy(given);
    if (!filter)
        return confine(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    /* Taking a ring needs system calls. */
    source_begin();
    /* Without the counter, time comes from the vDSO, which may itself make this system call. */
    bool tells_time = given && (!session || weft_config->ticks_from_counter ||
                                filter_allows(filter, SYS_clock_gettime));
    if (!tells_time)
        process_stop_watching();
    else if (!filter_allows(filter, SYS_rt_sigreturn))
        sampler_stop_process();
    bool may_sleep = filters_allow(SYS_nanosleep, NULL);
    bool is_new = filter_adopt(filter);
    if (all_threads)
        system_calls_settle(may_sleep);
    long result = confine(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4]);
    if ((int)result == -1 && is_new)
        filter_withdraw(filter);
    return result;
}

static long by_prctl(long option, long mode, long filter, long d, long e)
{
    return confine_with(mode == SECCOMP_MODE_STRICT ? NULL : (void *)filter, false,
                        NEXT_ADDRESS(prctl), (const long[]){option, mode, filter, d, e});
}

static long by_system_call(long number, long mode, long flags, long filter, long e)
{
    bool is_strict = number == SYS_prctl ? flags == SECCOMP_MODE_STRICT : !filter;
    bool all_threads = number == SYS_seccomp && flags & SECCOMP_FILTER_FLAG_TSYNC;
    return confine_with(is_strict ? NULL : (void *)filter, all_threads, NEXT_ADDRESS(syscall),
                        (const long[]){number, mode, flags, filter, e});
}

/* Libraries try these calls with no filter, or with bad flags, to see what the kernel has. */
static bool prctl_confines(int option, long mode, const void *filter)
{
    if (option == PR_SET_TSC && mode == PR_TSC_SIGSEGV)
        process_stop_watching();
    return option == PR_SET_SECCOMP &&
           (mode == SECCOMP_MODE_STRICT || (mode == SECCOMP_MODE_FILTER && filter));
}

static bool seccomp_confines(int mode, int flags, const void *filter)
{
    return mode == SECCOMP_SET_MODE_STRICT ? !flags && !filter
                                           : mode == SECCOMP_SET_MODE_FILTER && filter;
}

void *before_prctl(int option, long mode, const void *filter)
{
    return prctl_confines(option, mode, filter) ? (void *)by_prctl : NEXT_ADDRESS(prctl);
}
ARCH_DEFINE_FORWARDER(prctl, before_prctl)

void *before_syscall(long number, long a, long b, const void *c)
{
    if ((number == SYS_seccomp && seccomp_confines((int)a, (int)b, c)) ||
        (number == SYS_prctl && prctl_confines((int)a, b, c)))
        return (void *)by_system_call;
    if (number == SYS_execve || number == SYS_execveat)
        return (void *)launch_by_system_call;
    if (number == SYS_prlimit64 || number == SYS_setrlimit || number == SYS_getrlimit ||
        number == SYS_mlockall)
        return (void *)limits_by_system_call;
    if (number == SYS_rt_sigaction && (int)a == SAMPLE_SIGNAL && sampled_threads)
        return (void *)sampler_keep_handler;
    if (number == SYS_clone || number == CLONE3_CALL || number == ARCH_FORK_CALL)
        writers_expect_fork(FORK_WITHOUT_HANDLERS);
    return NEXT_ADDRESS(syscall);
}
#ifndef CORE_WITHIN_OSRT
ARCH_DEFINE_FORWARDER(syscall, before_syscall)
#endif
