#include "symbols/unwinder.h"

enum {
    SITE_CACHE_BITS = 13,
    CALLER_CACHE_BITS = 9,
};

typedef struct {
    guint64 owner;
    guint64 place;
    CodeSite *site;
} CachedSite;

struct Unwinder {
    /* By a module's serial and an offset. This spares the modules' locks and tables. */
    CachedSite sites[1 << SITE_CACHE_BITS];
    /* By a space's version and an address. Most stacks share a few callers, which this keeps near.
     */
    CachedSite callers[1 << CALLER_CACHE_BITS];
    Module *unknown;
    gboolean is_nonblocking;
    gboolean gave_up;
};

Unwinder *unwinder_new(void)
{
    Unwinder *unwinder = g_new0(Unwinder, 1);
    unwinder->unknown = module_new_unknown();
    return unwinder;
}

Unwinder *unwinder_new_nonblocking(void)
{
    Unwinder *unwinder = unwinder_new();
    unwinder->is_nonblocking = TRUE;
    return unwinder;
}

gboolean unwinder_gave_up(Unwinder *unwinder)
{
    gboolean gave_up = unwinder->gave_up;
    unwinder->gave_up = FALSE;
    return gave_up;
}

void unwinder_free(Unwinder *unwinder)
{
    module_unref(unwinder->unknown);
    g_free(unwinder);
}

static CachedSite *slot_in(CachedSite *cache, int bits, guint64 owner, guint64 place)
{
    return &cache[(place + (owner << 40)) * 0x9e3779b97f4a7c15ULL >> (64 - bits)];
}

CodeSite *unwinder_module_site(Unwinder *unwinder, Module *module, guint64 offset)
{
    CachedSite *cached = slot_in(unwinder->sites, SITE_CACHE_BITS, module->serial, offset);
    if (cached->owner == module->serial && cached->place == offset)
        return cached->site;
    gboolean must_be_known = unwinder->is_nonblocking && module->kind != MODULE_KERNEL;
    CodeSite *site = (must_be_known ? module_known_site : module_site)(module, offset);
    if (site)
        *cached = (CachedSite){module->serial, offset, site};
    unwinder->gave_up |= !site;
    return site;
}

CodeSite *unwinder_site(Unwinder *unwinder, const AddressSpace *space, guint64 address)
{
    const Mapping *mapping = address_space_find(space, address);
    if (!mapping)
        return NULL;
    return mapping->module ? unwinder_module_site(unwinder, mapping->module,
                                                  address - mapping->start + mapping->offset)
                           : unwinder_module_site(unwinder, space->generated, address);
}

static CodeSite *caller_site(Unwinder *unwinder, const AddressSpace *space, guint64 address)
{
    CachedSite *cached = slot_in(unwinder->callers, CALLER_CACHE_BITS, space->version, address);
    if (cached->owner == space->version && cached->place == address)
        return cached->site;
    CodeSite *site = unwinder_site(unwinder, space, address);
    if (site)
        *cached = (CachedSite){space->version, address, site};
    return site;
}

static gboolean append(Backtrace *backtrace, CodeSite *site, guint64 ip, gboolean by_frame_pointer)
{
    if (!site || backtrace->count == MAX_FRAMES)
        return FALSE;
    backtrace->frames[backtrace->count++] = (Frame){site, ip, by_frame_pointer};
    return TRUE;
}

/*
 * glibc keeps no frame pointers, so a whole chain ends in the function that calls main or a
 * thread's function. Where glibc is stripped that one has no name.
 */
static gboolean ends_a_chain(const CodeSite *site)
{
    if (site->rule.kind == RULE_ROOT)
        return TRUE;
    g_autofree char *name = code_site_name(site).name;
    if (!name)
        return site->module->is_libc;
    return g_str_has_prefix(name, "__libc_start_") || strcmp(name, "start_thread") == 0 ||
           g_str_has_prefix(name, "runtime.goexit");
}

