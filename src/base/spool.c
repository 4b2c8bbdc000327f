#include "base/spool.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "base/scratch.h"

enum {
    BUFFER_BYTES = 1 << 18,
};

struct Spool {
    int fd;
    gboolean disk_failed;
    guint64 size_on_disk;
    GString *buffer; /* what follows that */
};

Spool *spool_new(void)
{
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){.fd = -1, .buffer = g_string_new(NULL)};
    return spool;
}

void spool_free(Spool *spool)
{
    if (!spool)
        return;
    if (spool->fd >= 0)
        close(spool->fd);
    g_string_free(spool->buffer, TRUE);
    g_free(spool);
}

guint64 spool_size(const Spool *spool)
{
    return spool->size_on_disk + spool->buffer->len;
}

static void write_buffer(Spool *spool)
{
    GString *buffer = spool->buffer;
    if (spool->fd < 0)
        spool->fd = scratch_file_open(NULL);
    while (buffer->len && !spool->disk_failed) {
        ssize_t written = pwrite(spool->fd, buffer->str, buffer->len, (off_t)spool->size_on_disk);
        spool->disk_failed = written <= 0;
        spool->size_on_disk += MAX(written, 0);
        g_string_erase(buffer, 0, MAX(written, 0));
    }
}

void spool_append(Spool *spool, const void *bytes, size_t size)
{
    g_string_append_len(spool->buffer, bytes, (gssize)size);
    if (spool->buffer->len >= BUFFER_BYTES && !spool->disk_failed)
        write_buffer(spool);
}

void spool_truncate(Spool *spool, guint64 size)
{
    spool->size_on_disk = MIN(spool->size_on_disk, size);
    g_string_truncate(spool->buffer, size - spool->size_on_disk);
}

void spool_read(const Spool *spool, guint64 offset, void *out, size_t size)
{
    char *at = out;
    while (size && offset < spool->size_on_disk) {
        ssize_t got = pread(spool->fd, at, MIN(size, spool->size_on_disk - offset), (off_t)offset);
        if (got <= 0) {
            message("cannot read back a temporary file in %s: %s", g_get_tmp_dir(),
                    g_strerror(got ? errno : EIO));
            exit(EXIT_FAILURE);
        }
        at += got;
        offset += got;
        size -= got;
    }
    if (size)
        memcpy(at, spool->buffer->str + (offset - spool->size_on_disk), size);
}

void spool_append_block(Spool *spool, const void *bytes, size_t size)
{
    spool_append(spool, &size, sizeof size);
    spool_append(spool, bytes, size);
}

gboolean spool_next_block(const Spool *spool, guint64 *offset, GString *block)
{
    size_t size;
    if (*offset >= spool_size(spool))
        return FALSE;
    spool_read(spool, *offset, &size, sizeof size);
    spool_read(spool, *offset + sizeof size, g_string_set_size(block, size)->str, size);
    *offset += sizeof size + size;
    return TRUE;
}
