#include "record/core/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

char *procfs_read(guint32 pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/%s", pid, name);
    char *text = NULL;
    gsize length = 0;
    if (g_file_get_contents(path, &text, &length, NULL) && length && text[length - 1] == '\n')
        text[length - 1] = '\0';
    return text;
}

GStrv procfs_command(guint32 pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/cmdline", pid), *bytes = NULL;
    gsize size = 0;
    g_file_get_contents(path, &bytes, &size, NULL);
    /* A process that has set its title pads it. */
    while (size && (!bytes[size - 1] || bytes[size - 1] == ' '))
        bytes[--size] = '\0';
    GPtrArray *words = g_ptr_array_new_null_terminated(1, NULL, TRUE);
    for (gsize at = 0; at < size; at += strlen(bytes + at) + 1)
        g_ptr_array_add(words, g_strdup(bytes + at));
    if (!words->len)
        g_ptr_array_add(words, procfs_read(pid, "comm") ?: g_strdup(""));
    return (GStrv)g_ptr_array_free(words, FALSE);
}

gint64 procfs_stat_field(const char *stat, StatField field, gint64 if_unknown)
{
    /* The second is the name, which may hold spaces and parentheses. */
    const char *at = strrchr(stat ?: "", ')');
    for (guint number = 2; at && number < field; number++)
        at = strchr(at + 1, ' ');
    return at ? g_ascii_strtoll(at, NULL, 10) : if_unknown;
}

gint64 procfs_stat(guint32 pid, StatField field, gint64 if_unknown)
{
    g_autofree char *text = procfs_read(pid, "stat");
    return procfs_stat_field(text, field, if_unknown);
}

gint64 procfs_value(const char *text, const char *key, gint64 if_unknown)
{
    for (const char *at = text; at && (at = strstr(at, key)); at++) {
        if (at == text || at[-1] == '\n')
            return g_ascii_strtoll(at + strlen(key), NULL, 10);
    }
    return if_unknown;
}

gboolean procfs_is_running(guint32 pid)
{
    g_autofree char *text = procfs_read(pid, "stat");
    const char *name_end = strrchr(text ?: "", ')');
    /* The state is that of the main thread, which others may outlive. */
    return name_end &&
           (!g_str_has_prefix(name_end, ") Z") || procfs_stat_field(text, STAT_THREADS, 0) > 1);
}

gint64 procfs_boot_id(void)
{
    g_autofree char *text = NULL;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL)
               ? g_str_hash(text)
               : 0;
}

char *procfs_read_thread(SystemId id, const char *name)
{
    g_autofree char *path = g_strdup_printf("task/%u/%s", id.tid, name);
    return procfs_read(id.pid, path);
}

gboolean procfs_read_faults(SystemId id, gint64 *minor, gint64 *major)
{
    g_autofree char *stat = procfs_read_thread(id, "stat");
    *minor = procfs_stat_field(stat, STAT_MINOR_FAULTS, 0);
    *major = procfs_stat_field(stat, STAT_MAJOR_FAULTS, 0);
    return stat != NULL;
}

/* Without schedstat, as under gVisor, only the time on a CPU is known, and only in ticks. */
static char *read_times(SystemId id)
{
    char *times = procfs_read_thread(id, "schedstat");
    g_autofree char *stat = times ? NULL : procfs_read_thread(id, "stat");
    if (!stat)
        return times;
    gint64 ticks =
        procfs_stat_field(stat, STAT_USER_TIME, 0) + procfs_stat_field(stat, STAT_SYSTEM_TIME, 0);
    return g_strdup_printf("%jd", (intmax_t)(ticks * (SECOND / sysconf(_SC_CLK_TCK))));
}

/* The entries of a folder that are numbers. */
static Array *list_ids(const char *path)
{
    Array *ids = array_new(sizeof(guint32));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        guint32 id = g_ascii_strtoull(name, NULL, 10);
        if (id)
            array_add(ids, id);
    }
    return ids;
}

Array *procfs_threads(guint32 pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);
    return list_ids(path);
}

char procfs_stat_state(const char *stat)
{
    const char *name_end = strrchr(stat ?: "", ')');
    return name_end && name_end[1] ? name_end[2] : '\0';
}

char procfs_thread_state(SystemId id)
{
    g_autofree char *stat = procfs_read_thread(id, "stat");
    return procfs_stat_state(stat);
}

guint32 procfs_living_thread(guint32 pid)
{
    if (procfs_thread_state((SystemId){pid, pid}) != 'Z')
        return pid;
    g_autoptr(Array) tids = procfs_threads(pid);
    return tids->len > 1 ? array_index(tids, guint32, 1) : pid;
}

