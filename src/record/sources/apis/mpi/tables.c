/*
 * Writes the rows of the MPI tables. A call that the window cuts has false times, so its row does
 * not say what it pairs with, and it is counted with the calls that lie outside.
 */
#include "record/sources/apis/mpi/process.h"

enum {
    /* A loop that only polls would make millions of rows a second. */
    POLLS_WITH_ROWS = 1000,
    LONGEST_GAP_IN_POLLING = 2000,
    LONGEST_FOLD = 100 * MILLISECOND,
    MOST_UNRECORDED_CHANNELS = 1 << 16,
};

typedef enum {
    OUTSIDE,
    CUT,
    WHOLE,
} Coverage;

/* `ret` gets the columns that every table of calls begins with. */
G_ALWAYS_INLINE static inline Coverage place(MpiProcess *process, const MpiCall *call,
                                             RowOf_MPI_OTHER_EVENTS *ret)
{
    const Stretch *stretch = &process->open;
    if (G_UNLIKELY(call->start < stretch->open || call->end > stretch->close) &&
        !(stretch = window_stretch_during(&process->recording->window, call->start, call->end)))
        return OUTSIDE;
    Rows *rows = process->rows;
    MpiThread *thread = call->thread;
    if (G_UNLIKELY(!thread->has_rank_row) && process->world.abi != ABI_UNKNOWN) {
        thread->has_rank_row = TRUE;
        ROWS_ADD(rows, MPI_RANKS, row_int(thread->global_tid), row_int(process->world.rank));
    }
    RowValue *name = &process->run->names[call->function];
    if (G_UNLIKELY(name->type == ROW_NULL))
        *name = rows_string(rows, mpi_call_name(call));
    *ret = (RowOf_MPI_OTHER_EVENTS){
        .start = row_time(MAX(call->start, stretch->open)),
        .end = call->never_returned ? (RowValue){0} : row_time(MIN(call->end, stretch->close)),
        .globalTid = row_int(thread->global_tid),
        .textId = *name,
    };
    gboolean ends_inside = call->never_returned || call->end <= stretch->close;
    return call->start >= stretch->open && ends_inside ? WHOLE : CUT;
}
#define CALL_VALUES(row) (row).start, (row).end, (row).globalTid, (row).textId

typedef struct {
    gint64 count;
    gint64 last_start;
    gint64 global_tid;
} Unrecorded;

static void write_unrecorded(MpiProcess *process, const gint64 *key, const Unrecorded *unrecorded)
{
    gboolean has_peer = key[1] != OPERATION_COLLECTIVE;
    ROWS_ADD(process->rows, WEFT_MPI_UNRECORDED, .timestamp = row_time(unrecorded->last_start),
             .globalTid = row_int(unrecorded->global_tid), .commUid = row_int(key[0]),
             .kind = row_int(key[1]), .remoteRank = row_int_if(has_peer, key[2]),
             .tag = row_int_if(has_peer, key[3]), .count = row_int(unrecorded->count));
}

static void flush_unrecorded(MpiProcess *process)
{
    for (guint32 i = 0; i < process->unrecorded->len; i++)
        write_unrecorded(process, key_set_key(&process->unrecorded_keys, i),
                         &array_index(process->unrecorded, Unrecorded, i));
    key_set_clear(&process->unrecorded_keys);
    g_clear_pointer(&process->unrecorded, array_unref);
}

/* Messages are paired by counting, so those without a row must be counted too. */
static void count_unrecorded(MpiProcess *process, const MpiPart *part, OperationKind kind)
{
    gint64 start = part->call.start;
    gboolean has_peer = kind != OPERATION_COLLECTIVE;
    if (!part->communicator.uid ||
        (has_peer && (part->transfer.peer < 0 || part->transfer.tag < 0)))
        return;
    const gint64 key[] = {part->communicator.uid, kind, has_peer ? part->transfer.peer : 0,
                          has_peer ? part->transfer.tag : 0};
    gint64 thread = part->call.thread->global_tid;
    /* A receive is written when it completes, which may be after later ones. */
    if (start < process->last_recorded_start) {
        write_unrecorded(process, key, &(Unrecorded){1, start, thread});
        return;
    }
    if (!process->unrecorded)
        process->unrecorded = array_new(sizeof(Unrecorded));
    Unrecorded *sum = array_slot(process->unrecorded,
                                 key_set_add(&process->unrecorded_keys, key, G_N_ELEMENTS(key)));
    *sum = (Unrecorded){sum->count + 1, sum->count ? MAX(sum->last_start, start) : start, thread};
    if (process->unrecorded->len == MOST_UNRECORDED_CHANNELS)
        flush_unrecorded(process);
}

