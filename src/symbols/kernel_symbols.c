#include "symbols/kernel_symbols.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/symbol_table.h"

/* Modules and BPF programs, which come and go, are listed after this symbol. */
#define END_OF_CODE "_etext"

struct KernelSymbols {
    char *list, *cache;
    char *heading; /* the cache's first line */
    SymbolTable *cached, *listed;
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
    symbol_table_free(symbols->cached);
    symbol_table_free(symbols->listed);
    g_free(symbols);
}

static gboolean cache_is_current(const KernelSymbols *symbols)
{
    struct stat status;
    gboolean is_own = lstat(symbols->cache, &status) == 0 && S_ISREG(status.st_mode) &&
                      status.st_uid == geteuid();
    FILE *file = is_own ? fopen(symbols->cache, "re") : NULL;
    if (!file)
        return FALSE;
    char line[64];
    gboolean is_current = fgets(line, sizeof line, file) && g_str_equal(line, symbols->heading);
    fclose(file);
    return is_current;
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
    if (!symbols->cached && !symbols->listed && symbols->cache && cache_is_current(symbols)) {
        symbols->cached = symbol_table_new();
        symbol_table_add_kallsyms(symbols->cached, symbols->cache);
    }
    char *name = symbols->cached ? symbol_table_name(symbols->cached, address, 0) : NULL;
    if (name && !g_str_equal(name, END_OF_CODE))
        return name;
    g_free(name);
    if (!symbols->listed) {
        symbols->listed = symbol_table_new();
        symbol_table_add_kallsyms(symbols->listed, symbols->list);
        if (symbols->cache && !symbols->cached)
            write_cache(symbols);
    }
    return symbol_table_name(symbols->listed, address, 0);
}

char *kernel_symbols_cache_path(void)
{
    const char *folder = geteuid() == 0 ? "/run" : g_getenv("XDG_RUNTIME_DIR");
    return folder && *folder == '/' ? g_build_filename(folder, "weft-kernel-symbols", NULL) : NULL;
}
