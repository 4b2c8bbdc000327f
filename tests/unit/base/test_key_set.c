#include "base/containers/key_set.h"
#include "unit/unit.h"

TEST(keys_keep_their_numbers_as_the_set_grows)
{
    g_auto(KeySet) set = {0};
    assert_int_equal(key_set_find(&set, KEY_OF(0)), KEY_ABSENT);
    for (gint64 i = 0; i < 50000; i++)
        assert_int_equal(key_set_add(&set, KEY_OF(i % 250, i / 250 << 40)), i);
    for (gint64 i = 0; i < 50000; i++) {
        assert_int_equal(key_set_add(&set, KEY_OF(i % 250, i / 250 << 40)), i);
        assert_int_equal(key_set_key(&set, i)[0], i % 250);
    }
    assert_int_equal(set.count, 50000);
    assert_int_equal(key_set_find(&set, KEY_OF(250, 0)), KEY_ABSENT);
}

TEST(length_and_order_tell_keys_apart)
{
    g_auto(KeySet) set = {0};
    assert_int_equal(key_set_add(&set, NULL, 0), 0);
    assert_int_equal(key_set_add(&set, KEY_OF(0)), 1);
    assert_int_equal(key_set_add(&set, KEY_OF(0, 0)), 2);
    assert_int_equal(key_set_add(&set, KEY_OF(0, 1)), 3);
    assert_int_equal(key_set_add(&set, KEY_OF(1, 0)), 4);
    assert_int_equal(key_set_add(&set, NULL, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_keep_their_numbers_as_the_set_grows),
        cmocka_unit_test(length_and_order_tell_keys_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