static inline void keep_count(MpiProcess *process, const MpiPart *part, OperationKind kind,
                              Coverage coverage)
{
    if (G_UNLIKELY(coverage != WHOLE)) {
        count_unrecorded(process, part, kind);
        return;
    }
    process->last_recorded_start = MAX(process->last_recorded_start, part->call.start);
    if (G_UNLIKELY(process->unrecorded))
        flush_unrecorded(process);
}

#define COMMUNICATOR_VALUES(part, coverage) \
    row_int_if((part)->communicator.handle != 0, (gint64)(part)->communicator.handle), \
        row_int_if((part)->communicator.uid && (coverage) == WHOLE, (part)->communicator.uid)

static Coverage write_p2p(MpiProcess *process, TableId table, const MpiPart *part)
{
    RowOf_MPI_OTHER_EVENTS call;
    Coverage coverage = place(process, &part->call, &call);
    const MpiTransfer *transfer = &part->transfer;
    gboolean is_known = transfer->peer != PEER_UNKNOWN;
    if (coverage != OUTSIDE)
        rows_add_inline(
            process->rows, table,
            &(RowOf_MPI_P2P_EVENTS){
                CALL_VALUES(call),
                COMMUNICATOR_VALUES(part, coverage),
                .tag = row_int_if(is_known, transfer->tag),
                .remoteRank = row_int_if(is_known, transfer->peer),
                .size = row_int_if(is_known && !part->call.never_returned, transfer->bytes),
                .requestHandle = row_int_if(part->request != 0, part->request),
            },
            sizeof(RowOf_MPI_P2P_EVENTS) / sizeof(RowValue));
    return coverage;
}
_Static_assert((int)PEER_ANY == REMOTE_ANY && (int)PEER_NONE == REMOTE_NONE, "");

static G_GNUC_NO_INLINE void write_any_transfer(MpiProcess *process, const MpiPart *part,
                                                OperationKind kind)
{
    keep_count(process, part, kind, write_p2p(process, TABLE_MPI_P2P_EVENTS, part));
}

/* Nearly all lie inside the window and have every value, so their types are known here. */
void mpi_write_transfer(MpiProcess *process, const MpiPart *part, OperationKind kind)
{
    const MpiCall *call = &part->call;
    const RowValue *name = &process->run->names[call->function];
    if (G_UNLIKELY(call->start < process->open.open || call->end > process->open.close ||
                   call->never_returned || name->type == ROW_NULL || !call->thread->has_rank_row ||
                   !part->communicator.uid || part->transfer.peer == PEER_UNKNOWN ||
                   process->unrecorded)) {
        write_any_transfer(process, part, kind);
        return;
    }
    process->last_recorded_start = MAX(process->last_recorded_start, call->start);
    ROWS_ADD(process->rows, MPI_P2P_EVENTS, row_time(call->start), row_time(call->end),
             row_int(call->thread->global_tid), {ROW_STRING, {name->number}},
             row_int((gint64)part->communicator.handle), row_int(part->communicator.uid),
             .tag = row_int(part->transfer.tag), .remoteRank = row_int(part->transfer.peer),
             .size = row_int(part->transfer.bytes),
             .requestHandle = row_int_if(part->request != 0, part->request));
}

void mpi_write_no_message(MpiProcess *process, const MpiPart *part)
{
    write_p2p(process, TABLE_MPI_P2P_EVENTS, part);
}

void mpi_write_started(MpiProcess *process, const MpiPart *part, OperationKind kind)
{
    keep_count(process, part, kind, write_p2p(process, TABLE_WEFT_MPI_STARTS, part));
}

