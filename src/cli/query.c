#include "base/error.h"
#include "cli/command.h"

static int run(const Command *command, char **argv G_GNUC_UNUSED, GError **error)
{
    return !fail_with(error, "%s is not written yet", command->name);
}

const Command query_command = {
    .name = "query", .summary = "Not written yet", .example = "", .run = run};
