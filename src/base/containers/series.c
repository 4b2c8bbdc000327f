#include "base/containers/series.h"

#include <math.h>

#include "base/containers/key_set.h"

enum {
    LONG_BITS = 16,
    LONG_WORDS = 1 << LONG_BITS, /* as many as bulk.h will spill */
    MAX_COUNTED_BITS = 24,
    SAMPLE_STRIDE = 127,
    /* The first histogram has this many bits of a value after its highest. */
    FRACTION_BITS = 6,
    BUCKET_BITS = 6 + FRACTION_BITS,
    BUCKETS = 1 << BUCKET_BITS,
    BLOCK_VALUES = 64,
    MAX_VALUES_ON_STACK = 2048,
    MAX_VALUES_GATHERED = 1 << 18,
};

/* Either words as in a Series, or how often each value from 0 occurs. */
struct SeriesPiece {
    SeriesPiece *next;
    guint32 length;
    guint32 *words;
    guint8 *counts;   /* their lowest bytes, which alone are mostly enough, and fit the caches */
    guint32 *carries; /* the rest, or NULL */
};

static inline guint32 count_of(const SeriesPiece *piece, size_t value)
{
    return piece->counts[value] + (piece->carries ? piece->carries[value] << 8 : 0);
}

void series_clear(Series *series)
{
    if (series->capacity)
        bulk_free(series->words);
    for (SeriesPiece *piece = series->pieces, *next; piece; piece = next) {
        next = piece->next;
        bulk_free(piece->words);
        bulk_free(piece->counts);
        bulk_free(piece->carries);
        g_free(piece);
    }
    *series = (Series){0};
}

gboolean series_is_short(const Series *series)
{
    return !series->pieces && series->capacity < LONG_WORDS;
}

static void add_piece(Series *series, SeriesPiece piece)
{
    piece.next = series->pieces;
    series->pieces = g_memdup2(&piece, sizeof piece);
}

/* Makes a piece of its words, so that it can begin anew. */
static void set_words_aside(Series *series)
{
    add_piece(series, (SeriesPiece){.words = series->words, .length = series->used});
    series->used = series->capacity = 0;
}

/* Below which power of two counting would save the most memory, by a sample; or 0. */
static guint32 best_count_bound(const Series *series, guint32 counted)
{
    gint64 by_bits[33] = {0}, below = 0, best_gain = 0;
    for (size_t i = 0; i < series->used; i += SAMPLE_STRIDE)
        by_bits[g_bit_storage(series->words[i])] += SAMPLE_STRIDE;
    guint32 best = 0;
    for (int bits = 0; bits <= MAX_COUNTED_BITS; bits++) {
        below += by_bits[bits];
        gint64 bound = (gint64)1 << bits, gain = below - (bound - counted) / 4;
        if (bound >= MAX(counted, LONG_WORDS) && below >= series->used / 4 && gain > best_gain) {
            best = (guint32)bound;
            best_gain = gain;
        }
    }
    return best;
}

static void *extend_with_zeros(void *block, size_t old_size, size_t size)
{
    void *larger = bulk_zeros(size);
    if (block)
        memcpy(larger, block, old_size);
    bulk_free(block);
    return larger;
}

static void carry(SeriesPiece *piece, guint32 value)
{
    piece->carries = piece->carries ?: bulk_new0(guint32, piece->length);
    piece->carries[value]++;
}

static void count_small_values(Series *series)
{
    gboolean has_counts = series->pieces && series->pieces->counts;
    guint32 bound = best_count_bound(series, has_counts ? series->pieces->length : 0);
    if (!bound || series->count >= G_MAXUINT32)
        return;
    if (!has_counts)
        add_piece(series, (SeriesPiece){0});
    SeriesPiece *piece = series->pieces;
    if (bound > piece->length) {
        piece->counts = extend_with_zeros(piece->counts, piece->length, bound);
        if (piece->carries)
            piece->carries = extend_with_zeros(piece->carries, piece->length * sizeof(guint32),
                                               bound * sizeof(guint32));
        piece->length = bound;
    }
    guint8 *counts = piece->counts;
    guint32 *kept = series->words;
    for (const guint32 *at = kept, *end = at + series->used; at < end; at++) {
        guint32 word = *at, is_small = word < bound;
        guint8 *count = &counts[word & (bound - 1)];
        if (G_UNLIKELY(__builtin_add_overflow(*count, (guint8)is_small, count)))
            carry(piece, word);
        *kept = word;
        kept += !is_small;
        if (G_UNLIKELY(word == SERIES_WIDE)) {
            *kept++ = *++at;
            *kept++ = *++at;
        }
    }
    series->used = kept - series->words;
}

