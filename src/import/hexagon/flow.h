/* What each change of flow means for a call stack. docs/hexagon.md states the rules. */
#pragma once

#include "import/hexagon/call_stack.h"
#include "import/hexagon/event.h"

void flow_call(CallStack *stack, Address from, Address to);
void flow_change(CallStack *stack, Address from, Address to, FlowType type);
/* An interrupt or trap is taken that will return to `at`. */
void flow_interrupt(CallStack *stack, Address at);
/* An RTE from a handler that the log did not show being entered. */
void flow_leave_unseen_handler(CallStack *stack, Address from, Address to);
/* A cache access by the packet at `at`. Returns the function that it is ascribed to. */
Function *flow_access(CallStack *stack, Address at);
