#include "analysis/waits/path.h"

#include "analysis/waits/throttling.h"
#include "base/containers/arrays.h"

enum {
    /* A thread that is woken and gets no CPU within this long has found none free. */
    PROMPT_WAKE_NS = 200000,
    /* Threads that end together end this close. */
    SAME_END_NS = 1000000,
    /* While a process is torn down, its other threads outlive the first by at most this part. */
    TEARDOWN_SHARE = 10,
};

/* As parts of a helper's sleep. Within the shorter, the two chains are all but equally long. */
#define LIKELY_DELAY 0.2
#define SURE_DELAY 0.02

static const char *const remark_texts[REMARK_COUNT] = {
    [REMARK_BEFORE_ALL_EVENTS] = "[before the first event]",
    [REMARK_AFTER_ALL_EVENTS] = "[after the last event]",
    [REMARK_AFTER_THREAD] = "[after the thread's last event]",
    [REMARK_AFTER_WAKE] = "[after being woken]",
    [REMARK_AFTER_LAUNCH] = "[from the launch to its start]",
    [REMARK_BETWEEN_OPERATIONS] = "[from one operation to the next]",
    [REMARK_INTERRUPTED] = "[interrupted]",
};

/* It goes backwards: all after `time` is in `steps`, and each step makes `time` earlier. */
typedef struct {
    const Waits *waits;
    const GpuOrder *gpu;
    gint64 first, time;
    guint32 thread;
    PackedRows *steps;
    gint64 inferred_from; /* the start of the earliest wait whose cause it took on trust */
    /* The thread that it last left, and the wait at which it did; NULL if there is none. */
    guint32 waiter;
    const Wait *left;
    gint64 gap; /* for the next step */
} Walk;

static void step_back(Walk *walk, gint64 start, TimeKind kind, PathRemark remark, guint32 thread,
                      guint32 position)
{
    start = MAX(start, walk->first);
    if (start >= walk->time)
        return;
    packed_rows_add(walk->steps,
                    (const gint64[]){start, kind, 2 * remark + (walk->time > walk->inferred_from),
                                     (guint32)(thread + 1), (guint32)(position + 1), walk->gap});
    walk->time = start;
    walk->gap = 0;
}

static void step_unattributed(Walk *walk, gint64 start, PathRemark why)
{
    step_back(walk, start, TIME_UNATTRIBUTED, why, NOBODY, NOBODY);
}

static void step_in_wait(Walk *walk, gint64 start, TimeKind kind, PathRemark remark,
                         const Wait *wait)
{
    const WaitingThread *thread = waits_thread(walk->waits, walk->thread);
    guint32 position = wait - (const Wait *)thread->waits->data;
    start = MAX(start, walk->first);
    for (const Wait *other; walk->time > start &&
                            (other = thread_interruption_before(thread, walk->time)) &&
                            other->end > start;) {
        step_back(walk, other->end, kind, remark, walk->thread, position);
        step_back(walk, MAX(other->start, start),
                  wait_is_throttled(other) ? TIME_THROTTLED : other->kind, REMARK_INTERRUPTED,
                  walk->thread, position);
    }
    step_back(walk, start, kind, remark, walk->thread, position);
}

/* Its last long wait, which nothing is known to have ended, took up most of the recording. */
static gboolean slept_through(const Waits *waits, const WaitingThread *thread)
{
    const Wait *wait = thread_wait_at(thread, waits->end / 2);
    return wait && time_kind_may_idle(wait->kind) && wait->kind != TIME_SLEEP &&
           wait->cause == NOBODY && wait->end - wait->start > waits->end / 2 &&
           thread->last_active - wait->end < waits->end / TEARDOWN_SHARE;
}

/* Whether it outlives its main thread only because the process takes a while to end. */
static gboolean only_lingers(const Waits *waits, const WaitingThread *thread)
{
    guint32 number =
        waits_find_thread(waits, global_id_process(thread->id) | global_id_pid(thread->id));
    const WaitingThread *first = number == NOBODY ? thread : waits_thread(waits, number);
    if (first == thread || thread->last_active <= first->last_active)
        return FALSE;
    const Wait *last = thread_wait_before(first, G_MAXINT64);
    if (last && last->is_unfinished && !wait_is_untraced(last))
        return FALSE;
    return thread->last_active - first->last_active <
               (first->last_active - first->start) / TEARDOWN_SHARE ||
           (slept_through(waits, thread) && first->last_active > waits->end / 2);
}

