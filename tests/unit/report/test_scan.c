/* The page decoder must give what SQLite gives, on every shape of table. */
#include <stdio.h>
#include <unistd.h>

#include "report/read/scan.h"
#include "unit/unit.h"

#define ALL_COLUMNS "rowid, a, b, c, d, e, late, missing"

static void execute(sqlite3 *db, const char *sql)
{
    if (sqlite3_exec(db, sql, NULL, NULL, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(db));
}

static sqlite3 *create(char **path, const char *settings)
{
    close(g_file_open_tmp("weft-scan-XXXXXX", path, NULL));
    sqlite3 *db;
    assert_int_equal(sqlite3_open(*path, &db), SQLITE_OK);
    execute(db, settings);
    execute(db, "PRAGMA synchronous = OFF; CREATE TABLE StringIds (id, value)");
    return db;
}

static Report *finish(sqlite3 *db, const char *path)
{
    sqlite3_close(db);
    Report *report = report_open(path, NULL);
    assert_non_null(report);
    return report;
}

static gint64 random_integer(GRand *random)
{
    guint64 bits = (guint64)g_rand_int(random) << 32 | g_rand_int(random);
    return (gint64)bits >> g_rand_int_range(random, 0, 64);
}

static void bind_random(sqlite3_stmt *insert, int index, GRand *random, int longest)
{
    int kind = g_rand_int_range(random, 0, 20);
    int length = g_rand_int_range(random, 0, kind == 0 ? longest : 90);
    g_autofree char *bytes = g_malloc(length + 1);
    for (int i = 0; i < length && kind < 4; i++)
        bytes[i] = (char)(i * 31 + length);
    if (kind < 3)
        sqlite3_bind_text(insert, index, bytes, length, SQLITE_TRANSIENT);
    else if (kind == 3)
        sqlite3_bind_blob(insert, index, bytes, length, SQLITE_TRANSIENT);
    else if (kind < 6)
        sqlite3_bind_null(insert, index);
    else if (kind < 8)
        sqlite3_bind_double(insert, index, (double)random_integer(random) * 3.5);
    else
        sqlite3_bind_int64(insert, index, random_integer(random));
}

static void insert_random_rows(sqlite3 *db, GRand *random, int count, int longest)
{
    sqlite3_stmt *insert;
    assert_int_equal(
        sqlite3_prepare_v2(db, "INSERT OR REPLACE INTO t (a, b, c, d, e) VALUES (?,?,?,?,?)", -1,
                           &insert, NULL),
        SQLITE_OK);
    execute(db, "BEGIN");
    while (count--) {
        for (int i = 1; i <= 5; i++)
            bind_random(insert, i, random, longest);
        sqlite3_bind_int64(insert, 3, random_integer(random));
        assert_int_equal(sqlite3_step(insert), SQLITE_DONE);
        sqlite3_reset(insert);
    }
    execute(db, "COMMIT");
    sqlite3_finalize(insert);
}

static size_t assert_paths_agree(Report *report, const char *columns)
{
    g_autoptr(Scan) fast = scan_new(report, "t", columns);
    g_autoptr(Scan) plain = scan_new_through_sqlite(report, "t", columns);
    assert_true(scan_decodes_pages(fast));
    assert_false(scan_decodes_pages(plain));
    size_t count = 0;
    for (const ScanValue *expected; (expected = scan_next(plain)); count++) {
        const ScanValue *row = scan_next(fast);
        assert_non_null(row);
        for (size_t i = 0; i < scan_column_count(plain); i++) {
            assert_int_equal(row[i].type, expected[i].type);
            assert_int_equal(row[i].integer, expected[i].integer);
            assert_true(row[i].real == expected[i].real);
            assert_int_equal(row[i].length, expected[i].length);
            assert_int_equal(row[i].text != NULL, expected[i].text != NULL);
            if (expected[i].text)
                assert_memory_equal(row[i].text, expected[i].text, expected[i].length + 1);
        }
    }
    assert_null(scan_next(fast));
    assert_true(report_check(report, NULL));
    return count;
}

TEST(both_paths_agree_on_random_tables)
{
    static const char *const keys[] = {"INTEGER", "INTEGER PRIMARY KEY", "INT PRIMARY KEY",
                                       "INTEGER PRIMARY KEY DESC"};
    static const int page_sizes[] = {512, 1024, 4096, 65536};
    for (int seed = 0; seed < 16; seed++) {
        int page_size = page_sizes[seed / 4];
        g_autofree char *path = NULL;
        g_autofree char *settings = g_strdup_printf(
            "PRAGMA page_size = %d; PRAGMA auto_vacuum = %d", page_size, seed % 3 == 0);
        sqlite3 *db = create(&path, settings);
        g_autofree char *table = g_strdup_printf(
            "CREATE TABLE t (a, b REAL, c %s, d TEXT, e FLOATING POINT)", keys[seed % 4]);
        execute(db, table);
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        insert_random_rows(db, random, 1000, 3 * page_size);
        execute(db, "DELETE FROM t WHERE rowid % 7 = 0; ALTER TABLE t ADD late;"
                    "UPDATE t SET late = 5 WHERE rowid % 3 = 0; CREATE INDEX i ON t (e)");
        if (seed % 5 == 0) {
            sqlite3_file_control(db, "main", SQLITE_FCNTL_RESERVE_BYTES, &(int){24});
            execute(db, "VACUUM");
        }

        g_autoptr(Report) report = finish(db, path);
        assert_in_range(assert_paths_agree(report, ALL_COLUMNS), 500, 1000);
        assert_paths_agree(report, "E");
        assert_paths_agree(report, "missing|d, a, a");
        unlink(path);
    }
}

/* Rows like spans are decoded by remembered headers, which one real or long text would end. */
TEST(both_paths_agree_on_short_rows_of_integers_and_texts)
{
    g_autofree char *path = NULL;
    sqlite3 *db = create(&path, "");
    execute(db, "CREATE TABLE t (c INTEGER PRIMARY KEY, a, b, d);"
                "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n LIMIT 20000) "
                "INSERT OR IGNORE INTO t SELECT (i - 50) << i % 47, -i * i * i >> i % 43,"
                " iif(i % 5, substr(hex(zeroblob(20)) || i || hex(i * i), 1 + i % 71), NULL),"
                " iif(i % 3, i % 2, CAST(i AS TEXT)) FROM n");
    g_autoptr(Report) report = finish(db, path);
    assert_in_range(assert_paths_agree(report, "d, rowid, b, missing, a, c, b"), 19000, 20000);
    unlink(path);
}

/* As in a table of kernels. weft's writer, too, leaves NULLs off the end of a record. */
TEST(both_paths_agree_on_wide_rows_of_which_some_stop_early)
{
    g_autofree char *path = NULL;
    sqlite3 *db = create(&path, "");
    execute(db, "CREATE TABLE t (c0)");
    g_autoptr(GString) values = g_string_new("i");
    for (int column = 1; column < 42; column++) {
        g_string_append_printf(values, ", nullif((i / 9 %% 3 - 1) << %d, %d)", column % 5 * 9,
                               column % 2);
        g_autofree char *sql = g_strdup_printf(
            "ALTER TABLE t ADD c%d; WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n "
            "LIMIT 400) INSERT INTO t SELECT %s FROM n",
            column, values->str);
        execute(db, sql);
    }
    g_autoptr(Report) report = finish(db, path);
    static const char *const lists[] = {"rowid",        "c6, c0",   "c7, c1, c2", "c14, c3",
                                        "c15, c0, c11", "c38, c20", "c39, c38"};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        assert_int_equal(assert_paths_agree(report, lists[i]), 41 * 400);
    unlink(path);
}

TEST(every_length_of_text_survives_the_overflow_boundaries)
{
    g_autofree char *path = NULL;
    sqlite3 *db = create(&path, "PRAGMA page_size = 512");
    execute(db, "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n "
                "LIMIT 1600) SELECT printf('%.*c', i, 'x') || i AS a, i AS b FROM n");
    g_autoptr(Report) report = finish(db, path);
    assert_int_equal(assert_paths_agree(report, "a, b"), 1600);
    unlink(path);
}

TEST(unusual_tables_go_through_sqlite)
{
    static const struct {
        const char *settings, *table;
    } cases[] = {
        {"", "CREATE VIEW t AS SELECT 'é' AS a"},
        {"", "CREATE TABLE t (a PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES ('é')"},
        {"", "CREATE TABLE t (b); INSERT INTO t VALUES (1); ALTER TABLE t ADD a DEFAULT 'é'"},
        {"", "CREATE TABLE t (c AS (1), a); INSERT INTO t VALUES ('é')"},
        {"PRAGMA encoding = 'UTF-16'", "CREATE TABLE t (a); INSERT INTO t VALUES ('é')"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = NULL;
        sqlite3 *db = create(&path, cases[i].settings);
        execute(db, cases[i].table);
        g_autoptr(Report) report = finish(db, path);
        g_autoptr(Scan) scan = scan_new(report, "t", "a, rowid");
        assert_false(scan_decodes_pages(scan));
        const ScanValue *row = scan_next(scan);
        assert_string_equal(row[0].text, "é");
        assert_int_equal(row[1].integer, 1);
        assert_null(scan_next(scan));
        unlink(path);
    }
}

TEST(a_report_that_is_replaced_while_open_still_reads_the_same)
{
    g_autofree char *path = NULL, *other_path = NULL;
    sqlite3 *db = create(&path, ""), *other = create(&other_path, "");
    execute(db, "CREATE VIEW t AS SELECT 1 AS a");
    execute(other, "CREATE VIEW t AS SELECT 2 AS a");
    sqlite3_close(other);
    g_autoptr(Report) report = finish(db, path);
    assert_int_equal(rename(other_path, path), 0);
    g_autoptr(Scan) scan = scan_new(report, "t", "a");
    assert_int_equal(scan_next(scan)->integer, 1);
    unlink(path);
}

static void list_part(Scan *part, guint index, void *data)
{
    for (const ScanValue *row; (row = scan_next(part));)
        array_add(((GPtrArray *)data)->pdata[index], row->integer);
}

TEST(parallel_parts_are_consecutive_and_complete)
{
    g_autofree char *path = NULL;
    sqlite3 *db = create(&path, "");
    execute(db, "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n "
                "LIMIT 40000) SELECT i AS a, zeroblob(100) AS b FROM n");
    g_autoptr(Report) report = finish(db, path);
    g_autoptr(Scan) scan = scan_new(report, "t", "a");
    assert_int_equal(scan_part_count(scan), MIN(g_get_num_processors(), 4));
    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func((GDestroyNotify)array_unref);
    while (parts->len < scan_part_count(scan))
        g_ptr_array_add(parts, array_new(sizeof(gint64)));
    scan_in_parallel(scan, list_part, parts);

    gint64 expected = 0;
    for (guint i = 0; i < parts->len; i++) {
        const Array *part = parts->pdata[i];
        for (guint row = 0; row < part->len; row++)
            assert_int_equal(array_index(part, gint64, row), expected++);
    }
    assert_int_equal(expected, 40000);
    unlink(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_paths_agree_on_random_tables),
        cmocka_unit_test(both_paths_agree_on_short_rows_of_integers_and_texts),
        cmocka_unit_test(both_paths_agree_on_wide_rows_of_which_some_stop_early),
        cmocka_unit_test(every_length_of_text_survives_the_overflow_boundaries),
        cmocka_unit_test(unusual_tables_go_through_sqlite),
        cmocka_unit_test(a_report_that_is_replaced_while_open_still_reads_the_same),
        cmocka_unit_test(parallel_parts_are_consecutive_and_complete),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
