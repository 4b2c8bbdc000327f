/*
 * The one reader of timed rows. Summaries, waits, rules, exports and the viewer all take their
 * events from here, so they cannot disagree about what a row means.
 *
 *     g_autoptr(EventScan) scan =
 *         event_scan_new(report, timed_table("OSRT_API"), window, WITH_NAME, "returnValue");
 *     for (const TimedEvent *call; (call = event_scan_next(scan));)
 *         add(call->name, event_duration(call), call->columns[0].integer);
 *
 * - Some rows are no events: those without a time, those that mark where tracing began or ended,
 *   those that name a thread or a domain, and those that only carry a CUDA call's backtrace.
 * - A span without an end, or an OS call that never returned, is unfinished. It lasts until the
 *   recording of it ended.
 * - A span that ends before it starts has no length.
 * - A span inside another is an event of its own, and its time is in both.
 * - An MPI call has a row for each of its messages or requests, and is one event.
 */
#pragma once

#include "base/containers/key_set.h"
#include "model/events/nvtx_ranges.h"
#include "model/events/timed_tables.h"
#include "model/window.h"

/* Each column costs time, so a scan fills in only the members that it is asked for. */
typedef enum {
    WITH_THREAD = 1 << 0,
    WITH_NAME = 1 << 1, /* what a timeline calls it */
    WITH_FUNCTION =
        1 << 2, /* as `name`, the function that was called, whatever text it was given */
    WITH_CORRELATION = 1 << 3,
    WITH_CALLCHAIN = 1 << 4,
    WITH_ROWID = 1 << 5,
    WITH_LANE = 1 << 6, /* also the thread, and a counter's value */

    WITH_REPEATS = 1 << 7, /* the further rows of an MPI call too */
    ONLY_SPANS = 1 << 8,
    ONLY_FINISHED = 1 << 9,
    ONLY_UNFINISHED = 1 << 10,
} EventFlags;

enum {
    /* In place of a correlation id or a callchain. */
    NO_ID = -1,
};

#define UNNUMBERED G_MAXUINT32

/* What the events of one owner in one table, domain or queue have in common. Texts are interned. */
typedef struct {
    guint32 number; /* from 0, within one scan */
    gint64 global_id, device;
    gint64 stream;    /* or queue; -1 if it has none */
    TimedShape shape; /* TIMED_SPAN, TIMED_INSTANT or TIMED_COUNTER */
    const char *title;
    const char *unit;   /* of a counter, or NULL */
    const char *domain; /* of NVTX, if it has a name */
    RangeStyle style;
    double metric_scale; /* of a GpuMetric */
} EventLane;

typedef struct {
    gint64 start, end;
    gboolean is_instant, is_unfinished;
    gboolean repeats;         /* it is a further row of the call before */
    guint32 name_number;      /* from 0 within one scan, in order of appearance; or UNNUMBERED */
    const char *name;         /* if it is UNNUMBERED, valid only until the next event */
    const ScanValue *columns; /* those that the caller named */
    gint64 thread;            /* a globalTid; in the table of a process or a GPU, a globalPid */
    gint64 correlation;       /* or NO_ID */
    gint64 callchain;         /* for stacks_find in the table's `stacks`, or NO_ID */
    gint64 rowid;
    const EventLane *lane;
    double value; /* of a counter: its level, or the change in it if the table has `value_falls` */
} TimedEvent;

static inline gint64 event_duration(const TimedEvent *event)
{
    return time_between(event->start, event->end);
}

typedef struct EventScan EventScan;

/*
 * The events that `window` has, in the order of their rows. A counter also gives its earlier
 * values. `columns` are further ones to read, as for scan_new, or NULL. Once any scan has read the
 * whole table, this reads only the parts of it that the window's time touches.
 */
EventScan *event_scan_new(Report *report, const TimedTable *table, TimeWindow window,
                          EventFlags flags, const char *columns);
void event_scan_free(EventScan *scan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventScan, event_scan_free)

/* From now on it gives only events of at least that length. A part may be told so too. */
void event_scan_skip_shorter(EventScan *scan, gint64 length);

/* Valid until the next call. NULL at the end, or on damage. */
const TimedEvent *event_scan_next(EventScan *scan);

/* What a summary needs of an event. */
typedef struct {
    gint64 start, duration;
    const ScanValue *columns;
    guint32 name_number;
} BriefEvent;

/* The next events, at least one, in less time than one by one. Otherwise as event_scan_next. */
const BriefEvent *event_scan_next_batch(EventScan *scan, size_t *count);
const char *event_scan_name(const EventScan *scan, guint32 name_number);

size_t event_scan_column_count(const EventScan *scan);
/* These three are as for a Scan. Each part numbers its own names and lanes. */
double event_scan_share_read(const EventScan *scan);
guint event_scan_part_count(const EventScan *scan);
void event_scan_in_parallel(EventScan *scan, void (*work)(EventScan *part, guint index, void *data),
                            void *data);

/*
 * Bounds that hold for every event of `table`, and a count that no scan of it exceeds. They cost
 * nothing once the table has been read.
 */
TimeBounds events_bounds(Report *report, const TimedTable *table);
