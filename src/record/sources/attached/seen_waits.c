#include "record/sources/attached/seen_waits.h"

#include "base/mask.h"
#include "record/core/procfs.h"
#include "record/outside/python_locks.h"

/* Reading a Python thread's locks takes hundreds of system calls. */
#define PYTHON_LOCKS_AFTER (150 * MILLISECOND)
#define SHORTEST_PAUSE (10 * MILLISECOND)
#define LONGEST_PAUSE SECOND
/* A timeout begins a moment before the thread leaves its CPU. */
#define TIMEOUT_LEAD (MILLISECOND / 10)

enum {
    /* A wait is looked at again each time that it has grown by one such part. */
    PARTS_BETWEEN_LOOKS = 8,
};

WaitWriter wait_writer_init(Recording *recording, Outside *outside)
{
    return (WaitWriter){recording, outside, g_hash_table_new(g_str_hash, g_str_equal),
                        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
}

void wait_writer_deinit(WaitWriter *writer)
{
    g_clear_pointer(&writer->name_ids, g_hash_table_unref);
    g_clear_pointer(&writer->file_ids, g_hash_table_unref);
}

static gint64 name_id(WaitWriter *writer, const char *name)
{
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->name_ids, name));
    if (!id) {
        id = g_hash_table_size(writer->name_ids) + 1;
        g_hash_table_insert(writer->name_ids, (char *)name, GUINT_TO_POINTER(id));
        JOURNAL_ADD_TEXT(writer->recording->journal, Name, name, id);
    }
    return id;
}

/* 0 for none. A name such as "pipe:[123]" is another for each pipe, and tells a reader nothing. */
static gint64 file_id(WaitWriter *writer, const SeenWait *wait, gint64 start)
{
    const char *file = wait->look.awaited.file;
    if (!file || !writer->recording->options->file_access ||
        (*file != '/' && g_str_has_suffix(file, "]")))
        return 0;
    if (writer->segment != writer->recording->segment)
        g_hash_table_remove_all(writer->file_ids);
    writer->segment = writer->recording->segment;
    const char *others = wait->look.awaited.has_other_files ? " and others" : "";
    g_autofree char *key = g_strdup_printf("%u %s%s", wait->id.pid, file, others);
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->file_ids, key));
    if (id)
        return id;
    id = ++writer->last_file_id;
    g_autofree char *masked = mask_text(strchr(key, ' ') + 1);
    g_autofree char *path = g_utf8_make_valid(masked, -1);
    g_hash_table_insert(writer->file_ids, g_steal_pointer(&key), GUINT_TO_POINTER(id));
    ROWS_ADD(writer->recording->rows, OSRT_FILE_ACCESS_DESCRIPTORS, .fileAccessId = row_int(id),
             .processId = row_int(wait->id.pid), .openedAt = row_time(start),
             .closedAt = row_int(0), .filePath = row_text(path));
    return id;
}

/* The one thread that can end the wait, or 0. A process stands for it if it has no other. */
static gint64 holder_of(const WaitWriter *writer, const SeenWait *wait, const OutsideThread *thread)
{
    const Awaited *awaited = &wait->look.awaited;
    guint32 tid = awaited->holder;
    if (awaited->processes && awaited->processes->len == 1) {
        guint32 pid = array_index(awaited->processes, guint32, 0);
        gboolean is_whole =
            awaited->kind == WAIT_OBJECT_CHILD || awaited->kind == WAIT_OBJECT_FILE_LOCK;
        tid =
            pid != thread->id.pid && (is_whole || procfs_stat(pid, STAT_THREADS, 1) == 1) ? pid : 0;
    }
    TaskId id = tid ? tasks_find_thread(writer->recording->tasks, tid, wait->seen_at) : (TaskId){0};
    return id.pid ? global_tid(id.pid, id.tid) : 0;
}

static WaitOutcomeId outcome_of(const SeenWait *wait, gint64 holder, gint64 end)
{
    const Awaited *awaited = &wait->look.awaited;
    gint64 waited = end - (awaited->timeout_is_from_now ? wait->seen_at : wait->start);
    if (waited + TIMEOUT_LEAD >= awaited->timeout_ns && !awaited->is_gil)
        return WAIT_OUTCOME_TIMEOUT;
    if (awaited->leads_outside || (awaited->processes && !awaited->processes->len))
        return WAIT_OUTCOME_OUTSIDE;
    /* The ends of threads and children are recorded, and say more. */
    gboolean is_for_end = awaited->kind == WAIT_OBJECT_CHILD || awaited->kind == WAIT_OBJECT_JOIN;
    return holder && !is_for_end ? WAIT_OUTCOME_WOKEN : WAIT_OUTCOME_UNKNOWN;
}

static void write_subject(WaitWriter *writer, const SeenWait *wait, gint64 start, gint64 holder,
                          WaitOutcomeId outcome)
{
    const Awaited *awaited = &wait->look.awaited;
    gint64 file = file_id(writer, wait, start), object = (gint64)awaited->object;
    if (awaited->kind == WAIT_OBJECT_JOIN && holder)
        object = global_id_tid(holder);
    gboolean has_waker = outcome == WAIT_OUTCOME_WOKEN;
    ROWS_ADD(writer->recording->rows, WEFT_WAITS, .start = row_time(start),
             .globalTid = row_int(global_tid(wait->id.pid, wait->id.tid)),
             .kind = row_int(awaited->kind), .object = row_int(object),
             .holderTid = row_int_if(holder && !has_waker, holder),
             .outcome = row_int_if(outcome != WAIT_OUTCOME_UNKNOWN, outcome),
             .wakerTid = row_int_if(has_waker, holder),
             .fileAccessId = row_int_if(file != 0, file));
}

