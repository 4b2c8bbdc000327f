#include "record/outside/blocked_thread.h"

#include <sys/uio.h>
#include <unistd.h>

#include "record/core/procfs.h"

/* "running", "-1 SP PC", or the call's number, its six arguments, SP and PC. */
ThreadActivity system_call_parse(const char *text, SystemCall *call)
{
    if (text && g_str_has_prefix(text, "running"))
        return THREAD_IS_RUNNING;
    char *end = NULL;
    *call = (SystemCall){text ? g_ascii_strtoll(text, &end, 10) : 0};
    if (end == text)
        return THREAD_IS_UNREADABLE;
    call->number = MAX(call->number, OUTSIDE_ANY_CALL);
    for (size_t i = 0; call->number != OUTSIDE_ANY_CALL && i < G_N_ELEMENTS(call->arguments); i++)
        call->arguments[i] = g_ascii_strtoull(end, &end, 16);
    call->sp = g_ascii_strtoull(end, &end, 16);
    call->pc = g_ascii_strtoull(end, &end, 16);
    /* A thread that has ended has neither. */
    return call->sp || call->pc ? THREAD_IS_BLOCKED : THREAD_IS_UNREADABLE;
}

ThreadActivity thread_read_call(SystemId id, SystemCall *call)
{
    g_autofree char *text = procfs_read_thread(id, "syscall");
    return system_call_parse(text, call);
}

gboolean thread_read_progress(SystemId id, ThreadProgress *progress)
{
    g_autofree char *times = procfs_read_thread(id, "schedstat");
    char *at = times;
    *progress = (ThreadProgress){at ? g_ascii_strtoll(at, &at, 10) : 0};
    for (int field = 0; at && field < 2; field++)
        progress->turns = g_ascii_strtoll(at, &at, 10);
    if (progress->turns)
        return TRUE;
    /* The kernel keeps no statistics of scheduling. */
    g_autofree char *status = procfs_read_thread(id, "status");
    g_autofree char *stat = procfs_read_thread(id, "stat");
    progress->turns = procfs_value(status, "voluntary_ctxt_switches:", 0);
    progress->cpu_ns = (procfs_stat_field(stat, STAT_USER_TIME, 0) +
                        procfs_stat_field(stat, STAT_SYSTEM_TIME, 0)) *
                       (SECOND / sysconf(_SC_CLK_TCK));
    return status != NULL;
}

char *thread_read_kernel_function(SystemId id)
{
    g_autofree char *name = procfs_read_thread(id, "wchan");
    return name && *name && *name != '0' ? g_steal_pointer(&name) : NULL;
}

size_t thread_read_memory(guint32 tid, guint64 address, void *to, size_t size)
{
    struct iovec local = {to, size}, remote = {(void *)address, size};
    ssize_t copied = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
    return MAX(copied, 0);
}

guint64 thread_read_word(guint32 tid, guint64 address)
{
    guint64 word = 0;
    thread_read_memory(tid, address, &word, sizeof word);
    return word;
}

guint32 thread_read_int(guint32 tid, guint64 address)
{
    guint32 number = 0;
    thread_read_memory(tid, address, &number, sizeof number);
    return number;
}
