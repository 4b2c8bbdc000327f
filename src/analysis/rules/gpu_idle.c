/* Times when a GPU had too little to do. Each process's use of each GPU is judged by itself. */
#include "analysis/rules/run.h"
#include "model/events/gpu_work.h"
#include "model/lacks/lacks.h"

/* The operations of one process on one GPU, in order of start; at least one. */
typedef struct {
    const GpuWork *work;
    const guint32 *positions;
    size_t count;
    const Array *overhead; /* TimeWindows in which the profiler held the process, by start */
} GpuUse;

static GpuOperation operation_of(const GpuUse *use, size_t index)
{
    return gpu_operation_at(use->work, use->positions[index]);
}

static void *list_of(GPtrArray *lists, KeySet *keys, gint64 process, gint64 device, size_t size)
{
    guint32 number = key_set_add(keys, KEY_OF(global_id_process(process), device));
    if (number == lists->len)
        g_ptr_array_add(lists, array_new(size));
    return lists->pdata[number];
}

static gboolean for_each_use(RuleRun *run, void (*judge)(RuleRun *run, const GpuUse *use))
{
    /* Kernels that were not recorded would look like an idle GPU. */
    if (report_lacks_gpu_work(run->report))
        return FALSE;
    g_auto(KeySet) gpus = {0};
    g_autoptr(GPtrArray) uses = g_ptr_array_new_with_free_func((GDestroyNotify)array_unref);
    const GpuWork *work = report_gpu_work(run->report);
    foreach_gpu_operation(operation, work, ALL_TIME)
    {
        array_add(list_of(uses, &gpus, operation->task->process, operation->task->device,
                          sizeof(guint32)),
                  operation->position);
    }

    g_auto(KeySet) processes = {0};
    g_autoptr(GPtrArray) overheads = g_ptr_array_new_with_free_func((GDestroyNotify)array_unref);
    g_autoptr(EventScan) scan =
        event_scan_new(run->report, timed_table("PROFILER_OVERHEAD"), ALL_TIME, WITH_THREAD, NULL);
    for (const TimedEvent *event; uses->len && (event = event_scan_next(scan));)
        array_append(list_of(overheads, &processes, event->thread, 0, sizeof(TimeWindow)),
                     &(TimeWindow){event->start, event->end}, 1);

    for (guint i = 0; i < uses->len; i++) {
        const Array *list = uses->pdata[i];
        Array *overhead =
            list_of(overheads, &processes,
                    gpu_operation_at(work, array_index(list, guint32, 0)).task->process, 0,
                    sizeof(TimeWindow));
        sort_by_time(overhead);
        /* A GPU is idle only while no thread of the process gives it work. */
        if (window_has_thread(run->window,
                              gpu_operation_at(work, array_index(list, guint32, 0)).task->process))
            judge(run, &(GpuUse){work, (const guint32 *)list->data, list->len, overhead});
    }
    return uses->len > 0;
}

/* Walks the stretches between operations, less what the profiler's own work explains. */
typedef struct {
    const GpuUse *use;
    size_t next_operation, next_overhead;
    gint64 busy_until;
} IdleWalk;

static IdleWalk idle_walk(const GpuUse *use)
{
    return (IdleWalk){use, .busy_until = operation_of(use, 0).start};
}

static gboolean next_idle_stretch(IdleWalk *walk, TimeWindow *idle)
{
    const GpuUse *use = walk->use;
    while (walk->next_operation < use->count) {
        const GpuOperation operation[] = {operation_of(use, walk->next_operation)};
        TimeWindow busy = {operation->start, operation->end};
        if (walk->next_overhead < use->overhead->len &&
            array_index(use->overhead, TimeWindow, walk->next_overhead).start < busy.start)
            busy = array_index(use->overhead, TimeWindow, walk->next_overhead++);
        else
            walk->next_operation++;

        *idle = (TimeWindow){walk->busy_until, busy.start};
        walk->busy_until = MAX(walk->busy_until, MAX(busy.start, busy.end));
        if (idle->start < idle->end)
            return TRUE;
    }
    return FALSE;
}

static Finding finding_for(const GpuUse *use, gint64 cost, TimeWindow span)
{
    return finding_on_gpu(cost, span, operation_of(use, 0).task->process,
                          operation_of(use, 0).task->device, -1);
}

#define PLACE_CELLS(use, span) \
    value_int(time_between((span).start, (span).end)), value_int((span).start), \
        cell_pid(run->report, operation_of(use, 0).task->process), \
        value_int(operation_of(use, 0).task->device), \
        value_int(operation_of(use, 0).task->context)
