#include "record/core/clock.h"

#include <time.h>

#include "arch/arch.h"

enum {
    READINGS = 8,
    SHORTEST_BASELINE_NS = 500000,
};

static gint64 read_ns(clockid_t source)
{
    struct timespec now;
    clock_gettime(source, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static gint64 raw_ns(void)
{
    return read_ns(CLOCK_MONOTONIC_RAW);
}

/* The quickest of several readings is the one that nothing interrupted. */
static void read_both(const Clock *clock, guint64 *ticks, gint64 *ns)
{
    *ticks = *ns = raw_ns();
    guint64 quickest = G_MAXUINT64;
    for (int i = 0; clock->from_counter && i < READINGS; i++) {
        guint64 before = arch_counter();
        gint64 reading = raw_ns();
        guint64 taken = arch_counter() - before;
        if (taken < quickest) {
            quickest = taken;
            *ticks = before + taken / 2;
            *ns = reading;
        }
    }
}

gboolean clock_counter_is_reliable(void)
{
    g_autofree char *source = NULL;
    return g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource",
                               &source, NULL, NULL) &&
           g_str_equal(g_strchomp(source), ARCH_CLOCK_SOURCE);
}

/* Aims the new piece at where the clock will be after as long again. */
static void add_piece(Clock *clock)
{
    guint64 ticks;
    gint64 ns;
    read_both(clock, &ticks, &ns);
    ClockPiece *piece = &clock->pieces[clock->piece_count++];
    guint64 length = MAX(2 * (ticks - clock->start_ticks), piece->ticks + 1) - piece->ticks;
    guint64 rise = MAX(2 * (ns - clock->start_ns) - piece->ns, 1);
    piece->slope = ((unsigned __int128)rise << CLOCK_SLOPE_SHIFT) / length;
    piece[1].ticks = piece->ticks + length;
    piece[1].ns = clock_piece_ns(piece, length);
}

void clock_init(Clock *clock, gboolean from_counter)
{
    *clock = (Clock){.from_counter = from_counter};
    read_both(clock, &clock->start_ticks, &clock->start_ns);
}

gint64 clock_now(const Clock *clock)
{
    return raw_ns() - clock->start_ns;
}

gint64 clock_advance(Clock *clock)
{
    while (!clock->piece_count && clock_now(clock) < SHORTEST_BASELINE_NS)
        ;
    gint64 now = clock_now(clock);
    clock->latest_ticks = clock->from_counter ? arch_counter() - clock->start_ticks : (guint64)now;
    if (clock->latest_ticks >= clock->pieces[clock->piece_count].ticks &&
        clock->piece_count < CLOCK_MAX_PIECES)
        add_piece(clock);
    return now;
}

guint64 clock_ticks_in(const Clock *clock, guint64 ns)
{
    unsigned __int128 ticks =
        ((unsigned __int128)ns << CLOCK_SLOPE_SHIFT) / clock->pieces[clock->piece_count - 1].slope;
    return MIN(ticks, G_MAXUINT64);
}
