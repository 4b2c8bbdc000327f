#include <unistd.h>

#include "export/export.h"

#include "base/error.h"
#include "base/message.h"
#include "base/progress.h"
#include "cli/commands/commands.h"
#include "cli/flags/filter_flags.h"
#include "cli/print/lacks_text.h"
#include "report/read/lookup.h"

static void list_formats(WordVisitor visit, void *data)
{
    for (const ExportFormat *const *format = export_formats; *format; format++)
        visit((*format)->name, NULL, data);
}

/* The format whose suffix `path` has, perhaps before a .gz, or NULL. */
static const ExportFormat *format_of(const char *path)
{
    for (const ExportFormat *const *format = export_formats; path && *format; format++) {
        const char *suffix = (*format)->suffix;
        /* Its ".plain" only keeps the default name apart from the report's. */
        if (g_str_has_suffix(suffix, ".sqlite"))
            suffix = ".sqlite";
        g_autofree char *gzipped = g_strconcat(suffix, ".gz", NULL);
        if (g_str_has_suffix(path, suffix) || g_str_has_suffix(path, gzipped))
            return *format;
    }
    return NULL;
}

/* Scripts for nsys go on to export X.nsys-rep as X.sqlite, which weft has recorded already. */
static gboolean is_exported_already(const ExportFormat *format, const char *input, Report *report,
                                    const char *path)
{
    return strcmp(format->name, "sqlite") == 0 && strcmp(input, report_path(report)) != 0 &&
           export_would_replace_report(report, path);
}

static char *default_path(const char *report_path, const ExportFormat *format)
{
    g_autofree char *name = g_path_get_basename(report_path);
    g_autofree char *stem = report_stem(name);
    return g_strconcat(stem, format->suffix, NULL);
}

/* A format of several files has its own names for them in a folder. */
static char *output_path(const char *given, const char *report_path, const ExportFormat *format)
{
    if (given &&
        (format->make_parts || g_str_equal(given, "-") || !g_file_test(given, G_FILE_TEST_IS_DIR)))
        return g_strdup(given);
    g_autofree char *name = default_path(report_path, format);
    return g_build_filename(given ?: "", name, NULL);
}

static gboolean check_flag(const ExportFormat *format, ExportTakes member, gboolean is_given,
                           const char *flag, GError **error)
{
    return !is_given || format->takes & member ||
           fail_usage(error, "%s does not apply to --type %s", flag, format->name);
}

typedef struct {
    int type, stacks;
    char *output;
    GStrv tables;
    Filter filter;
    gboolean shows_inlined, overwrite, quiet, nsys_omits_empty_tables;
} Options;

static const Flag flags[] = {
    {"type", 't', FLAG_CHOICE, OPTION(type), NULL, "Format (default: by the suffix of --output)",
     list_formats},
    {"output", 'o', FLAG_TEXT, OPTION(output), "FILE|-",
     "The file, or a folder for it (default: the report's name with the format's suffix)"},
    {"force-overwrite", 'f', FLAG_BOOL, OPTION(overwrite), NULL, "Replace an existing file"},
    {"stacks", 0, FLAG_CHOICE, OPTION(stacks), PROFILE_KIND_CHOICES,
     "For pprof, folded and flamegraph: CPU samples (default), time in OS calls, time off the "
     "CPU, all time, or the bytes allocated, held at the peak or held at the end"},
    {"inline", 0, FLAG_BOOL, OPTION(shows_inlined), NULL,
     "For those three: give inlined functions frames of their own (true)"},
    {"event", 0, FLAG_TEXT, OPTION(filter.event), "NAME",
     "For those three: the event or sample type, of an imported profile that has several"},
    {"tables", 0, FLAG_LIST, OPTION(tables), "NAME,...", "For json: only these tables"},
    FLAG_GROUP_AT(OPTION(filter), filter_flags),
    {"quiet", 'q', FLAG_SWITCH, OPTION(quiet), NULL, "Do not say what was written"},
    {"lazy", 'l', FLAG_BOOL, OPTION(nsys_omits_empty_tables)},
    MEMORY_FLAG,
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv files = call->operands;
    if (g_strv_length(files) != 1)
        return fail_usage(error, "export takes one report file, as in: %s", call->command->example);
    const ExportFormat *format =
        options->type >= 0 ? export_formats[options->type] : format_of(options->output);
    if (!format) {
        g_autofree Flag *expanded = flags_expand(flags);
        return fail_usage(error, "export needs --type %s", expanded[0].value);
    }
    if (options->output && !*options->output)
        return fail_usage(error, "--output needs a file name, or - for standard output");
    if (options->filter.event && options->stacks > PROFILE_OF_CPU)
        return fail_usage(error, "--event applies only to --stacks cpu");
    if (options->tables && !*options->tables)
        return fail_usage(error, "--tables needs the name of a table");
    if (!check_flag(format, EXPORT_TAKES_STACKS, options->stacks >= 0, "--stacks", error) ||
        !check_flag(format, EXPORT_TAKES_STACKS, !options->shows_inlined, "--inline", error) ||
        !check_flag(format, EXPORT_TAKES_STACKS, options->filter.event != NULL, "--event", error) ||
        !check_flag(format, EXPORT_TAKES_TABLES, options->tables != NULL, "--tables", error))
        return FALSE;
    for (const Flag *flag = filter_flags; flag->name; flag++) {
        g_autofree char *name = g_strconcat("--", flag->name, NULL);
        if (!check_flag(format, EXPORT_TAKES_WINDOW, *filter_value(&options->filter, flag) != NULL,
                        name, error))
            return FALSE;
    }

    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) written = g_ptr_array_new_with_free_func(g_free);
    ExportRequest request = {.stacks = MAX(options->stacks, 0),
                             .tables = (const char *const *)options->tables,
                             .event = options->filter.event,
                             .hides_inlined = !options->shows_inlined,
                             .notes = notes,
                             .written = written};
    /* An export does not go through stdio, so the line could not make way for it. */
    if (!options->quiet && !(g_strcmp0(options->output, "-") == 0 && isatty(STDOUT_FILENO)))
        progress_follow_command();
    g_autoptr(Report) report = filter_open(&options->filter, files[0], &request.window, error);
    if (!report)
        return FALSE;
    tell_lacks(report_lacks(report), FALSE);
    request.report = report;
    g_autofree char *path = output_path(options->output, report_path(report), format);
    if (is_exported_already(format, files[0], report, path)) {
        if (!options->quiet)
            message("%s is SQLite already, and is left as it is", path);
        return TRUE;
    }
    if (!export_report(format, &request, path, options->overwrite, error))
        return FALSE;
    print_notes(notes);
    if (!options->quiet && written->len == 1)
        message("wrote %s", (const char *)written->pdata[0]);
    else if (!options->quiet && written->len)
        message("wrote %u files, from %s to %s", written->len, (const char *)written->pdata[0],
                (const char *)written->pdata[written->len - 1]);
    return TRUE;
}

const Command export_command = {
    .name = "export",
    .operands = "FILE",
    .summary = "Write a report as a trace, a profile or plain data for other tools",
    .example = "weft export --type perfetto report1.sqlite",
    .flags = flags,
    COMMAND_OPTIONS(Options, .type = -1, .stacks = -1, .shows_inlined = TRUE),
    .run = run,
};
