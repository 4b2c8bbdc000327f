#include "record/sources/sources.h"

#include "record/sources/kernel/perf_drain.h"
#include "record/sources/kernel/procfs.h"

/* If weft is killed, a blocked call is in the journal after at most the sum of the first three. */
#define INSPECTION_INTERVAL (20 * MILLISECOND)
#define BLOCKED_AFTER (50 * MILLISECOND)
#define FLUSH_INTERVAL (40 * MILLISECOND)
#define SHORT_PASS (2 * MILLISECOND)
#define THREAD_SCAN_INTERVAL (100 * MILLISECOND)
#define MEMORY_OF_THE_ENDED SECOND
#define WAIT_FOR_HELD_EVENTS (3 * SECOND)

enum {
    HELD_EVENTS_POLL_US = 2000,
};

static void stop_sources(Sources *sources)
{
    g_clear_pointer(&sources->perf, perf_events_free);
    g_clear_pointer(&sources->counters, counters_free);
    g_clear_pointer(&sources->tracepoints, tracepoints_free);
    g_clear_pointer(&sources->probes, probes_free);
    g_clear_pointer(&sources->relay, relay_free);
    g_clear_pointer(&sources->recording.unsampled, g_free);
    g_clear_pointer(&sources->recording.unwinding, unwinding_free);
}

void sources_deinit(Sources *sources)
{
    stop_sources(sources);
    line_finder_finish(sources->recording.lines);
    tasks_free(sources->recording.tasks);
    window_deinit(&sources->recording.window);
    rows_free(sources->recording.rows);
    journal_free(sources->recording.journal);
}

static void add_fd(GArray *fds, int fd)
{
    struct pollfd entry = {fd, POLLIN};
    g_array_append_val(fds, entry);
}

static void add_ring_fds(GArray *fds, const PerfEvents *events)
{
    for (guint i = 0; events && i < events->rings->len; i++)
        add_fd(fds, g_array_index(events->rings, PerfRing, i).fd);
}

void sources_add_fds(const Sources *sources, GArray *fds)
{
    if (sources->probes)
        add_fd(fds, probes_doorbell_fd(sources->probes));
    if (sources->relay)
        add_fd(fds, sources->relay->copies_fd);
    add_ring_fds(fds, sources->perf);
    if (sources->tracepoints)
        add_ring_fds(fds, tracepoints_rings(sources->tracepoints));
}

gint64 sources_deadline(const Sources *sources)
{
    gint64 next_reading = sources->counters ? counters_deadline(sources->counters) : G_MAXINT64;
    return MIN(MIN(MIN(sources->next_inspection, sources->next_short_pass), sources->next_flush),
               MIN(next_reading, window_deadline(&sources->recording.window)));
}

static gint64 next_turn(gint64 now, gint64 cpu_time_at_start, gint64 interval)
{
    return now + clock_pause_after(cpu_time_at_start, interval, 5 * interval);
}

static void scan_threads(Sources *sources)
{
    Recording *recording = &sources->recording;
    gint64 now = clock_now(&recording->clock), start = clock_thread_cpu_time();
    g_autoptr(GArray) pids = tasks_living_pids(recording->tasks);
    for (guint i = 0; i < pids->len; i++)
        procfs_refresh_threads(recording->tasks, g_array_index(pids, guint32, i),
                               &recording->clock);
    sources->next_thread_scan = next_turn(now, start, THREAD_SCAN_INTERVAL);
}

/* The kernel may have lost the news of a mapping. */
static void refresh_mappings(Tasks *tasks)
{
    g_autoptr(GArray) pids = tasks_living_pids(tasks);
    for (guint i = 0; i < pids->len; i++)
        procfs_refresh_mappings(tasks, g_array_index(pids, guint32, i));
}

static void announce_window(Sources *sources)
{
    Recording *recording = &sources->recording;
    if (sources->window_announced || !recording->window.stretches->len)
        return;
    gint64 open = g_array_index(recording->window.stretches, Stretch, 0).open;
    /* The builder takes off the times that threads had before the window. */
    if (!sources->perf && open > recording->window.launch)
        scan_threads(sources);
    JOURNAL_ADD(recording->journal, WindowOpen, open);
    sources->window_announced = TRUE;
}

/* In this order, every event taken has its window border and its mappings known. */
static gint64 drain(Sources *sources)
{
    Recording *recording = &sources->recording;
    if (sources->probes)
        probes_mark(sources->probes);
    gint64 now = clock_advance(&recording->clock);
    if (sources->probes)
        probes_move_window(sources->probes);
    window_advance(&recording->window, now);
    announce_window(sources);
    if (sources->counters)
        counters_pass(sources->counters, now);
    if (sources->perf && !perf_drain(sources->perf, recording, now))
        sources->mappings_in_doubt = TRUE;
    if (sources->tracepoints)
        tracepoints_drain(sources->tracepoints, now);
    if (sources->probes)
        probes_drain(sources->probes, now);
    if (sources->relay)
        relay_drain(sources->relay, recording);
    return now;
}

