/*
 * One row of a timeline: events in order of start, under a tree that summarises runs of them.
 * Any stretch of time is summarised in logarithmic time, so a query's cost follows the number of
 * pixels and not the number of events. A track never changes, and any thread may read it.
 */
#pragma once

#include <glib.h>

/* Times lie within this of zero, which keeps them exact in a double and their sums in range. */
#define TIME_LIMIT ((gint64)1 << 52)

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

typedef struct {
    TrackKind kind;
    guint32 count;
    Event *events;
    guint32 level_count;
    TrackNode **levels;
} Track;

/* Takes over `events`, which must be sorted. */
Track *track_new(TrackKind kind, Event *events, guint32 count);
void track_free(Track *track);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Track, track_free)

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
    Event largest;
    double area; /* the sum of durations, or of each value times how long it holds */
} Bucket;

/* Fills `buckets`, which has room for one more than the grid's cells, and returns how many. */
guint32 track_buckets(const Track *track, const Grid *grid, Bucket *buckets);

/* Adds to each cell the time that spans cover in it, or a counter's integral over it. */
void track_add_areas(const Track *track, const Grid *grid, double *areas);

/* Sets each cell to the highest value of a counter in it, or to NAN before its first value. */
void track_peaks(const Track *track, const Grid *grid, double *peaks);
