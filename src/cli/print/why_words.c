#include "cli/print/why_words.h"

#include "cli/print/prose.h"
#include "model/mpi/messages.h"

/* How time on the path is spent, and what a thread waits for. */
static const struct {
    const char *spent, *awaited;
} words[TIME_KIND_COUNT] = {
    [TIME_CPU] = {"computing in %s"},
    [TIME_OS_CALL] = {"in calls to %s"},
    [TIME_CUDA_CALL] = {"in calls to %s"},
    [TIME_MPI_CALL] = {"in calls to %s"},
    [TIME_KERNEL] = {"on the GPU, in the kernel %s"},
    [TIME_GPU_MEMORY] = {"on the GPU, in %s"},
    [TIME_GPU_LATENCY] = {"getting GPU work started %s"},
    [TIME_WAKE_UP] = {"waking up from %s"},
    [TIME_UNATTRIBUTED] = {"not attributed %s"},
    [TIME_STARTUP] = {"start-up, in %s"},
    [TIME_NOT_RECORDED] = {"waiting in %s"},
    [TIME_TIMEOUT] = {"waiting for a timeout: %s"},
    [TIME_THROTTLED] = {"held back by its cgroup's CPU quota, mostly in %s"},
    [TIME_MUTEX] = {NULL, "a mutex held by"},
    [TIME_RWLOCK] = {NULL, "a read-write lock held by"},
    [TIME_BARRIER] = {NULL, "a barrier, whose last thread was in"},
    [TIME_JOIN] = {NULL, "a thread to end, which was in"},
    [TIME_CHILD] = {NULL, "the child process"},
    [TIME_GPU] = {NULL, "the GPU to finish"},
    [TIME_OPENMP_BARRIER] = {NULL, "an OpenMP barrier, whose last thread was in"},
    [TIME_OPENMP_TASK] = {NULL, "an OpenMP task, from a thread in"},
    [TIME_OPENMP_LOCK] = {NULL, "an OpenMP lock held by"},
    [TIME_FILE_LOCK] = {NULL, "a file lock held by"},
    [TIME_MONITOR] = {NULL, "a monitor held by"},
    [TIME_NO_CPU] = {"ready to run, but with no free CPU"},
    [TIME_GIL] = {"waiting for Python's GIL, in %s"},
    [TIME_IO] = {"waiting for I/O: %s"},
    [TIME_PAGE_FAULT] = {"in page faults, in %s"},
    [TIME_CONDITION] = {NULL, "a condition variable signalled by"},
    [TIME_SEMAPHORE] = {NULL, "a semaphore posted by"},
    [TIME_FUTEX] = {NULL, "a futex woken by"},
    [TIME_PIPE] = {"waiting for a pipe that leads outside: %s", "a pipe, with the other end in"},
    [TIME_SOCKET] = {"waiting for a peer outside the recording: %s",
                     "a socket, with the other end in"},
    [TIME_EVENTFD] = {NULL, "an eventfd written by a thread in"},
    [TIME_SIGNAL] = {NULL, "a signal from a thread in"},
    [TIME_POLL] = {"waiting for input: %s"},
    [TIME_SLEEP] = {"asleep: %s"},
};

static void add_percent(GString *text, double percent)
{
    g_string_append_printf(text, "%.*f%%", percent >= 0.05 && percent < 0.95, percent);
}

void add_words(GString *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *at = format; *at; at++) {
        if (*at != '%')
            g_string_append_c(text, *at);
        else if (*++at == 's')
            prose_add_name(text, va_arg(arguments, const char *));
        else if (*at == 't')
            prose_add_time(text, va_arg(arguments, gint64));
        else if (*at == 'p')
            add_percent(text, va_arg(arguments, double));
        else if (*at == 'b')
            prose_add_bytes(text, va_arg(arguments, gint64));
        else
            g_string_append_printf(text, "%" G_GINT64_FORMAT, va_arg(arguments, gint64));
    }
    va_end(arguments);
}

gint64 rounded_count(double count)
{
    gint64 whole = (gint64)(MIN(count, 1e18) + 0.5), unit = 1;
    while (whole / unit >= 1000)
        unit *= 10;
    return (whole + unit / 2) / unit * unit;
}

double percent_of_wall(const Explanation *why, gint64 time)
{
    return 100 * (double)time / (double)why->wall;
}

