/* Stacks with no room to spare, and the alternate signal stack as a program sees it. */
#include <sys/mman.h>
#include <ucontext.h>

#include "support.h"

enum {
    PAGE = 4096,
};

static void run_on_stack(void (*function)(void), char *stack, size_t size)
{
    static ucontext_t own, other;
    getcontext(&other);
    other.uc_stack = (stack_t){.ss_sp = stack, .ss_size = size};
    other.uc_link = &own;
    makecontext(&other, function, 0);
    swapcontext(&own, &other);
}

static char *above_guard(size_t size)
{
    char *memory =
        mmap(NULL, PAGE + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(mprotect(memory, PAGE, PROT_NONE) == 0);
    return memory + PAGE;
}

/* It has no room to read a clock. A fast processor takes a fifth of a nanosecond for each turn. */
FRAME static void spin(void)
{
    for (volatile long i = 0; i < 300000000; i = i + 1)
        ;
}

FRAME static void sleep_and_spin(void)
{
    nap(2);
    spin();
}

static void *use_guarded_pool(void *unused)
{
    _Alignas(PAGE) char pool[18 * PAGE];
    CHECK(mprotect(pool + 9 * PAGE, PAGE, PROT_NONE) == 0);
    run_on_stack(sleep_and_spin, pool, 9 * PAGE);
    CHECK(mprotect(pool, sizeof pool, PROT_READ | PROT_WRITE) == 0);
    return unused;
}

/* Coroutines' stacks are cut from a thread's own, with a guard page between them. */
static void guard_in_own_stack(void)
{
    use_guarded_pool(NULL);
    run_threads(1, use_guarded_pool, NULL);
}

static void *use_tiny_coroutine(void *unused)
{
    run_on_stack(spin, above_guard(512), 512);
    return unused;
}

static void tiny_coroutine(void)
{
    use_tiny_coroutine(NULL);
    run_threads(1, use_tiny_coroutine, NULL);
}

static stack_t own_stack;

/* Uses up the stack but for less than another signal needs. */
static void crowd_stack(int signal_number)
{
    char here;
    size_t left = (size_t)(&here - (char *)own_stack.ss_sp);
    CHECK(left < own_stack.ss_size);
    volatile char *filler = alloca(left - 512);
    filler[0] = (char)signal_number;
    spin();
}

static void own_signal_stack(void)
{
    stack_t found;
    CHECK(sigaltstack(NULL, &found) == 0 && found.ss_flags == SS_DISABLE && !found.ss_sp);
    own_stack = (stack_t){.ss_sp = above_guard(32768), .ss_size = 32768};
    CHECK(sigaltstack(&own_stack, &found) == 0 && found.ss_flags == SS_DISABLE);
    struct sigaction action = {.sa_handler = crowd_stack, .sa_flags = SA_ONSTACK};
    CHECK(sigaction(SIGUSR1, &action, NULL) == 0 && sigaction(SIGUSR1, NULL, &action) == 0);
    CHECK(!action.sa_mask.__val[0]);
    raise(SIGUSR1);
    CHECK(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &found) == 0);
    CHECK(found.ss_sp == own_stack.ss_sp && munmap(own_stack.ss_sp, own_stack.ss_size) == 0);
    use_tiny_coroutine(NULL);
}

static void *change_user_and_spin(void *unused)
{
    CHECK(setuid(getuid()) == 0);
    spin();
    return unused;
}

/* glibc tells the other threads by the signal that the timers use. */
static void changes_user(void)
{
    run_threads(2, change_user_and_spin, NULL);
}

MAIN(MODE(guard_in_own_stack) MODE(tiny_coroutine) MODE(own_signal_stack) MODE(changes_user))
