#include "analysis/waits/explanation.h"

#include "base/parallel.h"

enum {
    /* What is less than this part of something changes nothing about it. */
    SMALL_PART = 10,
};

/* A wait that was not followed may have been for any work at all. */
static gint64 time_in_doubt(const Explanation *explanation)
{
    gint64 time = explanation->unexplained + explanation->inferred;
    foreach(const PathShare, share, explanation->shares)
    {
        if (share->kind == TIME_GIL ||
            ((share->kind == TIME_SLEEP || share->kind == TIME_TIMEOUT) &&
             share->count >= LEAST_POLLS))
            time += share->time;
    }
    return time;
}

static BusiestFunction busiest_off_path(const Explanation *explanation, const Array *parts)
{
    gint64 wall = explanation->wall;
    if (explanation->waits->threads->len < 2 || time_in_doubt(explanation) > wall / SMALL_PART / 2)
        return (BusiestFunction){0};
    BusiestFunction busiest = busiest_function(explanation->waits, parts, explanation->window);
    gboolean is_off = busiest.time_on_path < MIN(busiest.time, wall) / SMALL_PART &&
                      busiest.time >= wall / SMALL_PART / 2 &&
                      time_in_doubt(explanation) < busiest.time / SMALL_PART;
    return is_off ? busiest : (BusiestFunction){0};
}

static gboolean has_launch_sites(Report *report)
{
    const GpuWork *work = report_gpu_work(report);
    foreach_gpu_operation(operation, work, ALL_TIME)
    {
        if (operation->task->kind == GPU_KERNEL && operation->call &&
            operation->call->callchain != GPU_UNKNOWN)
            return TRUE;
    }
    return FALSE;
}

/* These take nearly all the time, and none needs another. */
enum {
    READ_WAITS,
    READ_GPU,
    READ_SHARES,
    READ_REPEATS,
    READING_COUNT,
};

typedef struct {
    Explanation *explanation;
    const CriticalPath *path;
    Array *shares, *wait_parts;
} Readings;

static void read_path(guint which, void *data)
{
    Readings *readings = data;
    Explanation *explanation = readings->explanation;
    const CriticalPath *path = readings->path;
    TimeWindow window = explanation->window;
    if (which == READ_WAITS)
        readings->wait_parts = wait_parts(path->waits, path, window);
    else if (which == READ_GPU)
        explanation->gpu =
            gpu_use_in(path->waits, (TimeWindow){path->start, path->end, window.selection});
    else if (which == READ_SHARES)
        readings->shares = critical_path_parts(path, NULL);
    else if (explanation->wall && !window_has_gaps(window))
        explanation->repeats = repeats_on(path);
}

Explanation *explain(const Waits *waits, TimeWindow window)
{
    g_autoptr(CriticalPath) path = critical_path(waits, window);
    Explanation *explanation = g_new0(Explanation, 1);
    explanation->out_of_memory = find_out_of_memory(waits, window);
    explanation->waits = waits;
    explanation->whole = critical_path_length(path);
    TimeWindow covered = critical_path_with_events(path);
    if (covered.start < covered.end && covered.end - covered.start < explanation->whole / 2) {
        critical_path_free(path);
        path = critical_path(waits,
                             window = (TimeWindow){covered.start, covered.end, window.selection});
    }
    explanation->window = window;
    explanation->wall = critical_path_length(path);

    Readings readings = {explanation, path};
    run_in_turns(READING_COUNT, read_path, &readings);
    g_autoptr(Array) shares = readings.shares;
    g_autoptr(Array) parts = readings.wait_parts;
    explanation->shares = shares_condensed(waits->report, shares);
    explanation->programs = shares_by_program(waits, shares);
    explanation->groups = groups_condensed(waits, parts);
    explanation->has_launch_sites =
        report_has_rows(waits->report, "CUDA_CALLCHAINS") && has_launch_sites(waits->report);
    explanation->advice = advice_for(waits, explanation->gpu, explanation->shares,
                                     explanation->programs, explanation->groups, parts, window);
    explanation->python = python_findings(waits, parts);
    foreach(const PathShare, share, explanation->shares)
    {
        explanation->unexplained += share->unexplained;
        explanation->inferred += share->inferred;
        explanation->nameless += share->is_of_file ? share->time : 0;
    }
    explanation->off_path = busiest_off_path(explanation, shares);
    return explanation;
}

void explanation_free(Explanation *explanation)
{
    array_unref(explanation->shares);
    array_unref(explanation->programs);
    array_unref(explanation->groups);
    array_unref(explanation->advice);
    python_findings_clear(&explanation->python);
    gpu_use_free(explanation->gpu);
    repeats_free(explanation->repeats);
    g_free(explanation);
}
