/* When each thread had a CPU, and how much of that time its samples cover. */
#include "record/core/task_records.h"

/* Its unsampled time is put in the middle of its longest turn on a CPU. */
void thread_end_turn(Thread *thread, gint64 time)
{
    gint64 length = time - thread->on_cpu_since;
    thread->account.cpu_ns += length;
    if (length > thread->longest_turn) {
        thread->longest_turn = length;
        thread->account.time = time - length / 2;
        thread->account.cpu = thread->cpu;
    }
}

static void write_switch(Tasks *tasks, const Thread *thread, gint64 time)
{
    JOURNAL_ADD(tasks->journal, Switch, key_of(thread->id), time, (gint32)thread->cpu,
                thread->on_cpu, thread->on_cpu ? THREAD_STATE_RUNNING : thread->state);
}

void tasks_switch(Tasks *tasks, TaskId id, gint64 time, guint32 cpu, gboolean is_in,
                  ThreadState state)
{
    Thread *thread = tasks_need_thread(tasks, id, time);
    if (thread->end != ALIVE || (is_in && thread->on_cpu && cpu == thread->cpu))
        return;
    gboolean in_window = tasks->borders_passed % 2 == 1;
    if (in_window && thread->on_cpu)
        thread_end_turn(thread, time);
    tasks_mark_active(tasks, thread);
    thread->account.migrations += thread->on_cpu_since && cpu != thread->cpu;
    thread->on_cpu_since = time;
    thread->cpu = cpu;
    thread->on_cpu = is_in;
    thread->state = state;
    if (in_window)
        write_switch(tasks, thread, time);
}

static Array *all_threads(const Tasks *tasks)
{
    Array *all = array_new(sizeof(Thread *));
    GHashTableIter processes, threads;
    gpointer process, thread;
    for (g_hash_table_iter_init(&processes, tasks->processes);
         g_hash_table_iter_next(&processes, NULL, &process);) {
        for (g_hash_table_iter_init(&threads, ((Process *)process)->threads);
             g_hash_table_iter_next(&threads, NULL, &thread);)
            array_add(all, thread);
    }
    return all;
}

/* A stretch starts with each thread's state, and between stretches that is unknown. */
static void write_border(Tasks *tasks, gint64 time, gboolean opens)
{
    g_autoptr(Array) threads = all_threads(tasks);
    for (guint i = 0; i < threads->len; i++) {
        Thread *thread = array_index(threads, Thread *, i);
        if (thread->end != ALIVE || !(thread->on_cpu || thread->state))
            continue;
        if (thread->on_cpu && !opens)
            thread_end_turn(thread, time);
        thread->on_cpu_since = time;
        write_switch(tasks, opens ? thread : &(Thread){thread->id, .cpu = thread->cpu}, time);
    }
}

void tasks_advance(Tasks *tasks, gint64 time)
{
    const Array *stretches = tasks->window->stretches;
    for (; tasks->borders_passed < 2 * stretches->len; tasks->borders_passed++) {
        guint index = tasks->borders_passed / 2;
        const Stretch *stretch = &array_index(stretches, Stretch, index);
        gboolean opens = tasks->borders_passed % 2 == 0;
        if (opens ? time < stretch->open : time <= stretch->close)
            return;
        if (opens || !tasks->window->finished || index + 1 < stretches->len)
            write_border(tasks, opens ? stretch->open : stretch->close, opens);
    }
}

void tasks_count_sample(Tasks *tasks, TaskId id, gint64 time, guint32 cpu, gint64 weight)
{
    Thread *thread = tasks_need_thread(tasks, id, time);
    tasks_mark_active(tasks, thread);
    thread->account.sampled_periods = MIN(thread->account.sampled_periods + weight, G_MAXUINT32);
    thread->account.cpu = thread->longest_turn ? thread->account.cpu : cpu;
}

void tasks_set_times(Tasks *tasks, TaskId id, const char *schedstat, gint64 time)
{
    char *rest;
    gint64 running_ns = g_ascii_strtoll(schedstat, &rest, 10);
    Thread *thread = tasks_thread(tasks, id);
    if (!thread || rest == schedstat)
        return;
    thread->measured_at = MAX(thread->measured_at, time);
    if (thread->running_ns && running_ns <= thread->running_ns)
        return;
    /* /proc does not tell when that time was used, unless the window has been open all along. */
    const Stretch *stretch = window_at(tasks->window, time);
    if (stretch && thread->start >= stretch->open) {
        thread->account.cpu_ns = running_ns;
        thread->account.time = MAX(thread->start, time - (running_ns - thread->running_ns) / 2);
    }
    thread->running_ns = running_ns;
    thread->process->has_run = TRUE;
    JOURNAL_ADD(tasks->journal, ThreadTimes, key_of(id), running_ns,
                g_ascii_strtoll(rest, NULL, 10));
}

void tasks_set_state(Tasks *tasks, TaskId id, guint32 cpu, gboolean on_cpu, ThreadState state)
{
    Thread *thread = tasks_thread(tasks, id);
    if (!thread)
        return;
    thread->cpu = cpu;
    thread->on_cpu = on_cpu;
    thread->state = state;
}

void tasks_clear_accounts(Tasks *tasks)
{
    g_autoptr(Array) threads = all_threads(tasks);
    for (guint i = 0; i < threads->len; i++) {
        Thread *thread = array_index(threads, Thread *, i);
        thread->longest_turn = 0;
        thread->account = (CpuAccount){.function = thread->account.function,
                                       .ended_children = thread->account.ended_children};
    }
}
