#include "base/cache/cache.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"

/* Adds the size of each item to the first of its source, and leaves the others without one. */
static guint gather_by_source(Array *items)
{
    g_autoptr(GHashTable) firsts = g_hash_table_new(g_str_hash, g_str_equal);
    foreach(CacheItem, item, items)
    {
        CacheItem *first = g_hash_table_lookup(firsts, item->source);
        if (first) {
            first->size += item->size;
            g_clear_pointer(&item->source, g_free);
        } else
            g_hash_table_insert(firsts, item->source, item);
    }
    return g_hash_table_size(firsts);
}

static void print_item(const CacheItem *item)
{
    g_autoptr(GString) source = g_string_new(NULL);
    append_printable(source, item->source, -1);
    printf("%9.1f MB  %s\n", (double)item->size / 1e6, source->str);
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
    guint sources = gather_by_source(items);
    printf("%s holds %.1f MB for %u file%s, and may hold %ju MB.\n", name->str, (double)used / 1e6,
           sources, sources == 1 ? "" : "s", (uintmax_t)cache_limit() / 1000000);
    foreach(const CacheItem, item, items)
    {
        if (item->source)
            print_item(item);
    }
    struct stat status;
    if (symbols && stat(symbols, &status) == 0)
        printf("The kernel's symbols take %.1f MB more until the next boot.\n",
               (double)status.st_size / 1e6);
    return TRUE;
}

const Command cache_command = {
    .name = "cache",
    .operands = "[clear]",
    .summary = "Show or empty the folder of converted files and indexes",
    .example = "weft cache",
    .flags = (const Flag[]){{0}},
    .run = run,
};
