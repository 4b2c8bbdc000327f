#include "cli/commands/stats.h"

#include <string.h>

#include "analysis/stats/registry.h"
#include "base/error.h"
#include "base/message.h"
#include "base/permissions.h"
#include "base/progress.h"
#include "cli/commands/commands.h"
#include "cli/commands/totals.h"
#include "cli/print/lacks_text.h"
#include "cli/print/output.h"
#include "report/read/database.h"
#include "report/read/lookup.h"

enum {
    OVERVIEW_ROWS = 10,
    TOTAL_UNSET = -1,
    MAX_PATHS_SHOWN = 3,
    MAX_THREADS = 8, /* each holds one file's events in memory */
};

typedef struct {
    GStrv reports; /* NULL for every summary that has data */
    Filter filter;
    OutputOptions output;
    int total;     /* a boolean, or TOTAL_UNSET */
    char *formats; /* a list, unlike the --format of other commands */
    gboolean lists_reports, nsys_exports_again;
    char *nsys_export, *nsys_scripts;
    gboolean follows_recording; /* whose warnings the user has just seen */
} Options;

static void print_report_list(void)
{
    static const char *const headings[] = {
        [STATS_OVERVIEW] = "Summaries. Without --report, those that have data are printed:",
        [STATS_SUMMARY] = "\nThe same data, grouped in other ways:",
        [STATS_TRACE] = "\nA row for each event:",
    };
    for (StatsRole role = 0; role < G_N_ELEMENTS(headings); role++) {
        puts(headings[role]);
        for (const StatsReport *const *each = stats_reports; *each; each++) {
            const StatsReport *kind = *each;
            if (kind->role != role)
                continue;
            printf("  %-25s %s\n", kind->name, kind->description);
            if (!kind->variants && !kind->old_names)
                continue;
            printf("  %-25s", "");
            for (int bit = 0; stats_variant_names[bit]; bit++) {
                if (kind->variants & 1 << bit)
                    printf(" [:%s]", stats_variant_names[bit]);
            }
            printf(kind->old_names ? " (also %s)\n" : "\n", kind->old_names);
        }
    }
}

static gboolean print_named_report(Output *output, StatsQuery query, const char *name,
                                   const Options *options, GError **error)
{
    const StatsReport *kind = stats_find(name, &query.variants, error);
    const char *path = report_path(query.report);
    if (!kind ||
        !output_begin(output, &(OutputHeading){path, name, stats_title(kind, query.report)}, error))
        return FALSE;
    query.drain = output_drain(output);
    g_autoptr(Table) table = stats_run(kind, &query, error);
    if (!table || !output_end(output, table, error))
        return FALSE;
    if (!output_row_count(output) && !options->output.quiet)
        message("%s has no data for %s%s", path, name, filter_phrase(&options->filter));
    return TRUE;
}

static void append_word(GString *command, const char *word)
{
    gboolean is_plain = !word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+./:@")];
    g_autofree char *quoted = is_plain ? NULL : g_shell_quote(word);
    g_string_append_printf(command, " %s", quoted ?: word);
}

/* The command that prints one report whole, for the same events. */
static char *command_for(const char *name, const char *const *paths, const Options *options)
{
    GString *command = g_string_new(paths[1] ? "weft stats --total true -r" : "weft stats -r");
    append_word(command, name);
    for (const Flag *flag = filter_flags; flag->name; flag++) {
        const char *value = *filter_value(&options->filter, flag);
        if (value)
            append_word(g_string_append(g_string_append(command, " --"), flag->name), value);
    }
    if (options->filter.event)
        append_word(g_string_append(command, " --event"), options->filter.event);
    if (g_strv_length((char **)paths) > MAX_PATHS_SHOWN)
        return g_string_free(g_string_append(command, " FILE..."), FALSE);
    for (; *paths; paths++)
        append_word(command, *paths);
    return g_string_free(command, FALSE);
}

/* The summaries that have data, of one file or in total. */
typedef struct {
    Output *output;
    const Options *options;
    const char *const *paths;
    const char *subject; /* what a message calls them */
    const char *input_path;
    Report *report; /* if it is of one file */
    gboolean has_printed;
} Overview;

static gboolean overview_add(Overview *overview, const char *name, const char *title,
                             const Table *table, GError **error)
{
    g_autofree char *see_all = command_for(name, overview->paths, overview->options);
    g_autofree char *without_variant = g_strndup(name, strcspn(name, ":"));
    OutputHeading heading = {overview->input_path, without_variant, title, OVERVIEW_ROWS, see_all};
    overview->has_printed |= table->row_count > 0;
    return !table->row_count || output_table(overview->output, &heading, table, error);
}

