#include "cli/flags/flags.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "cli/print/prose.h"

enum {
    HELP_COLUMN = 34,
    /* What getopt_long returns. A long flag is FIRST_LONG_FLAG plus its position. */
    OPERAND = 1,
    FIRST_LONG_FLAG = 256,
};

static FlagsInspector inspector;
static void *inspector_data;

gboolean flag_parse_choice(const char *name, const char *choices, const char *text, int *position,
                           GError **error)
{
    g_auto(GStrv) words = g_strsplit(choices, "|", -1);
    for (int i = 0; words[i]; i++) {
        if (g_ascii_strcasecmp(words[i], text) == 0) {
            *position = i;
            return TRUE;
        }
    }
    return fail_usage(error, "--%s takes %s, not '%s'", name, choices, text);
}

static gboolean parse_boolean(const Flag *flag, const char *text, GError **error)
{
    return flag_parse_choice(flag->name, "false|true", text, flag->target, NULL) ||
           fail_usage(error, "--%s takes true or false, not '%s'", flag->name, text);
}

static GStrv split_at_commas(GStrv values)
{
    g_autoptr(GStrvBuilder) items = g_strv_builder_new();
    g_autofree char *joined = g_strjoinv(",", values);
    g_auto(GStrv) parts = g_strsplit(joined, ",", -1);
    for (char **part = parts; *part; part++) {
        if (*g_strstrip(*part))
            g_strv_builder_add(items, *part);
    }
    return g_strv_builder_end(items);
}

/* Where a flag with a single value repeats, the last one counts. */
static gboolean store(const Flag *flag, GStrv values, GError **error)
{
    const char *last = values[g_strv_length(values) - 1];
    switch (flag->kind) {
    case FLAG_SWITCH:
        *(gboolean *)flag->target = g_ascii_strcasecmp(last, "false") != 0;
        break;
    case FLAG_BOOL:
        return parse_boolean(flag, last, error);
    case FLAG_CHOICE:
        return flag_parse_choice(flag->name, flag->value, last, flag->target, error);
    case FLAG_TEXT:
        *(char **)flag->target = g_strdup(last);
        break;
    case FLAG_LIST:
        *(GStrv *)flag->target = split_at_commas(values);
        break;
    case FLAG_REPEATED:
        *(GStrv *)flag->target = g_strdupv(values);
        break;
    case FLAG_COUNT:
        if (!g_ascii_string_to_unsigned(last, 10, 0, G_MAXINT64, flag->target, NULL))
            return fail_usage(error, "--%s takes a whole number, not '%s'", flag->name, last);
        break;
    case FLAG_NUMBER: {
        char *end;
        double number = g_ascii_strtod(last, &end);
        if (end == last || *end || !isfinite(number) || number < 0)
            return fail_usage(error, "--%s takes a number from 0 up, not '%s'", flag->name, last);
        *(double *)flag->target = number;
        break;
    }
    }
    return TRUE;
}

const char *flag_value_text(const Flag *flag)
{
    return flag->kind == FLAG_BOOL ? "true|false" : flag->value;
}

Flag *flag_named(Flag *flags, const char *name)
{
    while (!g_str_equal(flags->name, name))
        flags++;
    return flags;
}

char *flag_synopsis(const Flag *flag)
{
    const char letter[] = {'-', flag->letter, ',', ' ', 0}, *value = flag_value_text(flag);
    return g_strconcat(flag->letter ? letter : "", "--", flag->name, value ? " " : NULL, value,
                       NULL);
}

static void print_help(const Command *command, const Flag *flags)
{
    printf("%s.\n\nUsage: weft %s [FLAGS]%s%s\n\n", command->summary, command->name,
           command->operands ? " " : "", command->operands ?: "");
    for (const Flag *flag = flags; flag->name; flag++) {
        if (!flag->help)
            continue;
        g_autofree char *synopsis = flag_synopsis(flag);
        gboolean fits = strlen(synopsis) + 2 < HELP_COLUMN;
        if (!fits)
            printf("  %s\n", synopsis);
        g_autofree char *lead = g_strdup_printf("  %-*s", HELP_COLUMN - 2, fits ? synopsis : "");
        print_paragraph(lead, flag->help);
    }
    printf("\nExample:\n  %s\n", command->example);
}

/* The flags as getopt_long takes them, and the values that each was given. */
typedef struct {
    GArray *flags; /* the command's, and then --help */
    GArray *long_forms;
    GString *letters;
    GPtrArray *values; /* a GStrvBuilder for each */
    gboolean has_helped;
} Parser;

static Parser parser_for(const Command *command, const Flag *flags)
{
    Parser parser = {g_array_new(TRUE, FALSE, sizeof(Flag)),
                     g_array_new(TRUE, FALSE, sizeof(struct option)),
                     g_string_new(command->operands_end_flags ? "+:" : "-:"),
                     g_ptr_array_new_with_free_func((GDestroyNotify)g_strv_builder_unref)};
    for (; flags->name; flags++)
        g_array_append_val(parser.flags, *flags);
    g_array_append_vals(parser.flags, &(Flag){"help", 'h', FLAG_SWITCH, .help = "List these flags"},
                        1);
    for (guint i = 0; i < parser.flags->len; i++) {
        const Flag *flag = &g_array_index(parser.flags, Flag, i);
        gboolean is_switch = flag->kind == FLAG_SWITCH;
        struct option form = {flag->name, is_switch ? optional_argument : required_argument, NULL,
                              FIRST_LONG_FLAG + (int)i};
        g_array_append_val(parser.long_forms, form);
        if (flag->letter)
            g_string_append_printf(parser.letters, "%c%s", flag->letter, is_switch ? "" : ":");
        g_ptr_array_add(parser.values, g_strv_builder_new());
    }
    return parser;
}

