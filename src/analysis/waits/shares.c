#include "analysis/waits/shares.h"

#include "analysis/waits/names.h"
#include "analysis/waits/sync_index.h"
#include "analysis/waits/throttling.h"
#include "model/events/nvtx_ranges.h"
#include "model/mpi/messages.h"

enum {
    RANGE_LOOKS = 20000,
    /* No ordinary page fault takes longer, even in a virtual machine. */
    LONGEST_FAULT_NS = 20000,
    FAULT_REACH_NS = 50000000,
    /* A launch takes microseconds, unless it loads code or finds the queue full. */
    STALL_NS = 2000000,
    LEAST_TARGET_PART = 10,
    NEARLY_ALL_PERCENT = 80,
};

/* A thread's CPU time on the path, and the samples that lie in it. */
typedef struct {
    gint64 time, inferred;
    double weight, weight_given;
    gint64 time_given;
} ThreadTotal;

typedef struct {
    const Waits *waits;
    Namer namer;
    Groups shares;
    ThreadTotal *threads;
    Groups faulting; /* gint64: CPU time on the path, by thread and position in its `faults` */
    gint64 range_step;
    SyncIndex crowding;  /* by thread: when a rank was ready to run on the CPU that it had */
    const Array *ranges; /* at least those that are open at a look; NULL if the file has none */
} Tally;

static PathShare *share_of(Tally *tally, TimeKind kind, const char *name, guint32 thread,
                           const char *target)
{
    PathShare *share = groups_get(
        &tally->shares, KEY_OF((gint64)thread << 8 | kind, (gintptr)name, (gintptr)target));
    if (!share->name)
        *share = (PathShare){
            0,
            kind,
            name,
            target,
            thread,
            thread == NOBODY ? 0 : global_id_process(waits_thread(tally->waits, thread)->id)};
    return share;
}

static void note_stretch(PathShare *share, TimeWindow stretch, guint32 thread)
{
    if (stretch.end - stretch.start <= share->longest.end - share->longest.start)
        return;
    share->longest = stretch;
    share->longest_thread = thread;
}

/* Without knowing what it was on, a read or a write may have waited for another thread. */
static gboolean may_have_peer(const Waits *waits, const Wait *wait)
{
    static const char *const words[] = {"read", "write", "recv", "send", "lock", "connect"};
    for (size_t i = 0;
         wait->ending == ENDING_UNKNOWN && !wait_target(waits, wait) && i < G_N_ELEMENTS(words);
         i++) {
        if (strstr(wait_name(waits, wait), words[i]) &&
            !g_str_has_prefix(wait_name(waits, wait), "pread") &&
            !g_str_has_prefix(wait_name(waits, wait), "pwrite"))
            return TRUE;
    }
    return FALSE;
}

static SyncIndex list_crowding(const Waits *waits, TimeWindow window)
{
    SyncIndex index = sync_index_init();
    foreach(const WaitingThread, thread, waits->threads)
    {
        if (!thread->interruptions->len || report_rank(waits->report, thread->id) < 0)
            continue;
        for (int list = 0; list < 2; list++) {
            Array those = slice_by_time(list ? thread->waits : thread->interruptions, window.start,
                                        window.end);
            foreach(const Wait, wait, &those)
            {
                if (wait->kind == TIME_NO_CPU && wait->cause != NOBODY &&
                    global_id_process(waits_thread(waits, wait->cause)->id) !=
                        global_id_process(thread->id))
                    sync_index_add(&index, (SyncKey){wait->cause},
                                   (SyncEvent){wait->start, wait->end});
            }
        }
    }
    sync_index_sort(&index);
    return index;
}

/* MPI spins, so a call that keeps another rank from its CPU may well be waiting for that rank. */
static gint64 take_out_crowding(Tally *tally, const PathStep *step)
{
    gint64 time = 0, until = step->end;
    for (const SyncEvent *other;
         until > step->start &&
         (other = sync_index_last(&tally->crowding, (SyncKey){step->thread}, until - 1, NOBODY)) &&
         other->end > step->start;
         until = other->time)
        time += window_overlap((TimeWindow){step->start, until}, other->time, other->end);
    if (!time)
        return 0;
    const char *name =
        report_intern(tally->waits->report, "[spinning on the CPU that another rank needs]");
    PathShare *share = share_of(tally, TIME_NO_CPU, name, step->thread, NULL);
    share->time += time;
    share->own_threads += time;
    return time;
}