static void overview_end(const Overview *overview, guint64 warnings)
{
    if (overview->options->output.quiet)
        return;
    if (!overview->has_printed)
        message("%s has no events to summarize%s", overview->subject,
                filter_phrase(&overview->options->filter));
    g_autofree char *whole = command_for("NAME", overview->paths, overview->options);
    if (output_hid_columns(overview->output))
        message("some columns did not fit; for all of a table: %s", whole);
    g_autofree char *command = command_for("diagnostics", overview->paths, &(Options){0});
    if (warnings)
        message("the %s %ju warning%s; see: %s",
                overview->paths[1] ? "recordings have" : "recording has", (uintmax_t)warnings,
                warnings == 1 ? "" : "s", command);
}

static gboolean print_in_overview(const StatsReport *kind, const Table *table, void *data,
                                  GError **error)
{
    Overview *overview = data;
    const char *name = stats_usual_name(kind, overview->report),
               *title = stats_title(kind, overview->report);
    progress_pause();
    gboolean is_printed = overview_add(overview, name, title, table, error);
    progress_resume();
    return is_printed;
}

static gboolean print_overview(Output *output, const StatsQuery *query, const Options *options,
                               GError **error)
{
    const char *path = report_path(query->report);
    Overview overview = {output, options, (const char *[]){path, NULL}, path, path, query->report};
    StatsQuery limited = *query;
    limited.drain.row_limit = query->is_for_reading ? OVERVIEW_ROWS : 0;
    if (!stats_run_overview(&limited, print_in_overview, &overview, error))
        return FALSE;
    fflush(stdout);
    if (!report_check(query->report, error))
        return FALSE;
    overview_end(&overview, options->follows_recording ? 0 : count_warnings(query->report));
    return TRUE;
}

static gboolean print_file(Output *output, const char *path, const Options *options, GError **error)
{
    TimeWindow window;
    g_autoptr(Report) report = filter_open(&options->filter, path, &window, error);
    if (!report)
        return FALSE;
    output_tell_lacks(output, report_lacks(report));
    StatsQuery query = {report, window, .is_for_reading = output_is_for_reading(output)};
    if (!options->reports)
        return print_overview(output, &query, options, error);
    for (char **name = options->reports; *name; name++) {
        if (!print_named_report(output, query, *name, options, error))
            return FALSE;
    }
    return TRUE;
}

/* A bad file does not keep the others from being printed. */
static gboolean print_files(const char *const *paths, const Options *options, GError **error)
{
    gboolean several_tables = paths[1] || !options->reports || options->reports[1];
    g_autoptr(Output) output = output_new(&options->output, several_tables, error);
    if (!output)
        return FALSE;
    if (!paths[1])
        return print_file(output, paths[0], options, error);

    output_name_inputs(output);
    gboolean all_printed = TRUE;
    for (; *paths; paths++) {
        g_autoptr(GError) failure = NULL;
        if (!print_file(output, *paths, options, &failure)) {
            message("%s", failure->message);
            all_printed = FALSE;
        }
    }
    return all_printed;
}

/* The `first` file, which may be NULL, says what the samples are of. */
static gboolean print_total(Overview *overview, Totals *totals, guint report, Report *first,
                            GError **error)
{
    Output *output = overview->output;
    const char *name = totals_report_name(totals, report);
    guint64 files = totals_status(totals)->files_read;
    const StatsReport *kind = totals_report_kind(totals, report);
    g_autofree char *title =
        g_strdup_printf("%s of %ju file%s", first ? stats_title(kind, first) : kind->title,
                        (uintmax_t)files, files == 1 ? "" : "s");
    if (!overview->options->reports) {
        g_autoptr(Table) table = totals_table(totals, report, (TableDrain){0});
        return overview_add(overview, name, title, table, error);
    }
    if (!output_begin(output, &(OutputHeading){overview->input_path, name, title}, error))
        return FALSE;
    g_autoptr(Table) table = totals_table(totals, report, output_drain(output));
    if (!output_end(output, table, error))
        return FALSE;
    if (!output_row_count(output) && !overview->options->output.quiet)
        message("the files have no data for %s%s", name, filter_phrase(&overview->options->filter));
    return TRUE;
}

