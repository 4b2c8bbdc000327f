/* Reads each rank's sends, receives and collective calls, and numbers them within channels. */
#include "base/containers/arrays.h"
#include "base/containers/merge_sort.h"
#include "model/events/events.h"
#include "model/mpi/messages.h"
#include "model/mpi/ranks.h"

enum {
    REQUESTS_PER_PAGE = 16, /* weft's count up, so neighbours share a hash entry */
};

/* Whether `function` is MPI_ and one of `names`, with or without the _c of large counts. */
static gboolean is_one_of(const char *function, const char *const *names)
{
    if (!g_str_has_prefix(function, "MPI_"))
        return FALSE;
    size_t length = strlen(function + 4) - (g_str_has_suffix(function + 4, "_c") ? 2 : 0);
    g_autofree char *bare = g_strndup(function + 4, length);
    return g_strv_contains(names, bare);
}
#define IS_ONE_OF(function, ...) is_one_of(function, (const char *const[]){__VA_ARGS__, NULL})

P2pRole p2p_role(const char *function)
{
    if (IS_ONE_OF(function, "Send", "Bsend", "Ssend", "Rsend", "Isend", "Ibsend", "Issend",
                  "Irsend"))
        return P2P_SEND;
    if (IS_ONE_OF(function, "Recv", "Irecv", "Mrecv", "Imrecv"))
        return P2P_RECEIVE;
    if (IS_ONE_OF(function, "Sendrecv", "Sendrecv_replace", "Isendrecv", "Isendrecv_replace"))
        return P2P_EXCHANGE;
    if (IS_ONE_OF(function, "Send_init", "Bsend_init", "Ssend_init", "Rsend_init"))
        return P2P_SEND_INIT;
    return IS_ONE_OF(function, "Recv_init") ? P2P_RECEIVE_INIT : P2P_NO_MESSAGE;
}

static CollectiveFlow flow_of(const char *function)
{
    if (IS_ONE_OF(function, "Barrier", "Allreduce", "Allgather", "Alltoall", "Reduce_scatter_block",
                  "Ibarrier", "Iallreduce", "Iallgather", "Ialltoall", "Ireduce_scatter_block"))
        return FLOW_FROM_ALL;
    if (IS_ONE_OF(function, "Bcast", "Scatter", "Ibcast", "Iscatter"))
        return FLOW_FROM_ROOT;
    return IS_ONE_OF(function, "Reduce", "Gather", "Ireduce", "Igather") ? FLOW_TO_ROOT
                                                                         : FLOW_UNKNOWN;
}

typedef struct {
    const char *name;
    P2pRole role;
    CollectiveFlow flow;
    gboolean is_barrier;
    gboolean is_immediate;
    gboolean is_start;
} Function;

/* An operation that a later call completes. */
typedef struct {
    guint32 request; /* numbers its process and handle */
    guint32 operation;
    gint64 start;
} Pending;

typedef struct {
    Report *report;
    Operations *result;
    Array *functions; /* by the numbers of their names in the current scan */
    KeySet channel_keys;
    KeySet request_pages;
    Array *pending;

    /* Of the last row, as the next is most often in the same place. */
    gint64 place[3];
    const RankProcess *process; /* NULL if the place is not known */
    Membership member;
} Reading;

/* All these tables are scanned in this order. */
enum {
    REQUEST,
    UID,
    HANDLE,
    PEER,
    SIZE,
    TAG
};
enum {
    RECEIVED_SIZE = TAG
};

static EventScan *scan_calls(Reading *reading, const char *table, const char *columns)
{
    array_set_size(reading->functions, 0);
    return event_scan_new(reading->report, timed_table(table), ALL_TIME,
                          WITH_THREAD | WITH_FUNCTION | WITH_REPEATS, columns);
}

