#include "arch/arch.h"
#include "record/core/clock.h"
#include "unit/unit.h"

enum {
    READINGS = 200,
    TOLERANCE_NS = 5000,
};

TEST(ticks_become_the_time_that_the_kernel_gave_and_stay_so)
{
    if (!clock_counter_is_reliable())
        skip_because("the kernel does not keep time by the processor's counter here");
    Clock clock;
    clock_init(&clock, TRUE);
    guint64 ticks[READINGS];
    gint64 converted[READINGS];
    for (int i = 0; i < READINGS; i++) {
        gint64 before = clock_now(&clock);
        ticks[i] = arch_counter();
        gint64 after = clock_now(&clock);
        g_usleep(5 * i);
        clock_advance(&clock);
        assert_true(clock_convert(&clock, ticks[i], &converted[i]));
        assert_true(converted[i] > before - TOLERANCE_NS && converted[i] < after + TOLERANCE_NS);
    }
    assert_true(clock.piece_count > 1);
    for (int i = 0; i < READINGS; i++) {
        gint64 again = 0;
        assert_true(clock_convert(&clock, ticks[i], &again) && again == converted[i]);
    }
}

TEST(impossible_ticks_are_refused)
{
    Clock clock;
    clock_init(&clock, FALSE);
    gint64 now = clock_advance(&clock), converted = 0;
    assert_true(clock_convert(&clock, clock.start_ticks + now, &converted) && converted == now);
    assert_false(clock_convert(&clock, clock.start_ticks - 1, &converted));
    assert_false(clock_convert(&clock, clock.start_ticks + now + SECOND, &converted));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ticks_become_the_time_that_the_kernel_gave_and_stay_so),
        cmocka_unit_test(impossible_ticks_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
