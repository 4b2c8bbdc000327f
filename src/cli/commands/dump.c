#include <sys/resource.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"
#include "cli/flags/pid_flag.h"
#include "cli/print/dump_output.h"

enum {
    FORMAT_TEXT,
    FORMAT_JSON,
};

typedef struct {
    DumpOptions dump;
    int format;
    int frames;
} Options;

static const Flag flags[] = {
    {"children", 0, FLAG_SWITCH, OPTION(dump.children), NULL, "Include their descendants"},
    {"format", 'f', FLAG_CHOICE, OPTION(format), "text|json", "How to print it (text)"},
    {"source-lines", 0, FLAG_BOOL, OPTION(dump.source_lines), NULL,
     "Look up the files, lines and inlined calls of native frames in DWARF (true)"},
    {"frames", 0, FLAG_CHOICE, OPTION(frames), "python|native|all",
     "native shows the interpreter's C frames in place of Python's; JSON has all (python)"},
    {0},
};

static void tell_of_gaps(const Dump *dump)
{
    foreach(const DumpProcess, process, dump->processes)
    {
        if (process->refusal)
            message("the blocked threads of process %u have no stacks, because %s", process->pid,
                    process->refusal);
        else if (process->has_unknown_python)
            message("process %u " HAS_UNKNOWN_PYTHON, process->pid);
    }
}

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    if (!*call->operands)
        return fail_usage(error, "dump takes the id of a running process, as in: %s",
                          call->command->example);
    /* Each file that a process has mapped is kept open. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    g_autoptr(Array) pids = pids_parse(call->operands, error);
    g_autoptr(Dump) dump = pids ? dump_take(pids, options->dump, error) : NULL;
    if (!dump)
        return FALSE;
    tell_of_gaps(dump);
    if (options->format == FORMAT_JSON)
        print_dump_json(dump);
    else
        print_dump(dump, options->frames);
    return TRUE;
}

const Command dump_command = {
    .name = "dump",
    .operands = "PID...",
    .summary = "Print the stack of each thread of a running process, and what it waits for",
    .example = "weft dump --children 4242",
    .flags = flags,
    COMMAND_OPTIONS(Options, .dump.source_lines = TRUE),
    .run = run,
};
