#include "analysis/stats/registry.h"

#include <string.h>

#include "analysis/stats/summary.h"
#include "base/error.h"
#include "model/lacks/unrecorded.h"
#include "model/stacks/sample_types.h"
#include "model/stacks/sampling.h"

/* Each is a StatsReport called NAME_report, in reports/. */
/* clang-format off */
#define ALL_REPORTS(R) \
    R(cpu_func_sum) R(cpu_module_sum) R(cpu_file_sum) R(cpu_line_sum) R(flat_sum) R(thread_sum) \
    R(process_sum) R(cpu_tree) R(wait_tree) R(critical_path_sum) R(wait_sum) \
    R(nvtx_sum) R(nvtx_pushpop_sum) R(nvtx_startend_sum) R(nvtx_pushpop_trace) \
    R(osrt_sum) R(osrt_caller_sum) R(osrt_unfinished) R(io_sum) \
    R(heap_sum) R(heap_tree) R(gpu_memory_sum) R(gpu_memory_tree) \
    R(openmp_sum) R(openmp_imbalance_sum) \
    R(rank_sum) R(mpi_event_sum) R(mpi_msg_size_sum) R(mpi_event_trace) \
    R(cuda_api_sum) R(cuda_caller_sum) R(cuda_kern_caller_sum) R(gpu_use_sum) \
    R(cuda_gpu_kern_sum) R(cuda_gpu_kern_gb_sum) \
    R(cuda_gpu_mem_time_sum) R(cuda_gpu_mem_size_sum) R(cuda_gpu_sum) R(cuda_api_gpu_sum) \
    R(cuda_kern_exec_sum) R(cuda_sync_sum) R(cuda_graph_sum) R(cublas_sum) R(cudnn_sum) \
    R(nccl_sum) R(nccl_size_sum) R(gpu_overlap_sum) R(gpu_metric_sum) \
    R(cuda_api_trace) R(cuda_gpu_trace) R(cuda_kern_exec_trace) \
    R(nvtx_gpu_proj_sum) R(nvtx_gpu_proj_trace) R(nvtx_kern_sum) \
    R(um_sum) R(um_total_sum) R(um_cpu_page_faults_sum) \
    R(opengl_api_sum) R(opengl_khr_range_sum) R(opengl_khr_gpu_range_sum) \
    R(vulkan_api_sum) R(vulkan_marker_sum) R(vulkan_gpu_marker_sum) R(vulkan_pipeline_sum) \
    R(vulkan_api_trace) \
    R(dx11_pix_sum) R(dx12_api_sum) R(dx12_pix_sum) R(dx12_gpu_marker_sum) \
    R(frame_sum) R(frame_trace) R(gpu_workload_sum) R(gpu_ctxsw_sum) R(sli_sum) \
    R(hexagon_func_sum) R(hexagon_caller_sum) R(hexagon_callee_sum) R(hexagon_cache_sum) \
    R(hexagon_cache_pc_sum) R(hexagon_cache_data_sum) R(hexagon_cache_way_sum) \
    R(hexagon_tlb_sum) R(hexagon_interrupt_sum) R(hexagon_trap_sum) R(hexagon_loop_sum) \
    R(hexagon_thread_sum) R(hexagon_event_sum) \
    R(etw_sum) R(generic_sum) R(counter_sum) R(overhead_sum) R(diagnostics) R(process_streams)
/* clang-format on */

#define DECLARE(name) extern const StatsReport name##_report;
ALL_REPORTS(DECLARE)
#define ADDRESS(name) &name##_report,
const StatsReport *const stats_reports[] = {ALL_REPORTS(ADDRESS) NULL};

static gboolean answers_to(const StatsReport *kind, const char *name)
{
    g_auto(GStrv) old_names = g_strsplit(kind->old_names ?: "", " ", -1);
    return strcmp(kind->name, name) == 0 || g_strv_contains((const char **)old_names, name);
}

const char *const stats_variant_names[] = {"base",     "mangled", "nvtx-name", "address", "inline",
                                           "function", "module",  "file",      "line",    "callers",
                                           "peak",     "end",     "folded",    NULL};

static StatsVariant variant_called(const char *name)
{
    for (size_t i = 0; stats_variant_names[i]; i++) {
        if (strcmp(name, stats_variant_names[i]) == 0)
            return 1 << i;
    }
    return 0;
}

const StatsReport *stats_find(const char *name, StatsVariant *variants, GError **error)
{
    g_auto(GStrv) words = g_strsplit(name, ":", -1);
    const StatsReport *const *kind = stats_reports;
    while (*kind && !(words[0] && answers_to(*kind, words[0])))
        kind++;
    if (!*kind) {
        g_set_error(error, WEFT_ERROR, WEFT_ERROR_USAGE,
                    "there is no report '%s'; see 'weft stats --help-reports'", name);
        return NULL;
    }
    *variants = 0;
    for (char **word = words + 1; *word; word++) {
        StatsVariant variant = variant_called(*word) & (*kind)->variants;
        if (!variant) {
            g_set_error(error, WEFT_ERROR, WEFT_ERROR_USAGE,
                        "%s has no variant ':%s'; see 'weft stats --help-reports'", words[0],
                        *word);
            return NULL;
        }
        *variants |= variant;
    }
    return *kind;
}

