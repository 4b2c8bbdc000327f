/* The names that a JIT compiler has given its code, in /tmp/perf-PID.map. */
#pragma once

#include "symbols/symbol_table.h"

/* While the process runs, that is the file in its own /tmp, under the pid that it knows itself by.
 */
SymbolTable *generated_code_names(guint32 pid);
