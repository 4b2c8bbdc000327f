/* Python builds all its locks, queues and joins on semaphores, and its GIL on a condition. */
#include "analysis/waits/gather.h"
#include "analysis/waits/python.h"
#include "model/stacks/python_frames.h"
#include "model/stacks/source_files.h"
#include "report/read/archives.h"

enum {
    LOOKS = 5,
    LEAST_PART_OF_LIFE = 1000,
    MOST_HELPERS = 8,
    WAITS_SEARCHED = 4096,
};

typedef struct {
    Waits *waits;
    guint8 *kinds;       /* what a semaphore stands for, by stack; 0 until it is asked for */
    GHashTable *sources; /* the lines of each file */
} Reading;

static gboolean has_users_python(const Stacks *stacks, guint32 stack)
{
    guint32 depth = 0;
    return stacks->stacks[stack].has_python && python_next_users_frame(stacks, stack, &depth);
}

/* "" if the source is not at hand. */
static const char *source_line(Reading *reading, const Frame *frame)
{
    GPtrArray *lines;
    if (!g_hash_table_lookup_extended(reading->sources, frame->module, NULL, (void **)&lines)) {
        g_auto(SourceFile) source = source_file_find(reading->waits->report, frame->module);
        array_add(reading->waits->sources,
                  ((WaitSource){frame->module, g_str_hash(source.text ?: "")}));
        g_autofree char **all = g_strsplit(source.text ?: "", "\n", -1);
        lines = g_ptr_array_new_with_free_func(g_free);
        for (char **line = all; *line; line++)
            g_ptr_array_add(lines, *line);
        g_hash_table_insert(reading->sources, (char *)frame->module, lines);
    }
    return frame->line && frame->line <= lines->len ? lines->pdata[frame->line - 1] : "";
}

void archive_wait_sources(Archive *archive, Report *report, Array **sources)
{
    archive_copy(archive, sources, sizeof(WaitSource));
    foreach(WaitSource, source, *sources) archive_name(archive, report, &source->path);
}

gboolean wait_sources_are_current(Report *report, const Array *sources)
{
    foreach(const WaitSource, known, sources)
    {
        g_auto(SourceFile) source = source_file_find(report, known->path);
        if (g_str_hash(source.text ?: "") != known->hash)
            return FALSE;
    }
    return TRUE;
}

static TimeKind kind_of_semaphore(Reading *reading, guint32 stack)
{
    const Frame *frame = python_innermost_frame(reading->waits->stacks, stack);
    if (python_frame_is_in(frame, "threading.py")) {
        if (g_str_has_suffix(frame->function, "wait"))
            return TIME_CONDITION;
        gboolean joins = g_str_has_suffix(frame->function, "join") ||
                         g_str_has_suffix(frame->function, "_wait_for_tstate_lock") ||
                         g_str_has_suffix(frame->function, "_shutdown");
        return joins ? TIME_JOIN : TIME_MUTEX;
    }
    /* Idle workers queue at its locks. */
    if (strstr(frame->module, "/multiprocessing/"))
        return TIME_SEMAPHORE;
    /* A SimpleQueue waits just as a lock does, and has no frame of its own. */
    const char *line = source_line(reading, frame);
    line += strspn(line, " \t");
    return g_str_has_prefix(line, "with ") || strstr(line, ".acquire(") ? TIME_MUTEX
                                                                        : TIME_SEMAPHORE;
}

static void read_semaphore(Reading *reading, Wait *wait)
{
    const Stacks *stacks = reading->waits->stacks;
    guint8 *kind = &reading->kinds[wait->stack];
    wait->kind = *kind = *kind ?: kind_of_semaphore(reading, wait->stack);
    /* Without the source, a lock is what is released where it is taken. */
    if (wait->kind == TIME_SEMAPHORE && stacks->stacks[wait->cause_stack].has_python) {
        const Frame *frame = python_innermost_frame(stacks, wait->stack);
        if (frame == python_innermost_frame(stacks, wait->cause_stack) && !frame->is_library)
            wait->kind = TIME_MUTEX;
    }
}