const char *stats_usual_name(const StatsReport *kind, Report *report)
{
    return kind->variants & VARIANT_FOLDED && report_has_foldable_ranges(report)
               ? report_intern_printf(report, "%s:folded", kind->name)
               : kind->name;
}

/* The title of every report on samples begins with this. */
#define SAMPLED_TIME "CPU Time"

const char *stats_title(const StatsReport *kind, Report *report)
{
    if (!g_str_has_prefix(kind->title, SAMPLED_TIME))
        return kind->title;
    const SampleType *type = report_weighed_sample_type(report);
    const char *event = !type                           ? sampled_event_of(report).name
                        : sample_type_is_cpu_time(type) ? NULL
                                                        : type->name;
    return event ? report_intern_printf(report, "%s%s", event, kind->title + strlen(SAMPLED_TIME))
                 : kind->title;
}

static void prepend_note(Table *table, const char *text)
{
    g_autofree char *earlier = g_steal_pointer(&table->note);
    table_set_note(table, "%s%s%s", text, earlier ? " " : "", earlier ?: "");
}

static void note_sampled_event(Table *table, const StatsReport *kind, Report *report)
{
    if (!g_str_has_prefix(kind->title, SAMPLED_TIME))
        return;
    const char *others = sample_type_names(report, report_shown_sample_type(report));
    if (*others && !report_has_chosen_sample_type(report))
        prepend_note(table, report_intern_printf(report, "--event picks another of: %s.", others));
    if (!report_weighed_sample_type(report) && sampled_event_of(report).name)
        prepend_note(table,
                     report_intern_printf(report, "The samples are not of time: there is %s.",
                                          sampled_event_phrase(report)));
}

static gboolean any_has_rows(Report *report, const char *alternatives)
{
    g_auto(GStrv) tables = g_strsplit(alternatives, "|", -1);
    for (char **table = tables; *table; table++) {
        if (report_has_rows(report, *table))
            return TRUE;
    }
    return FALSE;
}

gboolean stats_may_have_rows(const StatsReport *kind, Report *report)
{
    for (const char *const *need = kind->needs; *need; need++) {
        if (!any_has_rows(report, *need))
            return FALSE;
    }
    const SummarySource *source = kind->summary ? kind->summary->sources : NULL;
    while (source && source->table && !report_has_rows(report, source->table))
        source++;
    return !source || source->table;
}

gboolean stats_is_in_overview(const StatsReport *kind, Report *report)
{
    if (report_unrecorded(report) & UNRECORDED_TIMES &&
        !g_str_has_prefix(kind->title, SAMPLED_TIME))
        return FALSE;
    return kind->role == STATS_OVERVIEW && stats_may_have_rows(kind, report) &&
           !(kind->yields_to && report_has_rows(report, kind->yields_to)) &&
           (!kind->is_of_interest || kind->is_of_interest(report));
}

const char *stats_fit_window(const StatsReport *kind, TimeWindow *window, Selection *room)
{
    if (!window->selection)
        return NULL;
    *room = *window->selection;
    window->selection = room;
    if (kind->ignores == IGNORES_PROCESSES && room->by_process) {
        room->by_process = room->by_thread = FALSE;
        return "This report cannot be filtered by process, thread or rank, so it covers them all.";
    }
    if (kind->ignores == IGNORES_THREADS && room->by_thread) {
        room->by_thread = FALSE;
        return "This report cannot be filtered by thread, so it covers their whole processes.";
    }
    if (kind->ignores == IGNORES_GAPS && g_steal_pointer(&room->stretches))
        return "This report also covers the time between the instances of the range.";
    return NULL;
}

Table *stats_run(const StatsReport *kind, const StatsQuery *asked, GError **error)
{
    StatsQuery fitted = *asked, *query = &fitted;
    Selection selection;
    const char *caveat = stats_fit_window(kind, &fitted.window, &selection);
    g_autoptr(Summary) summary = kind->summary ? summary_collect(kind->summary, query) : NULL;
    if (summary && !report_check(query->report, error))
        return NULL;
    g_autoptr(Table) table =
        summary ? summary_table_through(summary, query->drain) : kind->build(query);
    note_sampled_event(table, kind, query->report);
    if (query->variants & VARIANT_FOLDED && report_has_foldable_ranges(query->report))
        prepend_note(table, "PyTorch's serial numbers and sizes are left out of the names.");
    if (caveat)
        prepend_note(table, caveat);
    return report_check(query->report, error) ? g_steal_pointer(&table) : NULL;
}

Array *stats_row_values(const StatsReport *kind, const StatsQuery *query, size_t row,
                        GError **error)
{
    if (!kind->summary)
        return array_new(sizeof(gint64));
    g_autoptr(Summary) summary = summary_collect(kind->summary, query);
    return report_check(query->report, error) ? summary_row_values(summary, row) : NULL;
}
