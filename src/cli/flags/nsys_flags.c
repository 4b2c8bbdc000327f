#include "cli/flags/nsys_flags.h"

#define ANY "*"
#define OFF "false|none|no|off|0"

typedef struct {
    const char *name;
    char letter;
    const char *harmless; /* the values that lose nothing, with '|' between */
} NsysFlag;

static const NsysFlag known[] = {
    {"show-output", 'w', "true"},
    {"stop-on-exit", 'x', "true"},
    {"inherit-environment", 'n', "true"},
    {"start-later", 'Y', OFF},
    {"trace-fork-before-exec", 0, ANY},
    {"force-export", 0, ANY},
    {"resolve-symbols", 0, ANY},
    {"session-new", 0, ANY},
    {"discard-environment", 0, ANY},
    {"flush-on-cudaprofilerstop", 0, ANY},
    {"osrt-backtrace-depth", 0, ANY},
    {"osrt-backtrace-stack-size", 0, ANY},
    {"samples-per-backtrace", 0, ANY},
    {"sampling-trigger", 0, ANY},
    {"event-sampling-frequency", 0, ANY},
    {"gpu-metrics-frequency", 0, ANY},
    {"gpu-metrics-set", 0, ANY},
    {"python-sampling-frequency", 0, ANY},
    {"ftrace-keep-user-config", 0, ANY},
    {"hotkey-capture", 0, ANY},
    {"soc-metrics-frequency", 0, ANY},
    {"soc-metrics-set", 0, ANY},
    {"vulkan-gpu-workload", 0, "true|individual|batch"},
};

/* These turn on something that weft does not record. */
static const char *const features[] = {
    "accelerator-trace",
    "after-collection-start",
    "after-report-ready",
    "auto-report-name",
    "clock-frequency-changes",
    "command-file",
    "cpu-cluster-events",
    "cpu-core-events",
    "cpu-core-metrics",
    "cpu-socket-events",
    "cpu-socket-metrics",
    "cuda-event-trace",
    "cuda-trace-scope",
    "dask",
    "debug-symbols",
    "duration-frames",
    "dx12-wait-calls",
    "enable",
    "event-sample",
    "gds-metrics",
    "gpu-metrics-device",
    "gpu-metrics-devices",
    "gpu-video-device",
    "gpu-video-devices",
    "gpuctxsw",
    "ib-net-info-devices",
    "ib-switch-congestion-devices",
    "ib-switch-metrics-device",
    "ib-switch-metrics-devices",
    "injection-use-detours",
    "isr",
    "nccl-trace",
    "nic-metrics",
    "nvtx-domain-exclude",
    "nvtx-domain-include",
    "os-events",
    "osrt-file-access",
    "process-scope",
    "python-backtrace",
    "python-functions-trace",
    "python-sampling",
    "pytorch",
    "run-as",
    "sampling-period",
    "soc-metrics",
    "start-frame-index",
    "storage-devices",
    "storage-metrics",
    "syscall",
};

enum {
    FLAG_TOTAL = G_N_ELEMENTS(known) + G_N_ELEMENTS(features),
};

struct NsysFlags {
    GArray *flags;
    char *values[FLAG_TOTAL];
};

static NsysFlag flag_at(size_t index)
{
    return index < G_N_ELEMENTS(known) ? known[index]
                                       : (NsysFlag){features[index - G_N_ELEMENTS(known)], 0, OFF};
}

NsysFlags *nsys_flags_new(void)
{
    NsysFlags *nsys = g_new0(NsysFlags, 1);
    nsys->flags = g_array_new(TRUE, FALSE, sizeof(Flag));
    return nsys;
}

void nsys_flags_free(NsysFlags *nsys)
{
    for (size_t i = 0; i < FLAG_TOTAL; i++)
        g_free(nsys->values[i]);
    g_array_unref(nsys->flags);
    g_free(nsys);
}

const Flag *nsys_flags_append_to(NsysFlags *nsys, const Flag *own)
{
    for (; own->name; own++)
        g_array_append_val(nsys->flags, *own);
    for (size_t i = 0; i < FLAG_TOTAL; i++) {
        Flag flag = {flag_at(i).name, flag_at(i).letter, FLAG_TEXT, &nsys->values[i]};
        g_array_append_val(nsys->flags, flag);
    }
    return (const Flag *)nsys->flags->data;
}

void nsys_flags_warn(const NsysFlags *nsys, GPtrArray *warnings)
{
    for (size_t i = 0; i < FLAG_TOTAL; i++) {
        if (!nsys->values[i] || g_str_equal(flag_at(i).harmless, ANY))
            continue;
        g_auto(GStrv) harmless = g_strsplit(flag_at(i).harmless, "|", -1);
        g_autofree char *value = g_ascii_strdown(nsys->values[i], -1);
        if (!g_strv_contains((const char *const *)harmless, value))
            g_ptr_array_add(warnings, g_strdup_printf("--%s %s has no effect in weft",
                                                      flag_at(i).name, nsys->values[i]));
    }
}

const char *nsys_plain_trace(const char *name)
{
    static const char *const kinds[][2] = {
        {"cuda-hw", "cuda"}, {"cuda-sw", "cuda"}, {"cublas-verbose", "cublas"}};
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_equal(name, kinds[i][0]))
            return kinds[i][1];
    }
    return NULL;
}

gboolean nsys_has_trace(const char *name)
{
    static const char *const traces[] = {
        "cudla",    "cudla-verbose",
        "cusolver", "cusolver-verbose",
        "cusparse", "cusparse-verbose",
        "dx11",     "dx11-annotations",
        "gds",      "nvmedia",
        "nvvideo",  "openacc",
        "openxr",   "openxr-annotations",
        "oshmem",   "python-gil",
        "s3",       "s3-verbose",
        "syscall",  "tegra-accelerators",
        "ucx",      "wddm",
        NULL,
    };
    return g_strv_contains(traces, name);
}
