#include "record/sources/attached/adoption.h"

#include "base/containers/arrays.h"
#include "record/core/procfs.h"
#include "record/outside/process_tree.h"
#include "record/sources/kernel/perf_call.h"
#include "report/wait_objects.h"

#define SCAN_INTERVAL (100 * MILLISECOND)

/* Without perf events, these show that a process has run another program or has mapped a file. */
typedef struct {
    gint64 stack, size;
} Layout;

typedef struct {
    Recording *recording;
    GHashTable *layouts; /* by system pid */
    gint64 next_scan;
} Adoption;

static void *create(Recording *recording, Target *target, GError **error)
{
    g_autoptr(Array) roots =
        target->running ? process_tree_roots(recording->options->pids, error) : NULL;
    if (!roots || !perf_check_rights(roots, error))
        return NULL;
    Adoption adoption = {recording, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    return g_memdup2(&adoption, sizeof adoption);
}

static void free_adoption(void *source)
{
    g_hash_table_unref(((Adoption *)source)->layouts);
    g_free(source);
}

static guint32 recorded_pid(Tasks *tasks, guint32 system_pid, gint64 time)
{
    return tasks_id(tasks, (SystemId){system_pid, system_pid}, time).pid;
}

static Layout layout_of(guint32 system_pid)
{
    g_autofree char *stat = procfs_read(system_pid, "stat");
    return (Layout){procfs_stat_field(stat, STAT_STACK_START, 0),
                    procfs_stat_field(stat, STAT_VIRTUAL_SIZE, 0)};
}

/* To the rest of the recorder, it is a process that has just begun to run its program. */
static void begin_program(Adoption *adoption, guint32 system_pid, gint64 time)
{
    Tasks *tasks = adoption->recording->tasks;
    Layout layout = layout_of(system_pid);
    g_hash_table_insert(adoption->layouts, GUINT_TO_POINTER(system_pid),
                        g_memdup2(&layout, sizeof layout));
    g_autofree char *name = procfs_read(system_pid, "comm");
    tasks_exec(tasks, recorded_pid(tasks, system_pid, time), name ?: "", time);
    procfs_refresh_mappings(tasks, system_pid);
}

static void adopt_process(Adoption *adoption, guint32 system_pid, gint64 time)
{
    Tasks *tasks = adoption->recording->tasks;
    begin_program(adoption, system_pid, time);
    guint32 parent = (guint32)procfs_stat(system_pid, STAT_PARENT, 0);
    if (g_hash_table_contains(adoption->layouts, GUINT_TO_POINTER(parent)))
        JOURNAL_ADD(adoption->recording->journal, Parent, recorded_pid(tasks, system_pid, time),
                    recorded_pid(tasks, parent, time), time);
}

/* Its events have started, so whatever has changed since this reading is in a ring. */
static void adopt_thread(Recording *recording, SystemId system_id)
{
    if (system_id.tid != system_id.pid)
        tasks_start(recording->tasks, system_id, (TaskId){0}, 0);
    TaskId id = tasks_id(recording->tasks, system_id, 0);
    g_autofree char *name = procfs_read_thread(system_id, "comm");
    tasks_rename(recording->tasks, id, name ?: "");
    if (!recording->kernel_reports_tasks || !recording->options->switches)
        return;
    g_autofree char *stat = procfs_read_thread(system_id, "stat");
    gboolean runs = procfs_stat_state(stat) == 'R';
    ThreadState state = runs ? THREAD_STATE_RUNNING : THREAD_STATE_WAITING;
    tasks_switch(recording->tasks, id, 0, (guint32)procfs_stat_field(stat, STAT_LAST_CPU, 0), runs,
                 state);
    recording->observer.switched(recording->observer.data, id, system_id, 0, state);
}

static gboolean start(void *source, Target *target, GError **error G_GNUC_UNUSED)
{
    Adoption *adoption = source;
    Recording *recording = adoption->recording;
    journal_setting(recording->journal, ATTACHED_KEY, "true");
    g_autoptr(Array) pids = process_tree_pids(target->running);
    foreach(const guint32, pid, pids) adopt_process(adoption, *pid, 0);
    foreach(const SystemId, id, target->running) adopt_thread(recording, *id);
    foreach(const guint32, pid, pids)
    {
        /* The builder takes off the times that threads had before the window. */
        if (!recording->kernel_reports_tasks)
            procfs_refresh_threads(recording->tasks, *pid, &recording->clock);
        if (procfs_living_thread(*pid) != *pid)
            tasks_end(recording->tasks, (TaskId){*pid, *pid}, 0);
    }
    return TRUE;
}

static void follow_process(Adoption *adoption, guint32 system_pid, gint64 now)
{
    Tasks *tasks = adoption->recording->tasks;
    Layout *known = g_hash_table_lookup(adoption->layouts, GUINT_TO_POINTER(system_pid));
    Layout layout = layout_of(system_pid);
    if (!known) {
        tasks_start(tasks, (SystemId){system_pid, system_pid}, (TaskId){0}, now);
        adopt_process(adoption, system_pid, now);
    } else if (layout.stack && layout.stack != known->stack) {
        begin_program(adoption, system_pid, now);
    } else if (layout.size != known->size) {
        known->size = layout.size;
        procfs_refresh_mappings(tasks, system_pid);
    }
}

/* Where perf events tell nothing, /proc is searched for new processes. */
static void drain(void *source, gint64 now)
{
    Adoption *adoption = source;
    Tasks *tasks = adoption->recording->tasks;
    if (adoption->recording->kernel_reports_tasks || now < adoption->next_scan)
        return;
    gint64 cpu_time = thread_cpu_time();
    g_autoptr(GHashTable) living = g_hash_table_new(NULL, NULL);
    g_autoptr(Array) known = tasks_living_pids(tasks);
    g_autoptr(Array) pids = process_tree(known);
    foreach(const guint32, pid, pids)
    {
        g_hash_table_add(living, GUINT_TO_POINTER(*pid));
        follow_process(adoption, *pid, now);
    }
    GHashTableIter layouts;
    gpointer pid;
    for (g_hash_table_iter_init(&layouts, adoption->layouts);
         g_hash_table_iter_next(&layouts, &pid, NULL);) {
        if (g_hash_table_contains(living, pid))
            continue;
        tasks_end_others(tasks, recorded_pid(tasks, GPOINTER_TO_UINT(pid), now), NULL, now);
        g_hash_table_iter_remove(&layouts);
    }
    adoption->next_scan = now + thread_pause_after(cpu_time, SCAN_INTERVAL, 20 * SCAN_INTERVAL);
}

const SourceType adoption_source = {
    .create = create,
    .start = start,
    .drain = drain,
    .free = free_adoption,
};
