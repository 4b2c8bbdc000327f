/*
 * Ranges that nvtxRangeStart began outside the window. One enters the journal if it is still open
 * inside. Any thread may end it, and that thread's ring may be read first.
 */
#pragma once

#include "record/core/recording.h"

typedef struct EarlyStarts EarlyStarts;

EarlyStarts *early_starts_new(Recording *recording);
void early_starts_free(EarlyStarts *starts);

/* `name` may be NULL. */
void early_starts_add(EarlyStarts *starts, gint64 thread, const NvtxEvent *start, GBytes *name);
/* FALSE if no part of its range lies in the window. */
gboolean early_starts_end(EarlyStarts *starts, gint64 thread, const NvtxEvent *end);
void early_starts_end_pass(EarlyStarts *starts, gint64 now);
