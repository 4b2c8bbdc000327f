/*
 * The index behind the viewer: every timed row of a report, in lanes. A thread of its own builds
 * it, and lanes appear as they are finished. That of a large report is kept in the cache. Any
 * thread may call anything here.
 */
#pragma once

#include "analysis/timeline/lane_set.h"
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
    gboolean has_python; /* FALSE until it is complete */
} TimelineStatus;

TimelineStatus timeline_status(Timeline *timeline);

/* The lanes so far, by id. They last until it is cleared. */
typedef struct {
    GPtrArray *lanes;
    LaneSet *owner;
} LaneList;

LaneList timeline_lanes(Timeline *timeline);
void lane_list_clear(LaneList *list);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(LaneList, lane_list_clear)
