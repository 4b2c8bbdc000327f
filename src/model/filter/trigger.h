/* The slow instance of a range that a snapshot was taken for. */
#pragma once

#include "model/filter/filter.h"

/*
 * Narrows `window` to that instance and its thread, unless there is none or `given` has chosen
 * something already. `remark` is then set to a line that says so, and is safe for a terminal.
 */
gboolean filter_to_trigger(const Filter *given, Report *report, TimeWindow *window, char **remark,
                           GError **error);
