#include "import/perf/stream.h"

#include <errno.h>
#include <stdint.h>
#include <unistd.h>
#include <zstd.h>

enum {
    BLOCK_BYTES = 256 << 10,
    /* Copies of a stack hardly differ, so honest records shrink far more than other files do. */
    MAX_EXPANSION = 10000,
};

struct Block {
    BlockPool *pool;
    Block *next_spare;
    size_t references;
    guint8 bytes[BLOCK_BYTES];
};

/* The bytes from `at` to `end` have been read and not yet taken. */
typedef struct {
    Block *block;
    size_t at, end;
} Buffer;

struct PerfStream {
    BlockPool *pool;
    Source *source; /* or else `fd` */
    int fd;
    guint64 read_offset, end_offset; /* the end is 0 if unknown */
    Buffer stored, unpacked;
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer packed; /* in `stored` */
    guint64 packed_offset, unpacked_bytes;
    char *damage;
};

void block_pool_clear(BlockPool *pool)
{
    for (Block *block; (block = pool->spare); g_free(block))
        pool->spare = block->next_spare;
}

static Block *block_new(BlockPool *pool)
{
    Block *block = pool->spare ?: g_malloc(sizeof *block);
    pool->spare = pool->spare ? block->next_spare : NULL;
    pool->bytes_in_use += sizeof *block;
    block->pool = pool;
    block->references = 1;
    return block;
}

Block *block_ref(Block *block)
{
    block->references++;
    return block;
}

void block_unref(Block *block)
{
    if (!block || --block->references)
        return;
    block->pool->bytes_in_use -= sizeof *block;
    block->next_spare = block->pool->spare;
    block->pool->spare = block;
}

static size_t waiting_bytes(const Buffer *buffer)
{
    return buffer->end - buffer->at;
}

/* What waits is less than a record, and so much less than a block. */
static void make_room(BlockPool *pool, Buffer *buffer)
{
    if (buffer->block && buffer->end < BLOCK_BYTES)
        return;
    Buffer fresh = {block_new(pool), 0, waiting_bytes(buffer)};
    if (buffer->block)
        memcpy(fresh.block->bytes, buffer->block->bytes + buffer->at, fresh.end);
    block_unref(buffer->block);
    *buffer = fresh;
}

PerfStream *perf_stream_of_source(BlockPool *pool, Source *source)
{
    PerfStream stream = {pool, source, -1, source->offset};
    return g_memdup2(&stream, sizeof stream);
}

PerfStream *perf_stream_of_section(BlockPool *pool, int fd, Section section)
{
    guint64 start = MIN(section.offset, G_MAXINT64 / 2);
    PerfStream stream = {pool, NULL, fd, start,
                         section.size ? start + MIN(section.size, G_MAXINT64 / 2) : 0};
    return g_memdup2(&stream, sizeof stream);
}

void perf_stream_free(PerfStream *stream)
{
    if (stream->fd >= 0)
        close(stream->fd);
    block_unref(stream->stored.block);
    block_unref(stream->unpacked.block);
    ZSTD_freeDCtx(stream->zstd);
    g_free(stream->damage);
    g_free(stream);
}

const char *perf_stream_damage(const PerfStream *stream)
{
    return stream->damage;
}

static gboolean stop(PerfStream *stream, const char *what, guint64 offset)
{
    if (!stream->damage)
        stream->damage = g_strdup_printf("%s at offset %ju", what, (uintmax_t)offset);
    return FALSE;
}

static guint64 next_offset(const PerfStream *stream)
{
    return stream->read_offset - waiting_bytes(&stream->stored);
}

static gboolean read_more(PerfStream *stream)
{
    Buffer *buffer = &stream->stored;
    make_room(stream->pool, buffer);
    size_t room = BLOCK_BYTES - buffer->end;
    if (stream->end_offset)
        room = MIN(room, stream->end_offset - stream->read_offset);
    g_autoptr(GError) error = NULL;
    guint8 *place = buffer->block->bytes + buffer->end;
    gssize count = stream->source ? source_read(stream->source, place, room, &error)
                                  : pread(stream->fd, place, room, (off_t)stream->read_offset);
    if (count < 0) {
        g_autofree char *what =
            g_strdup_printf("reading failed (%s)", error ? error->message : g_strerror(errno));
        return stop(stream, what, stream->read_offset);
    }
    buffer->end += count;
    stream->read_offset += count;
    return count > 0;
}

