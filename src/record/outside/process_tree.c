#include "record/outside/process_tree.h"

#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "record/core/procfs.h"

enum {
    KERNEL_THREAD_FLAG = 0x00200000,
};

static gboolean find_root(guint32 given, guint32 *pid, GError **error)
{
    g_autofree char *status = procfs_read(given, "status");
    *pid = (guint32)procfs_value(status, "Tgid:", 0);
    /* Asking for its group tells a process that /proc hides from one that is not there. */
    if (!*pid && getpgid((pid_t)given) >= 0)
        return fail_with(error,
                         "/proc does not show process %u, as it hides those of other users; run "
                         "weft as its user, or with sudo",
                         given);
    if (!*pid)
        return fail_with(error, "there is no process %u", given);
    if (!procfs_is_running(*pid))
        return fail_with(error, "process %u has ended, and its parent has not waited for it", *pid);
    if (procfs_stat(*pid, STAT_FLAGS, 0) & KERNEL_THREAD_FLAG)
        return fail_with(error, "%u is a thread of the kernel's, which runs no program", *pid);
    return *pid != (guint32)getpid() || fail_with(error, "process %u is weft itself", *pid);
}

Array *process_tree_roots(const Array *given, GError **error)
{
    g_autoptr(Array) roots = array_new(sizeof(guint32));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    foreach(const guint32, number, given)
    {
        guint32 pid;
        if (!find_root(*number, &pid, error))
            return NULL;
        if (g_hash_table_add(seen, GUINT_TO_POINTER(pid)))
            array_add(roots, pid);
    }
    return g_steal_pointer(&roots);
}

typedef struct {
    GHashTable *parents;
    GHashTable *belongs; /* for each pid that has been judged, TRUE or FALSE */
    GHashTable *roots;
    Array *found;
} Search;

/* Ids that were used again during the search could make a circle, so a pid is judged only once. */
static gboolean belongs(Search *search, guint32 pid)
{
    gpointer key = GUINT_TO_POINTER(pid), known, parent;
    if (g_hash_table_lookup_extended(search->belongs, key, NULL, &known))
        return GPOINTER_TO_INT(known);
    g_hash_table_insert(search->belongs, key, GINT_TO_POINTER(FALSE));
    if (pid == (guint32)getpid() ||
        !g_hash_table_lookup_extended(search->parents, key, NULL, &parent) ||
        !(belongs(search, GPOINTER_TO_UINT(parent)) || g_hash_table_contains(search->roots, key)))
        return FALSE;
    g_hash_table_insert(search->belongs, key, GINT_TO_POINTER(TRUE));
    if (procfs_is_running(pid))
        array_add(search->found, pid);
    return TRUE;
}

Array *process_tree(const Array *roots)
{
    g_autoptr(GHashTable) parents = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) judged = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) root_set = g_hash_table_new(NULL, NULL);
    g_autoptr(Array) all = procfs_processes();
    foreach(const guint32, pid, all) g_hash_table_insert(
        parents, GUINT_TO_POINTER(*pid), GUINT_TO_POINTER(procfs_stat(*pid, STAT_PARENT, 0)));
    foreach(const guint32, pid, roots) g_hash_table_add(root_set, GUINT_TO_POINTER(*pid));
    Search search = {parents, judged, root_set, array_new(sizeof(guint32))};
    foreach(const guint32, pid, roots) belongs(&search, *pid);
    foreach(const guint32, pid, all) belongs(&search, *pid);
    return search.found;
}

Array *process_tree_threads(const Array *pids)
{
    Array *threads = array_new(sizeof(SystemId));
    foreach(const guint32, pid, pids)
    {
        g_autoptr(Array) tids = procfs_threads(*pid);
        foreach(const guint32, tid, tids) array_append(threads, &(SystemId){*pid, *tid}, 1);
    }
    return threads;
}

Array *process_tree_pids(const Array *threads)
{
    Array *pids = array_new(sizeof(guint32));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    foreach(const SystemId, id, threads)
    {
        if (g_hash_table_add(seen, GUINT_TO_POINTER(id->pid)))
            array_add(pids, id->pid);
    }
    return pids;
}

gboolean process_tree_has_python(const Array *pids)
{
    foreach(const guint32, pid, pids)
    {
        g_autofree char *maps = procfs_read(*pid, "maps");
        if (maps && (strstr(maps, "/python") || strstr(maps, "/libpython")))
            return TRUE;
    }
    return FALSE;
}
