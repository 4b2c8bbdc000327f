/* OS calls: which of them are waits, and who ended those. */
#include <errno.h>
#include <signal.h>
#include <threads.h>

#include "analysis/waits/exits.h"
#include "analysis/waits/subjects.h"

enum {
    /* Without scheduling events, a call that took this long is taken to have blocked. */
    SURELY_BLOCKED_NS = 100000,
    /* A thread runs this soon after a signal, even on a busy machine. */
    SIGNAL_DELIVERY_NS = 100000000,
    HOST_SHIFT = 48,
};

/* The first that matches the whole name decides. */
static const struct {
    const char *pattern;
    TimeKind kind;
} kinds_by_name[] = {
    {"(pthread_(mutex|spin)|mtx)_(timed|clock)?lock", TIME_MUTEX},
    {"pthread_rwlock_(timed|clock)?(rd|wr)lock", TIME_RWLOCK},
    {"(pthread_cond|cnd)_(timed|clock)?wait", TIME_CONDITION},
    {"sem_(timed|clock)?wait|sem(timed)?op", TIME_SEMAPHORE},
    {"pthread_barrier_wait", TIME_BARRIER},
    {"futex", TIME_FUTEX},
    {"(pthread|thrd)_(timed|clock)?join(_np)?", TIME_JOIN},
    {"wait(pid|id|3|4)?|system|pclose", TIME_CHILD},
    {"_*p?poll(_chk)?|p?select|epoll_p?wait2?|accept4?|pause|sig(suspend|(timed)?wait(info)?)",
     TIME_POLL},
    {"u?sleep|(clock_)?nanosleep|thrd_sleep", TIME_SLEEP},
    {"(?!pthread_|thrd_).*(read|write|recv|rcv|send|sync|open|close|stat|get|put|print|scan|flush|"
     "flow|connect|"
     "lockf|flock|ioctl|splice|copy_file).*",
     TIME_IO},
};

/* What the functions return whose result alone says that their time ran out. */
static const struct {
    const char *pattern;
    int result;
} timeouts[] = {
    {"_*p?poll(_chk)?|p?select|epoll_p?wait2?", 0},
    {"pthread_.*(timed|clock).*", ETIMEDOUT},
    {"(mtx|cnd)_timed.*", thrd_timedout},
};

typedef struct {
    const char *name; /* NULL until it is known */
    TimeKind kind;
    gboolean creates_thread, creates_process;
    gboolean may_time_out;
    int result_of_timeout;
    gboolean spins;
    guint32 label;
} Function;

/* A wait whose cause cannot be told until all calls are read. */
typedef struct {
    guint32 thread, position; /* of its Wait */
    gint64 result;
    const Subject *subject;
} Pending;

typedef struct {
    Waits *waits;
    GHashTable *patterns; /* compiled, by their text */
    gboolean has_results;
    Array *functions; /* by the number of their names */
    Subjects subjects;
    SyncIndex wakes;
    SyncIndex pipe_calls;
    SyncIndex creations;
    Exits exits;
    Array *pending;
    Array *pauses;
    KeySet users_of_libc; /* the processes that are seen to do their I/O through it */
    Array
        *unseen_lives; /* SyncEvent: the others' starts in order, each with the latest end so far */
} Calls;

static gboolean matches_whole(Calls *calls, const char *pattern, const char *name)
{
    GRegex *compiled = g_hash_table_lookup(calls->patterns, pattern);
    if (!compiled) {
        g_autofree char *whole = g_strdup_printf("^(%s)$", pattern);
        compiled = g_regex_new(whole, G_REGEX_RAW, 0, NULL);
        g_hash_table_insert(calls->patterns, (char *)pattern, compiled);
    }
    return g_regex_match(compiled, name, 0, NULL);
}

static const Function *function_called(Calls *calls, const TimedEvent *call)
{
    Function *function = array_slot(calls->functions, call->name_number);
    if (G_LIKELY(function->name))
        return function;
    const char *name = call->name;
    *function = (Function){name,
                           TIME_OS_CALL,
                           matches_whole(calls, "(pthread|thrd)_create", name),
                           matches_whole(calls, "fork|posix_spawnp?|system|popen", name),
                           .spins = g_str_has_prefix(name, "pthread_spin"),
                           gather_label(calls->waits, name, NULL)};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds_by_name) && function->kind == TIME_OS_CALL; i++) {
        if (matches_whole(calls, kinds_by_name[i].pattern, name))
            function->kind = kinds_by_name[i].kind;
    }
    for (size_t i = 0; calls->has_results && i < G_N_ELEMENTS(timeouts) && !function->may_time_out;
         i++) {
        function->may_time_out = matches_whole(calls, timeouts[i].pattern, name);
        function->result_of_timeout = timeouts[i].result;
    }
    return function;
}

