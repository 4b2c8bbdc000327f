#include "import/import.h"

#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"
#include "cli/inputs/inputs.h"
#include "cli/print/lacks_text.h"
#include "merge/merge.h"
#include "record/core/run_files.h"

typedef struct {
    char *name;
    GStrv symbols, remaps;
    double clock_mhz;
    gboolean overwrite, quiet;
} Options;

static const Flag flags[] = {
    {"output", 'o', FLAG_TEXT, OPTION(name), "NAME", "Name of the report; .sqlite is added"},
    {"force-overwrite", 'f', FLAG_BOOL, OPTION(overwrite), NULL, "Replace an existing report"},
    {"symbols", 0, FLAG_REPEATED, OPTION(symbols), "ELF[@ASID]",
     "The program that ran, for names and lines; may repeat"},
    {"remap", 'R', FLAG_REPEATED, OPTION(remaps), "OLD=NEW",
     "A profile's binaries under OLD are under NEW here; may repeat"},
    {"clock-mhz", 0, FLAG_NUMBER, OPTION(clock_mhz), "N",
     "Cycles in a microsecond (default: 1000, so that a cycle is a nanosecond)"},
    {"quiet", 'q', FLAG_SWITCH, OPTION(quiet), NULL, "Do not say what was written"},
    MEMORY_FLAG,
    {0},
};

/* Several files of a format that is read one file at a time, and then merged. */
static gboolean is_job(const ImportRequest *request)
{
    const ImportFormat *format = request->inputs[1] ? input_format(request->inputs[0]) : NULL;
    return format && format->takes & IMPORT_TAKES_ONE_INPUT && !request->symbols &&
           !request->remaps && !request->clock_mhz;
}

static gboolean import_job(const ImportRequest *request, const char *path, gboolean overwrite,
                           GPtrArray *notes, GError **error)
{
    g_autoptr(Array) lacks = lacks_new();
    gboolean is_merged = import_check_distinct(request, path, error) &&
                         merge_reports(&(MergeRequest){request->inputs, ALIGN_BY_CLOCKS, lacks},
                                       path, overwrite, notes, error);
    tell_lacks(lacks, FALSE);
    return is_merged;
}

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv inputs = call->operands;
    if (!*inputs || !options->name)
        return fail_usage(error, "import takes -o and at least one input, as in: %s",
                          call->command->example);
    if (options->clock_mhz >= 0 && (options->clock_mhz < 0.001 || options->clock_mhz > 1e6))
        return fail_usage(error, "--clock-mhz takes a number from 0.001 to 1000000");
    g_autofree char *path = run_files_report_path(options->name, error);
    if (!path)
        return FALSE;

    g_auto(GStrv) files = inputs_expand_folders(inputs, error);
    if (!files)
        return FALSE;
    const ImportRequest request = {
        .inputs = (const char *const *)files,
        .symbols = (const char *const *)options->symbols,
        .remaps = (const char *const *)options->remaps,
        .clock_mhz = MAX(options->clock_mhz, 0),
    };
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    if (!(is_job(&request) ? import_job : import_report)(&request, path, options->overwrite, notes,
                                                         error))
        return FALSE;
    print_notes(notes);
    if (!options->quiet)
        message("wrote %s", path);
    return TRUE;
}

const Command import_command = {
    .name = "import",
    .operands = "INPUT...",
    .summary = "Make a report from perf.data, a PyTorch or Chrome trace, pprof or another profile",
    .example = "weft import -o run trace.json.gz",
    .flags = flags,
    COMMAND_OPTIONS(Options, .clock_mhz = -1),
    .run = run,
};
