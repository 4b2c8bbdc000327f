/* A cut reads the journal three times: to learn who lives, to mark what is needed, and to write. */
#include "record/cut/state.h"
#include "report/heap.h"
#include "report/schema.h"

/* Records about a thread may come this long after its end, and mean nothing without its start. */
#define LATE_RECORDS_NS 2000000000

typedef struct {
    gint64 thread, start;
    gint64 end; /* G_MAXINT64 while it goes on; G_MININT64 once a Call record stands for it */
} OpenCall;

typedef struct {
    Cut cut;
    gboolean has_window;
    gint64 latest_time;
    Groups parents;    /* gint64, by pid */
    Groups open_calls; /* OpenCall, by id */
    Groups latest;     /* the position of the last record of a kind about a thread or process */
    GHashTable *texts; /* of the settings and notes that have been written */
    CutRows *rows;
    CutNvtx *nvtx;
} Cutter;

static gint64 thread_key(gint64 thread)
{
    return thread & (GLOBAL_ID_THIS_HOST - 1);
}

const CutThread *cut_thread(const Cut *cut, gint64 journal_thread)
{
    return groups_find(&cut->threads, KEY_OF(thread_key(journal_thread)));
}

gboolean cut_keeps_thread(const Cut *cut, gint64 journal_thread)
{
    const CutThread *thread = cut_thread(cut, journal_thread);
    return thread ? thread->is_kept : !cut_is_early(cut);
}

gboolean cut_keeps_process(const Cut *cut, gint64 pid)
{
    return key_set_find(&cut->kept_processes, &pid, 1) != KEY_ABSENT ||
           (!cut_is_early(cut) && !cut_thread(cut, journal_thread(pid, pid)));
}

void cut_use_stack(Cut *cut, gint64 id)
{
    if (id && !cut->out)
        key_set_add(&cut->used_stacks, &id, 1);
}

void cut_write(Cut *cut, const JournalRecord *record)
{
    if (cut->out)
        journal_add(cut->out, (JournalKind)record->kind, record->fields, sizeof record->fields,
                    record->tail.at, cursor_left(&record->tail));
}

static gint64 end_of(gint64 start, gint64 duration)
{
    return (gint64)((guint64)start + (guint64)duration);
}

/* The first pass */

static void note_call(Cut *cut, gint64 journal_thread, gint64 start, gint64 end)
{
    CutThread *thread = start < cut->from && end >= cut->from
                            ? groups_find(&cut->threads, KEY_OF(thread_key(journal_thread)))
                            : NULL;
    if (thread)
        thread->first_start = MIN(thread->first_start, start);
}

static void note_parent(Cutter *cutter, gint64 pid, gint64 parent)
{
    if (parent && parent != pid)
        *(gint64 *)groups_get(&cutter->parents, &pid, 1) = parent;
}

static void end_open_call(Cutter *cutter, gint64 id, gint64 end)
{
    OpenCall *call = groups_find(&cutter->open_calls, &id, 1);
    if (call)
        call->end = end;
}

static void survey(Cutter *cutter, JournalRecord *record)
{
    Cut *cut = &cutter->cut;
    CutThread *thread;
    switch (record->kind) {
    case JOURNAL_WindowOpen:
        cutter->has_window = cut->from != CUT_EVERYTHING;
        cut->from = MAX(cut->from, record->WindowOpen.time);
        cut->border = cut->position;
        break;
    case JOURNAL_Progress:
        cutter->latest_time = record->Progress.time;
        cut->border = record->Progress.time <= cut->from ? cut->position : cut->border;
        break;
    case JOURNAL_Segment:
        cut->segment = record->Segment.time <= cut->from ? cut->position : cut->segment;
        break;
    case JOURNAL_ThreadStart:
        thread = groups_get(&cut->threads, KEY_OF(thread_key(record->ThreadStart.thread)));
        *thread = (CutThread){G_MAXINT64, thread->end ? thread->first_start : G_MAXINT64};
        note_parent(cutter, global_id_pid(record->ThreadStart.thread),
                    global_id_pid(record->ThreadStart.creator));
        break;
    case JOURNAL_ThreadEnd:
        if ((thread = groups_find(&cut->threads, KEY_OF(thread_key(record->ThreadEnd.thread)))))
            thread->end = record->ThreadEnd.time;
        break;
    case JOURNAL_Parent:
        note_parent(cutter, record->Parent.pid, record->Parent.parent);
        break;
    case JOURNAL_Call:
        note_call(cut, record->Call.thread, record->Call.start,
                  end_of(record->Call.start, record->Call.duration));
        break;
    case JOURNAL_CallOpen:
        *(OpenCall *)groups_get(&cutter->open_calls, KEY_OF(record->CallOpen.id)) =
            (OpenCall){record->CallOpen.thread, record->CallOpen.start, G_MAXINT64};
        break;
    case JOURNAL_CallReturned:
        end_open_call(cutter, record->CallReturned.id, G_MININT64);
        break;
    case JOURNAL_CallAbandoned:
        end_open_call(cutter, record->CallAbandoned.id, record->CallAbandoned.time);
        break;
    default:
        break;
    }
}

