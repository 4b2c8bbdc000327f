/* Registered strings and domains. Their handles are addresses, which stay good after a fork. */
#pragma once

#include <wchar.h>

#include "probe/probe.h"

enum {
    /* A wide string is converted on the stack, and cut at this many bytes of UTF-8. */
    WIDE_NAME_BYTES = 1024,
};

typedef struct KeptString {
    struct KeptString *next;
    uint32_t hash; /* never 0, so it can stand for a domain */
    _Atomic uint32_t announced_epoch;
    bool is_left_out; /* as a domain */
    char text[];
} KeptString;

/* Zeroed and never freed, or NULL. `size` is 64 KiB at most. */
void *lasting_memory(size_t size);

/* The one lasting copy of `text`, or NULL without memory. */
KeptString *string_keep(const char *text);

/* Returns `buffer`, which has WIDE_NAME_BYTES, or NULL for NULL. */
const char *string_from_wide(const wchar_t *wide, char *buffer);
