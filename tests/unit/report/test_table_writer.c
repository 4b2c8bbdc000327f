/* Each test gives the same rows to weft's writer and to SQLite's, and holds the two files equal. */
#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/containers/array.h"
#include "report/descriptor_vfs.h"
#include "report/write/writer.h"
#include "unit/unit.h"

#define KEY "INTEGER NOT NULL PRIMARY KEY"
#define SMALL_PAGES ((PageLayout){512, 1 << 30})

enum {
    MAX_TEXT = 40000,
};

static char letters[MAX_TEXT + 64];

typedef struct {
    int fd;
    char path[32];
    ReportWriter *writer;
    sqlite3 *peer;
    GPtrArray *tables;
} Files;

typedef struct {
    char *name;
    const char *const *types;
    guint width;
    TableWriter *rows;
    sqlite3_stmt *insert;
} Table;

static void files_open(Files *files, PageLayout layout)
{
    *files = (Files){.fd = memfd_create("report", 0), .tables = g_ptr_array_new()};
    g_snprintf(files->path, sizeof files->path, "/proc/self/fd/%d", files->fd);
    files->writer = report_writer_new_with_layout(files->path, layout, NULL);
    assert_int_equal(sqlite3_open(":memory:", &files->peer), SQLITE_OK);
    assert_int_equal(sqlite3_exec(files->peer, "BEGIN", NULL, NULL, NULL), SQLITE_OK);
}

static void files_close(Files *files)
{
    for (guint i = 0; i < files->tables->len; i++) {
        g_autofree Table *table = files->tables->pdata[i];
        g_free(table->name);
        sqlite3_finalize(table->insert);
    }
    g_ptr_array_unref(files->tables);
    sqlite3_close(files->peer);
    report_writer_free(files->writer);
    close(files->fd);
}

static gboolean holds_blobs(const Table *table, guint column)
{
    return g_str_equal(table->types[column], "BLOB");
}

static Table *add_table(Files *files, const char *const *types, guint width)
{
    Table *table = g_new(Table, 1);
    *table = (Table){g_strdup_printf("t%u", files->tables->len), types, width};
    g_ptr_array_add(files->tables, table);
    table->rows = report_writer_add_table(files->writer, table->name);
    g_autoptr(GString) create = g_string_new(NULL), insert = g_string_new(NULL);
    g_string_printf(create, "CREATE TABLE %s (", table->name);
    g_string_printf(insert, "INSERT OR IGNORE INTO %s VALUES (", table->name);
    for (guint i = 0; i < width; i++) {
        table_writer_add_column(table->rows, types[i], holds_blobs(table, i));
        g_string_append_printf(create, "c%u %s%c", i, types[i], i + 1 < width ? ',' : ')');
        g_string_append(insert, i + 1 < width ? "?," : "?)");
    }
    table_writer_define(table->rows, create->str);
    assert_int_equal(sqlite3_exec(files->peer, create->str, NULL, NULL, NULL), SQLITE_OK);
    assert_int_equal(sqlite3_prepare_v2(files->peer, insert->str, -1, &table->insert, NULL),
                     SQLITE_OK);
    return table;
}

static void add_to_peer(Table *table, const Value *row, guint count)
{
    sqlite3_clear_bindings(table->insert);
    for (int i = 0; i < (int)count; i++) {
        if (row[i].type == VALUE_INT)
            sqlite3_bind_int64(table->insert, i + 1, row[i].integer);
        else if (row[i].type == VALUE_REAL)
            sqlite3_bind_double(table->insert, i + 1, row[i].real);
        else if (row[i].type == VALUE_TEXT && holds_blobs(table, i))
            sqlite3_bind_blob(table->insert, i + 1, row[i].text, (int)row[i].length, NULL);
        else if (row[i].type == VALUE_TEXT)
            sqlite3_bind_text(table->insert, i + 1, row[i].text, (int)row[i].length, NULL);
    }
    assert_int_equal(sqlite3_step(table->insert), SQLITE_DONE);
    sqlite3_reset(table->insert);
}

static void add_row(Table *table, const Value *row, guint count)
{
    table_writer_add(table->rows, row, count);
    add_to_peer(table, row, count);
}

static sqlite3_stmt *prepare(sqlite3 *db, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db, sql, -1, &statement, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(db));
    return statement;
}

