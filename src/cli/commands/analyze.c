#include <string.h>

#include "analysis/rules/rules.h"
#include "base/containers/sorting.h"
#include "base/error.h"
#include "base/message.h"
#include "base/parallel.h"
#include "base/progress.h"
#include "cli/commands/commands.h"
#include "cli/flags/filter_flags.h"
#include "cli/print/output.h"
#include "cli/print/prose.h"
#include "model/lacks/lacks.h"

enum {
    OVERVIEW_ROWS = 10,
    OVERVIEW_LEAST_NS = 1000000,
};

static void print_rule_list(void)
{
    for (const Rule *const *rule = rules; *rule; rule++) {
        printf("%s: %s\n", (*rule)->name, (*rule)->title);
        print_paragraph("   ", (*rule)->problem);
        for (size_t i = 0; i < MAX_RULE_OPTIONS && (*rule)->options[i].name; i++) {
            const RuleOption *option = &(*rule)->options[i];
            g_autofree char *setting = g_strdup_printf(":%s=%g", option->name, option->usual);
            printf("    %-15s %s\n", setting, option->meaning);
        }
        putchar('\n');
    }
    printf("Every rule also takes :rows=N or :rows=all (default: %d).\n", DEFAULT_FINDING_LIMIT);
}

static char *describe_total(const Findings *findings)
{
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%zu finding%s, ", findings->count, findings->count == 1 ? "" : "s");
    if (findings->rule->costs_bytes)
        g_string_append_printf(text, "%.1f MB", (double)findings->cost / 1e6);
    else
        prose_add_time(text, findings->cost);
    return g_string_free(g_string_append(text, " in all"), FALSE);
}

typedef struct {
    Output *output;
    const OutputOptions *options;
    const char *path;
    gboolean were_named; /* the rules, perhaps with options */
} Printer;

static gboolean print_findings(const Printer *printer, const Findings *findings, GError **error)
{
    const Rule *rule = findings->rule;
    gboolean explains = findings->count && !printer->options->quiet;
    gboolean is_read = output_is_for_reading(printer->output);
    g_autofree char *total = describe_total(findings);
    g_autofree char *see_all = printer->were_named
                                   ? g_strdup("add :rows=all to the rule")
                                   : g_strdup_printf("--rule %s:rows=all", rule->name);

    if (!output_begin(printer->output, &(OutputHeading){printer->path, rule->name, rule->title},
                      error))
        return FALSE;
    if (explains && is_read) {
        g_autofree char *problem = g_strdup_printf("%s. %s", total, rule->problem);
        print_paragraph("", problem);
        print_paragraph(" Try:", rule->advice);
        putchar('\n');
    }
    if (!output_end(printer->output, findings->table, error))
        return FALSE;

    size_t left_out = findings->count - findings->table->row_count;
    if (explains && is_read && left_out)
        printf(" ... and %zu more; for all: %s\n", left_out, see_all);
    fflush(stdout);
    if (explains && !is_read)
        message("%s: %s%s%s. %s", rule->name, total, left_out ? "; to list them all: " : "",
                left_out ? see_all : "", rule->advice);
    else if (!findings->had_data && !printer->options->quiet)
        message("%s: %s has no %s", rule->name, printer->path, rule->needs);
    else if (!findings->count && !printer->options->quiet)
        message("%s found nothing", rule->name);
    return TRUE;
}

static int compare_costs(const void *left, const void *right)
{
    const Findings *a = *(Findings *const *)left, *b = *(Findings *const *)right;
    return COMPARE(a->rule->costs_bytes, b->rule->costs_bytes) ?: COMPARE(b->cost, a->cost);
}

static void print_names(const char *lead, GStrvBuilder *builder)
{
    g_auto(GStrv) names = g_strv_builder_end(builder);
    g_autofree char *list = g_strjoinv(", ", names);
    if (*names)
        print_paragraph(lead, list);
}

/* For a person: the costliest rule first, and only a mention of those that found little. */
static gboolean print_overview(const Printer *printer, GPtrArray *results, GError **error)
{
    g_ptr_array_sort(results, compare_costs);
    g_autoptr(GStrvBuilder) minor = g_strv_builder_new();
    g_autoptr(GStrvBuilder) clean = g_strv_builder_new();
    g_autoptr(GStrvBuilder) idle = g_strv_builder_new();
    const char *spacing = "";
    for (guint i = 0; i < results->len; i++) {
        Findings *findings = results->pdata[i];
        if (findings->cost < OVERVIEW_LEAST_NS) {
            g_strv_builder_add(findings->count      ? minor
                               : findings->had_data ? clean
                                                    : idle,
                               findings->rule->name);
            continue;
        }
        table_truncate(findings->table, OVERVIEW_ROWS);
        if (!print_findings(printer, findings, error))
            return FALSE;
        spacing = "\n";
    }
    if (printer->options->quiet)
        return TRUE;
    fputs(spacing, stdout);
    print_names(" Under 1 ms in all:", minor);
    print_names(" Nothing found:    ", clean);
    print_names(" No data to judge: ", idle);
    return TRUE;
}

