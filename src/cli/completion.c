#include "cli/completion.h"

#include <stdio.h>

#include "cli/commands/commands.h"

#define ANY_FILE "files *"
#define REPORT_FILE "files *.sqlite"

typedef struct {
    const char *typed;
    int kept; /* how much of that comes before the item to complete */
} Offer;

static void offer(const char *word, const char *meaning, void *data)
{
    const Offer *to = data;
    if (g_str_has_prefix(word, to->typed + to->kept))
        printf("%.*s%s%s%s\n", to->kept, to->typed, word, meaning ? "\t" : "", meaning ?: "");
}

/* `word` is as in -o, --output or --output=NAME. */
static const Flag *find_flag(const Flag *flags, const char *word)
{
    gboolean is_long = g_str_has_prefix(word, "--");
    g_autofree char *name = is_long ? g_strndup(word + 2, strcspn(word + 2, "=")) : NULL;
    for (const Flag *flag = flags; flag->name; flag++) {
        if (is_long ? g_str_equal(name, flag->name) : word[1] == flag->letter && !word[2])
            return flag;
    }
    return NULL;
}

static void complete_flag(const Flag *flags, const char *typed)
{
    puts("words");
    Offer to = {typed};
    for (const Flag *flag = flags; flag->name; flag++) {
        g_autofree char *word = g_strconcat("--", flag->name, NULL);
        if (flag->help)
            offer(word, flag->help, &to);
    }
    offer("--help", "List the flags", &to);
}

static void complete_value(const Flag *flag, Offer to)
{
    const char *value = flag_value_text(flag) ?: "";
    if (strstr(value, "FOLDER")) {
        puts("folders");
    } else if (strstr(value, "FILE") || strstr(value, "ELF") || g_str_equal(flag->name, "output")) {
        puts(ANY_FILE);
    } else {
        const char *comma = flag->kind == FLAG_LIST ? strrchr(to.typed, ',') : NULL;
        if (comma)
            to.kept = (int)(comma + 1 - to.typed);
        puts("words");
        flag_list_words(flag, offer, &to);
    }
}

/* Goes by how the usage line names it. */
static void complete_operand(const Command *command, guint position)
{
    static const char *const kinds[][2] = {
        {"FILE", REPORT_FILE}, {"OLD", REPORT_FILE}, {"NEW", REPORT_FILE},
        {"[SOURCE", ANY_FILE}, {"INPUT", ANY_FILE},  {"NAME", "files *.weft-journal"},
    };
    g_auto(GStrv) names = g_strsplit(command->operands ?: "", " ", -1);
    guint count = g_strv_length(names);
    if (count && strstr(names[count - 1], "..."))
        position = MIN(position, count - 1);
    const char *kind = "words";
    for (size_t i = 0; position < count && i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_has_prefix(names[position], kinds[i][0]))
            kind = kinds[i][1];
    }
    puts(kind);
}

/* `words` begin with the command's name. */
static void complete_line(const Command *command, char **words)
{
    g_autofree Flag *flags = flags_expand(command->flags);
    const Flag *awaits_value = NULL;
    gboolean flags_ended = FALSE;
    guint at = 1, operands = 0;
    for (; words[at + 1]; at++) {
        const char *word = words[at];
        if (awaits_value) {
            awaits_value = NULL;
        } else if (!flags_ended && g_str_equal(word, "--")) {
            flags_ended = TRUE;
        } else if (!flags_ended && word[0] == '-' && word[1]) {
            const Flag *flag = find_flag(flags, word);
            awaits_value = flag && flag->kind != FLAG_SWITCH && !strchr(word, '=') ? flag : NULL;
        } else if (command->operands_end_flags) {
            flags_ended = TRUE;
            break;
        } else {
            operands++;
        }
    }
    const char *typed = words[at], *equals = strchr(typed, '=');
    gboolean is_flag = !flags_ended && typed[0] == '-';
    const Flag *joined = is_flag && equals ? find_flag(flags, typed) : NULL;
    if (awaits_value)
        complete_value(awaits_value, (Offer){typed});
    else if (joined)
        complete_value(joined, (Offer){typed, (int)(equals + 1 - typed)});
    else if (is_flag)
        complete_flag(flags, typed);
    else if (command->operands_end_flags)
        printf("program %u\n", at + 1);
    else
        complete_operand(command, operands);
}

void completion_print(char **words)
{
    gboolean is_first = !words[0] || !words[1];
    for (const Command *const *command = commands; !is_first && *command; command++) {
        if (g_str_equal(words[0], (*command)->name)) {
            complete_line(*command, words);
            return;
        }
    }
    puts("words");
    if (!is_first && !(g_str_equal(words[0], "help") && !words[2]))
        return;
    Offer to = {words[!is_first] ?: ""};
    for (const Command *const *command = commands; *command; command++)
        offer((*command)->name, (*command)->summary, &to);
    if (is_first && to.typed[0] == '-') {
        offer("--help", "List the commands", &to);
        offer("--version", "Print the version", &to);
    }
}