static void follow_chain(Unwinder *unwinder, const AddressSpace *space, const UnwindInput *input,
                         size_t from, Backtrace *backtrace)
{
    /* Telling where a chain ends takes a name. */
    if (unwinder->is_nonblocking) {
        unwinder->gave_up = TRUE;
        return;
    }
    size_t next = from;
    for (; next < input->chain_length; next++) {
        guint64 ip = arch_strip_signature(input->chain[next]);
        if (!append(backtrace, caller_site(unwinder, space, ip - 1), ip, TRUE))
            break;
    }
    backtrace->reached_root = next > from && (next < input->chain_length || !input->chain_is_cut) &&
                              ends_a_chain(backtrace->frames[backtrace->count - 1].site);
}

/*
 * The place in the kernel's chain of the return address in the frame record at `fp`, or 0 if the
 * chain does not pass there. Addresses will not do to find it, as recursion repeats them.
 */
static size_t place_in_chain(const UnwindInput *input, guint64 fp)
{
    guint64 link = input->registers.values[REGISTER_FP];
    for (size_t place = 1; place < input->chain_length; place++) {
        if (link == fp)
            return place;
        if (!stack_copy_read(&input->stack, link + offsetof(FrameRecord, caller_fp), &link))
            break;
    }
    return 0;
}

/*
 * With a link register, the PLT has no rules either, and is what is usually met. The register is
 * of no use once the function has made a call, and is not needed once it has made a record.
 */
static gboolean returns_by_link(Unwinder *unwinder, const AddressSpace *space,
                                const StackCopy *stack, const Registers *registers)
{
    guint64 link = arch_strip_signature(registers->values[REGISTER_RETURN]), recorded = 0;
    stack_copy_read(stack, registers->values[REGISTER_FP] + offsetof(FrameRecord, return_address),
                    &recorded);
    const CodeSite *caller = unwinder_site(unwinder, space, link - 1);
    return caller && caller->rule.kind != RULE_FRAME_POINTER &&
           link != arch_strip_signature(recorded);
}

/*
 * Where a link register is used, the code that a handler returns to has no rules, or rules that
 * lose the interrupted function. It may also begin a mapping, so `*site` is looked up anew.
 */
static const UnwindRule *rule_with_link(Unwinder *unwinder, const AddressSpace *space,
                                        const StackCopy *stack, const Registers *registers,
                                        CodeSite **site)
{
    const UnwindRule *rule = *site ? &(*site)->rule : NULL;
    if (rule && rule->kind != RULE_FRAME_POINTER && !rule->is_signal_frame)
        return rule;
    const UnwindRule *signal = unwind_rule_for_signal(stack, registers);
    if (signal) {
        *site = unwinder_site(unwinder, space, registers->values[REGISTER_IP]);
        return signal;
    }
    gboolean was_interrupted = (registers->known & REGISTER_BIT(REGISTER_RETURN)) != 0;
    return rule && was_interrupted && returns_by_link(unwinder, space, stack, registers)
               ? &unwind_rule_at_entry
               : rule;
}

/*
 * Assembly without rules, such as glibc's clone around its system call, seldom has a frame. If the
 * top of the stack holds an address of code, that is taken for the return address. If it does
 * not, in glibc this is the first moment of a new thread.
 */
static const UnwindRule *rule_for_leaf(const AddressSpace *space, const UnwindInput *input,
                                       const CodeSite *site)
{
    static const UnwindRule root = {.kind = RULE_ROOT};
    guint64 top;
    if (site->rule.kind != RULE_FRAME_POINTER || !site->module->image || input->at_return_address)
        return &site->rule;
    if (stack_copy_read(&input->stack, input->stack.start, &top) && address_space_find(space, top))
        return &unwind_rule_at_entry;
    return site->module->is_libc ? &root : &site->rule;
}

/* The step is made again to learn what it lacked, which keeps that off the usual path. */
static void note_cut(const UnwindRule *rule, StackCopy stack, Registers registers,
                     Backtrace *backtrace)
{
    backtrace->cut = (StackCut){0, backtrace->count, registers, rule};
    stack.missed = &backtrace->cut.address;
    if (rule->kind != RULE_FRAME_POINTER)
        unwind_rule_step(rule, &stack, &registers);
}

