/* Calls on files and sockets, and the waits that a thread ended through one, or by a signal. */
#include "record/sources/apis/file_names.h"
#include "record/sources/apis/thread_state.h"
#include "wire/io_calls.h"
#include "wire/io_records.h"

/* The quick calls that begin within one such period share a row. */
#define SUM_PERIOD (50 * MILLISECOND)
#define SLOW_CALL_NS 50000

typedef struct {
    gint64 last_file_id;
    RowValue name_ids[OS_CALL_COUNT];
} IoRun;

typedef struct {
    gint64 global_tid, file, start, end;
    guint64 time_in_calls, call_count, bytes;
    guint32 system_tid, function;
} Calls;

typedef struct {
    FileNames names;
    Groups sums; /* Calls; it has no records until it is needed */
    gint64 last_written;
} IoProcess;

typedef struct {
    char *folder;
    Array *previews; /* FileCallsRecord: the tallies that were counted while the thread held them */
} IoThread;

#define FUNCTION_NAME(name, ...) #name,
static const char *const function_names[] = {OS_CALLS(FUNCTION_NAME, FUNCTION_NAME)};

static void start(void *run G_GNUC_UNUSED, ApiLaunch *launch G_GNUC_UNUSED)
{
}

static FileAccessType access_type(OsCall function)
{
    switch (io_shapes[function].action) {
    case IO_OPEN:
    case IO_ACCEPT:
    case IO_CONNECT:
        return FILE_ACCESS_OPEN;
    case IO_CLOSE:
        return FILE_ACCESS_CLOSE;
    case IO_READ:
    case IO_COPY:
        return FILE_ACCESS_READ;
    case IO_WRITE:
    case IO_FLUSH:
        return FILE_ACCESS_WRITE;
    default:
        return FILE_ACCESS_METADATA;
    }
}

static void write_calls(const ApiContext *context, const Calls *calls)
{
    RowValue *name = &((IoRun *)context->run)->name_ids[calls->function];
    if (name->type == ROW_NULL)
        *name = rows_string(context->rows, function_names[calls->function]);
    gboolean are_several = calls->call_count > 1;
    ROWS_ADD(context->rows, OSRT_FILE_ACCESS_EVENTS, .fileAccessId = row_int(calls->file),
             .threadId = row_int(calls->system_tid), .startedAt = row_time(calls->start),
             .endedAt = row_time(calls->end), .eventType = row_int(access_type(calls->function)),
             .apiCallId = *name, .bytesProcessed = row_int((gint64)calls->bytes),
             .globalTid = row_int(calls->global_tid),
             .callCount = row_int_if(are_several, (gint64)calls->call_count),
             .timeInCalls = row_int_if(are_several, (gint64)calls->time_in_calls));
}

static void write_sums(const ApiContext *context)
{
    Groups *sums = &((IoProcess *)context->process)->sums;
    if (!sums->records)
        return;
    foreach(const Calls, calls, sums->records) write_calls(context, calls);
    groups_clear(sums);
    *sums = (Groups){0};
}

/* A thread has room for only so many tallies, and with more files sends one for every call. */
static void add_to_sum(ApiContext *context, const Calls *calls, gint64 stretch)
{
    Groups *sums = &((IoProcess *)context->process)->sums;
    if (!sums->records)
        *sums = groups_init(sizeof(Calls), NULL);
    Calls *sum = groups_get(sums, KEY_OF(calls->global_tid, calls->file, calls->function,
                                         calls->start / SUM_PERIOD, stretch));
    if (!sum->call_count) {
        *sum = *calls;
        return;
    }
    sum->start = MIN(sum->start, calls->start);
    sum->end = MAX(sum->end, calls->end);
    sum->time_in_calls += calls->time_in_calls;
    sum->call_count += calls->call_count;
    sum->bytes += calls->bytes;
}

static gint64 use_file(ApiContext *context, guint64 name, gint64 time)
{
    return file_names_use(&((IoProcess *)context->process)->names, name, time,
                          context->recording->segment, &((IoRun *)context->run)->last_file_id);
}

