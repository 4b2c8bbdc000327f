#include "analysis/timeline/track.h"

#include <math.h>

/* A node of level L stands for 16^(L + 1) events, which costs 3 bytes an event in all. */
enum {
    FANOUT_BITS = 4,
    FANOUT = 1 << FANOUT_BITS,
};

struct TrackNode {
    gint64 last_start;
    double area;
    Event largest; /* a copy, which saves a cache miss for each pixel */
    guint32 largest_index;
};

static double area_of(const Track *track, guint32 index)
{
    const Event *event = &track->events[index];
    if (track->kind == TRACK_SPANS)
        return event->size;
    return index + 1 < track->count ? event->size * (double)(event[1].start - event->start) : 0;
}

static TrackNode leaf(const Track *track, guint32 index)
{
    const Event *event = &track->events[index];
    return (TrackNode){event->start, area_of(track, index), *event, index};
}

static inline void absorb(TrackNode *sum, const TrackNode *next)
{
    sum->last_start = next->last_start;
    sum->area += next->area;
    if (next->largest.size > sum->largest.size) {
        sum->largest = next->largest;
        sum->largest_index = next->largest_index;
    }
}

/* Only whole runs get a node, so a short track has no tree at all. */
static TrackNode *build_level(const Track *track, const TrackNode *below, guint32 count)
{
    TrackNode *nodes = g_new(TrackNode, count);
    for (guint32 i = 0; i < count * FANOUT; i++) {
        TrackNode child = below ? below[i] : leaf(track, i);
        if (i % FANOUT == 0)
            nodes[i / FANOUT] = child;
        else
            absorb(&nodes[i / FANOUT], &child);
    }
    return nodes;
}

Track *track_new(TrackKind kind, Event *events, guint32 count)
{
    Track *track = g_new(Track, 1);
    *track = (Track){.kind = kind, .count = count, .events = events};
    track->level_count = (g_bit_storage(count) - 1) / FANOUT_BITS;
    track->levels = g_new(TrackNode *, track->level_count);
    for (guint32 level = 0; level < track->level_count; level++) {
        count /= FANOUT;
        track->levels[level] = build_level(track, level ? track->levels[level - 1] : NULL, count);
    }
    return track;
}

void track_free(Track *track)
{
    if (!track)
        return;
    for (guint32 level = 0; level < track->level_count; level++)
        g_free(track->levels[level]);
    g_free(track->levels);
    g_free(track->events);
    g_free(track);
}

guint32 track_seek(const Track *track, gint64 time)
{
    guint32 low = 0, high = track->count;
    while (low < high) {
        guint32 middle = low + (high - low) / 2;
        if (track->events[middle].start < time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* When the event at `index` stops being in effect. */
static gint64 effect_end(const Track *track, guint32 index)
{
    if (track->kind == TRACK_SPANS)
        return event_end(&track->events[index]);
    return index + 1 < track->count ? track->events[index + 1].start : G_MAXINT64;
}

guint32 track_first_visible(const Track *track, gint64 time)
{
    guint32 index = track_seek(track, time);
    return index && effect_end(track, index - 1) > time ? index - 1 : index;
}

/* The node that starts at `index` and stands for 16^height events, if they all precede `limit`. */
static inline const TrackNode *node_before(const Track *track, guint32 height, guint32 index,
                                           gint64 limit)
{
    guint32 shift = height * FANOUT_BITS;
    if (height > track->level_count || index & ((1U << shift) - 1) ||
        index >> shift >= track->count >> shift)
        return NULL;
    const TrackNode *node = &track->levels[height - 1][index >> shift];
    return node->last_start < limit ? node : NULL;
}

/* Sums up the event at `first` and those after it that start before `limit`. */
static Bucket summarise(const Track *track, guint32 first, gint64 limit)
{
    TrackNode sum = {.largest.size = -INFINITY};
    guint32 index = first, height = 0;
    for (;;) {
        while (node_before(track, height + 1, index, limit))
            height++;
        const TrackNode *node = NULL;
        while (height && !(node = node_before(track, height, index, limit)))
            height--;
        if (node) {
            absorb(&sum, node);
            index += 1U << (height * FANOUT_BITS);
            continue;
        }
        guint32 run_end = MIN((guint64)index / FANOUT * FANOUT + FANOUT, track->count);
        for (; index < run_end && track->events[index].start < limit; index++) {
            TrackNode single = leaf(track, index);
            absorb(&sum, &single);
        }
        if (index < run_end || index == track->count)
            return (Bucket){first, index - first, sum.largest_index, sum.largest, sum.area};
    }
}

static guint32 cell_of(const Grid *grid, gint64 time)
{
    return (time - grid->start) / grid->step;
}

/* Moves `bucket` on to the next one within the grid. It starts out all zeros. */
static gboolean next_bucket(const Track *track, const Grid *grid, Bucket *bucket)
{
    guint32 index =
        bucket->count ? bucket->first + bucket->count : track_first_visible(track, grid->start);
    if (index == track->count || track->events[index].start >= grid_edge(grid, grid->count))
        return FALSE;
    gint64 start = track->events[index].start;
    gint64 limit = start < grid->start ? grid->start : grid_edge(grid, cell_of(grid, start) + 1);
    *bucket = summarise(track, index, limit);
    return TRUE;
}

guint32 track_buckets(const Track *track, const Grid *grid, Bucket *buckets)
{
    guint32 count = 0;
    for (Bucket bucket = {0}; next_bucket(track, grid, &bucket);)
        buckets[count++] = bucket;
    return count;
}

void track_add_areas(const Track *track, const Grid *grid, double *areas)
{
    for (Bucket bucket = {0}; next_bucket(track, grid, &bucket);) {
        /* Only a bucket's last event can reach into later cells. */
        guint32 last = bucket.first + bucket.count - 1;
        const Event *event = &track->events[last];
        double height = track->kind == TRACK_SPANS ? 1 : event->size;
        gint64 time = MAX(event->start, grid->start);
        gint64 end = MIN(effect_end(track, last), grid_edge(grid, grid->count));
        guint32 cell = cell_of(grid, time);
        areas[cell] += bucket.area - area_of(track, last);
        for (; time < end; time = grid_edge(grid, ++cell))
            areas[cell] += height * (double)(MIN(end, grid_edge(grid, cell + 1)) - time);
    }
}

void track_peaks(const Track *track, const Grid *grid, double *peaks)
{
    guint32 index = track_seek(track, grid->start);
    for (guint32 cell = 0; cell < grid->count; cell++) {
        gboolean carried = index && effect_end(track, index - 1) > grid_edge(grid, cell);
        peaks[cell] = carried ? track->events[index - 1].size : NAN;
        Bucket bucket = summarise(track, index, grid_edge(grid, cell + 1));
        if (bucket.count)
            peaks[cell] = fmax(peaks[cell], bucket.largest.size);
        index += bucket.count;
    }
}
