#include "record/sources/apis/openmp_thread.h"

#include "record/sources/apis/thread_state.h"

/* OMPT's numbers. */
enum {
    TASK_INITIAL = 1,
    TASK_IMPLICIT = 2,
    TASK_EXPLICIT = 4,
    STATUS_YIELD = 2,
    STATUS_SWITCH = 7,
    SYNC_IMPLICIT_BARRIER = 2,
    SYNC_LAST_OF_2020 = 7,
    WORK_LOOP = 1,
    WORK_TASKLOOP = 7,
    WORK_SCOPE = 8,
    WORK_WORKSHARE = 5,
    DISPATCH_ITERATION = 1,
    DISPATCH_SECTION = 2,
};

enum {
    MOST_WORDS = 3,
    MAX_DEPTH = 1 << 18,
    MAX_SILENT_TASKS = 64,
    /* A lock that another thread releases stays in the list. */
    MAX_HELD = 4096,
};

struct OpenScope {
    OpenmpSpan span;        /* of a task or a wait, the part since it was last resumed */
    guint outer_task_depth; /* these two are for a task */
    guint64 team_size;
};

#define REGION_OF(scope) (scope)->span.details[0]
#define TASK_OF(scope) (scope)->span.details[1]

static OpenScope *task_at(const OpenmpThread *thread, guint task_depth)
{
    static OpenScope none;
    return task_depth ? &thread->scopes[task_depth - 1] : &none;
}

static OpenScope *running_task(const OpenmpThread *thread)
{
    return task_at(thread, thread->task_depth);
}

static OpenScope *innermost(const OpenmpThread *thread, TableId table)
{
    OpenScope *scope = thread->depth ? &thread->scopes[thread->depth - 1] : NULL;
    return scope && scope->span.table == table ? scope : NULL;
}

/* Inline, so that the span is built in its place. */
G_ALWAYS_INLINE static inline gboolean push(OpenmpThread *thread, OpenmpSpan span)
{
    if (G_UNLIKELY(thread->depth == thread->room)) {
        if (thread->depth == MAX_DEPTH)
            return FALSE;
        thread->room = MAX(2 * thread->room, 16);
        thread->scopes = g_renew(OpenScope, thread->scopes, thread->room);
    }
    OpenmpSpan *place = &thread->scopes[thread->depth++].span;
    place->table = span.table;
    place->kind = span.kind;
    place->start = span.start;
    place->correlation = span.correlation;
    for (size_t i = 0; i < G_N_ELEMENTS(span.details); i++)
        place->details[i] = span.details[i];
    return TRUE;
}

G_ALWAYS_INLINE static inline OpenmpSpan span_in_task(const OpenmpThread *thread, TableId table,
                                                      guint kind, gint64 time)
{
    const OpenScope *task = running_task(thread);
    return (OpenmpSpan){table, kind, time, .details = {REGION_OF(task), TASK_OF(task), kind}};
}

/* While a thread runs another task, neither the one beneath nor its wait goes on. */
static void begin_task(ApiContext *context, guint kind, gint64 region, gint64 task, gint64 time)
{
    OpenmpThread *thread = context->thread;
    const OpenScope *wait = innermost(thread, OPENMP_TABLE(SYNC_REGION_WAIT));
    if (wait)
        openmp_write(context, &wait->span, time);
    if (kind == TASK_EXPLICIT && thread->task_depth)
        openmp_write(context, &running_task(thread)->span, time);
    if (!push(thread, (OpenmpSpan){OPENMP_TABLE(TASK), kind, time, task, {region, task, kind}}))
        return;
    thread->scopes[thread->depth - 1].outer_task_depth = thread->task_depth;
    thread->task_depth = thread->depth;
}

static void end_task(ApiContext *context, const OpenScope *task, gint64 time)
{
    OpenmpThread *thread = context->thread;
    thread->task_depth = task->outer_task_depth;
    OpenScope *wait = innermost(thread, OPENMP_TABLE(SYNC_REGION_WAIT));
    if (wait)
        wait->span.start = time;
    if (task->span.kind == TASK_EXPLICIT && thread->task_depth)
        running_task(thread)->span.start = time;
    if (task->span.kind != TASK_EXPLICIT && REGION_OF(task))
        openmp_region_left(context, REGION_OF(task), task->team_size);
}

