/*
 * The bounds-checked reader for all binary input. A read past the end yields zeros and sets
 * `failed` for good, so a parser reads a whole record and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef struct {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
} Cursor;

static inline Cursor cursor_over(const void *bytes, size_t size)
{
    return (Cursor){.at = bytes, .end = size ? (const uint8_t *)bytes + size : bytes};
}

static inline size_t cursor_left(const Cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(Cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* Steps over `size` bytes and returns where they start, or NULL. */
static inline const uint8_t *cursor_take(Cursor *cursor, uint64_t size)
{
    if (__builtin_expect(size > cursor_left(cursor), 0)) {
        cursor_fail(cursor);
        return NULL;
    }
    const uint8_t *start = cursor->at;
    if (size)
        cursor->at += size;
    return start;
}

/* A cursor over the next `size` bytes alone. */
static inline Cursor cursor_split(Cursor *cursor, uint64_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    return start ? cursor_over(start, size) : (Cursor){.failed = true};
}

static inline bool cursor_read(Cursor *cursor, void *out, size_t size)
{
    const uint8_t *start = cursor_take(cursor, size);
    if (start)
        memcpy(out, start, size);
    else
        memset(out, 0, size);
    return start != NULL;
}

/* cursor_u8 to cursor_u64, in the machine's byte order. */
#define CURSOR_DEFINE_UNSIGNED(bits) \
    static inline uint##bits##_t cursor_u##bits(Cursor *cursor) \
    { \
        uint##bits##_t value; \
        cursor_read(cursor, &value, sizeof value); \
        return value; \
    }
CURSOR_DEFINE_UNSIGNED(8)
CURSOR_DEFINE_UNSIGNED(16)
CURSOR_DEFINE_UNSIGNED(32)
CURSOR_DEFINE_UNSIGNED(64)

/* A NUL-terminated string inside the input; "" if there is none. */
static inline const char *cursor_string(Cursor *cursor)
{
    const uint8_t *nul = cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;
    if (!nul) {
        cursor_fail(cursor);
        return "";
    }
    return (const char *)cursor_take(cursor, (size_t)(nul - cursor->at) + 1);
}
