/*
 * Follows requests from the call that makes them to the one that completes them. The row of a
 * non-blocking receive waits until then, when its source, tag and size are known.
 */
#include "record/sources/apis/mpi/process.h"

enum {
    MOST_UNFINISHED_NOTES = 8,
};

typedef struct Request {
    /* Those of one handle make a ring, of which the table has the newest. Libraries give the same
     * handle to all requests that are complete at once. */
    struct Request *next;
    MpiPart part;
    gboolean is_persistent;
    gboolean is_active;
    gboolean sends;
    gboolean receives;
} Request;

/* `status` is NULL if nothing is known of how it ended. */
static void complete(MpiProcess *process, Request *request, const MpiTransfer *status)
{
    if (request->is_active && request->receives) {
        MpiPart *part = &request->part;
        MpiTransfer asked = part->transfer;
        if (status && status->peer != PEER_UNKNOWN && asked.peer != PEER_NONE)
            part->transfer = status->peer >= 0 ? *status : (MpiTransfer){PEER_NONE, asked.tag, 0};
        (request->is_persistent ? mpi_write_started : mpi_write_transfer)(process, part,
                                                                          OPERATION_RECEIVE);
        part->transfer = asked;
    }
    request->is_active = FALSE;
}

/* Where the newest request with that handle is kept. Libraries use few handles, over and over. */
static Request **slot_of(MpiProcess *process, guint64 handle)
{
    RecentHandle *recent = &process->recent_handles[handle * 0x9e3779b97f4a7c15 >> 58];
    Array *slots = process->requests;
    if (G_UNLIKELY(recent->handle != handle || !handle))
        *recent =
            (RecentHandle){handle, key_set_add(&process->request_handles, KEY_OF((gint64)handle))};
    guint32 number = recent->number;
    return number < slots->len ? &array_index(slots, Request *, number) : array_slot(slots, number);
}

static void drop_oldest(MpiProcess *process, Request **slot)
{
    Request *newest = *slot, *oldest = newest->next;
    complete(process, oldest, NULL);
    if (oldest == newest)
        *slot = NULL;
    newest->next = oldest->next;
    oldest->next = process->spare_requests;
    process->spare_requests = oldest;
}

/* Numbers `part`, and keeps a copy. */
static Request *add_request(MpiProcess *process, guint64 handle, MpiPart *part)
{
    Request **slot = slot_of(process, handle), *old = *slot;
    /* These have handles of their own, so the old one ended unseen: in a callback, say. Between
     * threads, its end may merely be still to come. */
    if (old && old == old->next && !process->world.any_thread_calls &&
        (old->is_persistent || (old->receives && old->part.transfer.peer != PEER_NONE)))
        drop_oldest(process, slot);

    Request *request = process->spare_requests ?: g_new0(Request, 1);
    process->spare_requests = request->next;
    part->request = ++process->request_count;
    /* Member by member, since a literal would first be cleared by a slow string instruction. */
    request->next = *slot ? (*slot)->next : request;
    request->part = *part;
    request->is_persistent = mpi_functions[part->call.function].form == FORM_PERSISTENT;
    request->is_active = !request->is_persistent;
    request->sends = request->receives = FALSE;
    if (*slot)
        (*slot)->next = request;
    return *slot = request;
}

static void add_receive(MpiProcess *process, const MpiPart *part, Request *request)
{
    if (request)
        request->receives = TRUE;
    else
        mpi_write_transfer(process, part, OPERATION_RECEIVE);
}

/* What a matched receive gets was settled by the probe. */
static void take_matched_message(MpiProcess *process, guint64 message, MpiPart *part)
{
    g_autofree MpiPart *probe = NULL;
    g_hash_table_steal_extended(process->matched_messages, GSIZE_TO_POINTER(message), NULL,
                                (gpointer *)&probe);
    part->communicator = probe ? probe->communicator : (CommunicatorId){0};
    part->transfer = probe ? probe->transfer : (MpiTransfer){PEER_UNKNOWN};
}

void mpi_add_call(MpiProcess *process, MpiPart *part, guint64 communicator, guint64 handle,
                  const MpiTransfer *second)
{
    const MpiFunction *function = &mpi_functions[part->call.function];
    MpiShape shape = function->shape;
    if (shape == SHAPE_MATCHED_RECEIVE)
        take_matched_message(process, communicator, part);
    else
        part->communicator = mpi_communicator(process, communicator);
    part->request = 0;
    Request *request = function->form >= FORM_IMMEDIATE ? add_request(process, handle, part) : NULL;

    if (SHAPE_IS_COLLECTIVE(shape)) {
        mpi_write_collective(process, part, (second ?: &part->transfer)->bytes);
    } else if (!SHAPE_IS_P2P(shape)) {
        mpi_write_plain(process, &part->call, 0);
    } else if (request && request->is_persistent) {
        request->sends = shape == SHAPE_SEND;
        request->receives = !request->sends;
        mpi_write_no_message(process, part);
    } else if (shape == SHAPE_RECEIVE || shape == SHAPE_MATCHED_RECEIVE) {
        add_receive(process, part, request);
    } else if (shape == SHAPE_PROBE || shape == SHAPE_MATCHING_PROBE) {
        mpi_write_no_message(process, part);
        if (shape == SHAPE_MATCHING_PROBE && !part->call.never_returned)
            g_hash_table_insert(process->matched_messages, GSIZE_TO_POINTER(handle),
                                g_memdup2(part, sizeof *part));
    } else {
        mpi_write_transfer(process, part, OPERATION_SEND);
        if (second) {
            part->transfer = *second;
            mpi_write_transfer(process, part, OPERATION_RECEIVE);
        }
    }
}

