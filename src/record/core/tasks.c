#include "record/core/tasks.h"

enum {
    NAME_BYTES = 16,
    MAX_UNJOINED_NAMES = 8,
};

#define ALIVE G_MAXINT64

typedef struct {
    TaskId id;
    gint64 start, end;
    char name[NAME_BYTES];
    guint32 cpu;
    gboolean on_cpu;
    ThreadState state; /* while off the CPU */
    gint64 running_ns;
    gint64 measured_at; /* 0 if never */
} Thread;

/* One program that a process ran. */
typedef struct {
    gint64 start;
    AddressSpace *space;
    char *unjoined_name; /* set from its exec until its probes are heard from */
} Image;

typedef struct {
    guint32 pid;
    GHashTable *threads;
    GArray *images; /* oldest first, never empty */
} Process;

struct Tasks {
    Journal *journal;
    const Window *window;
    ModuleCache *modules;
    GHashTable *processes;
    GPtrArray *unjoined_names;
    guint borders_passed; /* of the window's stretches: odd inside one */
    gboolean loaded_cuda;
};

static void clear_image(gpointer data)
{
    Image *image = data;
    address_space_unref(image->space);
    g_free(image->unjoined_name);
}

static void free_process(gpointer data)
{
    Process *process = data;
    g_hash_table_unref(process->threads);
    g_array_unref(process->images);
    g_free(process);
}

Tasks *tasks_new(Journal *journal, const Window *window)
{
    Tasks *tasks = g_new0(Tasks, 1);
    tasks->journal = journal;
    tasks->window = window;
    tasks->modules = module_cache_new();
    tasks->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    tasks->unjoined_names = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    if (!tasks)
        return;
    g_hash_table_unref(tasks->processes);
    g_ptr_array_unref(tasks->unjoined_names);
    module_cache_free(tasks->modules);
    g_free(tasks);
}

static Process *find_process(Tasks *tasks, guint32 pid)
{
    return g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
}

static Thread *find_thread(Tasks *tasks, TaskId id)
{
    Process *process = find_process(tasks, id.pid);
    return process ? g_hash_table_lookup(process->threads, GUINT_TO_POINTER(id.tid)) : NULL;
}

static Image *image_at(const Process *process, gint64 time)
{
    guint index = process->images->len - 1;
    while (index && g_array_index(process->images, Image, index).start > time)
        index--;
    return &g_array_index(process->images, Image, index);
}

static Process *add_image(Tasks *tasks, guint32 pid, const Process *parent, gint64 time)
{
    Image image = {time, address_space_new(pid, parent ? image_at(parent, time)->space : NULL)};
    Process *process = find_process(tasks, pid);
    if (!process) {
        process = g_new0(Process, 1);
        process->pid = pid;
        process->threads = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        process->images = g_array_new(FALSE, FALSE, sizeof(Image));
        g_array_set_clear_func(process->images, clear_image);
        g_hash_table_insert(tasks->processes, GUINT_TO_POINTER(pid), process);
    }
    g_array_append_val(process->images, image);
    return process;
}

static Process *need_process(Tasks *tasks, guint32 pid)
{
    Process *process = find_process(tasks, pid);
    return process ? process : add_image(tasks, pid, NULL, 0);
}

static gint64 key_of(TaskId id)
{
    return journal_thread(id.pid, id.tid);
}

static Thread *add_thread(Tasks *tasks, TaskId id, gint64 time, gint64 creator)
{
    Thread *thread = g_new0(Thread, 1);
    *thread = (Thread){.id = id, .start = time, .end = ALIVE};
    g_hash_table_insert(need_process(tasks, id.pid)->threads, GUINT_TO_POINTER(id.tid), thread);
    JOURNAL_ADD(tasks->journal, ThreadStart, key_of(id), time, creator);
    return thread;
}

static Thread *need_thread(Tasks *tasks, TaskId id, gint64 time)
{
    Thread *thread = find_thread(tasks, id);
    return thread ? thread : add_thread(tasks, id, time, 0);
}

void tasks_notice(Tasks *tasks, TaskId id, gint64 time)
{
    need_thread(tasks, id, time);
}

void tasks_rename(Tasks *tasks, TaskId id, const char *name)
{
    Thread *thread = find_thread(tasks, id);
    if (!thread || strncmp(thread->name, name, NAME_BYTES - 1) == 0)
        return;
    g_strlcpy(thread->name, name, NAME_BYTES);
    JOURNAL_ADD_TEXT(tasks->journal, ThreadName, thread->name, key_of(id));
}

