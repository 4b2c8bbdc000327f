/*
 * The index behind the viewer: every timed row of a report, in lanes. A thread of its own builds
 * it, and lanes appear as they are finished. Any thread may call anything here.
 */
#pragma once

#include "analysis/timeline/lane.h"
#include "model/window.h"

typedef struct Timeline Timeline;

/* Returns at once. The report must outlive the timeline. */
Timeline *timeline_start(Report *report);
void timeline_wait(Timeline *timeline);
/* Stops the indexing, if it is still going on. */
void timeline_free(Timeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Timeline, timeline_free)

typedef struct {
    gboolean is_complete;
    guint lane_count;
    guint64 events_read;
    guint64 events_out_of_range; /* further than TIME_LIMIT from zero, and so left out */
    TimeWindow bounds;
} TimelineStatus;

TimelineStatus timeline_status(Timeline *timeline);

/* The lanes so far, by id. The caller unrefs the array; the lanes live as long as the timeline. */
GPtrArray *timeline_lanes(Timeline *timeline);
