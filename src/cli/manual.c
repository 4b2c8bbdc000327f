#include "cli/manual.h"

#include "cli/commands/commands.h"

#define MPI_SUMMARY "Add up many reports on the ranks of an MPI job"

/* Appends a line in which roff will take nothing for a request, an escape or punctuation. */
static G_GNUC_PRINTF(2, 3) void add_line(GString *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autoptr(GString) line = g_string_new(text);
    g_string_replace(line, "\\", "\\e", 0);
    g_string_replace(line, "-", "\\-", 0);
    g_string_replace(line, "'", "\\(aq", 0);
    g_string_append_printf(page, "%s%s\n", *text == '.' ? "\\&" : "", line->str);
}

static void add_section(GString *page, const char *title)
{
    g_string_append_printf(page, ".SH %s\n", title);
}

static void add_entry(const char *term, const char *meaning, void *page)
{
    g_string_append(page, ".TP\n.B\n");
    add_line(page, "%s", term);
    add_line(page, "%s", meaning);
}

static void add_example(GString *page, const char *example)
{
    add_section(page, "EXAMPLES");
    g_string_append(page, ".EX\n");
    add_line(page, "%s", example);
    g_string_append(page, ".EE\n");
}

static GString *begin_page(const char *name, const char *summary, const char *words,
                           const char *arguments)
{
    GString *page = g_string_new(NULL);
    g_autofree char *title = g_ascii_strup(name, -1);
    g_string_printf(page, ".TH %s 1 \"\" \"weft " WEFT_VERSION "\"\n.nh\n.ad l\n", title);
    add_section(page, "NAME");
    add_line(page, "%s - %c%s", name, g_ascii_tolower(*summary), summary + 1);
    add_section(page, "SYNOPSIS");
    g_string_append(page, ".B\n");
    add_line(page, "%s", words);
    add_line(page, "%s", arguments);
    return page;
}

static gboolean save(const GString *page, const char *folder, const char *name, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.1", folder, name);
    return g_file_set_contents_full(path, page->str, -1, G_FILE_SET_CONTENTS_NONE, 0644, error);
}

static void add_flags(GString *page, const Command *command)
{
    g_autofree Flag *flags = flags_expand(command->flags);
    add_section(page, "OPTIONS");
    for (const Flag *flag = flags; flag->name; flag++) {
        if (!flag->help)
            continue;
        g_autofree char *term = flag_synopsis(flag);
        add_entry(term, flag->help, page);
    }
    add_entry("-h, --help", "List these flags", page);
    for (const Flag *flag = flags; flag->name; flag++) {
        if (flag->words_title) {
            add_section(page, flag->words_title);
            flag_list_words(flag, add_entry, page);
        }
    }
}

static gboolean write_command_page(const Command *command, const char *folder, GError **error)
{
    g_autofree char *name = g_strconcat("weft-", command->name, NULL);
    g_autofree char *words = g_strconcat("weft ", command->name, NULL);
    g_autofree char *arguments =
        g_strconcat("[FLAGS]", command->operands ? " " : NULL, command->operands, NULL);
    g_autoptr(GString) page = begin_page(name, command->summary, words, arguments);
    add_section(page, "DESCRIPTION");
    add_line(page, "%s.", command->summary);
    add_flags(page, command);
    add_example(page, command->example);
    add_section(page, "SEE ALSO");
    g_string_append(page, ".BR weft (1)\n");
    return save(page, folder, name, error);
}

static gboolean write_mpi_page(const char *folder, GError **error)
{
    g_autoptr(GString) page =
        begin_page("weft-mpi", MPI_SUMMARY, "mpirun -n N weft-mpi stats", "[FLAGS] FILE...");
    add_section(page, "DESCRIPTION");
    add_line(page, "Prints what 'weft stats' does, and spreads the files of a total over the "
                   "ranks.\nStart it with the launcher of the MPI that it was built with.");
    add_flags(page, &stats_command);
    add_example(page, "mpirun -n 8 weft-mpi stats rank.*.sqlite");
    add_section(page, "SEE ALSO");
    g_string_append(page, ".BR weft (1),\n.BR weft\\-stats (1)\n");
    return save(page, folder, "weft-mpi", error);
}

static gboolean write_main_page(const char *folder, GError **error)
{
    g_autoptr(GString) page =
        begin_page("weft", "Timeline profiler for whole programs", "weft", "COMMAND [FLAGS] ...");
    add_section(page, "DESCRIPTION");
    add_line(page, "weft runs a program as it is, with no rebuild and no root,\n"
                   "and records what each of its threads did and waited for.\n"
                   "The result is a report: one SQLite file, which the other commands read.\n"
                   "They also read the SQLite exports of NVIDIA Nsight Systems.");
    g_string_append(page, ".PP\n");
    add_line(page, "A flag's value follows a space or an equals sign, and lists may repeat.\n"
                   "Results go to standard output, and messages to standard error.\n"
                   "No file is replaced without --force-overwrite true.");
    add_section(page, "COMMANDS");
    for (const Command *const *command = commands; *command; command++)
        add_entry((*command)->name, (*command)->summary, page);
    add_section(page, "OPTIONS");
    add_entry("-h, --help", "List the commands", page);
    add_entry("--version", "Print the version", page);
    add_section(page, "ENVIRONMENT");
    add_entry("WEFT_JOURNAL_DIR", "Where a recording's journal goes, if not beside the report",
              page);
    add_entry("WEFT_CUPTI", "The CUPTI library to trace CUDA with", page);
    add_entry("WEFT_LIBOMP", "The LLVM OpenMP runtime that stands in for GCC's", page);
    add_section(page, "EXIT STATUS");
    add_line(page, "0 on success, 1 for a failure or a regression found, and 2 for wrong usage.\n"
                   "'weft profile' exits with the program's status:\n"
                   "128 plus the signal if it was killed, and 127 if it was not found.");
    add_example(page, "weft profile --stats true -- python3 train.py\nweft view report1.sqlite");
    add_section(page, "SEE ALSO");
    for (const Command *const *command = commands; *command; command++)
        g_string_append_printf(page, ".BR weft\\-%s (1)%s\n", (*command)->name,
                               command[1] ? "," : "");
    g_string_append(page, ".PP\n");
    add_line(page, "The full manual is in share/doc/weft, where weft is installed.");
    return save(page, folder, "weft", error);
}

gboolean manual_write(const char *folder, GError **error)
{
    for (const Command *const *command = commands; *command; command++) {
        if (!write_command_page(*command, folder, error))
            return FALSE;
    }
    return write_main_page(folder, error) && write_mpi_page(folder, error);
}
