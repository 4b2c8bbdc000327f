/* How to get from a frame to its caller, distilled from DWARF call frame information. */
#pragma once

#include <elfutils/libdw.h>
#include <glib.h>
#include <string.h>

#include "arch/arch.h"

typedef struct {
    guint64 values[REGISTER_COUNT];
    guint64 known; /* a bit for each register */
} Registers;

#define REGISTER_BIT(number) ((guint64)1 << (number))
#define ALL_REGISTERS G_MAXUINT64

/* A copy of the stack from `start` upwards. */
typedef struct {
    guint64 start;
    const guint8 *bytes;
    size_t size;
    guint64 *missed; /* if set, it gets each address that is asked for in vain */
} StackCopy;

typedef enum {
    RULE_FRAME_POINTER, /* nothing is known of this code, so hope for a frame pointer */
    RULE_ROOT,          /* there is no caller */
    RULE_OFFSETS,
    RULE_EXPRESSIONS,
    RULE_SIGNAL, /* what the kernel pushed for a handler, where no rules describe it */
} RuleKind;

typedef struct {
    Dwarf_Op *operations;
    size_t count;
} Expression;

typedef struct {
    guint8 kind;
    guint8 is_signal_frame; /* the caller was interrupted, so its address is no return address */
    guint8 cfa_register;
    guint8 saved_count;
    gint32 cfa_offset;
    struct {
        guint8 number;
        gint16 offset;            /* from the CFA */
    } saved[MAX_SAVED_REGISTERS]; /* REGISTER_IP comes last, unless it is in the link register */
    Expression *expressions;      /* one for each register, then the CFA's */
} UnwindRule;

/* Holds at the first instruction of any function. */
extern const UnwindRule unwind_rule_at_entry;

/* FALSE if `cfi` does not cover `address`. */
gboolean unwind_rule_init(UnwindRule *rule, Dwarf_CFI *cfi, guint64 address);
void unwind_rule_deinit(UnwindRule *rule);

/* Whether the frame pointer points to this frame's own record. */
gboolean unwind_rule_uses_frame_pointer(const UnwindRule *rule, const Registers *registers);

/* A RULE_SIGNAL if the frame of `registers` is one, and else NULL. */
const UnwindRule *unwind_rule_for_signal(const StackCopy *stack, const Registers *registers);

typedef enum {
    STEP_CALLER,
    STEP_ROOT,
    STEP_OUT_OF_STACK,
    STEP_FAILED,
} StepResult;

/* On STEP_CALLER, `registers` become the caller's; otherwise they are unchanged. */
StepResult unwind_rule_step(const UnwindRule *rule, const StackCopy *stack, Registers *registers);

static inline gboolean stack_copy_read(const StackCopy *stack, guint64 address, guint64 *value)
{
    guint64 offset = address - stack->start;
    if (offset >= stack->size || stack->size - offset < sizeof *value) {
        if (stack->missed)
            *stack->missed = address;
        return FALSE;
    }
    memcpy(value, stack->bytes + offset, sizeof *value);
    return TRUE;
}

/* For what RULE_OFFSETS cannot say: signal frames, the PLT, realigned stacks. */
gboolean expression_evaluate(const Expression *expression, const Registers *registers, guint64 cfa,
                             const StackCopy *stack, guint64 *result);
