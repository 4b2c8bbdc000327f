#include "cli/flags/vocabulary.h"

#include "analysis/rules/rules.h"
#include "analysis/stats/registry.h"

static void list_reports(WordVisitor visit, void *data)
{
    for (const StatsReport *const *report = stats_reports; *report; report++)
        visit((*report)->name, (*report)->description, data);
}

static void list_rules(WordVisitor visit, void *data)
{
    for (const Rule *const *rule = rules; *rule; rule++)
        visit((*rule)->name, (*rule)->title, data);
}

/* The help reads "a, b or c (default)". */
static void list_from_help(const Flag *flag, WordVisitor visit, void *data)
{
    g_autofree char *list = g_strndup(flag->help, strcspn(flag->help, "("));
    g_auto(GStrv) words = g_strsplit_set(list, ", ", -1);
    for (GStrv word = words; *word; word++) {
        if (**word && !g_str_equal(*word, "or"))
            visit(*word, NULL, data);
    }
}

static const struct {
    const Command *command;
    const char *flag;
    const char *title;
    void (*list)(WordVisitor visit, void *data);
} registries[] = {
    {&stats_command, "report", "REPORTS", list_reports},
    {&analyze_command, "rule", "RULES", list_rules},
};

void vocabulary_of_flag(const Command *command, const Flag *flag, WordVisitor visit, void *data)
{
    for (size_t i = 0; i < G_N_ELEMENTS(registries); i++) {
        if (registries[i].command == command && g_str_equal(registries[i].flag, flag->name))
            registries[i].list(visit, data);
    }
    if (g_str_equal(flag->name, "trace"))
        list_from_help(flag, visit, data);
    const char *value = flag_value_text(flag);
    if (!value || !strchr(value, '|'))
        return;
    g_auto(GStrv) choices = g_strsplit(value, "|", -1);
    for (GStrv choice = choices; *choice; choice++) {
        if (g_ascii_islower(**choice))
            visit(*choice, NULL, data);
    }
}

const char *vocabulary_title(const Command *command, const Flag *flag)
{
    for (size_t i = 0; i < G_N_ELEMENTS(registries); i++) {
        if (registries[i].command == command && g_str_equal(registries[i].flag, flag->name))
            return registries[i].title;
    }
    return NULL;
}
