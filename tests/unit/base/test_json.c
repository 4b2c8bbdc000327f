#include <jansson.h>

#include "base/json.h"
#include "unit/unit.h"

TEST(what_could_harm_a_parser_or_a_terminal_is_escaped)
{
    g_autofree char *quoted = json_quote("a\"\\\n\x1b\xc2\x9b\xe2\x80\xa8\xff\xc3\xa9");
    assert_string_equal(quoted, "\"a\\\"\\\\\\n\\u001b\\u009b\\u2028\uFFFD\u00e9\"");
}

TEST(any_bytes_read_back_as_their_valid_form)
{
    static const char alphabet[] = "a\"\\\n\t\x7f\x80\xa0\xbf\xc2\xe2\xed\xf0\x9f\xff";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        char text[9] = "";
        for (int i = g_rand_int_range(random, 0, sizeof text); i--;)
            text[i] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
        g_autofree char *quoted = json_quote(text);
        g_autofree char *valid = g_utf8_make_valid(text, -1);
        json_auto_t *parsed = json_loads(quoted, JSON_DECODE_ANY, NULL);
        assert_non_null(parsed);
        assert_string_equal(json_string_value(parsed), valid);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_could_harm_a_parser_or_a_terminal_is_escaped),
        cmocka_unit_test(any_bytes_read_back_as_their_valid_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
