/* Each mode leaves a call that waits for ever, without its return, and then computes. */
#include <setjmp.h>
#include <ucontext.h>

#include "support.h"

static int never_written[2];
static sigjmp_buf target;
static void *builtin_target[5];
static ucontext_t context, interrupted;
static void (*leave)();
static char handler_stack[64 << 10];

static void on_alarm(int)
{
    leave();
}

static void at_alarm(void (*how)(), char *stack = nullptr)
{
    leave = how;
    stack_t alternate = {stack, 0, sizeof handler_stack};
    struct sigaction action = {};
    action.sa_handler = on_alarm;
    action.sa_flags = SA_RESTART | (stack ? SA_ONSTACK : 0);
    CHECK(pipe(never_written) == 0 && (!stack || sigaltstack(&alternate, nullptr) == 0));
    CHECK(sigaction(SIGALRM, &action, nullptr) == 0);
}

static void after_100_ms(void (*how)(), char *stack = nullptr)
{
    at_alarm(how, stack);
    CHECK(ualarm(100000, 0) == 0);
}

FRAME static void wait_for_ever()
{
    char byte;
    /* Through a pointer, so that the compiler expects exceptions from it. */
    static ssize_t (*volatile reader)(int, void *, size_t) = read;
    CHECK(reader(never_written[0], &byte, 1) == 1);
}

/* It makes no traced call, which would show that the last one is over. */
FRAME static void compute()
{
    burn(150);
}

static void by_long_jump(void (*how)(), char *stack = nullptr)
{
    after_100_ms(how, stack);
    if (!sigsetjmp(target, 1))
        wait_for_ever();
    compute();
}

static void by_longjmp()
{
    by_long_jump([] { longjmp(target, 1); });
}

static void by_siglongjmp()
{
    by_long_jump([] { siglongjmp(target, 1); });
}

static void from_a_lower_stack()
{
    by_long_jump([] { _longjmp(target, 1); }, handler_stack);
}

static void from_a_higher_stack()
{
    char stack[sizeof handler_stack];
    by_long_jump([] { siglongjmp(target, 1); }, stack);
    _exit(0);
}

/* The test sends the alarm, and later SIGUSR1 to end it. */
static void by_builtin()
{
    static volatile sig_atomic_t may_end;
    signal(SIGUSR1, [](int) { may_end = 1; });
    at_alarm([] { __builtin_longjmp(builtin_target, 1); });
    announce();
    if (!__builtin_setjmp(builtin_target))
        wait_for_ever();
    do
        compute();
    while (!may_end);
}

static void by_context(void (*how)())
{
    static volatile bool is_back;
    after_100_ms(how);
    getcontext(&context);
    if (!is_back) {
        is_back = true;
        wait_for_ever();
    }
    compute();
}

static void by_setcontext()
{
    by_context([] { setcontext(&context); });
}

static void by_swapcontext()
{
    by_context([] { swapcontext(&interrupted, &context); });
}

static void by_exception()
{
    after_100_ms([] { throw 1; });
    try {
        wait_for_ever();
    } catch (int) {
        compute();
    }
}

static void *wait_and_clean_up(void *)
{
    struct CleanUp {
        ~CleanUp()
        {
            compute();
        }
    } clean_up;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    wait_for_ever();
    return nullptr;
}

static void by_cancellation()
{
    CHECK(pipe(never_written) == 0);
    pthread_t thread = spawn(wait_and_clean_up, nullptr);
    nap(100);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, nullptr) == 0);
}

static void by_pthread_exit()
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, nullptr);
    after_100_ms([] { pthread_exit(nullptr); });
    run_threads(1, wait_and_clean_up, nullptr);
}

/* The handler leaves a call of its own, and then lets the first one return. */
static void inside_the_handler()
{
    after_100_ms([] {
        sigset_t none;
        sigemptyset(&none);
        leave = [] { siglongjmp(target, 1); };
        ualarm(10000, 0);
        if (!sigsetjmp(target, 1))
            sigsuspend(&none);
        burn(30);
        CHECK(write(never_written[1], "", 1) == 1);
    });
    wait_for_ever();
}

MAIN(MODE(by_longjmp) MODE(by_siglongjmp) MODE(from_a_lower_stack) MODE(from_a_higher_stack)
         MODE(by_builtin) MODE(by_setcontext) MODE(by_swapcontext) MODE(by_exception)
             MODE(by_cancellation) MODE(by_pthread_exit) MODE(inside_the_handler))