static void make_room(Series *series, size_t more)
{
    if (series->used >= LONG_WORDS) {
        count_small_values(series);
        if (series->used + more <= (size_t)series->capacity / 4 * 3)
            return;
    }
    if (series->used > G_MAXINT32)
        set_words_aside(series);
    Series old = *series;
    size_t needed = series->used + more, grown = bulk_grown_count(needed, sizeof(guint32));
    /* It gets its first chance to be counted as soon as it is long. */
    series->capacity = needed < LONG_WORDS ? MIN(grown, LONG_WORDS + 2) : grown;
    series->words = bulk_renew(guint32, old.capacity ? old.words : NULL, series->capacity);
    if (!old.capacity)
        memcpy(series->words, old.first_words, sizeof old.first_words);
}

void series_add_words(Series *series, const guint32 *words, guint32 used, size_t count)
{
    if ((size_t)series->used + used > MAX(series->capacity, G_N_ELEMENTS(series->first_words)))
        make_room(series, used);
    memcpy((guint32 *)series_words(series) + series->used, words, used * sizeof *words);
    series->used += used;
    series->count += count;
}

void series_add_slowly(Series *series, gint64 value)
{
    const guint32 words[] = {SERIES_WIDE, (guint32)value, (guint32)((guint64)value >> 32)};
    gboolean is_wide = (guint64)value >= SERIES_WIDE;
    series_add_words(series, words + !is_wide, is_wide ? 3 : 1, 1);
}

void series_absorb(Series *series, Series *from)
{
    if (from->capacity >= LONG_WORDS)
        set_words_aside(from);
    series_add_words(series, series_words(from), from->used, from->count);
    SeriesPiece **last = &from->pieces;
    while (*last)
        last = &(*last)->next;
    *last = series->pieces;
    series->pieces = g_steal_pointer(&from->pieces);
    series_clear(from);
}

/* The values from `low` to `low + span`. */
typedef struct {
    gint64 low;
    guint64 span;
} Interval;

static const Interval all_values = {G_MININT64, G_MAXUINT64};

typedef void (*Visit)(gint64 value, guint32 times, void *data);

G_ALWAYS_INLINE static inline void visit_piece(const SeriesPiece *piece, Interval within,
                                               Visit visit, void *data)
{
    if (piece->counts) {
        gint64 last = MIN((gint64)((guint64)within.low + within.span), (gint64)piece->length - 1);
        for (gint64 value = MAX(within.low, 0); value <= last; value++) {
            if (count_of(piece, value))
                visit(value, count_of(piece, value), data);
        }
        return;
    }
    for (const guint32 *at = piece->words, *end = at + piece->length; at < end; at++) {
        gint64 value = *at;
        if (G_UNLIKELY(value == SERIES_WIDE)) {
            value = (gint64)((guint64)at[2] << 32 | at[1]);
            at += 2;
        }
        if ((guint64)value - (guint64)within.low <= within.span)
            visit(value, 1, data);
    }
}

static SeriesPiece first_piece(const Series *series)
{
    return (SeriesPiece){series->pieces, series->used, (guint32 *)series_words(series)};
}

G_ALWAYS_INLINE static inline void visit_values(const Series *series, Interval within, Visit visit,
                                                void *data)
{
    const SeriesPiece first = first_piece(series);
    for (const SeriesPiece *piece = &first; piece; piece = piece->next)
        visit_piece(piece, within, visit, data);
}

static inline void copy_value(gint64 value, guint32 times, void *data)
{
    for (gint64 **out = data; times; times--)
        *(*out)++ = value;
}

static void copy_values(const Series *series, Interval within, gint64 *out)
{
    visit_values(series, within, copy_value, &out);
}