static guint32 next_candidate(const Waits *waits, guint32 number, guint32 member)
{
    guint32 sibling = waits_thread(waits, number)->sibling;
    return member == NOBODY ? number + 1 : sibling == member ? NOBODY : sibling;
}

/*
 * Of the threads of `window`, the one that was last at work by its end, in the process of `member`
 * or, with NOBODY, in any.
 */
static guint32 last_at_work(const Waits *waits, TimeWindow window, guint32 member)
{
    gint64 time = window.end;
    guint32 best = NOBODY;
    gint64 best_score = G_MININT64;
    for (guint32 number = member == NOBODY ? 0 : member; number < waits->threads->len;
         number = next_candidate(waits, number, member)) {
        const WaitingThread *thread = waits_thread(waits, number);
        if (thread->start >= time || !window_has_thread(window, thread->id))
            continue;
        const Wait *wait = thread_wait_before(thread, time);
        gboolean waiting = wait && wait->end >= time && time_kind_waits(wait->kind) &&
                           wait->kind != TIME_NO_CPU && wait->kind != TIME_GPU;
        gint64 score = MIN(thread->last_active, waiting ? wait->start : time) +
                       (thread_is_main(thread) ? SAME_END_NS : 0);
        if (score > best_score && (time < MIN(thread->end, waits->end) ||
                                   window_is_by_thread(window) || !only_lingers(waits, thread))) {
            best = number;
            best_score = score;
        }
    }
    return best;
}

/* From an operation's end back to the call that launched the first of its chain. */
static void walk_gpu(Walk *walk, guint32 position)
{
    guint32 earliest = NOBODY;
    for (; position != NOBODY && walk->time > walk->first;
         position = gpu_predecessor(walk->gpu, position)) {
        GpuOperation operation = gpu_operation_at(walk->gpu->work, position);
        if (earliest != NOBODY)
            step_back(walk, operation.end, TIME_GPU_LATENCY, REMARK_BETWEEN_OPERATIONS, NOBODY,
                      earliest);
        earliest = position;
        if (operation.start >= walk->time)
            break;
        guint32 late = gpu_last_to_join(walk->gpu, position);
        if (late != NOBODY && gpu_operation_at(walk->gpu->work, late).start < walk->time) {
            step_back(walk, gpu_operation_at(walk->gpu->work, late).start, TIME_KERNEL, REMARK_NONE,
                      NOBODY, position);
            walk->inferred_from = MIN(walk->inferred_from, operation.start);
            earliest = position = late;
            continue;
        }
        gboolean computes = operation.task->kind == GPU_KERNEL || operation.task->kind == GPU_GRAPH;
        step_back(walk, operation.start, computes ? TIME_KERNEL : TIME_GPU_MEMORY, REMARK_NONE,
                  NOBODY, position);
    }
    const CudaCall *call =
        earliest == NOBODY ? NULL : gpu_operation_at(walk->gpu->work, earliest).call;
    guint32 launcher = call ? waits_find_thread(walk->waits, call->thread) : NOBODY;
    if (launcher == NOBODY)
        return;
    step_back(walk, call->end, TIME_GPU_LATENCY, REMARK_AFTER_LAUNCH, NOBODY, earliest);
    walk->thread = launcher;
}

static gboolean is_openmp(const Wait *wait)
{
    return wait->kind == TIME_OPENMP_BARRIER || wait->kind == TIME_OPENMP_IDLE ||
           wait->kind == TIME_OPENMP_LOCK || wait->kind == TIME_OPENMP_TASK;
}

/* What the time from a wait's wake to its return went to, where it was not preempted. */
static TimeKind kind_after_wake(const Wait *wait)
{
    if (wait->kind == TIME_MPI || wait->kind == TIME_GPU)
        return wait->kind == TIME_MPI ? TIME_MPI_CALL : TIME_CUDA_CALL;
    if (wait->kind == TIME_SLEEP ||
        (wait->is_inferred && wait->ending == ENDING_TIMEOUT && wait->kind != TIME_MONITOR))
        return wait->kind == TIME_SLEEP ? TIME_SLEEP : TIME_TIMEOUT;
    gboolean is_in_doubt = wait->is_inferred && !is_openmp(wait) && wait->kind != TIME_CHILD;
    return is_in_doubt && wait->end - wait->wake > PROMPT_WAKE_NS ? TIME_NOT_RECORDED
                                                                  : TIME_WAKE_UP;
}

