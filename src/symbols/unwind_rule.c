#include "symbols/unwind_rule.h"

#include <dwarf.h>
#include <stdlib.h>

enum {
    CFA_EXPRESSION = REGISTER_COUNT,
    EXPRESSION_COUNT,
    /* libdw builds the usual rules in a buffer of this size that the caller lends it. */
    LIBDW_SCRATCH = 3,
};

const UnwindRule unwind_rule_at_entry = {
    .kind = RULE_OFFSETS,
    .cfa_register = REGISTER_SP,
    .cfa_offset = sizeof(guint64),
    .saved_count = 1,
    .saved = {{REGISTER_IP, -(int)sizeof(guint64)}},
};

/* Whether `saved` says "stored at CFA + offset", as libdw spells it. */
static gboolean is_cfa_offset(const Expression *saved, gint16 *offset)
{
    const Dwarf_Op *ops = saved->operations;
    if (ops[0].atom != DW_OP_call_frame_cfa || saved->count > 2 ||
        (saved->count == 2 && ops[1].atom != DW_OP_plus_uconst))
        return FALSE;
    gint64 wide = saved->count == 2 ? (gint64)ops[1].number : 0;
    *offset = (gint16)wide;
    return *offset == wide;
}

static gboolean fit_offsets(UnwindRule *rule, const Expression *expressions)
{
    const Expression *cfa = &expressions[CFA_EXPRESSION];
    const Dwarf_Op *base = cfa->operations;
    if (cfa->count != 1 || base->atom != DW_OP_bregx || base->number >= REGISTER_COUNT ||
        (gint64)base->number2 != (gint32)base->number2 || rule->is_signal_frame)
        return FALSE;
    rule->cfa_register = base->number;
    rule->cfa_offset = (gint32)base->number2;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        const Expression *saved = &expressions[number];
        gboolean sp_is_cfa = number == REGISTER_SP && saved->count == 2 &&
                             saved->operations[0].atom == DW_OP_call_frame_cfa &&
                             saved->operations[1].atom == DW_OP_stack_value;
        if (!saved->count || sp_is_cfa)
            continue;
        if (rule->saved_count == MAX_SAVED_REGISTERS ||
            !is_cfa_offset(saved, &rule->saved[rule->saved_count].offset))
            return FALSE;
        rule->saved[rule->saved_count++].number = number;
    }
    return TRUE;
}

gboolean unwind_rule_init(UnwindRule *rule, Dwarf_CFI *cfi, guint64 address)
{
    g_autofree Dwarf_Frame *frame = NULL;
    Expression expressions[EXPRESSION_COUNT] = {0};
    Expression *cfa = &expressions[CFA_EXPRESSION];
    bool is_signal_frame = false;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0 ||
        dwarf_frame_info(frame, NULL, NULL, &is_signal_frame) != REGISTER_IP ||
        dwarf_frame_cfa(frame, &cfa->operations, &cfa->count) != 0 || !cfa->count)
        return FALSE;

    Dwarf_Op scratch[REGISTER_COUNT][LIBDW_SCRATCH] = {0};
    for (int number = 0; number < REGISTER_COUNT; number++) {
        Expression *saved = &expressions[number];
        if (dwarf_frame_register(frame, number, scratch[number], &saved->operations, &saved->count))
            return FALSE;
    }
    *rule = (UnwindRule){.kind = RULE_OFFSETS, .is_signal_frame = is_signal_frame};
    if (!expressions[REGISTER_IP].count) {
        rule->kind = RULE_ROOT;
    } else if (!fit_offsets(rule, expressions)) {
        rule->kind = RULE_EXPRESSIONS;
        for (Expression *kept = expressions; kept < expressions + EXPRESSION_COUNT; kept++)
            kept->operations = g_memdup2(kept->operations, kept->count * sizeof(Dwarf_Op));
        rule->expressions = g_memdup2(expressions, sizeof expressions);
    }
    return TRUE;
}

