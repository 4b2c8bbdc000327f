#include "analysis/rules/gpu_survey.h"

#include "base/containers/arrays.h"

const SurveyLimits usual_survey_limits = {USUAL_GAP_MS * 1e6, USUAL_SHORT_OPERATION_US * 1e3,
                                          USUAL_PAUSE_IN_BURST_US * 1e3, USUAL_KERNELS_IN_BURST};

/* For each process, the TimeWindows in which the profiler held it, by start. */
static Lists read_overheads(Report *report, TimeWindow window)
{
    Lists overheads = lists_init(sizeof(TimeWindow));
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("PROFILER_OVERHEAD"), window, WITH_THREAD, NULL);
    for (const TimedEvent *event; (event = event_scan_next(scan));)
        array_append(lists_get(&overheads, KEY_OF(global_id_process(event->thread))),
                     &(TimeWindow){event->start, event->end}, 1);
    foreach(Array *, list, overheads.all) sort_by_time(*list);
    return overheads;
}

typedef struct {
    guint32 use;
    gint64 busy_until;
    const Array *overheads;
    guint next_overhead;
} GapWalk;

static GapWalk gap_walk(Lists *overheads, guint32 use, gint64 process, gint64 start)
{
    return (GapWalk){use, start, lists_get(overheads, KEY_OF(global_id_process(process)))};
}

/* Visits the gaps up to an operation, and passes over it. */
G_ALWAYS_INLINE static inline void walk_past(GapWalk *walk, gint64 start, gint64 end,
                                             void (*visit)(GpuGap gap, void *data), void *data)
{
    for (gboolean is_overhead = TRUE; is_overhead; walk->next_overhead += is_overhead) {
        is_overhead = walk->next_overhead < walk->overheads->len &&
                      array_index(walk->overheads, TimeWindow, walk->next_overhead).start < start;
        TimeWindow busy = is_overhead
                              ? array_index(walk->overheads, TimeWindow, walk->next_overhead)
                              : (TimeWindow){start, end};
        if (walk->busy_until < busy.start)
            visit((GpuGap){walk->busy_until, busy.start, walk->use}, data);
        walk->busy_until = MAX(walk->busy_until, busy.end);
    }
}

static guint32 number_use(KeySet *uses, gint64 process, gint64 device)
{
    return key_set_add(uses, KEY_OF(global_id_process(process), device));
}

static guint32 task_number(const GpuWork *work, const GpuTask *task)
{
    return task - (const GpuTask *)work->tasks->data;
}

void gpu_visit_gaps(Report *report, const Array *uses, TimeWindow window,
                    void (*visit)(GpuGap gap, void *data), void *data)
{
    window.selection = NULL;
    const GpuWork *work = report_gpu_work(report);
    g_auto(Lists) overheads = read_overheads(report, window);
    g_auto(KeySet) numbers = {0};
    g_autoptr(Array) walks = array_new(sizeof(GapWalk));
    foreach(const GpuUse, use, uses)
    {
        GapWalk walk = gap_walk(&overheads, number_use(&numbers, use->process, use->device),
                                use->process, MAX(use->start, window.start));
        array_add(walks, walk);
    }
    bulk_autofree guint32 *use_of_task = bulk_new(guint32, work->tasks->len);
    foreach(const GpuTask, task, work->tasks) use_of_task[task_number(work, task)] =
        number_use(&numbers, task->process, task->device);

    foreach_gpu_operation(operation, work, window)
    {
        walk_past(&array_index(walks, GapWalk, use_of_task[task_number(work, operation->task)]),
                  operation->start, operation->end, visit, data);
    }
    foreach(GapWalk, walk, walks)
    {
        gint64 end = MIN(array_index(uses, GpuUse, walk->use).end, window.end);
        walk_past(walk, end, end, visit, data);
    }
}

/* How far the survey is in one use. */
typedef struct {
    GpuUse use;
    GapWalk gaps;
    Burst burst;
    guint32 burst_number; /* from 1 */
    gboolean is_in_burst;
    gint64 busy_time, commonest_count;
} UseState;

/* Of one use's kernels of one name. */
typedef struct {
    guint32 burst_number;
    gint64 count;
} KernelCount;

typedef struct {
    guint32 use; /* plus one */
    guint32 count;
} TaskNumbers;

typedef struct {
    SurveyLimits limits;
    GpuSurvey survey;
    Lists overheads;
    Groups uses;   /* UseState */
    Groups counts; /* KernelCount */
} Surveyor;

static inline void keep_long_gap(GpuGap gap, void *data)
{
    Surveyor *surveyor = data;
    if ((double)time_between(gap.start, gap.end) > surveyor->limits.least_gap)
        array_add(surveyor->survey.gaps, gap);
}

static void end_burst(Surveyor *surveyor, UseState *state)
{
    const Burst *burst = &state->burst;
    if (state->is_in_burst && burst->starved_time > state->busy_time &&
        (double)burst->kernels >= surveyor->limits.kernels_in_burst)
        array_add(surveyor->survey.bursts, *burst);
    state->is_in_burst = FALSE;
}

