/* Reading the kernel's rings, all CPUs merged in order of time. */
#pragma once

#include "record/kernel/perf_open.h"
#include "record/recording.h"

/* Takes the records up to `now`. Returns FALSE if the kernel has lost some. */
gboolean perf_drain(PerfEvents *events, Recording *recording, gint64 now);
/* The CPU with most to drain, or -1 if none has much. */
int perf_busy_cpu(const PerfEvents *events);
/* Counts the losses that the kernel had no later record to tell of. */
void perf_count_last_losses(PerfEvents *events, Recording *recording);