static const Function *function_of(Reading *reading, const TimedEvent *call)
{
    Function *function = array_slot(reading->functions, call->name_number);
    if (!function->name) {
        const char *name = call->name;
        *function = (Function){
            .name = name,
            .role = p2p_role(name),
            .flow = flow_of(name),
            .is_barrier = IS_ONE_OF(name, "Barrier", "Ibarrier"),
            .is_immediate = g_str_has_prefix(name, "MPI_I") || strstr(name, "_init"),
            .is_start = g_str_has_prefix(name, "MPI_Start"),
        };
    }
    return function;
}

static gboolean find_place(Reading *reading, const TimedEvent *call)
{
    gint64 place[] = {call->thread, call->columns[UID].integer, call->columns[HANDLE].integer};
    if (reading->process && !memcmp(place, reading->place, sizeof place))
        return TRUE;
    memcpy(reading->place, place, sizeof place);
    reading->process = rank_process(reading->report, call->thread);
    if (reading->process && !rank_membership(reading->report, reading->process, &call->columns[UID],
                                             &call->columns[HANDLE], &reading->member))
        reading->process = NULL;
    return reading->process != NULL;
}

static guint32 channel_of(Reading *reading, OperationKind kind, const TimedEvent *call)
{
    const Membership *member = &reading->member;
    Channel channel = {member->communicator, reading->process->job, -1, -1, -1};
    if (kind != OPERATION_COLLECTIVE) {
        /* Both groups of an intercommunicator count their ranks from 0. */
        const gint32 second_group = 1 << 30;
        gint32 own = member->local_rank, peer = (gint32)(call->columns[PEER].integer & G_MAXINT32);
        if (member->joins_groups)
            *(member->in_second_group ? &own : &peer) |= second_group;
        channel.from = kind == OPERATION_SEND ? own : peer;
        channel.to = kind == OPERATION_SEND ? peer : own;
        channel.tag = (gint32)call->columns[TAG].integer;
    }
    guint32 number =
        key_set_add(&reading->channel_keys, KEY_OF(channel.communicator, channel.job, channel.from,
                                                   channel.to, channel.tag));
    if (number == reading->result->channels->len)
        array_add(reading->result->channels, channel);
    return number;
}

static RankCall call_of(const TimedEvent *call)
{
    return (RankCall){call->thread, call->start, call->is_unfinished ? NEVER_ENDED : call->end};
}

/* A number for a row's process and request. KEY_ABSENT if it is new and may not be added. */
static guint32 request_of(Reading *reading, const TimedEvent *call, gboolean may_add)
{
    guint64 handle = call->columns[REQUEST].integer;
    const gint64 key[] = {global_id_process(call->thread), (gint64)(handle / REQUESTS_PER_PAGE)};
    guint32 page = key_set_find(&reading->request_pages, key, G_N_ELEMENTS(key));
    if (page == KEY_ABSENT && may_add)
        page = key_set_insert(&reading->request_pages, key, G_N_ELEMENTS(key));
    return page == KEY_ABSENT ? page : page * REQUESTS_PER_PAGE + handle % REQUESTS_PER_PAGE;
}

/* Until they are numbered, `sequence` says how many operations one stands for. */
static Operation *add(Reading *reading, OperationKind kind, const Function *function,
                      const TimedEvent *call)
{
    Array *operations = reading->result->operations;
    Operation operation = {
        .posted = call_of(call),
        .completed = call_of(call),
        .sequence = 1,
        .bytes = call->columns[SIZE].integer,
        .name = function->name,
        .channel = channel_of(reading, kind, call),
        .kind = kind,
    };
    if (function->is_immediate) {
        operation.completed.start = operation.completed.end = NEVER_ENDED;
        Pending pending = {request_of(reading, call, TRUE), operations->len, call->start};
        if (!scan_is_null(&call->columns[REQUEST]))
            array_add(reading->pending, pending);
    }
    array_add(operations, operation);
    return &array_index(operations, Operation, operations->len - 1);
}

static void add_transfer(Reading *reading, OperationKind kind, const TimedEvent *call)
{
    if (!scan_is_null(&call->columns[PEER]) && call->columns[PEER].integer >= 0 &&
        call->columns[TAG].integer >= 0 && find_place(reading, call))
        add(reading, kind, function_of(reading, call), call);
}

