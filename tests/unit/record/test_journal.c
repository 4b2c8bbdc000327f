#include <sqlite3.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/containers/array.h"
#include "record/build/builder.h"
#include "record/journal/journal.h"
#include "record/journal/nvtx_code.h"
#include "unit/unit.h"

enum {
    CHUNKS = 6,
};

static gint64 any_number(GRand *random)
{
    return (gint64)((guint64)g_rand_int(random) << 32 | g_rand_int(random)) >>
           g_rand_int_range(random, 0, 64);
}

TEST(records_come_back_as_they_were_written)
{
    int fd = memfd_create("journal", 0);
    g_autoptr(Journal) journal = journal_new(fd);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 2000; i++) {
        gint64 thread = any_number(random), start = any_number(random);
        JOURNAL_ADD_BYTES(journal, Overhead, "tail\0text", i % 10, thread, start, i % 2);
        if (i % 300 == 0 || i == 1999)
            journal_flush(journal);
    }

    g_rand_set_seed(random, 1);
    JournalReader reader;
    JournalRecord record;
    journal_reader_init(&reader, fd);
    for (int i = 0; i < 2000; i++) {
        assert_true(journal_reader_next(&reader, journal_written(journal), &record));
        assert_int_equal(record.kind, JOURNAL_Overhead);
        assert_int_equal(record.Overhead.thread, any_number(random));
        assert_int_equal(record.Overhead.start, any_number(random));
        assert_int_equal(record.Overhead.duration, i % 2);
        assert_int_equal(cursor_left(&record.tail), i % 10);
        assert_memory_equal(record.tail.at, "tail\0text", i % 10);
    }
    assert_false(journal_reader_next(&reader, journal_written(journal), &record));
    journal_reader_deinit(&reader);
    close(fd);
}

TEST(nvtx_events_come_back_as_they_were_coded)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (int i = 0; i < 5000; i++) {
        NvtxEvent event = {any_number(random) / 2, any_number(random), any_number(random), TRUE};
        event.details = (NvtxDetails){i % NVTX_OPERATION_COUNT, 1 + i % 6, 1, i % 2};
        event.details.domain = any_number(random);
        event.details.category = any_number(random);
        event.details.color = any_number(random);
        event.details.payload = any_number(random);
        event.details.id = any_number(random);
        gint64 previous = any_number(random) / 2;
        guint8 bytes[NVTX_MAX_EVENT_BYTES];
        Cursor in = cursor_over(bytes, put_nvtx_event(bytes, &event, previous) - bytes);
        guint8 tag = cursor_u8(&in);
        NvtxEvent back = take_nvtx_event(&in, tag, previous);
        assert_true(!in.failed && !cursor_left(&in));
        assert_true(back.time == event.time && back.level == event.level &&
                    back.slot == event.slot);
        assert_memory_equal(&back.details, &event.details, sizeof back.details);
    }
}

/* Builds a report from the first `size` bytes, and returns how many calls it has. */
static int calls_recovered(int fd, guint64 size, gboolean *partial)
{
    g_autofree char *path = NULL;
    close(g_file_open_tmp("weft-cut-XXXXXX", &path, NULL));
    g_autoptr(Builder) builder = builder_new(path, NULL);
    JournalReader reader;
    JournalRecord record;
    for (journal_reader_init(&reader, fd); journal_reader_next(&reader, size, &record);)
        assert_true(builder_add(builder, &record));
    assert_true(journal_reader_is_at_cut(&reader, size));
    journal_reader_deinit(&reader);
    g_autoptr(GPtrArray) findings = g_ptr_array_new_with_free_func(g_free);
    assert_true(builder_finish(builder, findings, NULL));
    *partial = findings->len == 1 && strstr(findings->pdata[0], "partial");

    sqlite3 *db;
    sqlite3_stmt *count = NULL;
    assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
    sqlite3_prepare_v2(db, "SELECT count(*) FROM OSRT_API", -1, &count, NULL);
    int calls = count && sqlite3_step(count) == SQLITE_ROW ? sqlite3_column_int(count, 0) : 0;
    sqlite3_finalize(count);
    sqlite3_close(db);
    unlink(path);
    return calls;
}

TEST(a_journal_cut_at_any_byte_gives_every_whole_chunk)
{
    int fd = memfd_create("journal", 0);
    g_autoptr(Journal) journal = journal_new(fd);
    JOURNAL_ADD(journal, WindowOpen, 0);
    JOURNAL_ADD_TEXT(journal, Name, "read", 1);
    guint64 chunk_ends[CHUNKS];
    for (int i = 0; i < CHUNKS; i++) {
        JOURNAL_ADD(journal, Call, journal_thread(7, 7), 1000 * i, 500, 1);
        if (i == CHUNKS - 1)
            JOURNAL_ADD(journal, End, 1000 * CHUNKS);
        journal_flush(journal);
        chunk_ends[i] = journal_written(journal);
    }
    for (int whole = CHUNKS, size = (int)chunk_ends[CHUNKS - 1]; size >= 0; size--) {
        assert_int_equal(ftruncate(fd, size), 0);
        whole -= whole && (guint64)size < chunk_ends[whole - 1];
        gboolean partial;
        assert_true(journal_check_header(fd, "cut", NULL));
        assert_int_equal(calls_recovered(fd, size, &partial), whole);
        assert_int_equal(partial, whole < CHUNKS);
    }
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_come_back_as_they_were_written),
        cmocka_unit_test(nvtx_events_come_back_as_they_were_coded),
        cmocka_unit_test(a_journal_cut_at_any_byte_gives_every_whole_chunk),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
