#include "import/perf/stacks.h"

#include <sys/utsname.h>

enum {
    MAX_CHAIN_WORDS = (G_MAXUINT16 + 1) / sizeof(guint64),
    REMEMBERED_CHAINS = 1 << 15,
};

struct SampleStacks {
    StackTable *table;
    RecordedKernel *kernel;
    const PerfHeader *header;
    Unwinder *unwinder;
    struct utsname host;
    guint64 foreign_count;
    guint64 words[MAX_CHAIN_WORDS], callers[MAX_CHAIN_WORDS];
    Backtrace backtrace;
    /* Telling whether a chain is whole takes a function's name, and most chains recur. */
    struct {
        guint64 hash;
        guint32 id;
    } chains[REMEMBERED_CHAINS];
};

typedef struct {
    const guint64 *kernel;
    size_t kernel_length;
    gboolean has_user_part;
    gboolean lacks_user_part; /* it had one, which the sample does not hold */
    UnwindInput user;
} SampledStack;

SampleStacks *sample_stacks_new(StackTable *table, RecordedKernel *kernel, const PerfHeader *header)
{
    SampleStacks *stacks = g_new0(SampleStacks, 1);
    stacks->table = table;
    stacks->kernel = kernel;
    stacks->header = header;
    stacks->unwinder = unwinder_new();
    uname(&stacks->host);
    return stacks;
}

void sample_stacks_free(SampleStacks *stacks)
{
    unwinder_free(stacks->unwinder);
    g_free(stacks);
}

gboolean event_has_stacks(const PerfEvent *event)
{
    return (event->attributes.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) != 0;
}

guint64 sample_stacks_foreign_count(const SampleStacks *stacks)
{
    return stacks->foreign_count;
}

/* Markers in the chain say whose addresses follow. */
static void split_chain(const PerfEvent *event, const guint64 *words, size_t count,
                        SampledStack *stack)
{
    size_t ignored = 0, *length = &ignored;
    for (size_t i = 0; i < count; i++) {
        if (words[i] == PERF_CONTEXT_KERNEL) {
            stack->kernel = &words[i + 1];
            *(length = &stack->kernel_length) = 0;
        } else if (words[i] == PERF_CONTEXT_USER) {
            stack->user.chain = &words[i + 1];
            *(length = &stack->user.chain_length) = 0;
        } else if (words[i] >= PERF_CONTEXT_MAX) {
            length = &ignored;
            stack->lacks_user_part = TRUE;
        } else {
            ++*length;
        }
    }
    size_t most_frames = event->attributes.sample_max_stack ?: PERF_MAX_STACK_DEPTH;
    stack->user.chain_is_cut = stack->kernel_length + stack->user.chain_length >= most_frames;
    if (stack->user.chain_length) {
        stack->has_user_part = TRUE;
        stack->user.registers.values[REGISTER_IP] = stack->user.chain[0];
    }
}

/* Each branch is a call, from its first word to its second. */
static void take_branches(SampleStacks *stacks, Cursor branches, SampledStack *stack)
{
    size_t count = 1;
    for (guint64 branch[3]; cursor_read(&branches, branch, sizeof branch); count++) {
        if (count == 1)
            stacks->callers[0] =
                stack->has_user_part ? stack->user.registers.values[REGISTER_IP] : branch[1];
        stacks->callers[count] = branch[0] + 1;
    }
    stack->has_user_part = TRUE;
    stack->user = (UnwindInput){.chain = stacks->callers, .chain_length = count};
    stack->user.registers.values[REGISTER_IP] = stacks->callers[0];
}

/* perf asks for more registers than the recorder does, so those are picked out. */
static gboolean take_registers(guint64 mask, Cursor values, Registers *registers)
{
    guint64 sampled[REGISTER_COUNT];
    size_t count = 0;
    for (; mask; mask &= mask - 1) {
        guint64 value = cursor_u64(&values);
        if (mask & -mask & ARCH_PERF_REGISTER_MASK)
            sampled[count++] = value;
    }
    if (count < REGISTER_COUNT)
        return FALSE;
    arch_registers_from_perf(sampled, registers->values);
    registers->known = ALL_REGISTERS;
    return TRUE;
}

