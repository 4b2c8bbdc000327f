#include "base/sink.h"

#include "base/error.h"

enum {
    BUFFER_BYTES = 1 << 20,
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

static void *write_outgoing(void *data)
{
    Sink *sink = data;
    if (gzfwrite(sink->outgoing, 1, sink->outgoing_size, sink->file) != sink->outgoing_size)
        set_errno_error(&sink->outgoing_failure, "cannot write %s", sink->name);
    return NULL;
}

static void await_writer(Sink *sink)
{
    g_clear_pointer(&sink->writer, g_thread_join);
    if (sink->outgoing_failure)
        sink->failure = g_steal_pointer(&sink->outgoing_failure);
}

void sink_free(Sink *sink)
{
    if (!sink)
        return;
    await_writer(sink);
    g_clear_pointer(&sink->file, gzclose_w);
    g_clear_error(&sink->failure);
    g_free(sink->name);
    g_free(sink->outgoing);
    g_free(sink->buffer);
    g_free(sink);
}

void sink_make_room(Sink *sink, size_t size)
{
    await_writer(sink);
    char *emptied = sink->outgoing;
    sink->outgoing = sink->buffer;
    sink->outgoing_size = sink->at - sink->buffer;
    size = MAX(size, BUFFER_BYTES);
    sink->at = sink->buffer = g_realloc(emptied, size);
    sink->end = sink->buffer + size;
    if (sink->failure)
        return;
    sink->writer = g_thread_try_new("weft-writer", write_outgoing, sink, NULL);
    if (!sink->writer)
        write_outgoing(sink);
}

gboolean sink_finish(Sink *sink, GError **error)
{
    sink_make_room(sink, 0);
    await_writer(sink);
    if (!sink->failure && gzclose_w(g_steal_pointer(&sink->file)) != Z_OK)
        set_errno_error(&sink->failure, "cannot write %s", sink->name);
    if (!sink->failure)
        return TRUE;
    g_propagate_error(error, g_error_copy(sink->failure));
    return FALSE;
}

/* The eight digits of a number below 10^8, the first in the lowest byte, by halving in parallel. */
static guint64 eight_digits(guint64 number)
{
    guint64 fours = number / 10000 | number % 10000 << 32;
    guint64 high_twos = fours * 10486 >> 20 & 0x0000007f0000007f; /* each / 100 */
    guint64 twos = high_twos | (fours - 100 * high_twos) << 16;
    guint64 tens = twos * 103 >> 10 & 0x000f000f000f000f; /* each / 10 */
    return tens | (twos - 10 * tens) << 8;
}

static void write_digits(Sink *sink, guint64 digits, unsigned count)
{
    guint64 text = GUINT64_TO_LE(digits + 0x3030303030303030);
    sink_bytes(sink, &text, sizeof text);
    sink_give_back(sink, sizeof text - count);
}

static void write_unsigned(Sink *sink, guint64 number)
{
    guint64 digits = eight_digits(number % 100000000);
    unsigned zeros = 0;
    if (number >= 100000000)
        write_unsigned(sink, number / 100000000);
    else
        zeros = number ? __builtin_ctzll(digits) / 8 : 7;
    write_digits(sink, digits >> 8 * zeros, 8 - zeros);
}

/* Numbers are most of what an export writes, and printf would be most of its time. */
void sink_integer(Sink *sink, gint64 value)
{
    if (value < 0)
        sink_char(sink, '-');
    write_unsigned(sink, value < 0 ? -(guint64)value : (guint64)value);
}

void sink_printf(Sink *sink, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sink_text(sink, text);
}
