#include "record/outside/awaited.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/containers/arrays.h"
#include "record/core/procfs.h"
#include "record/outside/futex_waits.h"
#include "record/outside/system_calls.h"

#define UNKNOWN_TIMEOUT (NO_TIMEOUT - 1)

enum {
    MOST_POLLED = 4096,
    /* Of the descriptors in a poll, so many are looked at for one that has a name. */
    MOST_DESCRIBED = 8,
};

static gint64 read_time(guint32 tid, guint64 address, gint64 ns_in_fraction)
{
    gint64 parts[2] = {0};
    if (!address)
        return NO_TIMEOUT;
    if (thread_read_memory(tid, address, parts, sizeof parts) != sizeof parts ||
        (guint64)parts[0] >= NO_TIMEOUT / SECOND / 2 || (guint64)parts[1] >= SECOND)
        return UNKNOWN_TIMEOUT;
    return parts[0] * SECOND + parts[1] * ns_in_fraction;
}

static void read_timeout(Awaited *awaited, const SystemCallType *type, guint32 tid)
{
    guint64 argument = awaited->system_call.arguments[type->timeout];
    if (type->timeout_form == TIMEOUT_MILLISECONDS && (int)argument >= 0)
        awaited->timeout_ns = (int)argument * MILLISECOND;
    else if (type->timeout_form == TIMEOUT_TIMESPEC || type->timeout_form == TIMEOUT_TIMEVAL)
        awaited->timeout_ns =
            read_time(tid, argument, type->timeout_form == TIMEOUT_TIMEVAL ? 1000 : 1);
    else if (type->timeout_form == TIMEOUT_UNKNOWN)
        awaited->timeout_ns = UNKNOWN_TIMEOUT;
    /* Only a futex's plainest wait counts from its start. */
    int operation = (int)awaited->system_call.arguments[1];
    if (type->shape != CALL_FUTEX || (operation & FUTEX_CMD_MASK) == FUTEX_WAIT ||
        awaited->timeout_ns >= UNKNOWN_TIMEOUT)
        return;
    gboolean is_realtime =
        operation & FUTEX_CLOCK_REALTIME || (operation & FUTEX_CMD_MASK) == FUTEX_LOCK_PI;
    awaited->timeout_ns -= (is_realtime ? g_get_real_time() : g_get_monotonic_time()) * 1000;
    awaited->timeout_is_from_now = TRUE;
}

static void add_polled(Array *fds, guint32 tid, const guint64 *arguments)
{
    size_t size = MIN((guint32)arguments[1], MOST_POLLED) * sizeof(struct pollfd);
    g_autofree struct pollfd *entries = g_malloc(size);
    size_t count = thread_read_memory(tid, arguments[0], entries, size) / sizeof *entries;
    for (size_t i = 0; i < count; i++)
        array_append(fds, &entries[i].fd, entries[i].fd >= 0);
}

static void add_selected(Array *fds, guint32 tid, const guint64 *arguments)
{
    guint8 sets[2][MOST_POLLED / 8] = {0};
    int count = CLAMP((int)arguments[0], 0, MOST_POLLED);
    for (int set = 0; set < 2; set++)
        thread_read_memory(tid, arguments[1 + set], sets[set], (count + 7) / 8);
    for (int fd = 0; fd < count; fd++)
        array_append(fds, &fd, (sets[0][fd / 8] | sets[1][fd / 8]) >> fd % 8 & 1);
}

static int compare_fds(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

static void add_watched(Array *fds, guint32 tid, int epoll)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", epoll), *text = procfs_read(tid, name);
    for (const char *at = text; at && (at = strstr(at, "\ntfd:")); at++)
        array_append(fds, &(int){(int)g_ascii_strtoll(at + strlen("\ntfd:"), NULL, 10)}, 1);
    /* A server opens what it listens at before its connections. */
    sort_array(fds, compare_fds);
}

static char *read_path(guint32 tid, const guint64 *arguments, int position)
{
    char path[PATH_MAX] = "";
    thread_read_memory(tid, arguments[position], path, sizeof path - 1);
    int folder = position ? (int)arguments[0] : AT_FDCWD;
    g_autofree char *link = folder == AT_FDCWD ? g_strdup_printf("/proc/%u/cwd", tid)
                                               : g_strdup_printf("/proc/%u/fd/%d", tid, folder);
    g_autofree char *base = g_file_read_link(link, NULL);
    return base && *base == '/' ? g_canonicalize_filename(path, base) : g_strdup(path);
}

static void read_subject(Awaited *awaited, const SystemCallType *type, guint32 tid)
{
    const guint64 *arguments = awaited->system_call.arguments;
    int command = (int)arguments[1];
    awaited->is_poll =
        type->shape == CALL_POLL || type->shape == CALL_SELECT || type->shape == CALL_EPOLL;
    if (type->shape == CALL_ON_PATH)
        awaited->file = read_path(tid, arguments, type->subject);
    else if (type->shape == CALL_POLL)
        add_polled(awaited->fds, tid, arguments);
    else if (type->shape == CALL_SELECT)
        add_selected(awaited->fds, tid, arguments);
    else if (type->shape == CALL_FOR_CHILD)
        awaited->kind = WAIT_OBJECT_CHILD;
    else if (type->shape == CALL_FOR_SIGNAL)
        awaited->kind = WAIT_OBJECT_SIGNAL;
    else if (type->shape == CALL_ON_DESCRIPTOR || type->shape == CALL_FLOCK ||
             type->shape == CALL_FCNTL)
        array_append(awaited->fds, &(int){(int)arguments[0]}, 1);
    if (type->shape == CALL_FLOCK ||
        (type->shape == CALL_FCNTL && (command == F_SETLKW || command == F_OFD_SETLKW)))
        awaited->kind = WAIT_OBJECT_FILE_LOCK;
}

