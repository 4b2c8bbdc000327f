/* Names the frames of a dump, with their source lines and the calls that were inlined there. */
#pragma once

#include "record/dump/dump.h"

typedef struct FrameNamer FrameNamer;

FrameNamer *frame_namer_new(gboolean source_lines);
void frame_namer_free(FrameNamer *namer);

/* python_frames_insert and python_frames_are_doubtful need this first. */
void frame_namer_classify(FrameNamer *namer, const Backtrace *backtrace);
/* Replaces `frames`, which are DumpFrames. */
void frame_namer_name(FrameNamer *namer, const Backtrace *backtrace, Array *frames);
