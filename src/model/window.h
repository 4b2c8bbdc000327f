/* The stretch of time that an analysis is asked about. */
#pragma once

#include "report/read/scan.h"

typedef struct {
    gint64 start, end;
} TimeWindow;

#define ALL_TIME ((TimeWindow){G_MININT64, G_MAXINT64})

/* Times within this of zero are exact in a double, and their sums cannot overflow. */
#define TIME_LIMIT ((gint64)1 << 52)

static inline gboolean time_in_range(gint64 time)
{
    return time > -TIME_LIMIT && time < TIME_LIMIT;
}

/* Both ends count. An event that touches the window is taken whole. */
static inline gboolean window_touches(TimeWindow window, gint64 start, gint64 end)
{
    return start <= window.end && end >= window.start;
}

/* "START/END", where either may be left out, and a time is like 1500, 2.5ms or 1s500ms. */
gboolean window_parse(const char *text, TimeWindow *window, GError **error);

/* How much of start..end lies inside. */
static inline gint64 window_overlap(TimeWindow window, gint64 start, gint64 end)
{
    gint64 length = time_between(MAX(start, window.start), MIN(end, window.end));
    return MAX(length, 0);
}
