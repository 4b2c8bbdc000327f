#include "symbols/frame_scan.h"

#include "symbols/call_check.h"

enum {
    MOST_TRIALS = 64,
};

static gboolean has_frame_pointer(const Registers *registers)
{
    return (registers->known & REGISTER_BIT(REGISTER_FP)) != 0;
}

/* What the function's prologue puts below its frame record. alloca can only add to that. */
static guint64 least_frame_pointer(CodeSite *site, const Registers *registers)
{
    gint64 saved = 0;
    for (int i = 0; i < site->rule.saved_count; i++)
        saved = MAX(saved, -site->rule.saved[i].offset - (gint64)sizeof(FrameRecord));
    guint8 code[ARCH_PROLOGUE_BYTES];
    size_t size = read_start_of_function(site, code, sizeof code);
    return registers->values[REGISTER_SP] + (ARCH_HAS_LINK_REGISTER ? 0 : (guint64)saved) +
           arch_prologue_reserves(code, size);
}

static void set_frame_pointer(Registers *registers, guint64 fp)
{
    registers->values[REGISTER_FP] = fp;
    registers->known |= REGISTER_BIT(REGISTER_FP);
}

void frame_scan_guess(CodeSite *site, Registers *registers)
{
    if (!has_frame_pointer(registers) && site->rule.kind == RULE_OFFSETS &&
        site->rule.cfa_register == REGISTER_FP)
        set_frame_pointer(registers, least_frame_pointer(site, registers));
}

typedef struct {
    Unwinder *unwinder;
    const AddressSpace *space;
    const StackCopy *stack;
    Backtrace *backtrace;
    StackCut cut;
    CodeSite *callee;
} Scan;

/* Who would have called the function, if its frame pointer were `fp`. */
static CodeSite *caller_by(const Scan *scan, guint64 fp)
{
    Registers registers = scan->cut.registers;
    set_frame_pointer(&registers, fp);
    if (unwind_rule_step(scan->cut.rule, scan->stack, &registers) != STEP_CALLER)
        return NULL;
    CodeSite *caller =
        unwinder_site(scan->unwinder, scan->space, registers.values[REGISTER_IP] - 1);
    return caller && site_is_in_a_call(caller) && call_is_possible(caller, scan->callee) ? caller
                                                                                         : NULL;
}

static void resume_with(const Scan *scan, guint64 fp)
{
    scan->backtrace->cut = scan->cut;
    set_frame_pointer(&scan->backtrace->cut.registers, fp);
    unwinder_resume(scan->unwinder, scan->space, scan->stack, scan->backtrace);
}

/* A stack that is longer than the copy cannot be followed further than that. */
static gboolean leads_to_root(const Scan *scan, guint64 fp)
{
    const Backtrace *backtrace = scan->backtrace;
    resume_with(scan, fp);
    if (!backtrace->reached_root && backtrace->cut.address < scan->stack->start + scan->stack->size)
        return FALSE;
    for (size_t i = scan->cut.count + 1; i < backtrace->count; i++) {
        if (!call_is_possible(backtrace->frames[i].site, backtrace->frames[i - 1].site))
            return FALSE;
    }
    return TRUE;
}

/*
 * It counts if it lies just where the prologue puts it, or its caller calls this very function, or
 * there is no other. 0 if none does.
 */
static guint64 find_frame_pointer(const Scan *scan)
{
    guint64 least = least_frame_pointer(scan->callee, &scan->cut.registers), only = 0;
    gboolean has_rules = scan->cut.rule->kind != RULE_FRAME_POINTER;
    int trials = 0, possible = 0;
    for (guint64 fp = least; fp - scan->stack->start < scan->stack->size && trials < MOST_TRIALS;
         fp += sizeof fp) {
        CodeSite *caller = caller_by(scan, fp);
        if (!caller)
            continue;
        trials++;
        gboolean is_named = call_is_direct(caller, scan->callee);
        gboolean is_expected = has_rules && fp == least;
        if (is_named && is_expected)
            return fp;
        if (!leads_to_root(scan, fp))
            continue;
        if (is_named || is_expected)
            return fp;
        /* The outermost frame of all would fit any function. */
        if (scan->backtrace->reached_root && (caller->rule.kind != RULE_ROOT || !possible)) {
            only = fp;
            possible++;
        }
    }
    return possible == 1 && trials < MOST_TRIALS ? only : 0;
}

void frame_scan_run(Unwinder *unwinder, const AddressSpace *space, const UnwindInput *input,
                    Backtrace *backtrace)
{
    backtrace->cut.rule = NULL;
    unwinder_run(unwinder, space, input, backtrace);
    StackCut cut = backtrace->cut;
    if (backtrace->reached_root || !cut.rule || cut.address || has_frame_pointer(&cut.registers))
        return;
    Scan scan = {unwinder,  space, &input->stack,
                 backtrace, cut,   backtrace->frames[cut.count - 1].site};
    guint64 fp = find_frame_pointer(&scan);
    if (fp) {
        resume_with(&scan, fp);
        return;
    }
    backtrace->count = cut.count;
    backtrace->reached_root = FALSE;
    backtrace->cut = cut;
}