static const char *name_without_type(const OutsideThread *thread, const SystemCall *call)
{
    if (call->number == OUTSIDE_ANY_CALL)
        return procfs_thread_state(thread->id) == 'D' ? "a page fault" : "a stop";
    g_autofree char *name = g_strdup_printf("system call %d", (int)call->number);
    return g_intern_string(name);
}

void awaited_init(Awaited *awaited, OutsideThread *thread, const SystemCall *call,
                  LibraryCall library)
{
    const SystemCallType *type = thread->process->is_32_bit ? NULL : system_call_type(call->number);
    library.name = call->number == OUTSIDE_ANY_CALL ? NULL : library.name;
    *awaited = (Awaited){library.name
                             ?: type ? type->name
                                     : name_without_type(thread, call),
                         .timeout_ns = NO_TIMEOUT, .system_call = *call,
                         .fds = array_new(sizeof(int)), .is_settled = !type};
    if (!type)
        return;
    read_timeout(awaited, type, thread->id.tid);
    read_subject(awaited, type, thread->id.tid);
    if (type->shape == CALL_FUTEX)
        futex_wait_identify(awaited, thread, library);
}

void awaited_deinit(Awaited *awaited)
{
    g_clear_pointer(&awaited->file, g_free);
    g_clear_pointer(&awaited->processes, array_unref);
    g_clear_pointer(&awaited->fds, array_unref);
}

static Array *no_processes_yet(Awaited *awaited)
{
    g_clear_pointer(&awaited->processes, array_unref);
    return awaited->processes = array_new(sizeof(guint32));
}

static void find_children(Awaited *awaited, const SystemCallType *type, const OutsideThread *thread)
{
    const guint64 *arguments = awaited->system_call.arguments;
    int wanted = type->number == SYS_waitid && (int)arguments[0] != P_PID
                     ? 0
                     : (int)arguments[type->subject];
    Array *children = no_processes_yet(awaited);
    g_autoptr(Array) tids = procfs_threads(thread->id.pid);
    foreach(const guint32, tid, tids)
    {
        g_autofree char *list = procfs_read_thread((SystemId){thread->id.pid, *tid}, "children");
        char *rest = list;
        for (guint32 pid; rest && (pid = (guint32)g_ascii_strtoull(rest, &rest, 10));) {
            if (wanted <= 0 || outside_inner_tid((SystemId){pid, pid}) == (guint32)wanted)
                array_add(children, pid);
        }
    }
    if (!children->len)
        g_clear_pointer(&awaited->processes, array_unref);
}

static void find_lock_holder(Awaited *awaited, guint32 pid)
{
    g_autofree char *locks = NULL;
    guint32 holder = g_file_get_contents("/proc/locks", &locks, NULL, NULL)
                         ? file_lock_holder(locks, pid, awaited->object)
                         : 0;
    if (holder)
        array_add(no_processes_yet(awaited), holder);
}

static void describe_one(Awaited *awaited, Outside *outside, const OutsideThread *thread)
{
    Descriptor descriptor = descriptors_describe(outside->descriptors, thread->id.tid,
                                                 array_index(awaited->fds, int, 0));
    g_free(awaited->file);
    awaited->file = descriptor.name;
    awaited->object = descriptor.inode;
    if (awaited->kind == WAIT_OBJECT_FILE_LOCK) {
        find_lock_holder(awaited, thread->id.pid);
        return;
    }
    awaited->kind = descriptor.kind;
    awaited->leads_outside = descriptor.leads_outside;
    if (!descriptors_find_peers(outside->descriptors, thread->id.pid, &descriptor,
                                no_processes_yet(awaited)))
        g_clear_pointer(&awaited->processes, array_unref);
    awaited->is_settled =
        awaited->processes ||
        (!descriptor.peer && (descriptor.is_named || descriptor.kind != WAIT_OBJECT_SOCKET));
}

/* An event loop also watches descriptors by which it is woken, which have no names and tell little.
 */
static void describe_several(Awaited *awaited, Outside *outside, guint32 tid)
{
    guint named = 0;
    awaited->is_settled = TRUE;
    for (guint i = 0; i < MIN(awaited->fds->len, MOST_DESCRIBED) && named < 2; i++) {
        Descriptor descriptor =
            descriptors_describe(outside->descriptors, tid, array_index(awaited->fds, int, i));
        g_autofree char *name = descriptor.name;
        awaited->is_settled &= !name || !g_str_has_prefix(name, "socket:[");
        if (descriptor.is_named ? !named++ : !i) {
            g_free(awaited->file);
            awaited->file = g_steal_pointer(&name);
        }
    }
    awaited->has_other_files = named != 1 || awaited->fds->len > MOST_DESCRIBED;
}

void awaited_update(Awaited *awaited, Outside *outside, OutsideThread *thread)
{
    if (awaited->is_settled)
        return;
    const SystemCallType *type = system_call_type(awaited->system_call.number);
    if (type->shape == CALL_EPOLL && !awaited->fds->len)
        add_watched(awaited->fds, thread->id.tid, (int)awaited->system_call.arguments[0]);
    if (type->shape == CALL_FUTEX)
        futex_wait_find_holder(awaited, thread);
    else if (type->shape == CALL_FOR_CHILD)
        find_children(awaited, type, thread);
    else if (awaited->fds->len == 1)
        describe_one(awaited, outside, thread);
    else if (!awaited->fds->len)
        awaited->is_settled = TRUE;
    else
        describe_several(awaited, outside, thread->id.tid);
}