static void make_way(Sources *sources)
{
    int cpu = sources->probes ? probes_take_busy_cpu(sources->probes) : -1;
    if (cpu < 0 && sources->perf)
        cpu = perf_busy_cpu(sources->perf);
    if (cpu < 0 && sources->tracepoints)
        cpu = perf_busy_cpu(tracepoints_rings(sources->tracepoints));
    placement_avoid(&sources->placement, cpu, clock_now(&sources->recording.clock));
}

gint64 sources_pass(Sources *sources)
{
    Recording *recording = &sources->recording;
    make_way(sources);
    gint64 now = drain(sources);
    if (now >= sources->next_inspection && !recording->window.finished) {
        gint64 start = clock_thread_cpu_time();
        if (sources->probes)
            probes_inspect(sources->probes, now - BLOCKED_AFTER, now);
        if (sources->mappings_in_doubt)
            refresh_mappings(recording->tasks);
        sources->mappings_in_doubt = FALSE;
        sources->next_inspection = next_turn(now, start, INSPECTION_INTERVAL);
    }
    sources->next_short_pass =
        unwinding_end_pass(recording->unwinding) ? now + SHORT_PASS : G_MAXINT64;
    if (!sources->perf && now >= sources->next_thread_scan)
        scan_threads(sources);
    if (now >= sources->next_forgetting) {
        tasks_forget(recording->tasks, now - MEMORY_OF_THE_ENDED, recording->unsampled);
        sources->next_forgetting = now + MEMORY_OF_THE_ENDED / 4;
    }
    if (now >= sources->next_flush) {
        rows_flush(recording->rows);
        JOURNAL_ADD(recording->journal, Progress, now);
        journal_flush(recording->journal);
        sources->next_flush = now + FLUSH_INTERVAL;
    }
    journal_flush_if_large(recording->journal);
    return now;
}

void sources_child_ended(Sources *sources, pid_t pid)
{
    Recording *recording = &sources->recording;
    if (sources->perf || !recording->unwinding)
        return;
    drain(sources);
    gint64 now = procfs_refresh_threads(recording->tasks, pid, &recording->clock);
    tasks_end_others(recording->tasks, tasks_id(recording->tasks, (SystemId){pid, pid}, now).pid,
                     NULL, now);
}

static void note_gaps(Sources *sources)
{
    Recording *recording = &sources->recording;
    const WindowOptions *window = &sources->options->window;
    tasks_forget(recording->tasks, G_MAXINT64, recording->unsampled);
    if (sources->probes)
        probes_note_gaps(sources->probes);
    if (tasks_loaded_cuda(recording->tasks) && !options_trace(sources->options, "cuda"))
        recording_note(recording, SEVERITY_INFO,
                       "the program loaded the CUDA driver; --trace cuda records its use");
    if (sources->window_announced)
        return;
    if (window->capture_by_cuda_profiler)
        recording_note(recording, SEVERITY_WARNING,
                       "nothing was recorded: no call to cudaProfilerStart was seen");
    else if (window->capture_range)
        recording_note(recording, SEVERITY_WARNING,
                       "nothing was recorded: the NVTX range '%s' never began in the %s domain",
                       window->capture_range,
                       *window->capture_domain ? window->capture_domain : "default");
    else
        recording_note(recording, SEVERITY_WARNING,
                       "nothing was recorded: the program ended before --delay had passed");
}

/* CUPTI keeps records in the program until it is asked for them. Returns the time afterwards. */
static gint64 drain_held_events(Sources *sources)
{
    gint64 now = drain(sources), deadline = now + WAIT_FOR_HELD_EVENTS;
    while (sources->probes && probes_ask_for_held_events(sources->probes) && now < deadline) {
        g_usleep(HELD_EVENTS_POLL_US);
        now = drain(sources);
    }
    return now;
}

void sources_finish(Sources *sources)
{
    Recording *recording = &sources->recording;
    const GArray *stretches = recording->window.stretches;
    placement_restore(&sources->placement);
    if (sources->counters)
        counters_hurry(sources->counters);
    window_finish(&recording->window, drain(sources));
    gint64 now = drain_held_events(sources);
    gint64 end = stretches->len ? g_array_index(stretches, Stretch, stretches->len - 1).close : now;
    if (sources->probes)
        probes_inspect(sources->probes, end, now);
    if (sources->perf)
        perf_count_last_losses(sources->perf, recording);
    else
        scan_threads(sources);
    if (sources->counters)
        counters_finish(sources->counters);
    if (sources->tracepoints)
        tracepoints_finish(sources->tracepoints);
    note_gaps(sources);
    stop_sources(sources);
    rows_flush(recording->rows);
    JOURNAL_ADD(recording->journal, End, end);
    journal_flush(recording->journal);
    /* Last, so that whoever kills us for the wait loses nothing else. */
    guint64 unfinished = line_finder_finish(g_steal_pointer(&recording->lines));
    if (unfinished)
        recording_note(recording, SEVERITY_WARNING,
                       "%ju addresses have no source lines: a debug or source file did not answer",
                       (uintmax_t)unfinished);
    journal_flush(recording->journal);
}
