#include "record/core/date_clock.h"
#include "unit/unit.h"

#define NOON (1800000000 * SECOND)
#define HOUR (3600 * SECOND)

/* A pair for each second, at which the date is so far ahead of where it would be. */
static DateClock clock_ahead_by(const gint64 *offsets, size_t count)
{
    DateClock dates = {0};
    for (size_t i = 0; i < count; i++)
        date_clock_add(&dates,
                       (DatePair){NOON + (gint64)i * SECOND + offsets[i], (gint64)i * SECOND});
    return dates;
}

TEST(a_slewed_date_is_interpolated_and_keeps_its_order)
{
    DateClock dates = clock_ahead_by((gint64[]){0, 500000, 0}, 3);
    assert_int_equal(date_clock_convert(&dates, NOON + SECOND / 2 + 250000), SECOND / 2);
    assert_int_equal(date_clock_convert(&dates, NOON + 3 * SECOND / 2 + 250000), 3 * SECOND / 2);
    gint64 previous = G_MININT64;
    for (gint64 date = NOON - SECOND; date < NOON + 4 * SECOND; date += 99991) {
        gint64 time = date_clock_convert(&dates, date);
        assert_true(time > previous && ABS(time - (date - NOON)) <= 500000);
        previous = time;
    }
    date_clock_clear(&dates);
}

TEST(dates_on_both_sides_of_a_step_keep_their_times)
{
    for (gint64 step = -HOUR; step <= HOUR; step += 2 * HOUR) {
        DateClock dates = clock_ahead_by((gint64[]){0, 0, step, step}, 4);
        for (gint64 time = 0; time < 7 * SECOND / 2; time += SECOND / 10) {
            gint64 date = NOON + time + (time > 3 * SECOND / 2 ? step : 0);
            assert_int_equal(date_clock_convert(&dates, date), time);
        }
        date_clock_clear(&dates);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_slewed_date_is_interpolated_and_keeps_its_order),
        cmocka_unit_test(dates_on_both_sides_of_a_step_keep_their_times),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
