/* Opening the sources that this system allows, and writing down how the run was made. */
#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "record/sources/kernel/procfs.h"
#include "record/sources/sources.h"

enum {
    DRAINING_SLICE_NS = 100000,
};

/* With a short slice the scheduler runs us soon after a wake-up, however many threads are busy. */
static void ask_for_prompt_wakeups(void)
{
    struct {
        guint32 size, policy;
        guint64 flags;
        gint32 nice;
        guint32 priority;
        guint64 runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime = DRAINING_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

static void note_perf_limits(Sources *sources)
{
    Recording *recording = &sources->recording;
    const struct perf_event_attr *attributes = &sources->perf->attributes;
    const EventSpec *event = sources->options->sample_event;
    if (event && attributes->exclude_kernel && !event->attributes.exclude_kernel)
        recording_note(recording, SEVERITY_INFO,
                       "%s in the kernel is not sampled; that needs kernel.perf_event_paranoid=1",
                       event->name);
    if (attributes->freq && attributes->exclude_kernel)
        recording_note(
            recording, SEVERITY_INFO,
            "time in the kernel is not sampled; that needs kernel.perf_event_paranoid=1");
    if (attributes->freq && attributes->sample_freq < sources->options->frequency)
        recording_note(
            recording, SEVERITY_WARNING,
            "sampling at %llu Hz, the most that kernel.perf_event_max_sample_rate allows",
            attributes->sample_freq);
    if (sources->perf->shrunk)
        recording_note(
            recording, SEVERITY_WARNING,
            "locked memory is short, so the kernel's buffers are %zu KiB a CPU and stacks "
            "are copied up to %u KiB; raise 'ulimit -l'",
            sources->perf->ring_bytes >> 10, attributes->sample_stack_user >> 10);
}

/* Returns the sampler that will run, or SAMPLER_AUTO with `error` set. */
static Sampler open_perf(Sources *sources, pid_t pid, GError **error)
{
    const RecordOptions *options = sources->options;
    gboolean samples = options->sampler == SAMPLER_AUTO || options->sampler == SAMPLER_PERF;
    PerfRequest request = {samples,
                           options->frequency,
                           options->backtrace,
                           options->switches,
                           options->sample_event,
                           options->sample_period,
                           options->command[0]};
    g_autoptr(GError) refusal = NULL;
    sources->perf = perf_events_open(pid, &request, &refusal);
    if (sources->perf) {
        note_perf_limits(sources);
        return samples ? SAMPLER_PERF : options->sampler;
    }
    if (options->sample_event) {
        (void)fail_with(error, "cannot sample on %s: %s", options->sample_event->name,
                        refusal->message);
        return SAMPLER_AUTO;
    }
    if (options->sampler == SAMPLER_PERF) {
        (void)fail_with(error, "--sampler perf cannot work here: %s", refusal->message);
        return SAMPLER_AUTO;
    }
    if (samples || options->switches)
        recording_note(
            &sources->recording, SEVERITY_WARNING,
            "%sthread times come from /proc, without scheduling events, because %s",
            samples && sources->probes ? "sampling on timers instead of perf events, and " : "",
            refusal->message);
    return samples ? SAMPLER_TIMER : options->sampler;
}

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

/* The CPU time that a sample stands for; 0 if it stands for occurrences of an event. */
static gint64 sample_period_ns(const Sources *sources, const struct perf_event_attr *perf)
{
    const RecordOptions *options = sources->options;
    if (options->sample_event)
        return event_is_clock(options->sample_event) ? (gint64)options->sample_period : 0;
    return SECOND / (gint64)(perf ? perf->sample_freq : options->frequency);
}

static void write_sampled_event(Sources *sources)
{
    const RecordOptions *options = sources->options;
    if (!options->sample_event || event_is_clock(options->sample_event))
        return;
    g_autofree char *period = g_strdup_printf("%" G_GUINT64_FORMAT, options->sample_period);
    journal_setting(sources->recording.journal, "WEFT_SAMPLE_EVENT", options->sample_event->name);
    journal_setting(sources->recording.journal, "WEFT_SAMPLE_EVENT_PERIOD", period);
}

static void write_command(Journal *journal, const RecordOptions *options)
{
    static const char *const choices[] = {"masked", "full", "none"};
    journal_setting(journal, COMMAND_LINES_KEY, choices[options->command_lines]);
    g_autofree char *command =
        command_line_to_store(options->command_lines, (const char *const *)options->command);
    journal_setting(journal, "COMMAND", command);
}

static void write_start(Sources *sources, pid_t pid, Sampler sampler)
{
    Recording *recording = &sources->recording;
    const struct perf_event_attr *perf =
        sampler == SAMPLER_PERF ? &sources->perf->attributes : NULL;
    const EventSpec *event = sources->options->sample_event;
    gint64 now = clock_now(&recording->clock);
    gint64 monotonic_start = g_get_monotonic_time() * 1000 - now;
    JOURNAL_ADD(recording->journal, Start, g_get_real_time() * 1000 - now, monotonic_start, pid,
                sample_period_ns(sources, perf), procfs_boot_id());
    write_command(recording->journal, sources->options);
    write_clock_identity(recording->journal, recording->clock.start_ns - monotonic_start);
    journal_setting(recording->journal, "WEFT_SAMPLER",
                    sampler == SAMPLER_TIMER ? "timer"
                    : !perf                  ? "none"
                    : event                  ? event->name
                                             : "cpu-clock");
    write_sampled_event(sources);
}

static gboolean open_events(Sources *sources, pid_t pid, GError **error)
{
    Recording *recording = &sources->recording;
    const RecordOptions *options = sources->options;
    if (options->counters && !(sources->counters = counters_open(options, pid, recording, error)))
        return FALSE;
    if (options->tracepoints)
        sources->tracepoints = tracepoints_open(options->tracepoints, pid, recording, error);
    return !*error;
}

gboolean sources_start(Sources *sources, pid_t pid, GError **error)
{
    Recording *recording = &sources->recording;
    const RecordOptions *options = sources->options;
    for (guint i = 0; i < options->warnings->len; i++)
        recording_note(recording, SEVERITY_WARNING, "%s",
                       (const char *)options->warnings->pdata[i]);
    Sampler sampler = open_perf(sources, pid, error);
    if (sampler == SAMPLER_AUTO)
        return FALSE;
    /* They stood by in case perf events were refused. */
    if (sampler == SAMPLER_PERF && !options->traces->len)
        g_clear_pointer(&sources->probes, probes_free);
    write_start(sources, pid, sampler);
    if (!open_events(sources, pid, error))
        return FALSE;

    recording->tasks = tasks_new(recording->journal, &recording->window);
    if (options->source_lines != SOURCE_LINES_NONE)
        recording->lines =
            line_finder_new(recording->journal, options->source_lines == SOURCE_LINES_WITH_TEXT);
    recording->unwinding =
        unwinding_new(recording->journal, recording->rows, recording->lines, error);
    if (!recording->unwinding)
        return FALSE;
    gint64 period =
        sample_period_ns(sources, sampler == SAMPLER_PERF ? &sources->perf->attributes : NULL);
    if (period && sampler != SAMPLER_NONE)
        recording->unsampled =
            unsampled_new(recording->unwinding, period, sampler == SAMPLER_TIMER);
    ask_for_prompt_wakeups();
    placement_init(&sources->placement);
    clock_advance(&recording->clock);
    if (sources->probes &&
        !probes_start(sources->probes, sampler == SAMPLER_TIMER, sources->perf != NULL, error))
        return FALSE;
    gint64 now = clock_advance(&recording->clock);
    window_init(&recording->window, &options->window, now);
    if (sources->counters)
        counters_start(sources->counters, now);
    g_autofree char *name = g_path_get_basename(options->command[0]);
    tasks_notice(recording->tasks, (TaskId){pid, pid}, now);
    tasks_rename(recording->tasks, (TaskId){pid, pid}, name);
    JOURNAL_ADD_TEXT(recording->journal, ProcessName, name, pid);
    return TRUE;
}
