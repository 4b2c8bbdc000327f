#include "record/core/tasks.h"

#include "record/core/task_records.h"
#include "symbols/moved_code.h"

enum {
    MAX_UNJOINED_NAMES = 8,
    MAX_NEW_THREADS = 8192,
};

static void clear_image(gpointer data)
{
    Image *image = data;
    address_space_unref(image->space);
    g_free(image->unjoined_name);
}

static void free_thread(gpointer data)
{
    g_queue_clear(&((Thread *)data)->new_threads);
    g_free(data);
}

static void free_process(gpointer data)
{
    Process *process = data;
    g_hash_table_unref(process->threads);
    id_table_free(process->tids);
    array_unref(process->images);
    g_free(process);
}

Tasks *tasks_new(Journal *journal, const Window *window)
{
    Tasks *tasks = g_new0(Tasks, 1);
    tasks->journal = journal;
    tasks->window = window;
    tasks->modules = module_cache_new();
    tasks->processes = g_hash_table_new_full(NULL, NULL, NULL, free_process);
    tasks->pids = id_table_new();
    tasks->unjoined_names = g_ptr_array_new_null_terminated(0, g_free, TRUE);
    return tasks;
}

void tasks_free(Tasks *tasks)
{
    if (!tasks)
        return;
    g_hash_table_unref(tasks->processes);
    id_table_free(tasks->pids);
    g_queue_clear_full(&tasks->active, g_free);
    g_ptr_array_unref(tasks->unjoined_names);
    module_cache_free(tasks->modules);
    g_free(tasks);
}

static Process *find_process(Tasks *tasks, guint32 pid)
{
    return g_hash_table_lookup(tasks->processes, GUINT_TO_POINTER(pid));
}

Thread *tasks_thread(Tasks *tasks, TaskId id)
{
    Process *process = find_process(tasks, id.pid);
    return process ? g_hash_table_lookup(process->threads, GUINT_TO_POINTER(id.tid)) : NULL;
}

static Image *image_at(const Process *process, gint64 time)
{
    guint index = process->images->len - 1;
    while (index && array_index(process->images, Image, index).start > time)
        index--;
    return &array_index(process->images, Image, index);
}

static void add_image(Process *process, const Process *parent, gint64 time)
{
    const AddressSpace *inherited = parent ? image_at(parent, time)->space : NULL;
    Image image = {time, address_space_new(process->system_pid, inherited)};
    array_add(process->images, image);
}

static Process *add_process(Tasks *tasks, guint32 pid, guint32 system_pid, const Process *parent,
                            gint64 time)
{
    Process *process = g_new0(Process, 1);
    tasks->first_pid = tasks->first_pid ?: pid;
    process->pid = pid;
    process->system_pid = system_pid;
    process->threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread);
    process->images = array_new(sizeof(Image));
    array_set_clear_func(process->images, clear_image);
    add_image(process, parent, time);
    g_hash_table_insert(tasks->processes, GUINT_TO_POINTER(pid), process);
    return process;
}

static Process *need_process(Tasks *tasks, guint32 pid)
{
    Process *process = find_process(tasks, pid);
    if (!process && !id_table_is_claimed(tasks->pids, pid))
        id_table_claim(tasks->pids, pid, 0, &tasks->spare_ids);
    return process ?: add_process(tasks, pid, pid, NULL, 0);
}

TaskId tasks_thread_id(Tasks *tasks, guint32 pid, guint32 system_tid, gint64 time)
{
    const Process *process = tasks->spare_ids ? find_process(tasks, pid) : NULL;
    if (process && system_tid == process->system_pid)
        return (TaskId){pid, pid};
    return (TaskId){pid, process && process->tids ? id_table_find(process->tids, system_tid, time)
                                                  : system_tid};
}

TaskId tasks_id(Tasks *tasks, SystemId id, gint64 time)
{
    if (!tasks->spare_ids)
        return (TaskId){id.pid, id.tid};
    return tasks_thread_id(tasks, id_table_find(tasks->pids, id.pid, time), id.tid, time);
}

