#include "analysis/waits/advice.h"

#include "analysis/waits/gpu_advice.h"
#include "analysis/waits/memory_findings.h"
#include "analysis/waits/python.h"
#include "model/mpi/messages.h"

#define FOR_OUTSIDE \
    "The input for %s comes from outside the recording. Ask for it sooner, or profile its source " \
    "too."

/* For time that the path spends so. Those without a "%s" are about all of their kind together. */
static const char *const for_time[TIME_KIND_COUNT] = {
    [TIME_CPU] = "Make %s faster, or spread its work over more threads.",
    [TIME_OS_CALL] = "Call %s less often, with more to do each time.",
    [TIME_CUDA_CALL] = "Call %s less often, or while the GPU has work.",
    [TIME_MPI_CALL] = "Spend less in %s: send less, or overlap it with work.",
    [TIME_KERNEL] = "Make the kernel %s faster.",
    [TIME_GPU_MEMORY] = "Move less data in %s, or overlap it with kernels.",
    [TIME_GPU_LATENCY] = "Launch fewer and larger kernels, or use a CUDA graph.",
    [TIME_WAKE_UP] = "Hand work from thread to thread less often, in larger batches.",
    [TIME_OVERHEAD] =
        "That is the profiler's cost, not the program's. Trace less to see the true time.",
    [TIME_TIMEOUT] =
        "Nothing ended %s but its timeout. Shorten that, or wake it when there is work.",
    [TIME_NO_CPU] = "Run fewer threads, or give the program more CPUs.",
    [TIME_THROTTLED] = "Raise the CPU quota of its cgroup or container, or use less CPU time.",
    [TIME_IO] = "Overlap %s with other work, or ask for less.",
    [TIME_PAGE_FAULT] = "Take fewer page faults in %s: reuse memory, or use huge pages.",
    [TIME_SLEEP] = "Shorten %s, or wait for the event itself.",
    [TIME_PIPE] = FOR_OUTSIDE,
    [TIME_SOCKET] = FOR_OUTSIDE,
    [TIME_POLL] = FOR_OUTSIDE,
};

#define FOR_A_LOCK "%s waits for a lock that %s holds. Do less under it, or split it."
#define FOR_ONE_LOCK "Threads take turns at a lock in %s. Do less under it, or split it."
#define FOR_A_MONITOR \
    "Threads take turns at a monitor in %s, whose holder is in %s. Do less under it, or split it."
#define FOR_THE_GIL \
    "Python runs one thread at a time. Use processes, or code that releases the GIL."
#define FOR_OTHER_PROGRAMS "Other programs took the CPUs. Run it where there are fewer of them."
#define FOR_CROWDED_RANKS "The ranks took CPUs from each other. Give each rank a core."
#define FOR_A_BARRIER "%s waits at a barrier for a thread that is in %s. Even out their work."
#define FOR_IMBALANCE "Imbalance: %s is late, in %s. Even out the ranks' work."
#define FOR_A_PROGRAM "The command %s computes the longest. Give it less to do, or split it."
#define FOR_A_LOADER \
    "%s fetches a batch. Give the DataLoader more workers, or less to do for each sample."
#define FOR_SYNCING \
    "Make %s wait for the disk less often: write more at a time, or use a faster one."
#define FOR_MAJOR_FAULTS \
    "Pages are read from storage in %s. Run it again with a warm cache, or read ahead."

static const char *text_for_share(const PathShare *share)
{
    if (share->kind == TIME_CPU && *share->name == '[')
        return NULL;
    /* What it waited for is not known, so neither is what would help. */
    if (share->unexplained > share->time / 2 ||
        (time_kind_may_idle(share->kind) && share->kind != TIME_SLEEP && !share->is_outside))
        return NULL;
    if (share->kind == TIME_MPI_CALL && g_str_equal(share->name, "MPI_Finalize"))
        return NULL;
    if (share->kind == TIME_PAGE_FAULT && share_has_major_faults(share))
        return FOR_MAJOR_FAULTS;
    if (share->kind == TIME_IO &&
        (g_str_has_prefix(share->name, "fsync") || g_str_has_prefix(share->name, "fdatasync")))
        return FOR_SYNCING;
    if (share->is_range && g_str_has_suffix(share->name, "DataLoaderIter.__next__"))
        return FOR_A_LOADER;
    if (share->is_range)
        return "Make the range %s faster. Samples would tell what it spends its time on.";
    if (share->kind == TIME_CPU && share->is_of_file)
        return "Give %s less to do, or spread its work over more threads.";
    return for_time[share->kind];
}

