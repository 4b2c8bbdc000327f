/* OS calls: which of them are waits, and who ended those. */
#include "analysis/waits/gather.h"
#include "report/wait_objects.h"

enum {
    /* Without scheduling events, a call that took this long is taken to have blocked. */
    SURELY_BLOCKED_NS = 100000,
    HOST_SHIFT = 48,
    RUNTIME_FRAMES = 8,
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

typedef struct {
    const char *name; /* NULL until it is known */
    TimeKind kind;
    gboolean creates_thread, creates_process;
} Function;

/* What WEFT_WAITS adds to a call. */
typedef struct {
    gint64 start;
    gint64 object;
    guint32 stack, holder, kind;
} Subject;

/* A wait whose cause cannot be told until all calls are read. */
typedef struct {
    guint32 thread, position; /* of its Wait */
    gint64 result;
    const Subject *subject;
} Pending;

typedef struct {
    Waits *waits;
    GArray *functions;   /* by the number of their names */
    GPtrArray *subjects; /* for each thread, an array in order of start */
    SyncIndex wakes;
    SyncIndex pipe_calls;
    SyncIndex creations;
    SyncIndex exits; /* each process's end, in the group of its parent */
    GArray *pending;
    guint8 *locks; /* for each stack, lock_behind plus one; 0 until it is known */
} Calls;

static const Function *function_called(Calls *calls, const TimedEvent *call)
{
    Function *function = array_slot(calls->functions, call->name_number);
    if (G_LIKELY(function->name))
        return function;
    const char *name = call->name;
    *function = (Function){
        name, TIME_OS_CALL, g_regex_match_simple("^(pthread|thrd)_create$", name, G_REGEX_RAW, 0),
        g_regex_match_simple("^(fork|posix_spawnp?|system|popen)$", name, G_REGEX_RAW, 0)};
    for (size_t i = G_N_ELEMENTS(kinds_by_name); i--;) {
        g_autofree char *pattern = g_strdup_printf("^(%s)$", kinds_by_name[i].pattern);
        if (g_regex_match_simple(pattern, name, G_REGEX_RAW, 0))
            function->kind = kinds_by_name[i].kind;
    }
    return function;
}

static void read_subjects(Calls *calls)
{
    Waits *waits = calls->waits;
    g_autoptr(Scan) scan =
        scan_new(waits->report, "WEFT_WAITS", "start, object, globalTid, stackId, holderTid, kind");
    for (const ScanValue *row; (row = scan_next(scan));) {
        guint32 thread = gather_thread(waits, row[2].integer);
        while (calls->subjects->len <= thread)
            g_ptr_array_add(calls->subjects, g_array_new(FALSE, FALSE, sizeof(Subject)));
        Subject subject = {row[0].integer, row[1].integer,
                           stacks_find(waits->stacks, row[3].integer),
                           waits_find_thread(waits, row[4].integer), (guint32)row[5].integer};
        g_array_append_val(calls->subjects->pdata[thread], subject);
    }
    for (guint thread = 0; thread < calls->subjects->len; thread++)
        sort_by_time(calls->subjects->pdata[thread]);
    waits->knows_wakers = calls->subjects->len > 0;
}

/* The last of a call's rows, which has the latest holder. */
static const Subject *subject_of(const Calls *calls, guint32 thread, gint64 start)
{
    const GArray *subjects = thread < calls->subjects->len ? calls->subjects->pdata[thread] : NULL;
    guint after = subjects ? first_at_time(subjects, saturating_add(start, 1)) : 0;
    const Subject *subject = after ? &g_array_index(subjects, Subject, after - 1) : NULL;
    return subject && subject->start == start ? subject : NULL;
}

static gint64 group_in_process(gint64 global_id, gint64 kind)
{
    return global_id_process(global_id) | (kind & 0xff);
}

static gint64 group_in_host(gint64 global_id, gint64 kind)
{
    return group_in_process((gint64)((guint64)global_id >> HOST_SHIFT << HOST_SHIFT), kind);
}

static void read_wakes(Calls *calls)
{
    Waits *waits = calls->waits;
    g_autoptr(Scan) scan =
        scan_new(waits->report, "WEFT_WAKES", "globalTid, kind, object, start, stackId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        SyncEvent event = {row[3].integer, row[3].integer, gather_thread(waits, row[0].integer),
                           stacks_find(waits->stacks, row[4].integer)};
        sync_index_add(&calls->wakes,
                       (SyncKey){group_in_process(row[0].integer, row[1].integer), row[2].integer},
                       event);
    }
}