/* From the wake to the return. A woken thread stays blocked, in the report, until it runs. */
static void walk_wake_up(Walk *walk, const Wait *wait)
{
    gboolean wake_is_exact = wait->wake_is_exact || wait->cause_stack || is_openmp(wait) ||
                             (wait->kind == TIME_JOIN && !wait->is_inferred);
    const ActivitySpan *blocked =
        wake_is_exact && wait->end - wait->wake > PROMPT_WAKE_NS
            ? thread_last_blocked(waits_thread(walk->waits, walk->thread), wait->wake, wait->end)
            : NULL;
    if (blocked && blocked->end - MAX(blocked->start, wait->wake) > PROMPT_WAKE_NS &&
        blocked->start - wait->wake < PROMPT_WAKE_NS) {
        step_in_wait(walk, blocked->end, TIME_WAKE_UP, REMARK_NONE, wait);
        gboolean is_throttled =
            quota_explains_delay(walk->waits, walk->thread, wait->wake, blocked->end);
        step_in_wait(walk, wait->wake, is_throttled ? TIME_THROTTLED : TIME_NO_CPU,
                     REMARK_AFTER_WAKE, wait);
    }
    step_in_wait(walk, wait->wake, kind_after_wake(wait), REMARK_NONE, wait);
}

/* What a wait is where the path cannot leave it for another thread. */
static TimeKind kind_unfollowed(const Wait *wait)
{
    if (wait->kind == TIME_GPU)
        return TIME_CUDA_CALL;
    if (wait_timed_out(wait))
        return TIME_TIMEOUT;
    if (wait_is_throttled(wait))
        return TIME_THROTTLED;
    gboolean explains_itself = wait->kind == TIME_NO_CPU || wait->kind == TIME_SLEEP ||
                               wait->kind == TIME_IO || wait->kind == TIME_PAGE_FAULT ||
                               wait->kind == TIME_GIL || !time_kind_waits(wait->kind);
    return explains_itself || wait->cause != NOBODY || wait->ending == ENDING_OUTSIDE
               ? wait->kind
               : TIME_NOT_RECORDED;
}

/*
 * A helper that slept until about when the thread that waits for it began to, was told to go on by
 * that thread. Returns the delay between the two as a part of the sleep, which is 1 if it is not
 * so.
 */
static double delay_after_waiter(const Walk *walk, const Wait *wait)
{
    gboolean ran_out = wait->cause == NOBODY && (wait->kind == TIME_SLEEP || wait_timed_out(wait));
    gboolean is_open = wait->cause == NOBODY ? wait->ending == ENDING_UNKNOWN || ran_out
                                             : wait->is_inferred && wait->cause == walk->waiter;
    if (!walk->left || !is_open || !time_kind_may_idle(wait->kind) ||
        wait->start >= walk->left->start)
        return 1;
    const WaitingThread *thread = waits_thread(walk->waits, walk->thread);
    gboolean is_sibling = global_id_process(thread->id) ==
                          global_id_process(waits_thread(walk->waits, walk->waiter)->id);
    if (thread->runs_go || (is_sibling ? thread_is_main(thread) : walk->left->kind != TIME_CHILD))
        return 1;
    /* The waiter was already waiting for this thread, as for a result before it joins. */
    const Wait *earlier = thread_wait_at(waits_thread(walk->waits, walk->waiter), walk->time - 1);
    if (earlier && earlier != walk->left && earlier->cause == walk->thread &&
        earlier->kind != TIME_NO_CPU && !earlier->is_inferred)
        return 1;
    /* A timer's thread that briefly holds another up has not made it wait for the timer. */
    double delay = (double)(ran_out ? walk->left->end - walk->left->start
                                    : ABS(wait->end - walk->left->start)) /
                   (double)(wait->end - wait->start);
    return ran_out && delay >= SURE_DELAY ? 1 : delay;
}

