#include "analysis/waits/advice.h"

#include "analysis/waits/condense.h"
#include "analysis/waits/names.h"

/* For time that the path spends so. Those without a "%s" are about all of their kind together. */
static const char *const for_time[TIME_KIND_COUNT] = {
    [TIME_CPU] = "Make %s faster, or spread its work over more threads.",
    [TIME_OS_CALL] = "Call %s less often, with more to do each time.",
    [TIME_CUDA_CALL] = "Call %s less often, or while the GPU has work.",
    [TIME_MPI_CALL] = "Spend less in %s: send less, or overlap it with work.",
    [TIME_KERNEL] = "Make the kernel %s faster.",
    [TIME_GPU_MEMORY] = "Move less data in %s, use pinned memory, or overlap it with kernels.",
    [TIME_GPU_LATENCY] = "Launch fewer and larger kernels, or use a CUDA graph.",
    [TIME_WAKE_UP] = "Hand work from thread to thread less often, in larger batches.",
    [TIME_NO_CPU] = "Run fewer threads, or give the program more CPUs.",
    [TIME_IO] = "Overlap %s with other work, or ask for less.",
    [TIME_SLEEP] = "Shorten %s, or wait for the event itself.",
    [TIME_POLL] = "The input for %s comes from outside the program; ask for it sooner.",
};

#define FOR_A_LOCK "%s waits for a lock that %s holds. Do less under it, or split it."
#define FOR_ONE_LOCK "Threads take turns at a lock in %s. Do less under it, or split it."
#define FOR_OTHER_PROGRAMS "Other programs took the CPUs. Run it where there are fewer of them."
#define FOR_A_BARRIER "%s waits at a barrier for a thread that is in %s. Even out their work."

/* For a wait whose end the path runs through. */
static const char *const for_wait[TIME_KIND_COUNT] = {
    [TIME_MUTEX] = FOR_A_LOCK,
    [TIME_RWLOCK] = FOR_A_LOCK,
    [TIME_OPENMP_LOCK] = FOR_A_LOCK,
    [TIME_GIL] = "Python runs one thread at a time. Use processes, or code that releases the GIL.",
    [TIME_BARRIER] = FOR_A_BARRIER,
    [TIME_OPENMP_BARRIER] = FOR_A_BARRIER,
    [TIME_MPI] = "%s waits for a rank that is in %s. Even out the ranks' work.",
};

static int compare_advice(const void *left, const void *right)
{
    return COMPARE(((const Advice *)right)->gain, ((const Advice *)left)->gain);
}

static gboolean lost_cpus_to_others(const GArray *groups)
{
    foreach(const WaitGroup, group, groups)
    {
        if (group->kind == TIME_NO_CPU)
            return !g_str_equal(group->cause, OWN_THREADS);
    }
    return FALSE;
}

GArray *advice_for(const GArray *shares, const GArray *groups)
{
    GArray *list = g_array_new(FALSE, FALSE, sizeof(Advice));
    gint64 together[TIME_KIND_COUNT] = {0};
    foreach(const PathShare, share, shares)
    {
        const char *text = for_time[share->kind];
        if (text && !strstr(text, "%s"))
            together[share->kind] += share->time;
        else if (text && !(share->kind == TIME_CPU && *share->name == '['))
            g_array_append_vals(list, &(Advice){share->time, text, {share->name}}, 1);
    }
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++) {
        gboolean is_crowded_out = kind == TIME_NO_CPU && lost_cpus_to_others(groups);
        if (together[kind])
            g_array_append_vals(
                list,
                &(Advice){together[kind], is_crowded_out ? FOR_OTHER_PROGRAMS : for_time[kind]}, 1);
    }
    foreach(const WaitGroup, group, groups)
    {
        Advice advice = {group->time_on_path, for_wait[group->kind], {group->waiter, group->cause}};
        if (time_kind_is_lock(group->kind) && group->waiter == group->cause)
            advice.text = FOR_ONE_LOCK;
        if (advice.gain && advice.text &&
            (group->longest->cause != NOBODY || group->kind == TIME_GIL))
            g_array_append_val(list, advice);
    }
    sort_array(list, compare_advice);
    return list;
}

BusiestFunction busiest_function(const Waits *waits, const GArray *shares, TimeWindow window)
{
    g_auto(Namer) namer = namer_init(waits);
    g_auto(Groups) times = groups_init(sizeof(gint64), NULL);
    BusiestFunction busiest = {0};
    foreach(const WaitingThread, thread, waits->threads)
    {
        foreach(const Sample, sample, thread->samples)
        {
            /* A runtime that spins is waiting, not working. */
            const Wait *wait = thread_wait_before(thread, sample->time);
            if (!window_touches(window, sample->time, sample->time) ||
                (wait && wait->end > sample->time))
                continue;
            const char *function = name_of_sample(&namer, sample);
            gint64 *time = groups_get(&times, KEY_OF((gintptr)function));
            *time = saturating_add(*time, sample->weight * waits->sample_period);
            if (*time > busiest.time)
                busiest = (BusiestFunction){function, *time};
        }
    }
    foreach(const PathShare, share, shares)
    {
        if (share->kind == TIME_CPU && share->name == busiest.function)
            busiest.time_on_path = share->time;
    }
    return busiest;
}
