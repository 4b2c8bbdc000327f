/*
 * NVTX ranges in nesting order, mostly at 8 bytes each. They are read on all cores, and a track
 * holds those of one style on one thread.
 *
 *     g_autoptr(RangeTracks) tracks = range_tracks_read(report, &(RangeQuery){ALL_TIME});
 *     foreach(const RangeTrack, track, tracks->tracks) {
 *         g_auto(RangeReader) reader = range_reader_init(tracks, track);
 *         for (const NvtxRange *range; (range = range_reader_next(&reader));)
 *             ...
 *     }
 */
#pragma once

#include "base/containers/series.h"
#include "model/events/nvtx_ranges.h"

typedef struct {
    RangeStyle style;
    gint64 thread;
    guint64 count;
    Array *runs; /* private */
} RangeTrack;

typedef struct {
    Series durations; /* first, for series_clear */
    guint32 label;
} LabelDurations;

typedef struct {
    Array *tracks; /* by style, then thread */
    Array *labels; /* NvtxLabel */
    TextStore *names;
    gboolean goes_past_first_count;
    /*
     * LabelDurations of all ranges in the window, wanted or not, in order of first appearance. A
     * name may come again. NULL unless they were asked for, and for very many names.
     */
    Array *durations;
} RangeTracks;

RangeTracks *range_tracks_read(Report *report, const RangeQuery *query);
void range_tracks_free(RangeTracks *tracks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RangeTracks, range_tracks_free)

typedef struct {
    const RangeTracks *tracks;
    const RangeTrack *track;
    Array *cursors; /* one in each run, by the range that it is at */
    Array *path;    /* the last range, after those around it */
} RangeReader;

RangeReader range_reader_init(const RangeTracks *tracks, const RangeTrack *track);
void range_reader_clear(RangeReader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RangeReader, range_reader_clear)

/* By start, the longer first; NULL at the end. It and its parents are valid until the next call. */
const NvtxRange *range_reader_next(RangeReader *reader);