void tasks_mark_active(Tasks *tasks, Thread *thread)
{
    thread->process->has_run = TRUE;
    if (!thread->is_active)
        g_queue_push_tail(&tasks->active, g_memdup2(&thread->id, sizeof thread->id));
    thread->is_active = TRUE;
}

gboolean tasks_take_active(Tasks *tasks, TaskId *id)
{
    while (tasks->active.length) {
        g_autofree TaskId *next = g_queue_pop_head(&tasks->active);
        Thread *thread = tasks_thread(tasks, *next);
        if (!thread || thread->end != ALIVE)
            continue;
        thread->is_active = FALSE;
        *id = *next;
        return TRUE;
    }
    return FALSE;
}

FaultCounts *tasks_fault_counts(Tasks *tasks, TaskId id, SystemId *system_id)
{
    Thread *thread = tasks_thread(tasks, id);
    if (!thread)
        return NULL;
    *system_id = (SystemId){find_process(tasks, id.pid)->system_pid, thread->system_tid};
    return &thread->faults;
}

static Thread *add_thread(Tasks *tasks, TaskId id, guint32 system_tid, gint64 time, TaskId creator)
{
    Process *process = need_process(tasks, id.pid);
    Thread *thread = g_new0(Thread, 1);
    *thread =
        (Thread){id, creator, id.tid == id.pid ? process->system_pid : system_tid, time, ALIVE};
    thread->process = process;
    /* A thread that was seen to begin has taken no faults yet. */
    thread->faults.time = creator.tid ? time : 0;
    g_hash_table_insert(process->threads, GUINT_TO_POINTER(id.tid), thread);
    gint64 system_key = journal_thread(process->system_pid, thread->system_tid);
    JOURNAL_ADD(tasks->journal, ThreadStart, key_of(id), time, key_of(creator),
                system_key == key_of(id) ? 0 : system_key);
    return thread;
}

Thread *tasks_need_thread(Tasks *tasks, TaskId id, gint64 time)
{
    return tasks_thread(tasks, id) ?: add_thread(tasks, id, id.tid, time, (TaskId){0});
}

void tasks_notice(Tasks *tasks, TaskId id, gint64 time)
{
    tasks_need_thread(tasks, id, time);
}

void tasks_rename(Tasks *tasks, TaskId id, const char *name)
{
    Thread *thread = tasks_thread(tasks, id);
    if (!thread || strncmp(thread->name, name, NAME_BYTES - 1) == 0)
        return;
    g_strlcpy(thread->name, name, NAME_BYTES);
    if (!thread->has_own_name)
        JOURNAL_ADD_TEXT(tasks->journal, ThreadName, thread->name, key_of(id));
}

void tasks_give_own_name(Tasks *tasks, TaskId id, const char *name)
{
    Thread *thread = tasks_thread(tasks, id);
    if (thread)
        thread->has_own_name = TRUE;
    JOURNAL_ADD_TEXT(tasks->journal, ThreadName, name, key_of(id));
}

static void name_process(Tasks *tasks, Process *process, const char *name)
{
    g_strlcpy(process->name, name, NAME_BYTES);
    JOURNAL_ADD_TEXT(tasks->journal, ProcessName, name, process->pid);
}

/* The last owner of a number has ended by now, even if the news of that was lost. */
static Process *start_process(Tasks *tasks, guint32 system_pid, const Process *parent, gint64 time)
{
    guint32 last = id_table_find(tasks->pids, system_pid, time);
    if (find_process(tasks, last))
        tasks_end_others(tasks, last, NULL, time);
    guint32 pid = id_table_claim(tasks->pids, system_pid, time, &tasks->spare_ids);
    return add_process(tasks, pid, system_pid, parent, time);
}

