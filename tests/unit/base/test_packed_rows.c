#include "base/containers/packed_rows.h"
#include "unit/unit.h"

enum {
    COLUMNS = 65, /* one for each width */
};

static gint64 value_at(guint32 row, guint32 column)
{
    guint64 bits = (row + 1) * 0x9e3779b97f4a7c15 ^ (guint64)row << 7;
    bits = row % 5 == 1 ? 0 : row % 5 == 2 ? G_MAXUINT64 : bits;
    return (gint64)((guint64)G_MININT64 + (column ? bits >> (64 - column) : 0));
}

TEST(values_of_every_width_come_back)
{
    static const guint32 counts[] = {0, 1, 3, 127, 128, 129, 256, 1000};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        PackedRows rows = {COLUMNS};
        for (guint32 row = 0; row < counts[i]; row++) {
            gint64 values[COLUMNS];
            for (guint32 column = 0; column < COLUMNS; column++)
                values[column] = value_at(row, column);
            packed_rows_add(&rows, values);
        }
        packed_rows_finish(&rows);
        assert_int_equal(rows.count, counts[i]);
        for (guint32 row = 0; row < rows.count; row++) {
            for (guint32 column = 0; column < COLUMNS; column++)
                assert_int_equal(packed_rows_get(&rows, row, column), value_at(row, column));
        }
        packed_rows_clear(&rows);
    }
}

TEST(a_rising_time_takes_the_bits_of_its_rise_within_a_block)
{
    PackedRows rows = {2};
    for (gint64 row = 0; row < 64 * PACKED_BLOCK_ROWS; row++)
        packed_rows_add(&rows, (const gint64[]){(1LL << 60) + 2 * row, 42});
    packed_rows_finish(&rows);
    assert_int_equal(rows.word_count * sizeof *rows.words, rows.count);
    assert_int_equal(packed_rows_get(&rows, rows.count - 1, 1), 42);
    packed_rows_clear(&rows);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(values_of_every_width_come_back),
        cmocka_unit_test(a_rising_time_takes_the_bits_of_its_rise_within_a_block),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
