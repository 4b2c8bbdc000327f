/* What the kernel tells of the program: its samples, threads, switches and mappings. */
#pragma once

#include "record/core/recording.h"
#include "record/sources/kernel/perf_rings.h"

/* Takes the records up to `now`. Returns FALSE if the news of a mapping may be missing. */
gboolean perf_drain(PerfEvents *events, Recording *recording, gint64 now);
/* Counts the losses that the kernel had no later record to tell of. */
void perf_count_last_losses(PerfEvents *events, Recording *recording);
