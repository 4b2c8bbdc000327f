/*
 * The kernel waits tens of milliseconds whenever the last perf event of a tracepoint is closed, one
 * tracepoint after another. A small child takes that wait, so that the report need not.
 */
#pragma once

#include "base/containers/array.h"

/* Closes each int of `fds`, and reorders the array. */
void close_late(Array *fds);