/* Before 3.11, time.sleep is a select with nothing to wait for. */
static gboolean is_old_sleep(Reading *reading, const Wait *wait)
{
    if (wait->cause != NOBODY || !g_str_equal(wait_name(reading->waits, wait), "select"))
        return FALSE;
    const Frame *frame = python_innermost_frame(reading->waits->stacks, wait->stack);
    return strstr(source_line(reading, frame), "sleep(") != NULL;
}

/* The GIL is dropped wherever its holder happens to be, and a library's wake says nothing. */
static void forget_idle_cause_stack(const Waits *waits, Wait *wait)
{
    if (wait->cause_stack &&
        (wait->kind == TIME_GIL || !has_users_python(waits->stacks, wait->cause_stack))) {
        wait->cause_stack = 0;
        wait->wake_is_exact = TRUE;
    }
}

typedef struct {
    gint64 time;
    guint32 holder;
} Release;

/* The other wait for the GIL is that of its last holder, until the next has taken it. */
static gboolean asks_for_gil(const Waits *waits, const Wait *wait)
{
    return wait->kind == TIME_GIL && !g_str_equal(wait_name(waits, wait), "pthread_cond_wait");
}

/* A wait for the GIL times out every 5 ms. Whoever next lets go of it was holding it then. */
static void find_gil_holders(Waits *waits)
{
    g_auto(Lists) releases = lists_init(sizeof(Release));
    foreach(const WaitingThread, thread, waits->threads)
    {
        Array *list = lists_get(&releases, KEY_OF(global_id_process(thread->id)));
        foreach(const Wait, wait, thread->waits)
        {
            if (asks_for_gil(waits, wait) && wait_was_woken(wait))
                array_append(list, &(Release){wait->wake, wait->cause}, 1);
        }
    }
    foreach(Array *, list, releases.all) sort_by_time(*list);
    for (guint32 number = 0; number < waits->threads->len; number++) {
        const WaitingThread *thread = waits_thread(waits, number);
        const Array *list = lists_get(&releases, KEY_OF(global_id_process(thread->id)));
        foreach(Wait, wait, thread->waits)
        {
            if (!asks_for_gil(waits, wait) || wait->cause != NOBODY || wait->is_unfinished)
                continue;
            guint next = first_at_time(list, wait->start + (wait->end - wait->start) / 2);
            guint32 holder = next < list->len ? array_index(list, Release, next).holder : number;
            if (holder != number && waits_thread(waits, holder)->start < wait->end)
                wait_set_cause(wait, holder, wait->end);
        }
    }
}

/* Whole processes of multiprocessing's, which start workers and tidy up after them. */
static gboolean serves_multiprocessing(const Waits *waits, const WaitingThread *thread)
{
    /* A worker begins as a copy of the server, but does not stay there. */
    gint64 time = 0;
    foreach(const Wait, wait, thread->waits)
    {
        if (wait->has_cuda_stack || !waits->stacks->stacks[wait->stack].has_python ||
            wait->end - wait->start < (thread->end - thread->start) / LEAST_PART_OF_LIFE)
            continue;
        const Frame *frame = python_users_frame(waits->stacks, wait->stack);
        if (python_frame_is_in(frame, "multiprocessing/resource_tracker.py") ||
            python_frame_is_in(frame, "multiprocessing/forkserver.py"))
            time +=
                wait->kind == TIME_NO_CPU || wait->kind == TIME_IO ? 0 : wait->end - wait->start;
    }
    return time > (thread->end - thread->start) / 4;
}

/* In a Python process, those that never run the user's Python. */
static void find_helpers(Waits *waits)
{
    g_autofree guint8 *is_users = g_new(guint8, waits->stacks->stack_count);
    for (guint32 stack = 0; stack < waits->stacks->stack_count; stack++)
        is_users[stack] = python_runs_users_code(waits->stacks, stack);
    g_auto(KeySet) processes = {0};
    foreach(WaitingThread, thread, waits->threads)
    {
        gboolean runs_users = FALSE;
        foreach(const Wait, wait, thread->waits) runs_users |=
            !wait->has_cuda_stack && is_users[wait->stack];
        foreach(const Sample, sample, thread->samples) runs_users |=
            waits->sample_stacks == waits->stacks && is_users[sample->stack];
        thread->is_helper = !runs_users && !thread_is_main(thread);
        if (runs_users)
            key_set_add(&processes, KEY_OF(global_id_process(thread->id)));
    }
    foreach(WaitingThread, thread, waits->threads)
    {
        thread->is_helper &=
            key_set_find(&processes, KEY_OF(global_id_process(thread->id))) != KEY_ABSENT;
        thread->is_helper |= serves_multiprocessing(waits, thread);
    }
}

