/*
 * -t mpi. One thread may complete another's request or use its communicator, so where several may
 * call MPI, events are held back for a pass and taken in the order in which they ended.
 */
#include <stdlib.h>

#include "base/containers/sorting.h"
#include "record/sources/apis/mpi/process.h"
#include "record/sources/apis/thread_state.h"

enum {
    MOST_MEMBERS = 1 << 26,
};

#define NO_STRETCH ((Stretch){G_MAXINT64, G_MININT64})

const MpiFunction mpi_functions[MPI_CALL_COUNT] = {MPI_FUNCTIONS};

static gboolean is_started_by_open_mpi(const ApiLaunch *launch)
{
    g_autofree char *path = g_find_program_in_path(launch->options->command[0]);
    g_autofree char *target = path ? realpath(path, NULL) : NULL;
    g_autofree char *name = g_path_get_basename(target ?: "");
    return g_environ_getenv(launch->environment, "OMPI_COMM_WORLD_SIZE") ||
           g_str_equal(name, "orterun") || g_str_has_prefix(name, "prte") ||
           (target && strstr(target, "openmpi"));
}

static void start(void *run G_GNUC_UNUSED, ApiLaunch *launch)
{
    g_autofree char *given = g_ascii_strdown(launch->options->mpi_implementation ?: "auto", -1);
    gboolean is_mpich = g_str_equal(given, "mpich");
    gboolean is_named = is_mpich || g_str_equal(given, "mpich3") || g_str_equal(given, "openmpi");
    if (is_named)
        api_set_variable(launch, MPI_ABI_VARIABLE, *given == 'm' ? "mpich" : "openmpi");
    else if (!g_str_equal(given, "auto"))
        recording_note(launch->recording, SEVERITY_WARNING,
                       "--mpi-impl takes auto, openmpi, mpich or mpich3; %s is taken as auto",
                       given);
    /* The main probe looks for the library's functions behind itself, so it comes last. */
    if (is_named ? is_mpich : !is_started_by_open_mpi(launch))
        api_preload_probe(launch, "mpi-large", "its MPI probe");
    api_preload_probe(launch, "mpi", "its MPI probe");
}

static G_GNUC_NO_INLINE void begin_thread(ApiContext *context)
{
    MpiProcess *process = context->process;
    if (!process->run) {
        *process = (MpiProcess){
            .recording = context->recording,
            .rows = context->rows,
            .run = context->run,
            .threads = g_ptr_array_new(),
            .open = NO_STRETCH,
            .last_recorded_start = G_MININT64,
        };
        mpi_init_communicators(process);
        mpi_init_requests(process);
        process->run->was_called = TRUE;
    }
    MpiThread *thread = *(MpiThread **)context->thread = g_new0(MpiThread, 1);
    thread->global_tid = context->global_tid;
    g_ptr_array_add(process->threads, thread);
}

/* The process owns it, as its events may be held beyond its end. */
static MpiThread *thread_of(ApiContext *context)
{
    if (G_UNLIKELY(!*(MpiThread **)context->thread))
        begin_thread(context);
    return *(MpiThread **)context->thread;
}

/* `part` has the call. */
G_ALWAYS_INLINE static inline gboolean take_call(MpiProcess *process, MpiPart *part, Cursor body)
{
    guint64 communicator = cursor_u64(&body), handle = cursor_u64(&body);
    if (body.failed)
        return FALSE;
    MpiTransfer second;
    if (!cursor_read(&body, &part->transfer, sizeof part->transfer))
        part->transfer.peer = PEER_UNKNOWN;
    gboolean has_second = cursor_left(&body) && cursor_read(&body, &second, sizeof second);
    mpi_add_call(process, part, communicator, handle, has_second ? &second : NULL);
    return TRUE;
}

static gboolean take_members(MpiThread *thread, Cursor body)
{
    if (!thread->members)
        thread->members = array_new(sizeof(gint32));
    array_append(thread->members, body.at, cursor_left(&body) / sizeof(gint32));
    return thread->members->len <= MOST_MEMBERS;
}

static void note_missing(MpiProcess *process, const MpiCall *call)
{
    if (!process->run->was_missed[call->function])
        recording_note(process->recording, SEVERITY_WARNING,
                       "the program called %s, which weft wraps but its MPI library lacks, and got "
                       "an error%s",
                       mpi_call_name(call),
                       mpi_functions[call->function].has_large_counts
                           ? ". --mpi-impl openmpi or mpich3 hides the functions that end in _c"
                           : "");
    process->run->was_missed[call->function] = TRUE;
}