static TaskId claim_tid(Tasks *tasks, Process *process, guint32 system_tid, gint64 time)
{
    if (system_tid == process->system_pid)
        return (TaskId){process->pid, process->pid};
    if (!process->tids)
        process->tids = id_table_new();
    return (TaskId){process->pid,
                    id_table_claim(process->tids, system_tid, time, &tasks->spare_ids)};
}

void tasks_start(Tasks *tasks, SystemId system_id, TaskId creator_id, gint64 time)
{
    Thread *creator = tasks_thread(tasks, creator_id);
    g_autofree char *name = g_strdup(creator ? creator->name : "");
    Process *process;
    if (system_id.pid == system_id.tid) {
        process = start_process(tasks, system_id.pid, find_process(tasks, creator_id.pid), time);
        name_process(tasks, process, name);
    } else {
        TaskId last = tasks_id(tasks, system_id, time);
        tasks_end(tasks, last, time);
        process = need_process(tasks, last.pid);
    }
    TaskId id = claim_tid(tasks, process, system_id.tid, time);
    if (creator && id.pid == creator_id.pid && creator->new_threads.length < MAX_NEW_THREADS)
        g_queue_push_tail(&creator->new_threads, GUINT_TO_POINTER(id.tid));
    add_thread(tasks, id, system_id.tid, time, creator_id);
    tasks_rename(tasks, id, name);
}

void tasks_set_start_function(Tasks *tasks, TaskId creator_id, guint64 function, gint64 time)
{
    Thread *creator = tasks_thread(tasks, creator_id), *last = NULL;
    while (creator && creator->new_threads.length) {
        TaskId id = {creator_id.pid, GPOINTER_TO_UINT(g_queue_peek_head(&creator->new_threads))};
        Thread *thread = tasks_thread(tasks, id);
        if (thread && thread->start > time)
            break;
        g_queue_pop_head(&creator->new_threads);
        last = thread;
    }
    if (last)
        last->account.function = function;
}

static gboolean lives_after(gpointer tid G_GNUC_UNUSED, gpointer thread, gpointer time)
{
    return ((Thread *)thread)->end > *(gint64 *)time;
}

guint32 tasks_process_joins(Tasks *tasks, guint32 system_pid, guint64 birth, gint64 time)
{
    Process *process = find_process(tasks, id_table_find(tasks->pids, system_pid, time));
    if (!process || (birth && process->birth && birth != process->birth) ||
        !g_hash_table_find(process->threads, lives_after, &time))
        process = start_process(tasks, system_pid, NULL, time);
    process->birth = birth;
    return process->pid;
}

TaskId tasks_thread_begins(Tasks *tasks, guint32 pid, guint32 system_tid, guint64 function,
                           gint64 time)
{
    TaskId id = claim_tid(tasks, need_process(tasks, pid), system_tid, time);
    Thread *thread =
        tasks_thread(tasks, id) ?: add_thread(tasks, id, system_tid, time, (TaskId){0});
    thread->account.function = function;
    return id;
}

gboolean tasks_has_ended(Tasks *tasks, guint32 pid, guint32 system_tid)
{
    const Process *process = find_process(tasks, pid);
    if (!process || !process->tids || !id_table_is_claimed(process->tids, system_tid))
        return FALSE;
    const Thread *thread = tasks_thread(tasks, tasks_thread_id(tasks, pid, system_tid, ALIVE));
    return !thread || thread->end != ALIVE;
}

/* A thread's own word may come after /proc has missed it, and is the more exact. */
static void end_thread(Tasks *tasks, Thread *thread, gint64 time)
{
    if (!thread || (thread->end != ALIVE && time != thread->measured_at))
        return;
    Thread *creator = thread->end == ALIVE ? tasks_thread(tasks, thread->creator) : NULL;
    if (creator)
        creator->account.ended_children++;
    thread->end = time;
    JOURNAL_ADD(tasks->journal, ThreadEnd, key_of(thread->id), time,
                thread->measured_at ? MAX(time - thread->measured_at, 0) : 0);
}

