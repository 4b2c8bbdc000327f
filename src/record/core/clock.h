/* The one clock of a recording: nanoseconds of CLOCK_MONOTONIC_RAW since weft started. */
#pragma once

#include "base/threads.h"

enum {
    CLOCK_SLOPE_SHIFT = 48,
    CLOCK_MAX_PIECES = 64,
    CLOCK_CPU_SKEW_TICKS = 1 << 20,
};

typedef struct {
    guint64 ticks; /* since the start */
    gint64 ns;
    guint64 slope;
} ClockPiece;

/*
 * Probes read the processor's counter, whose rate must be measured while the recording runs.
 * Ticks become nanoseconds by straight pieces that join and are never revised, so events keep
 * their order. Each piece is as long as all before it, which keeps the error to that of one
 * reading.
 */
typedef struct {
    gboolean from_counter;
    guint64 start_ticks;
    gint64 start_ns;
    guint64 latest_ticks; /* since the start */
    guint piece_count;
    ClockPiece pieces[CLOCK_MAX_PIECES + 1]; /* the last marks the end of the one before */
} Clock;

gboolean clock_counter_is_reliable(void);
void clock_init(Clock *clock, gboolean from_counter);

/* Any thread may call this. */
gint64 clock_now(const Clock *clock);
/* Makes every tick up to now convertible, and returns now. */
gint64 clock_advance(Clock *clock);

guint64 clock_ticks_in(const Clock *clock, guint64 ns);

static inline gint64 clock_piece_ns(const ClockPiece *piece, guint64 ticks_into_it)
{
    return piece->ns +
           (gint64)((unsigned __int128)ticks_into_it * piece->slope >> CLOCK_SLOPE_SHIFT);
}

/* FALSE for a reading that cannot be true: before the start, or after the last advance. */
static inline gboolean clock_convert(const Clock *clock, guint64 ticks, gint64 *ns)
{
    ticks -= clock->start_ticks;
    if (ticks > clock->latest_ticks + CLOCK_CPU_SKEW_TICKS)
        return FALSE;
    const ClockPiece *piece = &clock->pieces[clock->piece_count - 1];
    while (piece->ticks > ticks)
        piece--;
    *ns = clock_piece_ns(piece, ticks - piece->ticks);
    return TRUE;
}

/* The same for the end of a span. An end that cannot be true, or is too early, becomes `start`. */
static inline gboolean clock_convert_end(const Clock *clock, guint64 ticks, gint64 start,
                                         gint64 *end)
{
    gboolean valid = clock_convert(clock, ticks, end);
    *end = valid ? MAX(*end, start) : start;
    return valid;
}

/* The last piece alone, which is where nearly all events lie, for a loop to keep in registers. */
typedef struct {
    ClockPiece piece;
    guint64 first_tick;
    guint64 length;
} RecentClock;

static inline RecentClock clock_recent(const Clock *clock)
{
    const ClockPiece *piece = &clock->pieces[clock->piece_count - 1];
    return (RecentClock){*piece, clock->start_ticks + piece->ticks,
                         clock->latest_ticks - piece->ticks};
}

static inline gboolean recent_clock_convert(const RecentClock *recent, guint64 ticks, gint64 *ns)
{
    /* As clock_piece_ns, but a shift across two registers is slow on AMD's processors. */
    unsigned __int128 product =
        (unsigned __int128)(ticks - recent->first_tick) * recent->piece.slope;
    *ns = (gint64)((guint64)recent->piece.ns + ((guint64)product >> CLOCK_SLOPE_SHIFT) +
                   ((guint64)(product >> 64) << (64 - CLOCK_SLOPE_SHIFT)));
    return ticks - recent->first_tick <= recent->length;
}
