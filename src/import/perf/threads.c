#include "import/perf/threads.h"

#include "base/command_line.h"
#include "base/mask.h"
#include "base/threads.h"

/* What perf calls the child that is about to run the program. */
#define NAME_BEFORE_LAUNCH "perf-exec"

enum {
    IDLE_TASK = 0,
    /* Linux stays below this. It stands for a thread that had given up its ids. */
    EXITED_TASK = 1 << 22,
    LONGEST_NAME = 15,
    ENDS_BETWEEN_SWEEPS = 1 << 12,
    SLEEPING_STATES = 0xff,
};

typedef struct {
    SystemId id;
    gboolean is_known, was_active;
} SeenThread;

PerfThreads perf_threads_init(Journal *journal, const Window *window, const PerfHeader *header)
{
    PerfThreads threads = {tasks_new(journal, window), journal, header,
                           .by_tid = groups_init(sizeof(SeenThread), NULL)};
    tasks_advance(threads.tasks, 0);
    return threads;
}

/* The builder drops a thread that ends at time 0. */
void perf_threads_finish(PerfThreads *threads)
{
    foreach(const SeenThread, thread, threads->by_tid.records)
    {
        if (thread->is_known && !thread->was_active)
            tasks_end(threads->tasks, (TaskId){thread->id.pid, thread->id.tid}, 0);
    }
}

void perf_threads_clear(PerfThreads *threads)
{
    tasks_free(threads->tasks);
    groups_clear(&threads->by_tid);
}

static SystemId system_id(guint32 pid, guint32 tid)
{
    return pid < EXITED_TASK && tid < EXITED_TASK ? (SystemId){pid, tid}
                                                  : (SystemId){EXITED_TASK, EXITED_TASK};
}

static void name_process(PerfThreads *threads, TaskId id, const char *name)
{
    tasks_rename(threads->tasks, id, name);
    JOURNAL_ADD_TEXT(threads->journal, ProcessName, name, id.pid);
}

/* TRUE if it is new. */
static gboolean remember(PerfThreads *threads, SystemId id)
{
    SeenThread *thread = groups_get(&threads->by_tid, KEY_OF(id.tid));
    gboolean is_new = !thread->is_known;
    *thread = (SeenThread){id, TRUE, thread->was_active || !threads->is_listing};
    return is_new;
}

TaskId perf_threads_notice(PerfThreads *threads, guint32 pid, guint32 tid)
{
    SystemId system = system_id(pid, tid);
    TaskId id = tasks_id(threads->tasks, system, threads->time);
    tasks_notice(threads->tasks, id, 0);
    if (remember(threads, system) && (id.tid == IDLE_TASK || id.tid == EXITED_TASK))
        name_process(threads, id, id.tid == IDLE_TASK ? "swapper" : "[unknown]");
    return id;
}

/* Switches of some CPUs would make a thread seem blocked while it runs on another. */
static void describe_recording(PerfThreads *threads)
{
    const PerfHeader *header = threads->header;
    if (threads->described_events == header->events->len)
        return;
    for (; threads->described_events < header->events->len; threads->described_events++) {
        const PerfEvent *event = header->events->pdata[threads->described_events];
        threads->has_switch_records |= event->attributes.context_switch;
    }
    for (GStrv word = header->command; word && *word && !g_str_equal(*word, "--"); word++)
        threads->covers_some_cpus |=
            header->is_cpu_wide && (g_str_has_prefix(*word, "-C") || g_str_equal(*word, "--cpu") ||
                                    g_str_has_prefix(*word, "--cpu="));
}

static void add_switch(PerfThreads *threads, TaskId id, gint32 cpu, gboolean is_in,
                       ThreadState state)
{
    if (id.tid == IDLE_TASK || id.tid == EXITED_TASK || threads->covers_some_cpus)
        return;
    tasks_switch(threads->tasks, id, threads->time, cpu, is_in, state);
    threads->has_switches = TRUE;
}

/* The kernel reports no switch for the exec that starts the events, nor for an exit. */
static void add_implied_switch(PerfThreads *threads, TaskId id, const RecordOrigin *origin,
                               ThreadState state)
{
    describe_recording(threads);
    if (origin->time && (threads->has_switch_records || threads->has_switches))
        add_switch(threads, id, origin->cpu, state == THREAD_STATE_RUNNING, state);
}

/* perf's command line ends with the program's, which begins with a word that gives it its name. */
static void find_command(PerfThreads *threads, guint32 pid, const char *name)
{
    GStrv words = threads->header->command;
    for (guint i = 1; words && words[i - 1] && words[i]; i++) {
        g_autofree char *file = g_path_get_basename(words[i]);
        if (strncmp(file, name, LONGEST_NAME) != 0 || g_str_equal(words[i - 1], "-o") ||
            g_str_equal(words[i - 1], "--output"))
            continue;
        g_auto(GStrv) masked = mask_arguments((const char *const *)words + i);
        g_autofree char *plain = g_strjoinv(" ", masked);
        g_autofree char *quoted = command_line_join((const char *const *)masked);
        journal_setting(threads->journal, "COMMAND", plain);
        JOURNAL_ADD_TEXT(threads->journal, Command, quoted, pid, threads->time, COMMAND_OF_LAUNCH);
        return;
    }
}

