#include "base/command_line.h"

#include <string.h>

char *command_line_join(const char *const *argv)
{
    GString *text = g_string_new(NULL);
    for (const char *const *word = argv; *word; word++) {
        gboolean is_plain = !argv[1] || (**word && !strpbrk(*word, " \t\n'\"\\#|&;<>()$`"));
        g_autofree char *quoted = is_plain ? NULL : g_shell_quote(*word);
        if (word != argv)
            g_string_append_c(text, ' ');
        g_string_append(text, quoted ?: *word);
    }
    return g_string_free(text, FALSE);
}

GStrv command_line_split(const char *text)
{
    GStrv words;
    return g_shell_parse_argv(text, NULL, &words, NULL) ? words : g_strsplit(text, " ", -1);
}
