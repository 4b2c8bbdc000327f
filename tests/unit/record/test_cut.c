/* A cut of a real journal must give what plain SQL leaves of its whole report. */
#include <fcntl.h>
#include <sqlite3.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/build/builder.h"
#include "record/cut/cut.h"
#include "unit/unit.h"

#define STACK_OF(table, id) \
    "(SELECT group_concat(value) FROM (SELECT value FROM " table " c JOIN StringIds s " \
    "ON s.id = symbol WHERE c.id = " id " ORDER BY stackDepth))"

/* Each lists what lasts until the time ?1, with times that count from there. */
static const char *const queries[] = {
    "SELECT max(start - ?1, 0), end - ?1, text, globalTid FROM NVTX_EVENTS n WHERE ?1 <= "
    "coalesce(end, (SELECT end FROM WEFT_THREADS WHERE globalTid = n.globalTid)) ORDER BY 1, 2, 3, "
    "4",
    "SELECT max(start - ?1, 0), end - ?1, globalTid, eventClass, " STACK_OF(
        "OSRT_CALLCHAINS", "callchainId") " FROM OSRT_API WHERE end >= ?1 ORDER BY 1, 2, 3",
    "SELECT start - ?1, globalTid, " STACK_OF(
        "SAMPLING_CALLCHAINS", "e.id") " FROM COMPOSITE_EVENTS e WHERE start >= ?1 ORDER BY 1, 2",
    "SELECT start - ?1, globalTid, isSchedIn FROM SCHED_EVENTS WHERE start > ?1 ORDER BY 1, 2",
    "SELECT max(start - ?1, 0), end - ?1, globalTid, value FROM WEFT_THREADS JOIN ThreadNames "
    "USING (globalTid) JOIN StringIds ON id = nameId WHERE end > ?1 ORDER BY 3",
};

static int cut(int fd, gint64 from, gboolean goes_on)
{
    int copy_fd = memfd_create("copy", 0);
    g_autoptr(Journal) copy = journal_new(copy_fd);
    journal_cut(&(CutRequest){fd, lseek(fd, 0, SEEK_END), .from = from, goes_on}, copy);
    return copy_fd;
}

static sqlite3 *build(int fd, gint64 *origin)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    Builder *builder = builder_new(path, NULL);
    JournalReader reader;
    JournalRecord record;
    for (journal_reader_init(&reader, fd);
         journal_reader_next(&reader, lseek(fd, 0, SEEK_END), &record);) {
        *origin = record.kind == JOURNAL_WindowOpen ? record.WindowOpen.time : *origin;
        assert_true(builder_add(builder, &record));
    }
    journal_reader_deinit(&reader);
    assert_true(builder_finish(builder, NULL, NULL));
    builder_free(builder);
    g_autofree char *uri = g_strconcat("file:", path, "?immutable=1", NULL);
    sqlite3 *db;
    assert_int_equal(sqlite3_open_v2(uri, &db, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL),
                     SQLITE_OK);
    unlink(path);
    return db;
}

/* A table without rows is not made, and gives no text. */
static char *text_of(sqlite3 *db, const char *query, gint64 time)
{
    GString *text = g_string_new(NULL);
    sqlite3_stmt *rows = NULL;
    sqlite3_prepare_v2(db, query, -1, &rows, NULL);
    for (sqlite3_bind_int64(rows, 1, time); rows && sqlite3_step(rows) == SQLITE_ROW;) {
        for (int i = 0; i < sqlite3_column_count(rows); i++)
            g_string_append_printf(text, "%s|", (const char *)sqlite3_column_text(rows, i) ?: "");
    }
    sqlite3_finalize(rows);
    return g_string_free(text, FALSE);
}

TEST(a_cut_of_a_cut_keeps_exactly_what_lasts_until_its_time)
{
    int fd = open("data/version-1.weft-journal", O_RDONLY | O_CLOEXEC);
    gint64 origin = 0, new_origin = 0;
    sqlite3 *whole = build(fd, &origin);
    g_autofree char *duration = text_of(whole, "SELECT duration FROM ANALYSIS_DETAILS", 0);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20; round++) {
        gint64 time =
            round ? g_rand_int_range(random, 1, (gint32)g_ascii_strtoll(duration, NULL, 10)) : 0;
        int first = cut(fd, origin + time / 2, TRUE), second = cut(first, origin + time, FALSE);
        sqlite3 *part = build(second, &new_origin);
        assert_int_equal(new_origin, origin + time);
        for (size_t i = 0; i < G_N_ELEMENTS(queries); i++) {
            g_autofree char *expected = text_of(whole, queries[i], time);
            g_autofree char *found = text_of(part, queries[i], 0);
            assert_true(time || *expected);
            assert_string_equal(found, expected);
        }
        sqlite3_close(part);
        close(second);
        close(first);
    }
    sqlite3_close(whole);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_of_a_cut_keeps_exactly_what_lasts_until_its_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