static void add_step(Tally *tally, const PathStep *step, gboolean is_resumed)
{
    const Wait *wait = step->interruption ?: step->wait;
    gint64 time = step->end - step->start -
                  (step->kind == TIME_MPI_CALL ? take_out_crowding(tally, step) : 0);
    gboolean has_target = wait && step->kind != TIME_WAKE_UP && step->kind != TIME_NO_CPU &&
                          step->kind != TIME_THROTTLED;
    PathShare *share = share_of(tally, step->kind, name_of_step(&tally->namer, step), step->thread,
                                has_target ? wait_target(tally->waits, wait) : NULL);
    share->time += time;
    note_stretch(share, (TimeWindow){step->start, step->end}, step->thread);
    share->count += !is_resumed;
    share->inferred += step->is_inferred ? time : 0;
    if (step->operation.task)
        share->process = step->operation.task->process;
    if (step->operation.task && step->kind == TIME_GPU_MEMORY) {
        const GpuOperation *copy = &step->operation;
        share->pageable += gpu_copy_is_pageable(copy->task) ? time : 0;
        share->bytes += (double)MAX(copy->bytes, 0) * (double)time /
                        (double)MAX(time_between(copy->start, copy->end), time);
    }
    if (!wait)
        return;
    if (step->kind == TIME_CUDA_CALL && time >= STALL_NS) {
        share->stalled += time;
        share->stalls++;
    }
    if (step->kind == TIME_NOT_RECORDED || (step->kind == TIME_GIL && wait->cause == NOBODY) ||
        (step->kind == TIME_IO && wait->cause == NOBODY && may_have_peer(tally->waits, wait)))
        share->unexplained += time;
    if (wait->kind == TIME_NO_CPU && !wait_is_for_unknown_cpu(wait))
        *(wait->cause == NOBODY ? &share->other_programs : &share->own_threads) += time;
    share->faults += step->kind == TIME_PAGE_FAULT;
    share->major_faults += step->kind == TIME_PAGE_FAULT;
    share->is_outside |= wait->ending == ENDING_OUTSIDE;
}

/* The function with the most of the thread's samples on the path. */
static const char *busiest_of(const Tally *tally, guint32 thread)
{
    const PathShare *busiest = NULL;
    foreach(const PathShare, share, tally->shares.records)
    {
        if (share->thread == thread && share->samples > (busiest ? busiest->samples : 0))
            busiest = share;
    }
    return busiest ? busiest->name : report_intern(tally->waits->report, THROTTLED_NAME);
}

/* Without scheduling events, it may have been anything but time on a CPU. */
static void add_unsampled(Tally *tally, guint32 number, gint64 time, TimeWindow window)
{
    Report *report = tally->waits->report;
    const WaitingThread *thread = waits_thread(tally->waits, number);
    gint64 throttled = time > 0 && !thread->history
                           ? MIN(time, throttled_at_most(tally->waits, number, window))
                           : 0;
    if (throttled)
        share_of(tally, TIME_THROTTLED, busiest_of(tally, number), number, NULL)->time += throttled;
    time -= throttled;
    if (time > 0 && !thread->history && thread->runnable_time && thread->samples->len) {
        double ready = (double)thread->running_time + (double)thread->runnable_time;
        double part = MIN((double)tally->threads[number].time / ready, 1);
        gint64 preempted =
            CLAMP((gint64)((double)thread->runnable_time * part) - throttled, 0, time);
        share_of(tally, TIME_NO_CPU, report_intern(report, "[preempted]"), number, NULL)->time +=
            preempted;
        time -= preempted;
    }
    if (time <= 0)
        return;
    const char *process = report_process_name(report, thread->id);
    const char *name = process ? report_intern_printf(report, "[not sampled, in %s]", process)
                               : report_intern(report, "[not sampled]");
    PathShare *share =
        share_of(tally, thread->history ? TIME_CPU : TIME_UNATTRIBUTED, name, number, NULL);
    share->time += time;
    share->unexplained += thread->history ? 0 : time;
}

