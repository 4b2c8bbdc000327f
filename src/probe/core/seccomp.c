/* Copies of the program's seccomp filters, and an interpreter for the classic BPF in them. */
#include <linux/seccomp.h>

#include "probe/core/core.h"

enum {
    /* Above the number of every system call that a probe makes. */
    CALL_NUMBERS = 512,
    NUMBER_AND_ARCH_BYTES = offsetof(struct seccomp_data, instruction_pointer),
};

struct Filter {
    struct Filter *earlier;
    _Atomic bool is_withdrawn;
    uint32_t length;
    struct sock_filter code[];
};

static Filter *_Atomic newest;
/* Stands for strict mode, and for a filter that could not be copied. With no code, it kills. */
static Filter closed = {.is_withdrawn = true};

typedef struct {
    uint32_t accumulator, index;
    uint32_t memory[BPF_MEMWORDS];
} Machine;

static uint32_t compute(uint16_t operation, uint32_t left, uint32_t right)
{
    /* clang-format off */
    switch (BPF_OP(operation)) {
    case BPF_ADD: return left + right;
    case BPF_SUB: return left - right;
    case BPF_MUL: return left * right;
    case BPF_DIV: return right ? left / right : 0;
    case BPF_OR: return left | right;
    case BPF_AND: return left & right;
    case BPF_XOR: return left ^ right;
    case BPF_LSH: return left << (right % 32);
    case BPF_RSH: return left >> (right % 32);
    default: return -left;
    }
    /* clang-format on */
}

static uint32_t jump_length(struct sock_filter jump, uint32_t left, uint32_t right)
{
    /* clang-format off */
    switch (BPF_OP(jump.code)) {
    case BPF_JEQ: return left == right ? jump.jt : jump.jf;
    case BPF_JGT: return left > right ? jump.jt : jump.jf;
    case BPF_JGE: return left >= right ? jump.jt : jump.jf;
    case BPF_JSET: return left & right ? jump.jt : jump.jf;
    default: return jump.k;
    }
    /* clang-format on */
}

static uint32_t load(struct sock_filter step, const Machine *machine,
                     const struct seccomp_data *call)
{
    if (BPF_MODE(step.code) == BPF_ABS)
        return step.k < sizeof *call ? ((const uint32_t *)call)[step.k / 4] : 0;
    if (BPF_MODE(step.code) == BPF_MEM)
        return machine->memory[step.k % BPF_MEMWORDS];
    return BPF_MODE(step.code) == BPF_LEN ? sizeof *call : step.k;
}

static bool spares_process(uint32_t result)
{
    uint32_t action = result & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG || action == SECCOMP_RET_ERRNO;
}

/* Whether no way on from step `from` ends in a signal. Jumps only go forwards. */
static bool every_way_spares(const Filter *filter, uint64_t from)
{
    uint64_t reached[BPF_MAXINSNS / 64 + 1] = {0};
    reached[from / 64] = 1ULL << from % 64;
    for (uint64_t at = from; at < filter->length; at++) {
        struct sock_filter step = filter->code[at];
        if (!(reached[at / 64] >> at % 64 & 1))
            continue;
        if (BPF_CLASS(step.code) == BPF_RET) {
            if (BPF_RVAL(step.code) != BPF_K || !spares_process(step.k))
                return false;
            continue;
        }
        bool jumps = BPF_CLASS(step.code) == BPF_JMP, always = BPF_OP(step.code) == BPF_JA;
        const uint32_t lengths[] = {always ? step.k : step.jt, always ? step.k : step.jf};
        for (int i = 0; i < 2; i++) {
            uint64_t next = at + 1 + (jumps ? lengths[i] : 0);
            if (next >= filter->length)
                return false;
            reached[next / 64] |= 1ULL << next % 64;
        }
    }
    return true;
}