static void take_copy(SampleStacks *stacks, const PerfEvent *event, const PerfSample *sample,
                      SampledStack *stack)
{
    const char *architecture = stacks->header->architecture;
    Registers *registers = &stack->user.registers;
    if (sample->abi != PERF_SAMPLE_REGS_ABI_64 ||
        (architecture && !g_str_equal(architecture, stacks->host.machine)) ||
        !take_registers(event->attributes.sample_regs_user, sample->registers, registers)) {
        stacks->foreign_count += !stack->user.chain_length;
        stack->lacks_user_part = TRUE;
        return;
    }
    stack->has_user_part = TRUE;
    stack->user.stack =
        (StackCopy){registers->values[REGISTER_SP], sample->stack.at, cursor_left(&sample->stack)};
}

static guint32 unwind(SampleStacks *stacks, const SampledStack *stack, const AddressSpace *space,
                      gboolean is_leaf_only)
{
    Backtrace *backtrace = &stacks->backtrace;
    backtrace->count = MIN(stack->kernel_length, MAX_FRAMES / 2);
    for (size_t i = 0; i < backtrace->count; i++) {
        guint64 ip = stack->kernel[i];
        backtrace->frames[i] =
            (Frame){recorded_kernel_site(stacks->kernel, stacks->unwinder, ip - !!i), ip};
    }
    /* In the middle of an exec, the registers are those of a program that is no longer there. */
    guint64 ip = stack->user.registers.values[REGISTER_IP];
    if (stack->has_user_part && (!backtrace->count || address_space_find(space, ip)))
        unwinder_run(stacks->unwinder, space, &stack->user, backtrace);
    else
        backtrace->reached_root = backtrace->count && !stack->lacks_user_part;
    backtrace->reached_root |= is_leaf_only;
    return stack_table_id(stacks->table, backtrace, STACK_SOURCE_SAMPLE);
}

static guint32 label_id(SampleStacks *stacks, const char *text)
{
    Backtrace *backtrace = &stacks->backtrace;
    backtrace->count = 1;
    backtrace->reached_root = TRUE;
    backtrace->frames[0] = (Frame){stack_table_label(stacks->table, text)};
    return stack_table_id(stacks->table, backtrace, STACK_SOURCE_SAMPLE);
}

static guint64 hash_words(guint64 hash, const guint64 *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 29;
    }
    return hash;
}

guint32 sample_stacks_id(SampleStacks *stacks, const PerfDataRecord *record,
                         const PerfSample *sample, const AddressSpace *space)
{
    const PerfEvent *event = record->origin.event;
    int mode = record->header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode > PERF_RECORD_MISC_USER)
        return label_id(stacks, mode == PERF_RECORD_MISC_HYPERVISOR ? "[hypervisor]" : "[guest]");

    /* A record is not always aligned. */
    size_t count = cursor_left(&sample->chain) / sizeof(guint64);
    if (count)
        memcpy(stacks->words, sample->chain.at, count * sizeof(guint64));
    gboolean in_kernel = mode == PERF_RECORD_MISC_KERNEL;
    SampledStack stack = {&sample->ip, in_kernel, !in_kernel};
    stack.user.registers.values[REGISTER_IP] = sample->ip;
    split_chain(event, stacks->words, count, &stack);
    gboolean has_copy = sample->abi && event->attributes.sample_type & PERF_SAMPLE_STACK_USER;
    if (has_copy)
        take_copy(stacks, event, sample, &stack);
    else if (cursor_left(&sample->branches))
        take_branches(stacks, sample->branches, &stack);
    if (has_copy || cursor_left(&sample->branches))
        return unwind(stacks, &stack, space, FALSE);

    const guint64 context[] = {space->version, sample->ip, (guint64)event->number << 3 | mode};
    guint64 hash = hash_words(hash_words(0, context, G_N_ELEMENTS(context)), stacks->words, count);
    __auto_type known = &stacks->chains[hash % REMEMBERED_CHAINS];
    if (known->hash != hash || !known->id) {
        known->hash = hash;
        known->id = unwind(stacks, &stack, space, !event_has_stacks(event));
    }
    return known->id;
}