static void start(MpiProcess *process, const MpiCall *call, Request *request)
{
    complete(process, request, NULL);
    guint32 maker = request->part.call.function;
    request->part.call = *call;
    request->part.call.function = maker;
    request->is_active = TRUE;
    if (request->sends)
        mpi_write_started(process, &request->part, OPERATION_SEND);
}

void mpi_add_requests(MpiProcess *process, const MpiCall *call, const void *bytes, size_t size)
{
    Cursor requests = cursor_over(bytes, size);
    MpiShape shape = mpi_functions[call->function].shape;
    gboolean starts = shape == SHAPE_START_ONE || shape == SHAPE_START_ALL, has_row = FALSE;
    for (MpiRequest given; cursor_read(&requests, &given, sizeof given);) {
        Request **slot = slot_of(process, given.handle);
        if (!*slot)
            continue;
        Request *request = (*slot)->next;
        if (starts || request->is_active) {
            mpi_write_plain(process, call, request->part.request);
            has_row = TRUE;
        }
        if (starts) {
            start(process, call, request);
            continue;
        }
        complete(process, request, &given.status);
        if (!request->is_persistent || shape == SHAPE_FREE_REQUEST)
            drop_oldest(process, slot);
    }
    if (!has_row)
        mpi_write_plain(process, call, 0);
}

static void append_peer(GString *text, const char *what, gint32 peer, gint32 tag)
{
    if (peer == PEER_ANY)
        g_string_append_printf(text, "%s any rank", what);
    else
        g_string_append_printf(text, "%s rank %d", what, peer);
    if (tag >= 0)
        g_string_append_printf(text, " with tag %d", tag);
}

static void append_oldest_receive(MpiProcess *process, GString *text)
{
    const MpiPart *oldest = NULL;
    for (guint i = 0; i < process->requests->len; i++) {
        const Request *request = array_index(process->requests, Request *, i);
        if (request && request->receives && request->is_active &&
            request->part.transfer.peer >= PEER_ANY &&
            (!oldest || request->part.call.start < oldest->call.start))
            oldest = &request->part;
    }
    if (oldest)
        append_peer(text, "; its oldest open receive is from", oldest->transfer.peer,
                    oldest->transfer.tag);
}

/* In a job that hangs, this is what one wants to know. */
static void note_unfinished(MpiProcess *process, const MpiCall *call, const MpiEntryRecord *entry)
{
    MpiShape shape = mpi_functions[call->function].shape;
    if (call->function == MPI_CALL_Abort ||
        ++process->run->unfinished_calls > MOST_UNFINISHED_NOTES)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    if (process->world.abi != ABI_UNKNOWN)
        g_string_printf(text, "rank %d", process->world.rank);
    else
        g_string_printf(text, "process %u", global_id_pid(call->thread->global_tid));
    g_string_append_printf(text, " was still in %s at the end, after %.3f s", mpi_call_name(call),
                           (double)(call->end - call->start) / SECOND);
    if (SHAPE_IS_P2P(shape) && entry->peer >= PEER_ANY)
        append_peer(text, shape == SHAPE_SEND ? ", sending to" : ", receiving from", entry->peer,
                    entry->tag);
    if (SHAPE_TAKES_REQUESTS(shape))
        append_oldest_receive(process, text);
    recording_note(process->recording, SEVERITY_INFO, "%s", text->str);
}

void mpi_add_unfinished(MpiProcess *process, const MpiCall *call, const MpiEntryRecord *entry)
{
    note_unfinished(process, call, entry);
    MpiShape shape = mpi_functions[call->function].shape;
    MpiTransfer asked = {entry->peer, entry->tag};
    /* Of an exchange, the entry tells the receiving half. */
    gboolean exchanges = shape == SHAPE_EXCHANGE || shape == SHAPE_EXCHANGE_IN_PLACE;
    MpiPart part = {*call, .transfer = exchanges ? (MpiTransfer){PEER_UNKNOWN} : asked};
    mpi_add_call(process, &part, entry->communicator, 0, exchanges ? &asked : NULL);
}

void mpi_init_requests(MpiProcess *process)
{
    process->requests = array_new(sizeof(Request *));
    process->matched_messages = g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

void mpi_abandon_requests(MpiProcess *process)
{
    for (guint i = 0; i < process->requests->len; i++)
        for (Request **slot = &array_index(process->requests, Request *, i); *slot;)
            drop_oldest(process, slot);
    for (Request *request; (request = process->spare_requests); g_free(request))
        process->spare_requests = request->next;
    array_unref(process->requests);
    key_set_clear(&process->request_handles);
    g_hash_table_unref(process->matched_messages);
}
