#include "cli/print/prose.h"

#include <stdio.h>

#include "cli/print/cell_format.h"

enum {
    PROSE_WIDTH = 96,
    LONGEST_NAME = 60,
    LONGEST_PHRASE = 3 * LONGEST_NAME,
};

static _Thread_local Array *captured;
static _Thread_local ProseLine next_line;

static void line_clear(void *line)
{
    g_free(((ProseLine *)line)->lead);
    g_free(((ProseLine *)line)->text);
}

void prose_start_capture(void)
{
    captured = array_new(sizeof(ProseLine));
    array_set_clear_func(captured, line_clear);
}

Array *prose_end_capture(void)
{
    return g_steal_pointer(&captured);
}

void prose_point_at(gint64 start, gint64 end, gint64 thread)
{
    next_line = (ProseLine){.start = start, .end = end, .thread = thread};
}

static gboolean capture(const char *lead, const char *text)
{
    if (captured)
        array_append(captured,
                     &(ProseLine){lead ? g_strstrip(g_strdup(lead)) : NULL,
                                  g_strstrip(g_strdup(text)), next_line.start, next_line.end,
                                  next_line.thread},
                     1);
    next_line = (ProseLine){0};
    return captured != NULL;
}

void print_heading(const char *text)
{
    if (!capture(NULL, text))
        puts(text);
}

void print_paragraph(const char *lead, const char *text)
{
    if (capture(lead, text))
        return;
    int indent = printf("%s", lead), column = indent;
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    for (char **word = words; *word; word++) {
        if (column > indent && column + strlen(*word) >= PROSE_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf(" %s", *word);
    }
    putchar('\n');
}

/* Puts "..." for what is between the brackets that follow a name, as in f(int) and vector<int>. */
static void elide_between(GString *name, char open, char close)
{
    for (gsize at = 1; at < name->len; at++) {
        gboolean is_operator = open == '<' && strchr("<=(", name->str[at + 1]);
        if (name->str[at] != open || strchr(" :", name->str[at - 1]) || is_operator)
            continue;
        gsize end = at + 1;
        for (int depth = 1; end < name->len; end++) {
            depth += (name->str[end] == open) - (name->str[end] == close);
            if (!depth)
                break;
        }
        if (end < name->len && end - at - 1 > strlen("..."))
            g_string_insert(g_string_erase(name, (gssize)at + 1, (gssize)(end - at - 1)),
                            (gssize)at + 1, "...");
    }
}

/* A path or a qualified name says the most at its end, and anything else at its start. */
static void add_word(GString *text, const char *word, glong room)
{
    glong length = g_utf8_strlen(word, -1);
    gboolean keeps_end = strstr(word, "::") || *word == '/';
    g_autofree char *kept = length <= room ? g_strdup(word)
                            : keeps_end    ? g_utf8_substring(word, length - room, length)
                                           : g_utf8_substring(word, 0, room);
    g_string_append_printf(text, length <= room ? "%s" : keeps_end ? "...%s" : "%s...", kept);
}

void prose_add_name(GString *text, const char *name)
{
    g_autoptr(GString) safe = g_string_new(NULL);
    g_autofree char *valid = g_utf8_make_valid(name, MIN((gssize)strlen(name), 1 << 16));
    cell_format(safe, &(TableStyle){FORMAT_COLUMN}, COLUMN_TEXT, value_text(valid));
    if (safe->len > LONGEST_NAME)
        elide_between(safe, '(', ')');
    if (safe->len > LONGEST_NAME)
        elide_between(safe, '<', '>');
    g_auto(GStrv) words = g_strsplit(safe->str, " ", -1);
    gsize start = text->len;
    for (char **word = words; *word; word++) {
        if (text->len - start > LONGEST_PHRASE - LONGEST_NAME) {
            g_string_append(text, " ...");
            break;
        }
        add_word(g_string_append(text, word == words ? "" : " "), *word, LONGEST_NAME);
    }
}

void prose_add_bytes(GString *text, gint64 bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; unit + 1 < G_N_ELEMENTS(units) && size >= 999.5; unit++)
        size /= 1000;
    g_string_append_printf(text, "%.*f %s",
                           !unit || size >= 99.95 ? 0
                           : size >= 9.995        ? 1
                                                  : 2,
                           size, units[unit]);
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
