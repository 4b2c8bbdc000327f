#include "base/threads.h"

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"

enum {
    PAUSE_FOR_EACH_UNIT_OF_WORK = 20,
};

GThread *thread_new(const char *name, GThreadFunc function, gpointer data, GError **error)
{
    GThread *thread = g_thread_try_new(name, function, data, NULL);
    if (!thread)
        (void)fail_with(error, "cannot start a thread; raise 'ulimit -u' or 'ulimit -v'");
    return thread;
}

gint64 thread_cpu_time(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * SECOND + used.tv_nsec;
}

gint64 thread_pause_after(gint64 cpu_time_at_start, gint64 shortest, gint64 longest)
{
    gint64 pause = PAUSE_FOR_EACH_UNIT_OF_WORK * (thread_cpu_time() - cpu_time_at_start);
    return CLAMP(pause, shortest, longest);
}

void ask_for_prompt_wakeups(void)
{
    enum {
        SHORTEST_SLICE_NS = 100000,
    };
    struct {
        guint32 size, policy;
        guint64 flags;
        gint32 nice;
        guint32 priority;
        guint64 runtime, deadline, period;
    } attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0)
        return;
    attributes.runtime = SHORTEST_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}
