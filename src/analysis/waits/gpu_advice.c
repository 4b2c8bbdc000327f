#include "analysis/waits/gpu_advice.h"

#include "model/events/launch_sites.h"

enum {
    /* Making a context takes longer than this on any GPU. */
    LEAST_START_UP_NS = 30000000,
    /* Less advice than this part of the time is not shown, so it is not worked out either. */
    LEAST_PART = 50,
    MOST_FIRST_USES = 16,
};

#define FOR_PAGEABLE_COPIES "Move less data in %s, use pinned memory, or overlap it with kernels."
#define FOR_COPIES_OF_THE_HOST \
    "Move less data in %s: keep it on the GPU, use a smaller type, or overlap it with kernels."
#define FOR_A_PAGEABLE_CALL \
    "%s stages pageable memory on the host. Use pinned memory, or join small copies."
#define FOR_LAUNCHES \
    "The host is busy launching, in %s. Launch fewer and larger kernels, or use a CUDA graph."
#define FOR_ALLOCATING "Spend less in %s: allocate once, and reuse the memory."
#define FOR_ONE_ALLOCATION "Ask %s for less memory, or call it while the GPU has work."
#define FOR_START_UP \
    "The first %s probably includes CUDA's start-up, which each process pays once. Do more in " \
    "one run."
#define FOR_FIRST_USE \
    "%s stalls, probably to load a library or a kernel on first use. Warm up before you measure, " \
    "or do more in one run."
#define FOR_A_FULL_QUEUE \
    "The GPU is busy during most of %s, which probably waits for room in its queue. Make the " \
    "GPU's work faster."
#define FOR_A_PLACED_KERNEL "Make the kernel %s faster. It is mostly launched by %s."
#define FOR_A_COLLECTIVE "The GPUs exchange data in %s. Send less, or overlap it with computing."
#define FOR_ONE_SIDE \
    "In %s, the GPU exchanges data or waits for another rank. To find a late one, give why the " \
    "files of all ranks."
#define FOR_LOADING \
    "The GPU waits for data. Load the next batch while it works, in other threads or processes."
#define OVERLAP "Give it its next work first, or move that computing to another thread."
#define FOR_HOST_WORK "The GPU is idle while the host computes. " OVERLAP
#define FOR_WORK_IN "The GPU is idle while the host computes in %s. " OVERLAP
#define FOR_THE_DRIVER \
    "%s is probably the GPU's driver, starting up or allocating. Do more in one run, and reuse " \
    "memory."
#define FOR_SHORT_STEPS \
    "The GPU runs dry each time that the host waits for it. Synchronize less often, so that work " \
    "is queued ahead."

/* How long the process's first slow call took, if that came before any GPU work and is most of it.
 */
static gint64 start_up_time(const Waits *waits, const PathShare *share)
{
    if (share->thread == NOBODY)
        return 0;
    gint64 process = global_id_process(waits_thread(waits, share->thread)->id), first = G_MAXINT64;
    const GpuWork *work = report_gpu_work(waits->report);
    foreach(const GpuLandmark, landmark, report_gpu_order(waits->report)->landmarks)
    {
        GpuOperation operation = gpu_operation_from(work, &landmark->operation, landmark->position);
        if (operation.task->process == process) {
            first = operation.start;
            break;
        }
    }
    foreach_cuda_call(call, work->calls, ALL_TIME)
    {
        if (call->start >= first)
            break;
        const char *function = cuda_function_name(waits->report, cuda_call_name(work->calls, call));
        gint64 time = time_between(call->start, call->end);
        if (global_id_process(call->thread) != process || g_str_equal(function, "cuInit"))
            continue;
        if (time >= LEAST_START_UP_NS)
            return function == share->name && time > share->time / 2 ? time : 0;
        /* It had a context already. */
        if (activity_of_cuda_call(function) != HOST_IN_CUDA)
            break;
    }
    return g_str_equal(share->name, "cuInit") ? share->time : 0;
}

static gboolean mostly_copies_pageable(const Waits *waits, const char *function, TimeWindow window)
{
    double time[2] = {0};
    const char *recorded = NULL;
    const GpuWork *work = report_gpu_work(waits->report);
    foreach_gpu_operation(copy, work, window)
    {
        if (copy->task->kind != GPU_MEMCPY || !copy->call || !window_has_operation(window, copy) ||
            !g_str_has_prefix(cuda_call_name(work->calls, copy->call), function))
            continue;
        if (cuda_call_name(work->calls, copy->call) != recorded &&
            cuda_function_name(waits->report, cuda_call_name(work->calls, copy->call)) != function)
            continue;
        recorded = cuda_call_name(work->calls, copy->call);
        time[gpu_copy_is_pageable(copy->task)] +=
            (double)time_between(copy->call->start, copy->call->end);
    }
    return time[TRUE] > time[FALSE];
}

static const char *text_for_call(const Waits *waits, const Advice *advice, TimeWindow window)
{
    const PathShare *share = &advice->share;
    switch (activity_of_cuda_call(share->name)) {
    case HOST_LAUNCHING:
        return FOR_LAUNCHES;
    case HOST_ALLOCATING:
        return share->count > 1 ? FOR_ALLOCATING : FOR_ONE_ALLOCATION;
    case HOST_COPYING:
        return mostly_copies_pageable(waits, share->name, window) ? FOR_A_PAGEABLE_CALL
                                                                  : advice->text;
    case HOST_SYNCHRONIZING:
        return share->count > 1 ? FOR_SHORT_STEPS : advice->text;
    default:
        return advice->text;
    }
}