/* A step is cut into pieces of this length, and each is named by a look at its middle. */
static gint64 look_length(const Tally *tally, const PathStep *step, gint64 start)
{
    return MIN(step->end - start, tally->range_step);
}

static gboolean is_open_at_a_look(gint64 thread, gint64 start, gint64 end, void *looks)
{
    const SyncEvent *look =
        sync_index_last(looks, (SyncKey){thread}, saturating_add(end, -1), NOBODY);
    return look && look->time >= start;
}

static NvtxRanges *read_ranges_on_path(const Tally *tally, const CriticalPath *path)
{
    gboolean all_have_samples = TRUE;
    foreach(const WaitingThread, thread, tally->waits->threads) all_have_samples &=
        thread->samples->len > 0;
    if (all_have_samples || !report_has_rows(tally->waits->report, "NVTX_EVENTS"))
        return NULL;
    g_auto(SyncIndex) looks = sync_index_init();
    PathReader reader = {path};
    for (guint32 i = 0; i < path->steps.count; i++) {
        PathStep step = path_step(&reader, i);
        const WaitingThread *thread =
            step.kind == TIME_CPU ? waits_thread(tally->waits, step.thread) : NULL;
        if (!thread || thread->samples->len)
            continue;
        for (gint64 start = step.start, time; start < step.end; start += time) {
            time = look_length(tally, &step, start);
            sync_index_add(&looks, (SyncKey){thread->id}, (SyncEvent){start + time / 2});
        }
    }
    sync_index_sort(&looks);
    return looks.events->len
               ? nvtx_ranges_read(tally->waits->report,
                                  &(RangeQuery){ALL_TIME, NAMES_FOLDED, is_open_at_a_look, &looks})
               : NULL;
}

/* Without samples, the program's own ranges are the best that there is. */
static void add_by_ranges(Tally *tally, const PathStep *step)
{
    const WaitingThread *thread = waits_thread(tally->waits, step->thread);
    for (gint64 start = step->start, time; start < step->end; start += time) {
        time = tally->ranges ? look_length(tally, step, start) : step->end - start;
        const NvtxRange *range =
            tally->ranges ? nvtx_range_at(tally->ranges, thread->id, start + time / 2) : NULL;
        if (!range) {
            tally->threads[step->thread].time += time;
            continue;
        }
        /* Of the calls that PyTorch's Python tracer lists, a built-in one cannot be changed. */
        if (g_str_has_prefix(range->label->text, "<built-in "))
            range = nvtx_parent(range) ?: range;
        PathShare *share = share_of(tally, TIME_CPU, range->label->full_name, step->thread, NULL);
        share->time += time;
        share->inferred += step->is_inferred ? time : 0;
        share->is_range = TRUE;
        note_stretch(share,
                     (TimeWindow){MAX(range->start, step->start), MIN(range->end, step->end)},
                     step->thread);
    }
}

static void add_by_samples(Tally *tally, const PathStep *step)
{
    const WaitingThread *thread = waits_thread(tally->waits, step->thread);
    ThreadTotal *total = &tally->threads[step->thread];
    total->time += step->end - step->start;
    total->inferred += step->is_inferred ? step->end - step->start : 0;
    TimeWindow run = {step->start, step->start};
    const char *last_name = NULL;
    for (guint i = thread_first_sample(thread, step->start); i < thread->samples->len; i++) {
        const Sample *sample = &array_index(thread->samples, Sample, i);
        if (sample->time >= step->end)
            break;
        PathShare *share = share_of(tally, kind_of_sample(&tally->namer, sample),
                                    name_of_sample(&tally->namer, sample), step->thread, NULL);
        share->samples += sample->weight;
        run = (TimeWindow){share->name == last_name ? run.start : run.end, sample->time};
        last_name = share->name;
        note_stretch(share, run, step->thread);
        total->weight += sample->weight;
    }
    for (guint i = thread->faults ? first_at_time(thread->faults, step->end) : 0; i--;) {
        const PageFaults *faults = &array_index(thread->faults, PageFaults, i);
        if (faults->end <= step->start)
            break;
        *(gint64 *)groups_get(&tally->faulting, KEY_OF(step->thread, i)) +=
            window_overlap((TimeWindow){faults->start, faults->end}, step->start, step->end);
    }
}

