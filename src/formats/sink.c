#include "formats/sink.h"

#include "base/error.h"

enum {
    BUFFER_BYTES = 256 * 1024,
};

Sink *sink_new(int fd, const char *name, gboolean gzip)
{
    Sink *sink = g_new0(Sink, 1);
    sink->at = sink->buffer = g_malloc(BUFFER_BYTES);
    sink->end = sink->buffer + BUFFER_BYTES;
    sink->name = g_strdup(name);
    /* With T, zlib hands the bytes straight to write(). */
    sink->file = gzdopen(fd, gzip ? "w1" : "wT");
    if (!sink->file)
        set_errno_error(&sink->failure, "cannot write %s", name);
    return sink;
}

void sink_free(Sink *sink)
{
    if (!sink)
        return;
    g_clear_pointer(&sink->file, gzclose_w);
    g_clear_error(&sink->failure);
    g_free(sink->name);
    g_free(sink->buffer);
    g_free(sink);
}

static void flush(Sink *sink)
{
    size_t size = sink->at - sink->buffer;
    if (!sink->failure && gzfwrite(sink->buffer, 1, size, sink->file) != size)
        set_errno_error(&sink->failure, "cannot write %s", sink->name);
    sink->at = sink->buffer;
}

gboolean sink_finish(Sink *sink, GError **error)
{
    flush(sink);
    if (!sink->failure && gzclose_w(g_steal_pointer(&sink->file)) != Z_OK)
        set_errno_error(&sink->failure, "cannot write %s", sink->name);
    if (!sink->failure)
        return TRUE;
    g_propagate_error(error, g_error_copy(sink->failure));
    return FALSE;
}

void sink_make_room(Sink *sink, size_t size)
{
    flush(sink);
    if (size > (size_t)(sink->end - sink->buffer)) {
        sink->at = sink->buffer = g_realloc(sink->buffer, size);
        sink->end = sink->buffer + size;
    }
}

void sink_integer(Sink *sink, gint64 value)
{
    enum {
        LONGEST = 20
    };
    char digits[2 * LONGEST] = {0};
    char *first = digits + LONGEST;
    guint64 rest = value < 0 ? -(guint64)value : (guint64)value;
    /* Two digits a step halve the chain of dependent divisions. */
    do {
        unsigned pair = rest % 100;
        *--first = (char)('0' + pair % 10);
        *--first = (char)('0' + pair / 10);
        rest /= 100;
    } while (rest);
    first += *first == '0';
    if (value < 0)
        *--first = '-';
    /* A copy of fixed size is a few moves, where one of the true size is a call. */
    sink_bytes(sink, first, LONGEST);
    sink->at -= first - digits;
}

void sink_printf(Sink *sink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sink_text(sink, text);
}
