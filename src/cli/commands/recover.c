#include <stdlib.h>
#include <sys/stat.h>

#include "base/containers/array.h"
#include "base/error.h"
#include "base/message.h"
#include "cli/commands/commands.h"
#include "record/build/follower.h"
#include "record/journal/reader.h"

static gboolean recover(const char *name, gboolean overwrite, GError **error)
{
    g_autoptr(RunFiles) files = run_files_reopen(name, overwrite, error);
    if (!files || !journal_check_header(files->journal_fd, files->journal_path, error))
        return FALSE;
    struct stat journal;
    if (fstat(files->journal_fd, &journal) != 0)
        return fail_errno(error, "cannot read %s", files->journal_path);
    g_autoptr(Follower) follower = follower_new(files);
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    if (!follower_finish(follower, journal.st_size, (Cursor){0}, notes, error))
        return FALSE;
    print_notes(notes);
    message("wrote %s", files->report->path);
    return TRUE;
}

typedef struct {
    gboolean overwrite;
} Options;

static const Flag flags[] = {
    {"force-overwrite", 'f', FLAG_BOOL, OPTION(overwrite),
     .help = "Replace the report if it exists"},
    {0},
};

static gboolean run(Invocation *call, GError **error)
{
    const Options *options = call->options;
    GStrv names = call->operands;
    if (!*names)
        return fail_usage(error, "recover takes the name that was given to -o, as in: %s",
                          call->command->example);
    /* A job that was killed leaves a journal for each rank, and one bad one must not stop it. */
    gboolean all_recovered = TRUE;
    for (char **name = names; *name; name++) {
        g_autoptr(GError) failure = NULL;
        if (!recover(*name, options->overwrite, &failure)) {
            message("%s", failure->message);
            all_recovered = FALSE;
        }
    }
    return all_recovered;
}

const Command recover_command = {
    .name = "recover",
    .operands = "NAME...",
    .summary = "Build the report of a run whose recorder was killed",
    .example = "weft recover report1",
    .flags = flags,
    COMMAND_OPTIONS(Options, 0),
    .run = run,
};
