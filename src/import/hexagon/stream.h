/*
 * The events of all files of a run, in order of cycle. A thread of its own reads them, a few
 * blocks ahead. Events of one cycle keep the order of their files and lines.
 */
#pragma once

#include "import/hexagon/log_file.h"

enum {
    /* Unless lines are long, disorder within this many events is mended, and as many can be
     * looked ahead at. */
    STREAM_BLOCK_EVENTS = 1 << 13,
};

typedef struct Stream Stream;

/* `files` holds LogFiles, which belong to the stream until it is freed. */
Stream *stream_new(GPtrArray *files);
void stream_free(Stream *stream);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Stream, stream_free)

/* Valid until the next call. NULL at the end, and then `error` may be set. */
const HexagonEvent *stream_next(Stream *stream, GError **error);
/* The event `distance` after the current one, or NULL if that is too far. */
const HexagonEvent *stream_peek(const Stream *stream, size_t distance);