/* Whether the line is whole. `rights` is as in "r-xp". */
static gboolean parse_mapping(const char *line, MappedFile *mapped, char rights[5])
{
    guint64 end = 0;
    int path_start = 0;
    if (sscanf(line, "%lx-%lx %4s %lx %*s %lu %n", &mapped->start, &end, rights, &mapped->offset,
               &mapped->inode, &path_start) != 5)
        return FALSE;
    mapped->size = end - mapped->start;
    mapped->path = line + path_start;
    return TRUE;
}

void procfs_add_mappings(Tasks *tasks, guint32 pid, guint32 system_pid, char *maps)
{
    MappedFile header = {0}; /* the line before, if it is the read-only start of a file */
    for (const char *line, *previous = ""; (line = strsep(&maps, "\n")); previous = line) {
        MappedFile mapped = {.pid = system_pid};
        char rights[5];
        if (!parse_mapping(line, &mapped, rights))
            continue;
        /* gVisor gives the vDSO no name. It follows its data. */
        if (!*mapped.path && g_str_has_suffix(previous, "[vvar]"))
            mapped.path = "[vdso]";
        if (rights[2] == 'x' && !tasks_has_mapping(tasks, pid, &mapped)) {
            if (mapped.start == header.start + header.size && mapped.inode != header.inode)
                tasks_map_hidden_code(tasks, pid, &header, mapped.start);
            tasks_map(tasks, pid, &mapped);
        }
        gboolean is_header = mapped.inode && !mapped.offset && g_str_has_prefix(rights, "r--");
        header = is_header ? mapped : (MappedFile){0};
    }
}

void procfs_refresh_mappings(Tasks *tasks, guint32 pid)
{
    guint32 tid = procfs_living_thread(pid);
    g_autofree char *maps = procfs_read(tid, "maps");
    procfs_add_mappings(tasks, tasks_id(tasks, (SystemId){pid, pid}, G_MAXINT64).pid, tid, maps);
}

gint64 procfs_refresh_threads(Tasks *tasks, guint32 pid, const Clock *clock)
{
    g_autoptr(Array) tids = procfs_threads(pid);
    gint64 now = clock_now(clock); /* only now, so that no thread begins before it did */
    g_autoptr(GHashTable) living = g_hash_table_new(NULL, NULL);
    guint32 process = tasks_id(tasks, (SystemId){pid, pid}, now).pid;
    for (guint i = 0; i < tids->len; i++) {
        SystemId system_id = {pid, array_index(tids, guint32, i)};
        TaskId id = tasks_thread_id(tasks, process, system_id.tid, now);
        g_autofree char *name = procfs_read_thread(system_id, "comm");
        g_autofree char *times = read_times(system_id);
        if (!name || tasks_has_ended(tasks, process, system_id.tid))
            continue;
        g_hash_table_add(living, GUINT_TO_POINTER(id.tid));
        tasks_notice(tasks, id, now);
        tasks_rename(tasks, id, name);
        tasks_set_times(tasks, id, times ? times : "", now);
    }
    tasks_end_others(tasks, process, living, now);
    return now;
}

guint32 procfs_outer_tid(guint32 pid, guint32 inner_tid)
{
    g_autoptr(Array) tids = procfs_threads(pid);
    g_autofree char *ending = g_strdup_printf("\t%u\nNSpgid:", inner_tid);
    /* The thread that is asked for is usually the newest. */
    for (guint i = tids->len; i--;) {
        SystemId id = {pid, array_index(tids, guint32, i)};
        g_autofree char *status = procfs_read_thread(id, "status");
        if (status && strstr(status, ending))
            return id.tid;
    }
    return 0;
}

Array *procfs_processes(void)
{
    return list_ids("/proc");
}

void procfs_close_inherited_fds(void)
{
    g_autoptr(Array) fds = list_ids("/proc/self/fd");
    for (guint i = 0; i < fds->len; i++) {
        int fd = (int)array_index(fds, guint32, i);
        /* All of our own are closed on exec. */
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
}

void procfs_close_other_fds(const int *kept, size_t count)
{
    g_autoptr(Array) fds = list_ids("/proc/self/fd");
    for (guint i = 0; i < fds->len; i++) {
        int fd = (int)array_index(fds, guint32, i);
        gboolean is_kept = fd <= STDERR_FILENO;
        for (size_t k = 0; k < count; k++)
            is_kept |= fd == kept[k];
        if (!is_kept)
            close(fd);
    }
}
