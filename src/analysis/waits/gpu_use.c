#include "analysis/waits/gpu_use.h"

#include "analysis/waits/repeats.h"
#include "model/lacks/lacks.h"
#include "model/stacks/python_frames.h"

enum {
    /* Computing is named by so many looks in the whole window. */
    LOOKS = 20000,
    MOST_GPUS_SHARING_LOOKS = 50,
    /* Of more operations than this, the short gaps are sampled in proportion to their lengths. */
    MOST_GAPS = 100000,
    /* A wait is followed to the thread that ended it so many times. */
    MOST_HANDOFFS = 3,
};

HostActivity activity_of_cuda_call(const char *function)
{
    static const struct {
        const char *word;
        HostActivity activity;
    } words[] = {
        {"Launch", HOST_LAUNCHING},
        {"Memcpy", HOST_COPYING},
        {"Memset", HOST_COPYING},
        {"MemPrefetch", HOST_COPYING},
        {"Synchronize", HOST_SYNCHRONIZING},
        {"Query", HOST_SYNCHRONIZING},
        {"Malloc", HOST_ALLOCATING},
        {"Alloc", HOST_ALLOCATING},
        {"Free", HOST_ALLOCATING},
        {"HostRegister", HOST_ALLOCATING},
        {"HostUnregister", HOST_ALLOCATING},
        {"MemCreate", HOST_ALLOCATING},
        {"MemMap", HOST_ALLOCATING},
        {"MemUnmap", HOST_ALLOCATING},
        {"MemRelease", HOST_ALLOCATING},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
        if (strstr(function, words[i].word))
            return words[i].activity;
    }
    return HOST_IN_CUDA;
}

/* The time of one activity in one phase. Only some of it may have names. */
typedef struct {
    double time, named, most;
    const char *name;
    double most_in_range;
    const char *range;
    TimeWindow longest;
} Total;

typedef struct {
    const Waits *waits;
    TimeWindow window;
    Namer namer;
    const Array *ranges; /* or NULL */
    gint64 look;
    Total totals[IDLE_PHASE_COUNT][HOST_ACTIVITY_COUNT];
    Groups names; /* double, by phase, activity and name */
    Groups known; /* gint64: what was found of a call, a range or a stack, plus one */
    gboolean sees_cpu;
    Groups stems;
    TimeWindow longest_kernel, longest_copy;

    /* The gap at hand */
    IdlePhase phase;
    double weight;
    guint32 earlier_launcher;
} Tally;

typedef enum {
    KNOWN_OF_CALL,
    KNOWN_OF_RANGE,
    KNOWN_OF_STACK,
} Known;

static void keep_longer(const Tally *tally, TimeWindow *longest, gint64 start, gint64 end)
{
    TimeWindow inside = {MAX(start, tally->window.start), MIN(end, tally->window.end)};
    if (time_between(inside.start, inside.end) > longest->end - longest->start)
        *longest = inside;
}

static void add(Tally *tally, HostActivity activity, const char *name, gint64 start, gint64 end)
{
    double time = tally->weight * (double)window_overlap(tally->window, start, end);
    Total *total = &tally->totals[tally->phase][activity];
    total->time += time;
    keep_longer(tally, &total->longest, start, end);
    if (!name || time <= 0)
        return;
    double *named = groups_get(&tally->names, KEY_OF(tally->phase, activity, (gintptr)name));
    *named += time;
    total->named += time;
    if (*named > total->most) {
        total->most = *named;
        total->name = name;
    }
}

static void add_to_range(Tally *tally, HostActivity activity, const NvtxRange *range, gint64 start,
                         gint64 end)
{
    Total *total = &tally->totals[tally->phase][activity];
    const char *name = range_stem(tally->waits->report, &tally->stems, range);
    double *time = groups_get(&tally->names, KEY_OF(tally->phase, activity, (gintptr)name, TRUE));
    *time += tally->weight * (double)window_overlap(tally->window, start, end);
    if (*time > total->most_in_range) {
        total->most_in_range = *time;
        total->range = name;
    }
}

static gboolean speaks_of_loading(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return strstr(lower, "dataload") || strstr(lower, "data_load") || strstr(lower, "data load") ||
           strstr(lower, "iteratorgetnext");
}

static gboolean stack_is_loading(Tally *tally, const Stacks *stacks, guint32 stack)
{
    if (!stacks->stacks[stack].has_python)
        return FALSE;
    gint64 *known = groups_get(&tally->known, KEY_OF(KNOWN_OF_STACK, (gintptr)stacks, stack));
    for (guint32 depth = 0; !*known && depth < stacks->stacks[stack].depth; depth++) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        if (frame->is_python && python_frame_is_in(frame, "utils/data/dataloader.py"))
            *known = 2;
    }
    *known = *known ?: 1;
    return *known == 2;
}

