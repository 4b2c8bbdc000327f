#include <stdio.h>
#include <string.h>

#include "base/message.h"
#include "cli/commands/commands.h"
#include "cli/completion.h"
#include "cli/manual.h"

static void print_help(FILE *out)
{
    fputs("weft: where did the time go, and why did it wait?\n\n"
          "Usage: weft COMMAND [FLAGS] ...\n\n",
          out);
    for (size_t i = 0; commands[i]; i++)
        fprintf(out, "  %-8s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(out, "\n'weft COMMAND --help' lists a command's flags. Example:\n  %s\n",
            profile_command.example);
}

static int write_manual(const char *folder)
{
    g_autoptr(GError) error = NULL;
    if (manual_write(folder, &error))
        return EXIT_SUCCESS;
    message("%s", error->message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    /* GLib's first parse takes a lock. Among threads that can set errno, which fails the parse. */
    g_ascii_strtoull("0", NULL, 10);
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (argc == 3 && strcmp(argv[1], "help") == 0) {
        argv[1] = argv[2];
        argv[2] = "--help";
    }
    if (g_strv_contains((const char *[]){"--help", "-h", "help", NULL}, argv[1])) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (g_strv_contains((const char *[]){"--version", "-v", NULL}, argv[1])) {
        puts("weft " WEFT_VERSION);
        return EXIT_SUCCESS;
    }
    /* These two are for the shells and for the build. */
    if (strcmp(argv[1], "--complete") == 0) {
        completion_print(argv + 2);
        return EXIT_SUCCESS;
    }
    if (argc == 3 && strcmp(argv[1], "--write-manual") == 0)
        return write_manual(argv[2]);
    for (size_t i = 0; commands[i]; i++) {
        if (strcmp(argv[1], commands[i]->name) == 0)
            return command_run(commands[i], argv + 1);
    }
    message("there is no command '%s'; see 'weft --help'", argv[1]);
    return EXIT_USAGE;
}
