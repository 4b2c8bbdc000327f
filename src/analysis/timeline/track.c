/*
 * Nodes are cut where the time is roundest in binary. The cells of the page's grids begin at such
 * times, so a wide view is made of whole nodes that lie side by side, and reads no event at all.
 */
#include "analysis/timeline/track.h"

#include <math.h>

/* The tree costs about 4 bytes an event. */
enum {
    MOST_EVENTS = 32,
    MOST_CHILDREN = 8,
};

#define NO_CHILD G_MAXUINT32

struct TrackNode {
    Bucket sum;
    guint32 first_child, child_count;
};

struct TrackBuilder {
    TrackKind kind;
    PackedRows events;
    Array *nodes;
    guint32 loose_count;
    Event loose[MOST_EVENTS + 1]; /* the last ones, which are in no node yet */
};

static inline Bucket bucket_of(guint32 index, gint64 start, double size, guint32 label)
{
    return (Bucket){index, 1, index, label, start, start, start, size, size};
}

static inline void absorb(TrackKind kind, Bucket *sum, const Bucket *next)
{
    double length = kind == TRACK_SPANS ? 1 : (double)(next->first_start - sum->last_start);
    sum->area += sum->last_size * length + next->area;
    sum->count += next->count;
    sum->last_start = next->last_start;
    sum->last_size = next->last_size;
    /* Which is larger cannot be predicted, so there is no branch. */
    gint64 takes = -(gint64)(next->largest_size > sum->largest_size);
    sum->largest_index ^= (sum->largest_index ^ next->largest_index) & takes;
    sum->largest_label ^= (sum->largest_label ^ next->largest_label) & takes;
    sum->largest_start ^= (sum->largest_start ^ next->largest_start) & takes;
    sum->largest_size = MAX(next->largest_size, sum->largest_size);
}

TrackBuilder *track_builder_new(TrackKind kind)
{
    TrackBuilder *builder = g_new(TrackBuilder, 1);
    *builder = (TrackBuilder){kind, {EVENT_COLUMN_COUNT}, array_new(sizeof(TrackNode))};
    return builder;
}

static void add_leaf(TrackBuilder *builder, guint32 count)
{
    const Event *events = builder->loose;
    guint32 first = builder->events.count - builder->loose_count;
    TrackNode node = {bucket_of(first, events->start, events->size, events->label), NO_CHILD};
    for (guint32 i = 1; i < count; i++) {
        Bucket next = bucket_of(first + i, events[i].start, events[i].size, events[i].label);
        absorb(builder->kind, &node.sum, &next);
    }
    array_add(builder->nodes, node);
    builder->loose_count -= count;
    memmove(builder->loose, events + count, builder->loose_count * sizeof(Event));
}

void track_add(TrackBuilder *builder, Event event)
{
    events_add(&builder->events, builder->kind, event);
    builder->loose[builder->loose_count++] = event;
    if (builder->loose_count <= MOST_EVENTS)
        return;
    guint32 cut = 0;
    guint64 roundest = 0;
    for (guint32 i = 1; i <= MOST_EVENTS; i++) {
        guint64 change = builder->loose[i - 1].start ^ builder->loose[i].start;
        cut = change >= roundest ? i : cut;
        roundest = MAX(roundest, change);
    }
    add_leaf(builder, cut);
}

/* For the first few of `count` nodes, which begin at position `first`. */
static TrackNode parent_of(TrackKind kind, const TrackNode *nodes, guint32 first, guint32 count)
{
    TrackNode parent = {nodes->sum, first, count};
    guint64 roundest = 0;
    for (guint32 i = 1; count > MOST_CHILDREN && i <= MOST_CHILDREN; i++) {
        guint64 change = nodes[i - 1].sum.last_start ^ nodes[i].sum.first_start;
        parent.child_count = change >= roundest ? i : parent.child_count;
        roundest = MAX(roundest, change);
    }
    for (guint32 i = 1; i < parent.child_count; i++)
        absorb(kind, &parent.sum, &nodes[i].sum);
    return parent;
}

