#include <math.h>

#include "analysis/diff/diff.h"
#include "analysis/diff/significance.h"
#include "unit/unit.h"

#define assert_near(value, expected, tolerance) \
    assert_true(fabs((value) - (expected)) <= (tolerance))

TEST(tails_match_the_closed_forms)
{
    for (int step = -40; step <= 200; step++) {
        double t = pow(1.05, step), of_one = 2 * atan(1 / t) / M_PI;
        double root = sqrt(2 + t * t), of_two = 2 / (root * (root + t));
        assert_near(student_tails(t, 1) / of_one, 1, 1e-9);
        assert_near(student_tails(-t, 2) / of_two, 1, 1e-9);
    }
    assert_near(student_tails(0, 7), 1, 1e-12);
    assert_near(student_tails(INFINITY, 7), 0, 0);
    assert_near(student_tails(2, 999999), student_tails(2, INFINITY), 1e-6);
}

TEST(limits_match_the_printed_tables)
{
    static const double rows[][3] = {
        /* freedom, then the t for 5% and for 0.1% on both sides */
        {1, 12.706, 636.619}, {4, 2.776, 8.610},   {8, 2.306, 5.041},
        {30, 2.042, 3.646},   {120, 1.980, 3.373}, {INFINITY, 1.960, 3.291},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++) {
        assert_near(student_limit(rows[i][0]), rows[i][1], 0.0005);
        assert_near(student_tails(rows[i][2], rows[i][0]), 0.001, 2e-6);
    }
}

/* Student's own data, the extra hours of sleep under two drugs, taken as unpaired. */
TEST(welch_gives_the_known_result)
{
    Noise noise = noise_add((Noise){3.200556 / 10, 9}, (Noise){4.009 / 10, 9});
    assert_near(noise.freedom, 17.776, 0.001);
    assert_near(student_tails((0.75 - 2.33) / sqrt(noise.variance), noise.freedom), 0.07939, 1e-5);
}

static void assert_adjusted(const Hypothesis *given, const double *expected, guint count)
{
    g_autoptr(Array) tests = array_new(sizeof(Hypothesis));
    for (guint i = 0; i < count; i++)
        array_append(tests, &(Hypothesis){given[i].p, given[i].weight, (void *)&expected[i]}, 1);
    holm_adjust(tests);
    for (guint i = 0; i < count; i++) {
        const Hypothesis *test = &array_index(tests, Hypothesis, i);
        assert_near(test->p, *(const double *)test->owner, 1e-12);
    }
}

TEST(holm_steps_down_and_heeds_weights)
{
    assert_adjusted((Hypothesis[]){{0.01, 1}, {0.04, 1}, {0.03, 1}, {0.005, 1}},
                    (double[]){0.03, 0.06, 0.06, 0.02}, 4);
    assert_adjusted((Hypothesis[]){{0.04, 8}, {0.01, 1}, {0.9, 1}}, (double[]){0.05, 0.05, 0.9}, 3);
}

static double normal(GRand *random)
{
    double radius = sqrt(-2 * log(1 - g_rand_double(random)));
    return radius * cos(2 * M_PI * g_rand_double(random));
}

static void sheet_clear(void *sheet)
{
    array_unref(((Sheet *)sheet)->readings);
}

/* Forty kernels of many sizes, with 5% of skewed noise. The small ones are often absent. */
static DiffRun *imagine_run(GRand *random, double slowdown)
{
    static const DiffSource kernels = {"Kernel", "kernels", NULL, MEASURE_SPANS};
    DiffRun *run = g_new(DiffRun, 1);
    *run = (DiffRun){NULL, array_new(sizeof(Sheet)), g_hash_table_new(NULL, NULL)};
    Sheet sheet = {&kernels, .readings = array_new(sizeof(Reading))};
    for (int i = 1; i <= 40; i++) {
        Reading reading = {text_store_add(&run->texts, &(char){(char)('0' + i)}, 1), NULL,
                           1e9 / i * exp(0.05 * normal(random)) * (i == 3 ? slowdown : 1), 1};
        array_append(sheet.readings, &reading, i < 20 || g_rand_int_range(random, 0, 4) == 0);
    }
    array_set_clear_func(run->sheets, sheet_clear);
    array_add(run->sheets, sheet);
    return run;
}

static Diff *imagine_diff(GRand *random, double slowdown)
{
    g_autoptr(GPtrArray) old = g_ptr_array_new_with_free_func((GDestroyNotify)diff_run_free);
    g_autoptr(GPtrArray) new = g_ptr_array_new_with_free_func((GDestroyNotify)diff_run_free);
    for (int i = 0; i < 5; i++) {
        g_ptr_array_add(old, imagine_run(random, 1));
        g_ptr_array_add(new, imagine_run(random, slowdown));
    }
    return diff_new(old, new);
}

TEST(false_alarms_stay_near_the_promise_and_slowdowns_are_found)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int alarms = 0, found = 0;
    for (int round = 0; round < 1000; round++) {
        g_autoptr(Diff) same = imagine_diff(random, 1);
        gboolean any = FALSE;
        for (guint i = 0; i < same->entries->len; i++)
            any |= diff_is_beyond_noise(&array_index(same->entries, DiffEntry, i));
        alarms += any;
        g_autoptr(Diff) slower = imagine_diff(random, 1.3);
        const DiffEntry *first = &array_index(slower->entries, DiffEntry, 0);
        found += *first->name == '3' && diff_is_beyond_noise(first);
    }
    assert_in_range(alarms, 10, 65);
    assert_in_range(found, 900, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tails_match_the_closed_forms),
        cmocka_unit_test(limits_match_the_printed_tables),
        cmocka_unit_test(welch_gives_the_known_result),
        cmocka_unit_test(holm_steps_down_and_heeds_weights),
        cmocka_unit_test(false_alarms_stay_near_the_promise_and_slowdowns_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
