/* Stacks with frames that are larger than a stack copy. */
#include <alloca.h>

#include "support.h"

static void (*at_the_top)(void);

FRAME static void compute(void)
{
    burn(250);
}

FRAME static void sleep_briefly(void)
{
    nap(2);
}

FRAME static void end_while_blocked(void)
{
    ualarm(300000, 0);
    pause();
}

#define DEFINE_LARGE(name, bytes, inner) \
    FRAME static void name(void) \
    { \
        volatile char buffer[bytes]; \
        buffer[0] = 0; \
        inner(); \
        buffer[1] = buffer[0]; \
    }
DEFINE_LARGE(large, 64 << 10, at_the_top)
DEFINE_LARGE(larger, 200 << 10, large)
DEFINE_LARGE(largest, 1 << 20, larger)

FRAME static void variable(size_t bytes)
{
    volatile char *buffer = alloca(bytes);
    buffer[0] = 0;
    at_the_top();
}

/* It leaves no frame, so the call to it seems to be a call to something else. */
__attribute__((noipa)) static void by_tail_call(void)
{
    large();
}

static void choose_top(void)
{
    void (*const tops[])(void) = {compute, sleep_briefly, end_while_blocked};
    at_the_top = tops[number(0)];
}

FRAME static void one(void)
{
    choose_top();
    by_tail_call();
}

FRAME static void several(void)
{
    choose_top();
    largest();
}

FRAME static void *run_variable(void *unused)
{
    variable(100 << 10);
    return unused;
}

FRAME static void on_a_thread(void)
{
    choose_top();
    run_threads(1, run_variable, NULL);
}

static double turn_ms;

FRAME static void for_left(void)
{
    burn(turn_ms);
}

FRAME static void for_right(void)
{
    burn(turn_ms);
}

FRAME static void left(void)
{
    at_the_top = for_left;
    large();
}

FRAME static void right(void)
{
    at_the_top = for_right;
    large();
}

/* Two callers put the same frame at the same address. */
FRAME static void alternating(void)
{
    turn_ms = (double)number(0) / 10;
    while (seconds_on(CLOCK_THREAD_CPUTIME_ID) < 0.6) {
        left();
        right();
    }
}

MAIN(MODE(one) MODE(several) MODE(on_a_thread) MODE(alternating))
