#include "base/cache/cache.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"

static void print_item(guint64 bytes, const char *kind, const char *source)
{
    g_autofree char *size = g_strdup_printf("%.1f MB", (double)bytes / 1e6);
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *raw = g_strdup_printf("%12s  %-8s  %s", size, kind, source);
    append_printable(line, raw, -1);
    puts(line->str);
}

static gboolean run(Invocation *call, GError **error)
{
    GStrv words = call->operands;
    gboolean clears = g_strcmp0(words[0], "clear") == 0;
    if (words[clears])
        return fail_usage(error, "cache takes nothing, or the word clear");
    g_autoptr(Array) items = cache_trim(clears ? 0 : cache_limit(), error);
    if (!items)
        return FALSE;
    g_autofree char *folder = cache_folder(), *symbols = cache_of_kernel_symbols();
    if (clears && symbols)
        unlink(symbols);

    guint64 used = 0;
    foreach(const CacheItem, item, items) used += item->size;
    g_autoptr(GString) name = g_string_new(NULL);
    append_printable(name, folder, -1);
    printf("%s holds %u entr%s, %.1f MB of at most %ju MB.\n", name->str, items->len,
           items->len == 1 ? "y" : "ies", (double)used / 1e6, (uintmax_t)cache_limit() / 1000000);
    foreach(const CacheItem, item, items) print_item(item->size, item->kind, item->source);
    struct stat status;
    if (symbols && stat(symbols, &status) == 0)
        printf("The kernel's symbols take %.1f MB more until the next boot.\n",
               (double)status.st_size / 1e6);
    return TRUE;
}

const Command cache_command = {
    .name = "cache",
    .operands = "[clear]",
    .summary = "Show or empty the folder of converted files",
    .example = "weft cache",
    .flags = (const Flag[]){{0}},
    .run = run,
};
