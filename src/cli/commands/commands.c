#include "cli/commands/commands.h"

const Command *const commands[] = {
    &profile_command,  &dump_command,     &why_command,      &diff_command,
    &stats_command,    &analyze_command,  &annotate_command, &view_command,
    &export_command,   &import_command,   &merge_command,    &query_command,
    &launch_command,   &start_command,    &stop_command,     &cancel_command,
    &snapshot_command, &shutdown_command, &sessions_command, &recover_command,
    &events_command,   &status_command,   &cache_command,    NULL,
};
