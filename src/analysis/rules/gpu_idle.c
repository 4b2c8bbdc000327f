/* Times when a GPU had too little to do. */
#include "analysis/rules/gpu_survey.h"
#include "analysis/rules/run.h"
#include "model/lacks/lacks.h"

/* Kernels that were not recorded would look like an idle GPU. */
static gboolean has_all_gpu_work(const RuleRun *run)
{
    return !report_lacks_gpu_work(run->report) && gpu_operation_count(report_gpu_work(run->report));
}

/* A GPU is idle only while no thread of the process gives it work. */
static gboolean is_asked_about(const RuleRun *run, const GpuUse *use, TimeWindow span)
{
    return window_has_event(run->window, use->process, span.start, span.end);
}

static Finding finding_for(const GpuUse *use, gint64 cost, TimeWindow span)
{
    return finding_on_gpu(cost, span, use->process, use->device, -1);
}

#define PLACE_CELLS(use, span) \
    value_int(time_between((span).start, (span).end)), value_int((span).start), \
        cell_pid(run->report, (use)->process), value_int((use)->device), value_int((use)->context)
/* clang-format off */
#define PLACE_COLUMNS \
    {"Duration", COLUMN_TIME}, {"Start", COLUMN_TIME, HOLDS_TIMESTAMP}, {"PID", COLUMN_ID}, \
    {"Device ID", COLUMN_ID}, {"Context ID", COLUMN_ID}
/* clang-format on */

static gboolean find_gaps(RuleRun *run)
{
    if (!has_all_gpu_work(run))
        return FALSE;
    SurveyLimits limits = usual_survey_limits;
    limits.least_gap = run->options[0] * 1e6;
    g_auto(GpuSurvey) survey = gpu_survey(run->report, limits);
    foreach(const GpuGap, gap, survey.gaps)
    {
        const GpuUse *use = &array_index(survey.uses, GpuUse, gap->use);
        TimeWindow idle = {gap->start, gap->end};
        if (is_asked_about(run, use, idle))
            RULE_FOUND(run, finding_for(use, time_between(idle.start, idle.end), idle),
                       PLACE_CELLS(use, idle));
    }
    return TRUE;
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

typedef struct {
    TimeWindow time;
    gint64 idle_time;
} Chunk;

/* The chunks of one use that no gap has passed yet. */
typedef struct {
    Array *all;
    guint next;
} Chunks;

static Array *cut_into_chunks(const RuleRun *run, const GpuUse *use)
{
    TimeWindow chunk = {.end = MAX(use->start, run->window.start)};
    gint64 start = chunk.end, length = time_between(start, MIN(use->end, run->window.end));
    gint64 count = MIN((gint64)run->options[1], length);
    Array *chunks = array_new(sizeof(Chunk));
    for (gint64 i = 1; i <= count; i++) {
        chunk = (TimeWindow){chunk.end, start + (gint64)((__int128)length * i / count)};
        array_append(chunks, &(Chunk){chunk}, 1);
    }
    return chunks;
}

static void add_idle_time(GpuGap gap, void *by_use)
{
    for (Chunks *chunks = (Chunks *)by_use + gap.use; chunks->next < chunks->all->len;
         chunks->next++) {
        Chunk *chunk = &array_index(chunks->all, Chunk, chunks->next);
        chunk->idle_time += window_overlap(chunk->time, gap.start, gap.end);
        if (gap.end <= chunk->time.end)
            break;
    }
}

static void judge_use(RuleRun *run, const GpuUse *use, const Array *chunks)
{
    Chunk low = {0};
    foreach(const Chunk, chunk, chunks)
    {
        if (percent_in_use(chunk->time, chunk->idle_time) < run->options[0] &&
            is_asked_about(run, use, chunk->time)) {
            low.time.start = low.time.start < low.time.end ? low.time.start : chunk->time.start;
            low.time.end = chunk->time.end;
            low.idle_time += chunk->idle_time;
        } else {
            report_low_use(run, use, low.time, low.idle_time);
            low = (Chunk){0};
        }
    }
    report_low_use(run, use, low.time, low.idle_time);
}

static gboolean find_low_use(RuleRun *run)
{
    if (!has_all_gpu_work(run))
        return FALSE;
    g_auto(GpuSurvey) survey = gpu_survey(run->report, usual_survey_limits);
    guint count = survey.uses->len;
    g_autofree Chunks *by_use = g_new0(Chunks, count);
    for (guint i = 0; i < count; i++)
        by_use[i].all = cut_into_chunks(run, &array_index(survey.uses, GpuUse, i));
    gpu_visit_gaps(run->report, survey.uses, run->window, add_idle_time, by_use);
    for (guint i = 0; i < count; i++) {
        judge_use(run, &array_index(survey.uses, GpuUse, i), by_use[i].all);
        array_unref(by_use[i].all);
    }
    return TRUE;
}

enum {
    LAUNCH_KERNEL_US,
    LAUNCH_GAP_US,
    LAUNCH_COUNT,
};

static gboolean find_launch_bound(RuleRun *run)
{
    if (!has_all_gpu_work(run))
        return FALSE;
    g_auto(GpuSurvey) survey = gpu_survey(
        run->report,
        (SurveyLimits){usual_survey_limits.least_gap, run->options[LAUNCH_KERNEL_US] * 1e3,
                       run->options[LAUNCH_GAP_US] * 1e3, run->options[LAUNCH_COUNT]});
    foreach(const Burst, burst, survey.bursts)
    {
        const GpuUse *use = &array_index(survey.uses, GpuUse, burst->use);
        TimeWindow span = {burst->start, burst->end};
        if (!is_asked_about(run, use, span))
            continue;
        GpuOperation kernel = gpu_operation_at(report_gpu_work(run->report), burst->commonest);
        RULE_FOUND(
            run, finding_for(use, burst->starved_time, span), value_int(burst->starved_time),
            value_int(time_between(span.start, span.end)), value_int(span.start),
            value_int(burst->kernels), value_real(burst->kernel_time / (double)burst->kernels),
            value_real(burst->launch_time / (double)burst->kernels),
            cell_pid(run->report, kernel.task->process), cell_tid(run->report, burst->thread),
            value_int(kernel.task->device), value_text(kernel.task->kernel.short_name));
    }
    return TRUE;
}

const Rule gpu_gaps_rule = {
    .name = "gpu_gaps",
    .title = "GPU Gaps",
    .problem = "The process gave the GPU nothing to do for this long, between two operations.",
    .advice = "See what its threads did meanwhile, with weft stats --filter-time START/END. "
              "Prepare the next input while the GPU works on this one.",
    .needs = "GPU work",
    .options = {{"gap", USUAL_GAP_MS, 0, 1e9, "A gap is longer than this many milliseconds"}},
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
    .options = {[LAUNCH_KERNEL_US] = {"kernel", USUAL_SHORT_OPERATION_US, 0, 1e9,
                                      "A short operation takes up to this many microseconds"},
                [LAUNCH_GAP_US] = {"gap", USUAL_PAUSE_IN_BURST_US, 0, 1e9,
                                   "A pause of more microseconds than this ends a burst"},
                [LAUNCH_COUNT] = {"kernels", USUAL_KERNELS_IN_BURST, 2, 1e9,
                                  "A burst has at least this many kernels"}},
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