/* Solvers make the same reduction in every step, and then only the times need writing. */
static inline gboolean repeat_collective(MpiProcess *process, const MpiPart *part, gint64 received,
                                         Coverage coverage)
{
    const MpiCall *call = &part->call;
    CollectiveRow *last = &process->run->last_collective;
    if (coverage != WHOLE || call->never_returned || part->request) {
        last->global_tid = 0;
        return FALSE;
    }
    if (last->global_tid == call->thread->global_tid && last->function == call->function &&
        last->uid == part->communicator.uid && last->sent == part->transfer.bytes &&
        last->handle == part->communicator.handle && last->received == received &&
        last->root == part->transfer.peer)
        return rows_repeat(process->rows, TABLE_MPI_COLLECTIVES_EVENTS, call->start, call->end);
    *last = (CollectiveRow){
        call->thread->global_tid,  part->communicator.uid, part->transfer.bytes, received,
        part->communicator.handle, call->function,         part->transfer.peer};
    return FALSE;
}

void mpi_write_collective(MpiProcess *process, const MpiPart *part, gint64 received)
{
    RowOf_MPI_OTHER_EVENTS call;
    Coverage coverage = place(process, &part->call, &call);
    gboolean has_sizes =
        !part->call.never_returned && mpi_functions[part->call.function].shape != SHAPE_BARRIER;
    if (coverage != OUTSIDE && !repeat_collective(process, part, received, coverage))
        ROWS_ADD(process->rows, MPI_COLLECTIVES_EVENTS, CALL_VALUES(call),
                 COMMUNICATOR_VALUES(part, coverage),
                 .rootRank = row_int_if(part->transfer.peer >= 0, part->transfer.peer),
                 .size = row_int_if(has_sizes, part->transfer.bytes),
                 .recvSize = row_int_if(has_sizes, received),
                 .requestHandle = row_int_if(part->request != 0, part->request));
    keep_count(process, part, OPERATION_COLLECTIVE, coverage);
}

void mpi_write_plain(MpiProcess *process, const MpiCall *call, gint64 request)
{
    Rows *rows = process->rows;
    MpiShape shape = mpi_functions[call->function].shape;
    RowOf_MPI_OTHER_EVENTS row;
    Coverage coverage = place(process, call, &row);
    if (coverage == OUTSIDE)
        return;
    if (SHAPE_IS_COLLECTIVE(shape))
        process->run->last_collective.global_tid = 0;
    if (SHAPE_IS_P2P(shape))
        ROWS_ADD(rows, MPI_P2P_EVENTS, CALL_VALUES(row));
    else if (SHAPE_IS_COLLECTIVE(shape))
        ROWS_ADD(rows, MPI_COLLECTIVES_EVENTS, CALL_VALUES(row));
    else if (SHAPE_TAKES_REQUESTS(shape) && shape != SHAPE_FREE_REQUEST)
        ROWS_ADD(rows, MPI_START_WAIT_EVENTS, CALL_VALUES(row),
                 .requestHandle = row_int_if(request && coverage == WHOLE, request));
    else
        ROWS_ADD(rows, MPI_OTHER_EVENTS, CALL_VALUES(row));
}

static void write_folded(MpiProcess *process, MpiThread *thread)
{
    RowOf_MPI_OTHER_EVENTS row;
    if (thread->folded_count == 1) {
        mpi_write_plain(process, &thread->folded, 0);
    } else if (thread->folded_count && place(process, &thread->folded, &row) != OUTSIDE) {
        ROWS_ADD(process->rows, WEFT_MPI_POLLS, CALL_VALUES(row),
                 .calls = row_int((gint64)thread->folded_count));
        process->run->folded_polls += thread->folded_count;
    }
    thread->folded_count = 0;
}

void mpi_write_empty_poll(MpiProcess *process, const MpiCall *call)
{
    MpiThread *thread = call->thread;
    gboolean follows_closely = call->start - thread->last_poll_end <= LONGEST_GAP_IN_POLLING;
    thread->last_poll_end = call->end;
    if (++thread->polls_in_a_row <= POLLS_WITH_ROWS) {
        mpi_write_plain(process, call, 0);
        return;
    }
    if (!follows_closely || call->end - thread->folded.start > LONGEST_FOLD)
        write_folded(process, thread);
    if (!thread->folded_count++)
        thread->folded = *call;
    thread->folded.end = call->end;
}

void mpi_end_polling(MpiProcess *process, MpiThread *thread)
{
    write_folded(process, thread);
    thread->polls_in_a_row = 0;
}
