#include <stdio.h>

#include "base/error.h"
#include "base/progress.h"
#include "cli/commands/commands.h"
#include "cli/flags/filter_flags.h"
#include "cli/print/lacks_text.h"
#include "cli/print/why_answer.h"
#include "model/filter/trigger.h"

typedef struct {
    Filter filter;
} Options;

static const Flag flags[] = {
    FLAG_GROUP_AT(OPTION(filter), filter_flags),
    MEMORY_FLAG,
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    if (!*call->operands)
        return fail_usage(error, "why takes a report, or those of a job's ranks, as in: %s",
                          call->command->example);
    progress_follow_command();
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
    return print_why(report, window, error);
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
