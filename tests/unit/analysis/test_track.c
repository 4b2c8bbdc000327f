/* The index against the slow plain way, on seeded random tracks and grids. */
#include <math.h>

#include "analysis/timeline/track.h"
#include "analysis/timeline/usage.h"
#include "unit/unit.h"

enum {
    MAX_CELLS = 40,
    ROUNDS = 60,
};

/* From no tree at all to one of several levels. */
static const guint32 sizes[] = {0, 1, 15, 32, 33, 34, 65, 256, 257, 1000, 4097, 9000};

/* Mostly tiny, so that events share cells and tie, and now and then long. */
static gint64 random_length(GRand *random)
{
    return g_rand_int_range(random, 0, g_rand_int_range(random, 0, 50) ? 4 : 700);
}

static Track *random_track(GRand *random, BlockPool *pool, TrackKind kind, guint32 count)
{
    TrackBuilder *track = track_builder_new(kind);
    gint64 time = -500;
    for (guint32 i = 0; i < count; i++) {
        gint64 size = random_length(random);
        track_add(track, (Event){time, (double)(kind == TRACK_SPANS ? size : size - 2)});
        time += (kind == TRACK_SPANS ? size : 0) + random_length(random);
    }
    return track_finish(track, pool);
}

static Grid random_grid(GRand *random, guint32 event_count)
{
    gint32 reach = 1000 + 20 * (gint32)event_count;
    Grid grid = {g_rand_int_range(random, -1000, reach / 2), 1 << g_rand_int_range(random, 0, 17),
                 g_rand_int_range(random, 1, MAX_CELLS + 1)};
    if (g_rand_boolean(random))
        grid.start &= -grid.step;
    else
        grid.step += g_rand_int_range(random, 0, 9);
    return grid;
}

static gint64 holds_until(const Track *track, guint32 i)
{
    if (track->kind == TRACK_SPANS)
        return track_end(track, i);
    return i + 1 < track->count ? track_event(track, i + 1).start : G_MAXINT64;
}

static double plain_area(const Track *track, gint64 from, gint64 to)
{
    double area = 0;
    for (guint32 i = 0; i < track->count; i++) {
        gint64 overlap = MIN(holds_until(track, i), to) - MAX(track_event(track, i).start, from);
        area +=
            (double)MAX(overlap, 0) * (track->kind == TRACK_SPANS ? 1 : track_event(track, i).size);
    }
    return area;
}

static void for_random_cases(TrackKind kind, void (*check)(const Track *track, const Grid *grid))
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        g_autoptr(BlockPool) pool = block_pool_new();
        const Track *track = random_track(random, pool, kind, sizes[i]);
        for (int round = 0; round < ROUNDS; round++) {
            Grid grid = random_grid(random, sizes[i]);
            check(track, &grid);
        }
    }
}

static void check_buckets(const Track *track, const Grid *grid)
{
    /* The first is for the span that reaches in from before the grid. */
    Bucket plain[MAX_CELLS + 1] = {0};
    for (guint32 i = 0; i < track->count; i++) {
        Event event = track_event(track, i);
        gboolean is_early = event.start < grid->start;
        if (is_early ? event_end(&event) <= grid->start
                     : event.start >= grid_edge(grid, grid->count))
            continue;
        Bucket *bucket = &plain[is_early ? 0 : 1 + (event.start - grid->start) / grid->step];
        if (bucket->count++ == 0)
            bucket->first = bucket->largest_index = i;
        if (event.size > track_event(track, bucket->largest_index).size)
            bucket->largest_index = i;
        bucket->area += event.size;
    }

    Bucket found[MAX_CELLS + 1];
    guint32 count = track_buckets(track, grid, found), next = 0;
    for (const Bucket *bucket = plain; bucket <= plain + grid->count; bucket++) {
        if (!bucket->count)
            continue;
        assert_true(next < count);
        assert_int_equal(found[next].first, bucket->first);
        assert_int_equal(found[next].count, bucket->count);
        assert_int_equal(found[next].largest_index, bucket->largest_index);
        assert_int_equal(found[next].largest_start,
                         track_event(track, bucket->largest_index).start);
        assert_true(found[next].area + found[next].last_size == bucket->area);
        next++;
    }
    assert_int_equal(next, count);
}

