/*
 * Unwinding where a call leaves its return address in a register. It is built with and without
 * frame pointers and signed return addresses, which HAS_FRAME_POINTERS and IS_SIGNED tell.
 */
#include <signal.h>
#include <sys/auxv.h>
#include <sys/time.h>
#include <ucontext.h>

#include "own_process.h"
#include "unit/unit.h"

/* For the linter, which reads this file without its build. */
#ifndef HAS_FRAME_POINTERS
#define HAS_FRAME_POINTERS 1
#define IS_SIGNED 0
#endif

#define FRAME __attribute__((noinline, used))

enum {
    SAMPLES = 300,
    PERIOD_US = 1000,
    INSTRUCTION_BYTES = 4,
    CAN_SIGN = 1 << 30, /* HWCAP_PACA */
};

extern void *__libc_stack_end;

/* One moment, as the interrupted code has it, and as the handler has it from further down. */
static UnwindInput interrupted, from_handler;
static volatile sig_atomic_t awaits_timer;

static FRAME void take_stack(int number, siginfo_t *info G_GNUC_UNUSED, void *context)
{
    static guint8 bytes[1 << 20];
    if (number != SIGTRAP && !awaits_timer)
        return;
    ucontext_t own;
    getcontext(&own);
    from_handler = (UnwindInput){.registers.known = ALL_REGISTERS, .at_return_address = TRUE};
    interrupted = (UnwindInput){.registers.known = ALL_REGISTERS};
    arch_registers_from_signal(&own, from_handler.registers.values);
    arch_registers_from_signal(context, interrupted.registers.values);
    guint64 low = from_handler.registers.values[REGISTER_SP], high = (guint64)__libc_stack_end;
    guint64 sp = interrupted.registers.values[REGISTER_SP];
    memcpy(bytes, (void *)low, high - low);
    from_handler.stack = (StackCopy){low, bytes, high - low};
    interrupted.stack = (StackCopy){sp, bytes + (sp - low), high - sp};
    awaits_timer = FALSE;
#ifdef __aarch64__
    if (number == SIGTRAP)
        ((ucontext_t *)context)->uc_mcontext.pc += INSTRUCTION_BYTES;
#endif
}

static const Backtrace *unwind(const UnwindInput *input)
{
    static Backtrace found;
    static Unwinder *unwinder;
    unwinder = unwinder ?: unwinder_new();
    found.count = 0;
    unwinder_run(unwinder, own_space(), input, &found);
    return &found;
}

/* The frames up to `outer`, innermost first. Those of other files and the PLT are "?". */
static const char *names_of(const UnwindInput *input)
{
    static char text[1000];
    const Backtrace *found = unwind(input);
    *text = '\0';
    for (size_t i = 0; i < found->count && !g_str_has_suffix(text, "outer"); i++) {
        const CodeSite *site = found->frames[i].site;
        g_autofree char *name = code_site_name(site).name;
        gboolean is_ours = name && strstr(site->module->path, "test_link") && !strstr(name, "plt");
        g_strlcat(text, i ? " " : "", sizeof text);
        g_strlcat(text, is_ours ? name : "?", sizeof text);
    }
    if (!found->reached_root)
        g_strlcat(text, " cut", sizeof text);
    return text;
}

static void assert_stack(const char *expected)
{
    assert_string_equal(names_of(&interrupted), expected);
    g_autofree char *through_signal = g_strconcat("take_stack ? ", expected, NULL);
    assert_string_equal(names_of(&from_handler), through_signal);
}

/* Its frame is too large for one instruction to make, so that its prologue has several steps. */
static FRAME void middle(void (*callee)(void))
{
    volatile char room[5000];
    room[0] = 1;
    callee();
    room[1] = room[0];
}

static FRAME void outer(void (*callee)(void))
{
    volatile char *room = g_alloca(16 + awaits_timer * 16);
    middle(callee);
    room[0] = 1;
}

static FRAME void leaf(void)
{
    __asm__ volatile("brk #0");
}

