/* Where an import's bytes come from: a file or standard input, plain or packed by gzip or zstd. */
#pragma once

#include <glib.h>

#include "base/cursor.h"

enum {
    SOURCE_HEAD_SIZE = 1 << 16,
    /* Past its first SOURCE_FREE_BYTES, a file may unpack to this many times its size. */
    SOURCE_MAX_EXPANSION = 1000,
    SOURCE_FREE_BYTES = 1 << 28,
};

typedef struct Unpacker Unpacker;

typedef struct {
    char *name;         /* for messages */
    guint64 size;       /* on disk; 0 for a pipe */
    guint64 offset;     /* of the next byte to be read, once unpacked */
    gboolean is_cut;    /* its packed stream stopped early; known once it is read to the end */
    Unpacker *unpacker; /* NULL if it is plain */
    int fd;             /* if it is plain and has a size, pread may be used on this */

    guint64 position;
    GByteArray *head;
    GError *failure; /* kept until the bytes before it have been read */
} Source;

/* "-" is standard input. */
Source *source_open(const char *path, GError **error);
void source_free(Source *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Source, source_free)

/* Its first SOURCE_HEAD_SIZE bytes, or all if it has fewer. Reading still starts at the first. */
static inline Cursor source_head(const Source *source)
{
    return cursor_over(source->head->data, source->head->len);
}

gboolean source_starts_with(const Source *source, const char *magic);

/* Returns how many bytes it read, which is 0 only at the end, or -1. */
gssize source_read(Source *source, void *buffer, size_t size, GError **error);
/* All that is left. More than `limit` bytes are refused. */
GBytes *source_read_all(Source *source, size_t limit, GError **error);
/* Writes all that is left to `fd`. */
gboolean source_copy(Source *source, int fd, GError **error);
/* How much of `size` has been read. */
guint64 source_position(const Source *source);
