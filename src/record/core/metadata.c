#include "record/core/metadata.h"

#include "record/core/procfs.h"

/* Recordings with the same have one monotonic clock, by which a merge places them. */
static void write_clock_identity(Journal *journal, gint64 raw_clocks_lead)
{
    g_autofree char *offsets = NULL;
    g_file_get_contents("/proc/self/timens_offsets", &offsets, NULL, NULL);
    gint64 boot = procfs_boot_id();
    g_autofree char *clock = g_strdup_printf("%08x-%08x", (guint)boot, g_str_hash(offsets ?: ""));
    journal_setting(journal, "WEFT_HOST_NAME", g_get_host_name());
    g_autofree char *lead = g_strdup_printf("%jd", (intmax_t)raw_clocks_lead);
    journal_setting(journal, "WEFT_CLOCK_LEAD_NS", lead);
    if (boot)
        journal_setting(journal, "WEFT_CLOCK_ID", clock);
}

static void write_command(Journal *journal, const RecordOptions *options, GStrv words)
{
    static const char *const choices[] = {"masked", "full", "none"};
    journal_setting(journal, COMMAND_LINES_KEY, choices[options->command_lines]);
    g_autofree char *command =
        command_line_to_store(options->command_lines, (const char *const *)words);
    journal_setting(journal, "COMMAND", command);
}

void metadata_write(Recording *recording, const Target *target)
{
    gint64 now = clock_now(&recording->clock);
    gint64 monotonic_start = g_get_monotonic_time() * 1000 - now;
    JOURNAL_ADD(recording->journal, Start, g_get_real_time() * 1000 - now, monotonic_start,
                target->pid, recording->sample_period_ns, procfs_boot_id());
    write_command(recording->journal, recording->options, target->command);
    write_clock_identity(recording->journal, recording->clock.start_ns - monotonic_start);
}
