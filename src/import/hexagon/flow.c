#include "import/hexagon/flow.h"

enum {
    /* These keep the work for one event bounded, however deep the stack is. */
    MAX_FRAMES_SEARCHED = 1024,
    MAX_TAIL_CHAIN = 64,
};

static Code *code_of(const CallStack *stack)
{
    return stack->rebuild->code;
}

/* Most addresses are in the innermost function or its caller, which spares looking them up. */
static inline Function *symbol_at(const CallStack *stack, Address at)
{
    for (guint32 depth = stack->depth; depth > 0 && depth + 2 > stack->depth; depth--) {
        Function *function = call_stack_function(stack, depth - 1);
        if (at.address - function->entry < function->size)
            return function;
    }
    return code_symbol(code_of(stack), at);
}

/* The depth at which `function` is innermost, among the first `depth` frames; or 0. */
static guint32 depth_of(const CallStack *stack, const Function *function, guint32 depth)
{
    for (guint32 floor = depth - MIN(depth, MAX_FRAMES_SEARCHED); depth > floor; depth--) {
        if (call_stack_function(stack, depth - 1) == function)
            return depth;
    }
    return 0;
}

/* The frame that holds the innermost return address, or else the root. */
static const CallFrame *pending_call(const CallStack *stack)
{
    return &stack->frames[stack->frames[stack->depth - 1].first_of_chain];
}

/*
 * The jumping function stays on the stack until its callee returns, as it would have without
 * the optimisation. Functions that jump to each other in a cycle replace each other instead.
 */
static void jump_into(CallStack *stack, Function *function, gboolean is_call)
{
    Call call = {function, ENTERED_BY_JUMP, .is_inferred = !is_call};
    guint32 first = pending_call(stack) - stack->frames, again = stack->depth - 1;
    guint32 oldest = MAX(first, 1);
    gboolean is_too_long = stack->depth - first >= MAX_TAIL_CHAIN;
    while (!is_too_long && again >= oldest && call_stack_function(stack, again) != function)
        again--;
    if (again >= oldest) {
        call.entry = stack->frames[again].entry;
        call.call_pc = stack->frames[again].call_pc;
        call.caller = call_stack_innermost(stack);
        call_stack_unwind(stack, again);
    }
    call_stack_push(stack, call);
}

/* Makes `function` the innermost. FALSE if it was that already. */
static gboolean move_to(CallStack *stack, Function *function)
{
    if (!function || function == call_stack_innermost(stack))
        return FALSE;
    guint32 depth = depth_of(stack, function, stack->depth);
    if (depth)
        call_stack_unwind(stack, depth);
    else
        jump_into(stack, function, FALSE);
    return TRUE;
}

static void see_root(CallStack *stack, Function *function)
{
    if (stack->is_root_unseen)
        stack->frames[0].path->function = function ?: code_unknown(code_of(stack));
    stack->is_root_unseen = FALSE;
}

/* An event's PC tells where the thread really is, whatever the log has left out. */
static void arrive_at(CallStack *stack, Address at)
{
    Function *function = symbol_at(stack, at);
    see_root(stack, function);
    stack->rebuild->repairs += move_to(stack, function);
    call_stack_proceed(stack, at.address);
}

void flow_call(CallStack *stack, Address from, Address to)
{
    arrive_at(stack, from);
    stack->frames[stack->depth - 1].has_called = TRUE;
    call_stack_push(stack, (Call){code_callee(code_of(stack), to), ENTERED_BY_CALL, from.address});
    call_stack_land(stack, to.address);
}

typedef struct {
    Address from, to;
    FlowType type;
    Function *target; /* by its symbol, or NULL */
} Jump;

static gboolean is_direct(const Jump *jump)
{
    return jump->type == FLOW_JUMP || jump->type == FLOW_JUMPNEW;
}

/* A call returns to the packet after its own. A callee that begins there is not its caller. */
static gboolean lands_after(const CallStack *stack, guint32 frame, const Jump *jump)
{
    const CallFrame *call = &stack->frames[frame];
    guint32 distance = jump->to.address - call->call_pc;
    if (call->entry != ENTERED_BY_CALL || distance < PACKET_MIN_BYTES ||
        distance > PACKET_MAX_BYTES)
        return FALSE;
    guint32 entry_distance = call->path->function->entry - call->call_pc;
    return jump->type == FLOW_JUMPR_R31 ||
           ((entry_distance == 0 || entry_distance > distance) &&
            (!jump->target || jump->target == call_stack_function(stack, frame - 1)));
}

static guint type_bit(const Jump *jump)
{
    return 1 << (is_direct(jump) ? FLOW_JUMP : jump->type);
}

/*
 * A function that called itself may also just branch to the packet after that call. Without its
 * code, the hints are that branches go forward, and how this log has typed other returns.
 */
static gboolean returns_to_itself(const CallStack *stack, const Jump *jump)
{
    PacketKind packet = code_packet(code_of(stack), jump->from);
    if (packet != PACKET_UNKNOWN)
        return packet == PACKET_RETURNS;
    guint known_types = stack->rebuild->return_types;
    gboolean is_usual = !known_types || known_types & type_bit(jump);
    gboolean goes_back = jump->from.address > jump->to.address;
    return is_direct(jump) ? is_usual && goes_back : is_usual || goes_back;
}

