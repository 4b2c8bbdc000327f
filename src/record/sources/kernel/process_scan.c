#include "record/sources/kernel/process_scan.h"

#include "record/core/commands.h"
#include "record/core/procfs.h"

#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE SECOND
/* Most programs with the probes are gone by then, and have told everything. */
#define FIRST_LOOK (40 * MILLISECOND)

enum {
    LOOKS_IN_A_LIFE = 16, /* the pause between two is this part of the process's age */
};

typedef struct {
    gint64 program_start;
    gint64 next_look, next_title;
    guint title_hash;
} Watch;

typedef struct {
    Recording *recording;
    GHashTable *watches; /* by recorded pid */
    gint64 next_scan;
} ProcessScan;

static void *create(Recording *recording, Target *target G_GNUC_UNUSED,
                    GError **error G_GNUC_UNUSED)
{
    GHashTable *watches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return g_memdup2(&(ProcessScan){recording, watches}, sizeof(ProcessScan));
}

static void free_scan(void *source)
{
    g_hash_table_unref(((ProcessScan *)source)->watches);
    g_free(source);
}

static gboolean start(void *source, Target *target, GError **error G_GNUC_UNUSED)
{
    if (!target->running)
        commands_add_launch(((ProcessScan *)source)->recording, target->pid, target->environment);
    return TRUE;
}

/* NULL if it is empty, as for a process in the middle of its exec or its exit. */
static char *read_list(guint32 system_pid, const char *name, gsize *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/%s", system_pid, name);
    g_autofree char *bytes = NULL;
    return g_file_get_contents(path, &bytes, size, NULL) && *size ? g_steal_pointer(&bytes) : NULL;
}

/* Without perf events nothing tells of an exec of a static program, except this. */
static gboolean names_its_program(guint32 system_pid, const char *first_word)
{
    g_autofree char *link = g_strdup_printf("/proc/%u/exe", system_pid);
    g_autofree char *path = g_file_read_link(link, NULL);
    g_autofree char *program = g_path_get_basename(path ?: ""),
                    *named = g_path_get_basename(first_word);
    return g_str_equal(program, named);
}

/*
 * Of a later look only the first word is kept. A program may have cut up the others in place,
 * after which a secret among them would not be recognized.
 */
static void read_command(Recording *recording, Watch *watch, guint32 pid, guint32 system_pid,
                         gboolean has_probes, gint64 now)
{
    gsize size;
    g_autofree char *words = read_list(system_pid, "cmdline", &size);
    if (!words || g_str_hash(words) == watch->title_hash)
        return;
    gboolean is_new = watch->title_hash
                          ? !recording->kernel_reports_tasks && names_its_program(system_pid, words)
                          : !has_probes;
    watch->title_hash = g_str_hash(words);
    if (!is_new) {
        commands_add_title(recording, pid, now, words);
        return;
    }
    while (size > 1 && !words[size - 1] && !words[size - 2])
        size--;
    commands_add(recording, (JournalCommand){pid, now, COMMAND_FROM_PROC}, words, size, FALSE);
    g_autofree char *variables = read_list(system_pid, "environ", &size);
    if (variables)
        commands_add_rank(recording, pid, variables, size);
}

static void look(Recording *recording, Watch *watch, guint32 pid, guint32 system_pid,
                 gboolean has_probes, gint64 now)
{
    gint64 age = now - watch->program_start;
    /* That takes a lock of the process's, so it is done less often. */
    if (now >= watch->next_title || !watch->title_hash || recording->is_ending) {
        read_command(recording, watch, pid, system_pid, has_probes, now);
        watch->next_title = now + age;
    }
    watch->next_look = now + age / LOOKS_IN_A_LIFE;
}

static void inspect(void *source, gint64 blocked_since G_GNUC_UNUSED, gint64 now)
{
    ProcessScan *scan = source;
    Recording *recording = scan->recording;
    if (now < scan->next_scan && !recording->is_ending)
        return;
    gint64 cpu_time = thread_cpu_time();
    g_autoptr(GHashTable) earlier = scan->watches;
    scan->watches = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(Array) living = tasks_living_pids(recording->tasks);
    for (guint i = 0; i < living->len; i++) {
        guint32 system_pid = array_index(living, guint32, i);
        guint32 pid = tasks_id(recording->tasks, (SystemId){system_pid, system_pid}, now).pid;
        gboolean has_probes;
        gint64 program_start = tasks_program_start(recording->tasks, pid, &has_probes);
        Watch *watch = NULL;
        if (!g_hash_table_steal_extended(earlier, GUINT_TO_POINTER(pid), NULL, (void **)&watch))
            watch = g_memdup2(&(Watch){-1}, sizeof *watch);
        g_hash_table_insert(scan->watches, GUINT_TO_POINTER(pid), watch);
        if (watch->program_start != program_start)
            *watch = (Watch){program_start, has_probes ? program_start + FIRST_LOOK : now};
        if (now >= watch->next_look || recording->is_ending)
            look(recording, watch, pid, system_pid, has_probes, now);
    }
    scan->next_scan = now + thread_pause_after(cpu_time, SHORTEST_PAUSE, LONGEST_PAUSE);
}

const SourceType process_scan_source = {
    .create = create,
    .start = start,
    .inspect = inspect,
    .free = free_scan,
};
