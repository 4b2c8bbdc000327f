/* The commands of `weft`. */
#pragma once

#include "cli/commands/command.h"

extern const Command profile_command, dump_command, why_command, diff_command, stats_command,
    analyze_command, view_command, export_command, import_command, annotate_command, merge_command,
    query_command, recover_command, launch_command, start_command, stop_command, cancel_command,
    snapshot_command, shutdown_command, sessions_command, status_command, events_command,
    cache_command;

/* In the order of the help. Ends with NULL. */
extern const Command *const commands[];
