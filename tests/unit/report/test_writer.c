#include <sqlite3.h>
#include <unistd.h>

#include "report/writer.h"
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

TEST(columns_that_appear_in_a_later_batch_are_kept)
{
    g_autofree char *path = new_path();
    g_autoptr(ReportWriter) writer = report_writer_new(path, NULL);
    for (int i = 0; i < 1000; i++) {
        g_autofree char *text = i % 2 ? g_strdup_printf("it's %d", i) : NULL;
        REPORT_ADD(writer, NVTX_EVENTS, .start = sql_int(i), .eventType = sql_int(34),
                   .text = sql_text(text), .color = sql_int_if(i >= 900, i),
                   .int32Value = sql_int_if(i == 600, i));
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

TEST(a_refused_row_fails_the_report)
{
    g_autofree char *path = new_path();
    g_autoptr(ReportWriter) writer = report_writer_new(path, NULL);
    REPORT_ADD(writer, NVTX_EVENTS, .start = sql_int(1));
    g_autoptr(GError) error = NULL;
    assert_false(report_writer_finish(writer, &error));
    assert_non_null(strstr(error->message, "NVTX_EVENTS.eventType"));
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(columns_that_appear_in_a_later_batch_are_kept),
        cmocka_unit_test(a_refused_row_fails_the_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
