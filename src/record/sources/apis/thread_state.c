#include "record/sources/apis/thread_state.h"

void decoder_take_stack(UnwindInput *input, Cursor copy)
{
    input->stack = (StackCopy){input->registers.values[REGISTER_SP], copy.at, cursor_left(&copy)};
    if (input->stack.size != MAX_STACK_BYTES)
        return;
    input->stack.size = NEAR_STACK_BYTES;
    cursor_take(&copy, NEAR_STACK_BYTES);
    const guint8 *far = cursor_take(&copy, FAR_STACK_BYTES);
    input->far_end = (StackCopy){cursor_u64(&copy), far, FAR_STACK_BYTES};
}

StackJob decoder_call_job(const Decoder *decoder, const CallSite *site, Cursor stack, gint64 time)
{
    StackJob job = {
        .space = tasks_space(decoder->recording->tasks, decoder->id.pid, time),
        .callee = site->callee,
        .system_tid = cursor_left(&stack) ? decoder->system_id.tid : 0,
        .has_user_part = TRUE,
        .input.at_return_address = TRUE,
        .input.registers.values =
            {[REGISTER_IP] = site->ip, [REGISTER_SP] = site->sp, [REGISTER_FP] = site->fp},
        .input.registers.known =
            REGISTER_BIT(REGISTER_IP) | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_FP),
    };
    decoder_take_stack(&job.input, stack);
    job.python = python_decoder_take_stack(decoder->python, site->sp);
    return job;
}