/* A forked process has the command line and the rank of its parent, which may be long gone. */
static void keep_with_ancestors(Cutter *cutter, gint64 pid)
{
    Cut *cut = &cutter->cut;
    for (const gint64 *next = &pid;
         next && key_set_find(&cut->kept_processes, next, 1) == KEY_ABSENT;
         next = groups_find(&cutter->parents, next, 1)) {
        key_set_insert(&cut->kept_processes, next, 1);
        CutThread *main_thread = groups_find(&cut->threads, KEY_OF(journal_thread(*next, *next)));
        if (main_thread)
            main_thread->is_kept = TRUE;
    }
}

static void settle_survey(Cutter *cutter)
{
    Cut *cut = &cutter->cut;
    if (cut->from == CUT_EVERYTHING)
        cut->border = cut->position;
    gint64 horizon = MAX(MIN(cut->from, cutter->latest_time), 0) - LATE_RECORDS_NS;
    for (guint i = 0; i < cut->threads.records->len; i++) {
        CutThread *thread = &array_index(cut->threads.records, CutThread, i);
        if (thread->end < horizon)
            continue;
        thread->is_kept = TRUE;
        keep_with_ancestors(cutter, global_id_pid(*key_set_key(&cut->threads.keys, i)));
    }
    foreach(OpenCall, call, cutter->open_calls.records)
    {
        const CutThread *thread = cut_thread(cut, call->thread);
        call->end = MIN(call->end, thread ? thread->end : G_MAXINT64);
        note_call(cut, call->thread, call->start, call->end);
    }
}

/* The other two */

/* Of the records of its kind that are asked about with this `subject`, only the last is kept. */
static gboolean is_latest(Cutter *cutter, const JournalRecord *record, gint64 subject)
{
    guint64 *latest = groups_get(&cutter->latest, KEY_OF((gint64)record->kind, subject));
    *latest = MAX(*latest, cutter->cut.position);
    return *latest == cutter->cut.position;
}

static gboolean is_new_text(Cutter *cutter, Cursor text)
{
    return cutter->cut.out &&
           g_hash_table_add(cutter->texts, g_bytes_new(text.at, cursor_left(&text)));
}

static gboolean keeps_open_call(Cutter *cutter, gint64 id)
{
    const OpenCall *call = groups_find(&cutter->open_calls, &id, 1);
    return call && call->end >= cutter->cut.from;
}

static gboolean clip_span(const Cut *cut, gint64 *start, gint64 *duration)
{
    gint64 end = end_of(*start, *duration);
    if (end < cut->from)
        return FALSE;
    *start = MAX(*start, cut->from);
    *duration = (gint64)((guint64)end - (guint64)*start);
    return TRUE;
}

/* The last before the window gives the state in which the thread enters it. */
static gboolean keeps_switch(Cutter *cutter, JournalRecord *record)
{
    const Cut *cut = &cutter->cut;
    JournalSwitch *event = &record->Switch;
    if (event->time >= cut->from)
        return TRUE;
    const CutThread *thread = cut_thread(cut, event->thread);
    event->time = cut->from;
    return cutter->has_window && thread && thread->end >= cut->from &&
           is_latest(cutter, record, event->thread) && (event->is_in || event->state);
}

static gboolean with_stack(Cut *cut, gboolean is_kept, gint64 stack)
{
    if (is_kept)
        cut_use_stack(cut, stack);
    return is_kept;
}

