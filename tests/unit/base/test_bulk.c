#include "base/containers/arrays.h"
#include "unit/unit.h"

enum {
    SMALL_LIMIT = 1000000,
    COUNT = 400000,
};

TEST(an_array_keeps_its_elements_as_it_moves_to_disk)
{
    memory_set_limit(SMALL_LIMIT);
    g_autoptr(Array) numbers = array_new(sizeof(gint64));
    for (gint64 i = 0; i < COUNT; i++) {
        gint64 number = i * 7919 % COUNT;
        array_add(numbers, number);
        if (i == 100)
            assert_false(bulk_is_spilled(numbers->data));
    }
    assert_true(bulk_is_spilled(numbers->data));
    sort_by_time(numbers);
    array_trim(array_set_size(numbers, COUNT / 2));
    array_set_size(numbers, COUNT);
    for (gint64 i = 0; i < COUNT; i++)
        assert_int_equal(array_index(numbers, gint64, i), i < COUNT / 2 ? i : 0);
}

TEST(memory_that_is_freed_can_be_had_again)
{
    memory_set_limit(SMALL_LIMIT);
    for (int round = 0; round < 10; round++) {
        bulk_autofree char *first = bulk_zeros(SMALL_LIMIT / 2);
        bulk_autofree char *second = bulk_zeros(SMALL_LIMIT / 2);
        assert_false(bulk_is_spilled(first));
        assert_true(bulk_is_spilled(second));
        assert_int_equal(first[round] + second[round], 0);
        memset(first, 1, SMALL_LIMIT / 2);
        memset(second, 1, SMALL_LIMIT / 2);
    }
}

TEST(a_search_by_time_agrees_with_a_plain_one_wherever_the_last_ended)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(24);
    for (int round = 0; round < 200; round++) {
        g_autoptr(Array) times = array_new(sizeof(gint64));
        for (gint64 time = 0; times->len < (guint)round; time += g_rand_int_range(random, 0, 3))
            array_add(times, time);
        for (int search = 0; search < 50; search++) {
            gint64 time = g_rand_int_range(random, -2, round + 20);
            guint expected = 0;
            while (expected < times->len && array_index(times, gint64, expected) < time)
                expected++;
            assert_int_equal(first_at_time(times, time), expected);
            assert_int_equal(first_at_time_near(times, g_rand_int_range(random, 0, 300), time),
                             expected);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_array_keeps_its_elements_as_it_moves_to_disk),
        cmocka_unit_test(memory_that_is_freed_can_be_had_again),
        cmocka_unit_test(a_search_by_time_agrees_with_a_plain_one_wherever_the_last_ended),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