/* A bad file is left out of every table, and the status tells. */
static gboolean print_totals(const char *const *paths, const Options *options,
                             const Workers *workers, GError **error)
{
    g_autoptr(Output) output =
        output_new(&options->output, !options->reports || options->reports[1], error);
    if (!output)
        return FALSE;
    /* Other ranks may be the ones that open them. */
    for (const char *const *name = paths; workers->count > 1 && *name; name++) {
        g_autofree char *path = report_find_file(*name);
        permissions_note_input(path);
    }
    TotalsRequest request = {paths, (const char *const *)options->reports, options->filter,
                             !options->output.quiet};
    g_autoptr(Totals) totals = totals_read(&request, workers);
    const TotalsStatus *status = totals_status(totals);
    output_tell_lacks(output, status->lacks);
    for (guint i = 0; i < status->failures->len; i++)
        message("%s", (const char *)status->failures->pdata[i]);
    if (!status->files_read)
        return FALSE;

    /* Output files are named as if for an input called "total" beside the first. */
    g_autofree char *folder = g_path_get_dirname(paths[0]);
    g_autofree char *name = g_build_filename(g_str_equal(folder, ".") ? "" : folder, "total", NULL);
    Overview overview = {output, options, paths, "the total", name};
    g_autoptr(Report) first =
        g_file_test(paths[0], G_FILE_TEST_IS_REGULAR) ? report_open(paths[0], NULL) : NULL;
    for (guint i = 0; i < totals_report_count(totals); i++) {
        if (!print_total(&overview, totals, i, first, error))
            return FALSE;
    }
    fflush(stdout);
    if (!options->reports)
        overview_end(&overview, status->warnings);
    return !status->failures->len ||
           fail_with(error, "the totals leave out %u of the %u files", status->failures->len,
                     g_strv_length((char **)paths));
}

/*
 * Several files have always been printed one after another, and scripts rely on that. But no script
 * of that time asked for an MPI report, or had ranks that weft had traced.
 */
static gboolean are_ranks(const char *const *paths, GStrv reports)
{
    for (; reports && *reports; reports++) {
        if (g_str_has_prefix(*reports, "mpi_") || g_str_equal(*reports, "rank_sum"))
            return TRUE;
    }
    for (; *paths; paths++) {
        g_autofree char *path = report_find_file(*paths);
        g_autoptr(Report) report = report_open(path, NULL);
        if (report)
            return report_is_from_weft(report) && report_has_rows(report, "MPI_RANKS");
    }
    return FALSE;
}

static gboolean print_inputs(const char *const *paths, const Options *options,
                             const Workers *workers, GError **error)
{
    int total = options->total;
    if (!paths[1] && total != TRUE)
        return print_files(paths, options, error);
    if (total == TOTAL_UNSET ? are_ranks(paths, options->reports) : total)
        return print_totals(paths, options, workers, error);
    gboolean all_printed = print_files(paths, options, error);
    fflush(stdout);
    if (total == TOTAL_UNSET && !options->output.quiet && !*error)
        message("each file has tables of its own; --total true adds them up");
    return all_printed;
}

/* A comma is part of a name, unless the formats are a list too or an item is "-" or ".". */
static GStrv list_destinations(const char *text, gboolean is_list)
{
    g_auto(GStrv) items = g_strsplit(text, ",", -1);
    is_list |= g_strv_contains((const char *const *)items, "-") ||
               g_strv_contains((const char *const *)items, ".");
    return is_list && *items ? g_steal_pointer(&items) : g_strdupv((char *[]){(char *)text, NULL});
}

static char *item_or_last(GStrv list, guint position)
{
    return list[MIN(position, g_strv_length(list) - 1)];
}

/*
 * As in nsys, --format and --output may be lists. Their items go with the reports one by one, and
 * the last of a shorter list repeats.
 */