static gint64 group_in_process(gint64 global_id, gint64 kind)
{
    return global_id_process(global_id) | (kind & 0xff);
}

static gint64 group_in_host(gint64 global_id, gint64 kind)
{
    return group_in_process((gint64)((guint64)global_id >> HOST_SHIFT << HOST_SHIFT), kind);
}

/* An object in shared memory has a negative number, which is the same in every process. */
static SyncKey key_of_object(gint64 global_id, gint64 kind, gint64 object)
{
    return (SyncKey){(object < 0 ? group_in_host : group_in_process)(global_id, kind), object};
}

static void read_wakes(Calls *calls)
{
    Waits *waits = calls->waits;
    g_autoptr(Scan) scan =
        scan_new(waits->report, "WEFT_WAKES", "globalTid, kind, object, start, stackId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        SyncEvent event = {row[3].integer, row[3].integer, gather_thread(waits, row[0].integer),
                           gather_stack(waits->stacks, row[4].integer)};
        sync_index_add(&calls->wakes, key_of_object(row[0].integer, row[1].integer, row[2].integer),
                       event);
    }
    sync_index_sort(&calls->wakes);
}

static gboolean did_block(const WaitingThread *thread, const Wait *wait)
{
    if (thread->history)
        return thread_last_blocked(thread, wait->start, wait->end) != NULL;
    gboolean is_often_quick = wait->kind == TIME_IO || wait->kind == TIME_PIPE ||
                              wait->kind == TIME_SOCKET || wait->kind == TIME_EVENTFD;
    return wait->kind != TIME_OS_CALL &&
           (!is_often_quick || wait->end - wait->start >= SURELY_BLOCKED_NS);
}

/* Where the kernel did not tell, a thread was made by the last call that could have made it. */
static void guess_creators(Calls *calls)
{
    for (guint32 number = 0; number < calls->waits->threads->len; number++) {
        WaitingThread *thread = waits_thread(calls->waits, number);
        gint64 group =
            thread_is_main(thread) ? group_in_host(thread->id, 1) : group_in_process(thread->id, 0);
        const SyncEvent *call =
            sync_index_last(&calls->creations, (SyncKey){group}, thread->start, number);
        if (thread->creator == NOBODY && call)
            thread->creator = call->thread;
    }
}

/* A process such as a Go program's makes its own system calls, and may hold any socket unseen. */
static void list_unseen_lives(Calls *calls)
{
    foreach(const WaitingThread, thread, calls->waits->threads)
    {
        SyncEvent life = {thread->start, thread->end};
        if (thread_is_main(thread) &&
            key_set_find(&calls->users_of_libc, KEY_OF(global_id_process(thread->id))) ==
                KEY_ABSENT)
            array_add(calls->unseen_lives, life);
    }
    sort_by_time(calls->unseen_lives);
    gint64 latest = G_MININT64;
    foreach(SyncEvent, life, calls->unseen_lives) life->end = latest = MAX(latest, life->end);
}

static gboolean sees_every_process(const Calls *calls, const Wait *wait)
{
    guint begun = first_at_time(calls->unseen_lives, wait->end);
    return !begun || array_index(calls->unseen_lives, SyncEvent, begun - 1).end < wait->start;
}

static gboolean blame_sync_event(Wait *wait, const SyncEvent *event)
{
    if (!event || !wait_set_cause(wait, event->thread, event->time))
        return FALSE;
    wait->cause_stack = event->stack;
    return TRUE;
}

static gboolean blame_ending_thread(const Waits *waits, Wait *wait, gint64 global_tid)
{
    guint32 ended = waits_find_thread(waits, global_tid);
    return ended != NOBODY && wait_set_cause(wait, ended, waits_thread(waits, ended)->end);
}

/* The first release has no wakers for pipes, but a row for every call on one. */
static void blame_last_pipe_call(const Calls *calls, const Pending *call, Wait *wait, gint64 until)
{
    gint64 other_end = WAIT_OBJECT_PIPE_READ + WAIT_OBJECT_PIPE_WRITE - call->subject->kind;
    gint64 group = group_in_host(waits_thread(calls->waits, call->thread)->id, other_end);
    blame_sync_event(wait,
                     sync_index_last(&calls->pipe_calls, (SyncKey){group, call->subject->object},
                                     until, call->thread));
}

