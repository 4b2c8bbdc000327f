/* What stacks tell of the runtimes that wait in ways of their own: Go, Java, OpenMP and others. */
#pragma once

#include "analysis/waits/waits.h"

/* Of a language's runtime or standard library, which works on behalf of its caller. */
gboolean frame_is_runtime(const Frame *frame);
gboolean frame_is_openmp(const Frame *frame);

/* The lock that a runtime builds on the wait of kind `kind` with that stack, or else `kind`. */
TimeKind lock_behind(const Stacks *stacks, guint32 stack, TimeKind kind);

typedef enum {
    SEEN_IN_GO = 1 << 0,
    SEEN_IN_OPENMP = 1 << 1,
    SEEN_SPINNING = 1 << 2, /* in OpenMP's runtime, which waits so */
} RuntimeSigns;

RuntimeSigns runtime_signs(const Stacks *stacks, guint32 stack);
