/* What the kernel tells of the program: its samples, threads, switches and mappings. */
#pragma once

#include "record/core/recording.h"
#include "record/sources/kernel/perf_rings.h"

typedef struct {
    guint64 samples;
    guint64 clock_samples; /* those too that were left out */
    guint64 ended_threads;
    gboolean mappings_in_doubt; /* the news of one may be missing */
} PerfProgress;

/* Takes the records up to `now`, and adds to `progress`. */
void perf_drain(PerfEvents *events, Recording *recording, gint64 now, PerfProgress *progress);
/* Reads the registers and the stack that end a sample. FALSE if it has none of a 64-bit program. */
gboolean perf_take_user_stack(Cursor *in, UnwindInput *input);
/* Counts the losses that the kernel had no later record to tell of. */
void perf_count_last_losses(PerfEvents *events, Recording *recording);
