#include "record/sources/kernel/thread_scan.h"

#include "record/core/procfs.h"

#define SCAN_INTERVAL (100 * MILLISECOND)

typedef struct {
    Recording *recording;
    gint64 next_scan;
} ThreadScan;

static void *create(Recording *recording, Target *target G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    return g_memdup2(&(ThreadScan){recording}, sizeof(ThreadScan));
}

static gboolean is_needed(void *source, const Target *target G_GNUC_UNUSED,
                          GError **error G_GNUC_UNUSED)
{
    return !((ThreadScan *)source)->recording->kernel_reports_tasks;
}

static void scan_threads(ThreadScan *scan)
{
    Recording *recording = scan->recording;
    gint64 now = clock_now(&recording->clock), start = thread_cpu_time();
    g_autoptr(Array) pids = tasks_living_pids(recording->tasks);
    for (guint i = 0; i < pids->len; i++)
        procfs_refresh_threads(recording->tasks, array_index(pids, guint32, i), &recording->clock);
    scan->next_scan = now + thread_pause_after(start, SCAN_INTERVAL, 5 * SCAN_INTERVAL);
}

/* The builder takes off the times that threads had before the window. */
static void window_opens(void *source)
{
    ThreadScan *scan = source;
    const Window *window = &scan->recording->window;
    if (window_first_stretch(window)->open > window->launch)
        scan_threads(scan);
}

static void drain(void *source, gint64 now)
{
    ThreadScan *scan = source;
    if (now >= scan->next_scan || scan->recording->is_ending)
        scan_threads(scan);
}

static void process_ended(void *source, pid_t pid)
{
    Recording *recording = ((ThreadScan *)source)->recording;
    Tasks *tasks = recording->tasks;
    gint64 now = procfs_refresh_threads(tasks, pid, &recording->clock);
    tasks_end_others(tasks, tasks_id(tasks, (SystemId){pid, pid}, now).pid, NULL, now);
}

const SourceType thread_scan_source = {
    .create = create,
    .open = is_needed,
    .window_opens = window_opens,
    .drain = drain,
    .process_ended = process_ended,
    .free = g_free,
};
