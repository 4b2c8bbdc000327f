/* The input is read as a JIT compiler's map and as the kernel's list of symbols. */
#include <unistd.h>

#include "symbols/symbol_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *path = g_strdup_printf("%s/weft-fuzz-%d.map", g_get_tmp_dir(), getpid());
    g_file_set_contents_full(path, (const char *)data, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600,
                             NULL);
    g_autoptr(SymbolTable) table = symbol_table_new();
    symbol_table_add_perf_map(table, path);
    symbol_table_add_kallsyms(table, path);
    for (guint64 address = 0; address < 256; address += 15)
        g_free(symbol_table_name(table, address, 0));
    unlink(path);
    return 0;
}