/* clang-format off */
#define ASSEMBLY(name, body) \
    __asm__(".text\n .p2align 2\n .globl " #name "\n .type " #name ", %function\n" \
            #name ":\n" body "\n .size " #name ", .-" #name); \
    void name(void);

ASSEMBLY(bare_leaf, "brk #0\n ret")
/* As GCC lays a frame out, with the record lowest. What lies above it looks like a frame too. */
ASSEMBLY(bare_caller, "stp x29, x30, [sp, #-64]!\n mov x29, sp\n stp x29, x30, [sp, #16]\n"
                      "bl leaf\n ldp x29, x30, [sp], #64\n ret")
ASSEMBLY(bare_after_call, "stp x29, x30, [sp, #-64]!\n mov x29, sp\n bl 1f\n brk #0\n"
                          "ldp x29, x30, [sp], #64\n 1: ret")
/* As glibc's rawmemchr. */
ASSEMBLY(returns_by_x15, ".cfi_startproc\n .cfi_return_column x15\n mov x15, x30\n bl leaf\n"
                         "ret x15\n .cfi_endproc")
/* clang-format on */

TEST(a_leaf_has_its_return_address_in_a_register)
{
    outer(leaf);
    assert_stack("leaf middle outer");
}

TEST(so_has_a_leaf_without_rules)
{
    outer(bare_leaf);
    assert_stack("bare_leaf middle outer");
}

TEST(rules_may_name_another_register)
{
    outer(returns_by_x15);
    assert_stack("leaf returns_by_x15 middle outer");
}

/* Its record does not say where its caller's stack begins. The caller's own record does. */
TEST(a_frame_without_rules_is_crossed_if_its_caller_has_a_frame_pointer)
{
    outer(bare_caller);
    assert_stack(HAS_FRAME_POINTERS ? "leaf bare_caller middle outer"
                                    : "leaf bare_caller middle cut");
    outer(bare_after_call);
    assert_stack(HAS_FRAME_POINTERS ? "bare_after_call middle outer"
                                    : "bare_after_call middle cut");
}

TEST(return_addresses_are_signed_where_the_build_says_so)
{
    if (IS_SIGNED && !(getauxval(AT_HWCAP) & CAN_SIGN))
        skip_because("this processor does not sign return addresses");
    outer(leaf);
    const Backtrace *found = unwind(&interrupted);
    int signed_frames = 0;
    guint64 word;
    for (guint64 at = interrupted.stack.start; stack_copy_read(&interrupted.stack, at, &word);
         at += sizeof word) {
        for (size_t i = 2; i <= 3; i++)
            signed_frames += word != found->frames[i].ip && word << 16 == found->frames[i].ip << 16;
    }
    /* A signature has seven bits or more, so one address in 128 looks unsigned. */
    guint64 link = interrupted.registers.values[REGISTER_RETURN];
    assert_int_equal(signed_frames || link != found->frames[1].ip, IS_SIGNED);
}

static guint64 chain[MAX_FRAMES];

/* As the kernel does it. */
static void walk_frame_pointers(UnwindInput *input)
{
    guint64 fp = input->registers.values[REGISTER_FP];
    input->chain = chain;
    chain[input->chain_length++] = input->registers.values[REGISTER_IP];
    while (stack_copy_read(&input->stack, fp + sizeof fp, &chain[input->chain_length])) {
        input->chain_length++;
        stack_copy_read(&input->stack, fp, &fp);
    }
}

TEST(the_kernels_chain_takes_over_where_the_copy_ends)
{
    outer(leaf);
    g_autofree Backtrace *whole = g_memdup2(unwind(&interrupted), sizeof *whole);
    walk_frame_pointers(&interrupted);
    interrupted.stack.size = 256;
    const Backtrace *part = unwind(&interrupted);
    if (HAS_FRAME_POINTERS)
        assert_true(part->reached_root && part->count == whole->count);
    for (size_t i = 0; i < MIN(part->count, 3); i++)
        assert_int_equal(part->frames[i].ip, whole->frames[i].ip);
}

static FRAME long plain_leaf(long value)
{
    for (volatile int i = 0; i < 2; i++)
        value *= 3;
    return value;
}

static FRAME void busy(void)
{
    static const char *volatile text = "through the PLT";
    static volatile long sum;
    sum = plain_leaf(sum);
    sum = (long)strlen(text);
}

static FRAME void keep_busy(void)
{
    for (awaits_timer = TRUE; awaits_timer;)
        busy();
}

TEST(no_frame_is_lost_wherever_a_timer_strikes)
{
    static const char *const leaves[] = {"", "busy ", "plain_leaf busy ", "? busy "};
    int seen[G_N_ELEMENTS(leaves)] = {0};
    busy(); /* binds strlen */
    setitimer(ITIMER_REAL, &(struct itimerval){{0, PERIOD_US}, {0, PERIOD_US}}, NULL);
    for (int i = 0; i < SAMPLES; i++) {
        outer(keep_busy);
        g_autofree char *names = g_strdup(names_of(&interrupted));
        const char *rest = strstr(names, "keep_busy middle outer");
        assert_non_null(rest);
        assert_string_equal(rest, "keep_busy middle outer");
        size_t kind = 0;
        while (kind < G_N_ELEMENTS(leaves) && (strlen(leaves[kind]) != (size_t)(rest - names) ||
                                               !g_str_has_prefix(names, leaves[kind])))
            kind++;
        if (kind == G_N_ELEMENTS(leaves))
            fail_msg("found %s", names);
        seen[kind]++;
        assert_stack(names);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    assert_true(seen[1] && seen[2] && seen[3]);
}

int main(void)
{
    /* The recording's own threads must not get the timer's signal. */
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &timer, NULL);
    own_space();
    pthread_sigmask(SIG_UNBLOCK, &timer, NULL);

    struct sigaction action = {.sa_sigaction = take_stack, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaction(SIGTRAP, &action, NULL);
    sigaction(SIGALRM, &action, NULL);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leaf_has_its_return_address_in_a_register),
        cmocka_unit_test(so_has_a_leaf_without_rules),
        cmocka_unit_test(rules_may_name_another_register),
        cmocka_unit_test(a_frame_without_rules_is_crossed_if_its_caller_has_a_frame_pointer),
        cmocka_unit_test(return_addresses_are_signed_where_the_build_says_so),
        cmocka_unit_test(the_kernels_chain_takes_over_where_the_copy_ends),
        cmocka_unit_test(no_frame_is_lost_wherever_a_timer_strikes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
