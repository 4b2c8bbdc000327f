/* Moves clocks so that nothing arrives before it was sent. docs/clusters.md gives the method. */
#pragma once

#include <glib.h>
#include <math.h>

#include "report/read/scan.h"

/* From a recording's times to the merged report's. */
typedef struct {
    gint64 offset;
    double stretch; /* 1e-6 makes each second a microsecond longer */
    guint source;   /* the position of the first recording that read the same clock */
} InputClock;

static inline gint64 merged_time(const InputClock *clock, gint64 time)
{
    gint64 gained = clock->stretch != 0 ? (gint64)floor(clock->stretch * (double)time) : 0;
    return saturating_add(saturating_add(time, gained), clock->offset);
}

/* Something that left one recording and reached another. Each time is on its own one's clock. */
typedef struct {
    guint32 from, to;
    gint64 sent, arrived;
} Transit;

/* Times further from zero than this say nothing about clocks, and no Transit may hold one. */
#define TRANSIT_TIME_LIMIT ((gint64)1 << 56)

/*
 * Of transits that all have one `from` and `to`, keeps the few that can be the quickest under some
 * offsets and stretches. If those arrive after they were sent, all do. Reorders them.
 */
void transits_keep_quickest(Array *transits);

/*
 * Leaves clocks alone that already agree with every transit, and stretches them only if offsets
 * are not enough. Where nothing is, it makes the worst error as small as it can. Returns that
 * error: how long before it was sent something still arrives, or 0.
 */
gint64 clocks_align(InputClock *clocks, guint count, const Array *transits);
