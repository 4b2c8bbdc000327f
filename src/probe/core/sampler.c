/*
 * The timer sampler: a CPU-time timer for each thread, whose handler copies the stack.
 *
 * It uses the signal by which glibc tells all threads of a change of user. glibc lets no program
 * block, wait for or handle that one, so the program's masks and handlers cannot meet ours, and
 * nothing has to pretend otherwise. Those requests are passed on to glibc's handler.
 *
 * Python's frames are on the heap, so a Python thread samples itself even where perf samples the
 * rest. An event of its own then covers the time in user mode, at the full rate. Its timer fires
 * on every tick, and covers the ticks that the kernel has charged to itself.
 */
#include <time.h>
#include <unistd.h>

#include "probe/core/core.h"

enum {
    LAST_SIGNAL_PAUSE_NS = 20000000,
    CLOCK_STEP_NS = 10000000,
    LESS_THAN_A_TICK_NS = 500000,
    /* Any more often, and the handler would leave the program little time. */
    SHORTEST_EVENT_PERIOD_NS = 200000,
    /* The calling thread's clocks that count by ticks. */
    USER_CLOCK = -3,
    USER_AND_KERNEL_CLOCK = -4,
    /* A pause that is shorter than this is not worth telling from none. */
    BRIEF_PAUSE_TICKS = 1 << 20,
};

typedef void (*SignalHandler)(int, siginfo_t *, void *);

static _Atomic SignalHandler glibc_handler;
static _Atomic bool is_stopped;

ARCH_DEFINE_SIGNAL_RETURN(return_from_signal)

static void write_sample(Writer *writer, uint32_t weight, bool is_kernel_time,
                         const ucontext_t *context)
{
    uint64_t registers[REGISTER_COUNT];
    arch_registers_from_signal(context, registers);
    uintptr_t sp = registers[REGISTER_SP];
    uint32_t stack_size = weft_config->copy_sampled_stacks ? weft_stack_size(sp) : 0;
    uint64_t now = probe_ticks();
    write_python_stack(writer, sp);
    SampleRecord *record = writer_reserve(writer, sizeof *record + stack_size);
    if (!record)
        return;
    record->cpu = 0;
    system_call(SYS_getcpu, &record->cpu);
    arch_copy(record->registers, registers, sizeof registers);
    uint32_t size = sizeof *record + (stack_size ? weft_stack_copy(record + 1, sp, stack_size) : 0);
    record->header = record_header(RECORD_SAMPLE, is_kernel_time, size, weight, now);
    writer_commit(writer, size);
}

static void close_event(SampledThread *thread)
{
    own_event_close(atomic_exchange(&thread->event, NULL));
}

/* A little short, so that it does not keep in step with the tick. */
static uint64_t event_period_ns(void)
{
    uint64_t wanted = weft_config->python_period_ns;
    wanted = wanted > SHORTEST_EVENT_PERIOD_NS ? wanted : SHORTEST_EVENT_PERIOD_NS;
    return wanted - wanted / 97;
}

/* The first signal comes at a random point, so that a short thread has its chance of a sample. */
static void open_event(SampledThread *thread, bool is_first)
{
    uint64_t period = event_period_ns();
    period -= is_first ? (probe_ticks() * 0x9e3779b97f4a7c15ULL >> 32) % period : 0;
    own_event_open(&thread->event, period, is_first);
    if (is_stopped)
        close_event(thread);
}

static void tell_of_end(SampledThread *thread)
{
    SelfSampling *told = thread->told;
    if (told && !told->until)
        told->until = probe_ticks();
}

/* A child that has not yet forgotten its parent has none of these, but may have their numbers. */
static void stop_signals(SampledThread *thread)
{
    if (process_is_fresh())
        return;
    close_event(thread);
    tell_of_end(thread);
    int timer = atomic_exchange(&thread->timer, NO_TIMER);
    if (timer != NO_TIMER)
        system_call(SYS_timer_delete, timer);
}

