/* Processes, threads and scheduling. */
#include "base/containers/array.h"
#include "record/build/build.h"

/* An exit ends the other threads a moment before the main one, and a large process some time after.
 */
#define EXIT_LEAD_NS 1000000
#define EXIT_LAG_NS 200000000

typedef struct {
    gint64 running;
    gint64 runnable;
} Times;

typedef struct {
    gint64 id; /* first, as the key */
    gint64 start;
    gint64 end;       /* G_MAXINT64 while it lives */
    const char *name; /* interned; NULL until it is known */
    gboolean named_by_program;
    gboolean has_times;
    gint64 creator;
    gint64 system_id; /* differs from `id` if an earlier thread or process had its numbers */
    gint64 unmeasured;
    gint64 on_cpu_since; /* plus 1, or 0 */
    Times times;
    Times times_before; /* the recording began */
} Thread;

typedef struct {
    GHashTable *by_id;
    GPtrArray *in_order;
    GHashTable *process_names;
    GHashTable *last_threads; /* the one that ended last, by pid; filled at the finish */
    gint64 last_end;
    GStringChunk *names;
    gboolean has_switches;
} Threads;

static void *create(Build *build)
{
    Threads *threads = g_new0(Threads, 1);
    threads->by_id = g_hash_table_new(g_int64_hash, g_int64_equal);
    threads->in_order = g_ptr_array_new_with_free_func(g_free);
    threads->process_names = g_hash_table_new(NULL, NULL);
    threads->last_threads = g_hash_table_new(NULL, NULL);
    threads->names = g_string_chunk_new(4096);
    return build->threads = threads;
}

static void destroy(void *state)
{
    Threads *threads = state;
    g_hash_table_unref(threads->by_id);
    g_ptr_array_unref(threads->in_order);
    g_hash_table_unref(threads->process_names);
    g_hash_table_unref(threads->last_threads);
    g_string_chunk_free(threads->names);
    g_free(threads);
}

static Thread *thread_of(Threads *threads, gint64 journal_thread, gint64 start_if_new)
{
    gint64 id = build_global_tid(journal_thread);
    Thread *thread = g_hash_table_lookup(threads->by_id, &id);
    if (!thread) {
        thread = g_new0(Thread, 1);
        *thread = (Thread){id, start_if_new, G_MAXINT64, .system_id = id};
        g_hash_table_add(threads->by_id, thread);
        g_ptr_array_add(threads->in_order, thread);
    }
    return thread;
}

void build_name_thread(Build *build, gint64 journal_thread, const char *name)
{
    Threads *threads = build->threads;
    Thread *thread = thread_of(threads, journal_thread, build->latest);
    thread->name = g_string_chunk_insert_const(threads->names, name);
    thread->named_by_program = TRUE;
}

gint64 build_thread_end(Build *build, gint64 journal_thread)
{
    const Thread *thread = thread_of(build->threads, journal_thread, build->latest);
    return MIN(thread->end, build->latest);
}

static gint64 process_end(const Threads *threads, gint64 journal_thread)
{
    const Thread *last =
        g_hash_table_lookup(threads->last_threads, GUINT_TO_POINTER(global_id_pid(journal_thread)));
    return last ? last->end : G_MAXINT64;
}

gint64 build_process_end(Build *build, gint64 journal_thread)
{
    const Threads *threads = build->threads;
    gint64 end = process_end(threads, journal_thread);
    return end >= threads->last_end ? build->latest : MIN(end, build->latest);
}

gboolean build_has_process(const Build *build, guint32 pid)
{
    return g_hash_table_contains(((const Threads *)build->threads)->last_threads,
                                 GUINT_TO_POINTER(pid));
}

gboolean build_thread_lasted(Build *build, gint64 journal_thread)
{
    guint32 pid = global_id_pid(journal_thread);
    gint64 end = build_thread_end(build, journal_thread);
    return end == build->latest ||
           (build_process_end(build, journal_thread) == build->latest &&
            end >= build_thread_end(build, global_tid(pid, pid)) - EXIT_LEAD_NS &&
            end >= process_end(build->threads, journal_thread) - EXIT_LAG_NS);
}

static char *intern(Threads *threads, Cursor bytes)
{
    g_autofree char *text = build_text(bytes);
    return g_string_chunk_insert_const(threads->names, text);
}

