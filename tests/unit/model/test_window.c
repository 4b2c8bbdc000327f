#include "model/window.h"
#include "unit/unit.h"

TEST(times_take_units_and_may_be_left_out)
{
    static const struct {
        const char *text;
        TimeWindow window;
    } cases[] = {
        {"5/7", {5, 7}},
        {"1.5us/2ms", {1500, 2000000}},
        {"1s500ms/1m", {1500000000, 60000000000}},
        {"-3ns/", {-3, G_MAXINT64}},
        {"/1h", {G_MININT64, 3600000000000}},
        {"9007199254740993/", {9007199254740993, G_MAXINT64}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        TimeWindow window;
        assert_true(window_parse(cases[i].text, &window, NULL));
        assert_int_equal(window.start, cases[i].window.start);
        assert_int_equal(window.end, cases[i].window.end);
    }
}

TEST(anything_else_is_refused)
{
    static const char *const texts[] = {"",     "5",   "1/2/3", "2/1",    "1x/",  "s/",
                                        "nan/", "./1", "-/",    "1e400/", "1 s/", "9999999999h/"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        assert_false(window_parse(texts[i], &(TimeWindow){0}, NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(times_take_units_and_may_be_left_out),
        cmocka_unit_test(anything_else_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