static uint64_t clock_ns(int clock)
{
    struct timespec time = {0};
    system_call(SYS_clock_gettime, clock, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* The time since the last tick that no event covers. */
static uint64_t take_tick(SampledThread *thread)
{
    uint64_t user = clock_ns(USER_CLOCK), both = clock_ns(USER_AND_KERNEL_CLOCK);
    if (user < thread->user_ns || both < user + thread->kernel_ns)
        return 0;
    uint64_t time = both - user - thread->kernel_ns + (thread->event ? 0 : user - thread->user_ns);
    thread->user_ns = user;
    thread->kernel_ns = both - user;
    return time;
}

/*
 * gVisor's CPU clock moves in steps of many periods, and a signal forgets its overrun if the timer
 * is paused before it arrives. The clock tells how much of a step it stands for.
 */
static uint32_t periods_passed(SampledThread *thread, const siginfo_t *info)
{
    uint32_t told = 1 + (uint32_t)info->si_overrun;
    struct timespec time;
    if (!thread || !thread->was_paused ||
        system_call(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time) != 0)
        return told;
    uint64_t now = (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
    uint64_t passed = now - thread->sampled_at_ns;
    uint64_t periods =
        (passed < CLOCK_STEP_NS ? passed : CLOCK_STEP_NS) / weft_config->sample_period_ns;
    thread->sampled_at_ns = now;
    return periods > told && now % CLOCK_STEP_NS == 0 ? (uint32_t)periods : told;
}

/* How many periods a signal stands for. Timers fire on the scheduler's tick alone. */
static uint32_t weight_of(SampledThread *thread, const siginfo_t *info)
{
    bool is_tick = info->si_code == SI_TIMER;
    if (!weft_config->python_period_ns)
        return periods_passed(thread, info);
    if (!thread)
        return 0;
    uint64_t *unsampled = &thread->unsampled_ns[is_tick];
    *unsampled += is_tick ? take_tick(thread) : event_period_ns();
    uint64_t weight = *unsampled / weft_config->python_period_ns;
    *unsampled %= weft_config->python_period_ns;
    return (uint32_t)weight;
}

static void take_over_from_perf(SampledThread *thread);

/* FALSE if a signal that comes now stands for no time in which the thread was to be sampled. */
static bool follow_switch(SampledThread *thread)
{
    bool is_on = probe_is_on();
    if (!thread || !thread->told || thread->timer == NO_TIMER || thread->is_dormant != is_on)
        return is_on;
    if (is_on) {
        take_over_from_perf(thread);
    } else {
        close_event(thread);
        tell_of_end(thread);
        thread->is_dormant = true;
    }
    return false;
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    if (info->si_code != SI_TIMER && info->si_code != POLL_IN && info->si_code != POLL_HUP) {
        if (glibc_handler)
            glibc_handler(number, info, context);
        return;
    }
    _Atomic uint32_t *under_way = system_calls_begin();
    SampledThread *thread = weft_thread.sampled;
    uint32_t weight = follow_switch(thread) ? weight_of(thread, info) : 0;
    Writer *writer = weight ? writer_enter() : NULL;
    if (writer) {
        write_sample(writer, weight, thread && thread->told && info->si_code == SI_TIMER, context);
        writer_leave(writer);
    } else if (thread && (!probe_epoch() || !recorder_is_there())) {
        stop_signals(thread);
    }
    if (info->si_code == POLL_HUP && thread && thread->event) {
        open_event(thread, false);
        if (!thread->event && thread->timer == NO_TIMER)
            tell_of_end(thread);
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
static bool is_own(const SampledThread *thread)
{
    return thread && !writers_are_borrowed() && !process_is_fresh();
}

void weft_sampler_pause(void)
{
    SampledThread *thread = weft_thread.sampled;
    if (thread)
        thread->was_paused = true;
    struct itimerspec old = {0};
    if (!is_own(thread))
        return;
    close_event(thread);
    tell_of_end(thread);
    if (thread->timer != NO_TIMER && weft_time_spent_before_this_call(thread->timer, &old) == 0)
        thread->left_ns =
            (uint64_t)old.it_value.tv_sec * 1000000000 + old.it_value.tv_nsec ?: thread->left_ns;
}

static uint64_t timer_period_ns(void)
{
    return weft_config->sample_period_ns ?: LESS_THAN_A_TICK_NS;
}

static void take_over_from_perf(SampledThread *thread)
{
    SelfSampling *told = thread->told;
    thread->is_dormant = false;
    take_tick(thread);
    open_event(thread, true);
    if (!thread->event && thread->timer == NO_TIMER)
        return;
    uint64_t now = probe_ticks();
    told->covers_kernel = thread->timer != NO_TIMER;
    if (!told->since || (told->until && now - told->until > BRIEF_PAUSE_TICKS))
        told->since = now;
    told->until = 0;
}

void weft_sampler_resume(void)
{
    SampledThread *thread = weft_thread.sampled;
    if (!is_own(thread) || thread->lacks_stack || is_stopped)
        return;
    if (thread->told)
        take_over_from_perf(thread);
    struct itimerspec setting = {timespec_of(timer_period_ns()), timespec_of(thread->left_ns)};
    if (thread->timer != NO_TIMER)
        system_call(SYS_timer_settime, thread->timer, 0, &setting);
}

void sampler_follow_switch(void)
{
    SampledThread *thread = weft_thread.sampled;
    uint64_t own_signal = 1ULL << (SAMPLE_SIGNAL - 1), before;
    if (!is_own(thread) || !thread->is_dormant || is_stopped ||
        system_call(SYS_rt_sigprocmask, SIG_BLOCK, &own_signal, &before, sizeof before) != 0)
        return;
    follow_switch(thread);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, 0, sizeof before);
}

static bool create_timer(SampledThread *thread, int clock)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SAMPLE_SIGNAL};
    event._sigev_un._tid = (pid_t)system_call(SYS_gettid);
    int timer = 0;
    if (system_call(SYS_timer_create, clock, &event, &timer) != 0)
        return false;
    thread->timer = timer;
    thread->left_ns = timer_period_ns();
    if (is_stopped)
        stop_signals(thread);
    return true;
}

void sampler_start_thread(void)
{
    if (!weft_config->sample_period_ns || is_stopped)
        return;
    if (install_handler() && signal_stack_begin_thread() &&
        create_timer(weft_thread.sampled, CLOCK_THREAD_CPUTIME_ID))
        weft_sampler_resume();
    else if (weft_thread.sampled && filters_allow(SYS_timer_create, NULL))
        session->timers_refused++; /* memory and filters have gaps of their own */
}

/* Where this fails, perf goes on sampling the thread, without its Python frames. */
void sampler_start_python_thread(void)
{
    RingHeader *ring = weft_thread.writers[0].ring;
    if (!weft_config->python_period_ns || is_stopped || !ring ||
        (weft_thread.sampled && weft_thread.sampled->told) ||
        !filters_allow(SYS_rt_sigreturn, NULL) || !install_handler() ||
        !signal_stack_begin_thread())
        return;
    SampledThread *thread = weft_thread.sampled;
    thread->told = &ring->self_sampling;
    thread->user_ns = thread->kernel_ns = 0;
    /* So that the first signal is a sample, and the ticks' time is rounded to the nearest. */
    thread->unsampled_ns[true] = weft_config->python_period_ns / 2;
    thread->unsampled_ns[false] = weft_config->python_period_ns - 1;
    if (!weft_config->timers_interrupt_calls)
        create_timer(thread, USER_AND_KERNEL_CLOCK);
    weft_sampler_resume();
}

void sampler_restore_handler(void)
{
    if (sampled_threads && !weft_thread.sampled)
        install_handler();
}

void sampler_stop_thread(void)
{
    if (!weft_thread.sampled)
        return;
    stop_signals(weft_thread.sampled);
    weft_thread.sampled->told = NULL;
    signal_stack_end_thread();
}

void sampler_stop_process(void)
{
    if (atomic_exchange(&is_stopped, true) || !sampled_threads)
        return;
    if (!process_is_stopped)
        note_own_gap(GAP_SAMPLES_FORBIDDEN);
    for (SampledThread *thread = sampled_threads; thread; thread = thread->next)
        stop_signals(thread);
    /* Another thread may have a signal on its way, which nothing here can see. */
    if (sampled_threads->next)
        system_call(SYS_nanosleep, &(struct timespec){.tv_nsec = LAST_SIGNAL_PAUSE_NS});
}