static void share_out_cpu_time(Tally *tally)
{
    foreach(PathShare, share, tally->shares.records)
    {
        if (share->samples <= 0)
            continue;
        ThreadTotal *total = &tally->threads[share->thread];
        gint64 whole = waits_sampled_time(tally->waits, total->weight, total->time);
        total->weight_given += share->samples;
        gint64 due = total->weight_given >= total->weight
                         ? whole
                         : (gint64)((double)whole * total->weight_given / total->weight);
        gint64 time = CLAMP(due, total->time_given, whole) - total->time_given;
        share->time += time;
        share->inferred += (gint64)((double)time * (double)total->inferred / (double)total->time);
        total->time_given += time;
    }
}

/* Its time outside every wait and call. */
static gint64 time_computing(const WaitingThread *thread, TimeWindow window)
{
    gint64 time = window.end - window.start;
    for (guint i = first_at_time(thread->waits, window.end); i--;) {
        const Wait *wait = &array_index(thread->waits, Wait, i);
        if (wait->end <= window.start)
            break;
        time -= window_overlap(window, wait->start, wait->end);
    }
    return time;
}

/*
 * The faults of a stretch go to the functions that were sampled in it. So does the CPU time that
 * its samples do not cover, which was spent in the kernel, as far as so many faults can explain it.
 */
static void add_faults(Tally *tally, guint32 number, const PageFaults *faults, gint64 on_path)
{
    const WaitingThread *thread = waits_thread(tally->waits, number);
    const Sample *all = (const Sample *)thread->samples->data;
    const Sample *first = all + thread_first_sample(thread, faults->start),
                 *end = all + thread_first_sample(thread, faults->end);
    double computing = (double)time_computing(thread, (TimeWindow){faults->start, faults->end});
    double part = MIN((double)on_path / MAX(computing, 1), 1), weight = 0;
    for (const Sample *sample = first; sample < end; sample++)
        weight += sample->weight;
    /* Swap that is compressed in memory makes major faults that never leave the CPU. */
    double major = (double)MAX(faults->major - faults->waits, 0),
           count = (double)faults->minor + major;
    double in_kernel = CLAMP(computing - weight * (double)tally->waits->sample_period, 0,
                             count * LONGEST_FAULT_NS);
    if (first == end) {
        first = thread_nearest_sample(thread, faults->start, faults->start - FAULT_REACH_NS,
                                      faults->end + FAULT_REACH_NS);
        end = first ? first + 1 : NULL;
    }
    ThreadTotal *total = &tally->threads[number];
    for (const Sample *sample = first; sample != end; sample++) {
        double its_part = part / (double)(end - first);
        PathShare *share =
            share_of(tally, TIME_PAGE_FAULT, name_of_sample(&tally->namer, sample), number, NULL);
        gint64 time = thread->history ? (gint64)MIN(in_kernel * its_part,
                                                    (double)(total->time - total->time_given))
                                      : 0;
        share->faults += count * its_part;
        share->major_faults += major * its_part;
        share->time += time;
        total->time_given += time;
    }
}

