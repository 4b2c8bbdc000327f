#include "record/sources/kernel/perf_follow.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "record/outside/process_tree.h"
#include "record/sources/kernel/perf_call.h"
#include "record/sources/kernel/perf_rings.h"

enum {
    MOST_ROUNDS = 16,
    /* One in so many descriptors is left for the program's files. */
    PART_KEPT_SPARE = 4,
};

static int open_on_ring(struct perf_event_attr *attributes, guint32 tid, const PerfRing *ring)
{
    if (attributes->sample_type & PERF_SAMPLE_STACK_USER)
        perf_size_for_ring(attributes, ring->size);
    int fd = perf_call(attributes, (pid_t)tid, (int)ring->cpu, -1);
    if (fd < 0)
        return -1;
    int most = getdtablesize();
    int cause = fd > most - most / PART_KEPT_SPARE               ? EMFILE
                : ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ? errno
                                                                 : 0;
    if (cause)
        close(fd);
    errno = cause;
    return cause ? -1 : fd;
}

gboolean perf_follow_thread(const PerfEvents *events, struct perf_event_attr attributes,
                            guint32 tid, GArray *fds)
{
    attributes.inherit = 1;
    attributes.disabled = attributes.enable_on_exec = 0;
    guint before = fds->len;
    foreach(const PerfRing, ring, events->rings)
    {
        int fd = open_on_ring(&attributes, tid, ring), cause = errno;
        g_array_append_vals(fds, &fd, fd >= 0);
        if (fd >= 0 || cause == ENODEV) /* that CPU is offline */
            continue;
        for (guint i = before; i < fds->len; i++)
            close(g_array_index(fds, int, i));
        g_array_set_size(fds, before);
        errno = cause;
        return FALSE;
    }
    return TRUE;
}

MissedThreads perf_follow(PerfEvents *events, GArray *threads)
{
    MissedThreads missed = {0};
    g_autoptr(GHashTable) known = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) roots = process_tree_pids(threads);
    g_autoptr(GArray) listed = g_array_copy(threads);
    g_array_set_size(threads, 0);
    for (int round = 0; round < MOST_ROUNDS; round++) {
        guint before = threads->len;
        foreach(const SystemId, id, listed)
        {
            if (!g_hash_table_add(known, GUINT_TO_POINTER(id->tid)))
                continue;
            if (perf_follow_thread(events, events->attributes, id->tid, events->followers))
                g_array_append_val(threads, *id);
            else if (errno != ESRCH && !missed.count++)
                missed = (MissedThreads){1, *id, errno};
        }
        if (threads->len == before)
            break;
        g_autoptr(GArray) pids = process_tree(roots);
        g_array_unref(listed);
        listed = process_tree_threads(pids);
        /* A thread that has inherited the events would be sampled twice with its own besides. */
        perf_peek_at_new_threads(events, known);
    }
    return missed;
}
