#include "probe/osrt/signals.h"

#include <signal.h>

#include "probe/osrt/calls.h"

typedef enum {
    TO_THREAD,
    TO_PROCESS,
    TO_GROUP,
} Audience;

static Channel signal_channel(Audience audience, uint32_t id, int number)
{
    return key_of(SPACE_SIGNAL, (uint64_t)audience << 32 | id, number);
}

static void stamp_signal(Audience audience, uint32_t id, int number)
{
    uint64_t now = number ? source_begin() : 0;
    if (!now)
        return;
    if (audience == TO_GROUP && !id)
        id = (uint32_t)system_call(SYS_getpgid, 0);
    stamp_end(stamp_begin(signal_channel(audience, id, number), STAMP_SENT, now, 0), now);
    /* A handler that signals itself, as PostgreSQL's do, must not hide who interrupted the call. */
    uint32_t own_id = audience == TO_THREAD ? weft_thread.writers[0].tid : weft_process.pid;
    if (id != own_id || !calls_in_progress())
        stamp_end(stamp_begin(signal_channel(audience, id, 0), STAMP_SENT, now, 0), now);
}

static void stamp_kill(pid_t pid, int number)
{
    stamp_signal(pid > 0 ? TO_PROCESS : TO_GROUP, pid > 0 ? (uint32_t)pid : -(uint32_t)pid, number);
}

static Waker later(Waker a, Waker b)
{
    return b.outcome == OUTCOME_WOKEN && b.time > a.time && b.thread != own_peer_id() ? b : a;
}

Waker who_signalled(int number, Span wait)
{
    Waker waker = {0};
    const uint32_t ids[] = {
        [TO_THREAD] = weft_thread.writers[0].tid, [TO_PROCESS] = weft_process.pid};
    for (Audience audience = TO_THREAD; audience <= TO_GROUP; audience++) {
        if (audience == TO_GROUP && waker.time)
            break;
        uint32_t id = audience == TO_GROUP ? (uint32_t)system_call(SYS_getpgid, 0) : ids[audience];
        waker = later(waker, last_to_stamp(signal_channel(audience, id, number), STAMP_SENT, wait));
    }
    if (!waker.time && (number == SIGALRM || number == SIGVTALRM || number == SIGPROF))
        waker.outcome = OUTCOME_TIMEOUT;
    return waker;
}

void signals_before_syscall(long number, long a, long b, long c)
{
    if (number == SYS_kill)
        stamp_kill((pid_t)a, (int)b);
    else if (number == SYS_tkill)
        stamp_signal(TO_THREAD, a, (int)b);
    else
        stamp_signal(TO_THREAD, b, (int)c);
}

#define DEFINE_SENDING(name, stamp) \
    INTERPOSE(int, name, (long a, long b, long c)) \
    { \
        stamp; \
        return ((int (*)(long, long, long))NEXT_ADDRESS(name))(a, b, c); \
    }
DEFINE_SENDING(kill, stamp_kill((pid_t)a, (int)b))
DEFINE_SENDING(sigqueue, stamp_kill((pid_t)a, (int)b))
DEFINE_SENDING(killpg, stamp_signal(TO_GROUP, a, (int)b))
DEFINE_SENDING(pthread_sigqueue, stamp_signal(TO_THREAD, id_of_thread(a), (int)b))
DEFINE_SENDING(tgkill, stamp_signal(TO_THREAD, b, (int)c))
/* Its older version, which fails for a thread that has ended, is left alone. */
DEFINE_SENDING(pthread_kill, stamp_signal(TO_THREAD, id_of_thread(a), (int)b))
