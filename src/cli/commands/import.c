#include "import/import.h"

#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"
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
     "For hpcrun-flat: binaries and sources under OLD are under NEW here; may repeat"},
    {"clock-mhz", 0, FLAG_NUMBER, OPTION(clock_mhz), "N",
     "Cycles in a microsecond (default: 1000, so that a cycle is a nanosecond)"},
    {"quiet", 'q', FLAG_SWITCH, OPTION(quiet), NULL, "Do not say what was written"},
    {0},
};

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

    const ImportRequest request = {
        .inputs = (const char *const *)inputs,
        .symbols = (const char *const *)options->symbols,
        .remaps = (const char *const *)options->remaps,
        .clock_mhz = MAX(options->clock_mhz, 0),
    };
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    if (!import_report(&request, path, options->overwrite, notes, error))
        return FALSE;
    print_notes(notes);
    if (!options->quiet)
        message("wrote %s", path);
    return TRUE;
}

const Command import_command = {
    .name = "import",
    .operands = "INPUT...",
    .summary = "Make a report from a Hexagon event log or an hpcrun-flat profile",
    .example = "weft import --symbols prog.elf -o run run.log",
    .flags = flags,
    COMMAND_OPTIONS(Options, .clock_mhz = -1),
    .run = run,
};