void tasks_end(Tasks *tasks, TaskId id, gint64 time)
{
    end_thread(tasks, tasks_thread(tasks, id), time);
}

guint32 tasks_ended_siblings(Tasks *tasks, TaskId id, guint32 *creators_system_tid)
{
    const Thread *thread = tasks_thread(tasks, id);
    const Thread *creator = thread ? tasks_thread(tasks, thread->creator) : NULL;
    if (!creator || creator->end != ALIVE)
        return 0;
    *creators_system_tid = creator->system_tid;
    return creator->account.ended_children;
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
    Process *process = need_process(tasks, pid);
    add_image(process, NULL, time);
    image_at(process, time)->unjoined_name = g_strdup(name);
    JOURNAL_ADD(tasks->journal, Exec, pid, time);
    name_process(tasks, process, name);

    TaskId id = {pid, pid};
    g_autoptr(GHashTable) survivor = g_hash_table_new(NULL, NULL);
    g_hash_table_add(survivor, GUINT_TO_POINTER(pid));
    tasks_end_others(tasks, pid, survivor, time);
    Thread *thread = tasks_need_thread(tasks, id, time);
    if (thread->end != ALIVE)
        thread = add_thread(tasks, id, pid, time, (TaskId){0});
    thread->account.execs++;
    tasks_rename(tasks, id, name);
}

void tasks_map(Tasks *tasks, guint32 pid, const MappedFile *mapped)
{
    g_autoptr(Module) module = module_cache_get(tasks->modules, mapped);
    Mapping mapping = {mapped->start, mapped->start + mapped->size, mapped->offset, module};
    AddressSpace **space = &image_at(need_process(tasks, pid), ALIVE)->space;
    if (module && module->code->len)
        address_space_map(space, &mapping);
    else
        moved_code_map_around(space, mapping, mapped->pid);
    tasks->loaded_cuda |= strstr(mapped->path, "/libcuda.so") != NULL;
}

void tasks_map_module(Tasks *tasks, guint32 pid, const Mapping *mapping)
{
    address_space_map(&image_at(need_process(tasks, pid), ALIVE)->space, mapping);
}

void tasks_map_hidden_code(Tasks *tasks, guint32 pid, const MappedFile *header, guint64 address)
{
    AddressSpace **space = &image_at(need_process(tasks, pid), ALIVE)->space;
    g_autoptr(Module) module =
        address_space_find(*space, address) ? NULL : module_cache_get(tasks->modules, header);
    if (module)
        moved_code_map_hidden(space, module, header->start, address);
}

gboolean tasks_has_mapping(Tasks *tasks, guint32 pid, const MappedFile *mapped)
{
    const Mapping *old = address_space_find(tasks_space(tasks, pid, ALIVE), mapped->start);
    return old && old->module && old->end >= mapped->start + mapped->size &&
           old->offset - old->start == mapped->offset - mapped->start &&
           g_str_has_prefix(mapped->path, old->module->path) &&
           (old->module->fd < 0 || old->module->when_opened.st_ino == mapped->inode);
}

AddressSpace *tasks_space(Tasks *tasks, guint32 pid, gint64 time)
{
    return image_at(need_process(tasks, pid), time)->space;
}

gint64 tasks_end_time(Tasks *tasks, TaskId id, gint64 if_unknown)
{
    const Thread *thread = tasks_thread(tasks, id);
    return thread && thread->end != ALIVE ? thread->end : if_unknown;
}

static gboolean is_alive(gpointer tid G_GNUC_UNUSED, gpointer thread, gpointer data G_GNUC_UNUSED)
{
    return ((Thread *)thread)->end == ALIVE;
}

