#pragma once

#include "analysis/totals/team.h"
#include "cli/commands/command.h"

/* Prints what `weft stats REPORT` does. */
gboolean stats_print_summaries(const char *report_path, GError **error);

/* The command itself. The team's other members are in totals_serve. */
gboolean stats_as_leader(Invocation *call, const Team *team, GError **error);