void print_timed(const char *lead, gint64 time, GString *text)
{
    g_autoptr(GString) amount = g_string_new(NULL);
    prose_add_time(amount, time);
    g_autofree char *whole_lead = g_strdup_printf("%6s %9s ", lead, amount->str);
    print_paragraph(whole_lead, text->str);
    g_string_truncate(text, 0);
}

void print_share(const Explanation *why, gint64 time, GString *text)
{
    g_autofree char *percent = g_strdup_printf("%.0f%%", percent_of_wall(why, time));
    print_timed(percent, time, text);
}

void describe_share(GString *text, const Waits *waits, const PathShare *share)
{
    const char *format = words[share->kind].spent ?: "waiting in %s";
    if (time_kind_may_idle(share->kind) && share->kind != TIME_SLEEP && !share->is_outside)
        format = "waiting in %s";
    else if (share->kind == TIME_THROTTLED && !share->name)
        format = "held back by its cgroup's CPU quota";
    else if (share->kind == TIME_OVERHEAD)
        format = report_is_from_weft(waits->report) ? "weft's overhead: %s"
                                                    : "the profiler's overhead: %s";
    else if (share->is_range)
        format = share->thread != NOBODY && waits_thread(waits, share->thread)->history
                     ? "computing in the range %s"
                     : "on the host, in the range %s";
    else if (share->kind == TIME_CPU && g_str_has_prefix(share->name, "[not "))
        format = "computing %s";
    else if (share->kind == TIME_PAGE_FAULT && g_str_equal(share->name, PAGE_FAULT_NAME))
        format = "in page faults";
    else if (share->kind == TIME_NOT_RECORDED && g_str_equal(share->name, GO_SCHEDULER))
        format = "waiting inside Go's scheduler or its system calls";
    else if (share->kind == TIME_NOT_RECORDED && g_str_equal(share->name, NO_TRACED_CALL))
        format = "off the CPU outside any traced call";
    else if (share->kind == TIME_NOT_RECORDED && g_str_equal(share->name, UNSEEN_WAIT))
        format = "in waits too short to be seen from outside";
    add_words(text, format, share->name);
    if (share->has_many_targets && share->kind == TIME_IO)
        add_words(text, ", on many files");
    if (share->target)
        add_words(text, ", on %s", share->target);
    if (share->kind == TIME_PAGE_FAULT && share->faults >= 1)
        add_words(text, ", about %n of them", rounded_count(share->faults));
    if (share->unexplained > share->time / 2 && share->kind != TIME_GIL)
        add_words(text, "; cause not recorded");
}

static gboolean has_namesake(const Waits *waits, gint64 process)
{
    const char *name = waits_program_name(waits, process);
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (thread_is_main(thread) && global_id_process(thread->id) != process &&
            waits_program_name(waits, thread->id) == name)
            return TRUE;
    }
    return FALSE;
}

void describe_process(GString *text, const Waits *waits, gint64 process)
{
    add_words(text, has_namesake(waits, process) ? "%s, pid %n" : "%s",
              waits_program_name(waits, process), (gint64)report_pid(waits->report, process));
}

static gboolean has_other_process(const Waits *waits, gint64 process)
{
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (global_id_process(thread->id) != process)
            return TRUE;
    }
    return FALSE;
}

void describe_owner(GString *text, const Explanation *explanation, const PathShare *share)
{
    const Waits *waits = explanation->waits;
    g_autoptr(GString) owner = g_string_new(NULL);
    gboolean has_several = share->process && has_other_process(waits, share->process);
    if (share_lacks_cpu(share))
        return;
    if (has_several && !g_str_has_prefix(share->name, "[not "))
        describe_process(owner, waits, share->process);
    const WaitingThread *thread =
        share->thread == NOBODY ? NULL : waits_thread(waits, share->thread);
    if (thread && !thread_is_main(thread) && !thread->runs_go &&
        share->thread_time > share->time / 10 * 8) {
        const char *name = report_thread_name(waits->report, thread->id);
        add_words(owner, owner->len ? ", thread " : "thread ");
        if (name && g_strcmp0(name, report_process_name(waits->report, thread->id)) != 0)
            add_words(owner, "%s",
                      g_str_has_prefix(name, "thread ") ? name + strlen("thread ") : name);
        else
            add_words(owner, "%n", (gint64)report_tid(waits->report, thread->id));
    }
    if (share_is_inferred(share))
        add_words(owner, owner->len ? "; inferred" : "inferred");
    if (owner->len)
        g_string_append_printf(text, " (%s)", owner->str);
}

