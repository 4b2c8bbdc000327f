#include "model/window.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    TimeWindow window;
    if (window_parse(text, &window, NULL))
        g_assert(window.start <= window.end);
    return 0;
}
