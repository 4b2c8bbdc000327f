/*
 * Each header in this folder declares tables for schema.h. A table is T(NAME, meaning) in a list,
 * and a macro NAME_COLUMNS that gives C(name, type, role, meaning) for each column. The type and
 * the role are those of schema.h, without their prefixes.
 */
#pragma once

/* clang-format off */
#define SPAN_COLUMNS(C) \
    C(start, INT, TIME, "Start time") \
    C(end, INT, TIME, "End time")

#define THREAD_SPAN_COLUMNS(C) \
    SPAN_COLUMNS(C) \
    C(eventClass, INT, ENUM_IN(ENUM_NSYS_EVENT_CLASS), "ENUM_NSYS_EVENT_CLASS") \
    C(globalTid, INT_OR_NULL, THREAD, "Thread")

#define CALLCHAIN_COLUMNS(C) \
    C(id, INT, KEY, "Callchain") \
    C(symbol, INT, STRING, "Function, in StringIds") \
    C(module, INT, STRING, "Path of its file, in StringIds") \
    C(kernelMode, INT_OR_NULL, PLAIN, "1 in the kernel") \
    C(thumbCode, INT_OR_NULL, PLAIN, "1 in Arm Thumb code") \
    C(unresolved, INT_OR_NULL, PLAIN, "1 if no name was found") \
    C(specialEntry, INT_OR_NULL, PLAIN, "1 for a marker such as [Broken backtraces]") \
    C(originalIP, INT_OR_NULL, PLAIN, "Address in the process") \
    C(unwindMethod, INT_OR_NULL, ENUM_IN(ENUM_STACK_UNWIND_METHOD), "ENUM_STACK_UNWIND_METHOD") \
    C(stackDepth, INT, PLAIN, "0 for the innermost frame")
/* clang-format on */
