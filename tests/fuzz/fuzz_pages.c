/*
 * The input is a list of bytes to overwrite in a small sound database, three levels deep and with
 * overflow pages. Raw bytes would seldom get past the first page's header.
 */
#include <sqlite3.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/cursor.h"
#include "report/read/pages.h"

enum {
    PAGE_SIZE = 512,
    ROOT_PAGE = 2,
};

static PageFile file = {.page_size = PAGE_SIZE, .usable_size = PAGE_SIZE};
static guint8 *sound;
static sqlite3_int64 file_size;

static void build_database(void)
{
    sqlite3 *db;
    sqlite3_open(":memory:", &db);
    sqlite3_exec(db,
                 "PRAGMA page_size = 512; CREATE TABLE t (a, b, c, d);"
                 "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 150) "
                 "INSERT INTO t (rowid, a, b, c, d) SELECT i << i / 20 * 8, 1 << i % 63, i / 3.0, "
                 "printf('%.*c', iif(i % 20, i * 2, 1500), 'x'), nullif(i % 3, 2) FROM n",
                 NULL, NULL, NULL);
    sound = sqlite3_serialize(db, "main", &file_size, 0);
    sqlite3_close(db);
    file.fd = memfd_create("pages", MFD_CLOEXEC);
    file.page_count = file_size / PAGE_SIZE;
}

static void write_damaged(Cursor input)
{
    g_autofree guint8 *bytes = g_memdup2(sound, file_size);
    while (cursor_left(&input) >= 4) {
        guint32 page = cursor_u8(&input) % file.page_count;
        guint32 offset = cursor_u16(&input);
        /* Half of the damage goes to the page's header and its list of cells. */
        bytes[page * PAGE_SIZE + offset % (offset & 0x8000 ? 16 : PAGE_SIZE)] = cursor_u8(&input);
    }
    if (pwrite(file.fd, bytes, file_size, 0) != file_size)
        abort();
}

static void check_equal(const ScanValue *quick, const ScanValue *plain)
{
    g_assert(quick->type == plain->type && quick->integer == plain->integer &&
             quick->real == plain->real && quick->length == plain->length);
    g_assert(quick->type == VALUE_TEXT
                 ? quick->text[quick->length] == '\0' &&
                       memcmp(quick->text, plain->text, quick->length + 1) == 0
                 : !quick->text && !plain->text);
}

/* A field of reals keeps the plain reader from decoding in runs, as the quick one does. */
static void read_rows(gboolean is_sound)
{
    static const PageField fields[] = {{FIELD_ROWID}, {3}, {2}, {0}, {FIELD_MISSING}, {1, TRUE}};
    const size_t width = G_N_ELEMENTS(fields) - 1;
    PageFault fault = {0};
    g_autoptr(Array) leaves = pages_list_leaves(&file, ROOT_PAGE, &fault);
    const guint32 *numbers = (const guint32 *)leaves->data;
    g_autoptr(PageReader) quick = page_reader_new(&file, numbers, leaves->len, fields, width);
    g_autoptr(PageReader) plain = page_reader_new(&file, numbers, leaves->len, fields, width + 1);
    size_t total = 0, count;
    for (const ScanValue *values; (values = page_reader_next(quick, &count, &fault));) {
        const ScanValue *expected = page_reader_next(plain, &count, &fault);
        g_assert(expected);
        for (size_t i = 0; i < count * width; i++)
            check_equal(&values[i], &expected[i + i / width]);
        total += count;
    }
    g_assert(!page_reader_next(plain, &count, &fault));
    g_assert(!is_sound ||
             (total == 150 && !fault.what && pages_begin_with_a_row(&file, ROOT_PAGE)));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!sound)
        build_database();
    write_damaged(cursor_over(data, size));
    read_rows(size < 4);
    return 0;
}
