/* The heap probe's records. Each process has a ledger, which may outlive it until its stacks come.
 */
#include "wire/heap.h"

#include "base/containers/arrays.h"
#include "record/sources/apis/heap/ledger.h"
#include "record/sources/apis/thread_state.h"
#include "report/heap.h"

enum {
    /* With more waiting for their stacks, the program waits too. */
    MOST_UNSETTLED = 1 << 19,
    STACK_POLL_US = 500,
};

/* No address or size is as large, so no sum of two overflows. */
#define ADDRESS_LIMIT (1ULL << 57)

typedef struct {
    Ledger *ledger;
    guint32 pid;
    gint64 time;
    gint64 last_pass;
} EndedProcess;

typedef struct {
    Array *ended;
    guint living;                   /* processes with a ledger */
    gboolean has_passed_for_report; /* one of the two passes that settle all events so far */
    gboolean has_told_own_malloc;
} Run;

typedef struct {
    Ledger *ledger;
    gint64 last_pass;
} Process;

typedef struct {
    StackPromise *promise;
    guint32 id;
} SlotStack;

typedef struct {
    SlotStack *stacks; /* by slot */
} Thread;

static void start(void *run G_GNUC_UNUSED, ApiLaunch *launch)
{
    /* The user may preload an allocator. */
    g_string_append_printf(launch->first_preload, "%s/libweft-heap.so:", launch->folder);
}

static StackPromise *unwind(ApiContext *context, guint32 form, gint64 time, Cursor rest)
{
    CallSite site = {0};
    StackJob job;
    if (form == HEAP_STACK_COPIED) {
        cursor_read(&rest, &site, sizeof site);
        job = decoder_call_job(context->decoder, &site, rest, time);
    } else {
        site.sp = cursor_u64(&rest);
        job = decoder_call_job(context->decoder, &site, (Cursor){0}, time);
        job.walked = (const guint64 *)rest.at;
        job.walked_count = MIN(cursor_left(&rest) / sizeof *job.walked, MAX_WALKED_FRAMES);
    }
    job.source = STACK_SOURCE_HEAP;
    return unwinding_promise(context->recording->unwinding, &job);
}

static void take_stack(ApiContext *context, guint32 form, Cursor rest, HeapEvent *event)
{
    if (form >= HEAP_STACK_SLOTS) {
        event->promise = unwind(context, form, event->time, rest);
        stack_promise_take(&event->promise, &event->stack);
        return;
    }
    Thread *thread = context->thread;
    thread->stacks = thread->stacks ?: g_new0(SlotStack, HEAP_STACK_SLOTS);
    SlotStack *slot = &thread->stacks[form];
    if (cursor_left(&rest)) {
        g_clear_pointer(&slot->promise, g_atomic_rc_box_release);
        slot->promise = unwind(context, form, event->time, rest);
    }
    if (!stack_promise_take(&slot->promise, &slot->id))
        event->promise = g_atomic_rc_box_acquire(slot->promise);
    event->stack = slot->id;
}

static void tell_own_malloc(ApiContext *context)
{
    Run *run = context->run;
    if (!run->has_told_own_malloc)
        recording_note(context->recording, SEVERITY_WARNING,
                       "process %u has a malloc of its own linked in; unless that passes its calls "
                       "on, the heap profile has only the memory that it maps",
                       context->id.pid);
    run->has_told_own_malloc = TRUE;
}

/* An exec is noticed late, and the old program's heap was gone before the new one's began. */
static void begin_ledger(ApiContext *context, gint64 time)
{
    Run *run = context->run;
    run->living++;
    *(Process *)context->process = (Process){ledger_new(context->recording), G_MININT64};
    for (guint i = 0; run->ended && i < run->ended->len; i++) {
        EndedProcess *ended = &array_index(run->ended, EndedProcess, i);
        if (ended->pid == context->id.pid)
            ended->time = MIN(ended->time, time - 1);
    }
}

