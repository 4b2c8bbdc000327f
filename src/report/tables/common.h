/*
 * Each header in this folder declares tables for schema.h. A table is T(NAME, meaning) in a list,
 * and a macro NAME_COLUMNS that gives C(name, type, meaning) for each column.
 */
#pragma once

/* clang-format off */
#define SPAN_COLUMNS(C) \
    C(start, INT, "Start time") \
    C(end, INT, "End time")

#define THREAD_SPAN_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(eventClass, INT, "ENUM_NSYS_EVENT_CLASS") \
    C(globalTid, INT_OR_NULL, "Thread")

#define CALLCHAIN_COLUMNS(C) \
    C(id, INT, "Callchain") \
    C(symbol, INT, "Function, in StringIds") \
    C(module, INT, "Path of its file, in StringIds") \
    C(kernelMode, INT_OR_NULL, "1 in the kernel") \
    C(thumbCode, INT_OR_NULL, "1 in Arm Thumb code") \
    C(unresolved, INT_OR_NULL, "1 if no name was found") \
    C(specialEntry, INT_OR_NULL, "1 for a marker such as [Broken backtraces]") \
    C(originalIP, INT_OR_NULL, "Address in the process") \
    C(unwindMethod, INT_OR_NULL, "ENUM_STACK_UNWIND_METHOD") \
    C(stackDepth, INT, "0 for the innermost frame")
/* clang-format on */
