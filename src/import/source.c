#include "import/source.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#include "base/containers/array.h"
#include "base/error.h"
#include "base/permissions.h"

enum {
    LARGEST_READ = 1 << 20,
    GZIP_WINDOW = 16 + MAX_WBITS,
};

struct Unpacker {
    ZSTD_DStream *zstd; /* NULL for gzip */
    z_stream gzip;
    gboolean is_between_frames;
    guint64 unpacked;
    ZSTD_inBuffer input;
    guint8 packed[SOURCE_HEAD_SIZE];
};

static gssize read_plain(Source *source, void *buffer, size_t size, GError **error)
{
    gssize count = TEMP_FAILURE_RETRY(read(source->fd, buffer, size));
    if (count < 0)
        set_errno_error(error, "cannot read %s", source->name);
    source->position += MAX(count, 0);
    return count;
}

static gboolean unpack_gzip(Unpacker *unpacker, ZSTD_outBuffer *output)
{
    z_stream *stream = &unpacker->gzip;
    ZSTD_inBuffer *input = &unpacker->input;
    /* Tapes and some archivers pad the last member with zeros. */
    while (unpacker->is_between_frames && input->pos < input->size && !unpacker->packed[input->pos])
        input->pos++;
    if (unpacker->is_between_frames && input->pos == input->size)
        return TRUE;
    stream->next_in = unpacker->packed + input->pos;
    stream->avail_in = input->size - input->pos;
    stream->next_out = output->dst;
    stream->avail_out = output->size;
    int status = inflate(stream, Z_NO_FLUSH);
    input->pos = input->size - stream->avail_in;
    output->pos = output->size - stream->avail_out;
    unpacker->is_between_frames = status == Z_STREAM_END;
    return status == Z_STREAM_END ? inflateReset(stream) == Z_OK
                                  : status == Z_OK || status == Z_BUF_ERROR;
}

static gboolean unpack_zstd(Unpacker *unpacker, ZSTD_outBuffer *output)
{
    if (unpacker->is_between_frames && unpacker->input.pos == unpacker->input.size)
        return TRUE;
    size_t status = ZSTD_decompressStream(unpacker->zstd, output, &unpacker->input);
    unpacker->is_between_frames = status == 0;
    return !ZSTD_isError(status);
}

static gssize read_packed(Source *source, void *buffer, size_t size, GError **error)
{
    Unpacker *unpacker = source->unpacker;
    ZSTD_outBuffer output = {buffer, size};
    for (;;) {
        if (!(unpacker->zstd ? unpack_zstd : unpack_gzip)(unpacker, &output)) {
            (void)fail_with(error, "cannot read %s: its %s data is damaged near offset %ju",
                            source->name, unpacker->zstd ? "zstd" : "gzip",
                            (uintmax_t)source_position(source));
            return -1;
        }
        unpacker->unpacked += output.pos;
        if (unpacker->unpacked > SOURCE_FREE_BYTES + SOURCE_MAX_EXPANSION * source->position) {
            (void)fail_with(error, "%s unpacks to over %d times its size, which is the limit",
                            source->name, SOURCE_MAX_EXPANSION);
            return -1;
        }
        if (output.pos)
            return (gssize)output.pos;
        if (unpacker->input.pos < unpacker->input.size)
            continue;
        gssize count = read_plain(source, unpacker->packed, sizeof unpacker->packed, error);
        if (count <= 0) {
            source->is_cut = !unpacker->is_between_frames;
            return count;
        }
        unpacker->input = (ZSTD_inBuffer){unpacker->packed, count};
    }
}

static gssize read_next(Source *source, void *buffer, size_t size, GError **error)
{
    return (source->unpacker ? read_packed : read_plain)(source, buffer, MIN(size, LARGEST_READ),
                                                         error);
}

static void read_head(Source *source)
{
    guint length = 0;
    g_byte_array_set_size(source->head, SOURCE_HEAD_SIZE);
    for (gssize count = 1; count > 0 && length < SOURCE_HEAD_SIZE; length += MAX(count, 0))
        count = read_next(source, source->head->data + length, SOURCE_HEAD_SIZE - length,
                          &source->failure);
    g_byte_array_set_size(source->head, length);
}

