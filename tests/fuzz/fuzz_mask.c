#include <stdint.h>

#include "base/mask.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autofree char *once = mask_text(text);
    g_autofree char *twice = mask_text(once);
    g_assert(g_str_equal(once, twice));

    g_auto(GStrv) argv = g_strsplit(text, "\t", -1);
    g_auto(GStrv) masked = mask_arguments((const char *const *)argv);
    g_auto(GStrv) again = mask_arguments((const char *const *)masked);
    g_assert(g_strv_length(masked) == g_strv_length(argv));
    g_assert(g_strv_equal((const char *const *)masked, (const char *const *)again));
    return 0;
}
