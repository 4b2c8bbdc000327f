#include "record/sources/attached/watcher.h"

#include "base/containers/arrays.h"
#include "record/core/procfs.h"
#include "record/outside/process_tree.h"
#include "record/outside/rights.h"
#include "record/sources/attached/late_frames.h"
#include "record/sources/attached/seen_waits.h"

/* Blocked threads are looked for at this pace, or at the quick one while that would find more. */
#define USUAL_PACE (20 * MILLISECOND)
#define QUICK_PACE (2 * MILLISECOND)
#define PACE_WITHOUT_SWITCHES (10 * MILLISECOND)
#define SLOWEST_PACE (100 * MILLISECOND)
#define PACE_HOLDS_FOR (250 * MILLISECOND)
#define NOT_BLOCKED G_MAXINT64

enum {
    /* Waits that only the quick pace is sure to find are worth it from this part of the time. */
    PART_WORTH_QUICK_PACE = 10,
};

typedef struct {
    OutsideProcess *outside;
    gint64 program_start;
    gboolean is_readable;
    guint thread_count;
} Process;

typedef struct {
    OutsideThread outside;
    TaskId id;
    gint64 program_start;
    gboolean is_readable;
    gint64 blocked_since;
    SeenWait *wait;
    LateFrames frames;
    /* These two are for where the kernel reports no switches. */
    gint64 polled_at;
    gint64 sampled_cpu_ns;
} Thread;

typedef struct {
    Recording *recording;
    Outside outside;
    WaitWriter writer;
    GHashTable *threads;   /* by system tid */
    GHashTable *processes; /* by recorded pid */
    gboolean has_switches;
    gboolean samples_python; /* by itself, for want of perf events */
    gint64 next_look, next_python_reading;
    gint64 pace, pace_chosen_at, time_in_middling_waits;
    gint64 last_end; /* of a thread */
    gboolean told_of_rights, told_of_python;
} Watcher;

static void free_process(gpointer process)
{
    outside_process_unref(((Process *)process)->outside);
    g_free(process);
}

static void drop_wait(Thread *thread)
{
    if (thread->wait)
        seen_wait_free(g_steal_pointer(&thread->wait), &thread->outside);
}

static void free_thread(gpointer data)
{
    Thread *thread = data;
    drop_wait(thread);
    late_frames_deinit(&thread->frames);
    outside_thread_deinit(&thread->outside);
    g_free(thread);
}

static void check_rights(Watcher *watcher, Process *process)
{
    guint32 pid = process->outside->pid;
    g_autoptr(GError) refusal = NULL;
    process->is_readable = rights_may_read(pid, &refusal);
    if (process->is_readable || watcher->told_of_rights || !procfs_is_running(pid))
        return;
    watcher->told_of_rights = TRUE;
    recording_note(
        watcher->recording, SEVERITY_WARNING,
        "process %u has no Python frames, and its waits have no stacks or files, because %s", pid,
        refusal->message);
}

/* Ties the thread to its process, afresh if that runs another program by now. */
static void join_process(Watcher *watcher, Thread *thread)
{
    SystemId system_id = thread->outside.id;
    gint64 start = tasks_program_start(watcher->recording->tasks, thread->id.pid, &(gboolean){0});
    if (thread->outside.process && thread->program_start == start)
        return;
    Process *process = g_hash_table_lookup(watcher->processes, GUINT_TO_POINTER(thread->id.pid));
    if (!process || process->program_start != start) {
        Process fresh = {outside_process_new(system_id.pid), start,
                         .thread_count = process ? process->thread_count : 0};
        process = g_memdup2(&fresh, sizeof fresh);
        g_hash_table_insert(watcher->processes, GUINT_TO_POINTER(thread->id.pid), process);
        check_rights(watcher, process);
    }
    process->thread_count += !thread->outside.process;
    late_frames_deinit(&thread->frames);
    outside_thread_deinit(&thread->outside);
    thread->outside = outside_thread_init(process->outside, system_id.tid);
    thread->program_start = start;
    thread->is_readable = process->is_readable;
}