/* `may_be_late` if the region may have ended long before this was reported. */
static void close_to(ApiContext *context, guint depth, gint64 time, gboolean may_be_late)
{
    OpenmpThread *thread = context->thread;
    while (thread->depth > depth) {
        const OpenScope *scope = &thread->scopes[--thread->depth];
        if (scope->span.table == OPENMP_TABLE(PARALLEL))
            openmp_region_ended(context, REGION_OF(scope), time);
        if (may_be_late && thread->task_depth)
            openmp_write_within(context, REGION_OF(running_task(thread)), &scope->span, time);
        else
            openmp_write(context, &scope->span, time);
        if (scope->span.table == OPENMP_TABLE(TASK))
            end_task(context, scope, time);
    }
}

/* Within the running task, with whatever was left open inside. An end with no beginning is none. */
G_ALWAYS_INLINE static inline void close_scope(ApiContext *context, TableId table, gint64 time,
                                               gboolean may_be_late)
{
    OpenmpThread *thread = context->thread;
    const OpenScope *scope = innermost(thread, table);
    if (G_LIKELY(scope && !may_be_late) && table != OPENMP_TABLE(PARALLEL)) {
        thread->depth--;
        openmp_write(context, &scope->span, time);
        return;
    }
    for (guint depth = thread->depth; depth > thread->task_depth; depth--) {
        if (thread->scopes[depth - 1].span.table == table) {
            close_to(context, depth - 1, time, may_be_late);
            return;
        }
    }
}

/* GCC's code reports no end for `single`, but none can hold a barrier or another workshare. */
static inline void close_unreported_work(ApiContext *context, gint64 time)
{
    OpenmpThread *thread = context->thread;
    const OpenScope *work = innermost(thread, OPENMP_TABLE(WORKSHARE));
    if (work && work->span.kind != WORK_TASKLOOP)
        close_to(context, thread->depth - 1, time, FALSE);
}

static void end_implicit_task(ApiContext *context, gint64 time)
{
    OpenmpThread *thread = context->thread;
    guint depth = thread->task_depth;
    while (task_at(thread, depth)->span.kind == TASK_EXPLICIT)
        depth = task_at(thread, depth)->outer_task_depth;
    if (depth)
        close_to(context, depth - 1, time, TRUE);
}

/* Ends the tasks above `id` that the thread left without a word. */
static void go_back_to(ApiContext *context, gint64 id, gint64 time)
{
    OpenmpThread *thread = context->thread;
    guint depth = thread->task_depth, above = 0;
    for (guint looks = MAX_SILENT_TASKS; TASK_OF(task_at(thread, depth)) != id; looks--) {
        if (!looks || task_at(thread, depth)->span.kind != TASK_EXPLICIT)
            return;
        above = depth;
        depth = task_at(thread, depth)->outer_task_depth;
    }
    if (above && depth)
        close_to(context, above - 1, time, FALSE);
}

static void switch_task(ApiContext *context, guint status, gint64 prior, gint64 next, gint64 time)
{
    OpenmpThread *thread = context->thread;
    /* A task may be over and yet not be this thread's: it was cancelled, or ended on another. */
    gboolean is_over = status != STATUS_YIELD && status != STATUS_SWITCH;
    gint64 running = TASK_OF(running_task(thread));
    if (next && prior != running && next != running)
        go_back_to(context, is_over ? next : prior, time);
    const OpenScope *task = running_task(thread);
    gint64 region = REGION_OF(task);
    OpenmpSpan event = {OPENMP_TABLE(TASK_SCHEDULE), 0, time, 0, {region, prior, status, next}};
    openmp_write(context, &event, time);
    if (!next || next == TASK_OF(task))
        return;
    gboolean goes_back = next == TASK_OF(task_at(thread, task->outer_task_depth));
    if (task->span.kind == TASK_EXPLICIT && (goes_back || is_over))
        close_to(context, thread->task_depth - 1, time, FALSE);
    if (!goes_back)
        begin_task(context, TASK_EXPLICIT, region, next, time);
}

static void note_acquired(ApiContext *context, gint64 lock, gint64 time, gboolean is_first_time)
{
    OpenmpThread *thread = context->thread;
    OpenmpSpan *wait = &thread->acquiring;
    if (!wait->kind || wait->details[1] != lock)
        return;
    openmp_write(context, wait, time);
    if (!thread->held)
        thread->held = array_new(sizeof(OpenmpSpan));
    OpenmpSpan hold = {OPENMP_TABLE(CRITICAL_SECTION), wait->kind, time, 0, {wait->kind, lock}};
    if (is_first_time && thread->held->len < MAX_HELD)
        array_add(thread->held, hold);
    wait->kind = 0;
}

static void note_released(ApiContext *context, gint64 lock, gint64 time)
{
    Array *held = ((OpenmpThread *)context->thread)->held;
    for (guint i = held ? held->len : 0; i--;) {
        const OpenmpSpan *hold = &array_index(held, OpenmpSpan, i);
        if (hold->details[1] == lock) {
            openmp_write(context, hold, time);
            array_remove_unordered(held, i);
            return;
        }
    }
}