/* The range around `range`, or itself, that says that the program is loading data; or NULL. */
static const NvtxRange *loading_range(Tally *tally, const NvtxRange *range)
{
    enum {
        MOST_LEVELS = 64,
    };
    for (int level = 0; range && level < MOST_LEVELS; range = nvtx_parent(range), level++) {
        gint64 *known =
            groups_get(&tally->known, KEY_OF(KNOWN_OF_RANGE, (gintptr)range->label->text));
        *known = *known ?: 1 + speaks_of_loading(range->label->text);
        if (*known == 2)
            return range;
    }
    return NULL;
}

static const NvtxRange *range_at(const Tally *tally, const WaitingThread *thread, gint64 time)
{
    return tally->ranges ? nvtx_range_at(tally->ranges, thread->id, time) : NULL;
}

static void add_computing(Tally *tally, const WaitingThread *thread, gint64 start, gint64 end)
{
    gint64 reach = MAX(tally->look, tally->waits->sample_period);
    for (gint64 from = start, to; from < end; from = to) {
        to = MIN(from + tally->look, end);
        gint64 middle = from + (to - from) / 2;
        const NvtxRange *range = range_at(tally, thread, middle);
        const NvtxRange *loader = loading_range(tally, range);
        const Sample *sample = thread_nearest_sample(thread, middle, MAX(middle - reach, start),
                                                     MIN(middle + reach, end));
        HostActivity activity =
            sample && kind_of_sample(&tally->namer, sample) == TIME_OVERHEAD ? HOST_IN_PROFILER
            : loader ||
                    (sample && stack_is_loading(tally, tally->waits->sample_stacks, sample->stack))
                ? HOST_LOADING
                : HOST_COMPUTING;
        add(tally, activity, sample ? name_of_sample(&tally->namer, sample) : NULL, from, to);
        if (range)
            add_to_range(tally, activity, loader ?: range, from, to);
        /* Nothing could tell the next look from this one. */
        if (!tally->ranges && !thread->samples->len) {
            add(tally, activity, NULL, to, end);
            return;
        }
    }
}

static gboolean reads(const char *call)
{
    return strstr(call, "read") || strstr(call, "recv") || strstr(call, "get") ||
           strstr(call, "scan");
}

static HostActivity activity_of_call(Tally *tally, const Wait *wait)
{
    gint64 *known =
        groups_get(&tally->known, KEY_OF(KNOWN_OF_CALL, (gintptr)wait_name(tally->waits, wait)));
    *known = *known ?: 1 + activity_of_cuda_call(wait_name(tally->waits, wait));
    return *known - 1;
}

static HostActivity activity_of_wait(Tally *tally, const WaitingThread *thread, const Wait *wait)
{
    TimeKind kind = wait->kind;
    if (kind == TIME_CUDA_CALL || kind == TIME_GPU)
        return activity_of_call(tally, wait);
    if (kind == TIME_OVERHEAD || kind == TIME_NO_CPU)
        return kind == TIME_OVERHEAD ? HOST_IN_PROFILER : HOST_WITHOUT_CPU;
    if (kind == TIME_MPI || kind == TIME_MPI_CALL || kind == TIME_STARTUP)
        return HOST_COMMUNICATING;
    if (kind == TIME_PAGE_FAULT || (kind == TIME_IO && reads(wait_name(tally->waits, wait))) ||
        stack_is_loading(tally, tally->waits->stacks, wait->stack) ||
        loading_range(tally, range_at(tally, thread, wait->start + (wait->end - wait->start) / 2)))
        return HOST_LOADING;
    return time_kind_waits(kind) ? HOST_WAITING : HOST_IN_OS;
}

static void add_thread(Tally *tally, guint32 number, gint64 start, gint64 end, int handoffs);

/* A thread that waits for work, as PyTorch's autograd thread does, is not what holds the GPU up. */
static void add_wait(Tally *tally, guint32 number, const Wait *wait, gint64 start, gint64 end,
                     int handoffs)
{
    HostActivity activity = activity_of_wait(tally, waits_thread(tally->waits, number), wait);
    if (activity == HOST_WAITING && handoffs < MOST_HANDOFFS) {
        gboolean is_followed = wait_was_woken(wait);
        guint32 other = is_followed ? wait->cause : tally->earlier_launcher;
        if (other != NOBODY && other != number &&
            (is_followed || (!handoffs && time_kind_may_idle(wait->kind)))) {
            gint64 until = is_followed ? CLAMP(wait->wake, start, end) : end;
            add_thread(tally, other, start, until, handoffs + 1);
            start = until;
        }
    }
    gboolean has_place =
        activity == HOST_WAITING || activity == HOST_LOADING || activity == HOST_IN_OS;
    PathStep step = {start, end, wait->kind, number, wait_name(tally->waits, wait), .wait = wait};
    if (start < end)
        add(tally, activity,
            has_place ? name_of_step(&tally->namer, &step) : wait_name(tally->waits, wait), start,
            end);
}

