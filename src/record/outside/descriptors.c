#include "record/outside/descriptors.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/containers/arrays.h"
#include "base/threads.h"
#include "record/outside/sockets.h"

#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE (10 * SECOND)
/* A list of who has what open is believed for so long, unless making it is slow. */
#define ENDS_LAST_FOR SECOND

/* A pipe or a socket that a process has open. */
typedef struct {
    gint64 inode; /* first, for sort_by_time */
    guint32 pid;
    gboolean reads, writes;
} End;

struct Descriptors {
    Array *(*list_processes)(void *data);
    void *data;
    Sockets *sockets;
    Array *ends;
    gint64 listed_at, next_listing;
};

Descriptors *descriptors_new(Array *(*list_processes)(void *data), void *data)
{
    Descriptors descriptors = {list_processes, data, sockets_new(), array_new(sizeof(End))};
    return g_memdup2(&descriptors, sizeof descriptors);
}

void descriptors_free(Descriptors *descriptors)
{
    sockets_free(descriptors->sockets);
    array_unref(descriptors->ends);
    g_free(descriptors);
}

/* The link in /proc has the rights that the descriptor was opened with. */
static mode_t access_of(const char *link)
{
    struct stat status;
    return lstat(link, &status) == 0 ? status.st_mode : 0;
}

static void describe_socket(Descriptors *descriptors, guint32 tid, int fd, Descriptor *descriptor)
{
    descriptor->kind = WAIT_OBJECT_SOCKET;
    const SocketFacts *facts = sockets_find(descriptors->sockets, tid, fd, descriptor->inode);
    if (!facts)
        return;
    g_free(descriptor->name);
    descriptor->name = g_strdup(facts->name);
    descriptor->is_named = !g_str_has_suffix(facts->name, "]");
    descriptor->peer = facts->peer;
    descriptor->leads_outside = facts->is_remote;
}

Descriptor descriptors_describe(Descriptors *descriptors, guint32 tid, int fd)
{
    g_autofree char *link = g_strdup_printf("/proc/%u/fd/%d", tid, fd);
    Descriptor descriptor = {.name = g_file_read_link(link, NULL)};
    struct statx file;
    if (!descriptor.name ||
        statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &file) != 0)
        return descriptor;
    descriptor.inode = file.stx_ino;
    descriptor.is_named = *descriptor.name == '/';
    if (S_ISSOCK(file.stx_mode)) {
        describe_socket(descriptors, tid, fd, &descriptor);
    } else if (S_ISFIFO(file.stx_mode)) {
        descriptor.kind =
            access_of(link) & S_IRUSR ? WAIT_OBJECT_PIPE_READ : WAIT_OBJECT_PIPE_WRITE;
        descriptor.peer = descriptor.is_named ? 0 : descriptor.inode;
    } else if (S_ISCHR(file.stx_mode)) {
        descriptor.kind = WAIT_OBJECT_OTHER;
        descriptor.leads_outside = TRUE;
    } else if (!descriptor.is_named) {
        descriptor.kind = strstr(descriptor.name, "eventfd")    ? WAIT_OBJECT_EVENTFD
                          : strstr(descriptor.name, "signalfd") ? WAIT_OBJECT_SIGNAL
                          : strstr(descriptor.name, "pidfd")    ? WAIT_OBJECT_CHILD
                                                                : WAIT_OBJECT_OTHER;
    }
    return descriptor;
}

static void add_ends(Array *ends, guint32 pid)
{
    g_autofree char *folder = g_strdup_printf("/proc/%u/fd", pid);
    g_autoptr(GDir) links = g_dir_open(folder, 0, NULL);
    for (const char *name; links && (name = g_dir_read_name(links));) {
        g_autofree char *link = g_build_filename(folder, name, NULL);
        g_autofree char *target = g_file_read_link(link, NULL);
        gboolean is_pipe = target && g_str_has_prefix(target, "pipe:[");
        if (!is_pipe && !(target && g_str_has_prefix(target, "socket:[")))
            continue;
        mode_t access = is_pipe ? access_of(link) : S_IRUSR | S_IWUSR;
        End end = {g_ascii_strtoll(strchr(target, '[') + 1, NULL, 10), pid, (access & S_IRUSR) != 0,
                   (access & S_IWUSR) != 0};
        array_add(ends, end);
    }
}

static void list_ends(Descriptors *descriptors, gint64 now)
{
    gint64 start = thread_cpu_time();
    array_set_size(descriptors->ends, 0);
    g_autoptr(Array) pids = descriptors->list_processes(descriptors->data);
    foreach(const guint32, pid, pids) add_ends(descriptors->ends, *pid);
    sort_by_time(descriptors->ends);
    descriptors->listed_at = now;
    descriptors->next_listing = now + thread_pause_after(start, SHORTEST_PAUSE, LONGEST_PAUSE);
}

/* The next end of that inode from `*position` on, or NULL. */
static const End *next_end(const Array *ends, guint64 inode, guint *position)
{
    const End *end = *position < ends->len ? &array_index(ends, End, (*position)++) : NULL;
    return end && (guint64)end->inode == inode ? end : NULL;
}

static gboolean is_listed(const Array *ends, guint32 pid, guint64 inode)
{
    guint position = first_at_time(ends, (gint64)inode);
    for (const End *end; (end = next_end(ends, inode, &position));) {
        if (end->pid == pid)
            return TRUE;
    }
    return FALSE;
}

gboolean descriptors_find_peers(Descriptors *descriptors, guint32 pid, const Descriptor *descriptor,
                                Array *pids)
{
    const Array *ends = descriptors->ends;
    if (!descriptor->peer)
        return FALSE;
    gint64 now = g_get_monotonic_time() * 1000;
    if (now >= descriptors->next_listing &&
        (now >= descriptors->listed_at + ENDS_LAST_FOR || !is_listed(ends, pid, descriptor->inode)))
        list_ends(descriptors, now);
    if (!is_listed(ends, pid, descriptor->inode))
        return FALSE;
    guint position = first_at_time(ends, (gint64)descriptor->peer);
    for (const End *end; (end = next_end(ends, descriptor->peer, &position));) {
        gboolean is_new = !pids->len || array_index(pids, guint32, pids->len - 1) != end->pid;
        if (is_new && (descriptor->kind == WAIT_OBJECT_PIPE_WRITE ? end->reads : end->writes))
            array_add(pids, end->pid);
    }
    return TRUE;
}

/* Each lock has a line, which those of its waiters follow, with "->" before their kind. */
guint32 file_lock_holder(const char *locks, guint32 pid, guint64 inode)
{
    g_autofree char *copy = g_strdup(locks);
    gint64 holder = 0;
    for (char *rest = copy, *line; (line = strsep(&rest, "\n"));) {
        const char *arrow = strstr(line, "->"), *fields = arrow ? arrow + 1 : strchr(line, ':');
        long owner;
        unsigned long file;
        if (!fields || sscanf(fields + 1, "%*s %*s %*s %10ld %*x:%*x:%19lu", &owner, &file) != 2)
            continue;
        if (!arrow)
            holder = owner;
        else if (file == inode && (owner == pid || owner < 0))
            return (guint32)CLAMP(holder, 0, G_MAXINT32);
    }
    return 0;
}
