/*
 * The callers that lie beyond a stack copy, as they do behind a frame with a large buffer. They are
 * read from the running program a moment later, so what is found there may be another call's. It
 * counts only if it reaches the root and each call in it is possible. Where the callers at one
 * place keep changing, only those that they have in common count.
 */
#pragma once

#include "symbols/unwinder.h"

typedef struct OuterFrames OuterFrames;

OuterFrames *outer_frames_new(void);
void outer_frames_free(OuterFrames *outer);

#define STILL_THERE G_MAXUINT64

/* Time is counted in the recorder's passes. */
typedef struct {
    AddressSpace *space;
    guint32 system_tid;
    guint64 taken_in; /* the pass that took the stack, or STILL_THERE for a blocked thread */
    guint64 now;
} CutStack;

typedef enum {
    OUTER_FRAMES_NONE,
    OUTER_FRAMES_ALL,
    OUTER_FRAMES_AFTER_GAP, /* the frame at the cut has no site, and stands for unknown ones */
} OuterFramesFound;

/* Completes `backtrace`, which has a cut, if it can. Any thread may call this. */
OuterFramesFound outer_frames_add(OuterFrames *outer, Unwinder *unwinder, const CutStack *stack,
                                  Backtrace *backtrace);