Array *series_values(const Series *series)
{
    Array *values = array_new(sizeof(gint64));
    if (series->count)
        copy_values(series, all_values, array_extend(values, series->count));
    return values;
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

gint64 select_value(gint64 *values, size_t count, size_t rank, gint64 *previous)
{
    select_rank(values, count, rank);
    if (previous) {
        gint64 greatest = values[0];
        for (size_t i = 1; i < rank; i++)
            greatest = MAX(greatest, values[i]);
        *previous = greatest;
    }
    return values[rank];
}

/* What one pass over a series learns. */
typedef struct {
    Moments moments;
    size_t *histogram; /* by bucket_of, or NULL */
} Survey;

/* Buckets widen as values grow, so that a long tail does not crowd the rest into one. */
static inline guint bucket_of(gint64 value)
{
    guint64 size = MAX(value, 0);
    guint shift = 63 - FRACTION_BITS - __builtin_clzll(size | 1 << FRACTION_BITS);
    return (shift << FRACTION_BITS) + (guint)(size >> shift);
}

static Interval interval_of_bucket(guint bucket)
{
    guint shift = MAX(bucket >> FRACTION_BITS, 1) - 1;
    return bucket ? (Interval){(gint64)(bucket - (shift << FRACTION_BITS)) << shift,
                               ((guint64)1 << shift) - 1}
                  : (Interval){G_MININT64, (guint64)1 << 63};
}

G_ALWAYS_INLINE static inline void survey_value(gint64 value, guint32 times, void *data)
{
    Survey *survey = data;
    Moments *sums = &survey->moments;
    sums->min = MIN(sums->min, value);
    sums->max = MAX(sums->max, value);
    /* Only small values are counted, so this does not overflow. */
    gint64 sum = value * times;
    sums->total += sum;
    sums->squares_carry += __builtin_add_overflow(
        sums->squares, (unsigned __int128)((__int128)sum * value), &sums->squares);
    if (survey->histogram)
        survey->histogram[bucket_of(value)] += times;
}

/* The counts of a block of values that share a bucket. Its loop has no branch, and is vectorized.
 */
static inline void survey_block(const SeriesPiece *piece, guint32 first, Survey *survey)
{
    guint32 count = 0, sum = 0, squares = 0;
    const guint8 *counts = piece->counts + first;
    for (guint i = 0; i < BLOCK_VALUES; i++) {
        guint16 product = counts[i] * (guint16)i;
        count += counts[i];
        sum += product;
        squares += (guint32)product * (guint16)i;
    }
    if (!count)
        return;
    Moments *sums = &survey->moments;
    guint low = 0, high = BLOCK_VALUES - 1;
    while (first < sums->min && !counts[low])
        low++;
    while (!counts[high])
        high--;
    sums->min = MIN(sums->min, first + low);
    sums->max = MAX(sums->max, first + high);
    guint64 total = (guint64)first * count + sum;
    sums->total += total;
    sums->squares_carry += __builtin_add_overflow(
        sums->squares, (unsigned __int128)(total + sum) * first + squares, &sums->squares);
    if (survey->histogram)
        survey->histogram[bucket_of(first)] += count;
}

static inline void survey_counts(const SeriesPiece *piece, Survey *survey)
{
    for (guint32 first = 0; first < piece->length; first += BLOCK_VALUES) {
        guint32 carries = 0;
        for (size_t i = 0; piece->carries && i < BLOCK_VALUES; i++)
            carries |= piece->carries[first + i];
        if (carries || first < BLOCK_VALUES << FRACTION_BITS)
            visit_piece(piece, (Interval){first, BLOCK_VALUES - 1}, survey_value, survey);
        else
            survey_block(piece, first, survey);
    }
}

static Moments survey_series(const Series *series, size_t *histogram)
{
    Survey survey = {{(gint64)series->count, G_MAXINT64, G_MININT64}};
    survey.histogram = histogram;
    const SeriesPiece first = first_piece(series);
    for (const SeriesPiece *piece = &first; piece; piece = piece->next) {
        if (piece->counts)
            survey_counts(piece, &survey);
        else
            visit_piece(piece, all_values, survey_value, &survey);
    }
    return survey.moments;
}

Moments series_moments(const Series *series)
{
    return survey_series(series, NULL);
}

void moments_add(Moments *moments, const Moments *more)
{
    if (!more->count)
        return;
    moments->min = moments->count ? MIN(moments->min, more->min) : more->min;
    moments->max = moments->count ? MAX(moments->max, more->max) : more->max;
    moments->count += more->count;
    moments->total += more->total;
    moments->squares_carry +=
        more->squares_carry +
        __builtin_add_overflow(moments->squares, more->squares, &moments->squares);
}

/* The bucket that has the value at `rank`, which becomes its rank there. */
static guint find_bucket(const size_t *histogram, size_t *rank)
{
    guint bucket = 0;
    for (; *rank >= histogram[bucket]; bucket++)
        *rank -= histogram[bucket];
    return bucket;
}

typedef struct {
    gint64 low;
    guint shift;
    size_t *histogram;
} Zoom;

static inline void count_in_zoom(gint64 value, guint32 times, void *data)
{
    const Zoom *zoom = data;
    zoom->histogram[((guint64)value - (guint64)zoom->low) >> zoom->shift] += times;
}

/*
 * Narrows the histogram until the bucket of `rank` is one value, or has few enough to copy.
 * `previous` is left alone, and the result is FALSE, if that value is in another bucket.
 */
static gboolean select_in_histogram(const Series *series, const size_t *histogram, size_t rank,
                                    gint64 *value, gint64 *previous)
{
    guint bucket = find_bucket(histogram, &rank);
    Interval within = interval_of_bucket(bucket);
    size_t count = histogram[bucket];
    while (within.span && count > MAX_VALUES_GATHERED) {
        g_autofree size_t *finer = g_new0(size_t, BUCKETS);
        guint shift = MAX(g_bit_storage(within.span), BUCKET_BITS) - BUCKET_BITS;
        visit_values(series, within, count_in_zoom, &(Zoom){within.low, shift, finer});
        bucket = find_bucket(finer, &rank);
        count = finer[bucket];
        guint64 skipped = (guint64)bucket << shift;
        within = (Interval){(gint64)((guint64)within.low + skipped),
                            MIN(within.span - skipped, ((guint64)1 << shift) - 1)};
    }
    if (within.span) {
        g_autofree gint64 *values = g_new0(gint64, count);
        copy_values(series, within, values);
        *value = select_value(values, count, rank, rank ? previous : NULL);
    } else {
        *value = within.low;
        if (previous && rank)
            *previous = within.low;
    }
    return rank > 0;
}

static gint64 select_and_survey(const Series *series, size_t rank, gint64 *previous,
                                Moments *moments)
{
    if (series->count <= MAX_VALUES_ON_STACK) {
        gint64 values[MAX_VALUES_ON_STACK];
        memset(values, 0, MAX(series->count, 1) * sizeof *values);
        copy_values(series, all_values, values);
        *moments = series_moments(series);
        return select_value(values, series->count, rank, previous);
    }
    g_autofree size_t *histogram = g_new0(size_t, BUCKETS);
    *moments = survey_series(series, histogram);
    gint64 value;
    if (!select_in_histogram(series, histogram, rank, &value, previous) && previous)
        select_in_histogram(series, histogram, rank - 1, previous, NULL);
    return value;
}

gint64 series_select(const Series *series, size_t rank, gint64 *previous)
{
    return select_and_survey(series, rank, previous, &(Moments){0});
}

/* The sum of the squared distances from the mean. */
static long double spread_of(const Moments *moments)
{
    long double count = moments->count, total = moments->total;
    long double rough =
        moments->squares_carry * 0x1p128L + moments->squares - total * total / count;
    if (rough > 0x1p120L)
        return rough;
    /* Around an integer near the mean, nothing cancels. The terms may wrap, but the sum fits. */
    __int128 centre = moments->total / moments->count;
    __int128 rest = moments->total - centre * moments->count;
    unsigned __int128 squares =
        moments->squares - (unsigned __int128)centre * (unsigned __int128)(moments->total + rest);
    return MAX(squares - (long double)rest * rest / count, 0);
}

Statistics moments_statistics(const Moments *moments, gint64 lower_middle, gint64 upper_middle)
{
    if (!moments->count)
        return (Statistics){0};
    return (Statistics){
        .count = moments->count,
        .total = (gint64)CLAMP(moments->total, G_MININT64, G_MAXINT64),
        .min = moments->min,
        .max = moments->max,
        .mean = (double)moments->total / (double)moments->count,
        .median = ((double)lower_middle + (double)upper_middle) / 2,
        .deviation = moments->min < moments->max
                         ? (double)sqrtl(spread_of(moments) / (moments->count - 1))
                         : 0,
    };
}

Statistics series_statistics(const Series *series)
{
    if (!series->count)
        return (Statistics){0};
    if (series->count == 1 && series->used == 1) {
        gint64 value = *series_words(series);
        return (Statistics){1, value, value, value, (double)value, (double)value};
    }
    Moments moments;
    gboolean is_even = series->count % 2 == 0;
    gint64 lower = 0,
           upper = select_and_survey(series, series->count / 2, is_even ? &lower : NULL, &moments);
    return moments_statistics(&moments, is_even ? lower : upper, upper);
}