static gboolean columns_are_equal(sqlite3_stmt *ours, sqlite3_stmt *theirs, int i)
{
    int type = sqlite3_column_type(ours, i);
    if (type != sqlite3_column_type(theirs, i))
        return FALSE;
    if (type == SQLITE_FLOAT)
        return sqlite3_column_double(ours, i) == sqlite3_column_double(theirs, i);
    if (type == SQLITE_INTEGER || type == SQLITE_NULL)
        return sqlite3_column_int64(ours, i) == sqlite3_column_int64(theirs, i);
    const void *left = sqlite3_column_blob(ours, i), *right = sqlite3_column_blob(theirs, i);
    int size = sqlite3_column_bytes(ours, i);
    return size == sqlite3_column_bytes(theirs, i) && (!size || memcmp(left, right, size) == 0);
}

static void assert_tables_equal(sqlite3 *db, sqlite3 *peer, const char *name)
{
    g_autofree char *all = g_strdup_printf("SELECT rowid, * FROM %s", name);
    g_autoptr(sqlite3_stmt) ours = prepare(db, all), theirs = prepare(peer, all);
    for (int row = 0; sqlite3_step(theirs) == SQLITE_ROW; row++) {
        assert_int_equal(sqlite3_step(ours), SQLITE_ROW);
        for (int i = 0; i < sqlite3_column_count(theirs); i++) {
            if (!columns_are_equal(ours, theirs, i))
                fail_msg("%s, row %d, column %d: %.40s, not %.40s", name, row, i,
                         sqlite3_column_text(ours, i), sqlite3_column_text(theirs, i));
        }
    }
    assert_int_equal(sqlite3_step(ours), SQLITE_DONE);
}

static void finish_and_compare(Files *files)
{
    g_autoptr(GError) error = NULL;
    if (!report_writer_finish(files->writer, &error))
        fail_msg("%s", error->message);
    g_autoptr(sqlite3) db = NULL;
    assert_int_equal(connect_for_reading(files->fd, -1, &db), SQLITE_OK);
    g_autoptr(sqlite3_stmt) check = prepare(db, "PRAGMA integrity_check");
    assert_int_equal(sqlite3_step(check), SQLITE_ROW);
    assert_string_equal(sqlite3_column_text(check, 0), "ok");
    for (guint i = 0; i < files->tables->len; i++)
        assert_tables_equal(db, files->peer, ((Table *)files->tables->pdata[i])->name);
}

static Value text_of_length(guint32 length, guint32 shift)
{
    return (Value){VALUE_TEXT, length, .text = letters + shift % 64};
}

/* Most lie where the encoding changes: beside a power of two. */
static gint64 random_integer(GRand *random)
{
    guint64 value = ((guint64)1 << g_rand_int_range(random, 0, 64)) + g_rand_int(random) % 5 - 2;
    value ^= g_rand_int(random) % 4 ? 0 : g_rand_int(random);
    return (gint64)(g_rand_boolean(random) ? value : -value);
}

static Value random_value(GRand *random, ValueType type)
{
    static const double reals[] = {0,      -0.0,    1,     0.5,      -3, 1e15,
                                   0x1p63, -0x1p63, 1e300, INFINITY, NAN};
    static const char *const texts[] = {"", "7", " -12 ", "1e3", ".5", "0x1f", "1 a", "nan", "{}"};
    static const guint32 longest[] = {20, 20, 20, 70, 70, 300, 3000};
    guint32 pick = g_rand_int(random);
    if (type == VALUE_INT)
        return value_int(random_integer(random));
    if (type == VALUE_REAL)
        return value_real(pick % 2 ? reals[pick / 2 % G_N_ELEMENTS(reals)] : pick / 7.0);
    if (type == VALUE_NULL)
        return (Value){0};
    if (pick % 8 == 0)
        return value_text(texts[pick / 8 % G_N_ELEMENTS(texts)]);
    return text_of_length(g_rand_int(random) % longest[pick / 8 % G_N_ELEMENTS(longest)], pick);
}

