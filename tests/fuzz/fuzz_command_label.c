#include <glib.h>
#include <stdint.h>

#include "model/processes/command_label.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autofree char *label = command_label(text);
    g_assert(g_utf8_validate(label, -1, NULL) && !strchr(label, '\n'));
    return 0;
}
