#include "record/journal/reader.h"

#include <libdeflate.h>
#include <unistd.h>

#include "base/containers/array.h"
#include "base/error.h"

gboolean journal_record_take(Cursor *records, JournalRecord *record)
{
    *record = (JournalRecord){.kind = take_varint(records)};
    guint64 count = take_varint(records);
    for (guint64 i = 0; i < count && !records->failed; i++) {
        gint64 value = take_signed(records);
        if (i < JOURNAL_MAX_FIELDS)
            record->fields[i] = value;
    }
    record->tail = cursor_split(records, take_varint(records));
    return !records->failed;
}

void journal_reader_init(JournalReader *reader, int fd)
{
    *reader =
        (JournalReader){.fd = fd, .offset = JOURNAL_HEADER_BYTES, .chunk = g_byte_array_new()};
}

void journal_reader_deinit(JournalReader *reader)
{
    g_clear_pointer(&reader->chunk, g_byte_array_unref);
}

gboolean journal_check_header(int fd, const char *path, GError **error)
{
    guint8 header[JOURNAL_HEADER_BYTES];
    ssize_t size = pread(fd, header, sizeof header, 0);
    if (size < 0)
        return fail_errno(error, "cannot read %s", path);
    if (memcmp(header, JOURNAL_MAGIC, MIN((size_t)size, strlen(JOURNAL_MAGIC))) != 0)
        return fail_with(error, "%s is not a weft journal", path);
    Cursor cursor = cursor_over(header, size);
    cursor_take(&cursor, strlen(JOURNAL_MAGIC));
    guint32 version = cursor_u32(&cursor);
    if (version > JOURNAL_VERSION)
        return fail_with(error, "%s is a journal of version %u, which needs a later weft", path,
                         version);
    return TRUE;
}

static gboolean read_at(const JournalReader *reader, void *out, size_t size, guint64 offset)
{
    return pread(reader->fd, out, size, (off_t)offset) == (ssize_t)size;
}

static gboolean load_chunk(JournalReader *reader, guint64 file_size)
{
    ChunkHeader header;
    guint64 start = reader->offset + sizeof header;
    if (start > file_size || !read_at(reader, &header, sizeof header, reader->offset) ||
        !header.size || header.size > MIN(JOURNAL_MAX_CHUNK_BYTES, file_size - start))
        return FALSE;
    g_byte_array_set_size(reader->chunk, header.size);
    if (!read_at(reader, reader->chunk->data, header.size, start) ||
        libdeflate_crc32(0, reader->chunk->data, header.size) != header.checksum)
        return FALSE;
    reader->offset = start + header.size;
    reader->records = cursor_over(reader->chunk->data, header.size);
    return TRUE;
}

gboolean journal_reader_next(JournalReader *reader, guint64 size, JournalRecord *record)
{
    while (!journal_record_take(&reader->records, record)) {
        if (!load_chunk(reader, size))
            return FALSE;
    }
    return TRUE;
}

gboolean journal_reader_is_at_cut(const JournalReader *reader, guint64 size)
{
    ChunkHeader header;
    guint64 start = reader->offset + sizeof header;
    return start > size || (read_at(reader, &header, sizeof header, reader->offset) &&
                            header.size <= JOURNAL_MAX_CHUNK_BYTES && start + header.size > size);
}
