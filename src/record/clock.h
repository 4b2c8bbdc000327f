/* The one clock of a recording: nanoseconds of CLOCK_MONOTONIC_RAW since weft started. */
#pragma once

#include <glib.h>

#define MILLISECOND G_GINT64_CONSTANT(1000000)
#define SECOND (1000 * MILLISECOND)

enum {
    CLOCK_SLOPE_SHIFT = 48,
    CLOCK_MAX_PIECES = 64,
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

/* FALSE for a reading that cannot be true: before the start, or after the last advance. */
static inline gboolean clock_convert(const Clock *clock, guint64 ticks, gint64 *ns)
{
    enum {
        CPU_SKEW_TICKS = 1 << 20
    };
    ticks -= clock->start_ticks;
    if (G_UNLIKELY(ticks > clock->latest_ticks + CPU_SKEW_TICKS))
        return FALSE;
    const ClockPiece *piece = &clock->pieces[clock->piece_count - 1];
    while (G_UNLIKELY(piece->ticks > ticks))
        piece--;
    *ns = piece->ns +
          (gint64)((unsigned __int128)(ticks - piece->ticks) * piece->slope >> CLOCK_SLOPE_SHIFT);
    return TRUE;
}
