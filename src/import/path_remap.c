#include "import/path_remap.h"

#include <string.h>

#include "base/error.h"

gboolean path_remap_check(const char *const *rules, GError **error)
{
    for (; rules && *rules; rules++) {
        const char *sign = strchr(*rules, '=');
        if (!sign || sign == *rules || !sign[1])
            return fail_usage(error, "--remap takes OLD=NEW, such as /scratch/app=./app, not '%s'",
                              *rules);
    }
    return TRUE;
}

char *path_remap(const char *const *rules, const char *path)
{
    const char *best = NULL;
    size_t best_length = 0;
    for (; rules && *rules; rules++) {
        size_t length = strcspn(*rules, "=");
        while (length && (*rules)[length - 1] == '/')
            length--;
        if (strncmp(*rules, path, length) == 0 && (!path[length] || path[length] == '/') &&
            (!best || length > best_length)) {
            best = *rules;
            best_length = length;
        }
    }
    if (!best)
        return g_strdup(path);
    g_autofree char *joined = g_strconcat(strchr(best, '=') + 1, path + best_length, NULL);
    return g_canonicalize_filename(joined, NULL);
}
