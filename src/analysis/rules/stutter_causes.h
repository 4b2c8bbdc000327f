/* What took longer in a slow frame than in the frames around it. */
#pragma once

#include "model/presents/presents.h"

/* Where several account for a frame, the first is the one that led to the others. */
typedef enum {
    CAUSE_COMPILE,
    CAUSE_NO_CPU,
    CAUSE_PROFILER,
    CAUSE_GPU_WORK,
    CAUSE_CALL,
    CAUSE_COMPILE_ELSEWHERE, /* on another thread of the process */
    CAUSE_CALL_ELSEWHERE,
    CAUSE_WAIT,
    CAUSE_OS_CALL,
    CAUSE_RANGE,
    CAUSE_FUNCTION,
    CAUSE_RANGE_OF_FRAME, /* one that spans most of every frame, and so says little */
    CAUSE_NONE,
} CauseKind;

extern const char *const cause_names[CAUSE_NONE + 1];

typedef struct {
    CauseKind kind;
    const char *name; /* interned, or NULL */
    gint64 count;
    gint64 time, usual_time;
} Cause;

typedef struct {
    const Surface *surface;
    guint index;
    Cause cause;
} Stutter;

static inline const Present *stutter_present(const Stutter *slow)
{
    return &array_index(slow->surface->presents, Present, slow->index);
}

/* Fills in each Stutter's cause. They are in the order of their series, and then of time. */
void find_causes(Report *report, Array *stutters);
