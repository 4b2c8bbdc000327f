#include "record/sources/kernel/perf_source.h"

#include <errno.h>
#include <sched.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "record/core/procfs.h"
#include "record/outside/process_tree.h"
#include "record/sources/kernel/perf_call.h"
#include "record/sources/kernel/perf_drain.h"
#include "record/sources/kernel/perf_follow.h"

enum {
    /* Each thread that ends loses up to a period, which is too much with fewer samples than this.
     */
    FEWEST_SAMPLES_FOR_A_THREAD = 10,
    MANY_THREADS = 20,
};

typedef struct {
    Recording *recording;
    PerfEvents *events;
    PerfProgress progress;
    gboolean can_switch;
    gboolean enables_again; /* a thread that was being created may have missed it */
} PerfSource;

static void *create(Recording *recording, Target *target G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    return g_memdup2(&(PerfSource){recording}, sizeof(PerfSource));
}

static void note_limits(const PerfSource *perf)
{
    Recording *recording = perf->recording;
    const struct perf_event_attr *attributes = &perf->events->attributes;
    const EventSpec *event = recording->options->sample_event;
    guint64 frequency = perf->events->frequency;
    if (event && attributes->exclude_kernel && !event->attributes.exclude_kernel)
        recording_note(recording, SEVERITY_INFO,
                       "%s in the kernel is not sampled; that needs kernel.perf_event_paranoid=1",
                       event->name);
    if (frequency && attributes->exclude_kernel)
        recording_note(
            recording, SEVERITY_INFO,
            "time in the kernel is not sampled; that needs kernel.perf_event_paranoid=1");
    if (frequency && frequency < recording->options->frequency)
        recording_note(recording, SEVERITY_WARNING,
                       "sampling at %ju Hz, the most that kernel.perf_event_max_sample_rate allows",
                       (uintmax_t)frequency);
    if (perf->events->shrunk)
        recording_note(
            recording, SEVERITY_WARNING,
            "locked memory is short, so the kernel's buffers are %zu KiB a CPU and stacks "
            "are copied up to %u KiB; raise 'ulimit -l'",
            perf->events->ring_bytes >> 10, attributes->sample_stack_user >> 10);
}

static void write_sampled_event(Recording *recording)
{
    const RecordOptions *options = recording->options;
    g_autofree char *period = g_strdup_printf("%" G_GUINT64_FORMAT, options->sample_period);
    journal_setting(recording->journal, "WEFT_SAMPLE_EVENT", options->sample_event->name);
    journal_setting(recording->journal, "WEFT_SAMPLE_EVENT_PERIOD", period);
}

static void settle_sampler(Recording *recording, Sampler sampler, guint64 frequency)
{
    const RecordOptions *options = recording->options;
    const EventSpec *event = options->sample_event;
    recording->sampler = sampler;
    journal_setting(recording->journal, "WEFT_SAMPLER",
                    sampler == SAMPLER_TIMER  ? "timer"
                    : sampler == SAMPLER_NONE ? "none"
                    : event                   ? event->name
                                              : "cpu-clock");
    if (event && !event_is_clock(event))
        write_sampled_event(recording);
    else
        recording->sample_period_ns =
            event ? (gint64)options->sample_period : SECOND / (gint64)frequency;
}

static gboolean explain_missed(MissedThreads missed, GError **error)
{
    if (missed.cause == EMFILE)
        return fail_with(error, "perf events need a descriptor for each thread on each CPU; raise "
                                "'ulimit -n'");
    if (!perf_try_thread(missed.first.tid, error))
        return FALSE;
    errno = missed.cause;
    return fail_errno(error, "perf_event_open failed");
}

static PerfEvents *attach_events(Recording *recording, Array *running, PerfRequest request,
                                 GError **error)
{
    g_autoptr(Array) pids = process_tree_pids(running);
    request.attaches = TRUE;
    /* Python's frames are read from outside, and fit a sample the better the sooner that is. */
    request.wakes_at_each_sample = request.samples &&
                                   options_want_python_frames(recording->options) &&
                                   process_tree_has_python(pids);
    g_autoptr(PerfEvents) events = perf_events_open(0, &request, error);
    MissedThreads missed = events ? perf_follow(events, running) : (MissedThreads){0};
    g_autoptr(GError) refusal = NULL;
    if (missed.count && !explain_missed(missed, &refusal))
        recording_note(recording, SEVERITY_WARNING,
                       "%u %s not recorded, such as %u of process %u, because %s", missed.count,
                       missed.count == 1 ? "thread is" : "threads are", missed.first.tid,
                       missed.first.pid, refusal->message);
    return g_steal_pointer(&events);
}

