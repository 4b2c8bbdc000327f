/* The ways out of a signal handler or a callback that may leave a traced call behind. */
#include "probe/osrt/calls.h"

#define DEFINE_LONG_JUMP(name) \
    void *before_##name(const void *buffer) \
    { \
        if (calls_in_progress()) \
            calls_leave_by_jump(arch_jump_buffer_sp(buffer)); \
        return NEXT_ADDRESS(name); \
    } \
    ARCH_DEFINE_FORWARDER(name, before_##name)
DEFINE_LONG_JUMP(longjmp)
DEFINE_LONG_JUMP(_longjmp)
DEFINE_LONG_JUMP(siglongjmp)
DEFINE_LONG_JUMP(__longjmp_chk)

static void before_context(const ucontext_t *context)
{
    uint64_t registers[REGISTER_COUNT];
    if (!calls_in_progress())
        return;
    arch_registers_from_signal(context, registers);
    calls_leave_by_jump(registers[REGISTER_SP]);
}

void *before_setcontext(const ucontext_t *target)
{
    before_context(target);
    return NEXT_ADDRESS(setcontext);
}
ARCH_DEFINE_FORWARDER(setcontext, before_setcontext)

void *before_swapcontext(const ucontext_t *saved, const ucontext_t *target)
{
    if (target != saved)
        before_context(target);
    return NEXT_ADDRESS(swapcontext);
}
ARCH_DEFINE_FORWARDER(swapcontext, before_swapcontext)
