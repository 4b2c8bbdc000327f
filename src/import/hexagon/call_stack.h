/*
 * The open calls and hardware loops of one software thread, or of one run of a handler. Its
 * functions are charged only while it runs.
 */
#pragma once

#include "base/containers/array.h"
#include "import/hexagon/rebuild.h"

typedef enum {
    ENTERED_BY_CALL,
    ENTERED_BY_JUMP, /* a tail call, or anything else that leaves no return address */
    ENTERED_AS_ROOT,
} Entry;

typedef struct {
    Path *path;
    gint64 start;
    guint32 call_pc;
    guint32 first_of_chain; /* the frame, this or an earlier one, that was not entered by a jump */
    Entry entry;
    gboolean is_inferred;
    gboolean has_called;
} CallFrame;

typedef struct {
    Rebuild *rebuild;
    gint64 lane; /* the globalTid of its spans */
    gint64 start, now;
    gint64 cycles; /* that it has run for */
    gboolean is_running;
    gboolean is_root_unseen; /* no change of flow has yet told which function it began in */
    gboolean has_accessed;
    gboolean is_handler;
    CallFrame *frames;
    guint32 depth, capacity;
    guint32 position; /* where the last change of flow went */
    Array *loops;
} CallStack;

/* They begin paused. */
void call_stack_init_thread(CallStack *stack, Rebuild *rebuild, gint64 thread, gint64 cycle);
void call_stack_init_handler(CallStack *stack, Rebuild *rebuild, gint64 thread, gint64 cycle,
                             Function *marker, Function *handler);
/* Ends all that is open, at the cycle that it last ran in. It may be called twice. */
void call_stack_deinit(CallStack *stack);

/* Lets it run until `cycle`. The functions that change it act at that cycle. */
static inline void call_stack_run(CallStack *stack, gint64 cycle)
{
    gint64 elapsed = MAX(cycle - stack->now, 0);
    stack->frames[stack->depth - 1].path->self_cycles += elapsed;
    stack->cycles += elapsed;
    stack->now += elapsed;
}
void call_stack_pause(CallStack *stack, gint64 cycle);
void call_stack_resume(CallStack *stack, gint64 cycle);

static inline Function *call_stack_function(const CallStack *stack, guint32 frame)
{
    return stack->frames[frame].path->function;
}

static inline Function *call_stack_innermost(const CallStack *stack)
{
    return call_stack_function(stack, stack->depth - 1);
}

/* `call.caller` is the path's, and `call.is_inferred` keeps it from being counted. */
typedef struct {
    Function *function;
    Entry entry;
    guint32 call_pc;
    gboolean is_inferred;
    Function *caller;
} Call;

void call_stack_push(CallStack *stack, Call call);
/* Leaves `depth` frames, at least one. */
void call_stack_unwind(CallStack *stack, guint32 depth);
/* The outermost function returns to `caller`, which thus was on the stack all along. */
void call_stack_return_from_root(CallStack *stack, Function *caller);
/* Forgets all frames, and begins again in a function that is not yet known. */
void call_stack_restart(CallStack *stack);

/* The innermost function jumps from a loop's last packet back to its first. */
void call_stack_loop_back(CallStack *stack, guint level, Address first, guint32 last);
/* It goes to `address` by any other change of flow. */
void call_stack_land(CallStack *stack, guint32 address);
/* It has run straight on from where it landed to `address`. */
void call_stack_proceed(CallStack *stack, guint32 address);