/* Later versions of OMPT split kinds that the report's schema has as one. */
static guint sync_kind(guint reported)
{
    return reported > SYNC_LAST_OF_2020 ? SYNC_IMPLICIT_BARRIER : reported;
}

static guint work_kind(guint reported)
{
    return reported > WORK_SCOPE ? WORK_LOOP : reported == WORK_SCOPE ? WORK_WORKSHARE : reported;
}

static void begin_work(ApiContext *context, guint kind, gint64 count, gint64 time)
{
    if (kind != WORK_TASKLOOP)
        close_unreported_work(context, time);
    OpenmpSpan span = span_in_task(context->thread, OPENMP_TABLE(WORKSHARE), kind, time);
    span.details[3] = count;
    push(context->thread, span);
}

/* As the report has a thread's, region's or task's number. */
static gint64 own_id(const ApiContext *context, guint64 reported)
{
    return reported ? (gint64)(reported + ((OpenmpProcess *)context->process)->id_offset) : 0;
}

static gboolean on_scope_event(ApiContext *context, OpenmpEvent event, guint32 value, gint64 time,
                               const gint64 *words)
{
    OpenmpThread *thread = context->thread;
    switch (event) {
    case OPENMP_THREAD_BEGIN:
        thread->id = own_id(context, words[0]);
        push(thread, (OpenmpSpan){OPENMP_TABLE(THREAD), value, time, 0, {thread->id, value}});
        break;
    case OPENMP_THREAD_END:
        close_to(context, 0, time, TRUE);
        break;
    case OPENMP_PARALLEL_BEGIN:
        push(thread,
             (OpenmpSpan){OPENMP_TABLE(PARALLEL), 0, time, openmp_site(context, words[1], time),
                          .details = {own_id(context, words[0]), TASK_OF(running_task(thread))}});
        break;
    case OPENMP_PARALLEL_END:
        close_scope(context, OPENMP_TABLE(PARALLEL), time, FALSE);
        break;
    case OPENMP_IMPLICIT_BEGIN:
        begin_task(context, value ? TASK_INITIAL : TASK_IMPLICIT, own_id(context, words[0]),
                   own_id(context, words[1]), time);
        thread->scopes[thread->depth - 1].team_size = words[2];
        break;
    case OPENMP_IMPLICIT_END:
        end_implicit_task(context, time);
        break;
    case OPENMP_SYNC_BEGIN:
        if (sync_kind(value) <= OPENMP_LAST_BARRIER)
            close_unreported_work(context, time);
        push(thread, span_in_task(thread, OPENMP_TABLE(SYNC_REGION), sync_kind(value), time));
        break;
    case OPENMP_SYNC_END:
        close_scope(context, OPENMP_TABLE(SYNC_REGION), time, value != 0);
        break;
    case OPENMP_WAIT_BEGIN:
        push(thread, span_in_task(thread, OPENMP_TABLE(SYNC_REGION_WAIT), sync_kind(value), time));
        break;
    case OPENMP_WAIT_END:
        close_scope(context, OPENMP_TABLE(SYNC_REGION_WAIT), time, value != 0);
        break;
    case OPENMP_WORK_BEGIN:
        begin_work(context, work_kind(value), words[0], time);
        break;
    case OPENMP_WORK_END:
        close_scope(context, OPENMP_TABLE(WORKSHARE), time, FALSE);
        break;
    case OPENMP_MASTER_BEGIN:
        push(thread, span_in_task(thread, OPENMP_TABLE(MASTER), 0, time));
        break;
    case OPENMP_MASTER_END:
        close_scope(context, OPENMP_TABLE(MASTER), time, FALSE);
        break;
    case OPENMP_REDUCTION_BEGIN:
        push(thread, span_in_task(thread, OPENMP_TABLE(REDUCTION), 0, time));
        break;
    case OPENMP_REDUCTION_END:
        close_scope(context, OPENMP_TABLE(REDUCTION), time, FALSE);
        break;
    default:
        return FALSE;
    }
    return TRUE;
}

static void write_instant(ApiContext *context, OpenmpSpan span)
{
    openmp_write(context, &span, span.start);
}