/* Processes that share an object nearly always have it from one parent, at one address. */
static void offer_wakes_to_other_processes(Calls *calls)
{
    const WaitingThread *threads = (const WaitingThread *)calls->waits->threads->data;
    gboolean has_several = FALSE;
    for (guint i = 1; i < calls->waits->threads->len; i++)
        has_several |= global_id_process(threads[i].id) != global_id_process(threads[0].id);
    SyncIndex *wakes = &calls->wakes;
    for (guint i = 0, count = has_several ? wakes->events->len : 0; i < count; i++) {
        const gint64 *key =
            key_set_key(&wakes->ends.keys, g_array_index(wakes->numbers, guint32, i));
        sync_index_add(wakes, (SyncKey){group_in_host(key[0], key[0]), key[1]},
                       g_array_index(wakes->events, SyncEvent, i));
    }
}

static TimeKind lock_behind(const Stacks *stacks, guint32 stack)
{
    for (guint32 depth = 0; depth < MIN(stacks->stacks[stack].depth, RUNTIME_FRAMES); depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        const char *module = frame_module_name(frame), *name = frame->function;
        if (g_str_has_prefix(module, "python") || g_str_has_prefix(module, "libpython"))
            return TIME_GIL;
        if (strstr(name, "RwLock") && (strstr(name, "_contended") || strstr(name, "_slow")))
            return TIME_RWLOCK;
        if (strstr(name, "Mutex") && (strstr(name, "lock_contended") || strstr(name, "lock_slow")))
            return TIME_MUTEX;
        if (!frame_is_system(frame))
            break;
    }
    return TIME_CPU;
}

static TimeKind kind_by_stack(Calls *calls, const Wait *wait)
{
    if (wait->kind != TIME_CONDITION && wait->kind != TIME_FUTEX)
        return wait->kind;
    guint8 *known = &calls->locks[wait->stack];
    *known = *known ?: lock_behind(calls->waits->stacks, wait->stack) + 1;
    TimeKind lock = *known - 1;
    gboolean fits = lock != TIME_CPU && (lock == TIME_GIL) == (wait->kind == TIME_CONDITION);
    return fits ? lock : wait->kind;
}