static void parser_clear(Parser *parser)
{
    g_array_unref(parser->flags);
    g_array_unref(parser->long_forms);
    g_string_free(parser->letters, TRUE);
    g_ptr_array_unref(parser->values);
}

/*
 * The flag that getopt_long found in `word`. It also takes abbreviations, but a script that used
 * one would break when a later weft gains a flag.
 */
static const Flag *flag_found(const Parser *parser, int code, const char *word)
{
    const Flag *flags = (const Flag *)parser->flags->data;
    if (code >= FIRST_LONG_FLAG) {
        const Flag *flag = &flags[code - FIRST_LONG_FLAG];
        return g_str_has_prefix(word + 2, flag->name) ? flag : NULL;
    }
    while (flags->name && flags->letter != code)
        flags++;
    return flags->name ? flags : NULL;
}

static const Flag *flag_with_one_dash(const Parser *parser, const char *word)
{
    size_t length = strcspn(word + 1, "=");
    for (const Flag *flag = (const Flag *)parser->flags->data; flag->name; flag++) {
        if (strlen(flag->name) == length && strncmp(word + 1, flag->name, length) == 0)
            return flag;
    }
    return NULL;
}

static void add_value(Parser *parser, const Flag *flag, const char *value)
{
    g_strv_builder_add(parser->values->pdata[flag - (const Flag *)parser->flags->data], value);
}

/* For a value in one word with its letter. -o=NAME means NAME, and -oq NAME means -q -o NAME. */
static const char *attached_value(Parser *parser, char **argv)
{
    const Flag *other = optarg[1] ? NULL : flag_found(parser, (guchar)*optarg, NULL);
    if (!other || other->kind != FLAG_SWITCH || !other->target || !argv[optind])
        return optarg + (*optarg == '=');
    add_value(parser, other, "true");
    return argv[optind++];
}

/* FALSE for wrong usage, or once it has printed the help. */
static gboolean gather(Parser *parser, const Command *command, char **argv, GStrvBuilder *operands,
                       GError **error)
{
    const Flag *flags = (const Flag *)parser->flags->data;
    int count = (int)g_strv_length(argv), code;
    optind = 0;
    for (const char *word = argv[1];
         (code = getopt_long(count, argv, parser->letters->str,
                             (const struct option *)parser->long_forms->data, NULL)) != -1;
         word = argv[optind]) {
        if (code == OPERAND) {
            g_strv_builder_add(operands, optarg);
            continue;
        }
        /* getopt_long would take -output for -o utput. */
        const Flag *meant = flag_with_one_dash(parser, word);
        if (meant)
            return fail_usage(error, "there is no flag -%s; write --%s", meant->name, meant->name);
        if (g_str_equal(word, "-?") || g_str_equal(word, "--help-all"))
            code = 'h';
        const Flag *flag = flag_found(parser, code == ':' ? optopt : code, word);
        if (!flag)
            return fail_usage(error, "there is no flag %.*s; see 'weft %s --help'",
                              (int)strcspn(word, "="), word, command->name);
        if (code == ':')
            return fail_usage(error, "--%s needs a value; see 'weft %s --help'", flag->name,
                              command->name);
        if (!flag[1].name) {
            print_help(command, flags);
            parser->has_helped = TRUE;
            return FALSE;
        }
        gboolean is_attached = code < FIRST_LONG_FLAG && optarg && optarg != argv[optind - 1];
        add_value(parser, flag, is_attached ? attached_value(parser, argv) : optarg ?: "true");
    }
    g_strv_builder_addv(operands, (const char **)argv + optind);
    return TRUE;
}

static GStrv read_flags(Parser *parser, const Command *command, char **argv, GError **error)
{
    g_autoptr(GStrvBuilder) operands = g_strv_builder_new();
    if (!gather(parser, command, argv, operands, error))
        return NULL;
    for (guint i = 0; i < parser->flags->len; i++) {
        g_auto(GStrv) values = g_strv_builder_end(parser->values->pdata[i]);
        if (*values && !store(&g_array_index(parser->flags, Flag, i), values, error))
            return NULL;
    }
    return g_strv_builder_end(operands);
}

void flags_inspect(const Command *command, FlagsInspector inspect, void *data)
{
    inspector = inspect;
    inspector_data = data;
    g_autoptr(GError) error = NULL;
    command->run(command, (char *[]){(char *)command->name, NULL}, &error);
    inspector = NULL;
    inspector_data = NULL;
}

GStrv flags_parse(const Command *command, const Flag *flags, char **argv, GError **error)
{
    if (inspector) {
        inspector(flags, inspector_data);
        return NULL;
    }
    Parser parser = parser_for(command, flags);
    GStrv operands = read_flags(&parser, command, argv, error);
    parser_clear(&parser);
    if (parser.has_helped)
        exit(EXIT_SUCCESS);
    return operands;
}
