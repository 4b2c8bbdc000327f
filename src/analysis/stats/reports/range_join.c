#include "analysis/stats/reports/range_join.h"

#include "base/parallel.h"

static const Array *launch_times_of(gint64 thread, void *index)
{
    const ThreadLaunches *own = launches_of_thread(index, thread);
    return own ? own->launches : NULL;
}

RangeQuery ranges_with_launches(LaunchIndex *index, TimeWindow window, RangeNames names)
{
    return (RangeQuery){window, names, .moments_of = launch_times_of, .data = index};
}

static RangeJoin *join_new(Report *report, TimeWindow window, RangeNames names)
{
    RangeJoin *join = g_new(RangeJoin, 1);
    join->index = launch_index_new(report, nvtx_ranges_extent(report, window));
    RangeQuery wanted = ranges_with_launches(join->index, window, names);
    wanted.with_durations = names == NAMES_FOLDED && !window_is_narrowed(window);
    join->ranges = range_tracks_read(report, &wanted);
    return join;
}

static void join_free(void *data)
{
    RangeJoin *join = data;
    launch_index_free(join->index);
    range_tracks_free(join->ranges);
    g_free(join);
}

static void *load_join(Report *report)
{
    return join_new(report, ALL_TIME, NAMES_AS_RECORDED);
}

static void *load_folded_join(Report *report)
{
    return join_new(report, ALL_TIME, NAMES_FOLDED);
}

const RangeJoin *whole_range_join(Report *report, RangeNames names)
{
    static const ReportCache caches[] = {
        [NAMES_AS_RECORDED] = {load_join, join_free, .is_bulky = TRUE},
        [NAMES_FOLDED] = {load_folded_join, join_free, .is_bulky = TRUE}};
    return report_cached(report, &caches[names]);
}

typedef struct {
    const StatsQuery *query;
    const RangeJoin *join;
    TrackSummary summarize;
    GPtrArray *results;
} TrackJob;

static void walk_track(guint number, void *data)
{
    const TrackJob *job = data;
    const RangeTrack *track = &array_index(job->join->ranges->tracks, RangeTrack, number);
    RangeWalk walk = {job->query, range_reader_init(job->join->ranges, track),
                      launches_of_thread(job->join->index, track->thread)};
    job->results->pdata[number] = job->summarize(&walk);
    range_reader_clear(&walk.reader);
}

GPtrArray *summarize_tracks(const StatsQuery *query, TrackSummary summarize)
{
    RangeNames names = query->variants & VARIANT_FOLDED ? NAMES_FOLDED : NAMES_AS_RECORDED;
    RangeJoin *own =
        window_is_narrowed(query->window) ? join_new(query->report, query->window, names) : NULL;
    TrackJob job = {query, own ?: whole_range_join(query->report, names), summarize,
                    g_ptr_array_new_with_free_func((GDestroyNotify)array_unref)};
    g_ptr_array_set_size(job.results, (int)job.join->ranges->tracks->len);
    run_in_turns(job.results->len, walk_track, &job);
    g_clear_pointer(&own, join_free);
    return job.results;
}
