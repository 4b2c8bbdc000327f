#include "cli/print/prose.h"

#include <stdio.h>

#include "cli/print/cell_format.h"

enum {
    PROSE_WIDTH = 96,
    LONGEST_NAME = 60,
};

void print_paragraph(const char *lead, const char *text)
{
    int indent = printf("%s", lead), column = indent;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        if (column > indent && column + strlen(*word) >= PROSE_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf(" %s", *word);
    }
    putchar('\n');
}

void prose_add_name(GString *text, const char *name)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    g_autofree char *valid = g_utf8_make_valid(name, -1);
    cell_format(safe, &(TableStyle){FORMAT_COLUMN}, COLUMN_TEXT, value_text(valid));
    g_autofree char *start =
        g_utf8_substring(safe->str, 0, MIN(g_utf8_strlen(safe->str, -1), LONGEST_NAME));
    g_string_append_printf(text, "%s%s", start, strlen(start) < safe->len ? "..." : "");
}

void prose_add_time(GString *text, gint64 nanoseconds)
{
    double time = (double)nanoseconds / 1e3;
    size_t unit = 0;
    for (; unit < 2 && time >= 1000; unit++)
        time /= 1000;
    g_string_append_printf(text, "%.*f %s", unit == 2 && time < 10 ? 2 : 1, time,
                           (const char *[]){"us", "ms", "s"}[unit]);
}