static gboolean open_events(void *source, const Target *target, GError **error)
{
    PerfSource *perf = source;
    Recording *recording = perf->recording;
    const RecordOptions *options = recording->options;
    gboolean samples = options->sampler == SAMPLER_AUTO || options->sampler == SAMPLER_PERF;
    PerfRequest request = {samples,           options->frequency,    options->backtrace,
                           options->switches, options->sample_event, options->sample_period,
                           target->command[0]};
    perf->can_switch = request.starts_off = !recording->is_switched_on && !target->running;
    g_autoptr(GError) refusal = NULL;
    perf->events = target->running ? attach_events(recording, target->running, request, &refusal)
                                   : perf_events_open(target->pid, &request, &refusal);
    if (perf->events) {
        note_limits(perf);
        recording->kernel_reports_tasks = TRUE;
        settle_sampler(recording, samples ? SAMPLER_PERF : options->sampler,
                       perf->events->frequency ?: options->frequency);
        return TRUE;
    }
    if (options->sample_event)
        return fail_with(error, "cannot sample on %s: %s", options->sample_event->name,
                         refusal->message);
    if (options->sampler == SAMPLER_PERF)
        return fail_with(error, "--sampler perf cannot work here: %s", refusal->message);
    if (target->running) {
        recording_note(recording, SEVERITY_WARNING,
                       "only Python code is sampled, and waits and thread times come from /proc, "
                       "because %s",
                       refusal->message);
        settle_sampler(recording, SAMPLER_NONE, options->frequency);
        return FALSE;
    }
    if (samples || options->switches)
        recording_note(recording, SEVERITY_WARNING,
                       "%sthread times come from /proc, without scheduling events, because %s",
                       samples && target->environment_with_probes
                           ? "sampling on timers instead of perf events, and "
                           : "",
                       refusal->message);
    settle_sampler(recording, samples ? SAMPLER_TIMER : options->sampler, options->frequency);
    return FALSE;
}

static void add_fds(void *source, Array *fds)
{
    perf_add_fds(((PerfSource *)source)->events, fds);
}

static int busy_cpu(void *source)
{
    return perf_busy_cpu(((PerfSource *)source)->events);
}

static void drain(void *source, gint64 now)
{
    PerfSource *perf = source;
    if (perf->enables_again)
        perf_events_switch(perf->events, TRUE);
    perf->enables_again = FALSE;
    perf_drain(perf->events, perf->recording, now, &perf->progress);
}

/* A thread that is ready to run on the recorder's own CPU is surely not running. */
static void read_thread_state(Tasks *tasks, SystemId id)
{
    g_autofree char *stat = procfs_read_thread(id, "stat");
    gboolean is_ready = procfs_stat_state(stat) == 'R';
    gint64 cpu = procfs_stat_field(stat, STAT_LAST_CPU, 0);
    tasks_set_state(tasks, tasks_id(tasks, id, G_MAXINT64), (guint32)cpu,
                    is_ready && cpu != sched_getcpu(),
                    is_ready ? THREAD_STATE_RUNNING : THREAD_STATE_WAITING);
}

static void switch_on(void *source, gboolean on)
{
    PerfSource *perf = source;
    Recording *recording = perf->recording;
    if (!perf->can_switch)
        return;
    perf_events_switch(perf->events, on);
    perf->enables_again = on;
    if (!on || !recording->options->switches)
        return;
    /* Whatever changes after a thread has been read is in a ring, and nothing older is. */
    perf_drain(perf->events, recording, clock_advance(&recording->clock), &perf->progress);
    g_autoptr(Array) pids = tasks_living_pids(recording->tasks);
    g_autoptr(Array) threads = process_tree_threads(pids);
    foreach(const SystemId, id, threads) read_thread_state(recording->tasks, *id);
}

static void refresh_mappings(void *source, gint64 blocked_since G_GNUC_UNUSED,
                             gint64 now G_GNUC_UNUSED)
{
    PerfSource *perf = source;
    if (!perf->progress.mappings_in_doubt)
        return;
    perf->progress.mappings_in_doubt = FALSE;
    g_autoptr(Array) pids = tasks_living_pids(perf->recording->tasks);
    for (guint i = 0; i < pids->len; i++)
        procfs_refresh_mappings(perf->recording->tasks, array_index(pids, guint32, i));
}

static void finish(void *source)
{
    PerfSource *perf = source;
    Recording *recording = perf->recording;
    guint64 ended = perf->progress.ended_threads;
    perf_count_last_losses(perf->events, recording);
    if (recording->sampler == SAMPLER_PERF && recording->unsampled &&
        !recording->options->switches && ended >= MANY_THREADS &&
        perf->progress.samples < ended * FEWEST_SAMPLES_FOR_A_THREAD)
        recording_note(
            recording, SEVERITY_WARNING,
            "samples miss the last moments of %ju threads and processes, and that time is "
            "known only from scheduling events, which --cpuctxsw has turned off",
            (uintmax_t)ended);
}

static void free_source(void *source)
{
    perf_events_free(((PerfSource *)source)->events);
    g_free(source);
}

const SourceType perf_source = {
    .create = create,
    .open = open_events,
    .add_fds = add_fds,
    .busy_cpu = busy_cpu,
    .switch_on = switch_on,
    .drain = drain,
    .inspect = refresh_mappings,
    .finish = finish,
    .free = free_source,
};
