#include "record/dump/deadlocks.h"

#include "base/containers/arrays.h"

typedef struct {
    GHashTable *by_tid;
    GHashTable *by_pid; /* arrays of threads */
    GHashTable *stuck;
} Graph;

/* A wait for the GIL times out only to begin again. A poll may be ended by a signal's self-pipe. */
static gboolean waits_for_good(const DumpThread *thread)
{
    const Awaited *awaited = thread->awaited;
    return awaited && !awaited->is_poll && (awaited->timeout_ns == NO_TIMEOUT || awaited->is_gil) &&
           (awaited->holder || (awaited->processes && awaited->processes->len));
}

/* A stuck thread that it waits for, if all that could end its wait are stuck; otherwise NULL. */
static const DumpThread *stuck_behind(const Graph *graph, const DumpThread *thread)
{
    const Awaited *awaited = thread->awaited;
    const DumpThread *next = NULL;
    if (awaited->holder) {
        next = g_hash_table_lookup(graph->by_tid, GUINT_TO_POINTER(awaited->holder));
        return g_hash_table_contains(graph->stuck, next) ? next : NULL;
    }
    foreach(const guint32, pid, awaited->processes)
    {
        const GPtrArray *threads = g_hash_table_lookup(graph->by_pid, GUINT_TO_POINTER(*pid));
        if (!threads)
            return NULL;
        for (guint i = 0; i < threads->len; i++) {
            const DumpThread *other = threads->pdata[i];
            if (!g_hash_table_contains(graph->stuck, other))
                return NULL;
            if (other != thread && (!next || next->id.pid == thread->id.pid))
                next = other;
        }
    }
    return next;
}

static void leave_out_the_free(Graph *graph, const GPtrArray *threads)
{
    for (gboolean found_one = TRUE; found_one;) {
        found_one = FALSE;
        for (guint i = 0; i < threads->len; i++) {
            const DumpThread *thread = threads->pdata[i];
            if (g_hash_table_contains(graph->stuck, thread) && !stuck_behind(graph, thread))
                found_one |= g_hash_table_remove(graph->stuck, thread);
        }
    }
}

static GPtrArray *cycle_from(const Graph *graph, const DumpThread *first)
{
    GPtrArray *cycle = g_ptr_array_new();
    const DumpThread *thread = first;
    do {
        g_ptr_array_add(cycle, (gpointer)thread);
        thread = stuck_behind(graph, thread);
    } while (thread != first);
    return cycle;
}

GPtrArray *deadlocks_find(const GPtrArray *threads)
{
    g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_pid =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) stuck = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < threads->len; i++) {
        DumpThread *thread = threads->pdata[i];
        gpointer pid = GUINT_TO_POINTER(thread->id.pid);
        g_hash_table_insert(by_tid, GUINT_TO_POINTER(thread->id.tid), thread);
        if (!g_hash_table_contains(by_pid, pid))
            g_hash_table_insert(by_pid, pid, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_pid, pid), thread);
        if (waits_for_good(thread))
            g_hash_table_add(stuck, thread);
    }
    Graph graph = {by_tid, by_pid, stuck};
    leave_out_the_free(&graph, threads);

    /* Each that is left leads to another, so following them finds every cycle. */
    GPtrArray *cycles = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) reached_from = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < threads->len; i++) {
        const DumpThread *first = threads->pdata[i], *thread = first;
        if (!g_hash_table_contains(stuck, first) || g_hash_table_contains(reached_from, first))
            continue;
        for (; !g_hash_table_contains(reached_from, thread); thread = stuck_behind(&graph, thread))
            g_hash_table_insert(reached_from, (gpointer)thread, (gpointer)first);
        if (g_hash_table_lookup(reached_from, thread) == first)
            g_ptr_array_add(cycles, cycle_from(&graph, thread));
    }
    return cycles;
}