static const char *text_for_no_cpu(const Waits *waits, const PathShare *share)
{
    if (share->other_programs > share->own_threads)
        return FOR_OTHER_PROGRAMS;
    if (!share->own_threads)
        return "Give the program more CPUs, or run less beside it.";
    gboolean has_ranks = share->thread != NOBODY &&
                         report_rank(waits->report, waits_thread(waits, share->thread)->id) >= 0;
    return has_ranks ? FOR_CROWDED_RANKS : for_time[TIME_NO_CPU];
}

static void add_for_shares(Array *list, const Waits *waits, const Array *shares,
                           gboolean names_program, TimeWindow window)
{
    PathShare together[TIME_KIND_COUNT] = {0};
    foreach(const PathShare, share, shares)
    {
        const char *text = names_program && share->kind == TIME_CPU && share->is_of_file
                               ? NULL
                               : text_for_share(share);
        if (share->kind == TIME_NO_CPU) {
            /* Where both took CPUs, each is a matter of its own. */
            gint64 known = share->own_threads + share->other_programs;
            PathShare own = *share, others = *share;
            own.other_programs = others.own_threads = 0;
            own.time = known ? share->own_threads : share->time;
            others.time = share->other_programs;
            array_append(list,
                         (Advice[]){{own.time, text_for_no_cpu(waits, &own), .share = own},
                                    {others.time, FOR_OTHER_PROGRAMS, .share = others}},
                         2);
        } else if (share->kind == TIME_THROTTLED) {
            array_append(list,
                         &(Advice){share->time, text, .share = *share,
                                   .quota = quota_use(waits, share->thread, window)},
                         1);
        } else if (text && strstr(text, "%s")) {
            array_append(list, &(Advice){share->time, text, {share->name}, *share}, 1);
        } else if (text) {
            together[share->kind].time += share->time;
            together[share->kind].count += share->count;
            together[share->kind].samples += share->samples;
        }
    }
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++) {
        together[kind].kind = kind;
        if (together[kind].time)
            array_append(
                list, &(Advice){together[kind].time, for_time[kind], .share = together[kind]}, 1);
    }
}

/* A compiler has no hot function, and its user could not change one. Returns whether it is so. */
static gboolean add_for_program(Array *list, const Waits *waits, const Array *shares,
                                const Array *programs)
{
    const PathShare *program = programs->len > 1 ? &array_index(programs, PathShare, 0) : NULL;
    if (!program || !program->process || report_rank(waits->report, program->process) >= 0)
        return FALSE;
    gint64 all = 0, hottest = 0;
    foreach(const PathShare, share, shares)
    {
        all += share_lacks_cpu(share) ? 0 : share->time;
        if (share->kind == TIME_CPU && *share->name != '[' && !share->is_of_file)
            hottest = MAX(hottest, share->time);
    }
    gint64 computing = (gint64)MIN(program->samples * (double)waits->sample_period, (double)all);
    if (computing <= all / 4 || hottest >= computing / 4)
        return FALSE;
    array_append(list, &(Advice){computing, FOR_A_PROGRAM, {program->name}, *program}, 1);
    return TRUE;
}

static gint64 time_on_path_in(const Array *shares, const char *function)
{
    gint64 time = 0;
    foreach(const PathShare, share, shares) time += share->name == function ? share->time : 0;
    return time;
}