static void read_transfers(Reading *reading, const char *table, gboolean are_starts)
{
    g_autoptr(EventScan) scan =
        scan_calls(reading, table, "requestHandle, commUid, commHandle, remoteRank, size, tag");
    TimedEvent exchange; /* the sending row of one whose receiving row may follow */
    ScanValue columns[TAG + 1];
    gboolean in_exchange = FALSE;
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        P2pRole role = function_of(reading, call)->role;
        gboolean is_second = in_exchange && call->repeats;
        if (in_exchange)
            add_transfer(reading, OPERATION_RECEIVE, is_second ? call : &exchange);
        in_exchange = role == P2P_EXCHANGE && !is_second;
        if (in_exchange) {
            exchange = *call;
            exchange.columns = memcpy(columns, call->columns, sizeof columns);
        }
        if (in_exchange || role == (are_starts ? P2P_SEND_INIT : P2P_SEND))
            add_transfer(reading, OPERATION_SEND, call);
        else if (role == (are_starts ? P2P_RECEIVE_INIT : P2P_RECEIVE))
            add_transfer(reading, OPERATION_RECEIVE, call);
    }
    if (in_exchange)
        add_transfer(reading, OPERATION_RECEIVE, &exchange);
}

static void read_collectives(Reading *reading)
{
    g_autoptr(EventScan) scan =
        scan_calls(reading, "MPI_COLLECTIVES_EVENTS",
                   "requestHandle, commUid, commHandle, rootRank, size, recvSize");
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        if (!find_place(reading, call))
            continue;
        const Function *function = function_of(reading, call);
        Operation *operation = add(reading, OPERATION_COLLECTIVE, function, call);
        if (reading->member.joins_groups)
            continue;
        operation->is_root = !scan_is_null(&call->columns[PEER]) &&
                             call->columns[PEER].integer == reading->member.local_rank;
        /* With nothing to move, a library may return at once. */
        if (function->is_barrier || call->columns[SIZE].integer > 0 ||
            call->columns[RECEIVED_SIZE].integer > 0)
            operation->flow = function->flow;
    }
}

/* These are no calls, and have no name: they only count towards the sequence of a channel. */
static void read_unrecorded(Reading *reading)
{
    enum {
        KIND = REQUEST,
        COUNT = SIZE,
        TIME = TAG + 1,
        THREAD,
    };
    g_autoptr(Scan) scan =
        scan_new(reading->report, "WEFT_MPI_UNRECORDED",
                 "kind, commUid, commUid, remoteRank, count, tag, timestamp, globalTid");
    for (const ScanValue *row; (row = scan_next(scan));) {
        TimedEvent call = {row[TIME].integer, .columns = row, row[THREAD].integer};
        if ((guint64)row[KIND].integer <= OPERATION_COLLECTIVE && row[COUNT].integer > 0 &&
            find_place(reading, &call))
            add(reading, row[KIND].integer, &(Function){0}, &call)->sequence = row[COUNT].integer;
    }
}

static inline int compare_pending(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const Pending *a = left, *b = right;
    return COMPARE(a->request, b->request) ?: COMPARE(a->start, b->start);
}

/* A handle may be used again, and tested in vain: the last call on it before its next use counts.
 */
static void read_completions(Reading *reading)
{
    merge_sort(reading->pending->data, reading->pending->len, sizeof(Pending), compare_pending,
               NULL);
    guint32 request_count = reading->request_pages.count * REQUESTS_PER_PAGE;
    const Pending *pending = (const Pending *)reading->pending->data;
    /* Where each request's run begins. */
    bulk_autofree guint32 *bounds = bulk_new0(guint32, request_count + 1);
    for (guint i = 0; i < reading->pending->len; i++)
        bounds[pending[i].request + 1]++;
    for (guint32 i = 0; i < request_count; i++)
        bounds[i + 1] += bounds[i];

    g_autoptr(EventScan) scan = scan_calls(reading, "MPI_START_WAIT_EVENTS", "requestHandle");
    for (const TimedEvent *call; (call = event_scan_next(scan));) {
        guint32 request = request_of(reading, call, FALSE);
        if (request == KEY_ABSENT || function_of(reading, call)->is_start)
            continue;
        guint32 low = bounds[request], high = bounds[request + 1];
        while (low < high) {
            guint32 middle = low + (high - low) / 2;
            if (pending[middle].start <= call->start)
                low = middle + 1;
            else
                high = middle;
        }
        /* MPI_Isendrecv posts two operations at once. */
        for (guint32 i = low; i > bounds[request] && low - i < 2; i--) {
            Operation *operation =
                &array_index(reading->result->operations, Operation, pending[i - 1].operation);
            if (pending[i - 1].start == pending[low - 1].start &&
                (operation->completed.start == NEVER_ENDED ||
                 operation->completed.start < call->start))
                operation->completed = call_of(call);
        }
    }
}