static StackJob job_for(const WaitWriter *writer, const SeenWait *wait, const OutsideThread *thread)
{
    StackJob job = {.space = wait->look.space,
                    .has_user_part = TRUE,
                    .lacks_registers = TRUE,
                    .system_tid = thread->id.tid,
                    .input = wait->look.input,
                    .python = wait->look.python};
    job.leaf_only = writer->recording->options->backtrace == BACKTRACE_NONE;
    job.input.stack = job.leaf_only ? (StackCopy){0} : job.input.stack;
    return job;
}

static void open_call(SeenWait *wait, WaitWriter *writer, const OutsideThread *thread, gint64 start)
{
    wait->call_id = ++writer->last_call_id;
    wait->written_holder = -1;
    JOURNAL_ADD(writer->recording->journal, CallOpen, wait->call_id,
                journal_thread(wait->id.pid, wait->id.tid), start,
                name_id(writer, wait->look.awaited.call));
    StackJob job = job_for(writer, wait, thread);
    job.kind = JOURNAL_CallStack;
    job.open_call.id = wait->call_id;
    if (job.space)
        unwinding_add(writer->recording->unwinding, &job);
}

static gboolean still_waits(const SeenWait *wait, const OutsideThread *thread)
{
    ThreadProgress progress;
    return thread_read_progress(thread->id, &progress) && progress.turns == wait->look.turns;
}

static void note_python_locks(SeenWait *wait, const OutsideThread *thread)
{
    python_locks_note(thread->id, python_process_runtime(thread->process->python), thread->python);
    wait->knows_locks = TRUE;
    if (!still_waits(wait, thread))
        python_locks_forget(thread->id);
}

static void look_for_cause(SeenWait *wait, const WaitWriter *writer, OutsideThread *thread,
                           gint64 now)
{
    Awaited *awaited = &wait->look.awaited;
    gboolean is_worth_it =
        now - wait->start >= PYTHON_LOCKS_AFTER || writer->recording->is_reporting;
    if (thread->python.state && !wait->knows_locks && is_worth_it)
        note_python_locks(wait, thread);
    /* A descriptor or a lock that is read after the wait has ended may be another by then. */
    if (!awaited->is_settled && (!wait->next_update || still_waits(wait, thread)))
        awaited_update(awaited, writer->outside, thread);
}

void seen_wait_update(SeenWait *wait, WaitWriter *writer, OutsideThread *thread, gboolean is_long,
                      gint64 now)
{
    Recording *recording = writer->recording;
    if (now < wait->next_update && !(is_long && (!wait->call_id || recording->is_reporting)))
        return;
    if (wait->look.space)
        look_for_cause(wait, writer, thread, now);
    wait->next_update =
        now + CLAMP((now - wait->start) / PARTS_BETWEEN_LOOKS, SHORTEST_PAUSE, LONGEST_PAUSE);

    const Stretch *stretch =
        is_long ? window_stretch_during(&recording->window, wait->start, now) : NULL;
    if (!stretch)
        return;
    gint64 start = MAX(wait->start, stretch->open);
    if (!wait->call_id)
        open_call(wait, writer, thread, start);
    gint64 holder = holder_of(writer, wait, thread);
    guint file = g_str_hash(wait->look.awaited.file ?: "");
    if (holder != wait->written_holder || file != wait->written_file)
        write_subject(writer, wait, start, holder, WAIT_OUTCOME_UNKNOWN);
    wait->written_holder = holder;
    wait->written_file = file;
}

void seen_wait_retract(const SeenWait *wait, const WaitWriter *writer)
{
    if (wait->call_id)
        JOURNAL_ADD(writer->recording->journal, CallReturned, wait->call_id);
}

void seen_wait_end(SeenWait *wait, WaitWriter *writer, OutsideThread *thread, gint64 end)
{
    Recording *recording = writer->recording;
    const Stretch *stretch = window_stretch_during(&recording->window, wait->start, end);
    if (stretch && end > stretch->close) {
        seen_wait_update(wait, writer, thread, TRUE, end);
        JOURNAL_ADD(recording->journal, CallAbandoned, wait->call_id, stretch->close);
        return;
    }
    seen_wait_retract(wait, writer);
    if (!stretch)
        return;
    gint64 start = MAX(wait->start, stretch->open), holder = holder_of(writer, wait, thread);
    WaitOutcomeId outcome = wait->look.space ? outcome_of(wait, holder, end) : WAIT_OUTCOME_UNKNOWN;
    write_subject(writer, wait, start, holder, outcome);
    StackJob job = job_for(writer, wait, thread);
    job.kind = JOURNAL_Call;
    /* What it returned is not seen, but readers take a poll's 0 for a timeout. */
    job.call = (JournalCall){journal_thread(wait->id.pid, wait->id.tid), start, end - start,
                             name_id(writer, wait->look.awaited.call),
                             wait->look.awaited.is_poll && outcome != WAIT_OUTCOME_TIMEOUT};
    if (job.space)
        unwinding_add(recording->unwinding, &job);
    else
        journal_add(recording->journal, job.kind, &job.call, sizeof job.call, NULL, 0);
}

void seen_wait_free(SeenWait *wait, const OutsideThread *thread)
{
    if (wait->knows_locks)
        python_locks_forget(thread->id);
    look_deinit(&wait->look);
    g_free(wait);
}