gboolean perf_threads_take_name(PerfThreads *threads, const PerfDataRecord *record)
{
    Cursor in = record->body;
    guint32 pid = cursor_u32(&in), tid = cursor_u32(&in);
    const char *name = cursor_string(&in);
    if (in.failed)
        return FALSE;
    TaskId id = perf_threads_notice(threads, pid, tid);
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC) {
        tasks_exec(threads->tasks, id.pid, name, threads->time);
        add_implied_switch(threads, id, &record->origin, THREAD_STATE_RUNNING);
        if (id.pid == threads->launched_pid && !threads->has_command)
            find_command(threads, id.pid, name);
        threads->has_command |= id.pid == threads->launched_pid;
    } else if (!record->origin.time && id.pid == id.tid) {
        name_process(threads, id, name);
        threads->launched_pid =
            g_str_equal(name, NAME_BEFORE_LAUNCH) ? id.pid : threads->launched_pid;
    } else {
        tasks_rename(threads->tasks, id, name);
    }
    return TRUE;
}

static void end_thread(PerfThreads *threads, const RecordOrigin *origin, TaskId id)
{
    add_implied_switch(threads, id, origin, THREAD_STATE_TERMINATED);
    /* Where there are no times, all would end at 0. */
    if (!threads->time)
        return;
    tasks_end(threads->tasks, id, threads->time);
    if (++threads->end_count % ENDS_BETWEEN_SWEEPS == 0)
        tasks_forget(threads->tasks, threads->time - SECOND, NULL);
}

gboolean perf_threads_take_fork_or_exit(PerfThreads *threads, const PerfDataRecord *record)
{
    struct {
        guint32 pid, parent_pid, tid, parent_tid;
    } ids;
    if (!cursor_read(&(Cursor){record->body.at, record->body.end}, &ids, sizeof ids))
        return FALSE;
    SystemId id = system_id(ids.pid, ids.tid);
    TaskId parent =
        tasks_id(threads->tasks, system_id(ids.parent_pid, ids.parent_tid), threads->time);
    if (id.tid == EXITED_TASK)
        return FALSE;
    if (record->header.type == PERF_RECORD_EXIT) {
        end_thread(threads, &record->origin, perf_threads_notice(threads, ids.pid, ids.tid));
    } else if (record->header.misc & PERF_RECORD_MISC_FORK_EXEC || threads->is_listing) {
        /* perf found it running, and will list its own mappings. */
        TaskId found = perf_threads_notice(threads, ids.pid, ids.tid);
        if (found.pid == found.tid)
            JOURNAL_ADD(threads->journal, Parent, found.pid, parent.pid);
    } else {
        remember(threads, id);
        perf_threads_notice(threads, ids.parent_pid, ids.parent_tid);
        tasks_start(threads->tasks, id, parent, threads->time);
    }
    return TRUE;
}

void perf_threads_take_switch(PerfThreads *threads, const PerfDataRecord *record)
{
    const RecordOrigin *origin = &record->origin;
    describe_recording(threads);
    guint16 misc = record->header.misc;
    if (origin->time)
        add_switch(threads, perf_threads_notice(threads, origin->pid, origin->tid), origin->cpu,
                   !(misc & PERF_RECORD_MISC_SWITCH_OUT),
                   misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? THREAD_STATE_RUNNING
                                                              : THREAD_STATE_WAITING);
}

/* It fires in the thread that leaves, so a recording of chosen threads never sees one come back. */
void perf_threads_take_tracepoint(PerfThreads *threads, const RecordOrigin *origin,
                                  TracepointHit hit)
{
    describe_recording(threads);
    if (!threads->header->is_cpu_wide || threads->has_switch_records ||
        !g_str_equal(hit.name, "sched:sched_switch"))
        return;
    add_switch(threads, perf_threads_notice(threads, origin->pid, origin->tid), origin->cpu, FALSE,
               tracepoint_number(hit, "prev_state") & SLEEPING_STATES ? THREAD_STATE_WAITING
                                                                      : THREAD_STATE_RUNNING);
    const SeenThread *next =
        groups_get(&threads->by_tid, KEY_OF(tracepoint_number(hit, "next_pid")));
    if (next->is_known)
        add_switch(threads, perf_threads_notice(threads, next->id.pid, next->id.tid), origin->cpu,
                   TRUE, THREAD_STATE_RUNNING);
}
