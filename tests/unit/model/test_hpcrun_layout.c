#include "model/profiles/hpcrun_layout.h"
#include "unit/unit.h"

static GBytes *small_file(void)
{
    g_autoptr(FlatProfile) profile = flat_profile_new("", FLAT_MAGIC);
    for (int i = 0; i < 2; i++) {
        FlatModule *module = flat_profile_add_module(profile, "/app", 0x1000);
        Array *buckets = flat_module_add_event(module, "CYC", "Cycles", 1000)->buckets;
        array_append(buckets, (FlatBucket[]){{4, 1}, {8, 2}}, 2);
    }
    return flat_encode(profile);
}

TEST(a_file_cut_anywhere_is_refused_at_or_before_the_cut)
{
    g_autoptr(GBytes) file = small_file();
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    for (size_t size = 1; size < g_bytes_get_size(file); size++) {
        g_autofree void *cut = g_memdup2(g_bytes_get_data(file, NULL), size);
        g_autoptr(GError) error = NULL;
        assert_true(flat_recognises(cursor_over(cut, size)));
        assert_null(flat_decode(cursor_over(cut, size), texts, &error));
        assert_non_null(strstr(error->message, "truncated"));
        assert_true(g_ascii_strtoull(error->message + strlen("at offset "), NULL, 10) <= size);
    }
}

TEST(any_bytes_become_valid_text_and_come_back)
{
    static const char alphabet[] = "\\x41f\0\xc3\xa9\xed\xa0\x80\xff";
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        char bytes[8];
        size_t size = g_rand_int_range(random, 0, sizeof bytes + 1);
        for (size_t i = 0; i < size; i++)
            bytes[i] = alphabet[g_rand_int_range(random, 0, sizeof alphabet - 1)];
        g_autofree char *text = flat_escape(bytes, size);
        assert_true(g_utf8_validate(text, -1, NULL));
        g_autoptr(GString) again = flat_unescape(text);
        assert_int_equal(again->len, size);
        assert_memory_equal(again->str, bytes, size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_cut_anywhere_is_refused_at_or_before_the_cut),
        cmocka_unit_test(any_bytes_become_valid_text_and_come_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
