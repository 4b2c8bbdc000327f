/* Reads timed tables into lanes. */
#pragma once

#include <stdatomic.h>

#include "analysis/timeline/lane_set.h"

/* Shared with the thread that watches the reading. */
typedef struct {
    _Atomic guint64 events_read;
    _Atomic guint64 events_out_of_range;
    atomic_bool cancelled;
} ReadProgress;

/* Each appends to the set's lanes, in order of group. The tables of one call may share a lane. */
void read_table_lanes(LaneSet *set, const TimedTable *tables, size_t table_count,
                      ReadProgress *progress);
void read_state_lanes(LaneSet *set, const TimedTable *table, ReadProgress *progress);
/* A lane of samples for each thread, and then a flame chart for each. */
void read_sample_lanes(LaneSet *set, const TimedTable *table, ReadProgress *progress);
void read_present_lanes(LaneSet *set, ReadProgress *progress);
/* It uses the bulky caches. */
void read_gil_lanes(LaneSet *set);
