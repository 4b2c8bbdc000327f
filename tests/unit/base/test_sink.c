#include <fcntl.h>
#include <unistd.h>

#include "base/sink.h"
#include "unit/unit.h"

static void write_both(Sink *sink, GString *expected, gint64 number)
{
    sink_integer(sink, number);
    sink_char(sink, ' ');
    g_string_append_printf(expected, "%jd ", (intmax_t)number);
}

TEST(numbers_and_long_texts_arrive_as_printf_writes_them)
{
    g_autofree char *path = NULL;
    g_autoptr(Sink) sink = sink_new(g_file_open_tmp(NULL, &path, NULL), "test", FALSE);
    g_autoptr(GString) expected = g_string_new(NULL);
    write_both(sink, expected, G_MININT64);
    write_both(sink, expected, G_MAXINT64);
    for (gint64 power = 1; power < G_MAXINT64 / 10; power *= 10) {
        write_both(sink, expected, 10 * power - 1);
        write_both(sink, expected, -10 * power);
    }
    /* Every value of each half of an eight-digit group. */
    for (gint64 half = 0; half < 10000; half++) {
        write_both(sink, expected, half);
        write_both(sink, expected, half * 10001);
    }
    g_autofree char *longer_than_a_buffer = g_strnfill(3 << 20, 'x');
    sink_text(sink, longer_than_a_buffer);
    g_string_append(expected, longer_than_a_buffer);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 200000; i++)
        write_both(sink, expected,
                   (gint64)((guint64)g_rand_int(random) << 32 | g_rand_int(random)) >> i % 64);
    assert_true(sink_finish(sink, NULL));

    g_autofree char *written = NULL;
    assert_true(g_file_get_contents(path, &written, NULL, NULL));
    unlink(path);
    assert_true(strcmp(written, expected->str) == 0);
}

TEST(the_first_failure_is_kept)
{
    g_autoptr(Sink) sink = sink_new(open("/dev/full", O_WRONLY), "the file", FALSE);
    for (int i = 0; i < 1000000; i++)
        sink_integer(sink, i);
    assert_non_null(sink->failure);
    g_autoptr(GError) error = NULL;
    assert_false(sink_finish(sink, &error));
    assert_string_equal(error->message, "cannot write the file: No space left on device");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_and_long_texts_arrive_as_printf_writes_them),
        cmocka_unit_test(the_first_failure_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
