#include "record/journal/journal.h"

#include <errno.h>
#include <libdeflate.h>
#include <stdatomic.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    LARGE_CHUNK_BYTES = 256 << 10,
    MAX_UNWRITTEN_BYTES = JOURNAL_MAX_CHUNK_BYTES / 2,
};

struct Journal {
    int fd;
    _Atomic guint64 written;
    int failure;
    gboolean awaits_move;
    GString *chunk; /* a chunk header, then records that are being written or could not be */

    GMutex lock;      /* guards the rest */
    GString *records; /* also after room for a header, so that the two can change places */
    _Atomic size_t records_size;
    gboolean dropping;
    guint64 dropped_bytes;
};

Journal *journal_new(int fd)
{
    Journal *journal = g_new0(Journal, 1);
    journal->fd = fd;
    journal->chunk = g_string_set_size(g_string_new(NULL), sizeof(ChunkHeader));
    journal->records = g_string_set_size(g_string_new(NULL), sizeof(ChunkHeader));
    g_mutex_init(&journal->lock);
    return journal;
}

void journal_free(Journal *journal)
{
    if (!journal)
        return;
    g_string_free(journal->chunk, TRUE);
    g_string_free(journal->records, TRUE);
    g_mutex_clear(&journal->lock);
    g_free(journal);
}

void journal_add(Journal *journal, JournalKind kind, const void *fields, size_t fields_size,
                 const void *tail, size_t tail_size)
{
    guint8 head[(JOURNAL_MAX_FIELDS + 3) * MAX_VARINT_BYTES];
    gint64 values[JOURNAL_MAX_FIELDS];
    memcpy(values, fields, fields_size);
    size_t count = fields_size / sizeof *values;
    while (count && !values[count - 1])
        count--;
    guint8 *end = put_varint(put_varint(head, kind), count);
    for (size_t i = 0; i < count; i++)
        end = put_signed(end, values[i]);
    end = put_varint(end, tail_size);

    g_mutex_lock(&journal->lock);
    if (journal->dropping) {
        journal->dropped_bytes += (size_t)(end - head) + tail_size;
    } else {
        g_string_append_len(journal->records, (const char *)head, end - head);
        g_string_append_len(journal->records, tail, (gssize)tail_size);
        atomic_store_explicit(&journal->records_size, journal->records->len, memory_order_relaxed);
    }
    g_mutex_unlock(&journal->lock);
}

void journal_add_pair(Journal *journal, JournalKind kind, const void *fields, size_t fields_size,
                      const char *first, const char *second)
{
    g_autoptr(GString) tail = g_string_append(g_string_append_c(g_string_new(first), 0), second);
    journal_add(journal, kind, fields, fields_size, tail->str, tail->len);
}

void journal_setting(Journal *journal, const char *name, const char *value)
{
    journal_add_pair(journal, JOURNAL_Setting, &(JournalSetting){0}, sizeof(JournalSetting), name,
                     value);
}

void journal_loss(Journal *journal, LossKind kind, guint64 count)
{
    if (count)
        JOURNAL_ADD(journal, Loss, kind, (gint64)count);
}

static gboolean append_to_file(Journal *journal, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t step = pwrite(journal->fd, bytes + done, size - done, journal->written + done);
        if (step <= 0) {
            journal->failure = step < 0 ? errno : ENOSPC;
            return FALSE;
        }
        done += step;
    }
    journal->written += size;
    journal->failure = 0;
    return TRUE;
}

static gboolean write_file_header(Journal *journal)
{
    char header[JOURNAL_HEADER_BYTES] = JOURNAL_MAGIC;
    guint32 version = JOURNAL_VERSION;
    memcpy(header + strlen(JOURNAL_MAGIC), &version, sizeof version);
    return append_to_file(journal, header, sizeof header);
}

static void take_records(Journal *journal)
{
    g_mutex_lock(&journal->lock);
    GString *records = journal->records;
    if (journal->chunk->len == sizeof(ChunkHeader)) {
        journal->records = journal->chunk;
        journal->chunk = records;
    } else {
        g_string_append_len(journal->chunk, records->str + sizeof(ChunkHeader),
                            (gssize)(records->len - sizeof(ChunkHeader)));
        g_string_truncate(records, sizeof(ChunkHeader));
    }
    journal->records_size = 0;
    /* For good, since later records refer to earlier ones. */
    journal->dropping |= journal->failure && journal->chunk->len > MAX_UNWRITTEN_BYTES;
    g_mutex_unlock(&journal->lock);
}

void journal_flush(Journal *journal)
{
    if (journal->awaits_move)
        return;
    take_records(journal);
    GString *chunk = journal->chunk;
    ChunkHeader header = {.size = chunk->len - sizeof header};
    if (!header.size || journal->dropping || (!journal->written && !write_file_header(journal)))
        return;
    header.checksum = libdeflate_crc32(0, chunk->str + sizeof header, header.size);
    memcpy(chunk->str, &header, sizeof header);
    if (append_to_file(journal, chunk->str, chunk->len))
        g_string_truncate(chunk, sizeof header);
}

void journal_flush_if_large(Journal *journal)
{
    if (atomic_load_explicit(&journal->records_size, memory_order_relaxed) < LARGE_CHUNK_BYTES)
        return;
    /* A failing disk is tried again only at the usual interval. */
    if (journal->failure)
        take_records(journal);
    else
        journal_flush(journal);
}

guint64 journal_written(Journal *journal)
{
    return journal->written;
}

Cursor journal_unwritten(Journal *journal)
{
    journal->dropping = FALSE;
    journal_loss(journal, LOSS_JOURNAL_BYTES, journal->dropped_bytes);
    journal->dropped_bytes = 0;
    take_records(journal);
    return cursor_over(journal->chunk->str + sizeof(ChunkHeader),
                       journal->chunk->len - sizeof(ChunkHeader));
}

Cursor journal_take(Journal *journal)
{
    g_string_truncate(journal->chunk, sizeof(ChunkHeader));
    return journal_unwritten(journal);
}

gboolean journal_append_to(int fd, guint64 size, Cursor records)
{
    g_autoptr(Journal) journal = journal_new(fd);
    journal->written = size;
    g_string_append_len(journal->records, (const char *)records.at, (gssize)cursor_left(&records));
    journal_flush(journal);
    errno = journal->failure;
    return !journal->failure;
}

int journal_failure(const Journal *journal)
{
    return journal->failure;
}

GBytes *journal_leave_file(Journal *journal, gboolean *is_whole)
{
    *is_whole &= !journal->dropping;
    Cursor records = journal_unwritten(journal);
    GBytes *unwritten = g_bytes_new(records.at, cursor_left(&records));
    g_string_truncate(journal->chunk, sizeof(ChunkHeader));
    journal->awaits_move = TRUE;
    journal->failure = 0;
    return unwritten;
}

gboolean journal_move(Journal *journal, int fd, guint64 size, guint64 replaced)
{
    guint64 end = journal->written;
    if (lseek(fd, (off_t)size, SEEK_SET) < 0)
        return FALSE;
    for (off_t done = (off_t)replaced; (guint64)done < end;) {
        if (sendfile(fd, journal->fd, &done, end - done) <= 0)
            return FALSE;
    }
    journal->fd = fd;
    journal->written = size + end - replaced;
    journal->awaits_move = FALSE;
    return TRUE;
}
