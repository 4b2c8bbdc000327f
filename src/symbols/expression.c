/* The DWARF operations that call frame information uses in practice. */
#include <dwarf.h>

#include "symbols/unwind_rule.h"

enum {
    MAX_OPERANDS = 16,
};

static gboolean read_register(const Registers *registers, guint64 number, guint64 offset,
                              guint64 *value)
{
    if (number >= REGISTER_COUNT || !(registers->known >> number & 1))
        return FALSE;
    *value = registers->values[number] + offset;
    return TRUE;
}

/* FALSE if the operation pushes no value of its own, or names an unknown register. */
static gboolean pushed_value(const Dwarf_Op *op, const Registers *registers, guint64 cfa,
                             guint64 *value)
{
    if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        return read_register(registers, op->atom - DW_OP_breg0, op->number, value);
    if (op->atom == DW_OP_bregx || op->atom == DW_OP_regx)
        return read_register(registers, op->number, op->number2, value);
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        *value = op->atom - DW_OP_lit0;
    else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        *value = op->number;
    else if (op->atom == DW_OP_call_frame_cfa)
        *value = cfa;
    else
        return FALSE;
    return TRUE;
}

static gboolean combine(guint8 atom, guint64 *left, guint64 right)
{
    /* clang-format off */
    switch (atom) {
    case DW_OP_plus: *left += right; break;
    case DW_OP_minus: *left -= right; break;
    case DW_OP_mul: *left *= right; break;
    case DW_OP_and: *left &= right; break;
    case DW_OP_or: *left |= right; break;
    case DW_OP_shl: *left <<= right & 63; break;
    case DW_OP_shr: *left >>= right & 63; break;
    case DW_OP_ge: *left = (gint64)*left >= (gint64)right; break;
    case DW_OP_drop: break;
    default: return FALSE;
    }
    /* clang-format on */
    return TRUE;
}

gboolean expression_evaluate(const Expression *expression, const Registers *registers, guint64 cfa,
                             const StackCopy *stack, guint64 *result)
{
    guint64 operands[MAX_OPERANDS];
    size_t depth = 0;
    for (size_t i = 0; i < expression->count; i++) {
        const Dwarf_Op *op = &expression->operations[i];
        if (depth < MAX_OPERANDS && pushed_value(op, registers, cfa, &operands[depth])) {
            depth++;
            continue;
        }
        if (depth == 0)
            return FALSE;
        guint64 *top = &operands[depth - 1];
        if (op->atom == DW_OP_plus_uconst) {
            *top += op->number;
        } else if (op->atom == DW_OP_deref) {
            if (!stack_copy_read(stack, *top, top))
                return FALSE;
        } else if (op->atom != DW_OP_stack_value) {
            if (depth < 2 || !combine(op->atom, top - 1, *top))
                return FALSE;
            depth--;
        }
    }
    if (depth)
        *result = operands[depth - 1];
    return depth > 0;
}