/* Within a channel, a side is one process's sends, or receives, or collectives. */
static inline int compare_sides(const Operation *a, const Operation *b)
{
    return COMPARE(a->kind, b->kind)
               ?: COMPARE(global_id_process(a->posted.global_tid),
                          global_id_process(b->posted.global_tid));
}

static inline int compare_postings(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    const Operation *a = left, *b = right;
    return compare_sides(a, b) ?: COMPARE(a->posted.start, b->posted.start);
}

static inline int compare_sequences(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return COMPARE(((const Operation *)left)->sequence, ((const Operation *)right)->sequence);
}

/* Numbers one channel's operations, and moves the recorded ones to `kept`. Returns how many. */
static guint number_channel(Operation *all, guint count, Operation *kept)
{
    merge_sort(all, count, sizeof *all, compare_postings, NULL);
    guint recorded = 0;
    Operation last = {0};
    for (guint i = 0; i < count; i++) {
        Operation operation = all[i];
        gint64 first = i && compare_sides(&last, &operation) == 0 ? last.sequence : 0;
        last = operation;
        last.sequence = saturating_add(first, operation.sequence);
        operation.sequence = first;
        if (operation.name)
            kept[recorded++] = operation;
    }
    merge_sort(kept, recorded, sizeof *kept, compare_sequences, NULL);
    return recorded;
}

/* Each step goes through the operations in order, so that they may lie on disk. */
static void number(Operations *result)
{
    guint channel_count = result->channels->len, count = result->operations->len;
    bulk_autofree guint *ends = bulk_new0(guint, channel_count + 1);
    foreach(const Operation, operation, result->operations) ends[operation->channel + 1]++;
    for (guint i = 0; i < channel_count; i++)
        ends[i + 1] += ends[i];
    Array *by_channel = array_sized_new(sizeof(Operation), count);
    Operation *all = count ? array_extend(by_channel, count) : NULL;
    foreach(const Operation, operation, result->operations) all[ends[operation->channel]++] =
        *operation;
    array_unref(result->operations);

    guint recorded = 0;
    for (guint i = 0, first = 0; i < channel_count; first = ends[i++])
        recorded += number_channel(all + first, ends[i] - first, all + recorded);
    result->operations = array_set_size(by_channel, recorded);
}

Operations *operations_read(Report *report)
{
    Operations *result = g_new0(Operations, 1);
    result->channels = array_new(sizeof(Channel));
    result->operations = array_new(sizeof(Operation));
    g_autoptr(Array) functions = array_new(sizeof(Function));
    g_autoptr(Array) pending = array_new(sizeof(Pending));
    Reading reading = {report, result, .functions = functions, .pending = pending};

    read_transfers(&reading, "MPI_P2P_EVENTS", FALSE);
    read_transfers(&reading, "WEFT_MPI_STARTS", TRUE);
    read_collectives(&reading);
    read_unrecorded(&reading);
    read_completions(&reading);
    key_set_clear(&reading.channel_keys);
    key_set_clear(&reading.request_pages);
    number(result);
    return result;
}

void operations_free(Operations *operations)
{
    if (!operations)
        return;
    array_unref(operations->channels);
    array_unref(operations->operations);
    g_free(operations);
}
