/* Finding events by name. */
#pragma once

#include "analysis/timeline/lane.h"

/* Whether `name` contains `text`, in either case. */
gboolean name_matches(const char *name, const char *text);

/* Of the spans that touch `window`, the longest that a lane or a summary calls `name`. */
Place longest_named(const GPtrArray *lanes, const char *name, TimeWindow window);

typedef struct {
    guint64 total;
    /* The matches on either side of the starting point, going round at the ends. */
    Place next, previous;
    guint64 next_rank, previous_rank; /* from 1 */
} Matches;

/* Matches are in order of time. The starting point is the event `from`, or with none, `time`. */
Matches search_lanes(const GPtrArray *lanes, const char *text, Place from, gint64 time);