static void walk_wait(Walk *walk, const Wait *wait)
{
    double delay = delay_after_waiter(walk, wait);
    if (walk->left && delay < LIKELY_DELAY && !is_openmp(wait)) {
        step_in_wait(walk, walk->left->start,
                     wait->cause == NOBODY ? kind_unfollowed(wait) : TIME_NOT_RECORDED, REMARK_NONE,
                     wait);
        walk->inferred_from =
            MIN(walk->inferred_from, delay < SURE_DELAY ? walk->time : wait->start);
        walk->thread = walk->waiter;
        walk->left = NULL;
        return;
    }
    /* The GIL is like a CPU: its holder has no result that the waiter needs. */
    if (wait->kind == TIME_GIL && report_shows_python_frames(walk->waits->report)) {
        step_in_wait(walk, wait->start, TIME_GIL, REMARK_NONE, wait);
        return;
    }
    if (!wait_was_woken(wait) || wait->wake >= walk->time) {
        /* A thread that was blocked just then cannot have woken the one that the walk came from. */
        gboolean is_mismatch = walk->left && wait_was_woken(wait) && wait->kind != TIME_GPU &&
                               wait->kind != TIME_MPI && walk->time - wait->start > PROMPT_WAKE_NS;
        /* Unless its one call sent more than the buffer holds, in turns with its readers. */
        gboolean streams = (wait->kind == TIME_PIPE || wait->kind == TIME_SOCKET) && walk->left &&
                           walk->left->kind == wait->kind &&
                           (strstr(wait_name(walk->waits, wait), "write") ||
                            strstr(wait_name(walk->waits, wait), "send"));
        step_in_wait(walk, wait->start,
                     !is_mismatch ? kind_unfollowed(wait)
                     : streams    ? TIME_IO
                                  : TIME_NOT_RECORDED,
                     REMARK_NONE, wait);
        return;
    }
    walk_wake_up(walk, wait);
    if (wait->kind == TIME_GPU) {
        walk_gpu(walk, wait->cause);
        return;
    }
    walk->waiter = walk->thread;
    walk->left = wait;
    if (wait->is_inferred)
        walk->inferred_from = MIN(walk->inferred_from, wait->start);
    const WaitingThread *cause = waits_thread(walk->waits, wait->cause);
    gboolean has_ended =
        wait->kind == TIME_JOIN || wait->kind == TIME_CHILD || wait->wake >= cause->end;
    /* If it ended in a wait, something else ended it: the process's exit, or a cancellation. */
    gboolean ended_in_wait = has_ended && cause->last_active < walk->time;
    if (ended_in_wait && wait->kind != TIME_JOIN)
        walk->thread =
            last_at_work(walk->waits, (TimeWindow){walk->first, walk->time}, wait->cause);
    else if (!ended_in_wait || cause->last_active > wait->start)
        walk->thread = wait->cause;
}

/* Its creator; failing that, its process's main thread; failing that, the start of the program. */
static guint32 thread_before(const Walk *walk, const WaitingThread *thread)
{
    const Waits *waits = walk->waits;
    guint32 candidates[] = {
        thread->creator,
        waits_find_thread(waits, global_id_process(thread->id) | global_id_pid(thread->id))};
    for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
        if (candidates[i] != NOBODY && waits_thread(waits, candidates[i])->start < walk->time)
            return candidates[i];
    }
    return NOBODY;
}

static void walk_thread(Walk *walk)
{
    const WaitingThread *thread = waits_thread(walk->waits, walk->thread);
    if (thread->start >= walk->time) {
        walk->thread = thread_before(walk, thread);
        return;
    }
    if (thread->end < walk->time)
        step_unattributed(walk, thread->end, REMARK_AFTER_THREAD);
    const Wait *wait = thread_wait_before(thread, walk->time);
    if (wait && wait->end >= walk->time)
        walk_wait(walk, wait);
    else
        step_back(walk, wait ? wait->end : thread->start, TIME_CPU, REMARK_NONE, walk->thread,
                  NOBODY);
}