static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    HeapEvent event = {time, context->global_tid, .what = header->small};
    if (event.what == HEAP_RECORD_OWN_MALLOC) {
        tell_own_malloc(context);
        return TRUE;
    }
    if (event.what != HEAP_RECORD_EXIT) {
        event.address = cursor_u64(body) % ADDRESS_LIMIT;
        event.size = cursor_u64(body);
        event.interval = cursor_u64(body);
        gboolean is_mapping = event.what == HEAP_RECORD_MAP || event.what == HEAP_RECORD_MOVE_TO;
        if (body->failed || event.what < HEAP_RECORD_ALLOCATE || event.what > HEAP_RECORD_EXIT ||
            event.size >= ADDRESS_LIMIT || (is_mapping && (event.interval || !event.size)) ||
            (event.what == HEAP_RECORD_ALLOCATE &&
             (!event.address || event.interval > MAX_HEAP_INTERVAL)))
            return FALSE;
        if (event.what < HEAP_RECORD_RELEASE)
            take_stack(context, header->value, *body, &event);
    }
    Process *process = context->process;
    if (!process->ledger)
        begin_ledger(context, time);
    ledger_add(process->ledger, &event);
    return TRUE;
}

static void await_stacks(Recording *recording, Ledger *ledger, gint64 time)
{
    while (!ledger_settle(ledger, time)) {
        unwinding_end_pass(recording->unwinding);
        g_usleep(STACK_POLL_US);
    }
}

/* Those of the processes that ended before that pass. */
static void close_ledgers(Run *run, gint64 pass)
{
    for (guint i = run->ended ? run->ended->len : 0; i--;) {
        const EndedProcess *ended = &array_index(run->ended, EndedProcess, i);
        if (ended->last_pass >= pass || !ledger_settle(ended->ledger, G_MAXINT64))
            continue;
        ledger_end(ended->ledger, ended->time);
        ledger_free(ended->ledger);
        array_remove_unordered(run->ended, i);
    }
}

/*
 * Rings are marked one after another, so an event may come a pass before its cause in another
 * thread. All causes of those before the last pass are in.
 */
static void end_pass(ApiContext *context, gint64 time)
{
    Process *process = context->process;
    Run *run = context->run;
    gboolean is_reporting = context->recording->is_reporting && !context->recording->is_ending;
    run->has_passed_for_report = context->recording->is_reporting;
    for (guint i = 0; is_reporting && run->ended && i < run->ended->len; i++)
        await_stacks(context->recording, array_index(run->ended, EndedProcess, i).ledger,
                     G_MAXINT64);
    close_ledgers(run, time);
    if (!process->ledger)
        return;
    if (!ledger_settle(process->ledger, process->last_pass) &&
        (is_reporting || ledger_unsettled_count(process->ledger) > MOST_UNSETTLED))
        await_stacks(context->recording, process->ledger, process->last_pass);
    process->last_pass = time;
}

static gboolean holds_events(const void *data, const Recording *recording G_GNUC_UNUSED)
{
    const Run *run = data;
    return run->living && !run->has_passed_for_report;
}

static void end_thread(ApiContext *context, gint64 time G_GNUC_UNUSED)
{
    Thread *thread = context->thread;
    for (int slot = 0; thread->stacks && slot < HEAP_STACK_SLOTS; slot++)
        g_clear_pointer(&thread->stacks[slot].promise, g_atomic_rc_box_release);
    g_free(thread->stacks);
}

static void end_process(ApiContext *context, gint64 time)
{
    Run *run = context->run;
    const Process *process = context->process;
    if (!process->ledger)
        return;
    run->living--;
    run->ended = run->ended ?: array_new(sizeof(EndedProcess));
    EndedProcess ended = {process->ledger, context->id.pid,
                          MIN(time, tasks_end_time(context->recording->tasks, context->id, time)),
                          process->last_pass};
    array_add(run->ended, ended);
}

static void finish(void *data, Recording *recording)
{
    Run *run = data;
    if (!run->ended)
        return;
    foreach(const EndedProcess, ended, run->ended)
        await_stacks(recording, ended->ledger, G_MAXINT64);
    close_ledgers(run, G_MAXINT64);
    array_unref(run->ended);
}

const TracedApi heap_api = {
    .traces = (const char *const[]){"heap", NULL},
    .run_size = sizeof(Run),
    .process_size = sizeof(Process),
    .thread_size = sizeof(Thread),
    .start = start,
    .decode = decode,
    .holds_events = holds_events,
    .end_pass = end_pass,
    .end_thread = end_thread,
    .end_process = end_process,
    .finish = finish,
};
