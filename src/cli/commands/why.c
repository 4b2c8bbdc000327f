#include <stdio.h>

#include "base/error.h"
#include "base/parallel.h"
#include "cli/commands/commands.h"
#include "cli/flags/filter_flags.h"
#include "cli/print/heaviest_text.h"
#include "cli/print/lacks_text.h"
#include "cli/print/why_text.h"
#include "model/filter/trigger.h"
#include "model/lacks/unrecorded.h"

static void read_part(guint index, void *report)
{
    if (index == 0)
        report_waits(report);
    else
        repeats_ranges(report);
}

static gboolean tell(Report *report, TimeWindow window, GError **error)
{
    if (!report_may_have_waits(report))
        return fail_with(
            error, "%s is a Hexagon log, which has no waits; try weft stats -r hexagon_func_sum",
            report_path(report));
    Unrecorded unrecorded = report_unrecorded(report);
    if (unrecorded & UNRECORDED_TIMES)
        return (print_heaviest_functions(report, window, "") && report_check(report, error)) ||
               (!*error && fail_with(error, "%s has no samples", report_path(report)));
    run_in_parallel(2, read_part, report);
    const Waits *waits = report_waits(report);
    g_autoptr(Explanation) explanation = explain(waits, window);
    if (!report_check(report, error))
        return FALSE;
    if (!waits->threads->len)
        return fail_with(error, "%s has no threads with times", report_path(report));
    if (!explanation->wall)
        return fail_with(error, "none of %s lies in that time", report_path(report));
    print_explanation(explanation);
    /* The path may then pass by the threads that did the work. */
    if (unrecorded && !(unrecorded & UNRECORDED_SAMPLES) &&
        (unrecorded & UNRECORDED_SWITCHES || explanation->unexplained > explanation->wall / 2))
        print_heaviest_functions(report, window, "\n");
    return report_check(report, error);
}

typedef struct {
    Filter filter;
} Options;

static const Flag flags[] = {
    FLAG_GROUP_AT(OPTION(filter), filter_flags),
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    if (!*call->operands)
        return fail_usage(error, "why takes a report, or those of a job's ranks, as in: %s",
                          call->command->example);
    TimeWindow window;
    g_autoptr(Report) report =
        filter_open_as_one(&options->filter, (const char *const *)call->operands, &window, error);
    if (!report)
        return FALSE;
    tell_lacks(report_lacks(report), TRUE);
    g_autofree char *trigger = NULL;
    if (!call->operands[1] &&
        !filter_to_trigger(&options->filter, report, &window, &trigger, error))
        return FALSE;
    if (trigger)
        printf("%s\n\n", trigger);
    return tell(report, window, error);
}

const Command why_command = {
    .name = "why",
    .operands = "FILE...",
    .summary = "Say what the wall time went to, who waited for whom, and what would shorten it",
    .example = "weft why report1.sqlite",
    .flags = flags,
    COMMAND_OPTIONS(Options, .filter = {0}),
    .run = run,
};