static gboolean take(MpiProcess *process, MpiRecordKind kind, const MpiCall *call, Cursor body)
{
    if (kind != MPI_RECORD_FOUND_NOTHING && G_UNLIKELY(call->thread->polls_in_a_row))
        mpi_end_polling(process, call->thread);
    MpiCommunicatorRecord communicator;
    switch (kind) {
    case MPI_RECORD_CALL:
        return take_call(process, &(MpiPart){*call}, body);
    case MPI_RECORD_REQUESTS:
        mpi_add_requests(process, call, body.at, cursor_left(&body));
        return TRUE;
    case MPI_RECORD_FOUND_NOTHING:
        mpi_write_empty_poll(process, call);
        return TRUE;
    case MPI_RECORD_TIMES:
        mpi_write_plain(process, call, 0);
        return TRUE;
    case MPI_RECORD_MISSING:
        note_missing(process, call);
        return TRUE;
    case MPI_RECORD_ENTRY:
        mpi_add_unfinished(process, call, &call->thread->entry);
        return TRUE;
    case MPI_RECORD_MEMBERS:
        return take_members(call->thread, body);
    case MPI_RECORD_COMMUNICATOR:
        return API_READ_BODY(&body, &communicator) &&
               mpi_add_communicator(process, call, &communicator);
    default:
        return FALSE;
    }
}

typedef struct {
    MpiCall call;
    MpiRecordKind kind;
    guint32 size;
    guint8 *large_body; /* if it does not fit below */
    guint8 body[sizeof(MpiCallRecord) - sizeof(SpanRecord)];
} Held;

static int compare_ends(gconstpointer left, gconstpointer right)
{
    const Held *a = left, *b = right;
    return COMPARE(a->call.end, b->call.end);
}

static void release(MpiProcess *process, gint64 until)
{
    if (!process->backlog)
        return;
    sort_array(process->backlog, compare_ends);
    guint count = 0;
    for (; count < process->backlog->len; count++) {
        const Held *held = &array_index(process->backlog, Held, count);
        if (held->call.end > until)
            break;
        take(process, held->kind, &held->call,
             cursor_over(held->large_body ?: held->body, held->size));
        g_free(held->large_body);
    }
    array_remove(process->backlog, 0, count);
}

static void hold(MpiProcess *process, MpiRecordKind kind, const MpiCall *call, Cursor body)
{
    Held held = {*call, kind, cursor_left(&body)};
    if (held.size > sizeof held.body)
        held.large_body = g_memdup2(body.at, held.size);
    else if (held.size)
        cursor_read(&body, held.body, held.size);
    if (!process->backlog)
        process->backlog = array_new(sizeof held);
    array_add(process->backlog, held);
}

static gboolean takes_at_once(const MpiProcess *process)
{
    return process->has_world && !process->world.any_thread_calls;
}

static gboolean take_or_hold(MpiProcess *process, MpiRecordKind kind, const MpiCall *call,
                             Cursor body)
{
    if (takes_at_once(process))
        return take(process, kind, call, body);
    hold(process, kind, call, body);
    return TRUE;
}

static gboolean take_world(MpiProcess *process, gint64 time, Cursor *body)
{
    MpiWorldRecord world = {0};
    if (!API_READ_BODY(body, &world) || (world.abi != ABI_UNKNOWN && world.size < 1))
        return FALSE;
    process->world = world;
    process->has_world = TRUE;
    if (world.abi == ABI_UNKNOWN)
        process->run->had_unknown_abi = TRUE;
    else
        mpi_add_world(process, time);
    if (!world.any_thread_calls)
        release(process, G_MAXINT64);
    return TRUE;
}

/* The same as `decode`, for as long as the records that follow are recent calls. */
static void take_following(ApiContext *context, MpiThread *thread)
{
    MpiProcess *process = context->process;
    RecentClock clock = clock_recent(&context->recording->clock);
    const Stretch *stretch = window_at(&context->recording->window, thread->last_start);
    process->open = stretch ? *stretch : NO_STRETCH;
    MpiPart part = {{thread}};
    Cursor records = *context->decoder->following;
    const guint8 *taken = records.at;
    for (; cursor_left(&records) >= sizeof(SpanRecord); taken = records.at) {
        SpanRecord span = {api_take_header(&records)};
        span.end = cursor_u64(&records);
        __builtin_prefetch(records.at + PREFETCH_BYTES);
        Cursor body = cursor_split(&records, span.header.words * 8UL - sizeof span);
        gint64 start, end;
        if (body.failed || span.header.kind != RECORD_API + API_MPI ||
            span.header.value >= MPI_CALL_COUNT ||
            !recent_clock_convert(&clock, span.header.time, &start) ||
            !recent_clock_convert(&clock, span.end, &end))
            break;
        part.call.start = start;
        part.call.end = MAX(start, end);
        part.call.function = span.header.value;
        if (span.header.small == MPI_RECORD_REQUESTS) {
            mpi_add_requests(process, &part.call, body.at, cursor_left(&body));
        } else if (span.header.small != MPI_RECORD_CALL || !take_call(process, &part, body)) {
            break;
        }
        thread->last_start = start;
    }
    context->decoder->following->at = taken;
    process->open = NO_STRETCH;
}

