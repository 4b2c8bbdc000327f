#include "record/core/program/descendants.h"

#include <signal.h>

#include "record/core/procfs.h"

void descendants_init(Descendants *descendants, guint32 program_pid, const char *marker)
{
    *descendants = (Descendants){procfs_stat(program_pid, STAT_START_TIME, 0), marker,
                                 array_new(sizeof(guint32))};
}

void descendants_deinit(Descendants *descendants)
{
    g_clear_pointer(&descendants->found, array_unref);
}

static gboolean has_marker(const Descendants *descendants, guint32 pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%u/environ", pid), *text = NULL;
    gsize size = 0;
    return descendants->marker && g_file_get_contents(path, &text, &size, NULL) &&
           memmem(text, size, descendants->marker, strlen(descendants->marker) + 1);
}

static void search(Descendants *descendants, const Array *known)
{
    g_autoptr(GHashTable) members = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < known->len; i++)
        g_hash_table_add(members, GUINT_TO_POINTER(array_index(known, guint32, i)));
    g_autoptr(Array) pids = procfs_processes();
    for (guint i = 0; i < pids->len; i++) {
        guint32 pid = array_index(pids, guint32, i);
        if (procfs_stat(pid, STAT_START_TIME, -1) < descendants->since)
            continue;
        g_hash_table_insert(parents, GUINT_TO_POINTER(pid),
                            GUINT_TO_POINTER(procfs_stat(pid, STAT_PARENT, 0)));
        if (has_marker(descendants, pid))
            g_hash_table_add(members, GUINT_TO_POINTER(pid));
    }

    array_set_size(descendants->found, 0);
    for (guint i = 0; i < pids->len; i++) {
        guint32 pid = array_index(pids, guint32, i);
        gpointer at = GUINT_TO_POINTER(pid);
        /* Ids that were reused during the search could make a circle. */
        for (guint steps = 0; at && steps < pids->len && !g_hash_table_contains(members, at);
             steps++)
            at = g_hash_table_lookup(parents, at);
        if (g_hash_table_contains(members, at) && g_hash_table_contains(parents, at) &&
            procfs_is_running(pid))
            array_add(descendants->found, pid);
    }
}

gboolean descendants_remain(Descendants *descendants, const Array *known)
{
    for (guint i = 0; i < descendants->found->len; i++) {
        if (procfs_is_running(array_index(descendants->found, guint32, i)))
            return TRUE;
    }
    search(descendants, known);
    /* A process that forks and ends during a search hides its child from that search. */
    if (!descendants->found->len && known->len)
        search(descendants, known);
    return descendants->found->len > 0;
}

void descendants_signal(Descendants *descendants, const Array *known, int number)
{
    search(descendants, known);
    for (guint i = 0; i < descendants->found->len; i++)
        kill((pid_t)array_index(descendants->found, guint32, i), number);
}