/* clang-format off */
#define PLACE_COLUMNS \
    {"Duration", COLUMN_TIME}, {"Start", COLUMN_TIME, HOLDS_TIMESTAMP}, {"PID", COLUMN_ID}, \
    {"Device ID", COLUMN_ID}, {"Context ID", COLUMN_ID}
/* clang-format on */

static void judge_gaps(RuleRun *run, const GpuUse *use)
{
    IdleWalk walk = idle_walk(use);
    for (TimeWindow idle; next_idle_stretch(&walk, &idle);) {
        gint64 duration = time_between(idle.start, idle.end);
        if ((double)duration > run->options[0] * 1e6 &&
            window_touches(run->window, idle.start, idle.end))
            RULE_FOUND(run, finding_for(use, duration, idle), PLACE_CELLS(use, idle));
    }
}

static gboolean find_gaps(RuleRun *run)
{
    return for_each_use(run, judge_gaps);
}

static double percent_in_use(TimeWindow span, gint64 idle_time)
{
    double duration = (double)time_between(span.start, span.end);
    return 100 * (duration - (double)idle_time) / duration;
}

static void report_low_use(RuleRun *run, const GpuUse *use, TimeWindow span, gint64 idle_time)
{
    if (span.start < span.end)
        RULE_FOUND(run, finding_for(use, idle_time, span),
                   value_real(percent_in_use(span, idle_time)), PLACE_CELLS(use, span));
}

static void judge_use(RuleRun *run, const GpuUse *use)
{
    TimeWindow whole = {operation_of(use, 0).start, G_MININT64};
    for (size_t i = 0; i < use->count; i++)
        whole.end = MAX(whole.end, operation_of(use, i).end);
    whole = (TimeWindow){MAX(whole.start, run->window.start), MIN(whole.end, run->window.end)};
    gint64 length = time_between(whole.start, whole.end);
    gint64 chunk_count = MIN((gint64)run->options[1], length);

    IdleWalk walk = idle_walk(use);
    TimeWindow idle, chunk = {.end = whole.start}, low = {whole.start, whole.start};
    gboolean has_idle = next_idle_stretch(&walk, &idle);
    gint64 idle_in_low = 0;
    for (gint64 i = 1; i <= chunk_count; i++) {
        chunk = (TimeWindow){chunk.end, whole.start + (gint64)((__int128)length * i / chunk_count)};
        gint64 idle_time = 0;
        for (; has_idle && idle.end <= chunk.end; has_idle = next_idle_stretch(&walk, &idle))
            idle_time += window_overlap(chunk, idle.start, idle.end);
        if (has_idle)
            idle_time += window_overlap(chunk, idle.start, idle.end);

        if (percent_in_use(chunk, idle_time) < run->options[0] &&
            window_touches(run->window, chunk.start, chunk.end)) {
            low.end = chunk.end;
            idle_in_low += idle_time;
        } else {
            report_low_use(run, use, low, idle_in_low);
            low = (TimeWindow){chunk.end, chunk.end};
            idle_in_low = 0;
        }
    }
    report_low_use(run, use, low, idle_in_low);
}

static gboolean find_low_use(RuleRun *run)
{
    return for_each_use(run, judge_use);
}

/* Short operations that follow each other closely. */
typedef struct {
    TimeWindow span;
    size_t first;
    size_t count;
    gint64 busy_time;
    gint64 starved_time; /* the GPU was idle and the next launch had not yet been made */
} Burst;

typedef struct {
    GpuOperation example;
    gint64 count;
} KernelCount;

enum {
    LAUNCH_KERNEL_US,
    LAUNCH_GAP_US,
    LAUNCH_COUNT,
};

static void judge_burst(RuleRun *run, const GpuUse *use, const Burst *burst)
{
    if (burst->starved_time <= burst->busy_time ||
        (double)burst->count < run->options[LAUNCH_COUNT] ||
        !window_touches(run->window, burst->span.start, burst->span.end))
        return;

    g_auto(Groups) counts = groups_init(sizeof(KernelCount), NULL);
    KernelCount commonest = {0};
    double kernels = 0, kernel_time = 0, launch_time = 0;
    for (size_t i = 0; i < burst->count; i++) {
        const GpuOperation kernel[] = {operation_of(use, burst->first + i)};
        if (kernel->task->kind != GPU_KERNEL || !kernel->call)
            continue;
        kernels++;
        kernel_time += (double)time_between(kernel->start, kernel->end);
        launch_time += (double)time_between(kernel->call->start, kernel->call->end);
        KernelCount *same = groups_get(&counts, KEY_OF((gintptr)kernel->task->kernel.short_name));
        *same = (KernelCount){*kernel, same->count + 1};
        if (same->count > commonest.count)
            commonest = *same;
    }
    if (!commonest.count || kernels < run->options[LAUNCH_COUNT])
        return;
    RULE_FOUND(
        run, finding_for(use, burst->starved_time, burst->span), value_int(burst->starved_time),
        value_int(time_between(burst->span.start, burst->span.end)), value_int(burst->span.start),
        value_int((gint64)kernels), value_real(kernel_time / kernels),
        value_real(launch_time / kernels), cell_pid(run->report, commonest.example.task->process),
        cell_tid(run->report, commonest.example.call->thread),
        value_int(commonest.example.task->device),
        value_text(commonest.example.task->kernel.short_name));
}

