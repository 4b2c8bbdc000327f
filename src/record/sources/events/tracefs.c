/* libtracefs is not used, because it mounts tracefs for the whole system when it finds none. */
#include "record/sources/events/tracefs.h"

#include <fnmatch.h>
#include <mntent.h>
#include <stdio.h>
#include <unistd.h>

#include "base/error.h"
#include "record/sources/events/pmu.h"

static gboolean kernel_has_tracefs(void)
{
    g_autofree char *known = NULL;
    return !g_file_get_contents("/proc/filesystems", &known, NULL, NULL) ||
           strstr(known, "\ttracefs\n");
}

char *tracefs_find(GError **error)
{
    g_autofree char *forbidden = NULL;
    char *found = NULL;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && !found && (mount = getmntent(mounts));) {
        if (!g_str_equal(mount->mnt_type, "tracefs"))
            continue;
        g_autofree char *events = g_build_filename(mount->mnt_dir, "events", NULL);
        g_autofree char *file = g_build_filename(events, "header_page", NULL);
        if (access(file, R_OK) == 0)
            found = g_steal_pointer(&events);
        else if (!forbidden)
            forbidden = g_strdup(mount->mnt_dir);
    }
    if (mounts)
        endmntent(mounts);
    if (found)
        return found;
    if (forbidden)
        (void)fail_with(error,
                        "%s may not be read; run weft as root, or 'sudo mount -o "
                        "remount,mode=750,gid=%u %s' and 'sudo sysctl "
                        "kernel.perf_event_paranoid=-1'",
                        forbidden, getgid(), forbidden);
    else if (kernel_has_tracefs())
        (void)fail_with(error, "tracefs is not mounted; 'sudo mount -t tracefs nodev "
                               "/sys/kernel/tracing' mounts it");
    else
        (void)fail_with(error, "this kernel has no tracefs; it needs CONFIG_FTRACE");
    return NULL;
}

static gboolean matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

GPtrArray *tracefs_list(const char *root, const char *pattern)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    g_auto(GStrv) parts = g_strsplit_set(pattern, "/:", 2);
    g_autoptr(GPtrArray) systems = folder_entries(root);
    for (guint i = 0; parts[0] && i < systems->len; i++) {
        const char *system = systems->pdata[i];
        gboolean is_named = matches(parts[0], system);
        /* The entries under "ftrace" are the function tracers' own, and no tracepoints. */
        if ((parts[1] && !is_named) || g_str_equal(system, "ftrace"))
            continue;
        g_autofree char *folder = g_build_filename(root, system, NULL);
        g_autoptr(GPtrArray) events = folder_entries(folder);
        for (guint j = 0; j < events->len; j++) {
            const char *event = events->pdata[j];
            if (!g_str_equal(event, "enable") && !g_str_equal(event, "filter") &&
                (parts[1] ? matches(parts[1], event) : is_named || matches(parts[0], event)))
                g_ptr_array_add(names, g_strconcat(system, ":", event, NULL));
        }
    }
    return names;
}

static char *read_file(const char *root, const char *name, const char *file, GError **error)
{
    g_autofree char *folder = g_strdelimit(g_strdup(name), ":", '/');
    g_autofree char *path = g_build_filename(root, folder, file, NULL);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, error);
    return text;
}

char *tracefs_read_format(const char *root, const char *name, GError **error)
{
    return read_file(root, name, "format", error);
}

gboolean tracefs_read_id(const char *root, const char *name, guint64 *id, GError **error)
{
    g_autofree char *text = read_file(root, name, "id", error);
    return text && g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, G_MAXUINT32, id, error);
}
