/* NVTX ranges, joined with the launches that their threads made inside them. */
#pragma once

#include "analysis/stats/registry.h"
#include "base/containers/arrays.h"
#include "model/events/launches.h"
#include "model/events/range_tracks.h"

/* Only ranges with a launch inside are read, and those often are few. */
RangeQuery ranges_with_launches(LaunchIndex *index, TimeWindow window, RangeNames names);

typedef struct {
    LaunchIndex *index;
    RangeTracks *ranges;
} RangeJoin;

/* Of the whole file. With folded names it has the ranges' durations, for the overview to take. */
const RangeJoin *whole_range_join(Report *report, RangeNames names);

/* Of a thread's launches, those within a range. */
typedef struct {
    guint first, end;
} LaunchRun;

/* Ranges come in order of time, so the search starts at the run of the one before. */
static inline LaunchRun launches_in(const ThreadLaunches *thread, const NvtxRange *range,
                                    LaunchRun last)
{
    guint first = first_at_time_near(thread->launches, last.first, range->start);
    return (LaunchRun){first, first_at_time_near(thread->launches, first, range->end)};
}

/* No single thread was inside the others. */
static inline gboolean is_projected(const NvtxRange *range)
{
    return range && !range->label->ends_on_other_thread;
}

/* Goes through the ranges of one track that are projected, each before those inside it. */
typedef struct {
    const StatsQuery *query;
    RangeReader reader;
    const ThreadLaunches *thread;
    const NvtxRange *range;
    LaunchRun run;
} RangeWalk;

static inline gboolean next_range(RangeWalk *walk)
{
    while ((walk->range = range_reader_next(&walk->reader))) {
        if (is_projected(walk->range)) {
            walk->run = launches_in(walk->thread, walk->range, walk->run);
            return TRUE;
        }
    }
    return FALSE;
}

typedef Array *(*TrackSummary)(RangeWalk *walk);

/* The Array that `summarize` made of each track in the query's window. It runs on all cores. */
GPtrArray *summarize_tracks(const StatsQuery *query, TrackSummary summarize);
