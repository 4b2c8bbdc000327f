/* Finding a few calls among many. */
#pragma once

#include "model/events/events.h"

/*
 * Every TimedEvent of `table` whose function matches `pattern`, which is as for a CallFilter, or is
 * NULL for all. It reads on all cores. They have their thread, function and what `flags` adds.
 */
Array *events_matching(Report *report, const char *table, TimeWindow window, EventFlags flags,
                       const char *pattern);
