#include "record/core/date_clock.h"

#include <time.h>

enum {
    MAX_PAIRS = 8192,
    READINGS_OF_A_PAIR = 3,
    /* chrony slews by up to a twelfth. A greater change is a step. */
    FASTEST_SLEW = 10,
};

void date_clock_clear(DateClock *dates)
{
    g_clear_pointer(&dates->pairs, array_unref);
}

static const DatePair *last_pair(const DateClock *dates)
{
    return dates->pairs ? &array_index(dates->pairs, DatePair, dates->pairs->len - 1) : NULL;
}

void date_clock_add(DateClock *dates, DatePair pair)
{
    if (!dates->pairs)
        dates->pairs = array_new(sizeof(DatePair));
    if (dates->pairs->len == MAX_PAIRS)
        array_remove(dates->pairs, 0, MAX_PAIRS / 2);
    array_add(dates->pairs, pair);
}

void date_clock_refresh(DateClock *dates, const Clock *clock, gint64 age)
{
    gint64 before = clock_now(clock), narrowest = G_MAXINT64;
    if (dates->pairs && before - last_pair(dates)->time < age)
        return;
    /* The thread may lose its CPU in the middle of one. */
    DatePair best = {0};
    for (int i = 0; i < READINGS_OF_A_PAIR; i++) {
        struct timespec date;
        clock_gettime(CLOCK_REALTIME, &date);
        gint64 after = clock_now(clock);
        if (after - before < narrowest) {
            narrowest = after - before;
            best = (DatePair){date.tv_sec * SECOND + date.tv_nsec, before + narrowest / 2};
        }
        before = after;
    }
    date_clock_add(dates, best);
}

gboolean date_clock_covers(const DateClock *dates, gint64 date)
{
    return dates->pairs && date <= last_pair(dates)->date;
}

static gint64 by_offset(const DatePair *pair, gint64 date)
{
    return pair->time + (date - pair->date);
}

/* FALSE if the clock did not show that date between `before` and the pair that follows it. */
static gboolean convert_between(const DatePair *before, gint64 date, gint64 *time)
{
    const DatePair *after = before + 1;
    gint64 elapsed = after->time - before->time, shown = after->date - before->date;
    if (ABS(shown - elapsed) < elapsed / FASTEST_SLEW) {
        if (date < before->date || date > after->date)
            return FALSE;
        double share = (double)(date - before->date) / (double)shown;
        *time = by_offset(before, date) + (gint64)(share * (double)(elapsed - shown));
        return TRUE;
    }
    *time = by_offset(after, date);
    if (*time < before->time || *time > after->time)
        *time = by_offset(before, date);
    return *time >= before->time && *time <= after->time;
}

gint64 date_clock_convert(const DateClock *dates, gint64 date)
{
    const DatePair *first = &array_index(dates->pairs, DatePair, 0), *last = last_pair(dates);
    if (date > last->date && date - last->date < SECOND)
        return by_offset(last, date);
    gint64 time = 0;
    for (const DatePair *after = last; after > first; after--) {
        if (convert_between(after - 1, date, &time))
            return time;
    }
    return by_offset(date < first->date ? first : last, date);
}