static gboolean print_each_way(const char *const *paths, const Options *options,
                               const Workers *workers, GError **error)
{
    g_auto(GStrv) formats = g_strsplit(options->formats ?: "", ",", -1);
    guint format_count = options->formats ? MAX(g_strv_length(formats), 1) : 0;
    g_autofree int *choices = g_new(int, format_count);
    for (guint i = 0; i < format_count; i++) {
        if (!flag_parse_choice("format", TABLE_FORMAT_NAMES, formats[i] ?: "", &choices[i], error))
            return FALSE;
    }
    g_auto(GStrv) destinations =
        list_destinations(options->output.destination ?: "-", format_count > 1);
    guint ways = MAX(format_count, g_strv_length(destinations));
    gboolean splits_reports = ways > 1 && options->reports;
    if (splits_reports)
        ways = MAX(ways, g_strv_length(options->reports));
    for (guint i = 0; i < ways; i++) {
        Options one = *options;
        char *report[] = {splits_reports ? item_or_last(options->reports, i) : NULL, NULL};
        one.reports = splits_reports ? report : options->reports;
        one.output.destination = item_or_last(destinations, i);
        if (format_count)
            one.output.format = choices[MIN(i, format_count - 1)];
        if (!print_inputs(paths, &one, workers, error))
            return FALSE;
    }
    return TRUE;
}

gboolean stats_print_summaries(const char *report_path, GError **error)
{
    Options options = {.output = OUTPUT_OPTIONS_INIT, .follows_recording = TRUE};
    return print_files((const char *[]){report_path, NULL}, &options, error);
}

static gboolean check_report_names(GStrv names, GError **error)
{
    if (names && !names[0])
        return fail_usage(error, "--report needs a name; see 'weft stats --help-reports'");
    for (StatsVariant variants; names && *names; names++) {
        if (!stats_find(*names, &variants, error))
            return FALSE;
    }
    return TRUE;
}

static void list_reports(WordVisitor visit, void *data)
{
    for (const StatsReport *const *report = stats_reports; *report; report++)
        visit((*report)->name, (*report)->description, data);
}

static const Flag flags[] = {
    {"report", 'r', FLAG_LIST, OPTION(reports), "NAME,...",
     "Reports to print (default: the summaries that have data)", list_reports, "REPORTS"},
    {"total", 0, FLAG_BOOL, OPTION(total), NULL,
     "Add several files up, or print each (default: add up the ranks of an MPI job)"},
    {"format", 'f', FLAG_TEXT, OPTION(formats), TABLE_FORMAT_NAMES,
     "How to print (default: column, or csv in files)"},
    FLAG_GROUP_AT(OPTION(output), output_flags),
    FLAG_GROUP_AT(OPTION(filter), filter_flags),
    EVENT_FLAG(OPTION(filter.event)),
    {"help-reports", 0, FLAG_SWITCH, OPTION(lists_reports), NULL, "List the reports"},
    {"force-export", 0, FLAG_BOOL, OPTION(nsys_exports_again)},
    {"sqlite", 0, FLAG_TEXT, OPTION(nsys_export)},
    {"report-dir", 0, FLAG_TEXT, OPTION(nsys_scripts)},
    MEMORY_FLAG,
    {0},
};

gboolean stats_as_leader(Invocation *call, const Workers *workers, GError **error)
{
    Options *options = call->options;
    GStrv files = call->operands;
    options->output.is_relayed = workers->send != NULL;
    if (options->lists_reports) {
        print_report_list();
        return TRUE;
    }
    if (!files[0])
        return fail_usage(error, "stats needs a report file, as in: %s", call->command->example);
    if (!check_report_names(options->reports, error) || !filter_check(&options->filter, error))
        return FALSE;
    options->filter.may_match_nobody = files[1] != NULL;
    if (options->nsys_scripts)
        message("--report-dir is ignored: weft runs no report scripts; see 'weft query --help'");

    /* To nsys, --sqlite is where the export of its one input is kept. */
    gboolean has_export =
        options->nsys_export && !files[1] && g_file_test(options->nsys_export, G_FILE_TEST_EXISTS);
    g_autoptr(Array) lacks = lacks_new();
    if (has_export)
        lacks_check_age(lacks, options->nsys_export, files[0]);
    tell_lacks(lacks, FALSE);
    return print_each_way(has_export ? (const char *[]){options->nsys_export, NULL}
                                     : (const char **)files,
                          options, workers, error);
}

static gboolean run(Invocation *call, GError **error)
{
    const Workers alone = {.count = 1, .threads = MIN(g_get_num_processors(), MAX_THREADS)};
    return stats_as_leader(call, &alone, error);
}

const Command stats_command = {
    .name = "stats",
    .operands = "FILE...",
    .summary = "Print summaries and traces of a report",
    .example = "weft stats --report osrt_sum --format csv report1.sqlite",
    .flags = flags,
    COMMAND_OPTIONS(Options, .output = OUTPUT_OPTIONS_INIT, .total = TOTAL_UNSET),
    .run = run,
};
