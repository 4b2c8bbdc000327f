#include "base/containers/series.h"

#include <math.h>

#include "base/containers/key_set.h"

void series_clear(Series *series)
{
    bulk_free(series->values);
    *series = (Series){0};
}

void series_grow(Series *series)
{
    series->capacity += series->capacity / 2 + 2;
    series->values = bulk_renew(gint64, series->values, series->capacity);
}

/* Moves the values below `bound` to the front and counts them. It has no branch to mispredict. */
static size_t partition_below(gint64 *values, size_t count, gint64 bound)
{
    size_t below = 0;
    for (size_t i = 0; i < count; i++) {
        gint64 value = values[i];
        values[i] = values[below];
        values[below] = value;
        below += value < bound;
    }
    return below;
}

/* The median of three values at places that the file's author cannot foresee. */
static gint64 choose_pivot(const gint64 *values, size_t count, gint64 round)
{
    gint64 picks[3];
    for (int i = 0; i < 3; i++)
        picks[i] = values[(unsigned __int128)key_hash(KEY_OF(round, i)) * count >> 32];
    return MAX(MIN(picks[0], picks[1]), MIN(MAX(picks[0], picks[1]), picks[2]));
}

/* Quickselect: afterwards values[rank] is in its sorted place, with nothing greater before it. */
static void select_rank(gint64 *values, size_t count, size_t rank)
{
    for (gint64 round = 0; count > 1; round++) {
        gint64 pivot = choose_pivot(values, count, round);
        size_t below = partition_below(values, count, pivot);
        if (rank < below) {
            count = below;
            continue;
        }
        /* The pivot is the least: set its equals aside, or repeated values would never split. */
        if (below == 0) {
            below = pivot == G_MAXINT64 ? count : partition_below(values, count, pivot + 1);
            if (rank < below)
                return;
        }
        values += below;
        count -= below;
        rank -= below;
    }
}

gint64 series_select(Series *series, size_t rank, gint64 *previous)
{
    gint64 *values = series->values;
    select_rank(values, series->count, rank);
    if (previous) {
        gint64 greatest = values[0];
        for (size_t i = 1; i < rank; i++)
            greatest = MAX(greatest, values[i]);
        *previous = greatest;
    }
    return values[rank];
}

static double median_of(Series *series)
{
    size_t middle = series->count / 2;
    if (series->count % 2)
        return (double)series_select(series, middle, NULL);
    gint64 lower, upper = series_select(series, middle, &lower);
    return ((double)lower + (double)upper) / 2;
}

Statistics series_statistics(Series *series)
{
    gint64 *values = series->values;
    size_t count = series->count;
    if (!count)
        return (Statistics){0};

    Statistics result = {.count = count, .min = values[0], .max = values[0]};
    __int128 total = 0;
    for (size_t i = 0; i < count; i++) {
        total += values[i];
        result.min = MIN(result.min, values[i]);
        result.max = MAX(result.max, values[i]);
    }
    result.total = (gint64)CLAMP(total, G_MININT64, G_MAXINT64);
    result.mean = (double)total / (double)count;

    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        double distance = (double)values[i] - result.mean;
        squares += distance * distance;
    }
    result.deviation = count > 1 ? sqrt(squares / (double)(count - 1)) : 0;
    result.median = median_of(series);
    return result;
}
