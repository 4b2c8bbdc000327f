#include "record/sources/kernel/procfs.h"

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

static gint64 field_of(const char *stat, StatField field, gint64 if_unknown)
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
    return field_of(text, field, if_unknown);
}

gboolean procfs_is_running(guint32 pid)
{
    g_autofree char *text = procfs_read(pid, "stat");
    const char *name_end = strrchr(text ?: "", ')');
    /* The state is that of the main thread, which others may outlive. */
    return name_end && (!g_str_has_prefix(name_end, ") Z") || field_of(text, STAT_THREADS, 0) > 1);
}

gint64 procfs_boot_id(void)
{
    g_autofree char *text = NULL;
    return g_file_get_contents("/proc/sys/kernel/random/boot_id", &text, NULL, NULL)
               ? g_str_hash(text)
               : 0;
}

static char *read_of_thread(TaskId id, const char *name)
{
    g_autofree char *path = g_strdup_printf("task/%u/%s", id.tid, name);
    return procfs_read(id.pid, path);
}

/* Without schedstat, as under gVisor, only the time on a CPU is known, and only in ticks. */
static char *read_times(TaskId id)
{
    char *times = read_of_thread(id, "schedstat");
    g_autofree char *stat = times ? NULL : read_of_thread(id, "stat");
    if (!stat)
        return times;
    gint64 ticks = field_of(stat, STAT_USER_TIME, 0) + field_of(stat, STAT_SYSTEM_TIME, 0);
    return g_strdup_printf("%jd", (intmax_t)(ticks * (SECOND / sysconf(_SC_CLK_TCK))));
}

/* The entries of a folder that are numbers. */
static GArray *list_ids(const char *path)
{
    GArray *ids = g_array_new(FALSE, FALSE, sizeof(guint32));
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        guint32 id = g_ascii_strtoull(name, NULL, 10);
        if (id)
            g_array_append_val(ids, id);
    }
    return ids;
}

static GArray *list_threads(guint32 pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/task", pid);
    return list_ids(path);
}

void procfs_add_mappings(Tasks *tasks, guint32 pid, char *maps)
{
    for (const char *line, *previous = ""; (line = strsep(&maps, "\n")); previous = line) {
        MappedFile mapped = {.pid = pid};
        guint64 end = 0;
        int path_start = 0;
        if (sscanf(line, "%lx-%lx %*c%*cx%*c %lx %*s %lu %n", &mapped.start, &end, &mapped.offset,
                   &mapped.inode, &path_start) != 4)
            continue;
        mapped.size = end - mapped.start;
        /* gVisor gives the vDSO no name. It follows its data. */
        gboolean is_vdso = !line[path_start] && g_str_has_suffix(previous, "[vvar]");
        mapped.path = is_vdso ? "[vdso]" : line + path_start;
        if (!tasks_has_mapping(tasks, &mapped))
            tasks_map(tasks, &mapped);
    }
}

void procfs_refresh_mappings(Tasks *tasks, guint32 pid)
{
    g_autofree char *maps = procfs_read(pid, "maps");
    procfs_add_mappings(tasks, pid, maps);
}

gint64 procfs_refresh_threads(Tasks *tasks, guint32 pid, const Clock *clock)
{
    g_autoptr(GArray) tids = list_threads(pid);
    gint64 now = clock_now(clock); /* only now, so that no thread begins before it did */
    g_autoptr(GHashTable) living = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tids->len; i++) {
        TaskId id = {pid, g_array_index(tids, guint32, i)};
        g_autofree char *name = read_of_thread(id, "comm");
        g_autofree char *times = read_times(id);
        if (!name)
            continue;
        g_hash_table_add(living, GUINT_TO_POINTER(id.tid));
        tasks_notice(tasks, id, now);
        tasks_rename(tasks, id, name);
        tasks_set_times(tasks, id, times ? times : "", now);
    }
    tasks_end_others(tasks, pid, living, now);
    return now;
}

guint32 procfs_outer_tid(guint32 pid, guint32 inner_tid)
{
    g_autoptr(GArray) tids = list_threads(pid);
    g_autofree char *ending = g_strdup_printf("\t%u\nNSpgid:", inner_tid);
    /* The thread that is asked for is usually the newest. */
    for (guint i = tids->len; i--;) {
        TaskId id = {pid, g_array_index(tids, guint32, i)};
        g_autofree char *status = read_of_thread(id, "status");
        if (status && strstr(status, ending))
            return id.tid;
    }
    return 0;
}

GArray *procfs_processes(void)
{
    return list_ids("/proc");
}

void procfs_close_inherited_fds(void)
{
    g_autoptr(GArray) fds = list_ids("/proc/self/fd");
    for (guint i = 0; i < fds->len; i++) {
        int fd = (int)g_array_index(fds, guint32, i);
        /* All of our own are closed on exec. */
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
}
