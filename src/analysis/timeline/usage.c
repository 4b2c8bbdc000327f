#include "analysis/timeline/usage.h"

#include <math.h>
#include <string.h>

/*
 * Asking thousands of tracks about each pixel is too slow, and merging them would double the
 * index. So wide views read a running total over fixed bins, and only views finer than a bin,
 * which hold few events, ask the tracks.
 */
enum {
    EVENTS_PER_BIN = 16,
    BINS_PER_TRACK = 16,
    MAX_BINS = 1 << 20,
};

typedef struct {
    const Grid *grid;
    double *areas;
    gint32 *changes; /* for each cell, in the number of spans that cover a whole cell */
} Areas;

/* Only a bucket's last span can reach into later cells. Its length adds nothing to the cost. */
static void add_bucket(const Bucket *bucket, void *data)
{
    const Areas *sums = data;
    const Grid *grid = sums->grid;
    gint64 start = MAX(bucket->last_start, grid->start);
    gint64 end = MIN(bucket->last_start + (gint64)bucket->last_size, grid_edge(grid, grid->count));
    guint32 first = grid_cell(grid, start);
    gint64 edge = grid_edge(grid, first + 1);
    sums->areas[first] += bucket->area + (double)(MIN(end, edge) - start);
    if (end <= edge)
        return;
    guint32 last = grid_cell(grid, end - 1);
    sums->areas[last] += (double)(end - grid_edge(grid, last));
    sums->changes[first + 1]++;
    sums->changes[last]--;
}

/* Adds to each cell the time that the tracks' spans cover in it. */
static void add_areas(const Usage *usage, const Grid *grid, double *areas)
{
    bulk_autofree gint32 *changes = bulk_new0(gint32, grid->count);
    for (guint i = 0; i < usage->tracks->len; i++)
        track_visit(usage->tracks->pdata[i], grid, add_bucket, &(Areas){grid, areas, changes});
    gint64 covering = 0;
    for (guint32 cell = 0; cell < grid->count; cell++) {
        covering += changes[cell];
        areas[cell] += (double)covering * (double)grid->step;
    }
}

Usage *usage_new(GPtrArray *tracks, BlockPool *pool)
{
    Usage *usage = g_new0(Usage, 1);
    usage->tracks = tracks;

    gint64 start = TIME_LIMIT, end = -TIME_LIMIT, events = 0;
    for (guint i = 0; i < tracks->len; i++) {
        const Track *track = tracks->pdata[i];
        if (!track->count)
            continue;
        start = MIN(start, track_start(track, 0));
        end = MAX(end, track_end(track, track->count - 1));
        events += track->count;
    }
    if (start > end)
        start = end = 0;

    gint64 wanted =
        MIN(1 + events / EVENTS_PER_BIN + (gint64)BINS_PER_TRACK * tracks->len, MAX_BINS);
    Grid *bins = &usage->bins;
    bins->step = (gint64)1 << g_bit_storage((end - start) / wanted);
    bins->start = start & -bins->step;
    bins->count = (end - bins->start) / bins->step + 1;
    double *totals = bulk_new0(double, bins->count + 1);
    add_areas(usage, bins, totals + 1);
    for (guint32 bin = 0; bin < bins->count; bin++)
        totals[bin + 1] += totals[bin];
    usage->busy_before = block_pool_take(pool, totals, (bins->count + 1) * sizeof(double));
    return usage;
}

void usage_free(Usage *usage)
{
    if (!usage)
        return;
    g_ptr_array_unref(usage->tracks);
    g_free(usage);
}

void archive_usage(Archive *archive, Usage **place)
{
    Usage usage = archive_is_reading(archive) ? (Usage){g_ptr_array_new()} : **place;
    archive_value(archive, &usage.bins);
    const void *totals = usage.busy_before;
    archive_block(archive, &totals, (usage.bins.count + 1) * sizeof(double));
    usage.busy_before = totals;
    if (archive_is_reading(archive))
        *place = g_memdup2(&usage, sizeof usage);
}

static double busy_before(const Usage *usage, gint64 time)
{
    gint64 bin = (time - usage->bins.start) / usage->bins.step;
    return usage->busy_before[CLAMP(bin, 0, (gint64)usage->bins.count)];
}

void usage_means(const Usage *usage, const Grid *grid, double *means)
{
    if ((grid->start | grid->step) % usage->bins.step == 0) {
        for (guint32 cell = 0; cell < grid->count; cell++)
            means[cell] = busy_before(usage, grid_edge(grid, cell + 1)) -
                          busy_before(usage, grid_edge(grid, cell));
    } else {
        memset(means, 0, grid->count * sizeof *means);
        add_areas(usage, grid, means);
    }
    for (guint32 cell = 0; cell < grid->count; cell++)
        means[cell] /= (double)grid->step;
}

double usage_ceiling(const Usage *usage)
{
    double busiest = 0;
    for (guint32 bin = 0; bin < usage->bins.count; bin++)
        busiest = MAX(busiest, usage->busy_before[bin + 1] - usage->busy_before[bin]);
    /* One thread's last moments on a CPU can overlap the next one's first. */
    const double overlap = 0.05;
    return MAX(1, ceil(busiest / (double)usage->bins.step - overlap));
}
