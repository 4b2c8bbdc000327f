/* OpenGL, Vulkan and Direct3D: their calls, the program's markers, and their work on the GPU. */
#include "analysis/stats/common.h"
#include "report/enums.h"

/* clang-format off */
#define CALLS_REPORT(report_name, api, table) \
    static const SummarySpec report_name = {"Num Calls", {{"Name"}}, SOURCES(CALLS_IN(table))}; \
    const StatsReport report_name##_report = { \
        .name = #report_name, \
        .title = api " API Summary", \
        .description = "Time in " api " calls, by function", \
        .summary = &report_name, \
    }

#define MARKERS_REPORT(report_name, old_name, markers, processor, ...) \
    static const SummarySpec report_name = {"Instances", {{"Range"}}, SOURCES(__VA_ARGS__)}; \
    const StatsReport report_name##_report = { \
        .name = #report_name, \
        .old_names = old_name, \
        .title = markers " " processor " Range Summary", \
        .description = processor " time in " markers " ranges, by name", \
        .summary = &report_name, \
    }
#define MARKERS_IN(table) {table, "textId", label_by_name}
/* clang-format on */

CALLS_REPORT(opengl_api_sum, "OpenGL", "OPENGL_API");
CALLS_REPORT(vulkan_api_sum, "Vulkan", "VULKAN_API");
CALLS_REPORT(dx12_api_sum, "Direct3D 12", "DX12_API");

static gboolean label_cpu_group(const SummarySource *source, const StatsQuery *query,
                                const ScanValue *keys, Value *labels)
{
    return keys[1].integer == KHR_DEBUG_CPU_RANGE && label_by_name(source, query, keys, labels);
}

static gboolean label_gpu_group(const SummarySource *source, const StatsQuery *query,
                                const ScanValue *keys, Value *labels)
{
    return keys[1].integer == KHR_DEBUG_GPU_RANGE && label_by_name(source, query, keys, labels);
}

MARKERS_REPORT(opengl_khr_range_sum, "khrdebugsum", "OpenGL KHR_debug", "CPU",
               {"KHR_DEBUG_EVENTS", "textId, eventClass", label_cpu_group});
MARKERS_REPORT(opengl_khr_gpu_range_sum, "khrdebuggpusum", "OpenGL KHR_debug", "GPU",
               {"KHR_DEBUG_EVENTS", "textId, eventClass", label_gpu_group});
MARKERS_REPORT(vulkan_marker_sum, "vulkanmarkerssum", "Vulkan", "CPU",
               MARKERS_IN("VULKAN_DEBUG_API"));
MARKERS_REPORT(vulkan_gpu_marker_sum, "vulkangpumarkersum", "Vulkan", "GPU",
               MARKERS_IN("VULKAN_WORKLOAD"));
MARKERS_REPORT(dx11_pix_sum, "dx11pixsum", "Direct3D 11 PIX", "CPU",
               MARKERS_IN("D3D11_PIX_DEBUG_API"));
/* The 2020 schema keeps the markers among the calls. */
MARKERS_REPORT(dx12_pix_sum, "dx12pixsum", "Direct3D 12 PIX", "CPU",
               MARKERS_IN("D3D12_PIX_DEBUG_API"), MARKERS_IN("DX12_API"));
MARKERS_REPORT(dx12_gpu_marker_sum, "dx12gpumarkersum", "Direct3D 12 PIX", "GPU",
               MARKERS_IN("DX12_WORKLOAD"));

/* A marker spans work that has rows of its own. */
static gboolean label_workload(const SummarySource *source, const StatsQuery *query,
                               const ScanValue *keys, Value *labels)
{
    return scan_is_null(&keys[1]) && label_by_name(source, query, keys, labels);
}

static const SummarySpec workloads = {
    "Instances",
    {{"API"}, {"Name"}},
    SOURCES({"OPENGL_WORKLOAD", "nameId, textId", label_workload, "OpenGL"},
            {"VULKAN_WORKLOAD", "nameId, textId", label_workload, "Vulkan"},
            {"DX12_WORKLOAD", "nameId, textId", label_workload, "Direct3D 12"}),
};

const StatsReport gpu_workload_sum_report = {
    .name = "gpu_workload_sum",
    .title = "Graphics GPU Workload Summary",
    .description = "GPU time of OpenGL, Vulkan and Direct3D 12 work",
    .summary = &workloads,
};