void unwind_rule_deinit(UnwindRule *rule)
{
    for (size_t i = 0; rule->expressions && i < EXPRESSION_COUNT; i++)
        g_free(rule->expressions[i].operations);
    g_clear_pointer(&rule->expressions, g_free);
}

gboolean unwind_rule_uses_frame_pointer(const UnwindRule *rule)
{
    return rule->kind == RULE_FRAME_POINTER ||
           (rule->kind == RULE_OFFSETS && rule->cfa_register == REGISTER_FP);
}

/*
 * A slot below the copy is one that an epilogue has already popped, so the register holds its value
 * again. Scratch registers keep stale values, which no caller's rule reads.
 */
static StepResult step_by_offsets(const UnwindRule *rule, const StackCopy *stack,
                                  Registers *registers)
{
    if (!(registers->known >> rule->cfa_register & 1))
        return STEP_FAILED;
    guint64 cfa = registers->values[rule->cfa_register] + (guint64)(gint64)rule->cfa_offset;
    if (cfa <= registers->values[REGISTER_SP])
        return STEP_FAILED;
    /* The return address is last in the list and highest on the stack. */
    guint64 last_slot = cfa + (guint64)(gint64)rule->saved[rule->saved_count - 1].offset;
    if (!stack_copy_read(stack, last_slot, &registers->values[REGISTER_IP]))
        return STEP_OUT_OF_STACK;
    for (int i = 0; i < rule->saved_count - 1; i++) {
        guint8 number = rule->saved[i].number;
        guint64 slot = cfa + (guint64)(gint64)rule->saved[i].offset;
        if (stack_copy_read(stack, slot, &registers->values[number]))
            registers->known |= 1U << number;
    }
    registers->values[REGISTER_SP] = cfa;
    return STEP_CALLER;
}

static StepResult step_by_expressions(const UnwindRule *rule, const StackCopy *stack,
                                      Registers *registers)
{
    guint64 cfa = 0;
    if (!expression_evaluate(&rule->expressions[CFA_EXPRESSION], registers, 0, stack, &cfa))
        return STEP_FAILED;
    Registers caller = *registers;
    caller.values[REGISTER_SP] = cfa;
    for (int number = 0; number < REGISTER_COUNT; number++) {
        const Expression *saved = &rule->expressions[number];
        if (!saved->count)
            continue;
        guint8 last = saved->operations[saved->count - 1].atom;
        gboolean is_value = last == DW_OP_stack_value || last == DW_OP_regx;
        guint64 value;
        if (expression_evaluate(saved, registers, cfa, stack, &value) &&
            (is_value || stack_copy_read(stack, value, &value))) {
            caller.values[number] = value;
            caller.known |= 1U << number;
        } else if (number == REGISTER_IP) {
            return STEP_FAILED;
        }
    }
    if (!rule->is_signal_frame && caller.values[REGISTER_SP] < registers->values[REGISTER_SP])
        return STEP_FAILED;
    *registers = caller;
    return STEP_CALLER;
}

StepResult unwind_rule_step(const UnwindRule *rule, const StackCopy *stack, Registers *registers)
{
    enum {
        RECORD = sizeof(FrameRecord)
    };
    static const UnwindRule by_frame_pointer = {
        .cfa_register = REGISTER_FP,
        .cfa_offset = RECORD,
        .saved_count = 2,
        .saved = {{REGISTER_FP, (int)offsetof(FrameRecord, caller_fp) - RECORD},
                  {REGISTER_IP, (int)offsetof(FrameRecord, return_address) - RECORD}},
    };
    switch (rule->kind) {
    case RULE_OFFSETS:
        return step_by_offsets(rule, stack, registers);
    case RULE_FRAME_POINTER:
        return step_by_offsets(&by_frame_pointer, stack, registers);
    case RULE_EXPRESSIONS:
        return step_by_expressions(rule, stack, registers);
    default:
        return STEP_ROOT;
    }
}
