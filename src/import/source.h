/* Where an import's bytes come from: a file or standard input, gzipped or not. */
#pragma once

#include <glib.h>
#include <zlib.h>

#include "base/cursor.h"

enum {
    SOURCE_HEAD_SIZE = 1 << 16,
};

typedef struct {
    char *name;      /* for messages */
    guint64 size;    /* on disk; 0 for a pipe */
    gboolean is_cut; /* its gzip stream stopped early; known once it has been read to the end */

    gzFile file;
    GByteArray *head;
    size_t head_read;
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

/* Returns how many bytes it read, which is 0 only at the end, or -1. */
gssize source_read(Source *source, void *buffer, size_t size, GError **error);
/* All that is left. More than `limit` bytes are refused. */
GBytes *source_read_all(Source *source, size_t limit, GError **error);
/* How much of `size` has been read. */
guint64 source_position(const Source *source);
