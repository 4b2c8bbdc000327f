#include "cli/print/why_gpu.h"

#include "cli/print/prose.h"
#include "cli/print/why_words.h"
#include "model/events/gpu_metrics.h"
#include "model/lacks/unrecorded.h"

enum {
    GAPS_SHOWN = 3,
    LEAST_PERCENT = 1,
    NOTABLE_PERCENT = 10,
};

static const char *const doings[HOST_ACTIVITY_COUNT] = {
    [HOST_COMPUTING] = "computing",
    [HOST_LAUNCHING] = "launching",
    [HOST_COPYING] = "copying",
    [HOST_SYNCHRONIZING] = "synchronizing",
    [HOST_ALLOCATING] = "allocating or freeing memory",
    [HOST_IN_CUDA] = "in other CUDA calls",
    [HOST_LOADING] = "loading data",
    [HOST_IN_OS] = "in OS calls",
    [HOST_COMMUNICATING] = "in MPI",
    [HOST_WAITING] = "waiting",
    [HOST_WITHOUT_CPU] = "without a CPU",
    [HOST_IN_PROFILER] = "in the profiler",
    [HOST_AHEAD] = "ahead: the work was launched, but had not started",
    [HOST_UNKNOWN] = "not recorded",
};

static void add_doing(GString *text, const GpuUse *use, const IdleShare *share)
{
    add_words(text, share->activity == HOST_COMPUTING && !use->sees_cpu
                        ? "computing, or in untraced calls"
                        : doings[share->activity]);
    if (share->name && *share->name != '[')
        add_words(text, ", mostly in %s", share->name);
    else if (share->range)
        add_words(text, ", mostly in the range %s", share->range);
}

static void print_busy_share(const Explanation *why, const GpuUse *use)
{
    g_autoptr(GString) text = g_string_new(NULL);
    gint64 count = use->gpus->len, in_use = use->busy + use->idle[IDLE_BETWEEN];
    add_words(text, count > 1 ? "The %n GPUs were busy" : "The GPU was busy", count);
    add_words(text, " for %t, %p of the time", use->busy, percent_of_wall(why, use->busy));
    if (count > 1)
        add_words(text, " on average");
    if (percent_of_wall(why, in_use) < 100 - LEAST_PERCENT)
        add_words(text, ", and %p from the first operation to the last",
                  100 * (double)use->busy / (double)in_use);
    print_heading(g_string_append_c(g_string_prepend_c(text, '\n'), ':')->str);
}

static void print_imbalance(const Explanation *why, const GpuUse *use)
{
    const GpuBusy *least = &array_index(use->gpus, GpuBusy, 0),
                  *most = &array_index(use->gpus, GpuBusy, use->gpus->len - 1);
    if (percent_of_wall(why, most->busy - least->busy) < NOTABLE_PERCENT)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 2; i++) {
        const GpuBusy *gpu = i ? least : most;
        add_words(text, i ? ", and the least busy is GPU %n" : "The busiest is GPU %n",
                  gpu->device);
        if (least->process != most->process)
            describe_process(g_string_append(text, " of "), why->waits, gpu->process);
        add_words(text, ", at %p", percent_of_wall(why, gpu->busy));
    }
    print_paragraph(" ", g_string_append_c(text, '.')->str);
}

static void print_throttling(const Explanation *why)
{
    g_autoptr(Array) all = report_gpu_throttling(why->waits->report, why->window);
    const GpuThrottling *worst = NULL;
    for (guint i = 0; all && i < all->len; i++) {
        const GpuThrottling *each = &array_index(all, GpuThrottling, i);
        worst = each->time > (worst ? worst->time : 0) ? each : worst;
    }
    if (!worst || percent_of_wall(why, worst->time) < NOTABLE_PERCENT)
        return;
    g_autoptr(GString) text = g_string_new(NULL);
    add_words(text, "GPU %n had its clock held down for %t", worst->gpu, worst->time);
    if (worst->cause)
        add_words(text, " (%s)", worst->cause);
    add_words(text, "; see weft analyze --rule gpu_throttling.");
    print_paragraph(" ", text->str);
}

