/*
 * One row of a timeline: events in order of start, under a tree that summarises runs of them.
 * Any stretch of time is summarised in logarithmic time, so a query's cost follows the number of
 * pixels and not the number of events. A track never changes, and any thread may read it.
 */
#pragma once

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

typedef struct {
    TrackKind kind;
    guint32 count;
    PackedRows events;
    guint32 level_count;
    TrackNode **levels;
} Track;

/* Add its events in order, and finish it before anything reads it. */
Track *track_new(TrackKind kind);
void track_add(Track *track, Event event);
void track_finish(Track *track);
void track_free(Track *track);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Track, track_free)

Event track_event(const Track *track, guint32 index);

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

/* The events that start in one cell. An event that began before the grid is a bucket by itself. */
typedef struct {
    guint32 first;
    guint32 count;
    guint32 largest_index; /* the earliest of equals */
    Event largest;         /* without its row */
    double area;           /* the sum of durations, or of each value times how long it holds */
} Bucket;

/* Fills `buckets`, which has room for one more than the grid's cells, and returns how many. */
guint32 track_buckets(const Track *track, const Grid *grid, Bucket *buckets);

/* Adds to each cell the time that spans cover in it, or a counter's integral over it. */
void track_add_areas(const Track *track, const Grid *grid, double *areas);

/* Sets each cell to the highest value of a counter in it, or to NAN before its first value. */
void track_peaks(const Track *track, const Grid *grid, double *peaks);
