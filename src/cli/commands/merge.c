#include "merge/merge.h"

#include "base/error.h"
#include "base/message.h"
#include "cli/flags/flags.h"
#include "record/core/run_files.h"

static gboolean merge(const Command *command, char **argv, GError **error)
{
    g_autofree char *name = NULL;
    int alignment = ALIGN_BY_MESSAGES;
    gboolean overwrite = FALSE, quiet = FALSE;
    const Flag flags[] = {
        {"output", 'o', FLAG_TEXT, &name, "NAME", "Name of the merged report; .sqlite is added"},
        {"force-overwrite", 'f', FLAG_BOOL, &overwrite, NULL, "Replace an existing report"},
        {"align", 0, FLAG_CHOICE, &alignment, "messages|clocks|starts",
         "Go by the hosts' clocks as MPI messages correct them (default), by those clocks alone, "
         "or begin every recording at 0"},
        {"quiet", 'q', FLAG_SWITCH, &quiet, NULL, "Do not say what was written"},
        {0},
    };
    g_auto(GStrv) inputs = flags_parse(command, flags, argv, error);
    if (!inputs)
        return FALSE;
    if (!*inputs || !name)
        return fail_usage(error, "merge takes -o and the reports to join, as in: %s",
                          command->example);
    g_autofree char *path = run_files_report_path(name, error);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    const MergeRequest request = {(const char *const *)inputs, alignment};
    if (!path || !merge_reports(&request, path, overwrite, notes, error))
        return FALSE;
    print_notes(notes);
    if (!quiet)
        message("wrote %s from %u report%s", path, g_strv_length(inputs), inputs[1] ? "s" : "");
    return TRUE;
}

static int run(const Command *command, char **argv, GError **error)
{
    return !merge(command, argv, error);
}

const Command merge_command = {
    .name = "merge",
    .operands = "FILE...",
    .summary = "Join reports, such as those of a job's ranks, into one",
    .example = "weft merge -o job rank.*.sqlite",
    .run = run,
};