static inline void add_to_burst(Surveyor *surveyor, UseState *state, const GpuOperation *operation,
                                KernelCount *same)
{
    gint64 duration = time_between(operation->start, operation->end);
    TimeWindow pause = {state->use.end, operation->start};
    gboolean is_short = (double)duration <= surveyor->limits.short_operation;
    if (!is_short || (double)time_between(pause.start, pause.end) > surveyor->limits.pause_in_burst)
        end_burst(surveyor, state);
    if (!is_short)
        return;

    Burst *burst = &state->burst;
    const CudaCall *call = operation->call;
    if (!state->is_in_burst) {
        *burst = (Burst){operation->start, operation->end, state->gaps.use};
        state->is_in_burst = TRUE;
        state->burst_number++;
        state->busy_time = state->commonest_count = 0;
    } else if (call) {
        burst->starved_time =
            saturating_add(burst->starved_time, window_overlap(pause, G_MININT64, call->end));
    }
    state->busy_time = saturating_add(state->busy_time, duration);
    burst->end = MAX(burst->end, operation->end);
    if (operation->task->kind != GPU_KERNEL || !call)
        return;
    burst->kernels++;
    burst->kernel_time += (double)duration;
    burst->launch_time += (double)time_between(call->start, call->end);
    *same = (KernelCount){state->burst_number,
                          same->burst_number == state->burst_number ? same->count + 1 : 1};
    if (same->count > state->commonest_count) {
        state->commonest_count = same->count;
        burst->commonest = operation->position;
        burst->thread = call->thread;
    }
}

static TaskNumbers number_task(Surveyor *surveyor, const GpuOperation *first)
{
    const GpuTask *task = first->task;
    guint32 use = number_use(&surveyor->uses.keys, task->process, task->device);
    if (use == surveyor->uses.records->len)
        *(UseState *)array_slot(surveyor->uses.records, use) =
            (UseState){{first->start, G_MININT64, task->process, task->device, task->context},
                       gap_walk(&surveyor->overheads, use, task->process, first->start)};
    const char *name = task->kind == GPU_KERNEL ? task->kernel.short_name : NULL;
    guint32 count = key_set_add(&surveyor->counts.keys, KEY_OF(use, (gintptr)name));
    array_slot(surveyor->counts.records, count);
    return (TaskNumbers){use + 1, count};
}

G_STATIC_ASSERT(offsetof(GpuGap, use) == offsetof(Burst, use));

static int compare_uses(const void *left, const void *right)
{
    return COMPARE(((const GpuGap *)left)->use, ((const GpuGap *)right)->use);
}

static GpuSurvey take_survey(Report *report, SurveyLimits limits)
{
    const GpuWork *work = report_gpu_work(report);
    Surveyor surveyor = {
        limits,
        {array_new(sizeof(GpuUse)), array_new(sizeof(GpuGap)), array_new(sizeof(Burst))},
        gpu_operation_count(work) ? read_overheads(report, ALL_TIME) : lists_init(0),
        groups_init(sizeof(UseState), NULL),
        groups_init(sizeof(KernelCount), NULL)};
    bulk_autofree TaskNumbers *tasks = bulk_new0(TaskNumbers, work->tasks->len);
    for (guint position = 0; position < gpu_operation_count(work); position++) {
        GpuOperation operation = gpu_operation_at(work, position);
        TaskNumbers *task = &tasks[task_number(work, operation.task)];
        if (G_UNLIKELY(!task->use))
            *task = number_task(&surveyor, &operation);
        UseState *state = &array_index(surveyor.uses.records, UseState, task->use - 1);
        walk_past(&state->gaps, operation.start, operation.end, keep_long_gap, &surveyor);
        add_to_burst(&surveyor, state, &operation,
                     &array_index(surveyor.counts.records, KernelCount, task->count));
        state->use.end = MAX(state->use.end, operation.end);
    }
    foreach(UseState, state, surveyor.uses.records)
    {
        end_burst(&surveyor, state);
        array_add(surveyor.survey.uses, state->use);
    }
    sort_array(surveyor.survey.gaps, compare_uses);
    sort_array(surveyor.survey.bursts, compare_uses);
    lists_clear(&surveyor.overheads);
    groups_clear(&surveyor.uses);
    groups_clear(&surveyor.counts);
    return surveyor.survey;
}

void gpu_survey_clear(GpuSurvey *survey)
{
    array_unref(survey->uses);
    array_unref(survey->gaps);
    array_unref(survey->bursts);
}

static void *load_usual(Report *report)
{
    GpuSurvey survey = take_survey(report, usual_survey_limits);
    return g_memdup2(&survey, sizeof survey);
}

static void free_usual(void *survey)
{
    gpu_survey_clear(survey);
    g_free(survey);
}

static void transfer_usual(Archive *archive, Report *report G_GNUC_UNUSED, void *data)
{
    GpuSurvey *survey = data;
    archive_array(archive, &survey->uses, sizeof(GpuUse));
    archive_array(archive, &survey->gaps, sizeof(GpuGap));
    archive_array(archive, &survey->bursts, sizeof(Burst));
}

GpuSurvey gpu_survey(Report *report, SurveyLimits limits)
{
    static const ReportCache cache = {load_usual, free_usual, .kind = "GPU survey",
                                      sizeof(GpuSurvey), transfer_usual};
    const SurveyLimits *usual = &usual_survey_limits;
    if (limits.least_gap != usual->least_gap || limits.short_operation != usual->short_operation ||
        limits.pause_in_burst != usual->pause_in_burst ||
        limits.kernels_in_burst != usual->kernels_in_burst)
        return take_survey(report, limits);
    const GpuSurvey *shared = report_cached(report, &cache);
    return (GpuSurvey){array_ref(shared->uses), array_ref(shared->gaps), array_ref(shared->bursts)};
}
