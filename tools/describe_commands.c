/* Prints docs/commands.md. */
#include <stdio.h>

#include "cli/commands/commands.h"

static void print_cell(const char *format, const char *text)
{
    g_autoptr(GString) cell = g_string_new(NULL);
    g_string_printf(cell, format, text);
    g_string_replace(cell, "|", "\\|", 0);
    printf("| %s ", cell->str);
}

static void print_command(const Command *command)
{
    printf("\n## weft %s\n\n%s.\n\nExample: `%s`\n\nUsage: `weft %s [FLAGS]%s%s`\n", command->name,
           command->summary, command->example, command->name, command->operands ? " " : "",
           command->operands ?: "");
    const char *heading = "\n| Flag | Meaning |\n|---|---|\n";
    g_autofree Flag *flags = flags_expand(command->flags);
    for (const Flag *flag = flags; flag->name; flag++) {
        if (!flag->help)
            continue;
        fputs(heading, stdout);
        heading = "";
        g_autofree char *synopsis = flag_synopsis(flag);
        print_cell("`%s`", synopsis);
        print_cell("%s", flag->help);
        puts("|");
    }
}

int main(void)
{
    puts("# Commands\n\n"
         "`make docs` writes this page from the declarations in `src/cli/commands/`.\n"
         "`weft COMMAND --help` and `man weft-COMMAND` list the same flags.\n\n"
         "| Command | What it does |\n|---|---|");
    for (const Command *const *command = commands; *command; command++)
        printf("| [`weft %s`](#weft-%s) | %s |\n", (*command)->name, (*command)->name,
               (*command)->summary);
    puts("\n`weft-mpi stats` takes the flags of `weft stats`, and spreads the files over MPI "
         "ranks.\n"
         "\n## What they share\n\n"
         "- Booleans take `true` or `false`. `--flag value` and `--flag=value` both work, and a "
         "list "
         "flag may repeat. Flags cannot be abbreviated.\n"
         "  With a letter, `-o name`, `-oname` and `-o=name` are the same.\n"
         "- A value in parentheses after a flag's meaning is its default. A boolean without one is "
         "false.\n"
         "- A report's `.sqlite` may be left out.\n"
         "- Results go to stdout and messages to stderr. Progress is shown only on a terminal.\n"
         "- Every command says first [what a report lacks](reports.md#what-a-report-lacks).\n"
         "- No file is overwritten without `--force-overwrite true`.\n"
         "- The exit status is 0 for success, 1 for a failure or a regression found, and 2 for "
         "wrong "
         "usage. `weft profile` exits as its program did.");
    for (const Command *const *command = commands; *command; command++)
        print_command(*command);
    return 0;
}
