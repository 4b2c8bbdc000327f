/* Which changes are beyond noise, and which of those fail a check. */
#include <math.h>

#include "analysis/diff/diff.h"
#include "analysis/diff/significance.h"
#include "analysis/stats/common.h"

/* What is measured only once shows no spread, so it is given this much error. */
#define ONE_READING_ERROR 0.03
#define ONE_SPAN_ERROR_NS 1e6
#define LEAST_FAILING_SHARE 0.05

static double square(double value)
{
    return value * value;
}

/* Of one run's value. Runs may agree by rounding to whole samples, so it is never below one. */
static double variance_of_runs(const DiffEntry *entry, Side side)
{
    const Family *family = entry->family;
    double period = MAX(family->period[SIDE_OLD], family->period[SIDE_NEW]);
    return MAX(entry->sides[side].squares / (family->runs[side] - 1), square(period));
}

static Noise noise_of_runs(const DiffEntry *entry)
{
    const guint *runs = entry->family->runs;
    if (runs[SIDE_OLD] > 1 && runs[SIDE_NEW] > 1)
        return noise_add(
            (Noise){variance_of_runs(entry, SIDE_OLD) / runs[SIDE_OLD], runs[SIDE_OLD] - 1},
            (Noise){variance_of_runs(entry, SIDE_NEW) / runs[SIDE_NEW], runs[SIDE_NEW] - 1});
    Side repeated = runs[SIDE_OLD] > 1 ? SIDE_OLD : SIDE_NEW;
    return (Noise){variance_of_runs(entry, repeated) * (1 + 1.0 / runs[repeated]),
                   runs[repeated] - 1};
}

/* Both counts are Poisson, around the one value that they would share if nothing had changed. */
static Noise noise_of_samples(const DiffEntry *entry)
{
    const double *period = entry->family->period;
    double shared = (entry->sides[SIDE_OLD].count + entry->sides[SIDE_NEW].count) /
                    (1 / period[SIDE_OLD] + 1 / period[SIDE_NEW]);
    /* That is too little for a few samples of the longer period, each of which weighs much. */
    double own = entry->sides[SIDE_OLD].count * square(period[SIDE_OLD]) +
                 entry->sides[SIDE_NEW].count * square(period[SIDE_NEW]);
    return (Noise){MAX(shared * (period[SIDE_OLD] + period[SIDE_NEW]), own), INFINITY};
}

static Noise noise_of_durations(const Amount *spans)
{
    if (spans->count > 1)
        return (Noise){spans->count * spans->within / (spans->count - 1), spans->count - 1};
    double error = MAX(ONE_READING_ERROR * spans->mean, ONE_SPAN_ERROR_NS);
    return (Noise){spans->count > 0 ? square(error) : 0, INFINITY};
}

/* A difference in the number of spans is noise as far as it is brief, or usual for Poisson counts.
 */
static Noise noise_of_spans(const DiffEntry *entry)
{
    const Amount *old = &entry->sides[SIDE_OLD], *new = &entry->sides[SIDE_NEW];
    double length = (old->mean + new->mean) / MAX(old->count + new->count, 1);
    double usual = MAX(2 * MIN(old->count, new->count) * square(length), square(ONE_SPAN_ERROR_NS));
    Noise of_count = {MIN(square((new->count - old->count) * length), usual), INFINITY};
    return noise_add(noise_add(noise_of_durations(old), noise_of_durations(new)), of_count);
}

static Noise noise_of_counter(const DiffEntry *entry)
{
    double old = entry->sides[SIDE_OLD].mean, new = entry->sides[SIDE_NEW].mean;
    double of_events = g_str_equal(entry->family->unit, "events") ? fabs(old) + fabs(new) : 0;
    return (Noise){square(ONE_READING_ERROR) * (square(old) + square(new)) + of_events, INFINITY};
}

/* Sampling adds a known error to that of any one reading. */
static Noise noise_of_bytes(const DiffEntry *entry)
{
    double of_sampling = entry->sides[SIDE_OLD].within + entry->sides[SIDE_NEW].within;
    return (Noise){noise_of_counter(entry).variance + of_sampling, INFINITY};
}

static Noise noise_of(const DiffEntry *entry)
{
    const Family *family = entry->family;
    if (family->runs[SIDE_OLD] > 1 || family->runs[SIDE_NEW] > 1)
        return noise_of_runs(entry);
    switch (family->source->measure) {
    case MEASURE_SAMPLES:
        return noise_of_samples(entry);
    case MEASURE_SPANS:
        return noise_of_spans(entry);
    case MEASURE_COUNTER:
        return noise_of_counter(entry);
    case MEASURE_BYTES:
        return noise_of_bytes(entry);
    default:
        return (Noise){0, INFINITY};
    }
}

