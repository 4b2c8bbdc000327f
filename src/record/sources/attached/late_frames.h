/*
 * Python frames for a sample. They lie on the heap, where the kernel's copy of the stack does not
 * reach, so they are read a moment later, when the thread may have gone on to something else.
 */
#pragma once

#include "record/outside/outside.h"

/* One thread's last two readings. All zeros is none. */
typedef struct {
    Array *latest, *earlier; /* PythonFrame */
    StackCopy stack;         /* the native one, at the latest */
    gint64 read_at;
    gboolean is_cut;
    gboolean latest_ran, earlier_ran; /* the thread was not blocked when it was read */
} LateFrames;

void late_frames_deinit(LateFrames *frames);

/* Reads them anew, after a sample that had the stack `sampled`. FALSE if the thread has none. */
gboolean late_frames_read(LateFrames *frames, Outside *outside, OutsideThread *thread,
                          const AddressSpace *space, const StackCopy *sampled, gint64 now);

/* Those for the sample taken at `time`, which lies before the last reading, with that native stack.
 */
PythonStack late_frames_for_sample(const LateFrames *frames, Outside *outside,
                                   const AddressSpace *space, const StackCopy *stack, gint64 time);