/* NULL if `head` is not packed. */
static Unpacker *unpacker_new(const GByteArray *head)
{
    Cursor cursor = cursor_over(head->data, head->len);
    guint32 magic = GUINT32_FROM_LE(cursor_u32(&cursor));
    gboolean is_zstd = magic == ZSTD_MAGICNUMBER ||
                       (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
    if (!is_zstd && (head->len < 2 || memcmp(head->data, "\x1f\x8b", 2) != 0))
        return NULL;
    Unpacker *unpacker = g_new0(Unpacker, 1);
    unpacker->input = (ZSTD_inBuffer){memcpy(unpacker->packed, head->data, head->len), head->len};
    if (is_zstd)
        unpacker->zstd = ZSTD_createDStream();
    else
        inflateInit2(&unpacker->gzip, GZIP_WINDOW);
    return unpacker;
}

Source *source_open(const char *path, GError **error)
{
    gboolean is_standard_input = strcmp(path, "-") == 0;
    g_autoptr(Source) source = g_new0(Source, 1);
    source->name = g_strdup(is_standard_input ? "standard input" : path);
    source->head = g_byte_array_new();
    source->fd = is_standard_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (source->fd < 0) {
        set_errno_error(error, "cannot read %s", source->name);
        return NULL;
    }
    permissions_note_input(is_standard_input ? "/dev/stdin" : path);
    struct stat status;
    if (fstat(source->fd, &status) == 0 && S_ISREG(status.st_mode))
        source->size = status.st_size;
    read_head(source);
    if (!source->failure && (source->unpacker = unpacker_new(source->head)))
        read_head(source);
    if (source->failure && !source->head->len) {
        g_propagate_error(error, g_steal_pointer(&source->failure));
        return NULL;
    }
    return g_steal_pointer(&source);
}

void source_free(Source *source)
{
    if (!source)
        return;
    if (source->unpacker) {
        ZSTD_freeDStream(source->unpacker->zstd);
        inflateEnd(&source->unpacker->gzip);
        g_free(source->unpacker);
    }
    if (source->fd >= 0)
        close(source->fd);
    g_clear_error(&source->failure);
    g_byte_array_unref(source->head);
    g_free(source->name);
    g_free(source);
}

gboolean source_starts_with(const Source *source, const char *magic)
{
    return source->head->len >= strlen(magic) &&
           memcmp(source->head->data, magic, strlen(magic)) == 0;
}

gssize source_read(Source *source, void *buffer, size_t size, GError **error)
{
    gssize count = -1;
    if (source->offset < source->head->len) {
        count = (gssize)MIN(size, source->head->len - source->offset);
        memcpy(buffer, source->head->data + source->offset, count);
    } else if (!source->failure) {
        count = size ? read_next(source, buffer, size, &source->failure) : 0;
    }
    if (count < 0)
        g_propagate_error(error, g_error_copy(source->failure));
    source->offset += MAX(count, 0);
    return count;
}

GBytes *source_read_all(Source *source, size_t limit, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);
    for (gssize count = 1; count > 0;) {
        size_t before = bytes->len;
        g_string_set_size(bytes, before + LARGEST_READ);
        count = source_read(source, bytes->str + before, LARGEST_READ, error);
        if (count < 0)
            return NULL;
        g_string_truncate(bytes, before + count);
        if (bytes->len > limit || source->size > limit) {
            g_autofree char *most = g_format_size_full(limit, G_FORMAT_SIZE_IEC_UNITS);
            (void)fail_with(error, "%s is larger than the limit of %s", source->name, most);
            return NULL;
        }
    }
    return g_string_free_to_bytes(g_steal_pointer(&bytes));
}

gboolean source_copy(Source *source, int fd, GError **error)
{
    g_autofree char *buffer = g_malloc(LARGEST_READ);
    gssize count;
    while ((count = source_read(source, buffer, LARGEST_READ, error)) > 0) {
        for (gssize done = 0, written; done < count; done += written) {
            written = TEMP_FAILURE_RETRY(write(fd, buffer + done, count - done));
            if (written < 0)
                return fail_errno(error, "cannot unpack %s", source->name);
        }
    }
    return count == 0;
}

guint64 source_position(const Source *source)
{
    const Unpacker *unpacker = source->unpacker;
    return source->position - (unpacker ? unpacker->input.size - unpacker->input.pos : 0);
}
