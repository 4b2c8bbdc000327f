#include "model/processes/command_label.h"

#include <string.h>

#include "base/command_line.h"

enum {
    MAX_LABEL_CHARACTERS = 48,
    MAX_PATH_BYTES = 24, /* a longer one is shown by its last part */
    MAX_NESTED_SHELLS = 3,
};

/* Each has words between spaces. A program's name counts without its version, as in python3.11. */
#define SHELLS " sh bash dash zsh ksh ash "
#define INTERPRETERS " python pypy node nodejs ruby perl php lua luajit Rscript julia java tclsh "
#define INTERPRETER_VALUE_FLAGS " -W -X -I -r --require -cp -classpath --class-path --add-opens "
#define SOURCE_SUFFIXES " c cc cpp cxx c++ C cu hip m mm f f90 f95 F F90 rs go zig swift java ts S "
#define BUILD_VALUE_FLAGS " -o -dumpbase -dumpbase-ext -MF -MT -MQ -include -main-file-name "
/* Their inputs are temporary files, or very many. */
#define KNOWN_BY_OUTPUT " as ld ld.bfd ld.gold ld.lld mold collect gcc g++ cc c++ clang clang++ "

static gboolean is_among(const char *words, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = words; length && (at = strstr(at + 1, word));) {
        if (at[-1] == ' ' && at[length] == ' ')
            return TRUE;
    }
    return FALSE;
}

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}

/* A short relative path tells net/util.c from disk/util.c. */
static const char *short_path(const char *path)
{
    while (g_str_has_prefix(path, "./") || g_str_has_prefix(path, "../"))
        path = strchr(path, '/') + 1;
    return *path == '/' || strlen(path) > MAX_PATH_BYTES ? last_part(path) : path;
}

static const char *value_of(char **arguments, const char *flag)
{
    for (; *arguments; arguments++) {
        if (g_str_equal(*arguments, flag))
            return arguments[1];
    }
    return NULL;
}

static const char *suffix_of(const char *path)
{
    const char *dot = strrchr(last_part(path), '.');
    return dot && g_ascii_isalpha(dot[1]) ? dot + 1 : "";
}

static const char *source_file(char **arguments)
{
    for (char **word = arguments; *word; word++) {
        if (is_among(BUILD_VALUE_FLAGS, *word) && word[1])
            word++;
        else if (**word != '-' && is_among(SOURCE_SUFFIXES, suffix_of(*word)))
            return *word;
    }
    return NULL;
}

static gboolean is_plain_word(const char *word)
{
    return g_ascii_isalpha(*word) && !word[strspn(word, G_CSET_a_2_z G_CSET_DIGITS "-_")];
}

/* A subcommand, as in `git status`, or else the first thing that looks like a file. */
static const char *operand(char **arguments)
{
    if (*arguments && is_plain_word(*arguments))
        return *arguments;
    for (char **word = arguments; *word; word++) {
        if (**word != '-' && *suffix_of(*word) && !strpbrk(*word, " =:*"))
            return *word;
    }
    return NULL;
}

static char *label_of(const char *command, int depth);

static char *script(char **arguments, gboolean is_shell, int depth)
{
    for (char **word = arguments; *word; word++) {
        if (**word != '-')
            return g_strdup(short_path(*word));
        if (!word[1])
            break;
        gboolean runs_text = (*word)[1] != '-' && g_str_has_suffix(*word, "c");
        if (is_shell && runs_text && depth < MAX_NESTED_SHELLS) {
            g_autofree char *inner = label_of(word[1], depth + 1);
            return g_strconcat("-c ", inner, strpbrk(word[1], "|;&\n") ? " ..." : "", NULL);
        }
        if (is_shell) {
            word += g_str_equal(*word, "-o");
        } else if (is_among(" -c -e ", *word) && g_str_has_prefix(word[1], "from ")) {
            /* This is how multiprocessing starts its workers and helpers. */
            return g_strndup(word[1] + 5, strcspn(word[1] + 5, " "));
        } else if (is_among(" -c -e ", *word)) {
            return g_strdup(*word);
        } else if (g_str_equal(*word, "-m")) {
            return g_strconcat("-m ", word[1], NULL);
        } else {
            word += is_among(INTERPRETER_VALUE_FLAGS, *word);
        }
    }
    return NULL;
}

static char *subject(const char *program, char **arguments, int depth)
{
    size_t length = strlen(program);
    while (length && strchr(G_CSET_DIGITS ".-", program[length - 1]))
        length--;
    g_autofree char *family = g_strndup(program, length);
    if (is_among(SHELLS, family) || is_among(INTERPRETERS, family))
        return script(arguments, is_among(SHELLS, family), depth);

    const char *found = value_of(arguments, "--crate-name") ?: source_file(arguments);
    const char *target_dash = strrchr(family, '-'); /* as in x86_64-linux-gnu-ld */
    if (!found && is_among(KNOWN_BY_OUTPUT, target_dash ? target_dash + 1 : family))
        found = value_of(arguments, "-o");
    found = found ?: operand(arguments);
    return found ? g_strdup(short_path(found)) : NULL;
}

static char *label_of(const char *command, int depth)
{
    g_auto(GStrv) words = command_line_split(command);
    char **first = words;
    while (depth && *first && first[1] && (strchr(*first, '=') || g_str_equal(*first, "exec")))
        first++;
    if (!*first)
        return g_strdup("");
    if (g_str_has_suffix(*first, ":"))
        return g_strdup(command);
    const char *program = last_part(*first + (**first == '-')); /* a login shell has a dash */
    g_autofree char *what = subject(program, first + 1, depth);
    return g_strjoin(" ", program, what, NULL);
}

char *command_label(const char *command)
{
    g_autofree char *whole = label_of(command, 0);
    g_autofree char *label = g_strstrip(g_strdelimit(g_utf8_make_valid(whole, -1), "\t\r\n", ' '));
    if (g_utf8_strlen(label, -1) <= MAX_LABEL_CHARACTERS)
        return g_steal_pointer(&label);
    *g_utf8_offset_to_pointer(label, MAX_LABEL_CHARACTERS - 3) = '\0';
    return g_strconcat(label, "...", NULL);
}