void tasks_start(Tasks *tasks, TaskId id, TaskId parent, gint64 time)
{
    const Thread *creator = find_thread(tasks, parent);
    g_autofree char *name = g_strdup(creator ? creator->name : "");
    if (id.pid != parent.pid) {
        add_image(tasks, id.pid, find_process(tasks, parent.pid), time);
        JOURNAL_ADD_TEXT(tasks->journal, ProcessName, name, id.pid);
    }
    add_thread(tasks, id, time, key_of(parent));
    tasks_rename(tasks, id, name);
}

static void write_switch(Tasks *tasks, const Thread *thread, gint64 time)
{
    JOURNAL_ADD(tasks->journal, Switch, key_of(thread->id), time, thread->cpu, thread->on_cpu,
                thread->on_cpu ? THREAD_STATE_RUNNING : thread->state);
}

void tasks_switch(Tasks *tasks, TaskId id, gint64 time, guint32 cpu, gboolean is_in,
                  ThreadState state)
{
    Thread *thread = need_thread(tasks, id, time);
    if (thread->end != ALIVE || (is_in && thread->on_cpu && cpu == thread->cpu))
        return;
    thread->cpu = cpu;
    thread->on_cpu = is_in;
    thread->state = state;
    if (tasks->borders_passed % 2)
        write_switch(tasks, thread, time);
}

/* A stretch starts with each thread's state, and between stretches that is unknown. */
static void write_border(Tasks *tasks, gint64 time, gboolean opens)
{
    GHashTableIter processes, threads;
    gpointer process, value;
    for (g_hash_table_iter_init(&processes, tasks->processes);
         g_hash_table_iter_next(&processes, NULL, &process);) {
        for (g_hash_table_iter_init(&threads, ((Process *)process)->threads);
             g_hash_table_iter_next(&threads, NULL, &value);) {
            const Thread *thread = value;
            if (thread->end == ALIVE && (thread->on_cpu || thread->state))
                write_switch(tasks, opens ? thread : &(Thread){thread->id, .cpu = thread->cpu},
                             time);
        }
    }
}

void tasks_advance(Tasks *tasks, gint64 time)
{
    const GArray *stretches = tasks->window->stretches;
    for (; tasks->borders_passed < 2 * stretches->len; tasks->borders_passed++) {
        guint index = tasks->borders_passed / 2;
        const Stretch *stretch = &g_array_index(stretches, Stretch, index);
        gboolean opens = tasks->borders_passed % 2 == 0;
        if (opens ? time < stretch->open : time <= stretch->close)
            return;
        if (opens || !tasks->window->finished || index + 1 < stretches->len)
            write_border(tasks, opens ? stretch->open : stretch->close, opens);
    }
}

/* A thread's own word may come after /proc has missed it, and is the more exact. */
static void end_thread(Tasks *tasks, Thread *thread, gint64 time)
{
    if (!thread || (thread->end != ALIVE && time != thread->measured_at))
        return;
    thread->end = time;
    JOURNAL_ADD(tasks->journal, ThreadEnd, key_of(thread->id), time,
                thread->measured_at ? MAX(time - thread->measured_at, 0) : 0);
}

void tasks_end(Tasks *tasks, TaskId id, gint64 time)
{
    end_thread(tasks, find_thread(tasks, id), time);
}

void tasks_end_others(Tasks *tasks, guint32 pid, GHashTable *living, gint64 time)
{
    GHashTableIter threads;
    gpointer tid, thread;
    for (g_hash_table_iter_init(&threads, need_process(tasks, pid)->threads);
         g_hash_table_iter_next(&threads, &tid, &thread);) {
        /* News of an exec may come after /proc has shown the new program's threads. */
        if (((Thread *)thread)->start <= time && (!living || !g_hash_table_contains(living, tid)))
            end_thread(tasks, thread, time);
    }
}

/* Whichever thread called exec goes on alone, under the process's id. */
void tasks_exec(Tasks *tasks, guint32 pid, const char *name, gint64 time)
{
    Process *process = add_image(tasks, pid, NULL, time);
    image_at(process, time)->unjoined_name = g_strdup(name);
    JOURNAL_ADD_TEXT(tasks->journal, ProcessName, name, pid);

    TaskId id = {pid, pid};
    g_autoptr(GHashTable) survivor = g_hash_table_new(NULL, NULL);
    g_hash_table_add(survivor, GUINT_TO_POINTER(pid));
    tasks_end_others(tasks, pid, survivor, time);
    if (need_thread(tasks, id, time)->end != ALIVE)
        add_thread(tasks, id, time, 0);
    tasks_rename(tasks, id, name);
}

void tasks_map(Tasks *tasks, const MappedFile *mapped)
{
    g_autoptr(Module) module = module_cache_get(tasks->modules, mapped);
    Mapping mapping = {mapped->start, mapped->start + mapped->size, mapped->offset, module};
    address_space_map(&image_at(need_process(tasks, mapped->pid), ALIVE)->space, &mapping);
    tasks->loaded_cuda |= strstr(mapped->path, "/libcuda.so") != NULL;
}