/* Takes off what has been counted already. FALSE if that is all of it. */
static gboolean subtract_preview(ApiContext *context, FileCallsRecord *record)
{
    IoThread *thread = context->thread;
    gboolean is_preview = context->decoder->is_previewing;
    if (!thread->previews && is_preview)
        thread->previews = array_new(sizeof *record);
    FileCallsRecord counted = {0};
    for (guint i = 0; thread->previews && i < thread->previews->len; i++) {
        const FileCallsRecord *each = &array_index(thread->previews, FileCallsRecord, i);
        if (each->header.time == record->header.time && each->name == record->name &&
            each->header.value == record->header.value) {
            counted = *each;
            array_remove_unordered(thread->previews, i);
            break;
        }
    }
    if (is_preview)
        array_add(thread->previews, *record);
    if (record->call_count <= counted.call_count)
        return FALSE;
    record->call_count -= counted.call_count;
    record->bytes -= MIN(counted.bytes, record->bytes);
    record->time_in_calls -= MIN(counted.time_in_calls, record->time_in_calls);
    return TRUE;
}

static gboolean on_calls(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    FileCallsRecord record;
    Calls calls = {context->global_tid, .start = time, .function = header->value};
    gint64 busy_until = 0;
    if (!API_READ_BODY(body, &record) || calls.function >= OS_CALL_COUNT || !record.call_count)
        return FALSE;
    record.header = *header;
    if (!subtract_preview(context, &record))
        return TRUE;
    if (!api_convert_end(context, record.end, time, &calls.end) ||
        !api_convert_end(context, header->time + record.time_in_calls, time, &busy_until))
        return FALSE;
    const Window *window = &context->recording->window;
    const Stretch *stretch = window_stretch_during(window, calls.start, calls.end);
    if (!api_clip(context, &calls.start, &calls.end))
        return TRUE;
    calls.file = use_file(context, record.name, calls.start);
    calls.time_in_calls = MIN(busy_until - time, calls.end - calls.start);
    calls.call_count = record.call_count;
    calls.bytes = record.bytes;
    calls.system_tid = api_system_id(context).tid;
    if (io_shapes[calls.function].action == IO_CLOSE)
        file_names_close(&((IoProcess *)context->process)->names, record.name, calls.end);
    if (calls.call_count == 1 && calls.time_in_calls >= SLOW_CALL_NS)
        write_calls(context, &calls);
    else
        add_to_sum(context, &calls, window_stretch_number(window, stretch));
    return TRUE;
}

static gboolean on_name(ApiContext *context, const RecordHeader *header, Cursor *body)
{
    IoThread *thread = context->thread;
    guint64 name = cursor_u64(body);
    Cursor bytes = cursor_split(body, header->value);
    if (body->failed)
        return FALSE;
    char *text = header->small == IO_RECORD_SOCKET
                     ? socket_text(bytes)
                     : g_strndup((const char *)bytes.at, cursor_left(&bytes));
    if (header->small == IO_RECORD_FOLDER) {
        g_free(thread->folder);
        thread->folder = text;
        return TRUE;
    }
    gboolean knows_folder = thread->folder && g_path_is_absolute(thread->folder);
    if (header->small == IO_RECORD_PATH && (knows_folder || g_path_is_absolute(text))) {
        g_autofree char *as_given = text;
        text = g_canonicalize_filename(as_given, knows_folder ? thread->folder : "/");
    }
    file_names_set_text(&((IoProcess *)context->process)->names, name, text);
    return TRUE;
}

/* Zeros if it is not known. */
static TaskId find_peer(ApiContext *context, PeerId peer, gint64 time)
{
    SystemId id = {peer >> 32, (guint32)peer};
    if (id.tid & PEER_TID_IS_INNER)
        id.tid = api_outer_tid(context, id.pid, id.tid & ~PEER_TID_IS_INNER);
    return id.pid && id.tid ? tasks_id(context->recording->tasks, id, time) : (TaskId){0};
}

