#include <stdint.h>

#include "merge/copy/roles.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *sql = g_strndup(size ? (const char *)data : "", size);
    g_autoptr(GHashTable) comments = ddl_column_comments(sql);
    GHashTableIter each;
    g_hash_table_iter_init(&each, comments);
    for (void *name, *text; g_hash_table_iter_next(&each, &name, &text);) {
        g_autofree char *comment =
            role_comment(role_of_undeclared("T", name, ((GString *)text)->str, FALSE));
        g_assert(!strpbrk(comment, "*/\n"));
    }
    return 0;
}