/* A file may end with GPU work that no call in it waits for. */
static void walk_from_last_event(Walk *walk)
{
    const WaitingThread *thread = waits_thread(walk->waits, walk->thread);
    guint32 last = gpu_last_to_end(walk->gpu, global_id_process(thread->id), walk->time);
    gint64 gpu_end = last == NOBODY ? G_MININT64 : gpu_operation_at(walk->gpu->work, last).end;
    const Wait *wait = thread_wait_before(thread, G_MAXINT64);
    gint64 end = wait && wait_may_be_exit(walk->waits, wait) ? wait->start : thread->end;
    step_unattributed(walk, MAX(gpu_end, end), REMARK_AFTER_ALL_EVENTS);
    if (gpu_end > end)
        walk_gpu(walk, last);
}

/* Whoever asks about a process is not asking about the time before it or after it. */
static TimeWindow while_they_live(const Waits *waits, TimeWindow window)
{
    TimeWindow lives = {window.end, window.start};
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (window_has_thread(window, thread->id))
            lives = (TimeWindow){MIN(lives.start, thread->start), MAX(lives.end, thread->end)};
    }
    return (TimeWindow){MAX(window.start, lives.start), MIN(window.end, lives.end),
                        window.selection};
}

CriticalPath *critical_path(const Waits *waits, TimeWindow window)
{
    return critical_path_of_thread(
        waits, window_is_by_process(window) ? while_they_live(waits, window) : window, NOBODY);
}

/* The threads of `stretch` decide only where it ends. From there it goes through any. */
static void walk_stretch(CriticalPath *path, TimeWindow stretch, guint32 thread, gint64 gap)
{
    Walk walk = {path->waits,
                 path->gpu,
                 stretch.start,
                 stretch.end,
                 thread == NOBODY ? last_at_work(path->waits, stretch, NOBODY) : thread,
                 &path->steps,
                 G_MAXINT64,
                 .gap = gap};
    if (walk.thread != NOBODY)
        walk_from_last_event(&walk);
    while (walk.time > walk.first && walk.thread != NOBODY)
        walk_thread(&walk);
    step_unattributed(&walk, walk.first, REMARK_BEFORE_ALL_EVENTS);
}

CriticalPath *critical_path_of_thread(const Waits *waits, TimeWindow window, guint32 thread)
{
    CriticalPath *path = g_new(CriticalPath, 1);
    *path = (CriticalPath){waits,
                           report_gpu_order(waits->report),
                           MAX(window.start, 0),
                           MIN(window.end, waits->end),
                           {STEP_COLUMN_COUNT}};
    for (PathRemark remark = REMARK_NONE + 1; remark < REMARK_COUNT; remark++)
        path->remarks[remark] = report_intern(waits->report, remark_texts[remark]);

    gint64 reached = path->end;
    for (guint i = window_stretch_count(window); i--;) {
        TimeWindow stretch = window_stretch(window, i);
        stretch = (TimeWindow){MAX(stretch.start, path->start), MIN(stretch.end, path->end),
                               window.selection};
        if (stretch.start >= stretch.end)
            continue;
        walk_stretch(path, stretch, thread, reached - stretch.end);
        path->length += stretch.end - stretch.start;
        reached = stretch.start;
    }
    packed_rows_finish(&path->steps);
    return path;
}

void critical_path_free(CriticalPath *path)
{
    if (path)
        packed_rows_clear(&path->steps);
    g_free(path);
}

void path_reader_fill(PathReader *reader, guint32 row)
{
    const CriticalPath *path = reader->path;
    guint32 first = row / PACKED_BLOCK_ROWS * PACKED_BLOCK_ROWS;
    reader->first = first;
    reader->count = MIN(path->steps.count - first, PACKED_BLOCK_ROWS);
    reader->end = first ? packed_rows_get(&path->steps, first - 1, STEP_START) : path->end;
    for (guint column = 0; column < STEP_COLUMN_COUNT; column++) {
        PackedColumn packed = packed_column(&path->steps, first, column);
        for (guint32 i = 0, count = reader->count; i < count; i++)
            reader->columns[column][i] = packed_column_get(packed, i);
    }
}

TimeWindow critical_path_with_events(const CriticalPath *path)
{
    if (!path->steps.count)
        return (TimeWindow){0};
    PathReader reader = {path};
    PathStep first = path_step(&reader, 0), last = path_step(&reader, path->steps.count - 1);
    return (TimeWindow){
        first.name == path->remarks[REMARK_BEFORE_ALL_EVENTS] ? first.end : first.start,
        last.name == path->remarks[REMARK_AFTER_ALL_EVENTS] ? last.start : last.end};
}