static void blame_waker(const Calls *calls, const Pending *call, Wait *wait, gint64 until)
{
    const Subject *subject = call->subject;
    gint64 id = waits_thread(calls->waits, call->thread)->id;
    gboolean succeeded = subject->kind == WAIT_OBJECT_BARRIER ||
                         subject->kind == WAIT_OBJECT_FIFO_OPEN || call->result == 0;
    if (succeeded)
        blame_sync_event(wait, sync_index_last(&calls->wakes,
                                               key_of_object(id, subject->kind, subject->object),
                                               until, call->thread));
}

/* The call has said itself who ended it. */
static void blame_peer(const Calls *calls, const Subject *subject, Wait *wait, gint64 until)
{
    gboolean is_timed = subject->woken_after != WOKEN_AT_UNKNOWN_TIME;
    gint64 stamped = saturating_add(subject->start, is_timed ? subject->woken_after : 0);
    /* The sender's signal may have been ignored, and a timer's have ended the wait much later. */
    if (subject->kind == WAIT_OBJECT_SIGNAL && is_timed && until - stamped > SIGNAL_DELIVERY_NS)
        return;
    if (!wait_set_cause(wait, subject->waker, is_timed ? MIN(stamped, until) : until))
        return;
    wait->wake_is_exact = is_timed;
    if (wait->kind != TIME_PIPE)
        return;
    SyncKey pipe = key_of_object(waits_thread(calls->waits, subject->waker)->id, subject->kind,
                                 subject->object);
    const SyncEvent *wake = sync_index_last(&calls->wakes, pipe, stamped, NOBODY);
    wait->cause_stack = wake && wake->time == stamped ? wake->stack : 0;
}

static void blame_child(const Calls *calls, const Pending *call, Wait *wait, gint64 until)
{
    gint64 id = waits_thread(calls->waits, call->thread)->id;
    gint64 pid = call->result & GLOBAL_ID_FIELD_MASK;
    gboolean names_it =
        wait->kind == TIME_CHILD && g_str_has_prefix(wait_name(calls->waits, wait), "wait") && pid;
    gint64 named = report_main_thread_at(calls->waits->report, id, pid, wait->end);
    if (names_it && waits_find_thread(calls->waits, named) != NOBODY) {
        blame_ending_thread(calls->waits, wait, named);
        return;
    }
    const SyncEvent *exit = exits_last_child(&calls->exits, call->thread, wait->end);
    gboolean is_certain =
        wait->kind == TIME_CHILD || (call->subject && call->subject->object == SIGCHLD);
    if (exit && (is_certain || until - exit->time < SIGNAL_DELIVERY_NS) &&
        blame_sync_event(wait, exit)) {
        wait->kind = TIME_CHILD;
        wait->wake_is_exact = FALSE;
    }
}

/* SIGCHLD has no sender's stamp. Another tool's file says only that a call was interrupted. */
static gboolean may_be_ended_by_child(const Waits *waits, const Pending *call, const Wait *wait)
{
    if (call->subject && wait->kind == TIME_SIGNAL)
        return wait->cause == NOBODY &&
               (call->subject->object == 0 || call->subject->object == SIGCHLD);
    return wait->kind == TIME_CHILD ||
           (wait->kind == TIME_POLL && !call->subject &&
            (call->result < 0 || g_str_has_prefix(wait_name(waits, wait), "sig")));
}

/* Its waker has a row in WEFT_WAKES. */
static gboolean has_wakes(const Subject *subject)
{
    return subject->kind == WAIT_OBJECT_FIFO_OPEN ||
           (subject->kind != WAIT_OBJECT_NONE && subject->kind <= WAIT_OBJECT_FUTEX &&
            subject->waker == NOBODY);
}

static gboolean may_be_ended_by_exit(const Subject *subject, const Wait *wait)
{
    if (subject->outcome == WAIT_OUTCOME_RELEASED)
        return TRUE;
    return wait->cause == NOBODY && subject->outcome == WAIT_OUTCOME_UNKNOWN &&
           (wait->kind == TIME_PIPE || wait->kind == TIME_FILE_LOCK || wait->kind == TIME_SOCKET);
}

