#include "base/threads.h"

#include <time.h>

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