static void leave_process(Watcher *watcher, const Thread *thread)
{
    gpointer key = GUINT_TO_POINTER(thread->id.pid);
    Process *process =
        thread->outside.process ? g_hash_table_lookup(watcher->processes, key) : NULL;
    if (process && !--process->thread_count)
        g_hash_table_remove(watcher->processes, key);
}

/* This reads nothing of the thread, since most that come and go are never looked at. */
static Thread *thread_for(Watcher *watcher, TaskId id, SystemId system_id)
{
    Thread *thread = g_hash_table_lookup(watcher->threads, GUINT_TO_POINTER(system_id.tid));
    if (G_LIKELY(thread && thread->id.tid == id.tid && thread->id.pid == id.pid))
        return thread;
    if (thread)
        leave_process(watcher, thread);
    Thread fresh = {{system_id}, id, .blocked_since = NOT_BLOCKED};
    thread = g_memdup2(&fresh, sizeof fresh);
    g_hash_table_insert(watcher->threads, GUINT_TO_POINTER(system_id.tid), thread);
    return thread;
}

static void end_wait(Watcher *watcher, Thread *thread, gint64 time)
{
    if (thread->wait && time > thread->wait->seen_at)
        seen_wait_end(thread->wait, &watcher->writer, &thread->outside, time);
    else if (thread->wait)
        seen_wait_retract(thread->wait, &watcher->writer);
    drop_wait(thread);
}

static void on_switch(void *data, TaskId id, SystemId system_id, gint64 time, ThreadState state)
{
    Watcher *watcher = data;
    Thread *thread = thread_for(watcher, id, system_id);
    gint64 waited = thread->blocked_since == NOT_BLOCKED ? 0 : time - thread->blocked_since;
    if (waited >= QUICK_PACE && waited < 2 * USUAL_PACE)
        watcher->time_in_middling_waits += waited;
    end_wait(watcher, thread, time);
    thread->blocked_since = state == THREAD_STATE_WAITING ? time : NOT_BLOCKED;
    if (state == THREAD_STATE_TERMINATED) {
        watcher->last_end = time;
        leave_process(watcher, thread);
        g_hash_table_remove(watcher->threads, GUINT_TO_POINTER(system_id.tid));
    }
}

static void take_python_news(Watcher *watcher, Thread *thread)
{
    const char *name = outside_take_python_name(&thread->outside);
    if (name)
        tasks_give_own_name(watcher->recording->tasks, thread->id, name);
    if (!thread->outside.process->has_unknown_python || watcher->told_of_python)
        return;
    watcher->told_of_python = TRUE;
    recording_note(watcher->recording, SEVERITY_WARNING, "process %u " HAS_UNKNOWN_PYTHON,
                   thread->outside.id.pid);
}

static gboolean read_python(Watcher *watcher, Thread *thread, const AddressSpace *space,
                            const StackCopy *sampled)
{
    gboolean has_frames = late_frames_read(&thread->frames, &watcher->outside, &thread->outside,
                                           space, sampled, clock_now(&watcher->recording->clock));
    take_python_news(watcher, thread);
    return has_frames;
}

static void on_sample(void *data, TaskId id, SystemId system_id, StackJob *job)
{
    Watcher *watcher = data;
    if (!watcher->outside.python_codes)
        return;
    Thread *thread = thread_for(watcher, id, system_id);
    join_process(watcher, thread);
    if (thread->is_readable && thread->frames.read_at <= job->sample.time)
        read_python(watcher, thread, job->space, &job->input.stack);
    if (!thread->frames.latest)
        return;
    job->python = late_frames_for_sample(&thread->frames, &watcher->outside, job->space,
                                         &job->input.stack, job->sample.time);
    /* If Python has started since weft attached, its samples do not wake the recorder. */
    watcher->next_python_reading = thread->frames.read_at + QUICK_PACE;
}