static void find_cause(const Calls *calls, const Pending *call)
{
    const WaitingThread *thread = waits_thread(calls->waits, call->thread);
    Wait *wait = &array_index(thread->waits, Wait, call->position);
    const Subject *subject = call->subject;
    gint64 joined = subject && subject->kind == WAIT_OBJECT_JOIN
                        ? global_id_process(thread->id) | (subject->object & GLOBAL_ID_FIELD_MASK)
                        : 0;
    if (wait->is_unfinished) {
        wait->cause = joined    ? waits_find_thread(calls->waits, joined)
                      : subject ? subject->holder
                                : NOBODY;
        return;
    }
    const ActivitySpan *blocked = thread_last_blocked(thread, wait->start, wait->end);
    gint64 until = blocked ? MIN(blocked->end, wait->end) : wait->end;
    if (joined && call->result == 0)
        blame_ending_thread(calls->waits, wait, joined);
    else if (subject && has_wakes(subject))
        blame_waker(calls, call, wait, until);
    else if (subject && wait->kind == TIME_PIPE && !calls->subjects.has_outcomes)
        blame_last_pipe_call(calls, call, wait, until);
    else if (subject)
        blame_peer(calls, subject, wait, until);

    if (subject && may_be_ended_by_exit(subject, wait))
        blame_exit(&calls->exits, wait, call->thread, until,
                   subject->waker != NOBODY ? subject->waker : subject->holder);
    else if (may_be_ended_by_child(calls->waits, call, wait))
        blame_child(calls, call, wait, until);
    if (subject && subject->outcome == WAIT_OUTCOME_NO_PEER && sees_every_process(calls, wait))
        wait->ending = ENDING_OUTSIDE;
}

static TimeKind kind_by_subject(const Subject *subject, TimeKind by_name)
{
    static const TimeKind kinds[WAIT_OBJECT_COUNT] = {
        [WAIT_OBJECT_PIPE_READ] = TIME_PIPE,      [WAIT_OBJECT_PIPE_WRITE] = TIME_PIPE,
        [WAIT_OBJECT_FIFO_OPEN] = TIME_PIPE,      [WAIT_OBJECT_SOCKET] = TIME_SOCKET,
        [WAIT_OBJECT_EVENTFD] = TIME_EVENTFD,     [WAIT_OBJECT_SIGNAL] = TIME_SIGNAL,
        [WAIT_OBJECT_FILE_LOCK] = TIME_FILE_LOCK, [WAIT_OBJECT_CHILD] = TIME_CHILD,
    };
    return subject->kind < WAIT_OBJECT_COUNT ? kinds[subject->kind] ?: by_name : by_name;
}

static WaitEnding ending_of(const Function *function, const Subject *subject,
                            const TimedEvent *call)
{
    if (subject && (subject->outcome == WAIT_OUTCOME_OUTSIDE ||
                    (subject->kind == WAIT_OBJECT_NONE && function->kind == TIME_IO)))
        return ENDING_OUTSIDE;
    gboolean timed_out =
        (subject && subject->outcome == WAIT_OUTCOME_TIMEOUT) ||
        (function->may_time_out && call->columns[0].integer == function->result_of_timeout);
    return timed_out && !call->is_unfinished && function->kind != TIME_SLEEP ? ENDING_TIMEOUT
                                                                             : ENDING_UNKNOWN;
}

static void note_call(Calls *calls, const Function *function, gint64 id, SyncEvent event)
{
    if (function->creates_thread || function->creates_process)
        sync_index_add(
            &calls->creations,
            (SyncKey){function->creates_thread ? group_in_process(id, 0) : group_in_host(id, 1)},
            event);
    if (function->creates_process)
        sync_index_add(&calls->creations, (SyncKey){event.thread}, event);
    if (function->kind == TIME_IO || function->kind == TIME_POLL || function->kind == TIME_CHILD)
        key_set_add(&calls->users_of_libc, KEY_OF(global_id_process(id)));
}

static void note_reaping(Calls *calls, const TimedEvent *call, SyncEvent event)
{
    gint64 pid = call->columns[0].integer;
    if (pid <= 0 || pid > GLOBAL_ID_FIELD_MASK || !g_str_has_prefix(call->name, "wait"))
        return;
    SyncKey key = {event.thread, REAPINGS};
    event.thread = waits_find_thread(
        calls->waits, report_main_thread_at(calls->waits->report, call->thread, pid, call->end));
    if (event.thread != NOBODY)
        sync_index_add(&calls->creations, key, event);
}

