#include "import/hexagon/call_stack.h"

/* A frame has at most two: loop1, and then loop0 inside it. */
typedef struct {
    guint32 depth;
    guint level;
    Address first;
    guint32 last;
    gint64 jumps;
    gint64 start, end;
    gint64 cycles_at_start, cycles_at_end;
} Loop;

static void add_frame(CallStack *stack, CallFrame frame)
{
    if (G_UNLIKELY(stack->depth == stack->capacity)) {
        stack->capacity = MAX(4, 2 * stack->capacity);
        stack->frames = g_renew(CallFrame, stack->frames, stack->capacity);
    }
    frame.first_of_chain = frame.entry == ENTERED_BY_JUMP
                               ? stack->frames[stack->depth - 1].first_of_chain
                               : stack->depth;
    stack->frames[stack->depth++] = frame;
    stack->rebuild->open_calls++;
}

static void add_root(CallStack *stack, Path *path)
{
    add_frame(stack, (CallFrame){path, stack->start, .entry = ENTERED_AS_ROOT, TRUE});
}

static void add_unseen_root(CallStack *stack)
{
    Rebuild *rebuild = stack->rebuild;
    stack->is_root_unseen = TRUE;
    stack->has_accessed = FALSE;
    add_root(stack, paths_hold_private(rebuild->paths, stack->lane, code_unknown(rebuild->code)));
}

void call_stack_init_thread(CallStack *stack, Rebuild *rebuild, gint64 thread, gint64 cycle)
{
    *stack = (CallStack){rebuild, thread, cycle, cycle};
    add_unseen_root(stack);
}

void call_stack_init_handler(CallStack *stack, Rebuild *rebuild, gint64 thread, gint64 cycle,
                             Function *marker, Function *handler)
{
    *stack = (CallStack){rebuild, thread, cycle, cycle, .is_handler = TRUE};
    add_root(stack, paths_hold_root(rebuild->paths, thread, marker));
    call_stack_push(stack, (Call){handler, ENTERED_BY_JUMP});
}

static Loop *innermost_loop(const CallStack *stack)
{
    Array *loops = stack->loops;
    Loop *loop = loops && loops->len ? &array_index(loops, Loop, loops->len - 1) : NULL;
    return loop && loop->depth == stack->depth ? loop : NULL;
}

static void end_loop(CallStack *stack, const Loop *loop)
{
    const Rebuild *rebuild = stack->rebuild;
    gint64 site = code_site(rebuild->code, loop->first, call_stack_innermost(stack));
    REPORT_ADD(rebuild->writer, WEFT_HEXAGON_LOOPS, rebuild_time(rebuild, loop->start),
               rebuild_time(rebuild, loop->end), value_int(stack->lane), value_int(loop->level),
               value_int(site), value_int(loop->last), value_int(loop->jumps + 1),
               value_int(loop->cycles_at_end - loop->cycles_at_start));
    stack->loops->len--;
}

static void pop(CallStack *stack)
{
    for (const Loop *loop; (loop = innermost_loop(stack));)
        end_loop(stack, loop);
    Rebuild *rebuild = stack->rebuild;
    const CallFrame *frame = &stack->frames[--stack->depth];
    gboolean is_marker = stack->is_handler && stack->depth == 0;
    gboolean never_ran = frame->is_inferred && frame->start == stack->now;
    if (!is_marker && !never_ran)
        REPORT_ADD(rebuild->writer, WEFT_HEXAGON_CALLS, rebuild_time(rebuild, frame->start),
                   rebuild_time(rebuild, stack->now), value_int(frame->start),
                   value_int(stack->now), value_int(stack->lane),
                   value_int(frame->path->function->name), value_int(frame->path->id),
                   value_int_if(frame->is_inferred, 1));
    frame->path->holds--;
    rebuild->open_calls--;
}

void call_stack_unwind(CallStack *stack, guint32 depth)
{
    while (stack->depth > depth)
        pop(stack);
}

void call_stack_deinit(CallStack *stack)
{
    call_stack_unwind(stack, 0);
    g_clear_pointer(&stack->frames, g_free);
    g_clear_pointer(&stack->loops, array_unref);
}

void call_stack_pause(CallStack *stack, gint64 cycle)
{
    if (stack->is_running)
        call_stack_run(stack, cycle);
    stack->is_running = FALSE;
}

void call_stack_resume(CallStack *stack, gint64 cycle)
{
    if (!stack->is_running && cycle > stack->now) {
        REPORT_ADD(stack->rebuild->writer, WEFT_HEXAGON_PAUSES, value_int(stack->now),
                   value_int(cycle), value_int(stack->frames[stack->depth - 1].path->id));
        stack->now = cycle;
    }
    stack->is_running = TRUE;
}

void call_stack_push(CallStack *stack, Call call)
{
    Path *path = paths_hold_child(stack->rebuild->paths, stack->frames[stack->depth - 1].path,
                                  call.function, call.caller);
    path->calls += !call.is_inferred;
    add_frame(stack, (CallFrame){path, stack->now, call.call_pc, 0, call.entry, call.is_inferred});
}

void call_stack_return_from_root(CallStack *stack, Function *caller)
{
    Path *outer = paths_hold_private(stack->rebuild->paths, stack->lane, caller);
    stack->frames[0].path->parent = outer->id;
    call_stack_unwind(stack, 0);
    add_root(stack, outer);
}

void call_stack_restart(CallStack *stack)
{
    call_stack_unwind(stack, 0);
    stack->start = stack->now;
    add_unseen_root(stack);
}

/*
 * A run ends when the loop's last packet falls through, or its first is reached anew. Leaving the
 * addresses between those two says nothing: compilers lay a loop's blocks out in any order.
 */
static void end_loops_passed(CallStack *stack, gint64 after, guint32 until)
{
    const Array *loops = stack->loops;
    for (guint i = loops ? loops->len : 0; i-- > 0;) {
        const Loop *loop = &array_index(loops, Loop, i);
        if (loop->depth != stack->depth)
            return;
        gboolean passes_last = after <= loop->last && loop->last < until;
        gboolean reaches_first = after < loop->first.address && loop->first.address <= until;
        while ((passes_last || reaches_first) && loops->len > i)
            end_loop(stack, innermost_loop(stack));
    }
}

void call_stack_proceed(CallStack *stack, guint32 address)
{
    end_loops_passed(stack, stack->position, address);
}

void call_stack_land(CallStack *stack, guint32 address)
{
    end_loops_passed(stack, (gint64)address - 1, address);
    stack->position = address;
}

static gboolean is_same_loop(const Loop *loop, guint level, Address first, guint32 last)
{
    return loop->level == level && loop->first.address == first.address && loop->last == last;
}

void call_stack_loop_back(CallStack *stack, guint level, Address first, guint32 last)
{
    stack->position = first.address;
    Loop *loop;
    while ((loop = innermost_loop(stack)) && loop->level <= level &&
           !is_same_loop(loop, level, first, last)) {
        /* In case a dump also lists the last trip, which falls through. */
        gboolean is_exit = loop->level == level && loop->last == last;
        end_loop(stack, loop);
        if (is_exit)
            return;
    }
    if (!loop || loop->level != level) {
        if (!stack->loops)
            stack->loops = array_new(sizeof(Loop));
        Loop fresh = {stack->depth,
                      level,
                      first,
                      last,
                      .start = stack->now,
                      .cycles_at_start = stack->cycles};
        array_add(stack->loops, fresh);
        loop = &array_index(stack->loops, Loop, stack->loops->len - 1);
    }
    loop->jumps++;
    loop->end = stack->now;
    loop->cycles_at_end = stack->cycles;
}
