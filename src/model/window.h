/* What an analysis is asked about: a stretch of time, and perhaps only some of what lies in it. */
#pragma once

#include "base/containers/key_set.h"
#include "report/read/scan.h"

typedef struct Selection Selection;

typedef struct {
    gint64 start, end;
    const Selection *selection; /* NULL for all threads, and all of that time */
} TimeWindow;

/* Made by model/filter/filter.h. */
struct Selection {
    Array *stretches; /* TimeWindows, in order and apart; NULL if the time has no gaps */
    gboolean by_process, by_thread; /* the second only with the first */
    KeySet ids;                     /* the globalPids and, if by thread, the globalTids */
    KeySet launches; /* if by thread, their calls: process, CorrelationFamily, correlation id */
};

#define ALL_TIME ((TimeWindow){G_MININT64, G_MAXINT64})

/* Times within this of zero are exact in a double, and their sums cannot overflow. */
#define TIME_LIMIT ((gint64)1 << 52)

static inline gboolean time_in_range(gint64 time)
{
    return time > -TIME_LIMIT && time < TIME_LIMIT;
}

/* "START/END", where either may be left out, and a time is like 1500, 2.5ms or 1s500ms. */
gboolean window_parse(const char *text, TimeWindow *window, GError **error);

static inline gboolean window_is_narrowed(TimeWindow window)
{
    return window.start > G_MININT64 || window.end < G_MAXINT64 || window.selection;
}

static inline gboolean window_has_gaps(TimeWindow window)
{
    return G_UNLIKELY(window.selection) && window.selection->stretches;
}

static inline guint window_stretch_count(TimeWindow window)
{
    return window_has_gaps(window) ? window.selection->stretches->len : 1;
}

/* One part of its time, in order. It has no selection. */
static inline TimeWindow window_stretch(TimeWindow window, guint index)
{
    return window_has_gaps(window) ? array_index(window.selection->stretches, TimeWindow, index)
                                   : (TimeWindow){window.start, window.end};
}

/* How much of start..end the stretches cover, or -1 if it touches none. */
gint64 selection_overlap(const Selection *selection, gint64 start, gint64 end);

/* `time` if that lies inside; otherwise the next moment that does, if there is one. */
gint64 window_first_moment(TimeWindow window, gint64 time);

/* Both ends count. An event that touches the window is taken whole. */
static inline gboolean window_touches(TimeWindow window, gint64 start, gint64 end)
{
    return start <= window.end && end >= window.start &&
           (!window_has_gaps(window) || selection_overlap(window.selection, start, end) >= 0);
}

/* How much of start..end lies inside. */
static inline gint64 window_overlap(TimeWindow window, gint64 start, gint64 end)
{
    start = MAX(start, window.start);
    end = MIN(end, window.end);
    gint64 length = window_has_gaps(window) ? selection_overlap(window.selection, start, end)
                                            : time_between(start, end);
    return MAX(length, 0);
}

static inline gboolean window_is_by_process(TimeWindow window)
{
    return G_UNLIKELY(window.selection) && window.selection->by_process;
}

static inline gboolean window_is_by_thread(TimeWindow window)
{
    return G_UNLIKELY(window.selection) && window.selection->by_thread;
}

/* Whether that thread is asked about; for a globalPid, whether any of its threads is. */
static inline gboolean window_has_thread(TimeWindow window, gint64 global_id)
{
    if (!window.selection || !window.selection->by_process)
        return TRUE;
    gint64 id = window.selection->by_thread ? global_id : global_id_process(global_id);
    return key_set_find(&window.selection->ids, &id, 1) != KEY_ABSENT;
}

static inline gboolean window_has_event(TimeWindow window, gint64 thread, gint64 start, gint64 end)
{
    return window_touches(window, start, end) && window_has_thread(window, thread);
}