/* With even work, each of the team would have a part of what the others waited for. */
static gint64 gain_from_balance(const Array *shares, const Array *parts, const WaitGroup *group)
{
    g_auto(KeySet) team = {0};
    foreach(const WaitGroup, part, parts)
    {
        if (part->kind != group->kind || part->longest->cause == NOBODY)
            continue;
        key_set_add(&team, KEY_OF(part->thread));
        key_set_add(&team, KEY_OF(part->longest->cause));
    }
    return MIN(group->time / MAX(team.count, 1),
               MAX(group->time_on_path, time_on_path_in(shares, group->cause)));
}

static Advice advice_for_wait(const Waits *waits, const Array *shares, const Array *parts,
                              const WaitGroup *group)
{
    Advice advice = {group->time_on_path, NULL, {group->waiter, group->cause}, .group = *group};
    gboolean is_uneven = group->kind == TIME_BARRIER || group->kind == TIME_OPENMP_BARRIER ||
                         (group->kind == TIME_MPI && !g_str_has_prefix(group->cause, "MPI_") &&
                          !g_str_equal(group->cause, WITHOUT_CPU));
    if (group->kind == TIME_GIL) {
        advice.text = FOR_THE_GIL;
    } else if (group->longest->cause == NOBODY || group->role != WAIT_MATTERS) {
        return advice;
    } else if (group->kind == TIME_MONITOR) {
        advice.text = FOR_A_MONITOR;
        advice.names[1] = group->meanwhile ?: group->cause;
    } else if (time_kind_is_lock(group->kind)) {
        advice.text = group->waiter == group->cause ? FOR_ONE_LOCK : FOR_A_LOCK;
    } else if (is_uneven) {
        advice.text = group->kind == TIME_MPI ? FOR_IMBALANCE : FOR_A_BARRIER;
        advice.gain = gain_from_balance(shares, parts, group);
        if (group->kind == TIME_MPI)
            advice.names[0] = waits_program_name(waits, group->cause_process);
    }
    return advice;
}

static int compare_advice(const void *left, const void *right)
{
    return COMPARE(((const Advice *)right)->gain, ((const Advice *)left)->gain);
}

Array *advice_for(const Waits *waits, const GpuUse *gpu, const Array *shares, const Array *programs,
                  const Array *groups, const Array *parts, TimeWindow window)
{
    enum {
        GROUPS_CONSIDERED = 64,
    };
    Array *list = array_new(sizeof(Advice));
    gboolean names_program = add_for_program(list, waits, shares, programs);
    add_for_shares(list, waits, shares, names_program, window);
    for (guint i = 0; i < MIN(groups->len, GROUPS_CONSIDERED); i++) {
        Advice advice = advice_for_wait(waits, shares, parts, &array_index(groups, WaitGroup, i));
        if (advice.gain && advice.text)
            array_add(list, advice);
    }
    adapt_advice_to_gpu(list, waits, gpu, window);
    adapt_advice_to_memory(list, waits, window);
    adapt_advice_to_python(list, waits, shares, parts);
    sort_array(list, compare_advice);
    return list;
}

BusiestFunction busiest_function(const Waits *waits, const Array *parts, TimeWindow window)
{
    g_auto(Namer) namer = namer_init(waits);
    g_auto(Groups) times = groups_init(sizeof(gint64), NULL);
    BusiestFunction busiest = {0};
    foreach(const WaitingThread, thread, waits->threads)
    {
        Array samples = slice_by_time(thread->samples, window.start, window.end);
        foreach(const Sample, sample, &samples)
        {
            /* A runtime that spins is waiting, not working. */
            const Wait *wait = thread_wait_before(thread, sample->time);
            if (!window_has_event(window, thread->id, sample->time, sample->time) ||
                (wait && wait->end > sample->time))
                continue;
            const char *function = name_of_sample(&namer, sample);
            gint64 *time = groups_get(&times, KEY_OF((gintptr)function));
            *time = saturating_add(*time, sample->weight * waits->sample_period);
            if (*time > busiest.time)
                busiest = (BusiestFunction){function, *time};
        }
    }
    foreach(const PathShare, share, parts)
    {
        if (share->kind == TIME_CPU && share->name == busiest.function)
            busiest.time_on_path += share->time;
    }
    return busiest;
}
