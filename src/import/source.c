#include "import/source.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/permissions.h"

enum {
    GZIP_BUFFER_SIZE = 1 << 15,
    LARGEST_READ = 1 << 20,
};

static gssize read_file(Source *source, void *buffer, size_t size, GError **error)
{
    int count = gzread(source->file, buffer, MIN(size, LARGEST_READ));
    int status = Z_OK;
    gzerror(source->file, &status);
    source->is_cut |= status == Z_BUF_ERROR;
    if (count >= 0)
        return count;
    if (status == Z_ERRNO)
        set_errno_error(error, "cannot read %s", source->name);
    else
        (void)fail_with(error, "cannot read %s: its gzip data is damaged", source->name);
    return -1;
}

Source *source_open(const char *path, GError **error)
{
    gboolean is_standard_input = strcmp(path, "-") == 0;
    g_autoptr(Source) source = g_new0(Source, 1);
    source->name = g_strdup(is_standard_input ? "standard input" : path);
    source->head = g_byte_array_set_size(g_byte_array_new(), SOURCE_HEAD_SIZE);

    int fd = is_standard_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    source->file = fd < 0 ? NULL : gzdopen(fd, "rb");
    if (!source->file) {
        set_errno_error(error, "cannot read %s", source->name);
        return NULL;
    }
    permissions_note_input(is_standard_input ? "/dev/stdin" : path);
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        source->size = status.st_size;
    gzbuffer(source->file, GZIP_BUFFER_SIZE);
    gssize count = read_file(source, source->head->data, SOURCE_HEAD_SIZE, error);
    if (count < 0)
        return NULL;
    g_byte_array_set_size(source->head, count);
    return g_steal_pointer(&source);
}

void source_free(Source *source)
{
    if (!source)
        return;
    if (source->file)
        gzclose(source->file);
    g_byte_array_unref(source->head);
    g_free(source->name);
    g_free(source);
}

gssize source_read(Source *source, void *buffer, size_t size, GError **error)
{
    size_t count = MIN(size, source->head->len - source->head_read);
    if (!count)
        return read_file(source, buffer, size, error);
    memcpy(buffer, source->head->data + source->head_read, count);
    source->head_read += count;
    return (gssize)count;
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

guint64 source_position(const Source *source)
{
    return MAX(gzoffset(source->file), 0);
}
