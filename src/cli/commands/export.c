#include "export/export.h"

#include "base/error.h"
#include "base/message.h"
#include "cli/flags/time_filter.h"

static char *format_names(void)
{
    GString *names = g_string_new(NULL);
    for (const ExportFormat *const *format = export_formats; *format; format++)
        g_string_append_printf(names, "%s%s", names->len ? "|" : "", (*format)->name);
    return g_string_free(names, FALSE);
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
    if (g_str_has_suffix(name, ".sqlite"))
        *strrchr(name, '.') = '\0';
    return g_strconcat(name, format->suffix, NULL);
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

static gboolean export(const Command *command, char **argv, GError **error)
{
    g_autofree char *types = format_names();
    int type = -1, stacks = -1;
    g_autofree char *output = NULL;
    g_autofree char *event = NULL;
    g_auto(GStrv) tables = NULL;
    g_auto(TimeFilter) filter = {0};
    gboolean shows_inlined = TRUE, overwrite = FALSE, quiet = FALSE,
             nsys_omits_empty_tables = FALSE;
    const Flag flags[] = {
        {"type", 't', FLAG_CHOICE, &type, types, "Format (default: by the suffix of --output)"},
        {"output", 'o', FLAG_TEXT, &output, "FILE|-",
         "The file, or a folder for it (default: the report's name with the format's suffix)"},
        {"force-overwrite", 'f', FLAG_BOOL, &overwrite, NULL, "Replace an existing file"},
        {"stacks", 0, FLAG_CHOICE, &stacks, "cpu|os|off-cpu|wall",
         "For pprof, folded and flamegraph: CPU samples (default), time in OS calls, time off the "
         "CPU, or all time"},
        {"inline", 0, FLAG_BOOL, &shows_inlined, NULL,
         "For those three: give inlined functions frames of their own (true)"},
        {"event", 0, FLAG_TEXT, &event, "NAME",
         "For those three: the event of an hpcrun-flat profile (default: the first)"},
        {"tables", 0, FLAG_LIST, &tables, "NAME,...", "For json: only these tables"},
        TIME_FILTER_FLAGS(&filter),
        {"quiet", 'q', FLAG_SWITCH, &quiet, NULL, "Do not say what was written"},
        {"lazy", 'l', FLAG_BOOL, &nsys_omits_empty_tables},
        {0},
    };
    g_auto(GStrv) files = flags_parse(command, flags, argv, error);
    if (!files)
        return FALSE;
    if (g_strv_length(files) != 1)
        return fail_usage(error, "export takes one report file, as in: %s", command->example);
    const ExportFormat *format = type >= 0 ? export_formats[type] : format_of(output);
    if (!format)
        return fail_usage(error, "export needs --type %s", types);
    if (output && !*output)
        return fail_usage(error, "--output needs a file name, or - for standard output");
    if (event && stacks > EXPORT_CPU_STACKS)
        return fail_usage(error, "--event applies only to --stacks cpu");
    if (tables && !*tables)
        return fail_usage(error, "--tables needs the name of a table");
    if (!check_flag(format, EXPORT_TAKES_STACKS, stacks >= 0, "--stacks", error) ||
        !check_flag(format, EXPORT_TAKES_STACKS, !shows_inlined, "--inline", error) ||
        !check_flag(format, EXPORT_TAKES_STACKS, event != NULL, "--event", error) ||
        !check_flag(format, EXPORT_TAKES_TABLES, tables != NULL, "--tables", error) ||
        !check_flag(format, EXPORT_TAKES_WINDOW, filter.time != NULL, "--filter-time", error) ||
        !check_flag(format, EXPORT_TAKES_WINDOW, filter.nvtx_range != NULL, "--filter-nvtx", error))
        return FALSE;

    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) written = g_ptr_array_new_with_free_func(g_free);
    ExportRequest request = {.stacks = MAX(stacks, 0),
                             .tables = (const char *const *)tables,
                             .event = event,
                             .hides_inlined = !shows_inlined,
                             .notes = notes,
                             .written = written};
    scan_show_progress(!quiet);
    g_autoptr(Report) report = time_filter_open(&filter, files[0], &request.window, error);
    if (!report)
        return FALSE;
    request.report = report;
    g_autofree char *path = output_path(output, report_path(report), format);
    if (is_exported_already(format, files[0], report, path)) {
        if (!quiet)
            message("%s is SQLite already, and is left as it is", path);
        return TRUE;
    }
    if (!export_report(format, &request, path, overwrite, error))
        return FALSE;
    print_notes(notes);
    if (!quiet && written->len == 1)
        message("wrote %s", (const char *)written->pdata[0]);
    else if (!quiet && written->len)
        message("wrote %u files, from %s to %s", written->len, (const char *)written->pdata[0],
                (const char *)written->pdata[written->len - 1]);
    return TRUE;
}

static int run(const Command *command, char **argv, GError **error)
{
    return !export(command, argv, error);
}

const Command export_command = {
    .name = "export",
    .operands = "FILE",
    .summary = "Write a report as a trace, a profile or plain data for other tools",
    .example = "weft export --type perfetto report1.sqlite",
    .run = run,
};
