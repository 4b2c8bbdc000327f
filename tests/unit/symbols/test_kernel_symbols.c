#include <glib/gstdio.h>

#include "symbols/kernel_symbols.h"
#include "unit/unit.h"

static char *list, *cache;

static int make_folder(void **state)
{
    *state = g_dir_make_tmp("weft-test-XXXXXX", NULL);
    list = g_build_filename(*state, "kallsyms", NULL);
    cache = g_build_filename(*state, "cache", NULL);
    return 0;
}

static int remove_folder(void **state)
{
    g_unlink(list);
    g_unlink(cache);
    int result = g_rmdir(*state);
    g_free(list);
    g_free(cache);
    g_free(*state);
    return result;
}

static void write_list(const char *function, const char *in_module)
{
    g_autofree char *text = g_strdup_printf("ffffffff81000000 T _alias\n"
                                            "ffffffff81000000 t first\n"
                                            "ffffffff810000f0 T __pfx_second\n"
                                            "ffffffff81000100 T %s\n"
                                            "ffffffff81000200 T _etext\n"
                                            "ffffffff81000280 D data\n"
                                            "ffffffff81000300 t %s\t[module]\n",
                                            function, in_module);
    assert_true(g_file_set_contents(list, text, -1, NULL));
}

static void check_name(guint64 boot_id, guint64 offset, const char *expected)
{
    g_autoptr(KernelSymbols) symbols = kernel_symbols_new(list, cache, boot_id);
    g_autofree char *name = kernel_symbols_name(symbols, 0xffffffff81000000 + offset);
    assert_string_equal(name ?: "none", expected);
}

TEST(the_kernels_own_code_is_cached_for_one_boot_and_modules_never)
{
    write_list("second", "loaded");
    check_name(1, 0x110, "second");
    GStatBuf status;
    assert_int_equal(g_stat(cache, &status), 0);
    assert_int_equal(status.st_mode & 0077, 0);

    write_list("changed", "reloaded");
    check_name(1, 0x8, "first");
    check_name(1, 0x110, "second");
    check_name(1, 0x310, "reloaded");
    check_name(2, 0x110, "changed");
}

TEST(the_cache_names_every_address_as_the_list_does)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GString) text = g_string_new(NULL);
    guint offset = 4;
    for (int i = 0; i < 300; i++, offset += g_rand_int_range(random, 0, 3))
        g_string_append_printf(text, "ffffffff8100%04x t %.*sf%d\n", offset,
                               g_rand_int_range(random, 0, 3), "__", i);
    g_string_append_printf(text, "ffffffff8100%04x T _etext\n", offset + 1);
    assert_true(g_file_set_contents_full(list, text->str, -1, 0, 0600, NULL));
    g_autoptr(KernelSymbols) listed = kernel_symbols_new(list, cache, 1);
    for (guint at = 0; at <= offset; at++) {
        g_autofree char *name = kernel_symbols_name(listed, 0xffffffff81000000 + at);
        g_unlink(list);
        check_name(1, at, name ?: "none");
    }
}

TEST(hidden_addresses_are_not_cached)
{
    g_file_set_contents(list, "0000000000000000 t first\n0000000000000000 T _etext\n", -1, NULL);
    check_name(1, 0x8, "none");
    write_list("second", "loaded");
    check_name(1, 0x8, "first");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(
            the_kernels_own_code_is_cached_for_one_boot_and_modules_never, make_folder,
            remove_folder),
        cmocka_unit_test_setup_teardown(the_cache_names_every_address_as_the_list_does, make_folder,
                                        remove_folder),
        cmocka_unit_test_setup_teardown(hidden_addresses_are_not_cached, make_folder,
                                        remove_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