static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    MpiThread *thread = thread_of(context);
    MpiRecordKind kind = header->small;
    MpiCall call = {thread, time, time, header->value};
    if (kind == MPI_RECORD_MEMBERS) {
        Cursor members = cursor_split(body, (guint64)header->value * sizeof(gint32));
        return !members.failed && take_or_hold(context->process, kind, &call, members);
    }
    if (call.function >= MPI_CALL_COUNT || kind < MPI_RECORD_ENTRY ||
        kind > MPI_RECORD_COMMUNICATOR)
        return FALSE;
    if (kind == MPI_RECORD_ENTRY) {
        if (time > thread->last_start)
            thread->entered = call;
        return API_READ_BODY(body, &thread->entry);
    }
    if (kind == MPI_RECORD_WORLD)
        return take_world(context->process, time, body);
    thread->last_start = time;
    if (kind != MPI_RECORD_COMMUNICATOR &&
        (!api_convert_end(context, cursor_u64(body), time, &call.end) || body->failed))
        return FALSE;
    if (!take_or_hold(context->process, kind, &call, *body))
        return FALSE;
    if (takes_at_once(context->process) && !thread->polls_in_a_row)
        take_following(context, thread);
    return TRUE;
}

/* Whatever came before an event that ended by the last pass has been decoded in this one. */
static void end_pass(ApiContext *context, gint64 time)
{
    MpiProcess *process = context->process;
    release(process, process->last_pass);
    process->last_pass = time;
}

static void end_thread(ApiContext *context, gint64 time)
{
    MpiCall call = thread_of(context)->entered;
    call.end = MAX(time, call.start);
    call.never_returned = TRUE;
    if (call.thread)
        take_or_hold(context->process, MPI_RECORD_ENTRY, &call, (Cursor){0});
}

static void end_process(ApiContext *context, gint64 time G_GNUC_UNUSED)
{
    MpiProcess *process = context->process;
    if (!process->run)
        return;
    release(process, G_MAXINT64);
    mpi_abandon_requests(process);
    for (guint i = 0; i < process->threads->len; i++) {
        g_autofree MpiThread *thread = process->threads->pdata[i];
        mpi_end_polling(process, thread);
        process->run->had_no_world |= !process->has_world && thread->last_start;
        g_clear_pointer(&thread->members, array_unref);
    }
    mpi_free_communicators(process);
    g_ptr_array_unref(process->threads);
    g_clear_pointer(&process->backlog, array_unref);
    g_clear_pointer(&process->unrecorded, array_unref);
    key_set_clear(&process->unrecorded_keys);
}

static void finish(void *state, Recording *recording)
{
    const MpiRun *run = state;
    if (!run->was_called)
        recording_note(recording, SEVERITY_WARNING,
                       "no MPI calls were seen. An MPI that is linked statically, or named in "
                       "LD_PRELOAD, cannot be traced");
    if (run->had_unknown_abi)
        recording_note(recording, SEVERITY_WARNING,
                       "the MPI library is not known to be of Open MPI's or MPICH's kind, so its "
                       "calls have only times. If it is, say which with --mpi-impl");
    if (run->had_no_world)
        recording_note(recording, SEVERITY_WARNING,
                       "a process used MPI without MPI_Init, as with sessions, so its calls have "
                       "only times");
    if (run->had_unknown_communicator)
        recording_note(recording, SEVERITY_INFO,
                       "some MPI communicators reach outside MPI_COMM_WORLD or were made unseen; "
                       "their messages cannot be paired");
    if (run->folded_polls)
        recording_note(recording, SEVERITY_INFO,
                       "%" G_GUINT64_FORMAT " MPI tests and probes that found nothing in tight "
                       "loops have no rows of their own; WEFT_MPI_POLLS has the loops",
                       run->folded_polls);
}

static char *status(const char *probes_folder, gboolean *works)
{
    return api_probe_status(probes_folder, "mpi",
                            "Open MPI, MPICH and their kin, from C and Fortran", "its MPI probe",
                            works);
}

const TracedApi mpi_api = {
    .traces = (const char *const[]){"mpi", NULL},
    .run_size = sizeof(MpiRun),
    .process_size = sizeof(MpiProcess),
    .thread_size = sizeof(MpiThread *),
    .start = start,
    .decode = decode,
    .end_pass = end_pass,
    .end_thread = end_thread,
    .end_process = end_process,
    .finish = finish,
    .title = "MPI",
    .status = status,
};
