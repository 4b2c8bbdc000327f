#pragma once

#include "analysis/stats/totals/workers.h"
#include "cli/commands/command.h"

/* Prints what `weft stats REPORT` does. */
gboolean stats_print_summaries(const char *report_path, GError **error);

/* The command itself. The other workers are in totals_serve. */
gboolean stats_as_leader(Invocation *call, const Workers *workers, GError **error);