static gboolean did_block(const WaitingThread *thread, const Wait *wait)
{
    if (thread->history)
        return thread_last_blocked(thread, wait->start, wait->end) != NULL;
    return (wait->kind != TIME_IO && wait->kind != TIME_OS_CALL && wait->kind != TIME_PIPE) ||
           (wait->kind != TIME_OS_CALL && wait->end - wait->start >= SURELY_BLOCKED_NS);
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

static void list_exits(Calls *calls)
{
    const Waits *waits = calls->waits;
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(waits, number);
        if (!thread_is_main(thread) || thread->creator == NOBODY)
            continue;
        sync_index_add(&calls->exits,
                       (SyncKey){global_id_process(waits_thread(waits, thread->creator)->id)},
                       (SyncEvent){thread->end, .thread = number});
    }
    sync_index_sort(&calls->exits);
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

static void blame_pipe(const Calls *calls, const Pending *call, Wait *wait, gint64 until)
{
    gint64 other_end = WAIT_OBJECT_PIPE_READ + WAIT_OBJECT_PIPE_WRITE - call->subject->kind;
    gint64 group = group_in_host(waits_thread(calls->waits, call->thread)->id, other_end);
    const SyncEvent *event = sync_index_last(
        &calls->pipe_calls, (SyncKey){group, call->subject->object}, until, call->thread);
    if (!event || blame_sync_event(wait, event) || event->end > wait->start)
        return;
    /* The last to use it went on until it closed it, or flushed it as it ended. */
    wait_set_cause(wait, event->thread, MIN(waits_thread(calls->waits, event->thread)->end, until));
}

static void blame_waker(const Calls *calls, const Pending *call, Wait *wait, gint64 until)
{
    const Subject *subject = call->subject;
    gint64 id = waits_thread(calls->waits, call->thread)->id;
    gboolean timed_out = subject->kind != WAIT_OBJECT_BARRIER && call->result != 0;
    gint64 groups[] = {group_in_process(id, subject->kind), group_in_host(id, subject->kind)};
    for (size_t i = 0; i < G_N_ELEMENTS(groups) && !timed_out && wait->cause == NOBODY; i++)
        blame_sync_event(wait, sync_index_last(&calls->wakes, (SyncKey){groups[i], subject->object},
                                               until, call->thread));
}

static void blame_child(const Calls *calls, const Pending *call, Wait *wait)
{
    gint64 id = waits_thread(calls->waits, call->thread)->id;
    gint64 pid = call->result & GLOBAL_ID_FIELD_MASK;
    gboolean names_it = wait->kind == TIME_CHILD && g_str_has_prefix(wait->name, "wait") && pid;
    gint64 named = report_main_thread_at(calls->waits->report, id, pid, wait->end);
    if (names_it && waits_find_thread(calls->waits, named) != NOBODY)
        blame_ending_thread(calls->waits, wait, named);
    else if (blame_sync_event(wait, sync_index_last(&calls->exits, (SyncKey){global_id_process(id)},
                                                    wait->end, NOBODY)))
        wait->kind = wait->kind == TIME_PIPE ? TIME_PIPE : TIME_CHILD;
}

/* SIGCHLD interrupts a poll, and a child that never wrote ends a pipe by exiting. */
static gboolean may_be_ended_by_child(const Pending *call, const Wait *wait)
{
    return wait->kind == TIME_CHILD || wait->kind == TIME_PIPE ||
           (wait->kind == TIME_POLL && (call->result < 0 || g_str_has_prefix(wait->name, "sig")));
}

static void find_cause(const Calls *calls, const Pending *call)
{
    const WaitingThread *thread = waits_thread(calls->waits, call->thread);
    Wait *wait = &g_array_index(thread->waits, Wait, call->position);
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
    else if (subject && wait->kind == TIME_PIPE)
        blame_pipe(calls, call, wait, until);
    else if (subject && !joined)
        blame_waker(calls, call, wait, until);

    if (wait->cause == NOBODY && may_be_ended_by_child(call, wait))
        blame_child(calls, call, wait);
}

static void add_call(Calls *calls, const TimedEvent *call)
{
    Waits *waits = calls->waits;
    gint64 id = call->thread;
    const Function *function = function_called(calls, call);
    guint32 thread = gather_thread(waits, id);
    Wait *wait = gather_call(waits, thread, function->kind, call);
    wait->stack = stacks_find(waits->stacks, call->callchain);
    SyncEvent event = {.time = wait->start, .end = wait->end, .thread = thread};
    if (function->creates_thread || function->creates_process)
        sync_index_add(
            &calls->creations,
            (SyncKey){function->creates_thread ? group_in_process(id, 0) : group_in_host(id, 1)},
            event);

    const Subject *subject = subject_of(calls, thread, call->start);
    wait->stack = wait->stack ?: subject ? subject->stack : 0;
    if (subject &&
        (subject->kind == WAIT_OBJECT_PIPE_READ || subject->kind == WAIT_OBJECT_PIPE_WRITE)) {
        wait->kind = TIME_PIPE;
        event.stack = wait->stack;
        sync_index_add(&calls->pipe_calls,
                       (SyncKey){group_in_host(id, subject->kind), subject->object}, event);
    }
    const WaitingThread *owner = waits_thread(waits, thread);
    gboolean spins = wait->kind == TIME_MUTEX && g_str_has_prefix(wait->name, "pthread_spin");
    if (!wait->is_unfinished && !spins && !did_block(owner, wait)) {
        wait->kind = TIME_OS_CALL;
        return;
    }
    wait->kind = wait->kind == TIME_OS_CALL ? TIME_BLOCKED : kind_by_stack(calls, wait);
    Pending pending = {thread, owner->waits->len - 1, call->columns[0].integer, subject};
    /* These are ended by other calls, or by the end of a thread. */
    gboolean is_join = subject && subject->kind == WAIT_OBJECT_JOIN;
    if (is_join || may_be_ended_by_child(&pending, wait))
        g_array_append_val(calls->pending, pending);
    else
        find_cause(calls, &pending);
}

void gather_os_calls(Waits *waits)
{
    g_autoptr(GPtrArray) subjects = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(Pending));
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(Function));
    g_autofree guint8 *locks = g_new0(guint8, waits->stacks->stack_count);
    Calls calls = {waits,
                   functions,
                   subjects,
                   sync_index_init(),
                   sync_index_init(),
                   sync_index_init(),
                   sync_index_init(),
                   pending,
                   locks};
    read_subjects(&calls);
    read_wakes(&calls);
    offer_wakes_to_other_processes(&calls);
    sync_index_sort(&calls.wakes);

    g_autoptr(EventScan) scan = gather_scan(waits, "OSRT_API", WITH_CALLCHAIN, "returnValue");
    for (const TimedEvent *call; (call = event_scan_next(scan));)
        add_call(&calls, call);
    sync_index_sort(&calls.pipe_calls);
    sync_index_sort(&calls.creations);
    guess_creators(&calls);
    list_exits(&calls);
    foreach(const Pending, call, pending) find_cause(&calls, call);

    sync_index_clear(&calls.wakes);
    sync_index_clear(&calls.pipe_calls);
    sync_index_clear(&calls.creations);
    sync_index_clear(&calls.exits);
}
