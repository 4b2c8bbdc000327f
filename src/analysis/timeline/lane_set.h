/* All the lanes of a report, with the memory that they point into. */
#pragma once

#include "analysis/timeline/lane.h"

typedef struct {
    Report *report;
    GPtrArray *lanes;
    GPtrArray *labels; /* the Labels of those */
    BlockPool *pool;
    Archive *archive; /* if it was read from one */
    /* These are set once it is whole. */
    guint64 events_read, events_out_of_range;
    TimeWindow extent;
    gboolean has_python;
} LaneSet;

LaneSet *lane_set_new(Report *report);
LaneSet *lane_set_ref(LaneSet *set);
void lane_set_unref(LaneSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LaneSet, lane_set_unref)

/* New ones, which the set holds. */
Labels *lane_set_add_labels(LaneSet *set);

/* What the cache has for the report, or NULL. */
LaneSet *lane_set_open(Report *report);
/* Puts it in the cache, and gives the same lanes from there. NULL if the cache does not take it. */
LaneSet *lane_set_store(LaneSet *set);

/* `what`, with the options that change what the viewer shows: a kind for an archive. */
char *timeline_archive_kind(Report *report, const char *what);
