/*
 * Collections of whole numbers, in no order, and their exact statistics. A value mostly takes four
 * bytes, and in a long series the small ones are only counted.
 */
#pragma once

#include "base/containers/array.h"

/* A value that is not below this is stored as this word and then its two halves. */
#define SERIES_WIDE G_MAXUINT32

typedef struct SeriesPiece SeriesPiece;

/* All zeros is an empty one. It may be moved. Only `count` is for its users. */
typedef struct {
    size_t count;
    guint32 used, capacity; /* in words */
    union {
        guint32 *words;
        guint32 first_words[2]; /* until it has a capacity */
    };
    SeriesPiece *pieces;
} Series;

void series_clear(Series *series);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Series, series_clear)

void series_add_slowly(Series *series, gint64 value);

static inline void series_add(Series *series, gint64 value)
{
    if (G_UNLIKELY(series->used >= series->capacity || (guint64)value >= SERIES_WIDE)) {
        series_add_slowly(series, value);
        return;
    }
    guint32 *place = &series->words[series->used++];
    *place = (guint32)value;
    series->count++;
    /* Many series grow at once, and the processor follows only a few by itself. */
    __builtin_prefetch((const void *)((guintptr)place + 64), 1);
}

/* Moves the values out of `from`. Only a short series is copied. */
void series_absorb(Series *series, Series *from);

/* A short series is all in its `used` words, and takes heap memory, which never spills. */
gboolean series_is_short(const Series *series);
static inline const guint32 *series_words(const Series *series)
{
    return series->capacity ? series->words : series->first_words;
}
/* Adds the `count` values that the words of a short series hold. */
void series_add_words(Series *series, const guint32 *words, guint32 used, size_t count);

/* A new array of gint64. */
Array *series_values(const Series *series);

/*
 * The value that sorting would put at `rank`. `previous`, unless it is NULL, gets the one before
 * that; `rank` must then be above 0.
 */
gint64 series_select(const Series *series, size_t rank, gint64 *previous);
/* The same for plain values, which it reorders. */
gint64 select_value(gint64 *values, size_t count, size_t rank, gint64 *previous);

/* Sums of integers, which do not depend on the order of the values. All zeros is none. */
typedef struct {
    gint64 count, min, max;
    guint64 squares_carry;
    __int128 total;
    unsigned __int128 squares;
} Moments;

Moments series_moments(const Series *series);
void moments_add(Moments *moments, const Moments *more);

typedef struct {
    gint64 count, total, min, max;
    double mean, median, deviation;
} Statistics;

/* The deviation divides by n - 1. */
Statistics series_statistics(const Series *series);
/* The same from the two middle values, which are one value if the count is odd. */
Statistics moments_statistics(const Moments *moments, gint64 lower_middle, gint64 upper_middle);