static void look_at(Watcher *watcher, Thread *thread, gint64 start, gint64 now)
{
    Recording *recording = watcher->recording;
    join_process(watcher, thread);
    SeenWait wait = {.id = thread->id, .start = start, .seen_at = clock_now(&recording->clock)};
    if (thread->is_readable) {
        AddressSpace *space = tasks_space(recording->tasks, thread->id.pid, now);
        if (look_take(&wait.look, &watcher->outside, &thread->outside, space) != THREAD_IS_BLOCKED)
            return;
        take_python_news(watcher, thread);
    } else {
        g_autofree char *function =
            watcher->has_switches ? thread_read_kernel_function(thread->outside.id) : NULL;
        if (!function)
            return;
        wait.look.awaited.call = g_intern_string(function);
    }
    thread->wait = g_memdup2(&wait, sizeof wait);
    seen_wait_update(thread->wait, &watcher->writer, &thread->outside, FALSE, now);
}

/* The CPU time that it has used is given to the next place in which it is found at work. */
static void sample_python(Watcher *watcher, Thread *thread, gint64 cpu_ns, gint64 now)
{
    Recording *recording = watcher->recording;
    gint64 weight = (cpu_ns - thread->sampled_cpu_ns) / recording->sample_period_ns;
    AddressSpace *space = tasks_space(recording->tasks, thread->id.pid, now);
    if (weight <= 0 || !thread->is_readable ||
        !read_python(watcher, thread, space, &(StackCopy){0}) || !thread->frames.latest_ran)
        return;
    thread->sampled_cpu_ns += weight * recording->sample_period_ns;
    const Array *frames = thread->frames.latest;
    StackJob job = {
        JOURNAL_Sample, .sample = {journal_thread(thread->id.pid, thread->id.tid), now, -1, weight},
        .space = space, .leaf_only = TRUE,
        .python = {(const PythonFrame *)frames->data, frames->len, thread->frames.is_cut}};
    unwinding_add(recording->unwinding, &job);
}

/* Without switches, a wait lasts from the first time that it is seen to the last. */
static void poll_thread(Watcher *watcher, Thread *thread, gint64 now)
{
    ThreadProgress progress;
    if (!thread_read_progress(thread->outside.id, &progress))
        return;
    gboolean is_first =
        !thread->polled_at || thread->polled_at < window_at(&watcher->recording->window, now)->open;
    if (thread->wait && progress.turns != thread->wait->look.turns)
        end_wait(watcher, thread, thread->polled_at);
    if (!thread->wait)
        look_at(watcher, thread, now, now);
    thread->polled_at = now;
    if (is_first)
        thread->sampled_cpu_ns = progress.cpu_ns;
    else if (!thread->wait && watcher->samples_python)
        sample_python(watcher, thread, progress.cpu_ns, now);
}

static void poll_threads(Watcher *watcher, gint64 now)
{
    Tasks *tasks = watcher->recording->tasks;
    g_autoptr(Array) pids = tasks_living_pids(tasks);
    g_autoptr(Array) threads = process_tree_threads(pids);
    foreach(const SystemId, system_id, threads)
    {
        TaskId id = tasks_id(tasks, *system_id, now);
        if (tasks_end_time(tasks, id, G_MAXINT64) == G_MAXINT64)
            poll_thread(watcher, thread_for(watcher, id, *system_id), now);
    }
    GHashTableIter all;
    Thread *thread;
    for (g_hash_table_iter_init(&all, watcher->threads);
         g_hash_table_iter_next(&all, NULL, (void **)&thread);) {
        if (thread->polled_at == now)
            continue;
        end_wait(watcher, thread, thread->polled_at);
        leave_process(watcher, thread);
        g_hash_table_iter_remove(&all);
    }
}

static void look_at_newly_blocked(Watcher *watcher, gint64 now)
{
    GHashTableIter all;
    Thread *thread;
    for (g_hash_table_iter_init(&all, watcher->threads);
         g_hash_table_iter_next(&all, NULL, (void **)&thread);) {
        if (thread->blocked_since != NOT_BLOCKED && !thread->wait)
            look_at(watcher, thread, thread->blocked_since, now);
    }
}

static gint64 choose_pace(Watcher *watcher, gint64 now)
{
    gint64 elapsed = now - watcher->pace_chosen_at;
    if (elapsed >= PACE_HOLDS_FOR) {
        gboolean is_worth_it = watcher->time_in_middling_waits > elapsed / PART_WORTH_QUICK_PACE;
        watcher->pace = is_worth_it ? QUICK_PACE : USUAL_PACE;
        watcher->pace_chosen_at = now;
        watcher->time_in_middling_waits = 0;
    }
    return watcher->has_switches ? watcher->pace : PACE_WITHOUT_SWITCHES;
}

