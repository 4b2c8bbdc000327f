/* What a FILE's buffer shows of a call: most calls only copy to it or from it. */
#pragma once

#include <stdio.h>

#include "probe/osrt/descriptors.h"
#include "wire/io_calls.h"

/* `argument` is the one at the shape's position. fflush takes NULL for all streams. */
PROBE_INLINE const FILE *stream_named(IoShape shape, long argument)
{
    if (shape.naming == BY_STREAM)
        return (const FILE *)argument ?: stdout;
    return shape.position == 0 ? stdin : stdout;
}

PROBE_INLINE long unwritten(const FILE *stream)
{
    return stream->_IO_write_ptr - stream->_IO_write_base;
}

/* No more than 0 unless the stream is fully buffered. */
PROBE_INLINE long room_to_write(const FILE *stream)
{
    return stream->_IO_write_end - stream->_IO_write_ptr;
}

PROBE_INLINE const char *buffer_position(const FILE *stream)
{
    return unwritten(stream) > 0 ? stream->_IO_write_ptr : stream->_IO_read_ptr;
}

/*
 * How far the first `byte` is from `text`, or at least `limit`, which is not 0. It reads a word at
 * a time, and an aligned word never crosses into another page.
 */
PROBE_INLINE size_t distance_to(const char *text, uint8_t byte, size_t limit)
{
    const uint64_t ones = 0x0101010101010101, *word = (const void *)((uintptr_t)text & -8UL);
    uint64_t bytes = (*word ^ byte * ones) | ((1ULL << (uintptr_t)text % 8 * 8) - 1), zeros;
    while (!(zeros = (bytes - ones) & ~bytes & ones << 7)) {
        if ((size_t)((const char *)++word - text) >= limit)
            return limit;
        bytes = *word ^ byte * ones;
    }
    return (const char *)word + __builtin_ctzll(zeros) / 8 - text;
}

PROBE_INLINE size_t quick_length(const char *text)
{
    return distance_to(text, '\0', SIZE_MAX);
}

/* Another thread may be moving the pointers, so they are followed only within the buffer. */
PROBE_INLINE bool holds_line(const FILE *stream, uint8_t delimiter)
{
    const char *start = *(char *const volatile *)&stream->_IO_read_ptr;
    const char *end = *(char *const volatile *)&stream->_IO_read_end;
    return start >= stream->_IO_buf_base && start < end && end <= stream->_IO_buf_end &&
           distance_to(start, delimiter, end - start) < (size_t)(end - start);
}

PROBE_INLINE bool is_on_stream(IoShape shape)
{
    return (shape.naming == BY_STREAM || shape.naming == BY_STANDARD_STREAM) &&
           (shape.action == IO_READ || shape.action == IO_WRITE) &&
           shape.bytes != BYTES_CHARACTER && shape.bytes != BYTES_SCANNED;
}

/* Of such calls, only these give no way to know beforehand how much they will move. */
PROBE_INLINE bool is_printing(IoShape shape)
{
    return shape.action == IO_WRITE && shape.bytes == BYTES_RETURNED;
}

/* Whether the buffer is sure to serve the whole of any other. */
PROBE_INLINE bool stays_in_buffer(OsCall function, const FILE *stream, const long *arguments)
{
    IoShape shape = io_shapes[function];
    bool reads = shape.action == IO_READ;
    long room = reads ? stream->_IO_read_end - stream->_IO_read_ptr : room_to_write(stream);
    if (shape.bytes == BYTES_ITEMS) {
        size_t size = arguments[shape.position - 2], count = arguments[shape.position - 1];
        return (size | count) <= INT32_MAX && (long)(size * count) <= room;
    }
    if (reads)
        return holds_line(stream, function == OS_CALL_getdelim || function == OS_CALL___getdelim
                                      ? (uint8_t)arguments[2]
                                      : '\n');
    return room > 0 && distance_to((const char *)arguments[0], '\0', room) < (size_t)room;
}

/* As it was last seen, if it has a name. The calls that need the kernel check it again. */
PROBE_INLINE Descriptor *descriptor_of_stream(const FILE *stream)
{
    Descriptor *known = descriptor_entry(stream->_fileno, false);
    return known && known->kind && known->epoch == probe_epoch() &&
                   !(known->flags & (USES_CHARACTERS | IS_DATAGRAM)) &&
                   (known->name || !weft_config->file_access)
               ? known
               : NULL;
}
