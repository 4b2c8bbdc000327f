/* GPU time by the source line that launched it. */
#include "analysis/stats/common.h"
#include "model/events/launch_sites.h"

static gboolean counts(const StatsQuery *query, const GpuOperation *operation)
{
    return (operation->task->kind == GPU_KERNEL || operation->task->kind == GPU_GRAPH) &&
           window_has_operation(query->window, operation);
}

static const char *short_name_of(const GpuTask *task)
{
    return task->kind == GPU_KERNEL ? task->kernel.short_name : task->name;
}

typedef struct {
    const char *kernel; /* the one that has the most of its time */
    double kernel_time;
    const Frame *site;
    Series times;
} Line;

static Line *line_of(Groups *lines, const Frame *site)
{
    site = site ?: &(Frame){0};
    return groups_get(lines, KEY_OF((gintptr)site->function, (gintptr)site->module,
                                    (gintptr)site->file, site->line));
}

static void add_line(Summary *summary, Report *report, Line *line)
{
    const Frame *site = line->site;
    Value labels[] = {value_text(line->kernel), {0}, {0}, {0}, value_text("[no backtrace]")};
    if (site) {
        labels[1] = value_text(frame_module_name(site));
        labels[2] = value_text(site->file);
        labels[3] = value_int_if(site->line != 0, site->line);
        labels[4] = value_text(site->is_python ? site->function : frame_label(report, site));
    }
    summary_add_series(summary, labels, &line->times);
}

static void collect(Summary *summary, const StatsQuery *query,
                    const SummarySource *source G_GNUC_UNUSED)
{
    if (!report_has_rows(query->report, "CUDA_CALLCHAINS"))
        return;
    const GpuWork *work = report_gpu_work(query->report);
    g_auto(LaunchSites) sites = launch_sites_init(query->report);
    g_auto(Groups) lines = groups_init(sizeof(Line), NULL);
    g_auto(Groups) kernel_times = groups_init(sizeof(double), NULL);
    gboolean has_any = FALSE;
    foreach_gpu_operation(operation, work, query->window)
    {
        if (!counts(query, operation))
            continue;
        const Frame *site = launch_site_of(&sites, operation);
        Line *line = line_of(&lines, site);
        const char *kernel = short_name_of(operation->task);
        double *time =
            groups_get(&kernel_times, KEY_OF(line - (Line *)lines.records->data, (gintptr)kernel));
        *time += (double)time_between(operation->start, operation->end);
        if (!line->kernel || *time > line->kernel_time)
            *line = (Line){kernel, *time};
        has_any |= site != NULL;
    }
    foreach_gpu_operation(operation, work, query->window)
    {
        if (!has_any || !counts(query, operation))
            continue;
        const Frame *site = launch_site_of(&sites, operation);
        Line *line = line_of(&lines, site);
        line->site = line->times.count ? line->site : site;
        series_add(&line->times, time_between(operation->start, operation->end));
    }
    foreach(Line, line, lines.records)
    {
        if (line->times.count)
            add_line(summary, query->report, line);
    }
}

static const SummarySpec launch_sites = {
    "Instances",
    {{"Main Kernel", .detail = 2},
     {"Module", .detail = 6},
     {"File"},
     {"Line", COLUMN_ID},
     {"Name"}},
    SOURCES({RUNTIME_TABLE}),
    .collect = collect,
};

const StatsReport cuda_kern_caller_sum_report = {
    .name = "cuda_kern_caller_sum",
    .title = "GPU Time by Launching Line",
    .description = "Kernels by the source line that launched them; needs --cudabacktrace kernel",
    .needs = {"CUDA_CALLCHAINS", KERNEL_TABLE "|CUPTI_ACTIVITY_KIND_GRAPH_TRACE"},
    .summary = &launch_sites,
};
