#include "cli/stats.h"

#include "analysis/registry.h"
#include "base/error.h"
#include "cli/output.h"

gboolean stats_print_summaries(const char *report_path, GError **error)
{
    OutputOptions options = OUTPUT_OPTIONS_INIT;
    g_autoptr(Output) output = output_new(&options, TRUE, error);
    g_autoptr(Report) report = report_open(report_path, error);
    if (!report)
        return FALSE;
    for (const StatsReport *const *kind = stats_reports; *kind; kind++) {
        g_autoptr(Table) table = stats_run(*kind, &(StatsQuery){report, ALL_TIME}, error);
        OutputHeading heading = {report_path, (*kind)->name, (*kind)->title};
        if (!table || !output_table(output, &heading, table, error))
            return FALSE;
    }
    return TRUE;
}

static int run(const Command *command, char **argv, GError **error)
{
    g_auto(GStrv) files = flags_parse(command, (Flag[]){{0}}, argv, error);
    return !(files && files[0] && stats_print_summaries(files[0], error));
}

const Command stats_command = {.name = "stats",
                               .operands = "FILE...",
                               .summary = "Print summaries of a report",
                               .example = "weft stats report1.sqlite",
                               .run = run};