static gboolean on_event(ApiContext *context, OpenmpEvent event, guint32 value, gint64 time,
                         const gint64 *words)
{
    OpenmpThread *thread = context->thread;
#define AT_ONCE(table, ...) \
    write_instant(context, (OpenmpSpan){OPENMP_TABLE(table), 0, time, __VA_ARGS__})
    /* A thread that waits for a lock reports nothing else, so any other event ends a failed test.
     */
    if (event != OPENMP_MUTEX_ACQUIRED && event != OPENMP_MUTEX_ACQUIRED_AGAIN)
        thread->acquiring.kind = 0;
    switch (event) {
    case OPENMP_TASK_CREATE:
        AT_ONCE(TASK_CREATE, own_id(context, words[0]),
                {TASK_OF(running_task(thread)), own_id(context, words[0])});
        break;
    case OPENMP_TASK_SCHEDULE:
        switch_task(context, value, own_id(context, words[0]), own_id(context, words[1]), time);
        break;
    case OPENMP_TASK_RUNS:
        go_back_to(context, own_id(context, words[0]), time);
        break;
    case OPENMP_MUTEX_ACQUIRE:
        thread->acquiring = (OpenmpSpan){OPENMP_TABLE(MUTEX_WAIT),
                                         value,
                                         time,
                                         0,
                                         {value, words[0], TASK_OF(running_task(thread))}};
        break;
    case OPENMP_MUTEX_ACQUIRED:
    case OPENMP_MUTEX_ACQUIRED_AGAIN:
        note_acquired(context, words[0], time, event == OPENMP_MUTEX_ACQUIRED);
        break;
    case OPENMP_MUTEX_RELEASED:
        note_released(context, words[0], time);
        AT_ONCE(MUTEX_RELEASED, 0, {value, words[0], TASK_OF(running_task(thread))});
        break;
    case OPENMP_LOCK_INIT:
        AT_ONCE(LOCK_INIT, 0, {value, words[0]});
        break;
    case OPENMP_LOCK_DESTROY:
        AT_ONCE(LOCK_DESTROY, 0, {value, words[0]});
        break;
    case OPENMP_DISPATCH:
        value = value == DISPATCH_SECTION ? value : DISPATCH_ITERATION;
        write_instant(context, span_in_task(thread, OPENMP_TABLE(DISPATCH), value, time));
        break;
    case OPENMP_CANCEL:
        AT_ONCE(CANCEL, 0, {own_id(context, words[0])});
        break;
    case OPENMP_FLUSH:
        AT_ONCE(FLUSH, 0, {thread->id});
        break;
    default:
        return on_scope_event(context, event, value, time, words);
    }
    return TRUE;
}

static gboolean take_events(ApiContext *context, RecordHeader header, gint64 time, Cursor body)
{
    RecentClock clock = clock_recent(&context->recording->clock);
    Cursor *following = context->decoder->following, records = *following;
    gint64 words[MOST_WORDS] = {0};
    for (;;) {
        const guint8 *taken = records.at;
        for (int i = 0; cursor_left(&body) && i < MOST_WORDS; i++)
            words[i] = (gint64)cursor_u64(&body);
        gboolean is_known = on_event(context, header.small, header.value, time, words);
        __builtin_prefetch(records.at + PREFETCH_BYTES);
        header = api_take_header(&records);
        body = cursor_split(&records, header.words * 8UL - sizeof header);
        if (!is_known || records.failed || header.kind != RECORD_API + API_OPENMP ||
            header.small >= OPENMP_NO_DISPATCH ||
            !recent_clock_convert(&clock, header.time, &time)) {
            following->at = taken;
            return is_known;
        }
    }
}

gboolean openmp_thread_events(ApiContext *context, const RecordHeader *first, gint64 time,
                              Cursor body)
{
    OpenmpRun *run = context->run;
    if (G_UNLIKELY(!((OpenmpProcess *)context->process)->has_begun))
        openmp_begin_process(context);
    const Stretch *stretch = window_at(&context->recording->window, time);
    run->open = stretch ? *stretch : (Stretch){0};
    gboolean made_sense = take_events(context, *first, time, body);
    run->open = (Stretch){0};
    return made_sense;
}

void openmp_end_thread(ApiContext *context, gint64 time)
{
    enum {
        TEST_LOCK = 2,
        TEST_NEST_LOCK = 4
    };
    OpenmpThread *thread = context->thread;
    guint kind = thread->acquiring.kind;
    if (kind && kind != TEST_LOCK && kind != TEST_NEST_LOCK)
        openmp_write(context, &thread->acquiring, time);
    for (guint i = 0; thread->held && i < thread->held->len; i++)
        openmp_write(context, &array_index(thread->held, OpenmpSpan, i), time);
    close_to(context, 0, time, TRUE);
    g_clear_pointer(&thread->held, array_unref);
    g_free(thread->scopes);
}