static void print_part(const Explanation *why, gint64 time, TimeWindow longest, GString *text)
{
    prose_point_at(longest.start, longest.end, 0);
    print_share(why, time, text);
}

static void print_gaps(const Explanation *why, const GpuUse *use, GString *text)
{
    gint64 rest = use->idle[IDLE_BETWEEN];
    gboolean has_shown = FALSE;
    for (guint i = 0; i < GAPS_SHOWN; i++) {
        const IdleShare *share = &use->shares[IDLE_BETWEEN][i];
        /* Beside a start-up that is far longer, small gaps are no matter. */
        if (percent_of_wall(why, share->time) < LEAST_PERCENT ||
            share->time < use->idle[IDLE_BEFORE] / 20)
            break;
        add_doing(g_string_assign(text, "idle while the host was "), use, share);
        print_part(why, share->time, share->longest, text);
        rest -= share->time;
        has_shown = TRUE;
    }
    if (percent_of_wall(why, rest) >= LEAST_PERCENT)
        print_share(why, rest,
                    g_string_assign(text, has_shown ? "idle between operations for other reasons"
                                                    : "idle between operations"));
}

static void print_end(const Explanation *why, const GpuUse *use, IdlePhase phase, GString *text)
{
    gint64 time = use->idle[phase];
    if (percent_of_wall(why, time) < LEAST_PERCENT)
        return;
    g_string_assign(text, phase == IDLE_BEFORE ? "idle before the first operation"
                                               : "idle after the last operation");
    for (guint i = 0; i < 2; i++) {
        const IdleShare *share = &use->shares[phase][i];
        double percent = 100 * (double)share->time / (double)time;
        if (percent_of_wall(why, share->time) < (i ? NOTABLE_PERCENT / 2.0 : LEAST_PERCENT))
            break;
        add_words(text, i ? "; %p " : ": %p ", percent);
        add_doing(text, use, share);
    }
    print_part(why, time, use->shares[phase][0].longest, text);
}

void print_gpu_use(const Explanation *why)
{
    const GpuUse *use = why->gpu;
    if (!use)
        return;
    print_busy_share(why, use);
    g_autoptr(GString) text = g_string_new(NULL);
    if (percent_of_wall(why, use->in_kernels) >= LEAST_PERCENT)
        print_part(why, use->in_kernels, use->longest_kernel,
                   g_string_assign(text, "running kernels"));
    if (percent_of_wall(why, use->in_collectives) >= LEAST_PERCENT)
        print_share(
            why, use->in_collectives,
            g_string_assign(text, "only exchanging data with other GPUs, or waiting for them"));
    gint64 copying = gpu_use_copying(use);
    if (percent_of_wall(why, copying) >= LEAST_PERCENT)
        print_part(why, copying, use->longest_copy,
                   g_string_assign(text, "copying or filling memory, with no kernel running"));
    print_gaps(why, use, text);
    print_end(why, use, IDLE_BEFORE, text);
    print_end(why, use, IDLE_AFTER, text);
    print_imbalance(why, use);
    print_throttling(why);
    Report *report = why->waits->report;
    if (report_has_rows(report, "OPENGL_WORKLOAD") || report_has_rows(report, "VULKAN_WORKLOAD") ||
        report_has_rows(report, "DX12_WORKLOAD"))
        print_paragraph(" ",
                        "That is CUDA's work alone. For graphics: weft stats -r gpu_workload_sum");
}

void add_way_to_launch_sites(GString *text, const Explanation *why)
{
    if (!why->gpu || percent_of_wall(why, why->gpu->in_kernels) < NOTABLE_PERCENT)
        return;
    add_words(text,
              why->has_launch_sites ? "For GPU time by the line that launched it: weft stats -r "
                                      "cuda_kern_caller_sum. "
              : report_unrecorded(why->waits->report)
                  ? "For the code that launches kernels, give torch.profiler with_stack=True. "
                  : "For the lines that launch kernels, add --cudabacktrace kernel. ");
}
