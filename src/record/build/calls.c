/* OS calls, finished or not, and the profiler's own overhead. */
#include "base/containers/array.h"
#include "record/build/build.h"

enum {
    MAX_NAMES = 1 << 16,
};

typedef struct {
    char *text;
    gint64 string_id; /* 0 until it is used */
} Name;

typedef struct {
    gint64 id; /* first, as the key */
    JournalCall call;
    gint64 end; /* in the journal's time; G_MAXINT64 if its thread lives on */
} OpenCall;

typedef struct {
    Array *names;
    GTree *open_calls;
} Calls;

static void clear_name(gpointer name)
{
    g_free(((Name *)name)->text);
}

static int compare_ids(gconstpointer left, gconstpointer right, gpointer data G_GNUC_UNUSED)
{
    gint64 a = *(const gint64 *)left, b = *(const gint64 *)right;
    return (a > b) - (a < b);
}

static void *create(Build *build G_GNUC_UNUSED)
{
    Calls *calls = g_new0(Calls, 1);
    calls->names = array_new(sizeof(Name));
    array_set_clear_func(calls->names, clear_name);
    calls->open_calls = g_tree_new_full(compare_ids, NULL, g_free, NULL);
    return calls;
}

static void destroy(void *state)
{
    Calls *calls = state;
    array_unref(calls->names);
    g_tree_unref(calls->open_calls);
    g_free(calls);
}

static void add_name(Calls *calls, guint64 id, Cursor text)
{
    if (id >= MAX_NAMES)
        return;
    array_set_size(calls->names, MAX(calls->names->len, id + 1));
    Name *name = &array_index(calls->names, Name, id);
    g_free(name->text);
    *name = (Name){build_text(text)};
}

static void write_call(Calls *calls, Build *build, const JournalCall *call, gint64 end)
{
    Name *name = (guint64)call->name < calls->names->len
                     ? &array_index(calls->names, Name, call->name)
                     : NULL;
    if (!name || !name->text)
        return;
    if (!name->string_id)
        name->string_id = report_writer_string(build->writer, name->text);
    gint64 start = build_time(build, call->start);
    int class = call->unfinished ? EVENT_CLASS_OS_CALL_UNFINISHED : EVENT_CLASS_OS_CALL;
    REPORT_ADD(build->writer, OSRT_API, .start = value_int(start),
               .end = value_int(MAX(start, end)), .eventClass = value_int(class),
               .globalTid = value_int(build_global_tid(call->thread)),
               .nameId = value_int(name->string_id), .returnValue = value_int(call->result),
               .nestingLevel = value_int(call->nesting), .callchainId = value_int(call->stack));
}

static void open_call(Calls *calls, const JournalCallOpen *record)
{
    OpenCall *open = g_new0(OpenCall, 1);
    *open = (OpenCall){record->id,
                       {record->thread, record->start, .name = record->name,
                        .nesting = record->nesting, .unfinished = TRUE},
                       G_MAXINT64};
    g_tree_replace(calls->open_calls, open, open);
}

static void update_open_call(Calls *calls, const JournalRecord *record)
{
    /* The call's id is the first field of all of these. */
    OpenCall *open = g_tree_lookup(calls->open_calls, &record->CallReturned.id);
    if (!open)
        return;
    if (record->kind == JOURNAL_CallStack) {
        open->call.stack = record->CallStack.stack;
    } else if (record->kind == JOURNAL_CallAbandoned) {
        open->end = record->CallAbandoned.time;
        open->call.unfinished = !record->CallAbandoned.was_left;
        open->call.result = open->call.unfinished ? 0 : -1;
    } else {
        g_tree_remove(calls->open_calls, &record->CallReturned.id);
    }
}

static void add_overhead(Build *build, const JournalOverhead *span, Cursor reason)
{
    REPORT_ADD(build->writer, PROFILER_OVERHEAD, .start = value_int(build_time(build, span->start)),
               .end = value_int(build_span_end(build, span->start, span->duration)),
               .globalTid = value_int(build_global_tid(span->thread)),
               .nameId = value_int(build_string_id(build, reason)), .returnValue = value_int(0),
               .overheadType = value_int(0));
}

static void add(void *state, Build *build, JournalRecord *record)
{
    Calls *calls = state;
    if (record->kind == JOURNAL_Call)
        write_call(calls, build, &record->Call,
                   build_span_end(build, record->Call.start, record->Call.duration));
    else if (record->kind == JOURNAL_Name)
        add_name(calls, record->Name.id, record->tail);
    else if (record->kind == JOURNAL_CallOpen)
        open_call(calls, &record->CallOpen);
    else if (record->kind == JOURNAL_Overhead)
        add_overhead(build, &record->Overhead, record->tail);
    else
        update_open_call(calls, record);
}

static void finish(void *state, Build *build)
{
    Calls *calls = state;
    for (GTreeNode *node = g_tree_node_first(calls->open_calls); node;
         node = g_tree_node_next(node)) {
        const OpenCall *open = g_tree_node_value(node);
        gint64 end = build_time(build, open->end),
               thread_end = build_thread_end(build, open->call.thread);
        write_call(calls, build, &open->call, MIN(end, thread_end));
    }
}

const BuildPart calls_part = {
    KIND(Name) | KIND(Call) | KIND(CallOpen) | KIND(CallStack) | KIND(CallReturned) |
        KIND(CallAbandoned) | KIND(Overhead),
    create,
    add,
    finish,
    destroy,
};
