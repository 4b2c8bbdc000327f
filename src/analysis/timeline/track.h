/*
 * One row of a timeline: events in order of start, under a tree that summarises runs of them.
 * Any stretch of time is summarised in logarithmic time, so a query's cost follows the number of
 * pixels and not the number of events. A track never changes, and any thread may read it.
 */
#pragma once

#include "base/cache/archive.h"
#include "base/containers/packed_rows.h"
#include "model/window.h"

#define EVENT_NO_ROW G_MAXUINT32

typedef struct {
    gint64 start;
    double size; /* a span's duration or a counter's value */
    guint32 label;
    guint32 row; /* the rowid in the label's table */
} Event;

static inline gint64 event_end(const Event *span)
{
    return span->start + (gint64)span->size;
}

typedef enum {
    TRACK_SPANS,   /* none overlaps the next */
    TRACK_COUNTER, /* each value holds until the next */
} TrackKind;

typedef struct TrackNode TrackNode;

typedef enum {
    EVENT_START,
    EVENT_SIZE, /* a span's as a whole number, and a counter's as the bits of a double */
    EVENT_LABEL,
    EVENT_ROW,
    EVENT_COLUMN_COUNT,
} EventColumn;

typedef union {
    double value;
    gint64 bits;
} CounterValue;

static inline void events_add(PackedRows *events, TrackKind kind, Event event)
{
    gint64 size = kind == TRACK_SPANS ? (gint64)event.size : (CounterValue){event.size}.bits;
    packed_rows_add(events, (const gint64[]){event.start, size, event.label, event.row});
}

static inline double size_from(TrackKind kind, gint64 stored)
{
    return kind == TRACK_SPANS ? (double)stored : (CounterValue){.bits = stored}.value;
}

static inline Event events_get(const PackedRows *events, TrackKind kind, guint32 index)
{
    return (Event){packed_rows_get(events, index, EVENT_START),
                   size_from(kind, packed_rows_get(events, index, EVENT_SIZE)),
                   packed_rows_get(events, index, EVENT_LABEL),
                   packed_rows_get(events, index, EVENT_ROW)};
}

typedef struct {
    TrackKind kind;
    guint32 count;
    PackedRows events;
    guint32 node_count;
    const TrackNode *nodes; /* level by level, and the root last; a short track has none */
} Track;

typedef struct TrackBuilder TrackBuilder;

/* Add the events in order. Finishing frees the builder, and the track lives in the pool. */
TrackBuilder *track_builder_new(TrackKind kind);
void track_add(TrackBuilder *builder, Event event);
Track *track_finish(TrackBuilder *builder, BlockPool *pool);

/*
 * A track is archived in two steps, so that the sizes of many can lie together, and opening them
 * reads few pages. One that is read is made in the pool, and points into the archive.
 */
void archive_track_sizes(Archive *archive, BlockPool *pool, Track **track);
void archive_track_content(Archive *archive, Track *track);
void archive_packed_rows(Archive *archive, PackedRows *rows);

static inline Event track_event(const Track *track, guint32 index)
{
    return events_get(&track->events, track->kind, index);
}

static inline gint64 track_start(const Track *track, guint32 index)
{
    return packed_rows_get(&track->events, index, EVENT_START);
}

/* Of a span. */
static inline gint64 track_end(const Track *track, guint32 index)
{
    return track_start(track, index) + packed_rows_get(&track->events, index, EVENT_SIZE);
}

static inline guint32 track_label(const Track *track, guint32 index)
{
    return packed_rows_get(&track->events, index, EVENT_LABEL);
}

/* The position of the first event that starts at `time` or later. */
guint32 track_seek(const Track *track, gint64 time);
/* The same, unless the event before it is still in effect at `time`. */
guint32 track_first_visible(const Track *track, gint64 time);

/* Equal stretches of time, a pixel or so each. */
typedef struct {
    gint64 start;
    gint64 step;
    guint32 count;
} Grid;

static inline gint64 grid_edge(const Grid *grid, guint32 cell)
{
    return grid->start + grid->step * cell;
}

/* For a time within the grid. */
static inline guint32 grid_cell(const Grid *grid, gint64 time)
{
    return (time - grid->start) / grid->step;
}

/* The events that start in one cell. An event that began before the grid is a bucket by itself. */
typedef struct {
    guint32 first;
    guint32 count;
    guint32 largest_index; /* the earliest of equals */
    guint32 largest_label;
    gint64 first_start, largest_start, last_start;
    double largest_size, last_size;
    double area; /* of all but the last: their durations, or each value times how long it holds */
} Bucket;

/* In order. It is fastest when the grid's step is a power of two that divides its start. */
void track_visit(const Track *track, const Grid *grid,
                 void (*visit)(const Bucket *bucket, void *data), void *data);

/* Fills `buckets`, which has room for one more than the grid's cells, and returns how many. */
guint32 track_buckets(const Track *track, const Grid *grid, Bucket *buckets);

/* For a counter: its mean and its highest value in each cell. Before its first, 0 and NAN. */
void track_levels(const Track *track, const Grid *grid, double *means, double *peaks);
