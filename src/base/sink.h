/*
 * Where an export's bytes go: to a descriptor, with gzip if asked for. One buffer fills while a
 * thread writes out the other. The first failure is kept, later bytes are dropped, and sink_finish
 * returns it.
 */
#pragma once

#include <glib.h>
#include <string.h>
#include <zlib.h>

typedef struct {
    char *at;
    char *end;
    char *buffer;
    GError *failure; /* may lag a buffer behind */
    char *name;

    /* These belong to `writer` while it runs. */
    GThread *writer;
    gzFile file;
    char *outgoing;
    size_t outgoing_size;
    GError *outgoing_failure;
} Sink;

/* Takes over `fd`. `name` is for messages. */
Sink *sink_new(int fd, const char *name, gboolean gzip);
void sink_free(Sink *sink);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sink, sink_free)
gboolean sink_finish(Sink *sink, GError **error);

void sink_make_room(Sink *sink, size_t size);

/* Room for `size` bytes, which count as written. */
static inline char *sink_take(Sink *sink, size_t size)
{
    if (G_UNLIKELY(size > (size_t)(sink->end - sink->at)))
        sink_make_room(sink, size);
    sink->at += size;
    return sink->at - size;
}

/* Takes back the last `size` bytes of the room that was just taken. */
static inline void sink_give_back(Sink *sink, size_t size)
{
    sink->at -= size;
}

static inline void sink_bytes(Sink *sink, const void *bytes, size_t size)
{
    memcpy(sink_take(sink, size), bytes, size);
}

static inline void sink_text(Sink *sink, const char *text)
{
    sink_bytes(sink, text, strlen(text));
}

static inline void sink_char(Sink *sink, char c)
{
    *sink_take(sink, 1) = c;
}

void sink_integer(Sink *sink, gint64 value);
void sink_printf(Sink *sink, const char *format, ...) G_GNUC_PRINTF(2, 3);