static void add_thread(Tally *tally, guint32 number, gint64 start, gint64 end, int handoffs)
{
    if (start >= end)
        return;
    if (number == NOBODY) {
        add(tally, HOST_UNKNOWN, NULL, start, end);
        return;
    }
    const WaitingThread *thread = waits_thread(tally->waits, number);
    tally->sees_cpu &= thread->history || thread->samples->len;
    if (start < thread->start || end > thread->end) {
        guint32 main_thread = waits_find_thread(tally->waits, global_id_process(thread->id) |
                                                                  global_id_pid(thread->id));
        guint32 other = handoffs >= MOST_HANDOFFS || main_thread == number ? NOBODY : main_thread;
        add_thread(tally, other, start, MIN(thread->start, end), handoffs + 1);
        add_thread(tally, other, MAX(thread->end, start), end, handoffs + 1);
        start = MAX(start, thread->start);
        end = MIN(end, thread->end);
    }
    for (guint i = first_at_time(thread->waits, end); i-- && start < end;) {
        const Wait *wait = &array_index(thread->waits, Wait, i);
        if (wait->end <= start)
            break;
        add_computing(tally, thread, wait->end, end);
        if (wait_may_be_exit(tally->waits, wait))
            add(tally, HOST_UNKNOWN, NULL, MAX(wait->start, start), MIN(wait->end, end));
        else
            add_wait(tally, number, wait, MAX(wait->start, start), MIN(wait->end, end), handoffs);
        end = wait->start;
    }
    add_computing(tally, thread, start, end);
}

static guint32 launcher_of(const Tally *tally, const GpuOperation *operation)
{
    return operation && operation->call ? waits_find_thread(tally->waits, operation->call->thread)
                                        : NOBODY;
}

/* One process on one GPU, as far as its operations have been passed. */
typedef struct {
    GpuBusy gpu;
    GpuOperation last; /* without a task before the first */
    gint64 busy_until, kernels_until, in_kernels, computing_until, computing;
    gint64 idle[IDLE_PHASE_COUNT];
    gint64 unsampled; /* idle time since the last short gap that was looked into */
} Use;

static void add_gap(Tally *tally, Use *use, const GpuOperation *next, gint64 least)
{
    gint64 start = MAX(use->last.task ? use->busy_until : G_MININT64, tally->window.start);
    gint64 end = MIN(next ? next->start : G_MAXINT64, tally->window.end);
    gint64 length = start < end ? window_overlap(tally->window, start, end) : 0;
    if (!length)
        return;
    tally->phase = !use->last.task ? IDLE_BEFORE : next ? IDLE_BETWEEN : IDLE_AFTER;
    use->idle[tally->phase] += length;
    tally->weight = 1;
    if (length < least && tally->phase == IDLE_BETWEEN) {
        use->unsampled += length;
        if (use->unsampled < least)
            return;
        use->unsampled -= least;
        tally->weight = (double)least / (double)length;
    }
    tally->earlier_launcher = launcher_of(tally, &use->last);
    guint32 launcher = launcher_of(tally, next);
    gint64 launched = launcher == NOBODY ? end : CLAMP(next->call->end, start, end);
    add(tally, HOST_AHEAD, NULL, launched, end);
    add_thread(tally, launcher != NOBODY || next ? launcher : tally->earlier_launcher, start,
               launched, 0);
}

static void add_operation(Tally *tally, Use *use, const GpuOperation *operation)
{
    if (!use->last.task) {
        use->gpu = (GpuBusy){operation->task->process, operation->task->device};
        use->busy_until = use->kernels_until = use->computing_until = operation->start;
    }
    use->gpu.busy +=
        window_overlap(tally->window, MAX(operation->start, use->busy_until), operation->end);
    gboolean is_kernel = operation->task->kind == GPU_KERNEL || operation->task->kind == GPU_GRAPH;
    if (!is_kernel || !gpu_task_is_collective(operation->task))
        keep_longer(tally, is_kernel ? &tally->longest_kernel : &tally->longest_copy,
                    operation->start, operation->end);
    if (is_kernel) {
        use->in_kernels += window_overlap(tally->window, MAX(operation->start, use->kernels_until),
                                          operation->end);
        use->kernels_until = MAX(use->kernels_until, operation->end);
        if (!gpu_task_is_collective(operation->task)) {
            use->computing += window_overlap(
                tally->window, MAX(operation->start, use->computing_until), operation->end);
            use->computing_until = MAX(use->computing_until, operation->end);
        }
    }
    if (!use->last.task || operation->end >= use->busy_until)
        use->last = *operation;
    use->busy_until = MAX(use->busy_until, operation->end);
}