static void check_levels(const Track *track, const Grid *grid)
{
    double means[MAX_CELLS], peaks[MAX_CELLS];
    track_levels(track, grid, means, peaks);
    for (guint32 cell = 0; cell < grid->count; cell++) {
        gint64 from = grid_edge(grid, cell), to = grid_edge(grid, cell + 1);
        assert_true(means[cell] == plain_area(track, from, to) / (double)grid->step);
        double peak = NAN;
        for (guint32 i = 0; i < track->count && track_event(track, i).start < to; i++) {
            if (track_event(track, i).start >= from || holds_until(track, i) > from)
                peak = fmax(peak, track_event(track, i).size);
        }
        assert_true(isnan(peak) ? isnan(peaks[cell]) : peaks[cell] == peak);
    }
}

static void check_seek(const Track *track, const Grid *grid)
{
    guint32 plain = 0;
    for (guint32 cell = 0; cell < grid->count; cell++) {
        while (plain < track->count && track_start(track, plain) < grid_edge(grid, cell))
            plain++;
        assert_int_equal(track_seek(track, grid_edge(grid, cell)), plain);
    }
}

TEST(each_cell_gives_its_longest_span)
{
    for_random_cases(TRACK_SPANS, check_buckets);
}

TEST(seeking_finds_the_first_event_from_a_time_on)
{
    for_random_cases(TRACK_SPANS, check_seek);
}

TEST(each_cell_gives_a_counters_mean_and_peak)
{
    for_random_cases(TRACK_COUNTER, check_levels);
}

static void count_events(const Bucket *bucket, void *count)
{
    *(guint32 *)count += bucket->count;
}

TEST(a_wide_grid_of_round_times_is_answered_from_the_tree)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(BlockPool) pool = block_pool_new();
    Track track = *random_track(random, pool, TRACK_SPANS, 9000);
    track.events.runs = NULL;
    guint32 count = 0;
    track_visit(&track, &(Grid){-(1 << 14), 1 << 14, MAX_CELLS}, count_events, &count);
    assert_int_equal(count, track.count);
}

TEST(usage_is_the_same_from_its_bins_and_from_its_tracks)
{
    enum {
        EVENTS = 1000
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    g_autoptr(BlockPool) pool = block_pool_new();
    g_autoptr(GPtrArray) tracks = g_ptr_array_new();
    for (guint32 count = 0; count <= EVENTS; count += EVENTS / 4)
        g_ptr_array_add(tracks, random_track(random, pool, TRACK_SPANS, count));
    g_autoptr(Usage) usage = usage_new(g_ptr_array_ref(tracks), pool);

    for (int round = 0; round < 4 * ROUNDS; round++) {
        Grid grid = random_grid(random, EVENTS);
        double means[MAX_CELLS];
        usage_means(usage, &grid, means);
        for (guint32 cell = 0; cell < grid.count; cell++) {
            double busy = 0;
            for (guint i = 0; i < tracks->len; i++)
                busy += plain_area(tracks->pdata[i], grid_edge(&grid, cell),
                                   grid_edge(&grid, cell + 1));
            assert_true(means[cell] == busy / (double)grid.step);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cell_gives_its_longest_span),
        cmocka_unit_test(seeking_finds_the_first_event_from_a_time_on),
        cmocka_unit_test(each_cell_gives_a_counters_mean_and_peak),
        cmocka_unit_test(a_wide_grid_of_round_times_is_answered_from_the_tree),
        cmocka_unit_test(usage_is_the_same_from_its_bins_and_from_its_tracks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