/* Keys mostly rise, but may be missing, taken or early. Other values are mostly of their type. */
static void add_random_row(Table *table, GRand *random, gint64 *last_key)
{
    Value row[TABLE_MAX_COLUMNS];
    guint count = g_rand_int(random) % 4 ? table->width : g_rand_int(random) % (table->width + 1);
    for (guint i = 0; i < count; i++) {
        ValueType type = g_rand_int(random) % 4 == 0    ? VALUE_NULL
                         : g_rand_int(random) % 40 == 0 ? g_rand_int(random) % 4
                         : *table->types[i] == 'I'      ? VALUE_INT
                         : *table->types[i] == 'R'      ? VALUE_REAL
                                                        : VALUE_TEXT;
        row[i] = random_value(random, type);
    }
    if (count && g_str_equal(table->types[0], KEY) && row[0].type != VALUE_NULL)
        row[0] = value_int(*last_key += g_rand_int_range(random, -3, 12));
    add_row(table, row, count);
}

TEST(random_rows_of_random_tables_are_stored_as_sqlite_stores_them)
{
    static const char *const kinds[] = {"INTEGER", "INTEGER", "INTEGER", "TEXT",
                                        "REAL",    "BLOB",    "ANY_BLOB"};
    static const guint widths[] = {1, 2, 4, 9, 24, 25, 130};
    enum {
        TABLES = G_N_ELEMENTS(widths)
    };
    for (guint32 seed = 0; seed < 21; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Files files;
        files_open(&files, (PageLayout){512 << seed % 7, 1 << 30});
        const char *types[TABLES][TABLE_MAX_COLUMNS];
        gint64 last_keys[TABLES];
        for (guint i = 0; i < TABLES; i++) {
            for (guint column = 0; column < widths[i]; column++)
                types[i][column] = kinds[g_rand_int(random) % G_N_ELEMENTS(kinds)];
            types[i][0] = g_rand_boolean(random) ? KEY : types[i][0];
            last_keys[i] = random_integer(random) / 2;
            add_random_row(add_table(&files, types[i], widths[i]), random, &last_keys[i]);
        }
        for (int turn = 0; turn < 1500; turn++) {
            guint i = g_rand_int(random) % (turn % 8 ? TABLES - 2 : TABLES);
            add_random_row(files.tables->pdata[i], random, &last_keys[i]);
        }
        finish_and_compare(&files);
        files_close(&files);
    }
}

TEST(spans_of_one_shape_are_the_rows_that_they_stand_for)
{
    static const char *const types[] = {"INTEGER", "INTEGER", "TEXT", "INTEGER", "TEXT", "REAL"};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    Files files;
    files_open(&files, SMALL_PAGES);
    Table *table = add_table(&files, types, G_N_ELEMENTS(types));
    guint shaped = 0;
    for (guint32 turn = 0; turn < 3000; turn++) {
        Value row[] = {random_value(random, VALUE_INT),
                       random_value(random, VALUE_INT),
                       text_of_length(turn % 60, turn),
                       random_value(random, turn % 2 ? VALUE_INT : VALUE_NULL),
                       text_of_length(g_rand_int(random) % 60, turn),
                       random_value(random, g_rand_int(random) % 4)};
        guint count = g_rand_int_range(random, 1, G_N_ELEMENTS(row) + 1);
        add_row(table, row, count);
        SpanShape shape;
        if (!table_writer_shape_span(table->rows, row, count, &shape))
            continue;
        shaped++;
        for (int i = 0; i < 8; i++) {
            row[i % 2] = random_value(random, VALUE_INT);
            table_writer_add_span(table->rows, &shape, row[0].integer, row[1].integer);
            add_to_peer(table, row, count);
        }
    }
    assert_true(shaped > 1500);
    finish_and_compare(&files);
    files_close(&files);
}

static const char *const key_and_text[] = {KEY, "TEXT"};

TEST(records_of_every_size_overflow_where_sqlite_expects)
{
    Files files;
    files_open(&files, SMALL_PAGES);
    Table *table = add_table(&files, key_and_text, 2);
    for (guint32 length = 0; length < 4 * 512; length++)
        add_row(table, (Value[]){{0}, text_of_length(length, length)}, 2);
    finish_and_compare(&files);
    files_close(&files);

    /* The whole is large enough for the thread that writes. */
    files_open(&files, REPORT_PAGE_LAYOUT);
    table = add_table(&files, key_and_text, 2);
    for (guint32 pages = 1; pages * 8192 < MAX_TEXT; pages++) {
        for (guint32 length = pages * 8192 - 70; length < pages * 8192 + 10; length++)
            add_row(table, (Value[]){{0}, text_of_length(length, length)}, 2);
    }
    finish_and_compare(&files);
    files_close(&files);
}

