/* The instances of an NVTX range that --filter-nvtx names. */
#pragma once

#include "model/window.h"

/*
 * `text` is "NAME[@DOMAIN]", then perhaps "/N", "/N-M", "/slowest", or a slash and a star.
 * Instances count from 0 in order of start, among those on the threads of `window` if these have
 * any. The result has a TimeWindow for each, in that order.
 */
Array *instances_choose(Report *report, const char *text, TimeWindow window, char **remark,
                        GError **error);