static void walk(Unwinder *unwinder, const AddressSpace *space, const UnwindInput *input,
                 const UnwindRule *rule, Registers registers, Backtrace *backtrace)
{
    for (gboolean came_by_frame_pointer = FALSE; rule;) {
        gboolean by_frame_pointer = rule->kind == RULE_FRAME_POINTER;
        guint64 fp = registers.values[REGISTER_FP];
        StepResult result = unwind_rule_step(rule, &input->stack, &registers);
        guint64 ip = registers.values[REGISTER_IP];
        /* Without rules, a zero may be chance, unless it ends a chain of frame pointers. */
        gboolean trusts_zero = !by_frame_pointer || came_by_frame_pointer;
        if (result == STEP_ROOT ||
            (trusts_zero && (result == STEP_CALLER ? !ip : by_frame_pointer && !fp)))
            backtrace->reached_root = TRUE;
        if (result != STEP_CALLER) {
            if (!backtrace->reached_root)
                note_cut(rule, input->stack, registers, backtrace);
            size_t place =
                result == STEP_OUT_OF_STACK && unwind_rule_uses_frame_pointer(rule, &registers)
                    ? place_in_chain(input, fp)
                    : 0;
            if (place)
                follow_chain(unwinder, space, input, place, backtrace);
            return;
        }
        CodeSite *site = caller_site(unwinder, space, ip - !rule->is_signal_frame);
        rule = site ? &site->rule : NULL;
        if (ARCH_HAS_LINK_REGISTER)
            rule = rule_with_link(unwinder, space, &input->stack, &registers, &site);
        if (!append(backtrace, site, ip, by_frame_pointer))
            return;
        backtrace->frames[backtrace->count - 1].sp = (guint32)registers.values[REGISTER_SP];
        came_by_frame_pointer = by_frame_pointer;
    }
}

void unwinder_resume(Unwinder *unwinder, const AddressSpace *space, const StackCopy *stack,
                     Backtrace *backtrace)
{
    StackCut cut = backtrace->cut;
    backtrace->count = cut.count;
    backtrace->reached_root = FALSE;
    backtrace->cut.address = 0;
    walk(unwinder, space, &(UnwindInput){.stack = *stack}, cut.rule, cut.registers, backtrace);
}

void unwinder_run(Unwinder *unwinder, const AddressSpace *space, const UnwindInput *input,
                  Backtrace *backtrace)
{
    Registers registers = input->registers;
    guint64 ip = registers.values[REGISTER_IP];
    /* A return address may belong to the next function, so the call itself is looked up. */
    CodeSite *site = unwinder_site(unwinder, space, ip - (input->at_return_address ? 1 : 0));
    backtrace->reached_root = FALSE;
    backtrace->cut.address = 0;
    if (!site && unwinder->is_nonblocking) {
        unwinder->gave_up = TRUE;
        return;
    }
    if (append(backtrace, site ? site : module_site(unwinder->unknown, ip), ip, FALSE))
        backtrace->frames[backtrace->count - 1].sp = (guint32)registers.values[REGISTER_SP];
    if (!input->stack.size) {
        /* The kernel copies nothing if the stack pointer is on a page that was never touched. */
        if (site && input->stack.start)
            note_cut(&site->rule, input->stack, registers, backtrace);
        follow_chain(unwinder, space, input, 1, backtrace);
        return;
    }

    const UnwindRule *rule = NULL;
    if (ARCH_HAS_LINK_REGISTER) {
        if (input->at_return_address)
            registers.known &= ~REGISTER_BIT(REGISTER_RETURN);
        rule = rule_with_link(unwinder, space, &input->stack, &registers, &site);
    } else if (site) {
        rule = rule_for_leaf(space, input, site);
    }
    walk(unwinder, space, input, rule, registers, backtrace);
    guint64 wanted = backtrace->cut.address;
    if (wanted && wanted - SAVED_REGISTERS_REACH - input->far_end.start < input->far_end.size)
        unwinder_resume(unwinder, space, &input->far_end, backtrace);
}
