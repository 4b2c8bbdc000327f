#include <sqlite3.h>
#include <unistd.h>

#include "base/containers/array.h"
#include "record/build/builder.h"
#include "record/build/taken_keys.h"
#include "record/journal/rows.h"
#include "unit/unit.h"

enum {
    ORIGIN = 1000,
    ROW_COUNT = 3000,
};

typedef struct {
    Journal *journal;
    Rows *rows;
} Run;

static Run begin_run(void)
{
    Journal *journal = journal_new(-1);
    JOURNAL_ADD(journal, WindowOpen, ORIGIN);
    return (Run){journal, rows_new(journal)};
}

/* Builds the report, and returns what `query` gives as lines of values with '|' between. */
static char *end_run(Run run, const char *query)
{
    rows_flush(run.rows);
    journal_flush(run.journal);
    g_autofree char *path = NULL;
    close(g_file_open_tmp("weft-rows-XXXXXX", &path, NULL));
    g_autoptr(Builder) builder = builder_new(path, NULL);
    Cursor records = journal_unwritten(run.journal);
    for (JournalRecord record; journal_record_take(&records, &record);)
        assert_true(builder_add(builder, &record));
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);
    assert_true(builder_finish(builder, findings, NULL));
    rows_free(run.rows);
    journal_free(run.journal);

    sqlite3 *db;
    sqlite3_stmt *rows;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(db, query, -1, &rows, NULL), SQLITE_OK);
    GString *text = g_string_new(NULL);
    while (sqlite3_step(rows) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(rows); i++)
            g_string_append_printf(text, "%s%c", (const char *)sqlite3_column_text(rows, i) ?: "-",
                                   i + 1 < sqlite3_column_count(rows) ? '|' : '\n');
    }
    sqlite3_finalize(rows);
    sqlite3_close(db);
    unlink(path);
    return g_string_free(text, FALSE);
}

TEST(rows_come_back_as_they_were_written)
{
    Run run = begin_run();
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    g_autoptr(GString) expected = g_string_new(NULL);
    for (int i = 0; i < ROW_COUNT; i++) {
        gint64 number = (gint64)((guint64)g_rand_int(random) << 32) >> g_rand_int(random) % 64;
        gboolean has_number = g_rand_boolean(random);
        g_autofree char *text =
            i % 3 ? g_strnfill(g_rand_int(random) % (i % 500 ? 9 : 9000), 't') : NULL;
        const char *name = i % 7 ? "usual" : "rare";
        ROWS_ADD(run.rows, NVTX_EVENTS, .start = row_time(ORIGIN + i / 2), .text = row_text(text),
                 .textId = rows_string(run.rows, name), .doubleValue = row_real(i % 4 + 0.5),
                 .int64Value = row_int_if(has_number, number));
        g_string_append_printf(expected, "%d|0|%s|%s|%d.5|", i / 2, text ?: "-", name, i % 4);
        g_string_append_printf(expected, has_number ? "%" G_GINT64_FORMAT "\n" : "-\n", number);
    }
    g_autofree char *found =
        end_run(run, "SELECT start, eventType, text, value, doubleValue, int64Value "
                     "FROM NVTX_EVENTS e JOIN StringIds ON id = textId ORDER BY e.rowid");
    assert_string_equal(found, expected->str);
}

TEST(a_key_that_is_taken_costs_only_its_row)
{
    Run run = begin_run();
    const char *const names[] = {"a", "b", "c", "d"};
    const RowValue keys[] = {row_int(5), row_int(5), {0}, row_int(6)};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        ROWS_ADD(run.rows, GENERIC_EVENT_SOURCES, .sourceId = keys[i], .data = row_text(names[i]));
    g_autofree char *found = end_run(run, "SELECT sourceId, data FROM GENERIC_EVENT_SOURCES");
    assert_string_equal(found, "5|a\n6|c\n");
}

TEST(taken_keys_agree_with_a_plain_set_and_need_one_run_when_dense)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    TakenKeys keys = {0};
    gboolean taken[ROW_COUNT] = {0};
    gint64 highest = -1;
    for (int i = 0; i < 30 * ROW_COUNT; i++) {
        gint64 key = g_rand_int_range(random, 0, MIN(i / 2 + 9, ROW_COUNT));
        assert_int_equal(taken_keys_add(&keys, key), !taken[key]);
        taken[key] = TRUE;
        highest = MAX(highest, key);
        assert_int_equal(taken_keys_highest(&keys), highest);
    }
    for (gint64 key = 0; key < ROW_COUNT; key++)
        assert_int_equal(taken_keys_add(&keys, key), !taken[key]);
    assert_int_equal(g_tree_nnodes(keys.runs), 1);
    taken_keys_clear(&keys);
}

TEST(a_repeated_row_differs_only_in_its_times)
{
    Run run = begin_run();
    g_autoptr(GString) expected = g_string_new(NULL);
    int repeated = 0;
    for (int i = 0; i < ROW_COUNT; i++) {
        gint64 start = i * 37 % 1000, end = start + i;
        if (i % 900 && rows_repeat(run.rows, TABLE_CUBLAS_EVENTS, ORIGIN + start, ORIGIN + end))
            repeated++;
        else
            ROWS_ADD(run.rows, CUBLAS_EVENTS, row_time(ORIGIN + start), row_time(ORIGIN + end),
                     .globalTid = row_int(i / 900));
        g_string_append_printf(expected, "%d|%d|%d\n", (int)start, (int)end, i / 900);
    }
    assert_in_range(repeated, ROW_COUNT - 20, ROW_COUNT - 5);
    g_autofree char *found = end_run(run, "SELECT start, end, globalTid FROM CUBLAS_EVENTS");
    assert_string_equal(found, expected->str);
}

TEST(columns_are_found_by_name_whatever_the_writers_schema_was)
{
    Run run = begin_run();
    static const char names[] = "PROCESSES\0gone\0pid";
    JOURNAL_ADD_BYTES(run.journal, RowLayout, names, sizeof names, 900);
    static const guint8 row[] = {3, ROW_INT, 2 * 11, ROW_INT, 2 * 22};
    JOURNAL_ADD_BYTES(run.journal, Rows, row, sizeof row, 900);
    g_autofree char *found = end_run(run, "SELECT globalPid, pid FROM PROCESSES");
    assert_string_equal(found, "-|22\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rows_come_back_as_they_were_written),
        cmocka_unit_test(a_key_that_is_taken_costs_only_its_row),
        cmocka_unit_test(taken_keys_agree_with_a_plain_set_and_need_one_run_when_dense),
        cmocka_unit_test(a_repeated_row_differs_only_in_its_times),
        cmocka_unit_test(columns_are_found_by_name_whatever_the_writers_schema_was),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
