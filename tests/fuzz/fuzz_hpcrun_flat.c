/* Whatever is taken for an hpcrun-flat file must come back byte for byte. */
#include <stdlib.h>

#include "model/profiles/hpcrun_layout.h"

static void check(const guint8 *data, size_t size)
{
    g_autoptr(GStringChunk) texts = g_string_chunk_new(256);
    g_autoptr(GError) error = NULL;
    gboolean is_recognised = flat_recognises(cursor_over(data, size));
    g_autoptr(FlatProfile) profile = flat_decode(cursor_over(data, size), texts, &error);
    if (!profile) {
        if (!g_str_has_prefix(error->message, "at offset "))
            abort();
        return;
    }
    g_autoptr(GBytes) again = flat_encode(profile);
    if (!is_recognised || g_bytes_get_size(again) != size ||
        memcmp(g_bytes_get_data(again, NULL), data, size) != 0)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* The second form gets past the header at once: one module, with one event. */
    static const char start[] = FLAT_MAGIC "01.00l\1\0\0\0\1\0\0\0/\0\0\0\0\0\0\0\0\1\0\0\0";
    check(data, size);
    g_autoptr(GByteArray) file = g_byte_array_new();
    g_byte_array_append(file, (const guint8 *)start, sizeof start - 1);
    g_byte_array_append(file, data, size);
    check(file->data, file->len);
    return 0;
}