static void describe_without_cause(GString *text, const Waits *waits, const WaitGroup *group)
{
    const Wait *wait = group->longest;
    if (group->kind == TIME_CHILD && group->target) {
        add_words(text, " in %s, polling for the child process %s", wait_name(waits, wait),
                  group->target);
        return;
    }
    if (group->kind == TIME_PAGE_FAULT)
        add_words(text, " for a page from storage, in a page fault");
    else if (wait->label == LABEL_GO_SCHEDULER)
        add_words(text, " inside Go's scheduler or its system calls");
    else if (wait->label == LABEL_UNSEEN)
        add_words(text, ", too briefly to be seen from outside");
    else
        add_words(text, wait_is_untraced(wait) ? " outside any traced call" : " in %s",
                  wait_name(waits, wait));
    if (group->target)
        add_words(text, " on %s", group->target);
    if (wait_timed_out(wait))
        add_words(text, ", until the timeout");
    else if (wait->ending == ENDING_OUTSIDE && group->kind != TIME_IO)
        add_words(text, ", for something outside the recording");
    else if (!wait->is_unfinished && group->kind != TIME_SLEEP && group->kind != TIME_IO &&
             group->kind != TIME_PAGE_FAULT)
        add_words(text, "; cause not recorded");
}

static void describe_late_rank(GString *text, const Waits *waits, const WaitGroup *group)
{
    const char *rank = group->cause_time > group->time / 10 * 8
                           ? waits_program_name(waits, group->cause_process)
                           : "a rank";
    add_words(text, " in %s for %s, which ", wait_name(waits, group->longest), rank);
    if (g_str_equal(group->cause, WITHOUT_CPU))
        add_words(text, "had no free CPU");
    else
        add_words(text,
                  g_str_has_prefix(group->cause, "MPI_") ? "was in %s"
                                                         : "was late, in %s: an imbalance",
                  group->cause);
}

static void describe_cause(GString *text, const Waits *waits, const WaitGroup *group)
{
    const char *awaited = words[group->kind].awaited;
    gboolean takes_turns = time_kind_is_lock(group->kind) && group->waiter == group->cause;
    if (group->target && group->kind != TIME_CHILD)
        add_words(text, " on %s", group->target);
    /* Python's futures and queues are built on these, and signal inside the library. */
    gboolean is_for_result = (group->kind == TIME_CONDITION || group->kind == TIME_SEMAPHORE) &&
                             !group->longest->cause_stack && python_name_place(group->cause);
    if (group->is_relayed || is_for_result)
        add_words(text, " for the work of %s", group->cause);
    else if (awaited)
        add_words(text, takes_turns ? " for %s another thread in %s" : " for %s %s", awaited,
                  group->cause);
    else if (*wait_name(waits, group->longest) == '[')
        add_words(text, " until woken by a thread in %s", group->cause);
    else
        add_words(text, " in %s, for a thread in %s", wait_name(waits, group->longest),
                  group->cause);
    gint64 own = global_id_process(waits_thread(waits, group->thread)->id);
    if (group->cause_process && group->cause_process != own && group->kind != TIME_CHILD) {
        add_words(text, " (");
        if (group->cause_time > group->time / 10 * 8)
            describe_process(text, waits, group->cause_process);
        else
            add_words(text, "%s", waits_program_name(waits, group->cause_process));
        add_words(text, ")");
    }
    if (group->meanwhile && group->meanwhile != group->cause &&
        (group->longest->cause_stack || group->kind == TIME_MONITOR))
        add_words(text, "; that thread was mostly in %s", group->meanwhile);
    if (group->time_inferred > group->time / 2)
        add_words(text, " (inferred)");
}

void describe_thread(GString *text, const Waits *waits, guint32 number)
{
    const WaitingThread *thread = waits_thread(waits, number);
    const char *name = report_thread_name(waits->report, thread->id);
    if (thread_is_main(thread))
        add_words(text, "the main thread");
    else if (name && g_strcmp0(name, report_process_name(waits->report, thread->id)) != 0)
        add_words(text, "thread %s", name);
    else
        add_words(text, "thread %n", (gint64)report_tid(waits->report, thread->id));
    if (has_other_process(waits, global_id_process(thread->id)))
        describe_process(g_string_append(text, " of "), waits, global_id_process(thread->id));
}

