/*
 * The stretches of time that go into the report. Sources are switched on a little before each and
 * off a little after it, and the recorder discards what lies outside, so that the borders are
 * exact.
 */
#pragma once

#include "base/containers/array.h"
#include "record/core/options.h"

typedef struct {
    gint64 open;
    gint64 close; /* inclusive; G_MAXINT64 while it is open */
} Stretch;

typedef struct {
    const WindowOptions *options;
    gint64 launch;
    gint64 sources_ready; /* --delay opens it no sooner; G_MAXINT64 while they are off */
    Array *stretches;
    guint first; /* the stretches before it went into earlier reports, and hold no time any more */
    guint open_ranges;
    gboolean is_manual; /* only a session's commands move it */
    gboolean finished;  /* it will not open again */
    gboolean wants_kill;
} Window;

void window_init(Window *window, const WindowOptions *options, gint64 launch);
void window_deinit(Window *window);

void window_range_edge(Window *window, gint64 time, gboolean begins);
/* Applies --delay and --duration. */
void window_advance(Window *window, gint64 now);
/* When window_advance will next have something to do, or G_MAXINT64. */
gint64 window_deadline(const Window *window);
/* From when on the sources must be switched on, as far as is known, or G_MAXINT64. */
gint64 window_needs_sources_from(const Window *window);
void window_finish(Window *window, gint64 time);

/* After either of these, --delay, --duration and capture ranges no longer apply. */
void window_open_by_hand(Window *window, gint64 time);
void window_close_by_hand(Window *window, gint64 time);
/* The stretches so far are done with: what still comes in for them is discarded. */
void window_forget_stretches(Window *window);

/* Where the report's time begins; NULL if the window has not opened for it. */
static inline const Stretch *window_first_stretch(const Window *window)
{
    return window->first < window->stretches->len
               ? &array_index(window->stretches, Stretch, window->first)
               : NULL;
}

/* The last stretch that overlaps `start` to `end`, or NULL. */
static inline const Stretch *window_stretch_during(const Window *window, gint64 start, gint64 end)
{
    const Stretch *stretches = (const Stretch *)window->stretches->data;
    guint high = window->stretches->len;
    guint opened = high && G_LIKELY(stretches[high - 1].open <= end) ? high : 0;
    while (opened < high) {
        guint middle = opened + (high - opened) / 2;
        if (stretches[middle].open <= end)
            opened = middle + 1;
        else
            high = middle;
    }
    return opened && stretches[opened - 1].close >= start ? &stretches[opened - 1] : NULL;
}

/* From 0. */
static inline gint64 window_stretch_number(const Window *window, const Stretch *stretch)
{
    return stretch - (const Stretch *)window->stretches->data;
}

static inline const Stretch *window_at(const Window *window, gint64 time)
{
    return window_stretch_during(window, time, time);
}
