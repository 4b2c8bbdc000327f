#include "report/write/page_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sqlite3.h>
#include <unistd.h>

enum {
    /* Small enough to stay in the processor's cache until the kernel has copied it. */
    BLOCK_BYTES = 256 << 10,
    QUEUED_BLOCKS = 8,
    LEAST_FOR_THREAD = 4 << 20,
    WRITE_BEHIND_BYTES = 4 << 20,
    FILE_HEADER_BYTES = 100,
};

typedef struct {
    guint64 offset;
    size_t size;
    guint8 bytes[BLOCK_BYTES];
} Block;

struct PageWriter {
    int fd;
    guint32 page_size, lock_page, page_count;
    Block *block;
    _Atomic int failure;
    _Atomic gboolean writes_behind;
    guint64 handed_to_disk;

    GThread *thread; /* or NULL; it takes `full` blocks until it meets an empty one */
    GAsyncQueue *full, *spare;
};

static Block *block_new(void)
{
    Block *block = g_malloc(sizeof *block);
    block->offset = block->size = 0;
    return block;
}

static void write_at(PageWriter *pages, const guint8 *bytes, size_t size, guint64 offset)
{
    for (size_t done = 0; done < size && !pages->failure;) {
        ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(pages->fd, bytes + done, size - done, (off_t)(offset + done)));
        if (written <= 0)
            pages->failure = written ? errno : ENOSPC;
        else
            done += written;
    }
}

static void write_block(PageWriter *pages, const Block *block)
{
    write_at(pages, block->bytes, block->size, block->offset);
    guint64 end = block->offset + block->size, start = pages->handed_to_disk;
    if (pages->writes_behind && end - start >= WRITE_BEHIND_BYTES) {
        sync_file_range(pages->fd, (off_t)start, (off_t)(end - start), SYNC_FILE_RANGE_WRITE);
        pages->handed_to_disk = end;
    }
}

static gpointer write_blocks(gpointer data)
{
    PageWriter *pages = data;
    Block *block;
    while ((block = g_async_queue_pop(pages->full))->size) {
        write_block(pages, block);
        g_async_queue_push(pages->spare, block);
    }
    g_free(block);
    return NULL;
}

/*
 * The kernel takes as long to copy a page as we do to fill it, so a large file gets a thread for
 * that. One that was started at idle priority could never leave it.
 */
static void start_thread(PageWriter *pages)
{
    if (sched_getscheduler(0) == SCHED_IDLE)
        return;
    pages->thread = g_thread_try_new("write", write_blocks, pages, NULL);
    for (int i = 0; pages->thread && i < QUEUED_BLOCKS; i++)
        g_async_queue_push(pages->spare, block_new());
}

static void stop_thread(PageWriter *pages)
{
    if (!pages->thread)
        return;
    g_async_queue_push(pages->full, block_new());
    g_thread_join(g_steal_pointer(&pages->thread));
}

static void send_block(PageWriter *pages)
{
    guint64 end = pages->block->offset + pages->block->size;
    if (!pages->thread && end >= LEAST_FOR_THREAD)
        start_thread(pages);
    if (pages->thread) {
        g_async_queue_push(pages->full, pages->block);
        pages->block = g_async_queue_pop(pages->spare);
    } else {
        write_block(pages, pages->block);
    }
    pages->block->offset = end;
    pages->block->size = 0;
}

static guint8 *append_page(PageWriter *pages)
{
    if (pages->block->size == BLOCK_BYTES)
        send_block(pages);
    guint8 *page = pages->block->bytes + pages->block->size;
    pages->block->size += pages->page_size;
    pages->page_count++;
    return page;
}

PageWriter *page_writer_new(const char *path, PageLayout layout)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return NULL;
    PageWriter *pages = g_new0(PageWriter, 1);
    pages->fd = fd;
    pages->page_size = layout.page_size;
    pages->lock_page = layout.lock_byte / layout.page_size + 1;
    pages->block = block_new();
    pages->full = g_async_queue_new();
    pages->spare = g_async_queue_new_full(g_free);
    memset(append_page(pages), 0, pages->page_size);
    return pages;
}

void page_writer_free(PageWriter *pages)
{
    if (!pages)
        return;
    stop_thread(pages);
    if (pages->fd >= 0)
        close(pages->fd);
    g_async_queue_unref(pages->full);
    g_async_queue_unref(pages->spare);
    g_free(pages->block);
    g_free(pages);
}

void page_writer_write_behind(PageWriter *pages)
{
    pages->writes_behind = TRUE;
}

guint32 page_writer_next_number(const PageWriter *pages)
{
    return pages->page_count + 1 + (pages->page_count + 1 == pages->lock_page);
}

guint8 *page_writer_add(PageWriter *pages)
{
    if (pages->page_count + 1 == pages->lock_page)
        memset(append_page(pages), 0, pages->page_size);
    return append_page(pages);
}

int page_writer_failure(const PageWriter *pages)
{
    return pages->failure;
}

/*
 * The file's header leaves this page less room than any other, so it only points to the schema.
 * SQLite does the same when a schema outgrows the page.
 */
static void write_first_page(PageWriter *pages, guint32 schema_root)
{
    g_autofree guint8 *page = g_malloc0(pages->page_size);
    memcpy(page, "SQLite format 3", 16);
    put_be16(page + 16, pages->page_size);
    /* No write-ahead log, no reserved bytes, and the only allowed payload fractions. */
    memcpy(page + 18, (const guint8[]){1, 1, 0, 64, 32, 32}, 6);
    put_be32(page + 24, 1); /* change counter */
    put_be32(page + 28, pages->page_count);
    put_be32(page + 40, 1); /* schema cookie */
    put_be32(page + 44, 4); /* schema format */
    put_be32(page + 56, SQLITE_UTF8);
    put_be32(page + 92, 1); /* the change that the page count is valid for */
    put_be32(page + 96, sqlite3_libversion_number());

    guint8 *tree = page + FILE_HEADER_BYTES;
    tree[0] = INTERIOR_PAGE;
    put_be16(tree + 5, pages->page_size);
    put_be32(tree + 8, schema_root);
    write_at(pages, page, pages->page_size, 0);
}

int page_writer_finish(PageWriter *pages, guint32 schema_root)
{
    stop_thread(pages);
    write_block(pages, pages->block);
    write_first_page(pages, schema_root);
    /* A network file system may tell of a full disk or quota only now. */
    if (close(pages->fd) != 0 && errno != EINTR && !pages->failure)
        pages->failure = errno;
    pages->fd = -1;
    return pages->failure;
}
