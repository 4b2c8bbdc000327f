/* g_string_append_len for inner loops. GLib has an inline one only from 2.76. */
#pragma once

#include <glib.h>
#include <string.h>

static inline void string_append(GString *string, const char *bytes, size_t length)
{
    if (G_UNLIKELY(string->len + length >= string->allocated_len)) {
        g_string_append_len(string, bytes, (gssize)length);
        return;
    }
    memcpy(string->str + string->len, bytes, length);
    string->len += length;
    string->str[string->len] = '\0';
}