Track *track_finish(TrackBuilder *builder, BlockPool *pool)
{
    Array *nodes = builder->nodes;
    if (nodes->len && builder->loose_count)
        add_leaf(builder, builder->loose_count);
    for (guint32 at = 0, end; (end = nodes->len) - at > 1;) {
        while (at < end) {
            TrackNode parent =
                parent_of(builder->kind, &array_index(nodes, TrackNode, at), at, end - at);
            array_add(nodes, parent);
            at += parent.child_count;
        }
    }
    packed_rows_finish_in(&builder->events, pool);
    Track track = {
        builder->kind, builder->events.count, builder->events, nodes->len,
        block_pool_take(pool, g_steal_pointer(&nodes->data), nodes->len * sizeof(TrackNode))};
    array_unref(nodes);
    g_free(builder);
    return block_pool_copy(pool, &track, sizeof track);
}

static void archive_sizes(Archive *archive, PackedRows *rows)
{
    archive_value(archive, &rows->column_count);
    archive_value(archive, &rows->count);
    archive_value(archive, &rows->word_count);
}

static void archive_content(Archive *archive, PackedRows *rows)
{
    const void *runs = rows->runs, *words = rows->words;
    archive_block(archive, &runs, packed_rows_runs_size(rows));
    archive_block(archive, &words, packed_rows_words_size(rows));
    if (archive_is_reading(archive)) {
        rows->runs = (PackedRun *)runs;
        rows->words = (guint64 *)words;
    }
}

void archive_packed_rows(Archive *archive, PackedRows *rows)
{
    archive_sizes(archive, rows);
    archive_content(archive, rows);
}

void archive_track_sizes(Archive *archive, BlockPool *pool, Track **place)
{
    Track track = archive_is_reading(archive) ? (Track){0} : **place;
    archive_value(archive, &track.kind);
    archive_value(archive, &track.node_count);
    archive_sizes(archive, &track.events);
    track.count = track.events.count;
    if (archive_is_reading(archive))
        *place = block_pool_copy(pool, &track, sizeof track);
}

void archive_track_content(Archive *archive, Track *track)
{
    archive_content(archive, &track->events);
    const void *nodes = track->nodes;
    archive_block(archive, &nodes, track->node_count * sizeof(TrackNode));
    if (archive_is_reading(archive))
        track->nodes = nodes;
}

