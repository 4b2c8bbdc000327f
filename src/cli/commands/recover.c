#include <stdlib.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/message.h"
#include "cli/flags/flags.h"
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
    if (!follower_finish(follower, journal.st_size, (Cursor){0}, error))
        return FALSE;
    message("wrote %s", files->report->path);
    return TRUE;
}

static int run(const Command *command, char **argv, GError **error)
{
    gboolean overwrite = FALSE;
    const Flag flags[] = {
        {"force-overwrite", 'f', FLAG_BOOL, &overwrite, .help = "Replace the report if it exists"},
        {0},
    };
    g_auto(GStrv) names = flags_parse(command, flags, argv, error);
    if (!names)
        return EXIT_FAILURE;
    if (!*names)
        return !fail_usage(error, "recover takes the name that was given to -o, as in: %s",
                           command->example);
    /* A job that was killed leaves a journal for each rank, and one bad one must not stop it. */
    int status = EXIT_SUCCESS;
    for (char **name = names; *name; name++) {
        g_autoptr(GError) failure = NULL;
        if (!recover(*name, overwrite, &failure)) {
            message("%s", failure->message);
            status = EXIT_FAILURE;
        }
    }
    return status;
}

const Command recover_command = {
    .name = "recover",
    .operands = "NAME...",
    .summary = "Build the report of a run whose recorder was killed",
    .example = "weft recover report1",
    .run = run,
};
