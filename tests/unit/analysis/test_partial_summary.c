#include "analysis/stats/totals/partial_summary.h"
#include "unit/unit.h"

static const SummarySpec spec = {"Count", {{"Name", COLUMN_ID}}};

static gint64 random_value(GRand *random, int bits)
{
    guint64 value = (guint64)g_rand_int(random) << 32 | g_rand_int(random);
    return (gint64)value >> (64 - bits);
}

/* The same values go to one summary, and through files to three partials. */
static void compare_with_one_summary(GRand *random, int groups, int values, int bits)
{
    g_autoptr(Summary) whole = summary_new(&spec);
    PartialSummary *partials[3];
    for (int part = 0; part < 3; part++) {
        partials[part] = partial_summary_new(&spec);
        for (int file = 0; file < 2; file++) {
            g_autoptr(Summary) summary = summary_new(&spec);
            for (int i = g_rand_int_range(random, 0, values); i > 0; i--) {
                Value label = value_int(g_rand_int_range(random, 0, groups));
                gint64 value = random_value(random, bits);
                series_add(summary_series(summary, &label), value);
                series_add(summary_series(whole, &label), value);
            }
            partial_summary_add(partials[part], summary);
        }
    }
    g_autoptr(Table) expected = summary_table(whole);
    g_autoptr(Table) table = partial_summaries_table(partials, 3, &(Workers){.count = 1});
    assert_int_equal(table->row_count, expected->row_count);
    for (size_t row = 0; row < table->row_count; row++) {
        for (size_t i = 0; i < table->column_count; i++) {
            Value a = table_row(table, row)[i], b = table_row(expected, row)[i];
            assert_int_equal(value_compare(a, b), 0);
        }
    }
    for (int part = 0; part < 3; part++)
        partial_summary_free(partials[part]);
}

TEST(totals_equal_the_summary_of_all_the_values)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 256; round++)
        compare_with_one_summary(random, 1 + round % 5, 2 + round % 23, 1 + round % 64);
}

TEST(also_when_they_go_to_disk_or_the_histograms_must_be_small)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    compare_with_one_summary(random, 2, 100000, 40);
    compare_with_one_summary(random, 20000, 40000, 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(totals_equal_the_summary_of_all_the_values),
        cmocka_unit_test(also_when_they_go_to_disk_or_the_histograms_must_be_small),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
