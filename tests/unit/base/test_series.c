#include <math.h>

#include "base/containers/series.h"
#include "base/containers/sorting.h"
#include "unit/unit.h"

static Statistics statistics_of(const gint64 *values, size_t count)
{
    Series series = {0};
    for (size_t i = 0; i < count; i++)
        series_add(&series, values[i]);
    Statistics statistics = series_statistics(&series);
    series_clear(&series);
    return statistics;
}

static int compare_values(const void *a, const void *b)
{
    return COMPARE(*(const gint64 *)a, *(const gint64 *)b);
}

TEST(selection_finds_the_median_that_sorting_does)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 2000; round++) {
        size_t count = 1 + round % 200;
        int spread = 1 << g_rand_int_range(random, 0, 20);
        g_autofree gint64 *values = g_new(gint64, count);
        for (size_t i = 0; i < count; i++)
            values[i] = g_rand_int_range(random, -spread, spread);
        Statistics selected = statistics_of(values, count);
        qsort(values, count, sizeof *values, compare_values);
        assert_int_equal(llround(selected.median * 2), values[(count - 1) / 2] + values[count / 2]);
        assert_int_equal(selected.min, values[0]);
        assert_int_equal(selected.max, values[count - 1]);
    }
}

/* Small values that are counted, wide ones, and crowds in one bucket, in several pieces. */
TEST(a_long_series_has_the_values_and_moments_of_a_plain_array)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    const gint64 bases[] = {0, 60000, -5, 1000000000, G_MAXUINT32 - 9, G_MININT64};
    for (size_t round = 0; round < G_N_ELEMENTS(bases); round++) {
        size_t count = 340000 + round;
        g_autofree gint64 *values = g_new(gint64, count);
        Series series = {0}, part = {0};
        Moments plain = {(gint64)count, G_MAXINT64, G_MININT64};
        for (size_t i = 0; i < count; i++) {
            gint64 value = values[i] =
                i % 50 ? bases[round] + g_rand_int_range(random, 0, i % 3 ? 9000 : 9)
                       : (gint64)g_rand_int(random) << i % 31;
            series_add(&part, value);
            if (i == 1 || i == 900 || i == 200000 || i == count - 1)
                series_absorb(&series, &part);
            plain.min = MIN(plain.min, value);
            plain.max = MAX(plain.max, value);
            plain.total += value;
            plain.squares += (unsigned __int128)((__int128)value * value);
        }
        Moments moments = series_moments(&series);
        assert_true(moments.total == plain.total && moments.squares == plain.squares);
        assert_true(moments.min == plain.min && moments.max == plain.max);
        const size_t ranks[] = {1, count / 3, count / 2, count - count / 50, count - 1};
        for (size_t i = 0; i < G_N_ELEMENTS(ranks); i++) {
            gint64 previous, plain_previous;
            assert_int_equal(series_select(&series, ranks[i], &previous),
                             select_value(values, count, ranks[i], &plain_previous));
            assert_int_equal(previous, plain_previous);
        }
        series_clear(&series);
    }
}

TEST(the_middle_values_may_lie_far_apart)
{
    g_auto(Series) series = {0};
    for (int i = 0; i < 10000; i++)
        series_add(&series, i % 2 ? G_MAXINT64 : G_MININT64 + 1);
    Statistics statistics = series_statistics(&series);
    assert_true(statistics.median == 0);
    assert_true(fabs(statistics.deviation / 0x1p63 - sqrt(10000 / 9999.0)) < 1e-12);
}

TEST(a_million_equal_or_sorted_values_are_not_quadratic)
{
    enum {
        COUNT = 1000001
    };
    g_autofree gint64 *values = g_new0(gint64, COUNT);
    assert_true(statistics_of(values, COUNT).median == 0);
    for (gint64 i = 0; i < COUNT; i++)
        values[i] = i;
    assert_true(statistics_of(values, COUNT).median == 500000);
}

TEST(the_deviation_divides_by_one_less_and_keeps_its_precision)
{
    const gint64 base = 1000000000000;
    Statistics three = statistics_of((gint64[]){base + 1, base + 3, base + 5}, 3);
    assert_true(three.deviation == 2);
    assert_true(three.mean == (double)base + 3);
    assert_true(statistics_of(&base, 1).deviation == 0);
}

TEST(a_total_too_large_saturates)
{
    Statistics huge = statistics_of((gint64[]){G_MAXINT64, G_MAXINT64, G_MAXINT64}, 3);
    assert_int_equal(huge.total, G_MAXINT64);
    assert_true(huge.median == 0x1p63);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(selection_finds_the_median_that_sorting_does),
        cmocka_unit_test(a_long_series_has_the_values_and_moments_of_a_plain_array),
        cmocka_unit_test(the_middle_values_may_lie_far_apart),
        cmocka_unit_test(a_million_equal_or_sorted_values_are_not_quadratic),
        cmocka_unit_test(the_deviation_divides_by_one_less_and_keeps_its_precision),
        cmocka_unit_test(a_total_too_large_saturates),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
