#include "record/sources/kernel/perf_follow.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/threads.h"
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
                            guint32 tid, Array *fds)
{
    attributes.inherit = 1;
    attributes.disabled = attributes.enable_on_exec = 0;
    guint before = fds->len;
    foreach(const PerfRing, ring, events->rings)
    {
        int fd = open_on_ring(&attributes, tid, ring), cause = errno;
        array_append(fds, &fd, fd >= 0);
        if (fd >= 0 || cause == ENODEV) /* that CPU is offline */
            continue;
        for (guint i = before; i < fds->len; i++)
            close(array_index(fds, int, i));
        array_set_size(fds, before);
        errno = cause;
        return FALSE;
    }
    return TRUE;
}

typedef struct {
    PerfEvents *events;
    GHashTable *covered; /* by tid, the time from which a thread has had events on every CPU */
    GHashTable *tried;
    Array *followed;
    MissedThreads missed;
} Following;

static void cover(Following *following, guint32 tid, gint64 time)
{
    g_hash_table_insert(following->covered, GUINT_TO_POINTER(tid), GSIZE_TO_POINTER(time));
}

/* Returns whether any of them was new. */
static gboolean follow_all(Following *following, const Array *threads)
{
    PerfEvents *events = following->events;
    gboolean found_one = FALSE;
    foreach(const SystemId, id, threads)
    {
        gpointer tid = GUINT_TO_POINTER(id->tid);
        if (g_hash_table_contains(following->covered, tid) ||
            !g_hash_table_add(following->tried, tid))
            continue;
        found_one = TRUE;
        if (perf_follow_thread(events, events->attributes, id->tid, events->followers)) {
            struct timespec now;
            clock_gettime(CLOCK_MONOTONIC_RAW, &now);
            cover(following, id->tid, now.tv_sec * SECOND + now.tv_nsec);
            array_add(following->followed, *id);
        } else if (errno != ESRCH && !following->missed.count++) {
            following->missed = (MissedThreads){1, *id, errno};
        }
    }
    return found_one;
}

static void cover_heirs(Following *following)
{
    g_autoptr(Array) births = perf_peek_at_births(following->events);
    foreach(const ThreadBirth, birth, births)
    {
        gint64 since = (gint64)GPOINTER_TO_SIZE(
            g_hash_table_lookup(following->covered, GUINT_TO_POINTER(birth->creator)));
        if (since && since < birth->time)
            cover(following, birth->tid, birth->time);
    }
}

static void keep_the_older(const Following *following, Array *threads)
{
    g_autoptr(Array) births = perf_peek_at_births(following->events);
    g_autoptr(GHashTable) born = g_hash_table_new(NULL, NULL);
    foreach(const ThreadBirth, birth, births) g_hash_table_add(born, GUINT_TO_POINTER(birth->tid));
    array_set_size(threads, 0);
    foreach(const SystemId, id, following->followed)
        array_append(threads, id, !g_hash_table_contains(born, GUINT_TO_POINTER(id->tid)));
}

/*
 * A thread that was made while its creator's events were being opened has all of them, some or
 * none. It gets its own besides, and the rings' reader leaves out what then comes twice. A birth is
 * reported some time after the events were handed on, so those of the first round prove nothing.
 */
MissedThreads perf_follow(PerfEvents *events, Array *threads)
{
    g_autoptr(GHashTable) covered = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    g_autoptr(Array) followed = array_new(sizeof(SystemId));
    g_autoptr(Array) roots = process_tree_pids(threads);
    Following following = {events, covered, tried, followed};
    follow_all(&following, threads);
    for (int round = 1; round < MOST_ROUNDS; round++) {
        g_autoptr(Array) pids = process_tree(roots);
        g_autoptr(Array) listed = process_tree_threads(pids);
        if (round > 1)
            cover_heirs(&following);
        if (!follow_all(&following, listed))
            break;
        events->chosen_ids = events->chosen_ids ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    }
    keep_the_older(&following, threads);
    return following.missed;
}