static void judge_launches(RuleRun *run, const GpuUse *use)
{
    Burst burst = {0};
    gint64 busy_until = G_MININT64;
    for (size_t i = 0; i < use->count; i++) {
        const GpuOperation operation[] = {operation_of(use, i)};
        gint64 duration = time_between(operation->start, operation->end);
        TimeWindow gap = {busy_until, operation->start};
        gboolean is_short = (double)duration <= run->options[LAUNCH_KERNEL_US] * 1e3;
        if (!is_short ||
            (double)time_between(gap.start, gap.end) > run->options[LAUNCH_GAP_US] * 1e3) {
            judge_burst(run, use, &burst);
            burst = (Burst){0};
        }
        busy_until = MAX(busy_until, operation->end);
        if (!is_short)
            continue;

        if (burst.count == 0)
            burst = (Burst){{operation->start, operation->end}, i};
        else if (operation->call)
            burst.starved_time = saturating_add(
                burst.starved_time, window_overlap(gap, G_MININT64, operation->call->end));
        burst.count++;
        burst.busy_time = saturating_add(burst.busy_time, duration);
        burst.span.end = MAX(burst.span.end, operation->end);
    }
    judge_burst(run, use, &burst);
}

static gboolean find_launch_bound(RuleRun *run)
{
    return for_each_use(run, judge_launches);
}

const Rule gpu_gaps_rule = {
    .name = "gpu_gaps",
    .title = "GPU Gaps",
    .problem = "The process gave the GPU nothing to do for this long, between two operations.",
    .advice = "See what its threads did meanwhile, with weft stats --filter-time START/END. "
              "Prepare the next input while the GPU works on this one.",
    .needs = "GPU work",
    .options = {{"gap", 500, 0, 1e9, "A gap is longer than this many milliseconds"}},
    .columns = (const TableColumn[]){PLACE_COLUMNS, {0}},
    .numbers_rows = TRUE,
    .find = find_gaps,
};

const Rule gpu_time_util_rule = {
    .name = "gpu_time_util",
    .title = "Low GPU Use",
    .problem = "In these stretches the GPU ran nothing for much of the time.",
    .advice = "Queue work ahead in place of waiting for each step, overlap copies with kernels "
              "on a second stream, or use larger batches.",
    .needs = "GPU work",
    .options = {{"threshold", 50, 0, 100, "Use is low below this percentage"},
                {"chunks", 30, 1, 10000, "How many equal pieces the time is cut into"}},
    .columns = (const TableColumn[]){{"In-Use", COLUMN_PERCENT}, PLACE_COLUMNS, {0}},
    .numbers_rows = TRUE,
    .find = find_low_use,
};

const Rule cuda_launch_bound_rule = {
    .name = "cuda_launch_bound",
    .title = "Launch-Bound Kernels",
    .problem = "In these bursts of short kernels, the GPU spent longer waiting for the next "
               "launch than working.",
    .advice = "Capture the burst in a CUDA graph, fuse its kernels, or give each more data. "
              "Remove any wait between the launches.",
    .needs = "GPU work",
    .options = {[LAUNCH_KERNEL_US] = {"kernel", 50, 0, 1e9,
                                      "A short operation takes up to this many microseconds"},
                [LAUNCH_GAP_US] = {"gap", 1000, 0, 1e9,
                                   "A pause of more microseconds than this ends a burst"},
                [LAUNCH_COUNT] = {"kernels", 20, 2, 1e9, "A burst has at least this many kernels"}},
    .columns = (const TableColumn[]){{"GPU Waiting", COLUMN_TIME},
                                     {"Duration", COLUMN_TIME},
                                     {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
                                     {"Kernels", COLUMN_COUNT},
                                     {"Avg Kernel", COLUMN_TIME},
                                     {"Avg Launch", COLUMN_TIME},
                                     {"PID", COLUMN_ID},
                                     {"TID", COLUMN_ID},
                                     {"Device ID", COLUMN_ID},
                                     {"Commonest Kernel"},
                                     {0}},
    .find = find_launch_bound,
};
