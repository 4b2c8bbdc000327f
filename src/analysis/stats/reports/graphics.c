/* OpenGL, Vulkan and Direct3D: their calls, the program's markers, and their work on the GPU. */
#include "analysis/stats/common.h"

/* clang-format off */
#define CALLS_REPORT(report_name, api, table) \
    static const SummarySpec report_name = {"Num Calls", {{"Name"}}, SOURCES({table})}; \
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
#define GPU_MARKERS_IN(table) {table, "textId", label_by_name, .gpu_markers = TRUE}
/* clang-format on */

CALLS_REPORT(opengl_api_sum, "OpenGL", "OPENGL_API");
CALLS_REPORT(vulkan_api_sum, "Vulkan", "VULKAN_API");
CALLS_REPORT(dx12_api_sum, "Direct3D 12", "DX12_API");

MARKERS_REPORT(opengl_khr_range_sum, "khrdebugsum", "OpenGL KHR_debug", "CPU",
               MARKERS_IN("KHR_DEBUG_EVENTS"));
MARKERS_REPORT(opengl_khr_gpu_range_sum, "khrdebuggpusum", "OpenGL KHR_debug", "GPU",
               GPU_MARKERS_IN("KHR_DEBUG_EVENTS"));
MARKERS_REPORT(vulkan_marker_sum, "vulkanmarkerssum", "Vulkan", "CPU",
               MARKERS_IN("VULKAN_DEBUG_API"));
MARKERS_REPORT(vulkan_gpu_marker_sum, "vulkangpumarkersum", "Vulkan", "GPU",
               GPU_MARKERS_IN("VULKAN_WORKLOAD"));
MARKERS_REPORT(dx11_pix_sum, "dx11pixsum", "Direct3D 11 PIX", "CPU",
               MARKERS_IN("D3D11_PIX_DEBUG_API"));
/* The 2020 schema keeps the markers among the calls. */
MARKERS_REPORT(dx12_pix_sum, "dx12pixsum", "Direct3D 12 PIX", "CPU",
               MARKERS_IN("D3D12_PIX_DEBUG_API"), MARKERS_IN("DX12_API"));
MARKERS_REPORT(dx12_gpu_marker_sum, "dx12gpumarkersum", "Direct3D 12 PIX", "GPU",
               GPU_MARKERS_IN("DX12_WORKLOAD"));

static const SummarySpec workloads = {
    "Instances",
    {{"API"}, {"Name"}},
    SOURCES({"OPENGL_WORKLOAD", .tag = "OpenGL"}, {"VULKAN_WORKLOAD", .tag = "Vulkan"},
            {"DX12_WORKLOAD", .tag = "Direct3D 12"}),
};

const StatsReport gpu_workload_sum_report = {
    .name = "gpu_workload_sum",
    .title = "Graphics GPU Workload Summary",
    .description = "GPU time of OpenGL, Vulkan and Direct3D 12 work",
    .summary = &workloads,
};
