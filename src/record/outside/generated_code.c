#include "record/outside/generated_code.h"

#include "record/outside/outside.h"

SymbolTable *generated_code_names(guint32 pid)
{
    g_autofree char *its_own = g_strdup_printf("/proc/%u/root/tmp/perf-%u.map", pid,
                                               outside_inner_tid((SystemId){pid, pid}));
    g_autofree char *ours = g_strdup_printf("/tmp/perf-%u.map", pid);
    SymbolTable *names = symbol_table_new();
    symbol_table_add_perf_map(names, g_file_test(its_own, G_FILE_TEST_EXISTS) ? its_own : ours);
    return names;
}
