/* The probes' reading of a filter, against the kernel's. */
#include <glib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/containers/array.h"
#include "probe/core/seccomp.c" /* NOLINT(bugprone-suspicious-include): probes are no library */
#include "unit/unit.h"

enum {
    RANDOM_STEPS = 24,
    CALLS_TRIED = 16,
};

/* Plain versions of what the rest of the core library provides. */
size_t read_own_memory(void *to, const void *from, size_t size)
{
    memcpy(to, from, size);
    return size;
}

void *weft_map_memory(size_t size)
{
    return g_malloc0(size);
}

void weft_unmap_memory(void *memory, size_t size G_GNUC_UNUSED)
{
    g_free(memory);
}

#define PICK(...) \
    ((const uint32_t[]){__VA_ARGS__})[g_rand_int_range( \
        random, 0, sizeof((const uint32_t[]){__VA_ARGS__}) / sizeof(uint32_t))]

static struct sock_filter random_step(GRand *random, int steps_left)
{
    uint32_t small = g_rand_int_range(random, 1, 8), source = PICK(BPF_K, BPF_X);
    uint8_t near = g_rand_int_range(random, 0, steps_left + 1);
    uint8_t far = g_rand_int_range(random, 0, steps_left + 1);
    const struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, PICK(0, 4, 16, 20, 24, 56)),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, PICK(16, 24)),
        BPF_STMT(PICK(BPF_LD, BPF_LDX) | PICK(BPF_IMM, BPF_LEN), small),
        BPF_STMT(PICK(BPF_LD | BPF_MEM, BPF_LDX | BPF_MEM, BPF_ST, BPF_STX), 0),
        BPF_STMT(BPF_MISC | PICK(BPF_TAX, BPF_TXA), 0),
        BPF_STMT(BPF_ALU | source | PICK(BPF_ADD, BPF_SUB, BPF_MUL, BPF_OR, BPF_AND, BPF_XOR),
                 small),
        BPF_STMT(BPF_ALU | PICK(BPF_DIV, BPF_LSH, BPF_RSH, BPF_NEG), small),
        BPF_JUMP(BPF_JMP | source | PICK(BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET), small, near, far),
        BPF_JUMP(BPF_JMP | BPF_JA, MIN(near, 2), 0, 0),
    };
    return steps[g_rand_int_range(random, 0, G_N_ELEMENTS(steps))];
}

/* It answers getppid with an error number that it computes, and allows all else. */
static Array *random_filter(GRand *random)
{
    const struct sock_filter head[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 1, 0),
                                       BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW), BPF_STMT(BPF_ST, 0)};
    const struct sock_filter tail[] = {BPF_STMT(BPF_ALU | BPF_AND, 0xfff),
                                       BPF_STMT(BPF_ALU | BPF_OR, SECCOMP_RET_ERRNO),
                                       BPF_STMT(BPF_RET | BPF_A, 0)};
    Array *code = array_new(sizeof *head);
    array_append(code, head, G_N_ELEMENTS(head));
    for (int left = RANDOM_STEPS; left--;) {
        struct sock_filter step = random_step(random, left);
        array_add(code, step);
    }
    return array_append(code, tail, G_N_ELEMENTS(tail));
}

static int compare_with_kernel(const struct sock_fprog *program, const Filter *filter,
                               GRand *random)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program))
        return 2;
    for (int i = 0; i < CALLS_TRIED; i++) {
        long a = g_rand_int_range(random, 0, 9), b = (long)g_rand_int(random) << PICK(0, 16);
        struct seccomp_data call = {SYS_getppid, ARCH_AUDIT, 0, {a, b, 0, 0, 0, a}};
        long expected = -(long)(run(filter, &call, sizeof call) & SECCOMP_RET_DATA);
        if (arch_syscall(SYS_getppid, a, b, 0, 0, 0, a) != expected)
            return 1;
    }
    return 0;
}

/* The kernel itself says that it has seccomp. */
static gboolean is_hidden_by_emulator(void)
{
    g_autofree char *status = NULL;
    return g_file_get_contents("/proc/self/status", &status, NULL, NULL) &&
           strstr(status, "\nSeccomp:");
}

TEST(computes_what_the_kernel_does)
{
    if (prctl(PR_GET_SECCOMP) < 0)
        skip_because(is_hidden_by_emulator() ? "qemu-user has no seccomp"
                                             : "this kernel has no seccomp");
    for (guint32 seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(Array) code = random_filter(random);
        struct sock_fprog program = {code->len, (struct sock_filter *)code->data};
        g_autofree Filter *filter = filter_copy(&program);
        int status = 0;
        if (fork() == 0)
            _exit(compare_with_kernel(&program, filter, random));
        wait(&status);
        assert_int_equal(status, 0);
    }
}

static int count_with(uint32_t action)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 4),
        BPF_JUMP(BPF_JMP | BPF_JEQ, ARCH_AUDIT, 0, 6),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_futex, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 24),
        BPF_JUMP(BPF_JMP | BPF_JEQ, 77, 0, 1),
        BPF_STMT(BPF_RET, action),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
    };
    Filter *filter = filter_copy(&(struct sock_fprog){G_N_ELEMENTS(code), code});
    filter_adopt(filter);
    assert_true(filters_allow(SYS_futex, (const long[6]){0, 76}));
    assert_false(filters_allow(SYS_futex, (const long[6]){0, 77}));
    assert_true(filters_allow(SYS_getpid, NULL) && !filters_allow(SYS_futex, NULL));
    int count = filters_count_if_harmless();
    filter_withdraw(filter);
    return count;
}

TEST(a_filter_is_harmless_if_no_arguments_make_it_kill)
{
    assert_int_equal(count_with(SECCOMP_RET_ERRNO | 1), 1);
    assert_int_equal(count_with(SECCOMP_RET_TRAP), -1);
    assert_int_equal(filters_count_if_harmless(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(computes_what_the_kernel_does),
        cmocka_unit_test(a_filter_is_harmless_if_no_arguments_make_it_kill),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