TaskId tasks_find_thread(Tasks *tasks, guint32 system_tid, gint64 time)
{
    const Thread *found =
        tasks_thread(tasks, tasks_id(tasks, (SystemId){system_tid, system_tid}, time));
    GHashTableIter processes;
    gpointer pid;
    for (g_hash_table_iter_init(&processes, tasks->processes);
         !(found && found->end >= time) && g_hash_table_iter_next(&processes, &pid, NULL);) {
        const Thread *thread =
            tasks_thread(tasks, tasks_thread_id(tasks, GPOINTER_TO_UINT(pid), system_tid, time));
        if (thread && (!found || (thread->start <= time && thread->end > found->end)))
            found = thread;
    }
    return found ? found->id : (TaskId){0};
}

gboolean tasks_process_lives(Tasks *tasks, guint32 pid)
{
    const Process *process = find_process(tasks, pid);
    return process && g_hash_table_find(process->threads, is_alive, NULL);
}

Array *tasks_living_pids(Tasks *tasks)
{
    Array *pids = array_new(sizeof(guint32));
    GHashTableIter processes;
    gpointer value;
    for (g_hash_table_iter_init(&processes, tasks->processes);
         g_hash_table_iter_next(&processes, NULL, &value);) {
        const Process *process = value;
        if (g_hash_table_find(process->threads, is_alive, NULL))
            array_add(pids, process->system_pid);
    }
    return pids;
}

gint64 tasks_program_start(Tasks *tasks, guint32 pid, gboolean *has_probes)
{
    const Image *image = image_at(need_process(tasks, pid), ALIVE);
    *has_probes = !image->unjoined_name;
    return image->start;
}

gboolean tasks_take_has_run(Tasks *tasks, guint32 pid)
{
    Process *process = need_process(tasks, pid);
    gboolean has_run = process->has_run;
    process->has_run = FALSE;
    return has_run;
}

void tasks_mark_exited(Tasks *tasks, guint32 pid)
{
    Process *process = find_process(tasks, pid);
    if (process)
        process->has_exited = TRUE;
}

gboolean tasks_has_exited(Tasks *tasks, guint32 pid)
{
    const Process *process = find_process(tasks, pid);
    return process && process->has_exited;
}

void tasks_mark_joined(Tasks *tasks, guint32 pid, gint64 time)
{
    g_clear_pointer(&image_at(need_process(tasks, pid), time)->unjoined_name, g_free);
}

static void settle(const Process *process, const Thread *thread, Unsampled *unsampled)
{
    g_autofree char *threads =
        thread->id.tid == process->pid ? NULL : g_strconcat("threads of ", process->name, NULL);
    unsampled_settle(unsampled, &thread->account, key_of(thread->id),
                     image_at(process, thread->start)->space, threads ?: process->name);
}

static void forget_threads(const Tasks *tasks, Process *process, gint64 time, Unsampled *unsampled)
{
    GHashTableIter threads;
    gpointer thread;
    for (g_hash_table_iter_init(&threads, process->threads);
         g_hash_table_iter_next(&threads, NULL, &thread);) {
        if (((Thread *)thread)->end > time)
            continue;
        /* The program's main thread is the only one of its kind, so nothing adds up there. */
        if (unsampled && ((Thread *)thread)->id.tid != tasks->first_pid)
            settle(process, thread, unsampled);
        g_hash_table_iter_remove(&threads);
    }
}

static void forget_oldest_image(Tasks *tasks, Process *process)
{
    char **name = &array_index(process->images, Image, 0).unjoined_name;
    GPtrArray *names = tasks->unjoined_names;
    if (*name && names->len < MAX_UNJOINED_NAMES &&
        !g_ptr_array_find_with_equal_func(names, *name, g_str_equal, NULL))
        g_ptr_array_add(names, g_steal_pointer(name));
    array_remove(process->images, 0, 1);
}

void tasks_forget(Tasks *tasks, gint64 time, Unsampled *unsampled)
{
    GHashTableIter processes;
    gpointer value;
    for (g_hash_table_iter_init(&processes, tasks->processes);
         g_hash_table_iter_next(&processes, NULL, &value);) {
        Process *process = value;
        forget_threads(tasks, process, time, unsampled);
        Array *images = process->images;
        while (images->len > 1 && array_index(images, Image, 1).start <= time)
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