static void add_life_event(Threads *threads, Build *build, JournalRecord *record)
{
    /* The thread is the first field of all of these. */
    gint64 start = record->kind == JOURNAL_ThreadStart ? build_time(build, record->ThreadStart.time)
                                                       : build->latest;
    Thread *thread = thread_of(threads, record->ThreadStart.thread, start);
    if (record->kind == JOURNAL_ThreadStart) {
        thread->end = G_MAXINT64;
        thread->creator = thread->creator ?: record->ThreadStart.creator;
        thread->system_id = record->ThreadStart.system_thread ?: thread->system_id;
    } else if (record->kind == JOURNAL_ThreadEnd) {
        thread->end = build_time(build, record->ThreadEnd.time);
        thread->unmeasured = MAX(record->ThreadEnd.unmeasured_ns, 0);
    } else if (record->kind == JOURNAL_ThreadTimes) {
        thread->has_times = TRUE;
        thread->times = (Times){MAX(record->ThreadTimes.running_ns, 0),
                                MAX(record->ThreadTimes.runnable_ns, 0)};
        if (!build->window_opened)
            thread->times_before = thread->times;
    } else if (!thread->named_by_program) {
        thread->name = intern(threads, record->tail);
    }
}

static void add_switch(Threads *threads, Build *build, const JournalSwitch *event)
{
    gint64 time = build_time(build, event->time);
    Thread *thread = thread_of(threads, event->thread, time);
    if (thread->on_cpu_since)
        build->running_ns += (double)(time - thread->on_cpu_since);
    thread->on_cpu_since = event->is_in ? time + 1 : 0;
    threads->has_switches = TRUE;
    REPORT_ADD(build->writer, SCHED_EVENTS, .start = value_int(time), .cpu = value_int(event->cpu),
               .isSchedIn = value_int(event->is_in), .globalTid = value_int(thread->id),
               .threadState = value_int(event->state));
}

static void add(void *state, Build *build, JournalRecord *record)
{
    Threads *threads = state;
    if (record->kind == JOURNAL_Switch) {
        add_switch(threads, build, &record->Switch);
    } else if (record->kind == JOURNAL_ProcessName) {
        g_hash_table_insert(threads->process_names,
                            GUINT_TO_POINTER(record->ProcessName.pid & GLOBAL_ID_FIELD_MASK),
                            intern(threads, record->tail));
    } else {
        add_life_event(threads, build, record);
    }
}

static void write_thread(const Threads *threads, Build *build, const Thread *thread,
                         const char *process_name)
{
    gint64 name = report_writer_string(build->writer, thread->name ? thread->name : process_name);
    REPORT_ADD(build->writer, ThreadNames, .nameId = value_int(name),
               .globalTid = value_int(thread->id));
    if (!threads->has_switches)
        build->running_ns += (double)(thread->times.running - thread->times_before.running);
    guint32 tid = global_id_tid(thread->system_id);
    gboolean timed = thread->has_times && !threads->has_switches;
    REPORT_ADD(
        build->writer, WEFT_THREADS, .globalTid = value_int(thread->id),
        .start = value_int(thread->start),
        .end = value_int(CLAMP(thread->end, thread->start, build->latest)),
        .runningTime = value_int_if(timed, thread->times.running - thread->times_before.running),
        .runnableTime = value_int_if(timed, thread->times.runnable - thread->times_before.runnable),
        .unmeasuredTime = value_int_if(timed, thread->unmeasured),
        .creatorTid = value_int_if(thread->creator != 0, build_global_tid(thread->creator)),
        .tid = value_int_if(tid != global_id_tid(thread->id), tid));
}

static void finish(void *state, Build *build)
{
    Threads *threads = state;
    for (guint i = 0; i < threads->in_order->len; i++) {
        Thread *thread = threads->in_order->pdata[i];
        if (thread->end == 0 || thread->start > build->latest)
            continue;
        guint32 pid = global_id_pid(thread->id);
        const char *name = g_hash_table_lookup(threads->process_names, GUINT_TO_POINTER(pid));
        const Thread *last = g_hash_table_lookup(threads->last_threads, GUINT_TO_POINTER(pid));
        if (!last || thread->end > last->end)
            g_hash_table_insert(threads->last_threads, GUINT_TO_POINTER(pid), thread);
        threads->last_end = MAX(threads->last_end, thread->end);
        if (!last)
            REPORT_ADD(build->writer, PROCESSES, value_int(global_pid(pid)),
                       value_int(global_id_pid(thread->system_id)), value_text(name));
        write_thread(threads, build, thread, name ? name : "");
    }
}

const BuildPart threads_part = {
    KIND(ProcessName) | KIND(ThreadStart) | KIND(ThreadName) | KIND(ThreadTimes) | KIND(ThreadEnd) |
        KIND(Switch),
    create,
    add,
    finish,
    destroy,
};