void describe_wait(GString *text, const Waits *waits, const WaitGroup *group)
{
    const Wait *longest = group->longest;
    gboolean is_call = group->place && *group->place == '[' &&
                       g_str_has_prefix(group->place + 1, wait_name(waits, longest));
    if (!group->place || group->place == wait_name(waits, longest) || is_call)
        add_words(text, group->count == 1 ? "A thread" : "Threads");
    else
        add_words(text, "%s", group->place);
    add_words(text, group->count == 1 ? " waited" : " waited %n times", group->count);
    if (group->kind == TIME_GIL)
        add_words(text, " for Python's global interpreter lock");
    else if (wait_is_throttled(longest))
        add_words(text, " for the next period of their CPU quota");
    else if (wait_is_for_unknown_cpu(longest))
        add_words(text, " for a CPU; perf record --sample-cpu shows who had it");
    else if (group->kind == TIME_NO_CPU)
        add_words(text, longest->cause == NOBODY ? " for a CPU that another program had"
                                                 : " for a CPU that another of them had");
    else if (longest->cause == NOBODY)
        describe_without_cause(text, waits, group);
    else if (group->kind == TIME_MPI)
        describe_late_rank(text, waits, group);
    else {
        if (is_call && group->kind == TIME_GPU)
            add_words(text, " in %s", wait_name(waits, longest));
        describe_cause(text, waits, group);
    }
    add_words(text, longest->is_unfinished ? ", and was still waiting at the end." : ".");
}

static void describe_evidence(GString *text, const Advice *advice)
{
    const PathShare *share = &advice->share;
    const char *thing = share->kind == TIME_KERNEL || share->kind == TIME_GPU_LATENCY ? "launch"
                        : share->kind == TIME_GPU_MEMORY                              ? "operation"
                        : share->kind == TIME_WAKE_UP                                 ? "wake-up"
                        : share->kind == TIME_OVERHEAD                                ? "stall"
                                                                                      : "call";
    if (advice->group.count)
        add_words(text, advice->group.count == 1 ? "%n wait of %t" : "%n waits, %t in all",
                  advice->group.count, advice->group.time);
    else if (advice->gpu_idle)
        add_words(text, "%t of gaps between its operations", advice->gpu_idle);
    else if (share->kind == TIME_THROTTLED)
        g_string_append_printf(text, "a quota of %.3g CPUs ran out in %jd of %jd periods",
                               advice->quota.cpus, (intmax_t)advice->quota.throttled_periods,
                               (intmax_t)advice->quota.periods);
    else if (share->kind == TIME_NO_CPU)
        add_words(text,
                  share->own_threads || share->other_programs ? "%t preempted on the path"
                                                              : "%t ready to run on the path",
                  share->time);
    else if (share->kind == TIME_PAGE_FAULT && share->faults >= 1)
        add_words(text, "about %n faults on the path", rounded_count(share->faults));
    else if (share->samples > 0 && (!share->count || share->kind == TIME_CPU))
        add_words(text, "%n samples on the path", (gint64)MIN(share->samples, 1e18));
    else if (share->count > 1)
        add_words(text,
                  g_str_has_suffix(thing, "ch") ? "%n %ses on the path, %t each"
                                                : "%n %ss on the path, %t each",
                  share->count, thing, share->time / share->count);
    else
        add_words(text, share->count ? "one %s on the path" : "its range on the path", thing);
    if (share->target)
        add_words(text, ", on %s", share->target);
    if (share->bytes >= 1 && share->time)
        add_words(text, "; %b at %b/s", (gint64)MIN(share->bytes, 1e18),
                  (gint64)MIN(share->bytes * 1e9 / (double)share->time, 1e18));
    if (advice->swapped)
        add_words(text, ", with up to %b in swap", advice->swapped);
    if (advice->memory_limit)
        add_words(text, ", at a limit of %b", advice->memory_limit);
    if (share_is_inferred(share) || advice->group.time_inferred > advice->group.time / 2)
        add_words(text, "; inferred");
}

void describe_advice(GString *text, const Advice *advice)
{
    add_words(text, advice->text, advice->names[0], advice->names[1]);
    add_words(text, " (Seen: ");
    describe_evidence(text, advice);
    add_words(text, ".)");
}
