#include "import/import.h"

#include "base/error.h"
#include "base/message.h"
#include "cli/flags/flags.h"
#include "record/core/run_files.h"

static gboolean import(const Command *command, char **argv, GError **error)
{
    g_autofree char *name = NULL;
    g_auto(GStrv) symbols = NULL;
    g_auto(GStrv) remaps = NULL;
    double clock_mhz = -1;
    gboolean overwrite = FALSE, quiet = FALSE;
    const Flag flags[] = {
        {"output", 'o', FLAG_TEXT, &name, "NAME", "Name of the report; .sqlite is added"},
        {"force-overwrite", 'f', FLAG_BOOL, &overwrite, NULL, "Replace an existing report"},
        {"symbols", 0, FLAG_REPEATED, &symbols, "ELF[@ASID]",
         "The program that ran, for names and lines; may repeat"},
        {"remap", 'R', FLAG_REPEATED, &remaps, "OLD=NEW",
         "For hpcrun-flat: binaries and sources under OLD are under NEW here; may repeat"},
        {"clock-mhz", 0, FLAG_NUMBER, &clock_mhz, "N",
         "Cycles in a microsecond (default: 1000, so that a cycle is a nanosecond)"},
        {"quiet", 'q', FLAG_SWITCH, &quiet, NULL, "Do not say what was written"},
        {0},
    };
    g_auto(GStrv) inputs = flags_parse(command, flags, argv, error);
    if (!inputs)
        return FALSE;
    if (!*inputs || !name)
        return fail_usage(error, "import takes -o and at least one input, as in: %s",
                          command->example);
    if (clock_mhz >= 0 && (clock_mhz < 0.001 || clock_mhz > 1e6))
        return fail_usage(error, "--clock-mhz takes a number from 0.001 to 1000000");
    g_autofree char *path = run_files_report_path(name, error);
    if (!path)
        return FALSE;

    const ImportRequest request = {
        .inputs = (const char *const *)inputs,
        .symbols = (const char *const *)symbols,
        .remaps = (const char *const *)remaps,
        .clock_mhz = MAX(clock_mhz, 0),
    };
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    if (!import_report(&request, path, overwrite, notes, error))
        return FALSE;
    print_notes(notes);
    if (!quiet)
        message("wrote %s", path);
    return TRUE;
}

static int run(const Command *command, char **argv, GError **error)
{
    return !import(command, argv, error);
}

const Command import_command = {
    .name = "import",
    .operands = "INPUT...",
    .summary = "Make a report from a Hexagon event log or an hpcrun-flat profile",
    .example = "weft import --symbols prog.elf -o run run.log",
    .run = run,
};