Array *critical_path_parts(const CriticalPath *path, const Array *ranges)
{
    const Waits *waits = path->waits;
    g_autofree ThreadTotal *threads = g_new0(ThreadTotal, waits->threads->len);
    Tally tally = {waits,
                   namer_init(waits),
                   groups_init(sizeof(PathShare), NULL),
                   threads,
                   groups_init(sizeof(gint64), NULL),
                   waits->end / RANGE_LOOKS + 1,
                   list_crowding(waits, (TimeWindow){path->start, path->end})};
    NvtxRanges *read = ranges ? NULL : read_ranges_on_path(&tally, path);
    tally.ranges = read ? read->ranges : ranges;
    PathReader reader = {path};
    const Wait *interrupted = NULL;
    for (guint32 i = 0; i < path->steps.count; i++) {
        PathStep step = path_step(&reader, i);
        if (step.kind != TIME_CPU)
            add_step(&tally, &step, interrupted && interrupted == step.wait);
        else if (waits_thread(waits, step.thread)->samples->len)
            add_by_samples(&tally, &step);
        else
            add_by_ranges(&tally, &step);
        interrupted = step.interruption ? step.wait : NULL;
    }
    share_out_cpu_time(&tally);
    for (guint32 i = 0; i < tally.faulting.keys.count; i++) {
        const gint64 *key = key_set_key(&tally.faulting.keys, i);
        add_faults(&tally, key[0],
                   &array_index(waits_thread(waits, key[0])->faults, PageFaults, key[1]),
                   array_index(tally.faulting.records, gint64, i));
    }
    for (guint32 number = 0; number < waits->threads->len; number++)
        add_unsampled(&tally, number, threads[number].time - threads[number].time_given,
                      (TimeWindow){path->start, path->end});
    Array *parts = array_ref(tally.shares.records);
    groups_clear(&tally.shares);
    groups_clear(&tally.faulting);
    sync_index_clear(&tally.crowding);
    namer_clear(&tally.namer);
    g_clear_pointer(&read, nvtx_ranges_free);
    return parts;
}

static int compare_shares(const void *left, const void *right)
{
    const PathShare *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(a->kind, b->kind) ?: g_strcmp0(a->name, b->name);
}

static void add_part(PathShare *total, const PathShare *part)
{
    if (part->time > total->thread_time || !total->time) {
        total->thread = part->thread;
        total->thread_time = part->time;
    }
    total->time += part->time;
    note_stretch(total, part->longest, part->longest_thread);
    total->is_of_file |= part->is_of_file;
    total->is_outside |= part->is_outside;
    total->count += part->count;
    total->samples += part->samples;
    total->faults += part->faults;
    total->major_faults += part->major_faults;
    total->is_range |= part->is_range;
    total->stalled += part->stalled;
    total->stalls += part->stalls;
    total->bytes += part->bytes;
    total->pageable += part->pageable;
    total->inferred += part->inferred;
    total->unexplained += part->unexplained;
    total->own_threads += part->own_threads;
    total->other_programs += part->other_programs;
}

Array *shares_merged(const Array *parts)
{
    g_auto(Groups) times = groups_init(sizeof(gint64), NULL);
    foreach(const PathShare, part, parts)
    {
        *(gint64 *)groups_get(&times, KEY_OF(part->kind, (gintptr)part->name)) += part->time;
        *(gint64 *)groups_get(
            &times, KEY_OF(part->kind, (gintptr)part->name, (gintptr)part->target)) += part->time;
    }
    g_auto(Groups) merged = groups_init(sizeof(PathShare), NULL);
    g_auto(Groups) by_process = groups_init(sizeof(gint64), NULL);
    foreach(const PathShare, part, parts)
    {
        gint64 whole = *(gint64 *)groups_get(&times, KEY_OF(part->kind, (gintptr)part->name));
        gint64 on_target = *(gint64 *)groups_get(
            &times, KEY_OF(part->kind, (gintptr)part->name, (gintptr)part->target));
        const char *target = on_target >= whole / LEAST_TARGET_PART ? part->target : NULL;
        PathShare *total =
            groups_get(&merged, KEY_OF(part->kind, (gintptr)part->name, (gintptr)target));
        total->kind = part->kind;
        total->name = part->name;
        total->target = target;
        total->has_many_targets |= target != part->target;
        add_part(total, part);
        *(gint64 *)groups_get(&by_process, KEY_OF(total - (PathShare *)merged.records->data,
                                                  part->process)) += part->time;
    }
    for (guint32 i = 0; i < by_process.keys.count; i++) {
        const gint64 *key = key_set_key(&by_process.keys, i);
        PathShare *total = &array_index(merged.records, PathShare, key[0]);
        if (array_index(by_process.records, gint64, i) >= total->time / 100 * NEARLY_ALL_PERCENT)
            total->process = key[1];
    }
    Array *shares = array_ref(merged.records);
    sort_array(shares, compare_shares);
    return shares;
}
