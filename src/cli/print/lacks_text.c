#include "cli/print/lacks_text.h"

#include <stdio.h>

#include "base/message.h"
#include "cli/print/prose.h"

static gboolean is_news(const char *line, gboolean is_on_stdout)
{
    static GMutex lock;
    static GHashTable *told;
    g_mutex_lock(&lock);
    told = told ?: g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    gboolean is_new = g_hash_table_add(told, g_strdup_printf("%d%s", is_on_stdout, line));
    g_mutex_unlock(&lock);
    return is_new;
}

void tell_lacks(const Array *lacks, gboolean is_above_text)
{
    g_auto(GStrv) lines = lacks_describe(lacks);
    g_autoptr(GString) text = g_string_new(NULL);
    for (char **line = lines; *line; line++) {
        if (!is_news(*line, is_above_text))
            continue;
        if (!is_above_text) {
            message("warning: %s", *line);
            continue;
        }
        append_printable(g_string_truncate(text, 0), *line, -1);
        print_paragraph(" Warning:", text->str);
    }
    if (text->len) {
        putchar('\n');
        fflush(stdout);
    }
}
