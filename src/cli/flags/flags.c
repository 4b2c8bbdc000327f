#include "cli/flags/flags.h"

#include <getopt.h>
#include <math.h>
#include <string.h>

#include "base/bulk.h"
#include "base/error.h"

enum {
    /* What getopt_long returns. A long flag is FIRST_LONG_FLAG plus its position. */
    OPERAND = 1,
    FIRST_LONG_FLAG = 256,
};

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

static void warn_unless_harmless(const Flag *flag, const char *text, GPtrArray **warnings)
{
    if (g_str_equal(flag->value, "*") ||
        flag_parse_choice(flag->name, flag->value, text, &(int){0}, NULL))
        return;
    if (!*warnings)
        *warnings = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(*warnings, g_strdup_printf("--%s %s has no effect in weft", flag->name, text));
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

static gboolean set_memory_limit(const Flag *flag, const char *text, GError **error)
{
    static const char units[] = "MGT";
    char *unit;
    double megabytes = g_ascii_strtod(text, &unit);
    gboolean has_unit =
        g_regex_match_simple("^ ?[MGT]i?B?$", unit, G_REGEX_CASELESS | G_REGEX_RAW, 0);
    unit += *unit == ' ';
    if (has_unit)
        megabytes *= pow(1000, (double)(strchr(units, g_ascii_toupper(*unit)) - units));
    if (!has_unit || !(megabytes >= 1 && megabytes <= 1e9))
        return fail_usage(error, "--%s takes a size from 1M up, such as 500M or 8G, not '%s'",
                          flag->name, text);
    memory_set_limit((size_t)(megabytes * 1e6));
    return TRUE;
}

/* Where a flag with a single value repeats, the last one counts. */
static gboolean store(const Flag *flag, GStrv values, void *target, GError **error)
{
    const char *last = values[g_strv_length(values) - 1];
    switch (flag->kind) {
    case FLAG_SWITCH:
        *(gboolean *)target = g_ascii_strcasecmp(last, "false") != 0;
        break;
    case FLAG_BOOL:
        return flag_parse_choice(flag->name, "false|true", last, target, NULL) ||
               fail_usage(error, "--%s takes true or false, not '%s'", flag->name, last);
    case FLAG_CHOICE:
        return flag_parse_choice(flag->name, flag->value, last, target, error);
    case FLAG_TEXT:
        *(char **)target = g_strdup(last);
        break;
    case FLAG_LIST:
        *(GStrv *)target = split_at_commas(values);
        break;
    case FLAG_REPEATED:
        *(GStrv *)target = g_strdupv(values);
        break;
    case FLAG_COUNT:
        if (!g_ascii_string_to_unsigned(last, 10, 0, G_MAXINT64, target, NULL))
            return fail_usage(error, "--%s takes a whole number, not '%s'", flag->name, last);
        break;
    case FLAG_NUMBER: {
        char *end;
        double number = g_ascii_strtod(last, &end);
        if (end == last || *end || !isfinite(number) || number < 0)
            return fail_usage(error, "--%s takes a number from 0 up, not '%s'", flag->name, last);
        *(double *)target = number;
        break;
    }
    case FLAG_UNSUPPORTED:
        warn_unless_harmless(flag, last, target);
        break;
    case FLAG_MEMORY:
        return set_memory_limit(flag, last, error);
    case FLAG_GROUP:
        g_assert_not_reached();
    }
    return TRUE;
}

void flags_free_values(const Flag *flags, void *options)
{
    for (const Flag *flag = flags; flag->name; flag++) {
        void *target = (char *)options + flag->offset;
        if (flag->kind == FLAG_TEXT)
            g_clear_pointer((char **)target, g_free);
        else if (flag->kind == FLAG_LIST || flag->kind == FLAG_REPEATED)
            g_clear_pointer((GStrv *)target, g_strfreev);
        else if (flag->kind == FLAG_UNSUPPORTED)
            g_clear_pointer((GPtrArray **)target, g_ptr_array_unref);
    }
}

const char *flag_value_text(const Flag *flag)
{
    if (flag->kind == FLAG_UNSUPPORTED)
        return NULL;
    return flag->kind == FLAG_BOOL ? "true|false" : flag->value;
}

void flag_list_words(const Flag *flag, WordVisitor visit, void *data)
{
    const char *value = flag_value_text(flag);
    if (flag->list_words) {
        flag->list_words(visit, data);
    } else if (value && strchr(value, '|')) {
        g_auto(GStrv) choices = g_strsplit(value, "|", -1);
        for (GStrv choice = choices; *choice; choice++) {
            if (g_ascii_islower(**choice))
                visit(*choice, NULL, data);
        }
    }
}

static void add_choice(const char *word, G_GNUC_UNUSED const char *meaning, void *data)
{
    GString *choices = data;
    g_string_append_printf(choices, "%s%s", choices->len ? "|" : "", word);
}

static void expand_into(GArray *expanded, const Flag *flags, size_t offset, gboolean hides)
{
    for (; flags->name; flags++) {
        Flag flag = *flags;
        flag.help = hides ? NULL : flag.help;
        flag.offset += offset;
        if (flag.kind == FLAG_CHOICE && !flag.value) {
            g_autoptr(GString) choices = g_string_new(NULL);
            flag.list_words(add_choice, choices);
            flag.value = g_intern_string(choices->str);
        }
        gboolean is_new = TRUE;
        for (guint i = 0; is_new && i < expanded->len; i++)
            is_new = !g_str_equal(g_array_index(expanded, Flag, i).name, flag.name);
        if (flag.kind == FLAG_GROUP)
            expand_into(expanded, flag.group, flag.offset, hides || flag.hides_group);
        else if (is_new)
            g_array_append_val(expanded, flag);
    }
}

Flag *flags_expand(const Flag *flags)
{
    GArray *expanded = g_array_sized_new(TRUE, FALSE, sizeof(Flag), 1);
    expand_into(expanded, flags, 0, FALSE);
    return (Flag *)g_array_free(expanded, FALSE);
}

char *flag_synopsis(const Flag *flag)
{
    const char letter[] = {'-', flag->letter, ',', ' ', 0}, *value = flag_value_text(flag);
    return g_strconcat(flag->letter ? letter : "", "--", flag->name, value ? " " : NULL, value,
                       NULL);
}

/* The flags as getopt_long takes them, and the values that each was given. */
typedef struct {
    GArray *flags; /* the command's, and then --help */
    GArray *long_forms;
    GString *letters;
    GPtrArray *values; /* a GStrvBuilder for each */
} Parser;

static Parser parser_for(const FlagParse *parse, const Flag *flags)
{
    Parser parser = {g_array_new(TRUE, FALSE, sizeof(Flag)),
                     g_array_new(TRUE, FALSE, sizeof(struct option)),
                     g_string_new(parse->operands_end_flags ? "+:" : "-:"),
                     g_ptr_array_new_with_free_func((GDestroyNotify)g_strv_builder_unref)};
    for (; flags->name; flags++)
        g_array_append_val(parser.flags, *flags);
    g_array_append_vals(parser.flags, &(Flag){"help", 'h', FLAG_SWITCH}, 1);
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
    if (!other || other->kind != FLAG_SWITCH || !other[1].name || !argv[optind])
        return optarg + (*optarg == '=');
    add_value(parser, other, "true");
    return argv[optind++];
}

static gboolean gather(Parser *parser, FlagParse *parse, char **argv, GStrvBuilder *operands,
                       GError **error)
{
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
                              (int)strcspn(word, "="), word, parse->command);
        if (code == ':')
            return fail_usage(error, "--%s needs a value; see 'weft %s --help'", flag->name,
                              parse->command);
        if (!flag[1].name) {
            parse->wants_help = TRUE;
            return TRUE;
        }
        gboolean is_attached = code < FIRST_LONG_FLAG && optarg && optarg != argv[optind - 1];
        add_value(parser, flag, is_attached ? attached_value(parser, argv) : optarg ?: "true");
    }
    g_strv_builder_addv(operands, (const char **)argv + optind);
    return TRUE;
}

GStrv flags_parse(FlagParse *parse, const Flag *flags, char **argv, void *options, GError **error)
{
    Parser parser = parser_for(parse, flags);
    g_autoptr(GStrvBuilder) operands = g_strv_builder_new();
    gboolean ok = gather(&parser, parse, argv, operands, error);
    for (guint i = 0; ok && !parse->wants_help && flags[i].name; i++) {
        g_auto(GStrv) values = g_strv_builder_end(parser.values->pdata[i]);
        ok = !*values || store(&flags[i], values, (char *)options + flags[i].offset, error);
    }
    parser_clear(&parser);
    return ok ? g_strv_builder_end(operands) : NULL;
}