/* Its part of the wall time; in another unit or without a wall time, of all that is like it. */
static double share_of(const Diff *diff, const DiffEntry *entry, Side side)
{
    double whole = diff->wall && !entry->family->unit ? diff->wall->sides[side].mean
                                                      : entry->family->total[side];
    return whole > 0 ? CLAMP(entry->sides[side].mean / whole, 0, 1) : 0;
}

static double larger_share(const Diff *diff, const DiffEntry *entry)
{
    return MAX(share_of(diff, entry, SIDE_OLD), share_of(diff, entry, SIDE_NEW));
}

/* It does not tell the sides apart, or the test would depend on its own outcome. */
static double pooled_share(const Diff *diff, const DiffEntry *entry)
{
    const guint *runs = entry->family->runs;
    if (entry->family->source->measure == MEASURE_COUNTER)
        return LEAST_FAILING_SHARE;
    return (runs[SIDE_OLD] * share_of(diff, entry, SIDE_OLD) +
            runs[SIDE_NEW] * share_of(diff, entry, SIDE_NEW)) /
           (runs[SIDE_OLD] + runs[SIDE_NEW]);
}

static int compare_owners(const void *left, const void *right)
{
    return COMPARE(((const Hypothesis *)left)->owner, ((const Hypothesis *)right)->owner);
}

void diff_judge(Diff *diff)
{
    foreach(const DiffEntry, entry, diff->entries)
    {
        diff->wall = entry->level == LEVEL_WALL ? entry : diff->wall;
    }
    g_autoptr(Array) tests = array_sized_new(sizeof(Hypothesis), diff->entries->len);
    double shares = 0;
    foreach(DiffEntry, entry, diff->entries)
    {
        Noise noise = noise_of(entry);
        double error = sqrt(noise.variance), change = diff_change(entry);
        entry->margin = error * student_limit(noise.freedom);
        double p = error > 0 ? student_tails(change / error, noise.freedom) : change == 0;
        Hypothesis test = {isnan(p) ? 1 : p, pooled_share(diff, entry), entry};
        shares += test.weight;
        array_add(tests, test);
        entry->p = 1;
    }
    /* Half goes by size, so that a crowd of tiny entries cannot hide a large one. */
    foreach(Hypothesis, test, tests)
    {
        test->weight = 1.0 / tests->len + (shares > 0 ? test->weight / shares : 0);
    }
    holm_adjust(tests);
    /* The entries may lie on disk, so they are visited in order, and only if they must be. */
    while (tests->len && array_index(tests, Hypothesis, tests->len - 1).p == 1)
        tests->len--;
    sort_array(tests, compare_owners);
    foreach(const Hypothesis, test, tests)
    {
        ((DiffEntry *)test->owner)->p = test->p;
    }
}

/* Nanoseconds, or a unit that stands in for them. */
static gboolean measures_time(const Family *family)
{
    if (!family->unit || family->source->measure == MEASURE_COUNTER)
        return !family->unit;
    g_autofree char *unit = g_ascii_strdown(family->unit, -1);
    return g_str_equal(unit, UNTIMED_SAMPLES) || strstr(unit, "cyc") || strstr(unit, "clock") ||
           strstr(unit, "clk");
}

const char *diff_verdict(const DiffEntry *entry)
{
    if (!diff_is_beyond_noise(entry))
        return "noise";
    if (measures_time(entry->family) && !entry->is_idle)
        return diff_change(entry) > 0 ? "slower" : "faster";
    return diff_change(entry) > 0 ? "more" : "less";
}

gboolean diff_is_large(const Diff *diff, const DiffEntry *entry)
{
    return larger_share(diff, entry) >= LEAST_FAILING_SHARE;
}

gboolean diff_is_slower(const Diff *diff, const DiffEntry *entry, double percent)
{
    return g_str_equal(diff_verdict(entry), "slower") && diff_is_large(diff, entry) &&
           100 * diff_change(entry) > percent * entry->sides[SIDE_OLD].mean;
}

gboolean diff_fails(const Diff *diff, const DiffEntry *entry, double percent)
{
    double growth = diff_change(entry) - entry->moved;
    return diff_is_slower(diff, entry, percent) &&
           100 * growth > percent * (entry->sides[SIDE_OLD].mean + entry->moved) &&
           (entry->moved == 0 || growth > hypot(entry->margin, entry->moved_margin));
}
