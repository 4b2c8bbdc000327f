#include "merge/merge.h"

#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"
#include "cli/print/lacks_text.h"
#include "record/core/run_files.h"

typedef struct {
    char *name;
    int alignment;
    gboolean overwrite, quiet;
} Options;

static const Flag flags[] = {
    {"output", 'o', FLAG_TEXT, OPTION(name), "NAME", "Name of the merged report; .sqlite is added"},
    {"force-overwrite", 'f', FLAG_BOOL, OPTION(overwrite), NULL, "Replace an existing report"},
    {"align", 0, FLAG_CHOICE, OPTION(alignment), "messages|clocks|starts",
     "Go by the hosts' clocks as MPI messages correct them (default), by those clocks alone, "
     "or begin every recording at 0"},
    {"quiet", 'q', FLAG_SWITCH, OPTION(quiet), NULL, "Do not say what was written"},
    MEMORY_FLAG,
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv inputs = call->operands;
    if (!*inputs || !options->name)
        return fail_usage(error, "merge takes -o and the reports to join, as in: %s",
                          call->command->example);
    g_autofree char *path = run_files_report_path(options->name, error);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Array) lacks = lacks_new();
    const MergeRequest request = {(const char *const *)inputs, options->alignment, lacks};
    gboolean is_merged = path && merge_reports(&request, path, options->overwrite, notes, error);
    tell_lacks(lacks, FALSE);
    if (!is_merged)
        return FALSE;
    print_notes(notes);
    if (!options->quiet)
        message("wrote %s from %u report%s", path, g_strv_length(inputs), inputs[1] ? "s" : "");
    return TRUE;
}

const Command merge_command = {
    .name = "merge",
    .operands = "FILE...",
    .summary = "Join reports, such as those of a job's ranks, into one",
    .example = "weft merge -o job rank.*.sqlite",
    .flags = flags,
    COMMAND_OPTIONS(Options, .alignment = ALIGN_BY_MESSAGES),
    .run = run,
};