typedef struct {
    const Array *requests;
    Report *report;
    TimeWindow window;
    gboolean is_for_scripts;
    GPtrArray *results;
} RuleJob;

static void run_one_rule(guint number, void *data)
{
    const RuleJob *job = data;
    RuleRequest request = array_index(job->requests, RuleRequest, number);
    request.is_for_scripts = job->is_for_scripts;
    job->results->pdata[number] = rule_run(&request, job->report, job->window, NULL);
}

static gboolean run_rules(const Printer *printer, const Array *requests, Report *report,
                          TimeWindow window, GError **error)
{
    g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func((GDestroyNotify)findings_free);
    g_ptr_array_set_size(results, (int)requests->len);
    /* A thread for each, since many begin by waiting for the same model to be read. */
    run_in_parallel(
        requests->len, run_one_rule,
        &(RuleJob){requests, report, window, !output_is_for_reading(printer->output), results});
    if (!report_check(report, error))
        return FALSE;
    if (!printer->were_named && output_is_for_reading(printer->output))
        return print_overview(printer, results, error);

    gboolean has_printed = FALSE;
    for (guint i = 0; i < results->len; i++) {
        const Findings *findings = results->pdata[i];
        if (!printer->were_named && !findings->count)
            continue;
        if (!print_findings(printer, findings, error))
            return FALSE;
        has_printed = TRUE;
    }
    if (!has_printed && !printer->options->quiet)
        message("no rule found anything");
    return TRUE;
}

static Array *parse_requests(GStrv texts, GError **error)
{
    g_autoptr(Array) requests = array_new(sizeof(RuleRequest));
    for (const Rule *const *rule = rules; !texts && *rule; rule++) {
        RuleRequest request = rule_request(*rule);
        array_add(requests, request);
    }
    for (char **text = texts; text && (*text || text == texts); text++) {
        RuleRequest request;
        if (!rule_request_parse(*text ?: "", &request, error))
            return NULL;
        array_add(requests, request);
    }
    return g_steal_pointer(&requests);
}

/* "Nothing found" would otherwise read as a clean bill. */
static void mention_empty_window(const Report *report, TimeWindow window)
{
    gint64 duration = report_duration(report);
    if (duration > 0 && window.start > duration)
        message("the filter starts after the recording ends, at %.3f s", (double)duration / 1e9);
}

static void list_rules(WordVisitor visit, void *data)
{
    for (const Rule *const *rule = rules; *rule; rule++)
        visit((*rule)->name, (*rule)->title, data);
}

typedef struct {
    GStrv names;
    OutputOptions output;
    Filter filter;
    gboolean lists_rules, nsys_exports_again;
} Options;

static const Flag flags[] = {
    {"rule", 'r', FLAG_LIST, OPTION(names), "NAME[:OPTION=VALUE],...",
     "Rules to run (default: all)", list_rules, "RULES"},
    FLAG_GROUP_AT(OPTION(output), output_flags),
    FLAG_GROUP_AT(OPTION(filter), filter_flags),
    {"help-rules", 0, FLAG_SWITCH, OPTION(lists_rules), NULL, "List the rules and their options"},
    {"force-export", 0, FLAG_BOOL, OPTION(nsys_exports_again)},
    MEMORY_FLAG,
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv files = call->operands;
    if (options->lists_rules) {
        print_rule_list();
        return TRUE;
    }
    if (g_strv_length(files) != 1)
        return fail_usage(error, "analyze takes one report file, as in: %s",
                          call->command->example);

    if (!options->output.quiet)
        progress_follow_command();
    g_autoptr(Array) requests = parse_requests(options->names, error);
    TimeWindow window;
    g_autoptr(Report) report =
        requests ? filter_open(&options->filter, files[0], &window, error) : NULL;
    g_autoptr(Output) output =
        report ? output_new(&options->output, requests->len > 1, error) : NULL;
    if (!output)
        return FALSE;
    output_tell_lacks(output, report_lacks(report));
    if (!options->output.quiet)
        mention_empty_window(report, window);
    Printer printer = {output, &options->output, report_path(report), options->names != NULL};
    return run_rules(&printer, requests, report, window, error);
}

const Command analyze_command = {
    .name = "analyze",
    .operands = "FILE",
    .summary = "Find wasted time in a report, and say what to try",
    .example = "weft analyze --rule lock_contention,gpu_gaps:gap=100 report1.sqlite",
    .flags = flags,
    COMMAND_OPTIONS(Options, .output = OUTPUT_OPTIONS_INIT),
    .run = run,
};
