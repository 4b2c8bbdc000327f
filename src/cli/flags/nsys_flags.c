#include "cli/flags/nsys_flags.h"

#define ANY "*"
#define OFF "false|none|no|off|0"

/* `harmless` lists the values that lose nothing, with '|' between. */
#define NSYS(name, letter, harmless) \
    { \
        name, letter, FLAG_UNSUPPORTED, .value = (harmless) \
    }

const Flag nsys_profile_flags[] = {
    NSYS("show-output", 'w', "true"),
    NSYS("stop-on-exit", 'x', "true"),
    NSYS("inherit-environment", 'n', "true"),
    NSYS("start-later", 'Y', OFF),
    NSYS("trace-fork-before-exec", 0, ANY),
    NSYS("force-export", 0, ANY),
    NSYS("resolve-symbols", 0, ANY),
    NSYS("discard-environment", 0, ANY),
    NSYS("flush-on-cudaprofilerstop", 0, ANY),
    NSYS("osrt-backtrace-depth", 0, ANY),
    NSYS("osrt-backtrace-stack-size", 0, ANY),
    NSYS("samples-per-backtrace", 0, ANY),
    NSYS("sampling-trigger", 0, ANY),
    NSYS("event-sampling-frequency", 0, ANY),
    NSYS("gpu-metrics-set", 0, ANY),
    NSYS("python-sampling-frequency", 0, ANY),
    NSYS("ftrace-keep-user-config", 0, ANY),
    NSYS("hotkey-capture", 0, ANY),
    NSYS("soc-metrics-frequency", 0, ANY),
    NSYS("soc-metrics-set", 0, ANY),
    NSYS("vulkan-gpu-workload", 0, "true|individual|batch"),
    /* These turn on something that weft does not record. */
    NSYS("accelerator-trace", 0, OFF),
    NSYS("after-collection-start", 0, OFF),
    NSYS("after-report-ready", 0, OFF),
    NSYS("auto-report-name", 0, OFF),
    NSYS("clock-frequency-changes", 0, OFF),
    NSYS("command-file", 0, OFF),
    NSYS("cpu-cluster-events", 0, OFF),
    NSYS("cpu-core-events", 0, OFF),
    NSYS("cpu-core-metrics", 0, OFF),
    NSYS("cpu-socket-events", 0, OFF),
    NSYS("cpu-socket-metrics", 0, OFF),
    NSYS("cuda-event-trace", 0, OFF),
    NSYS("cuda-trace-scope", 0, OFF),
    NSYS("dask", 0, OFF),
    NSYS("debug-symbols", 0, OFF),
    NSYS("duration-frames", 0, OFF),
    NSYS("dx12-wait-calls", 0, OFF),
    NSYS("enable", 0, OFF),
    NSYS("event-sample", 0, OFF),
    NSYS("gds-metrics", 0, OFF),
    NSYS("gpu-video-device", 0, OFF),
    NSYS("gpu-video-devices", 0, OFF),
    NSYS("ib-net-info-devices", 0, OFF),
    NSYS("ib-switch-congestion-devices", 0, OFF),
    NSYS("ib-switch-metrics-device", 0, OFF),
    NSYS("ib-switch-metrics-devices", 0, OFF),
    NSYS("injection-use-detours", 0, OFF),
    NSYS("isr", 0, OFF),
    NSYS("nccl-trace", 0, OFF),
    NSYS("nic-metrics", 0, OFF),
    NSYS("os-events", 0, OFF),
    NSYS("osrt-file-access", 0, OFF),
    NSYS("process-scope", 0, OFF),
    NSYS("python-backtrace", 0, OFF),
    NSYS("python-functions-trace", 0, OFF),
    NSYS("run-as", 0, OFF),
    NSYS("sampling-period", 0, OFF),
    NSYS("soc-metrics", 0, OFF),
    NSYS("start-frame-index", 0, OFF),
    NSYS("storage-devices", 0, OFF),
    NSYS("storage-metrics", 0, OFF),
    NSYS("syscall", 0, OFF),
    {0},
};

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
