/* Stacks weighed by elapsed time, for off-CPU and wall-clock flame graphs. */
#pragma once

#include "model/stacks/stacks.h"
#include "model/window.h"

typedef struct {
    gint64 thread; /* globalTid */
    guint32 stack;
    gint64 count; /* of samples, or of times that it left the CPU */
    gint64 time;
} StackTime;

typedef struct {
    /* Off the CPU, the innermost frame is a marker that says why, such as "[Mutex]". */
    Stacks stacks;
    GArray *times; /* StackTime */
    GArray *frames, *stack_list, *stack_frames;
} TimedStacks;

typedef enum {
    TIMED_OFF_CPU = 0,
    TIMED_ON_CPU_TOO = 1 << 0, /* then each thread adds up to its life in the window */
    TIMED_WITH_INLINED = 1 << 1,
} TimedStacksFlags;

TimedStacks *timed_stacks_new(Report *report, TimeWindow window, TimedStacksFlags flags);
void timed_stacks_free(TimedStacks *timed);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TimedStacks, timed_stacks_free)