/* With a row for each leaf and the longest keys, a parent holds 34 pages. */
static void add_leaves(Files *files, gint64 first_key, guint count)
{
    Table *table = add_table(files, key_and_text, 2);
    for (guint i = 0; i < count; i++)
        add_row(table, (Value[]){value_int(first_key + i), text_of_length(250, i)}, 2);
}

TEST(a_tree_is_sound_whatever_is_left_over_at_each_level)
{
    Files files;
    files_open(&files, SMALL_PAGES);
    for (guint count = 1; count < 150; count++)
        add_leaves(&files, count % 3 ? G_MININT64 : 1, count);
    for (guint count = 34 * 34 - 2; count <= 34 * 34 + 3; count++)
        add_leaves(&files, G_MININT64, count);
    add_leaves(&files, G_MININT64, 35 * 34 + 1);
    add_leaves(&files, G_MAXINT64 - 34 * 34 * 34, 34 * 34 * 34 + 1);
    finish_and_compare(&files);
    files_close(&files);
}

/* SQLite lets tests move its lock byte, so this needs no file of a gigabyte. */
TEST(the_page_of_the_lock_byte_is_left_out_wherever_it_falls)
{
    int usual = sqlite3_test_control(SQLITE_TESTCTRL_PENDING_BYTE, 0);
    assert_int_equal(usual, REPORT_PAGE_LAYOUT.lock_byte);
    guint32 last_page = G_MAXUINT32;
    for (guint32 page = 2; page <= last_page + 1; page++) {
        sqlite3_test_control(SQLITE_TESTCTRL_PENDING_BYTE, page * 1024);
        Files files;
        files_open(&files, (PageLayout){1024, page * 1024});
        Table *table = add_table(&files, key_and_text, 2);
        for (guint32 i = 0; i < 12; i++)
            add_row(table, (Value[]){{0}, text_of_length(i % 4 ? 400 : 3000, i)}, 2);
        finish_and_compare(&files);
        last_page = lseek(files.fd, 0, SEEK_END) / 1024;
        files_close(&files);
    }
    sqlite3_test_control(SQLITE_TESTCTRL_PENDING_BYTE, usual);
}

/* Returns the size of the file, or 0 if the writer has said that there was no room. */
static off_t write_within(rlim_t room, guint rows)
{
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    Files files;
    files_open(&files, REPORT_PAGE_LAYOUT);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){MIN(room, usual.rlim_max), usual.rlim_max});
    /* The last is put aside, so that SQLite too must make the file grow. */
    for (guint i = 1; i <= rows; i++)
        REPORT_ADD(files.writer, WEFT_MODULES, value_int(i % rows), text_of_length(30000, i));
    g_autoptr(GError) error = NULL;
    gboolean is_written = report_writer_finish(files.writer, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    off_t size = is_written ? lseek(files.fd, 0, SEEK_END) : 0;
    if (!is_written)
        assert_string_equal(error->message, "cannot write the report: File too large");
    files_close(&files);
    return size;
}

TEST(a_disk_that_fills_at_any_point_fails_the_report)
{
    signal(SIGXFSZ, SIG_IGN);
    for (guint rows = 10; rows < 400; rows += 200) {
        off_t size = write_within(RLIM_INFINITY, rows);
        assert_true(size > rows * 30000L);
        assert_int_equal(write_within(size, rows), size);
        for (off_t lacking = 1; lacking <= size; lacking = 3 * lacking + 5000)
            assert_int_equal(write_within(size - lacking, rows), 0);
        assert_int_equal(write_within(0, rows), 0);
    }
}

int main(void)
{
    for (size_t i = 0; i < sizeof letters; i++)
        letters[i] = (char)('a' + (i * i / 7 + i / 509) % 26);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_rows_of_random_tables_are_stored_as_sqlite_stores_them),
        cmocka_unit_test(spans_of_one_shape_are_the_rows_that_they_stand_for),
        cmocka_unit_test(records_of_every_size_overflow_where_sqlite_expects),
        cmocka_unit_test(a_tree_is_sound_whatever_is_left_over_at_each_level),
        cmocka_unit_test(the_page_of_the_lock_byte_is_left_out_wherever_it_falls),
        cmocka_unit_test(a_disk_that_fills_at_any_point_fails_the_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
