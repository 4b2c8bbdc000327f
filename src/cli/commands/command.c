#include "cli/commands/command.h"

#include <locale.h>
#include <signal.h>
#include <stdio.h>

#include "base/error.h"
#include "base/message.h"
#include "base/progress.h"
#include "cli/inputs/inputs.h"
#include "cli/print/prose.h"

enum {
    HELP_COLUMN = 34,
};

void print_notes(const GPtrArray *notes)
{
    for (guint i = 0; i < notes->len; i++)
        message("%s", (const char *)notes->pdata[i]);
}

static void print_help(const Command *command, const Flag *flags)
{
    printf("%s.\n\nUsage: weft %s [FLAGS]%s%s\n\n", command->summary, command->name,
           command->operands ? " " : "", command->operands ?: "");
    for (const Flag *flag = flags; flag->name; flag++) {
        if (!flag->help)
            continue;
        g_autofree char *synopsis = flag_synopsis(flag);
        gboolean fits = strlen(synopsis) + 2 < HELP_COLUMN;
        if (!fits)
            printf("  %s\n", synopsis);
        g_autofree char *lead = g_strdup_printf("  %-*s", HELP_COLUMN - 2, fits ? synopsis : "");
        print_paragraph(lead, flag->help);
    }
    printf("  %-*s %s\n", HELP_COLUMN - 2, "-h, --help", "List these flags");
    printf("\nExample:\n  %s\n", command->example);
}

static int parse_and_run(const Command *command, char **argv, GError **error)
{
    g_autofree Flag *flags = flags_expand(command->flags);
    g_autofree void *options = g_memdup2(command->defaults, command->options_size);
    FlagParse parse = {command->name, command->operands_end_flags};
    g_auto(GStrv) operands = flags_parse(&parse, flags, argv, options, error);
    Invocation call = {command, options, operands};
    if (parse.wants_help)
        print_help(command, flags);
    gboolean ok = parse.wants_help || (operands && command->run(&call, error));
    flags_free_values(flags, options);
    return ok ? EXIT_SUCCESS : call.exit_status ?: EXIT_FAILURE;
}

int command_run(const Command *command, char **argv)
{
    /* Only the character set follows the user's locale: numbers must read the same anywhere. */
    setlocale(LC_CTYPE, "");
    inputs_allow_conversion();

    g_autoptr(GError) error = NULL;
    int status = parse_and_run(command, argv, &error);
    progress_end_command();
    if (!error && (fflush(stdout) != 0 || ferror(stdout))) {
        set_errno_error(&error, "cannot write to standard output");
        status = status ? status : EXIT_FAILURE;
    }
    if (error)
        message("%s", error->message);
    if (status < 0) {
        signal(-status, SIG_DFL);
        raise(-status);
        status = 128 - status; /* as a shell counts, should the signal be blocked */
        ;
    }
    return g_error_matches(error, WEFT_ERROR, WEFT_ERROR_USAGE) ? EXIT_USAGE : status;
}