/* It may change the record. There is no default, so that a new kind cannot be forgotten. */
static gboolean keeps(Cutter *cutter, JournalRecord *record)
{
    Cut *cut = &cutter->cut;
    gint64 subject = record->fields[0];
    switch ((JournalKind)record->kind) {
    /* Their number is bounded by the program's code. */
    case JOURNAL_Start:
    case JOURNAL_Module:
    case JOURNAL_Frame:
    case JOURNAL_Name:
    case JOURNAL_String:
    case JOURNAL_SourceName:
    case JOURNAL_SourceFile:
    case JOURNAL_FrameLines:
        return TRUE;
    case JOURNAL_Setting:
    case JOURNAL_Note:
        return is_new_text(cutter, record->tail);
    case JOURNAL_Stack:
        return cut_may_be_used_later(cut) ||
               (cut->goes_on && record->Stack.source == STACK_SOURCE_HEAP) ||
               key_set_find(&cut->used_stacks, &subject, 1) != KEY_ABSENT;
    case JOURNAL_Segment:
        return cut->position >= cut->segment;
    case JOURNAL_Progress:
    case JOURNAL_End:
    case JOURNAL_Loss:
    case JOURNAL_Output:
        return !cut_is_early(cut);

    case JOURNAL_ThreadStart:
    case JOURNAL_ThreadEnd:
        return cut_keeps_thread(cut, subject);
    case JOURNAL_ThreadName:
        return cut_keeps_thread(cut, subject) && is_latest(cutter, record, subject);
    case JOURNAL_ThreadTimes:
        return cut_keeps_thread(cut, subject) &&
               (!cut_is_early(cut) || is_latest(cutter, record, subject));
    case JOURNAL_Exec:
    case JOURNAL_Parent:
    case JOURNAL_Rank:
        return cut_keeps_process(cut, subject);
    case JOURNAL_ProcessName:
        return cut_keeps_process(cut, subject) && is_latest(cutter, record, subject);
    case JOURNAL_PeakRss:
        return cut_keeps_process(cut, subject) &&
               (record->PeakRss.is_last || is_latest(cutter, record, subject));
    case JOURNAL_Command:
        return cut_keeps_process(cut, subject) &&
               (record->Command.kind != COMMAND_OF_TITLE || !cut_is_early(cut) ||
                is_latest(cutter, record, subject));

    case JOURNAL_Switch:
        return keeps_switch(cutter, record);
    case JOURNAL_Sample:
        return with_stack(cut, record->Sample.time >= cut->from, record->Sample.stack);
    case JOURNAL_Call:
        return with_stack(cut, clip_span(cut, &record->Call.start, &record->Call.duration),
                          record->Call.stack);
    case JOURNAL_Overhead:
        return clip_span(cut, &record->Overhead.start, &record->Overhead.duration);
    case JOURNAL_CallStack:
        return with_stack(cut, keeps_open_call(cutter, subject), record->CallStack.stack);
    case JOURNAL_CallOpen:
    case JOURNAL_CallAbandoned:
        return keeps_open_call(cutter, subject);

    case JOURNAL_RowLayout:
    case JOURNAL_Rows:
        cut_rows_add(cutter->rows, cut, record);
        return FALSE;
    case JOURNAL_Nvtx:
    case JOURNAL_NvtxEnd:
        if (cut->out)
            cut_nvtx_add(cutter->nvtx, cut, record);
        return FALSE;
    case JOURNAL_WindowOpen:
    case JOURNAL_CallReturned:
    case JOURNAL_KIND_COUNT:
        break;
    }
    return FALSE;
}

static void copy(Cutter *cutter, JournalRecord *record)
{
    Cut *cut = &cutter->cut;
    if (record->kind < JOURNAL_KIND_COUNT && keeps(cutter, record))
        cut_write(cut, record);
    if (!cut->out)
        return;
    if (cut->position == cut->border) {
        cut_nvtx_pass_border(cutter->nvtx, cut);
        if (cutter->has_window)
            JOURNAL_ADD(cut->out, WindowOpen, cut->from);
    }
    journal_flush_if_large(cut->out);
}

static void read_all(Cutter *cutter, const CutRequest *request,
                     void (*take)(Cutter *cutter, JournalRecord *record))
{
    JournalReader reader;
    journal_reader_init(&reader, request->fd);
    Cursor unwritten = request->unwritten;
    JournalRecord record;
    for (cutter->cut.position = 0; journal_reader_next(&reader, request->size, &record) ||
                                   journal_record_take(&unwritten, &record);) {
        cutter->cut.position++;
        take(cutter, &record);
    }
    journal_reader_deinit(&reader);
}

void journal_cut(const CutRequest *request, Journal *out)
{
    Cutter cutter = {
        .cut = {request->from, request->goes_on, .threads = groups_init(sizeof(CutThread), NULL)},
        .parents = groups_init(sizeof(gint64), NULL),
        .open_calls = groups_init(sizeof(OpenCall), NULL),
        .latest = groups_init(sizeof(guint64), NULL),
        .texts =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL),
        .rows = cut_rows_new(),
        .nvtx = cut_nvtx_new(),
    };
    Cut *cut = &cutter.cut;
    read_all(&cutter, request, survey);
    settle_survey(&cutter);
    read_all(&cutter, request, copy);
    cut->out = out;
    read_all(&cutter, request, copy);
    cut_nvtx_finish(cutter.nvtx, cut);
    journal_flush(out);

    cut_rows_free(cutter.rows);
    g_hash_table_unref(cutter.texts);
    groups_clear(&cutter.latest);
    groups_clear(&cutter.open_calls);
    groups_clear(&cutter.parents);
    groups_clear(&cut->threads);
    key_set_clear(&cut->kept_processes);
    key_set_clear(&cut->used_stacks);
    key_set_clear(&cut->used_files);
}