/* No signal tells of the last process's end, and the time until a pass does is no part of the run.
 */
static void end_with_last_thread(const Watcher *watcher)
{
    if (!watcher->last_end || g_hash_table_size(watcher->threads))
        return;
    g_autoptr(Array) living = tasks_living_pids(watcher->recording->tasks);
    if (!living->len)
        window_finish(&watcher->recording->window, watcher->last_end);
}

static void drain(void *source, gint64 now)
{
    Watcher *watcher = source;
    Recording *recording = watcher->recording;
    end_with_last_thread(watcher);
    if (now >= watcher->next_python_reading)
        watcher->next_python_reading = G_MAXINT64;
    if (now < watcher->next_look && !recording->is_reporting)
        return;
    gint64 cpu_time = thread_cpu_time();
    gboolean is_open = window_at(&recording->window, now) != NULL;
    if (watcher->has_switches && (is_open || recording->is_reporting))
        look_at_newly_blocked(watcher, now);
    else if (is_open)
        poll_threads(watcher, now);
    gint64 pace = is_open ? choose_pace(watcher, now) : USUAL_PACE;
    watcher->next_look = now + thread_pause_after(cpu_time, pace, SLOWEST_PACE);
}

static void inspect(void *source, gint64 blocked_since, gint64 now)
{
    Watcher *watcher = source;
    GHashTableIter all;
    Thread *thread;
    /* For a report, a second round finds the holders of the locks that the first has noted. */
    for (int round = 0; round <= watcher->recording->is_reporting; round++) {
        for (g_hash_table_iter_init(&all, watcher->threads);
             g_hash_table_iter_next(&all, NULL, (void **)&thread);) {
            if (thread->wait)
                seen_wait_update(thread->wait, &watcher->writer, &thread->outside,
                                 thread->wait->start <= blocked_since, now);
        }
    }
}

static gint64 deadline(void *source)
{
    const Watcher *watcher = source;
    return MIN(watcher->next_look, watcher->next_python_reading);
}

static void *create(Recording *recording, Target *target, GError **error G_GNUC_UNUSED)
{
    if (!target->running)
        return NULL;
    Watcher *watcher = g_new(Watcher, 1);
    *watcher = (Watcher){recording, .threads = g_hash_table_new_full(NULL, NULL, NULL, free_thread),
                         .processes = g_hash_table_new_full(NULL, NULL, NULL, free_process),
                         .next_python_reading = G_MAXINT64, .pace = QUICK_PACE};
    recording->observer = (KernelObserver){watcher, on_switch, on_sample};
    return watcher;
}

static Array *list_processes(void *recording)
{
    return tasks_living_pids(((Recording *)recording)->tasks);
}

static gboolean start(void *source, Target *target G_GNUC_UNUSED, GError **error G_GNUC_UNUSED)
{
    Watcher *watcher = source;
    Recording *recording = watcher->recording;
    const RecordOptions *options = recording->options;
    gboolean wants_python = options_want_python_frames(options);
    outside_init(&watcher->outside,
                 wants_python ? unwinding_python_codes(recording->unwinding) : NULL,
                 descriptors_new(list_processes, recording));
    watcher->writer = wait_writer_init(recording, &watcher->outside);
    watcher->has_switches = recording->kernel_reports_tasks && options->switches;
    watcher->samples_python =
        wants_python && !recording->kernel_reports_tasks && options->sampler != SAMPLER_NONE;
    return TRUE;
}

static void free_watcher(void *source)
{
    Watcher *watcher = source;
    watcher->recording->observer = (KernelObserver){0};
    g_hash_table_unref(watcher->threads);
    g_hash_table_unref(watcher->processes);
    wait_writer_deinit(&watcher->writer);
    outside_deinit(&watcher->outside);
    g_free(watcher);
}

const SourceType watcher_source = {
    .create = create,
    .start = start,
    .deadline = deadline,
    .drain = drain,
    .inspect = inspect,
    .free = free_watcher,
};
