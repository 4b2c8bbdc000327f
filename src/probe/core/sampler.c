/*
 * The timer sampler: a CPU-time timer for each thread, whose handler copies the stack.
 *
 * It uses the signal that glibc reserves for thread cancellation. glibc lets no program block,
 * wait for or handle that one, so the program's masks and handlers cannot meet ours, and nothing
 * has to pretend otherwise. Cancellation requests are passed on to glibc's handler.
 */
#include <signal.h>
#include <time.h>

#include "probe/core/core.h"

#define SAMPLE_SIGNAL __SIGRTMIN

typedef void (*SignalHandler)(int, siginfo_t *, void *);

static _Atomic SignalHandler cancel_handler;

ARCH_DEFINE_SIGNAL_RETURN(return_from_signal)

static void write_sample(Writer *writer, uint32_t weight, const ucontext_t *context)
{
    uint64_t registers[REGISTER_COUNT];
    arch_registers_from_signal(context, registers);
    uintptr_t sp = registers[REGISTER_SP];
    uint32_t stack_size = weft_config->copy_sampled_stacks ? weft_stack_size(sp) : 0;
    uint64_t now = probe_ticks();
    SampleRecord *record = writer_reserve(writer, sizeof *record + stack_size);
    if (!record)
        return;
    record->cpu = 0;
    system_call(SYS_getcpu, &record->cpu);
    arch_copy(record->registers, registers, sizeof registers);
    uint32_t size = sizeof *record + (stack_size ? weft_stack_copy(record + 1, sp, stack_size) : 0);
    record->header = record_header(RECORD_SAMPLE, 0, size, weight, now);
    writer_commit(writer, size);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        /* It may not return, and the thread's clean-up must run under the program's mask. */
        const sigset_t *mask = &((ucontext_t *)context)->uc_sigmask;
        system_call(SYS_rt_sigprocmask, SIG_SETMASK, mask, 0, sizeof(uint64_t));
        if (cancel_handler)
            cancel_handler(number, info, context);
        return;
    }
    /* Timers fire on the scheduler's tick alone, so one signal may stand for several periods. */
    Writer *writer = writer_enter();
    if (writer) {
        write_sample(writer, 1 + (uint32_t)info->si_overrun, context);
        writer_leave(writer);
    } else if (!probe_epoch()) {
        sampler_stop_thread();
    }
}

void sampler_install_handler(void)
{
    KernelSigaction action = {0};
    if (!weft_config->sample_period_ns ||
        system_call(SYS_rt_sigaction, SAMPLE_SIGNAL, 0, &action, sizeof action.mask) != 0 ||
        action.handler == (void *)on_signal)
        return;
    if (action.handler != (void *)SIG_DFL && action.handler != (void *)SIG_IGN)
        cancel_handler = action.handler;
    /* Not on the alternate stack, which may be tiny, unless asked: Go moves the handler there. */
    action = (KernelSigaction){
        .handler = on_signal,
        .flags = SA_SIGINFO | SA_RESTART | (action.flags & SA_ONSTACK) | ARCH_SA_RESTORER,
        .restorer = return_from_signal,
        .mask = UINT64_MAX,
    };
    system_call(SYS_rt_sigaction, SAMPLE_SIGNAL, &action, 0, sizeof action.mask);
}

void sampler_start_thread(void)
{
    uint64_t period_ns = weft_config->sample_period_ns;
    if (!period_ns)
        return;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    event._sigev_un._tid = (pid_t)system_call(SYS_gettid);
    ProbeThread *thread = &weft_thread;
    thread->has_timer =
        system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &thread->timer) == 0;
    if (!thread->has_timer) {
        session->timers_refused++;
        return;
    }
    struct timespec period = {(time_t)(period_ns / 1000000000), (long)(period_ns % 1000000000)};
    struct itimerspec setting = {period, period};
    system_call(SYS_timer_settime, thread->timer, 0, &setting);
}

void sampler_stop_thread(void)
{
    if (weft_thread.has_timer)
        system_call(SYS_timer_delete, weft_thread.timer);
    weft_thread.has_timer = false;
}

/* glibc installs its handler on the first cancellation. Until ours is back it ignores timers. */
INTERPOSE(int, pthread_cancel, (pthread_t thread))
{
    int result = NEXT(pthread_cancel)(thread);
    if (session)
        sampler_install_handler();
    return result;
}