/* Runs to the end, or to the first look at what lies `known_bytes` or more into `call`. */
static uint32_t run(const Filter *filter, const struct seccomp_data *call, uint32_t known_bytes)
{
    Machine machine = {0};
    for (uint64_t at = 0; at < filter->length; at++) {
        struct sock_filter step = filter->code[at];
        uint32_t operand = BPF_SRC(step.code) == BPF_X ? machine.index : step.k;
        switch (BPF_CLASS(step.code)) {
        case BPF_LD:
            if (BPF_MODE(step.code) == BPF_ABS && step.k >= known_bytes)
                return every_way_spares(filter, at) ? SECCOMP_RET_ERRNO : SECCOMP_RET_KILL_THREAD;
            machine.accumulator = load(step, &machine, call);
            break;
        case BPF_LDX:
            machine.index = load(step, &machine, call);
            break;
        case BPF_ST:
            machine.memory[step.k % BPF_MEMWORDS] = machine.accumulator;
            break;
        case BPF_STX:
            machine.memory[step.k % BPF_MEMWORDS] = machine.index;
            break;
        case BPF_ALU:
            if (BPF_OP(step.code) == BPF_DIV && !operand)
                return SECCOMP_RET_KILL_THREAD;
            machine.accumulator = compute(step.code, machine.accumulator, operand);
            break;
        case BPF_JMP:
            at += jump_length(step, machine.accumulator, operand);
            break;
        case BPF_RET:
            return BPF_RVAL(step.code) == BPF_A ? machine.accumulator : step.k;
        default:
            if (BPF_MISCOP(step.code) == BPF_TAX)
                machine.index = machine.accumulator;
            else
                machine.accumulator = machine.index;
        }
    }
    return SECCOMP_RET_KILL_THREAD;
}

#define FOR_EACH_FILTER(filter, first) \
    for (const Filter *filter = first; filter; filter = filter->earlier) \
        if (!filter->is_withdrawn)

static bool all_allow(const Filter *first, long number, const long *arguments)
{
    struct seccomp_data call = {(int)number, ARCH_AUDIT, (uintptr_t)weft_system_call};
    if (arguments)
        arch_copy(call.args, arguments, sizeof call.args);
    uint32_t known = arguments ? sizeof call : NUMBER_AND_ARCH_BYTES;
    FOR_EACH_FILTER (filter, first) {
        uint32_t action = run(filter, &call, known) & SECCOMP_RET_ACTION_FULL;
        if (action != SECCOMP_RET_ALLOW && action != SECCOMP_RET_LOG)
            return false;
    }
    return true;
}

bool filters_allow(long number, const long *arguments)
{
    return closed.is_withdrawn && (likely(!newest) || all_allow(newest, number, arguments));
}

int filters_count_if_harmless(void)
{
    int count = 0;
    FOR_EACH_FILTER (filter, newest) {
        for (struct seccomp_data call = {0, ARCH_AUDIT}; call.nr < CALL_NUMBERS; call.nr++) {
            if (!spares_process(run(filter, &call, NUMBER_AND_ARCH_BYTES)))
                return -1;
        }
        count++;
    }
    return closed.is_withdrawn ? count : -1;
}

/* The filter is the program's word, and the kernel has not yet checked it. */
Filter *filter_copy(const struct sock_fprog *given)
{
    struct sock_fprog program = {0};
    bool can_read = read_own_memory(&program, &closed, sizeof program) == sizeof program;
    if (!given || !can_read)
        return &closed;
    if (read_own_memory(&program, given, sizeof program) != sizeof program || !program.len ||
        program.len > BPF_MAXINSNS)
        return NULL;
    size_t size = program.len * sizeof *program.filter;
    Filter *filter = weft_map_memory(sizeof *filter + size);
    if (!filter)
        return &closed;
    if (read_own_memory(filter->code, program.filter, size) != size) {
        weft_unmap_memory(filter, sizeof *filter + size);
        return NULL;
    }
    filter->length = program.len;
    return filter;
}

bool filter_allows(const Filter *filter, long number)
{
    return filter != &closed && all_allow(filter, number, NULL);
}

bool filter_adopt(Filter *filter)
{
    if (filter == &closed)
        return atomic_exchange(&closed.is_withdrawn, false);
    filter->earlier = newest;
    while (!atomic_compare_exchange_weak(&newest, &filter->earlier, filter))
        ;
    return true;
}

void filter_withdraw(Filter *filter)
{
    filter->is_withdrawn = true;
}
