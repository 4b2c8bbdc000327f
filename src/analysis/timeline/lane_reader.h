/* Reads timed tables into lanes. */
#pragma once

#include <stdatomic.h>

#include "analysis/timeline/lane.h"
#include "report/read/reader.h"

/* Shared with the thread that watches the reading. */
typedef struct {
    _Atomic guint64 events_read;
    _Atomic guint64 events_out_of_range;
    atomic_bool cancelled;
} ReadProgress;

/*
 * Each appends to `lanes`, in order of group. The tables of one call may share a lane.
 * `name_stores` gains GStringChunks, which must live as long as the lanes.
 */
void read_table_lanes(Report *report, const TimedTable *tables, size_t table_count,
                      ReadProgress *progress, GPtrArray *lanes, GPtrArray *name_stores);
void read_state_lanes(Report *report, const TimedTable *table, ReadProgress *progress,
                      GPtrArray *lanes);
void read_sample_lanes(Report *report, const TimedTable *table, ReadProgress *progress,
                       GPtrArray *lanes);
void read_stack_lanes(Report *report, const TimedTable *table, GPtrArray *lanes);
/* It uses the bulky caches. */
void read_gil_lanes(Report *report, GPtrArray *lanes);
void read_present_lanes(Report *report, ReadProgress *progress, GPtrArray *lanes,
                        GPtrArray *name_stores);
