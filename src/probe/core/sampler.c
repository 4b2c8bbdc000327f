/*
 * The timer sampler: a CPU-time timer for each thread, whose handler copies the stack.
 *
 * It uses the signal by which glibc tells all threads of a change of user. glibc lets no program
 * block, wait for or handle that one, so the program's masks and handlers cannot meet ours, and
 * nothing has to pretend otherwise. Those requests are passed on to glibc's handler.
 */
#include <time.h>
#include <unistd.h>

#include "probe/core/core.h"

enum {
    LAST_SIGNAL_PAUSE_NS = 20000000,
};

typedef void (*SignalHandler)(int, siginfo_t *, void *);

static _Atomic SignalHandler glibc_handler;
static _Atomic bool is_stopped;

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

static void delete_timer(SampledThread *thread)
{
    int timer = atomic_exchange(&thread->timer, NO_TIMER);
    if (timer != NO_TIMER)
        system_call(SYS_timer_delete, timer);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER) {
        if (glibc_handler)
            glibc_handler(number, info, context);
        return;
    }
    _Atomic uint32_t *under_way = system_calls_begin();
    /* Timers fire on the scheduler's tick alone, so one signal may stand for several periods. */
    Writer *writer = writer_enter();
    if (writer) {
        write_sample(writer, 1 + (uint32_t)info->si_overrun, context);
        writer_leave(writer);
    } else if (!probe_epoch() && weft_thread.sampled) {
        delete_timer(weft_thread.sampled);
    }
    --*under_way;
}

/* glibc puts its own in place when it starts its first thread, so each thread looks again. */
static bool install_handler(void)
{
    KernelSigaction action = {0};
    if (system_call(SYS_rt_sigaction, SAMPLE_SIGNAL, 0, &action, sizeof action.mask) != 0)
        return false;
    if (action.handler == (void *)on_signal)
        return true;
    if (action.handler != (void *)SIG_DFL && action.handler != (void *)SIG_IGN)
        glibc_handler = action.handler;
    action = (KernelSigaction){
        .handler = on_signal,
        .flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK | ARCH_SA_RESTORER,
        .restorer = return_from_signal,
        .mask = UINT64_MAX,
    };
    return system_call(SYS_rt_sigaction, SAMPLE_SIGNAL, &action, 0, sizeof action.mask) == 0;
}

/* Service managers go past glibc to reset every signal, and the next sample would kill them. */
long sampler_keep_handler(long number, long signal, const void *wanted, void *old, long size)
{
    KernelSigaction action, *found = old;
    bool is_read = wanted && read_own_memory(&action, wanted, sizeof action) == sizeof action;
    long result = NEXT(syscall)(number, signal, is_read ? NULL : wanted, old, size);
    if (result == 0 && found && found->handler == (void *)on_signal)
        *found =
            (KernelSigaction){.handler = glibc_handler, .flags = glibc_handler ? SA_SIGINFO : 0};
    if (result == 0 && is_read)
        glibc_handler = action.handler == (void *)SIG_IGN ? NULL : action.handler;
    return result;
}

static struct timespec timespec_of(uint64_t ns)
{
    return (struct timespec){(time_t)(ns / 1000000000), (long)(ns % 1000000000)};
}

/* gVisor may notice only here that a period has passed. Users then meet this name in a sample. */
static __attribute__((noinline)) long weft_time_spent_before_this_call(int timer,
                                                                       struct itimerspec *old)
{
    static const struct itimerspec never;
    return checked_system_call(SYS_timer_settime,
                               (const long[6]){timer, 0, (long)&never, (long)old});
}

/* In a child that no handler saw, the parent's number may have gone to a timer of the program's. */
static bool has_timer(const SampledThread *thread)
{
    return thread && thread->timer != NO_TIMER && !writers_are_borrowed() && !process_is_fresh();
}

void weft_sampler_pause(void)
{
    SampledThread *thread = weft_thread.sampled;
    struct itimerspec old = {0};
    if (has_timer(thread) && weft_time_spent_before_this_call(thread->timer, &old) == 0)
        thread->left_ns =
            (uint64_t)old.it_value.tv_sec * 1000000000 + old.it_value.tv_nsec ?: thread->left_ns;
}

void weft_sampler_resume(void)
{
    SampledThread *thread = weft_thread.sampled;
    if (!has_timer(thread) || thread->lacks_stack)
        return;
    struct itimerspec setting = {timespec_of(weft_config->sample_period_ns),
                                 timespec_of(thread->left_ns)};
    system_call(SYS_timer_settime, thread->timer, 0, &setting);
}

static bool create_timer(SampledThread *thread)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    event._sigev_un._tid = (pid_t)system_call(SYS_gettid);
    int timer = 0;
    if (system_call(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0)
        return false;
    thread->timer = timer;
    thread->left_ns = weft_config->sample_period_ns;
    if (is_stopped)
        delete_timer(thread);
    return true;
}

void sampler_start_thread(void)
{
    if (!weft_config->sample_period_ns || is_stopped)
        return;
    if (install_handler() && signal_stack_begin_thread() && create_timer(weft_thread.sampled))
        weft_sampler_resume();
    else if (weft_thread.sampled && filters_allow(SYS_timer_create, NULL))
        session->timers_refused++; /* memory and filters have gaps of their own */
}

void sampler_stop_thread(void)
{
    if (!weft_thread.sampled)
        return;
    delete_timer(weft_thread.sampled);
    signal_stack_end_thread();
}

void sampler_stop_process(void)
{
    if (atomic_exchange(&is_stopped, true) || !sampled_threads)
        return;
    if (!process_is_stopped)
        note_own_gap(GAP_SAMPLES_FORBIDDEN);
    for (SampledThread *thread = sampled_threads; thread; thread = thread->next)
        delete_timer(thread);
    /* Another thread may have a signal on its way, which nothing here can see. */
    if (sampled_threads->next)
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = LAST_SIGNAL_PAUSE_NS});
}
