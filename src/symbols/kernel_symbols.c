#include "symbols/kernel_symbols.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/symbol_table.h"

/* Modules and BPF programs, which come and go, are listed after this symbol. */
#define END_OF_CODE "_etext"

struct KernelSymbols {
    char *list, *cache;
    char *heading; /* the cache's first line */
    GMappedFile *cached;
    SymbolTable *listed;
};

KernelSymbols *kernel_symbols_new(const char *list, const char *cache, guint64 boot_id)
{
    KernelSymbols symbols = {g_strdup(list), g_strdup(boot_id ? cache : NULL),
                             g_strdup_printf("boot=%jx\n", (uintmax_t)boot_id)};
    return g_memdup2(&symbols, sizeof symbols);
}

void kernel_symbols_free(KernelSymbols *symbols)
{
    if (!symbols)
        return;
    g_free(symbols->list);
    g_free(symbols->cache);
    g_free(symbols->heading);
    g_clear_pointer(&symbols->cached, g_mapped_file_unref);
    symbol_table_free(symbols->listed);
    g_free(symbols);
}

/* NULL unless it is of this boot. */
static GMappedFile *open_cache(const KernelSymbols *symbols)
{
    struct stat status;
    gboolean is_own = lstat(symbols->cache, &status) == 0 && S_ISREG(status.st_mode) &&
                      status.st_uid == geteuid();
    g_autoptr(GMappedFile) file = is_own ? g_mapped_file_new(symbols->cache, FALSE, NULL) : NULL;
    size_t size = file ? g_mapped_file_get_length(file) : 0, heading = strlen(symbols->heading);
    const char *text = size > heading ? g_mapped_file_get_contents(file) : NULL;
    gboolean is_current =
        text && memcmp(text, symbols->heading, heading) == 0 && text[size - 1] == '\n';
    return is_current ? g_steal_pointer(&file) : NULL;
}

/* "ADDRESS t NAME" */
typedef struct {
    const char *start, *name, *end;
    guint64 address;
} CachedLine;

/* `at` lies after the heading. */
static CachedLine line_around(const char *at)
{
    while (at[-1] != '\n')
        at--;
    CachedLine line = {at, .end = rawmemchr(at, '\n')};
    for (; g_ascii_isxdigit(*at); at++)
        line.address = line.address << 4 | g_ascii_xdigit_value(*at);
    line.name = at + MIN(line.end - at, (ptrdiff_t)strlen(" t "));
    return line;
}

/* The lines are in order, and a run needs a few hundred of them, so they are searched in place. */
static char *cached_name(const KernelSymbols *symbols, guint64 address)
{
    const char *text = g_mapped_file_get_contents(symbols->cached);
    const char *first = text + strlen(symbols->heading), *after = first;
    const char *end = text + g_mapped_file_get_length(symbols->cached);
    for (const char *high = end; after < high;) {
        CachedLine line = line_around(after + (high - after) / 2);
        if (line.address <= address)
            after = line.end + 1;
        else
            high = line.start;
    }
    /* The last line is END_OF_CODE. */
    if (after == first || after == end)
        return NULL;
    CachedLine best = line_around(after - 1);
    for (CachedLine alias = best; *best.name == '_' && alias.start > first;) {
        alias = line_around(alias.start - 1);
        if (alias.address != best.address)
            break;
        best = *alias.name == '_' ? best : alias;
    }
    g_autofree char *name = g_strndup(best.name, best.end - best.name);
    return symbol_readable_name(name);
}

/* The kernel's addresses are a secret, so the file is its owner's alone. */
static void write_cache(const KernelSymbols *symbols)
{
    g_autoptr(GString) text = g_string_new(symbols->heading);
    if (symbol_table_print_kallsyms(symbols->listed, END_OF_CODE, text))
        g_file_set_contents_full(symbols->cache, text->str, (gssize)text->len,
                                 G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL);
}

char *kernel_symbols_name(KernelSymbols *symbols, guint64 address)
{
    if (!symbols->cached && !symbols->listed && symbols->cache)
        symbols->cached = open_cache(symbols);
    char *name = symbols->cached ? cached_name(symbols, address) : NULL;
    if (name)
        return name;
    if (!symbols->listed) {
        symbols->listed = symbol_table_new();
        symbol_table_add_kallsyms(symbols->listed, symbols->list);
        if (symbols->cache && !symbols->cached)
            write_cache(symbols);
    }
    return symbol_table_name(symbols->listed, address, 0);
}