static void advise_on_call(Advice *advice, const Waits *waits, const GpuUse *use, TimeWindow window)
{
    PathShare *share = &advice->share;
    gint64 start_up = MIN(start_up_time(waits, share), share->time);
    HostActivity activity = activity_of_cuda_call(share->name);
    if (!start_up && activity == HOST_LAUNCHING && use &&
        use->idle[IDLE_BETWEEN] + use->idle[IDLE_BEFORE] < share->time / 2) {
        advice->text = FOR_A_FULL_QUEUE;
        return;
    }
    /* Libraries start by freeing a null pointer. Other calls on memory last as it is large. */
    gboolean may_load = share->stalls && share->stalls <= MOST_FIRST_USES &&
                        (activity == HOST_LAUNCHING || activity == HOST_IN_CUDA ||
                         (g_str_has_suffix(share->name, "Free") &&
                          share->stalled / share->stalls > 4 * LEAST_START_UP_NS));
    if (!start_up && !(may_load && share->stalled > share->time / 2)) {
        advice->text = text_for_call(waits, advice, window);
        return;
    }
    advice->text = start_up ? FOR_START_UP : FOR_FIRST_USE;
    advice->gain = share->time = start_up ?: share->stalled;
    share->count = start_up ? 1 : share->stalls;
}

/* Such as "step (train.py:31)", if one line launched most of the kernel's time; or NULL. */
static const char *main_launch_site(Report *report, const char *kernel, TimeWindow window)
{
    g_auto(LaunchSites) sites = launch_sites_init(report);
    g_auto(Groups) times = groups_init(sizeof(double), NULL);
    const Frame *best = NULL;
    double all = 0, most = 0;
    const GpuWork *work = report_gpu_work(report);
    foreach_gpu_operation(operation, work, window)
    {
        if (gpu_operation_label(operation) != kernel || !window_has_operation(window, operation))
            continue;
        double duration = (double)time_between(operation->start, operation->end);
        all += duration;
        const Frame *site = launch_site_of(&sites, operation);
        if (!site)
            continue;
        double *time =
            groups_get(&times, KEY_OF((gintptr)site->function, (gintptr)site->file, site->line));
        *time += duration;
        best = *time > most ? site : best;
        most = MAX(most, *time);
    }
    if (!best || most <= all / 2)
        return NULL;
    g_autofree char *file = best->file && best->line ? g_path_get_basename(best->file) : NULL;
    return file ? report_intern_printf(report, "%s (%s:%u)", best->function, file, best->line)
                : frame_label(report, best);
}

void adapt_advice_to_gpu(Array *list, const Waits *waits, const GpuUse *use, TimeWindow window)
{
    gint64 least = window_overlap(window, 0, waits->end) / LEAST_PART;
    gboolean has_backtraces = report_has_rows(waits->report, "CUDA_CALLCHAINS");
    foreach(Advice, advice, list)
    {
        const PathShare *share = &advice->share;
        if (advice->gain < least || advice->group.count)
            continue;
        if (share->kind == TIME_GPU_MEMORY && share->pageable > share->time / 2) {
            advice->text = FOR_PAGEABLE_COPIES;
        } else if (share->kind == TIME_GPU_MEMORY && strstr(share->name, "Host")) {
            advice->text = FOR_COPIES_OF_THE_HOST;
        } else if (share->kind == TIME_CUDA_CALL) {
            advise_on_call(advice, waits, use, window);
        } else if (use && (share->kind == TIME_IO || share->kind == TIME_OS_CALL) &&
                   g_str_has_prefix(share->name, "ioctl") &&
                   (!share->target || g_str_has_prefix(share->target, "/dev/nvidia"))) {
            advice->text = FOR_THE_DRIVER;
        } else if (share->kind == TIME_KERNEL && kernel_is_collective(share->name)) {
            advice->text = use && use->gpus->len > 1 ? FOR_A_COLLECTIVE : FOR_ONE_SIDE;
        } else if (share->kind == TIME_KERNEL && has_backtraces) {
            advice->names[1] = main_launch_site(waits->report, share->name, window);
            advice->text = advice->names[1] ? FOR_A_PLACED_KERNEL : advice->text;
        }
    }
    for (guint i = 0; use && i < HOST_ACTIVITY_COUNT; i++) {
        const IdleShare *idle = &use->shares[IDLE_BETWEEN][i];
        Advice advice = {MIN(idle->time, use->busy), .gpu_idle = idle->time};
        const char *name = idle->name && *idle->name != '[' ? idle->name : idle->range;
        if (idle->activity == HOST_LOADING) {
            advice.text = FOR_LOADING;
        } else if (idle->activity == HOST_COMPUTING && use->sees_cpu) {
            advice.text = name ? FOR_WORK_IN : FOR_HOST_WORK;
            advice.names[0] = name;
        }
        array_append(list, &advice, advice.text && advice.gain);
    }
}
