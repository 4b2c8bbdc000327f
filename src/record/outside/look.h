/* All that can be read of a blocked thread, known to be of one and the same wait. */
#pragma once

#include "record/outside/awaited.h"

typedef struct {
    Awaited awaited;
    AddressSpace *space;
    UnwindInput input; /* it has only the stack pointer and the program counter */
    PythonStack python;
    gint64 turns; /* that the thread had had on a CPU */
} Look;

/* It fills `look` only if the result is THREAD_IS_BLOCKED. */
ThreadActivity look_take(Look *look, Outside *outside, OutsideThread *thread, AddressSpace *space);
void look_deinit(Look *look);
