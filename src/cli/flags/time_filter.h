/* --filter-time and --filter-nvtx, which narrow a command to a stretch of the recording. */
#pragma once

#include "cli/flags/flags.h"
#include "model/window.h"

/* All zeros lets everything through. */
typedef struct {
    char *time;
    char *nvtx_range;
} TimeFilter;

extern const Flag time_filter_flags[];

/* To end "FILE has no ...": a phrase with a space before it, or "" without a filter. */
const char *time_filter_phrase(const TimeFilter *filter);

/* FALSE if --filter-time is malformed, which no report is needed to tell. */
gboolean time_filter_check(const TimeFilter *filter, GError **error);

/* Opens the report at `path`, and finds the time in it that both flags allow. */
Report *time_filter_open(const TimeFilter *filter, const char *path, TimeWindow *window,
                         GError **error);