guint32 track_seek(const Track *track, gint64 time)
{
    guint32 low = 0, high = track->count;
    /* Unlike a search among the events, this mostly reads pages that the last one did. */
    for (guint32 at = track->node_count - 1; at != NO_CHILD;) {
        const TrackNode *node = &track->nodes[at];
        low = node->sum.first;
        high = low + node->sum.count;
        if (node->sum.last_start < time)
            return high;
        if (node->sum.first_start >= time)
            return low;
        for (at = node->first_child; at != NO_CHILD && track->nodes[at].sum.last_start < time;)
            at++;
    }
    while (low < high) {
        guint32 middle = low + (high - low) / 2;
        if (track_start(track, middle) < time)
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
        return track_end(track, index);
    return index + 1 < track->count ? track_start(track, index + 1) : G_MAXINT64;
}

guint32 track_first_visible(const Track *track, gint64 time)
{
    guint32 index = track_seek(track, time);
    return index && effect_end(track, index - 1) > time ? index - 1 : index;
}

typedef struct {
    const Track *track;
    const Grid *grid;
    void (*visit)(const Bucket *bucket, void *data);
    void *data;
    guint32 first, end; /* the events that show */
    Bucket bucket;
    gint64 cell_end; /* of that bucket */
} Walk;

/* Hands on the bucket, and goes to the cell of `time`. */
static inline void move_on(Walk *walk, gint64 time)
{
    const Grid *grid = walk->grid;
    if (walk->bucket.count)
        walk->visit(&walk->bucket, walk->data);
    walk->bucket.count = 0;
    if (time < grid->start)
        walk->cell_end = grid->start;
    else if (walk->cell_end > time - grid->step)
        walk->cell_end += grid->step;
    else
        walk->cell_end = grid_edge(grid, grid_cell(grid, time) + 1);
}

static inline void take(Walk *walk, const Bucket *next)
{
    if (walk->bucket.count)
        absorb(walk->track->kind, &walk->bucket, next);
    else
        walk->bucket = *next;
}

/* They lie in one block. */
G_ALWAYS_INLINE static inline void walk_block(Walk *walk, TrackKind kind, guint32 first,
                                              guint32 end)
{
    const PackedRows *events = &walk->track->events;
    PackedColumn starts = packed_column(events, first, EVENT_START),
                 sizes = packed_column(events, first, EVENT_SIZE),
                 labels = packed_column(events, first, EVENT_LABEL);
    for (guint32 i = first; i < end;) {
        Bucket sum = bucket_of(i, packed_column_get(starts, i),
                               size_from(kind, packed_column_get(sizes, i)), 0);
        if (sum.first_start >= walk->cell_end)
            move_on(walk, sum.first_start);
        for (gint64 start; ++i < end && (start = packed_column_get(starts, i)) < walk->cell_end;) {
            Bucket next = bucket_of(i, start, size_from(kind, packed_column_get(sizes, i)), 0);
            absorb(kind, &sum, &next);
        }
        sum.largest_label = packed_column_get(labels, sum.largest_index);
        take(walk, &sum);
    }
}

static void walk_events(Walk *walk, guint32 first, guint32 end)
{
    end = MIN(end, walk->end);
    for (guint32 at = MAX(first, walk->first), stop; at < end; at = stop) {
        stop = at + MIN(end - at, PACKED_BLOCK_ROWS - at % PACKED_BLOCK_ROWS);
        if (walk->track->kind == TRACK_SPANS)
            walk_block(walk, TRACK_SPANS, at, stop);
        else
            walk_block(walk, TRACK_COUNTER, at, stop);
    }
}

static void walk_nodes(Walk *walk, guint32 first, guint32 count)
{
    const TrackNode *nodes = walk->track->nodes + first;
    for (const TrackNode *node = nodes; node < nodes + count && node->sum.first < walk->end;
         node++) {
        const Bucket *sum = &node->sum;
        if (sum->first + sum->count <= walk->first)
            continue;
        gboolean is_whole = sum->first >= walk->first;
        if (is_whole && sum->first_start >= walk->cell_end)
            move_on(walk, sum->first_start);
        if (is_whole && sum->last_start < walk->cell_end)
            take(walk, sum);
        else if (node->first_child == NO_CHILD)
            walk_events(walk, sum->first, sum->first + sum->count);
        else
            walk_nodes(walk, node->first_child, node->child_count);
    }
}

void track_visit(const Track *track, const Grid *grid,
                 void (*visit)(const Bucket *bucket, void *data), void *data)
{
    Walk walk = {track,
                 grid,
                 visit,
                 data,
                 track_first_visible(track, grid->start),
                 track_seek(track, grid_edge(grid, grid->count)),
                 .cell_end = G_MININT64};
    if (track->node_count)
        walk_nodes(&walk, track->node_count - 1, 1);
    else
        walk_events(&walk, 0, track->count);
    if (walk.bucket.count)
        visit(&walk.bucket, data);
}

static void list_bucket(const Bucket *bucket, void *next)
{
    *(*(Bucket **)next)++ = *bucket;
}

guint32 track_buckets(const Track *track, const Grid *grid, Bucket *buckets)
{
    Bucket *next = buckets;
    track_visit(track, grid, list_bucket, &next);
    return next - buckets;
}

typedef struct {
    const Grid *grid;
    double *areas, *peaks;
    gint64 time; /* from which `level` holds */
    double level;
} Levels;

static void hold_until(Levels *levels, gint64 end)
{
    const Grid *grid = levels->grid;
    for (guint32 cell = grid_cell(grid, levels->time); levels->time < end; cell++) {
        gint64 until = MIN(end, grid_edge(grid, cell + 1));
        levels->areas[cell] +=
            isnan(levels->level) ? 0 : levels->level * (double)(until - levels->time);
        levels->peaks[cell] = fmax(levels->peaks[cell], levels->level);
        levels->time = until;
    }
}

static void add_levels(const Bucket *bucket, void *data)
{
    Levels *levels = data;
    if (bucket->first_start >= levels->grid->start) {
        hold_until(levels, bucket->first_start);
        guint32 cell = grid_cell(levels->grid, bucket->first_start);
        levels->areas[cell] += bucket->area;
        levels->peaks[cell] = fmax(levels->peaks[cell], bucket->largest_size);
        levels->time = bucket->last_start;
    }
    levels->level = bucket->last_size;
}

void track_levels(const Track *track, const Grid *grid, double *means, double *peaks)
{
    for (guint32 cell = 0; cell < grid->count; cell++) {
        means[cell] = 0;
        peaks[cell] = NAN;
    }
    Levels levels = {grid, means, peaks, grid->start, NAN};
    track_visit(track, grid, add_levels, &levels);
    hold_until(&levels, grid_edge(grid, grid->count));
    for (guint32 cell = 0; cell < grid->count; cell++)
        means[cell] /= (double)grid->step;
}
