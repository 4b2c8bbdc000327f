/* Time in which a cgroup's CPU quota held a thread back. */
#pragma once

#include "analysis/waits/sync_index.h"
#include "analysis/waits/waits.h"
#include "model/window.h"

/*
 * Of the thread's waits for a CPU from position `first` on, makes the parts that the quota explains
 * waits of their own. `turns` has the program's time on each CPU, and `cpus` (gint64) the CPU that
 * each of those waits is for.
 */
void split_off_throttling(Waits *waits, guint32 thread, guint first, const Array *cpus,
                          const SyncIndex *turns);

/* Whether the quota explains that a thread, which was woken at `start`, ran only at `end`. */
gboolean quota_explains_delay(const Waits *waits, guint32 thread, gint64 start, gint64 end);

/* Without scheduling events: for how much of `window` it can have been throttled. */
gint64 throttled_at_most(const Waits *waits, guint32 thread, TimeWindow window);

typedef struct {
    double cpus;
    gint64 periods, throttled_periods;
} QuotaUse;

QuotaUse quota_use(const Waits *waits, guint32 thread, TimeWindow window);