/*
 * Gloo's event loop wakes its waiters each time that its poll times out. They waited for that
 * timer, and not for whatever the loop last did, which may have been long before.
 */
static void blame_timers(const Waits *waits, const WaitingThread *thread)
{
    foreach(Wait, wait, thread->waits)
    {
        if (!wait_was_woken(wait) || wait->kind != TIME_CONDITION ||
            !waits_thread(waits, wait->cause)->is_helper)
            continue;
        const WaitingThread *helper = waits_thread(waits, wait->cause);
        const Wait *poll = thread_wait_at(helper, wait->start);
        if (poll && wait_timed_out(poll) && wait->wake - poll->end < poll->end - poll->start) {
            wait->cause = NOBODY;
            wait->cause_stack = 0;
            wait->ending = ENDING_TIMEOUT;
        }
    }
}

void add_waits_of_python(Waits *waits)
{
    if (!report_shows_python_frames(waits->report))
        return;
    g_autofree guint8 *kinds = g_new0(guint8, waits->stacks->stack_count);
    g_autoptr(GHashTable) sources =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    Reading reading = {waits, kinds, sources};
    foreach(const WaitingThread, thread, waits->threads)
    {
        foreach(Wait, wait, thread->waits)
        {
            if (wait->has_cuda_stack || !waits->stacks->stacks[wait->stack].has_python)
                continue;
            if (wait->kind == TIME_SEMAPHORE)
                read_semaphore(&reading, wait);
            else if (is_old_sleep(&reading, wait))
                wait->kind = TIME_SLEEP;
            forget_idle_cause_stack(waits, wait);
        }
    }
    find_gil_holders(waits);
    find_helpers(waits);
    foreach(const WaitingThread, thread, waits->threads) blame_timers(waits, thread);
}

/* Whom the thread was waiting for at `time`, through any timeouts until `end`, or NOBODY. */
static guint32 awaited_at(const WaitingThread *thread, gint64 time, gint64 end)
{
    const Wait *wait = thread_wait_at(thread, time);
    const Wait *last = (const Wait *)thread->waits->data + thread->waits->len;
    if (!wait || !time_kind_waits(wait->kind) || wait->kind == TIME_NO_CPU)
        return NOBODY;
    for (int i = 0; wait < last && wait->start < end && i < WAITS_SEARCHED; i++, wait++) {
        if (wait_was_woken(wait))
            return wait->kind == TIME_GPU ? NOBODY : wait->cause;
    }
    return NOBODY;
}

static guint32 behind_helpers_at(const Waits *waits, const Wait *wait, gint64 time)
{
    guint32 thread = wait->cause;
    for (int i = 0; thread != NOBODY && waits_thread(waits, thread)->is_helper; i++)
        thread =
            i < MOST_HELPERS ? awaited_at(waits_thread(waits, thread), time, wait->wake) : NOBODY;
    return thread;
}

Wait wait_behind_helpers(const Waits *waits, guint32 waiter, const Wait *wait)
{
    Wait behind = *wait;
    if (!wait_was_woken(wait) || wait->kind == TIME_GPU || wait->kind == TIME_GIL ||
        time_kind_is_lock(wait->kind) || !waits_thread(waits, wait->cause)->is_helper)
        return behind;
    /* If the helpers were at work for most of the time, they are the cause. */
    guint32 thread = NOBODY;
    int found = 0;
    for (int i = 0; i < LOOKS; i++) {
        gint64 time = wait->start + (wait->wake - wait->start) / (2L * LOOKS) * (2 * i + 1);
        guint32 seen = behind_helpers_at(waits, wait, time);
        if (seen != NOBODY && seen != waiter) {
            thread = seen;
            found++;
        }
    }
    if (found > LOOKS / 2) {
        behind.cause = thread;
        behind.cause_stack = 0;
    }
    return behind;
}