static void add_call(Calls *calls, const TimedEvent *call)
{
    Waits *waits = calls->waits;
    const Function *function = function_called(calls, call);
    guint32 thread = gather_thread(waits, call->thread);
    Wait *wait =
        gather_wait(waits, thread, function->kind, call->start, call->end, function->label);
    wait->is_unfinished = call->is_unfinished;
    const Subject *subject = subjects_find(&calls->subjects, thread, call->start);
    wait->stack = gather_stack(waits->stacks, call->callchain) ?: subject ? subject->stack : 0;
    SyncEvent event = {wait->start, wait->end, thread, wait->stack};
    note_call(calls, function, call->thread, event);
    if (function->kind == TIME_CHILD && calls->subjects.has_child_polls)
        note_reaping(calls, call, event);
    if (subject) {
        wait->kind = kind_by_subject(subject, function->kind);
        if (subject->target)
            wait_set_target(waits, wait, subject->target);
    }
    if (subject && wait->kind == TIME_PIPE && !calls->subjects.has_outcomes)
        sync_index_add(&calls->pipe_calls,
                       (SyncKey){group_in_host(call->thread, subject->kind), subject->object},
                       event);

    const WaitingThread *owner = waits_thread(waits, thread);
    gboolean spins = wait->kind == TIME_MUTEX && function->spins;
    if (!wait->is_unfinished && !spins && !did_block(owner, wait)) {
        wait->kind = TIME_OS_CALL;
        return;
    }
    wait->kind = wait->kind == TIME_OS_CALL ? TIME_BLOCKED : wait->kind;
    wait->ending = ending_of(function, subject, call);
    guint32 position = owner->waits->len - 1;
    if (calls->subjects.has_child_polls &&
        (wait->kind == TIME_SLEEP || wait->ending == ENDING_TIMEOUT)) {
        Pause pause = {wait->start, thread, position,
                       subject && subject->kind == WAIT_OBJECT_CHILD_POLL};
        array_add(calls->pauses, pause);
    }
    if (wait->ending != ENDING_UNKNOWN)
        return;
    /* The others may be ended by the end of a thread, which is known only after all its calls. */
    Pending pending = {thread, position, call->columns[0].integer, subject};
    if (subject && (has_wakes(subject) ||
                    (subject->outcome == WAIT_OUTCOME_WOKEN && wait->kind != TIME_SIGNAL)))
        find_cause(calls, &pending);
    else if (subject || may_be_ended_by_child(waits, &pending, wait))
        array_add(calls->pending, pending);
}

void gather_os_calls(Waits *waits)
{
    g_autoptr(Array) functions = array_new(sizeof(Function));
    g_autoptr(Array) pending = array_new(sizeof(Pending));
    g_autoptr(Array) pauses = array_new(sizeof(Pause));
    g_autoptr(Array) unseen_lives = array_new(sizeof(SyncEvent));
    g_autoptr(GHashTable) patterns =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_regex_unref);
    Report *report = waits->report;
    Calls calls = {.waits = waits,
                   .patterns = patterns,
                   /* Nsight Systems writes 0 for the result of every OS call. */
                   .has_results =
                       report_is_from_weft(report) ||
                       !(report_schema_version(report) || report_has_rows(report, "WEFT_INPUTS")),
                   .functions = functions,
                   .subjects = subjects_read(waits),
                   .wakes = sync_index_init(),
                   .pipe_calls = sync_index_init(),
                   .creations = sync_index_init(),
                   .pending = pending,
                   .pauses = pauses,
                   .unseen_lives = unseen_lives};
    read_wakes(&calls);

    g_autoptr(EventScan) scan = gather_scan(waits, "OSRT_API", WITH_CALLCHAIN, "returnValue");
    for (const TimedEvent *call; (call = event_scan_next(scan));)
        add_call(&calls, call);
    sync_index_sort(&calls.pipe_calls);
    sync_index_sort(&calls.creations);
    guess_creators(&calls);
    calls.exits = exits_list(waits);
    list_unseen_lives(&calls);
    foreach(const Pending, call, pending) find_cause(&calls, call);
    find_polled_children(waits, &calls.exits, pauses, &calls.creations);

    subjects_clear(&calls.subjects);
    sync_index_clear(&calls.wakes);
    sync_index_clear(&calls.pipe_calls);
    sync_index_clear(&calls.creations);
    exits_clear(&calls.exits);
    key_set_clear(&calls.users_of_libc);
}
