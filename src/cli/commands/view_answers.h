/* The answers of `weft why` and `weft diff`, as the viewer takes them. */
#pragma once

#include "cli/inputs/runs.h"
#include "server/answers.h"

json_t *answer_why(Report *report, TimeWindow window, Group scope, GError **error);
json_t *answer_diff(Runs *runs, GError **error);