/* The cause of a wait for a pipe is the function that used its other end. */
static void add_wake(ApiContext *context, const PeerWaitRecord *record, guint32 kind, TaskId waker,
                     gint64 time)
{
    StackJob job = decoder_call_job(
        context->decoder, &(CallSite){.ip = record->peer_return_address}, (Cursor){0}, time);
    job.space = tasks_space(context->recording->tasks, waker.pid, time);
    job.source = STACK_SOURCE_OTHER;
    job.leaf_only = TRUE;
    unwinding_add_row(context->recording->unwinding, &job,
                      ROW_OF(WEFT_WAKES, row_time(time), row_int(global_tid(waker.pid, waker.tid)),
                             row_int(kind), row_int((gint64)record->object), row_stack()));
}

static gboolean on_wait(ApiContext *context, const RecordHeader *header, gint64 start, Cursor *body)
{
    PeerWaitRecord record;
    guint32 kind = header->value & 0xff, outcome = header->value >> 8;
    gint64 end = 0, woken = 0;
    if (!API_READ_BODY(body, &record) || kind >= SYNC_KIND_COUNT || outcome >= OUTCOME_COUNT ||
        !api_convert_end(context, record.end, start, &end))
        return FALSE;
    /* The recorder makes such a record for a call that is still going on. */
    end = record.end == header->time ? clock_now(&context->recording->clock) : end;
    if (!api_clip(context, &start, &end))
        return TRUE;
    gboolean has_waker = outcome_has_waker(outcome);
    gboolean has_time = has_waker && api_convert_end(context, record.woken_at, start, &woken);
    TaskId peer = find_peer(context, record.peer, has_time ? woken : end);
    RowValue peer_tid = row_int_if(peer.pid != 0, global_tid(peer.pid, peer.tid));

    RowOf_WEFT_WAITS row = {
        row_time(start),
        row_int(context->global_tid),
        row_int(kind),
        row_int((gint64)record.object),
        row_stack(),
        .holderTid = has_waker ? (RowValue){0} : peer_tid,
        .outcome = row_int_if(outcome != OUTCOME_UNKNOWN, outcome),
        .wakerTid = has_waker ? peer_tid : (RowValue){0},
        .wokenAfter = row_int_if(has_time, woken - start),
        .fileAccessId =
            record.name ? row_int(use_file(context, record.name, start)) : (RowValue){0},
    };
    if (record.return_address)
        api_add_row_at_address(context, start, record.return_address, TABLE_WEFT_WAITS, &row);
    else
        api_add_row_at(context, start, (Cursor){0}, STACK_SOURCE_OTHER, TABLE_WEFT_WAITS, &row);
    if ((kind == SYNC_PIPE_READ || kind == SYNC_PIPE_WRITE) && outcome == OUTCOME_WOKEN &&
        peer.pid && record.peer_return_address)
        add_wake(context, &record, kind, peer, has_time ? woken : start);
    return TRUE;
}

static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    if (header->small == IO_RECORD_WAIT)
        return on_wait(context, header, time, body);
    if (header->small == IO_RECORD_CALLS)
        return on_calls(context, header, time, body);
    return header->small >= IO_RECORD_PATH && header->small <= IO_RECORD_SOCKET &&
           on_name(context, header, body);
}

static void end_pass(ApiContext *context, gint64 time)
{
    IoProcess *process = context->process;
    if (time - process->last_written < 4 * SUM_PERIOD && !context->recording->is_reporting)
        return;
    process->last_written = time;
    write_sums(context);
    file_names_write(&process->names, context, time);
}

static void end_thread(ApiContext *context, gint64 time G_GNUC_UNUSED)
{
    IoThread *thread = context->thread;
    g_free(thread->folder);
    g_clear_pointer(&thread->previews, array_unref);
}

static void end_process(ApiContext *context, gint64 time G_GNUC_UNUSED)
{
    write_sums(context);
    file_names_finish(&((IoProcess *)context->process)->names, context);
}

const TracedApi io_api = {
    .traces = (const char *const[]){"osrt", NULL},
    .run_size = sizeof(IoRun),
    .process_size = sizeof(IoProcess),
    .thread_size = sizeof(IoThread),
    .start = start,
    .decode = decode,
    .end_pass = end_pass,
    .end_thread = end_thread,
    .end_process = end_process,
};