static gboolean unpack_more(PerfStream *stream)
{
    Buffer *buffer = &stream->unpacked;
    make_room(stream->pool, buffer);
    ZSTD_outBuffer out = {buffer->block->bytes, BLOCK_BYTES, buffer->end};
    size_t taken_before = stream->packed.pos;
    if (ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &stream->packed)))
        return stop(stream, "its compressed data is damaged in the record", stream->packed_offset);
    size_t count = out.pos - buffer->end;
    buffer->end = out.pos;
    stream->unpacked_bytes += count;
    if (stream->unpacked_bytes > SOURCE_FREE_BYTES &&
        stream->unpacked_bytes / MAX_EXPANSION > next_offset(stream))
        return stop(stream, "its records unpack to more than 10,000 times their size",
                    stream->packed_offset);
    return count || stream->packed.pos > taken_before;
}

static gboolean take_record(PerfStream *stream, Buffer *buffer, gboolean (*fill)(PerfStream *),
                            StoredRecord *record)
{
    struct perf_event_header *header = &record->header;
    while (waiting_bytes(buffer) < sizeof *header) {
        if (!fill(stream))
            return FALSE;
    }
    memcpy(header, buffer->block->bytes + buffer->at, sizeof *header);
    if (header->size < sizeof *header || !header->type || header->type >= RECORD_TYPE_LIMIT)
        return stop(stream, "it has no valid record", record->offset);
    while (waiting_bytes(buffer) < header->size) {
        if (!fill(stream))
            return FALSE;
    }
    record->block = buffer->block;
    record->body = buffer->block->bytes + buffer->at + sizeof *header;
    buffer->at += header->size;
    return TRUE;
}

static void check_end(PerfStream *stream)
{
    if (waiting_bytes(&stream->stored))
        stop(stream, "it ends inside the record", next_offset(stream));
    else if (waiting_bytes(&stream->unpacked))
        stop(stream, "it ends inside what is compressed in the record", stream->packed_offset);
    else if (stream->read_offset < stream->end_offset || (stream->source && stream->source->is_cut))
        stop(stream, "it ends early,", stream->read_offset);
}

/* All compressed records are one stream of zstd, and a record in it may begin in an earlier one. */
gboolean perf_stream_next(PerfStream *stream, StoredRecord *record)
{
    while (!stream->damage) {
        record->offset = stream->packed_offset;
        if (stream->packed.src && take_record(stream, &stream->unpacked, unpack_more, record))
            return TRUE;
        stream->packed = (ZSTD_inBuffer){0};
        record->offset = next_offset(stream);
        if (stream->damage || !take_record(stream, &stream->stored, read_more, record))
            break;
        guint32 type = record->header.type;
        if (type != RECORD_COMPRESSED && type != RECORD_COMPRESSED_PADDED)
            return TRUE;
        Cursor body = stored_body(record);
        guint64 size = type == RECORD_COMPRESSED ? cursor_left(&body) : cursor_u64(&body);
        stream->packed = (ZSTD_inBuffer){cursor_take(&body, size), size};
        stream->packed_offset = record->offset;
        stream->zstd = stream->zstd ?: ZSTD_createDCtx();
        if (body.failed)
            stop(stream, "it has no valid record", record->offset);
    }
    check_end(stream);
    return FALSE;
}

gboolean perf_stream_take_payload(PerfStream *stream, guint64 size, GByteArray *kept)
{
    /* perf never compresses such a record. */
    if (stream->packed.src)
        return stop(stream, "it has no valid record", stream->packed_offset);
    Buffer *buffer = &stream->stored;
    while (size) {
        if (!waiting_bytes(buffer) && !read_more(stream))
            return stop(stream, "it ends early,", stream->read_offset);
        size_t count = MIN(size, waiting_bytes(buffer));
        if (kept)
            g_byte_array_append(kept, buffer->block->bytes + buffer->at, count);
        buffer->at += count;
        size -= count;
    }
    return TRUE;
}