gboolean tasks_has_mapping(Tasks *tasks, const MappedFile *mapped)
{
    const Mapping *old = address_space_find(tasks_space(tasks, mapped->pid, ALIVE), mapped->start);
    return old && old->module && old->end >= mapped->start + mapped->size &&
           old->offset - old->start == mapped->offset - mapped->start &&
           g_str_has_prefix(mapped->path, old->module->path) &&
           (old->module->fd < 0 || old->module->when_opened.st_ino == mapped->inode);
}

void tasks_set_times(Tasks *tasks, TaskId id, const char *schedstat, gint64 time)
{
    char *rest;
    gint64 running_ns = g_ascii_strtoll(schedstat, &rest, 10);
    Thread *thread = find_thread(tasks, id);
    if (!thread || rest == schedstat)
        return;
    thread->measured_at = MAX(thread->measured_at, time);
    if (thread->running_ns && running_ns <= thread->running_ns)
        return;
    thread->running_ns = running_ns;
    JOURNAL_ADD(tasks->journal, ThreadTimes, key_of(id), running_ns,
                g_ascii_strtoll(rest, NULL, 10));
}

AddressSpace *tasks_space(Tasks *tasks, guint32 pid, gint64 time)
{
    return image_at(need_process(tasks, pid), time)->space;
}

gint64 tasks_end_time(Tasks *tasks, TaskId id, gint64 if_unknown)
{
    const Thread *thread = find_thread(tasks, id);
    return thread && thread->end != ALIVE ? thread->end : if_unknown;
}

static gboolean is_alive(gpointer tid G_GNUC_UNUSED, gpointer thread, gpointer data G_GNUC_UNUSED)
{
    return ((Thread *)thread)->end == ALIVE;
}

guint32 tasks_process_of(Tasks *tasks, guint32 tid)
{
    if (find_thread(tasks, (TaskId){tid, tid}))
        return tid;
    GHashTableIter processes;
    gpointer value;
    for (g_hash_table_iter_init(&processes, tasks->processes);
         g_hash_table_iter_next(&processes, NULL, &value);) {
        const Process *process = value;
        if (g_hash_table_contains(process->threads, GUINT_TO_POINTER(tid)))
            return process->pid;
    }
    return 0;
}

GArray *tasks_living_pids(Tasks *tasks)
{
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(guint32));
    GHashTableIter processes;
    gpointer value;
    for (g_hash_table_iter_init(&processes, tasks->processes);
         g_hash_table_iter_next(&processes, NULL, &value);) {
        const Process *process = value;
        if (g_hash_table_find(process->threads, is_alive, NULL))
            g_array_append_val(pids, process->pid);
    }
    return pids;
}

void tasks_mark_joined(Tasks *tasks, guint32 pid, gint64 time)
{
    g_clear_pointer(&image_at(need_process(tasks, pid), time)->unjoined_name, g_free);
}

static gboolean ended_by(gpointer tid G_GNUC_UNUSED, gpointer thread, gpointer time)
{
    return ((Thread *)thread)->end <= *(gint64 *)time;
}

static void forget_oldest_image(Tasks *tasks, Process *process)
{
    char **name = &g_array_index(process->images, Image, 0).unjoined_name;
    GPtrArray *names = tasks->unjoined_names;
    if (*name && names->len < MAX_UNJOINED_NAMES &&
        !g_ptr_array_find_with_equal_func(names, *name, g_str_equal, NULL))
        g_ptr_array_add(names, g_steal_pointer(name));
    g_array_remove_index(process->images, 0);
}

void tasks_forget(Tasks *tasks, gint64 time)
{
    GHashTableIter processes;
    gpointer value;
    for (g_hash_table_iter_init(&processes, tasks->processes);
         g_hash_table_iter_next(&processes, NULL, &value);) {
        Process *process = value;
        g_hash_table_foreach_remove(process->threads, ended_by, &time);
        GArray *images = process->images;
        while (images->len > 1 && g_array_index(images, Image, 1).start <= time)
            forget_oldest_image(tasks, process);
        if (images->len == 1 && !g_hash_table_size(process->threads)) {
            forget_oldest_image(tasks, process);
            g_hash_table_iter_remove(&processes);
        }
    }
}

char *tasks_unjoined_programs(Tasks *tasks)
{
    GPtrArray *names = tasks->unjoined_names;
    return names->len ? g_strjoinv(", ", (char **)names->pdata) : NULL;
}

gboolean tasks_loaded_cuda(const Tasks *tasks)
{
    return tasks->loaded_cuda;
}
