/* What the commands put into words. They lie above the server, and so hand it in. */
#pragma once

#include <jansson.h>

#include "analysis/timeline/lane.h"

typedef struct {
    /* The lines of `weft why`. If `scope` is a thread or a process, the path ends in that. */
    json_t *(*why)(Report *report, TimeWindow window, Group scope, GError **error);
    json_t *diff; /* NULL unless two runs were given */
} Answers;
