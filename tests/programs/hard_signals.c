/* Signals, errno and jumps. */
#include <dlfcn.h>
#include <poll.h>
#include <setjmp.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <termios.h>

#include "../../examples/mini_nvtx.h"
#include "support.h"

static volatile sig_atomic_t handled;

static void count(int signal_number)
{
    handled += signal_number != 0;
}

static void handle(int signal_number, void (*handler)(int))
{
    CHECK(sigaction(signal_number, &(struct sigaction){.sa_handler = handler}, NULL) == 0);
}

static void every(long microseconds)
{
    setitimer(ITIMER_REAL, &(struct itimerval){{0, microseconds}, {0, microseconds}}, NULL);
}

/* It spends its CPU time on the way into waits, where a sampling signal would interrupt them. */
static void no_eintr(void)
{
    static struct pollfd many[500];
    for (int i = 0; i < 500; i++)
        many[i] = (struct pollfd){STDOUT_FILENO, POLLPRI};
    sigset_t none;
    sigemptyset(&none);
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.25) {
        CHECK(ppoll(many, 500, &(struct timespec){0, 1000}, &none) >= 0);
        CHECK(nanosleep(&(struct timespec){0, 1000}, NULL) == 0);
    }
    handle(SIGALRM, count);
    every(20000);
    CHECK(poll(NULL, 0, 5000) == -1 && errno == EINTR);
}

/* It takes over, then blocks, every signal there is, and uses SIGPROF for a profiler of its own. */
FRAME static void all_signals(void)
{
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        signal(signal_number, count);
    burn(100);
    CHECK(handled == 0);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value = {0, 10000}}, NULL);
    /* The kernel counts this timer in ticks, and on a busy machine we may run only between them. */
    do
        burn(100);
    while (!handled && seconds_on(CLOCK_THREAD_CPUTIME_ID) < 10);
    CHECK(handled == 1);

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    burn(200);
    CHECK(sigtimedwait(&all, NULL, &(struct timespec){0}) == -1 && errno == EAGAIN);
}

static void call_in_handler(int signal_number)
{
    int saved = errno;
    nvtxRangePushA("in handler");
    CHECK(write(-1, "", signal_number) == -1);
    nvtxRangePop();
    handled++;
    errno = saved;
}

/* Most signals arrive in the middle of a probe. */
static void busy_handlers(void)
{
    handle(SIGALRM, call_in_handler);
    every(100);
    for (int i = 0; i < 300000; i++) {
        nvtxRangePushA("interrupted");
        nvtxRangePop();
    }
    signal(SIGALRM, SIG_IGN);
    fprintf(stderr, "handled %d\n", handled);
}

static void *check_errno(void *unused)
{
    int null = open("/dev/null", O_WRONLY);
    for (int i = 0; i < 20000; i++) {
        errno = EDOM;
        nvtxRangePushA("errno");
        CHECK(write(null, "", 1) == 1 && errno == EDOM);
        CHECK(close(-1) == -1 && errno == EBADF);
        nvtxRangePop();
        CHECK(errno == EBADF);
    }
    return unused;
}

static void keeps_errno(void)
{
    run_threads(2, check_errno, NULL);
    CHECK(!dlopen("no such library", RTLD_NOW));
    CHECK(tcdrain(-1) == -1); /* the first use of a wrapper looks its function up */
    CHECK(dlerror());
}

static sigjmp_buf back;

static void jump_back(int signal_number)
{
    siglongjmp(back, signal_number);
}

FRAME static void wait_for_jump(void)
{
    pause();
}

static void jumps(void)
{
    handle(SIGALRM, jump_back);
    every(2000);
    for (volatile int round = 0; round < 20; round++) {
        if (!sigsetjmp(back, 1))
            wait_for_jump();
    }
    signal(SIGALRM, SIG_IGN);
    burn(5);
    _exit(0);
}

FRAME static void resets_signals(void)
{
    const long by_default[4] = {0};
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, by_default, NULL, sizeof(long));
    burn(100);
}

static void timer_in_raw_child(void)
{
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        static char stack[65536];
        timer_t timer;
        struct itimerspec setting = {.it_value.tv_sec = 600};
        CHECK(timer_create(CLOCK_MONOTONIC, NULL, &timer) == 0);
        CHECK(timer_settime(timer, 0, &setting, NULL) == 0);
        CHECK(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL) == 0);
        CHECK(timer_gettime(timer, &setting) == 0);
        _exit(setting.it_interval.tv_nsec != 0);
    }
    CHECK(exit_status_of(child) == 0);
}

MAIN(MODE(resets_signals) MODE(timer_in_raw_child) MODE(no_eintr) MODE(all_signals)
         MODE(busy_handlers) MODE(keeps_errno) MODE(jumps))