/* The depth that is left if the jump returns from a pending call, or 0. */
static guint32 match_return(const CallStack *stack, const Jump *jump)
{
    Function *current = call_stack_innermost(stack);
    guint32 frame = pending_call(stack) - stack->frames;
    if (lands_after(stack, frame, jump)) {
        gboolean is_clear =
            jump->type == FLOW_JUMPR_R31 || call_stack_function(stack, frame - 1) != current;
        return is_clear || returns_to_itself(stack, jump) ? frame : 0;
    }
    /* An outer call: a longjmp, or returns that the log lacks. */
    if (is_direct(jump) || (jump->type != FLOW_JUMPR_R31 && jump->target == current))
        return 0;
    for (guint32 floor = frame - MIN(frame, MAX_FRAMES_SEARCHED); frame-- > floor;) {
        if (lands_after(stack, frame, jump) &&
            (jump->type == FLOW_JUMPR_R31 || call_stack_function(stack, frame - 1) != current))
            return frame;
    }
    return 0;
}

/* For a jump that matches no pending call, and goes to no function's entry. */
static gboolean looks_like_return(const CallStack *stack, const Jump *jump)
{
    if (jump->type == FLOW_JUMPR_R31)
        return TRUE;
    if (!jump->target)
        return FALSE;
    gboolean leaves = jump->target != call_stack_innermost(stack);
    /* Without a pending call, only the instruction shows a return from a recursive function. */
    if (!leaves && (stack->is_handler || pending_call(stack)->entry == ENTERED_BY_CALL))
        return FALSE;
    return (leaves && !is_direct(jump)) ||
           code_packet(code_of(stack), jump->from) == PACKET_RETURNS;
}

static void return_unmatched(CallStack *stack, Function *target)
{
    guint32 pending = pending_call(stack) - stack->frames;
    guint32 depth = target ? depth_of(stack, target, stack->depth - 1) : 0;
    if (depth) {
        call_stack_unwind(stack, depth);
    } else if (pending || stack->is_handler) {
        call_stack_unwind(stack, pending ?: stack->depth);
        move_to(stack, target);
    } else if (target || call_stack_function(stack, 0)->has_symbol) {
        call_stack_return_from_root(stack, target ?: code_unknown(code_of(stack)));
    } else {
        call_stack_unwind(stack, 1);
    }
}

static void follow_jump(CallStack *stack, const Jump *jump)
{
    const Function *current = call_stack_innermost(stack);
    gboolean is_in_symbol = current->has_symbol;
    guint32 depth = match_return(stack, jump);
    if (depth) {
        if (stack->frames[stack->depth - 1].has_called)
            stack->rebuild->return_types |= type_bit(jump);
        call_stack_unwind(stack, depth);
        return;
    }
    Function *callee = jump->target ?: code_known_callee(code_of(stack), jump->to);
    if (callee && callee->entry == jump->to.address) {
        if (callee != current)
            jump_into(stack, callee, TRUE);
    } else if (looks_like_return(stack, jump)) {
        return_unmatched(stack, jump->target);
    } else if (!jump->target && is_in_symbol) {
        jump_into(stack, code_callee(code_of(stack), jump->to), TRUE);
    } else {
        move_to(stack, jump->target);
    }
}

void flow_change(CallStack *stack, Address from, Address to, FlowType type)
{
    arrive_at(stack, from);
    if (type == FLOW_ENDLOOP0 || type == FLOW_ENDLOOP1) {
        call_stack_loop_back(stack, type - FLOW_ENDLOOP0, to, from.address);
        return;
    }
    follow_jump(stack, &(Jump){from, to, type, symbol_at(stack, to)});
    call_stack_land(stack, to.address);
}

/* The return address can be in the next function, so it only helps where nothing is known. */
void flow_interrupt(CallStack *stack, Address at)
{
    if (stack->is_root_unseen)
        see_root(stack, symbol_at(stack, at));
}

void flow_leave_unseen_handler(CallStack *stack, Address from, Address to)
{
    Function *target = symbol_at(stack, to);
    see_root(stack, symbol_at(stack, from));
    guint32 depth = target ? depth_of(stack, target, stack->depth) : 0;
    if (depth)
        call_stack_unwind(stack, depth);
    else if (pending_call(stack)->entry == ENTERED_AS_ROOT)
        call_stack_restart(stack);
    see_root(stack, target);
}

/* Accesses in several functions without a call between them show a dump that has no calls. */
static void guess_root(CallStack *stack, Function *function)
{
    Path *root = stack->frames[0].path;
    gboolean agrees = function && (!stack->has_accessed || root->function == function);
    root->function = agrees ? function : code_unknown(code_of(stack));
    stack->has_accessed = TRUE;
}

Function *flow_access(CallStack *stack, Address at)
{
    Function *function = symbol_at(stack, at);
    if (G_UNLIKELY(stack->is_root_unseen))
        guess_root(stack, function);
    Function *current = call_stack_innermost(stack);
    return function ?: current->has_symbol ? code_unknown(code_of(stack)) : current;
}
