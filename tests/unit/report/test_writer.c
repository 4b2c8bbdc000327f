#include <errno.h>
#include <sqlite3.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/output_file.h"
#include "report/write/writer.h"
#include "unit/unit.h"

static char *new_path(void)
{
    char *path = NULL;
    close(g_file_open_tmp("weft-writer-XXXXXX", &path, NULL));
    return path;
}

static gint64 query(const char *path, const char *sql)
{
    sqlite3 *db;
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_step(statement), SQLITE_ROW);
    gint64 value = sqlite3_column_int64(statement, 0);
    sqlite3_finalize(statement);
    sqlite3_close(db);
    return value;
}

TEST(columns_that_only_some_rows_fill_are_kept)
{
    g_autofree char *path = new_path();
    g_autoptr(ReportWriter) writer = report_writer_new(path, NULL);
    for (int i = 0; i < 1000; i++) {
        g_autofree char *text = i % 2 ? g_strdup_printf("it's %d", i) : NULL;
        REPORT_ADD(writer, NVTX_EVENTS, .start = value_int(i), .eventType = value_int(34),
                   .text = value_text(text), .color = value_int_if(i >= 900, i),
                   .int32Value = value_int_if(i == 600, i));
    }
    assert_true(report_writer_finish(writer, NULL));

    assert_int_equal(query(path, "SELECT sum(start) FROM NVTX_EVENTS"), 499500);
    assert_int_equal(query(path, "SELECT sum(color = start) FROM NVTX_EVENTS"), 100);
    assert_int_equal(query(path, "SELECT sum(int32Value) + count(binaryData) FROM NVTX_EVENTS"),
                     600);
    assert_int_equal(query(path, "SELECT count(color) FROM NVTX_EVENTS"), 100);
    assert_int_equal(query(path, "SELECT sum(text = 'it''s ' || start) FROM NVTX_EVENTS"), 500);
    assert_int_equal(query(path, "SELECT sum(name = 'OSRT_API') FROM sqlite_master"), 0);
    unlink(path);
}

static gboolean is_over_quota;

/* As on NFS, where a write goes to a cache and its failure comes later. */
int close(int fd)
{
    int status = (int)syscall(SYS_close, fd);
    errno = is_over_quota ? EDQUOT : errno;
    return is_over_quota ? -1 : status;
}

TEST(a_failure_that_shows_only_on_closing_fails_the_report)
{
    g_autofree char *path = new_path();
    g_autoptr(ReportWriter) writer = report_writer_new(path, NULL);
    g_autoptr(GError) error = NULL;
    is_over_quota = TRUE;
    gboolean is_written = report_writer_finish(writer, &error);
    is_over_quota = FALSE;
    assert_false(is_written);
    assert_non_null(strstr(error->message, "quota"));
    unlink(path);
}

TEST(of_two_outputs_with_one_name_the_later_does_not_replace_the_earlier)
{
    g_autofree char *path = new_path(), *content = NULL;
    unlink(path);
    g_autoptr(OutputFile) file = output_file_new(path, FALSE, NULL);
    assert_true(g_file_set_contents_full(path, "first", -1, 0, 0600, NULL));
    assert_false(output_file_commit(file, NULL));
    assert_true(g_file_get_contents(path, &content, NULL, NULL));
    assert_string_equal(content, "first");
    unlink(path);
}

TEST(a_refused_row_fails_the_report)
{
    g_autofree char *path = new_path();
    g_autoptr(ReportWriter) writer = report_writer_new(path, NULL);
    REPORT_ADD(writer, NVTX_EVENTS, .start = value_int(1));
    g_autoptr(GError) error = NULL;
    assert_false(report_writer_finish(writer, &error));
    assert_non_null(strstr(error->message, "NVTX_EVENTS.eventType"));
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_that_only_some_rows_fill_are_kept),
        cmocka_unit_test(a_failure_that_shows_only_on_closing_fails_the_report),
        cmocka_unit_test(of_two_outputs_with_one_name_the_later_does_not_replace_the_earlier),
        cmocka_unit_test(a_refused_row_fails_the_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