static int compare_shares(const void *left, const void *right)
{
    const IdleShare *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: COMPARE(a->activity, b->activity);
}

static int compare_gpus(const void *left, const void *right)
{
    return COMPARE(((const GpuBusy *)left)->busy, ((const GpuBusy *)right)->busy);
}

static void fill_shares(GpuUse *result, const Tally *tally, IdlePhase phase)
{
    double all = 0;
    for (HostActivity activity = 0; activity < HOST_ACTIVITY_COUNT; activity++)
        all += tally->totals[phase][activity].time;
    for (HostActivity activity = 0; activity < HOST_ACTIVITY_COUNT; activity++) {
        const Total *total = &tally->totals[phase][activity];
        result->shares[phase][activity] = (IdleShare){
            all > 0 ? (gint64)((double)result->idle[phase] * total->time / all + 0.5) : 0, activity,
            total->most > total->named / 2 ? total->name : NULL,
            total->most_in_range > total->time / 2 ? total->range : NULL, total->longest};
    }
    qsort(result->shares[phase], HOST_ACTIVITY_COUNT, sizeof(IdleShare), compare_shares);
}

static GpuUse *result_of(const Tally *tally, const Array *uses)
{
    GpuUse *result = g_new0(GpuUse, 1);
    result->gpus = array_new(sizeof(GpuBusy));
    result->sees_cpu = tally->sees_cpu;
    result->longest_kernel = tally->longest_kernel;
    result->longest_copy = tally->longest_copy;
    foreach(const Use, use, uses)
    {
        array_add(result->gpus, use->gpu);
        result->busy += use->gpu.busy / uses->len;
        result->in_kernels += use->computing / uses->len;
        result->in_collectives += use->in_kernels / uses->len - use->computing / uses->len;
        for (IdlePhase phase = 0; phase < IDLE_PHASE_COUNT; phase++)
            result->idle[phase] += use->idle[phase] / uses->len;
    }
    sort_array(result->gpus, compare_gpus);
    for (IdlePhase phase = 0; phase < IDLE_PHASE_COUNT; phase++)
        fill_shares(result, tally, phase);
    return result;
}

typedef struct {
    Groups all;
    const GpuTask *last_task;
    guint32 last;
} Uses;

static Use *use_of(Uses *uses, const GpuTask *task)
{
    if (!uses->last_task || task->process != uses->last_task->process ||
        task->device != uses->last_task->device) {
        Use *use = groups_get(&uses->all, KEY_OF(task->process, task->device));
        uses->last = use - (Use *)uses->all.records->data;
        uses->last_task = task;
    }
    return &array_index(uses->all.records, Use, uses->last);
}

GpuUse *gpu_use_in(const Waits *waits, TimeWindow window)
{
    Report *report = waits->report;
    const GpuWork *work = report_gpu_work(report);
    window.start = MAX(window.start, 0);
    window.end = MIN(window.end, waits->end);
    if (!gpu_operation_count(work) || window.start >= window.end || report_lacks_gpu_work(report))
        return NULL;
    gint64 length = window_overlap(window, window.start, window.end);
    gint64 look = (window.end - window.start) / LOOKS + 1;
    Tally tally = {waits,
                   window,
                   namer_init(waits),
                   repeats_ranges(report),
                   look,
                   .names = groups_init(sizeof(double), NULL),
                   groups_init(sizeof(gint64), NULL),
                   TRUE,
                   groups_init(sizeof(const char *), NULL)};
    Uses uses = {groups_init(sizeof(Use), NULL)};
    gint64 least = gpu_operation_count(work) > MOST_GAPS ? length / MOST_GAPS : 0;
    const GpuOrder *order = report_gpu_order(report);
    GpuWalk walk = {order, window};
    for (GpuOperation operation[1]; gpu_walk_next(&walk, operation);) {
        if (!window_has_thread(window, operation->task->process) ||
            !time_in_range(operation->start) || !time_in_range(operation->end))
            continue;
        Use *use = use_of(&uses, operation->task);
        tally.look = look * MIN(uses.all.records->len, MOST_GPUS_SHARING_LOOKS);
        add_gap(&tally, use, operation, least);
        add_operation(&tally, use, operation);
    }
    foreach(Use, use, uses.all.records) add_gap(&tally, use, NULL, 0);
    GpuUse *result = result_of(&tally, uses.all.records);
    groups_clear(&uses.all);
    groups_clear(&tally.names);
    groups_clear(&tally.known);
    groups_clear(&tally.stems);
    namer_clear(&tally.namer);
    if (!result->busy)
        g_clear_pointer(&result, gpu_use_free);
    return result;
}

void gpu_use_free(GpuUse *use)
{
    if (use)
        array_unref(use->gpus);
    g_free(use);
}
