/* What `weft profile` was asked to do. */
#pragma once

#include <glib.h>

#include "base/containers/array.h"
#include "wire/cuda_config.h"
#include "wire/nvtx_filter.h"

typedef enum {
    SAMPLER_AUTO,
    SAMPLER_PERF,
    SAMPLER_TIMER,
    SAMPLER_NONE,
} Sampler;

typedef enum {
    BACKTRACE_DWARF,
    BACKTRACE_FRAME_POINTER,
    BACKTRACE_NONE,
} BacktraceMethod;

typedef enum {
    SOURCE_LINES_STORED,
    SOURCE_LINES_NONE,
    SOURCE_LINES_WITH_TEXT,
} SourceLinesOption;

typedef enum {
    COMMAND_LINES_MASKED,
    COMMAND_LINES_FULL,
    COMMAND_LINES_NONE,
} CommandLinesOption;

/* A position among these words, which are nsys's. */
#define WORKLOAD_CHOICES "true|individual|batch|false|none"

static inline gboolean workloads_are_timed(int choice)
{
    return choice < 3;
}

typedef struct {
    gint64 delay_ns;
    gint64 duration_ns;  /* 0 for no limit */
    char *capture_range; /* NULL unless an NVTX range opens the window */
    char *capture_domain;
    gboolean capture_by_cuda_profiler;
    guint64 capture_count; /* how many times that range is recorded; 0 if its end is ignored */
    gboolean kill_after_capture;
    gboolean waits_for_start; /* it is a session's, and only `weft start` opens it */
} WindowOptions;

/* One --snapshot-when. */
typedef struct {
    char *text;  /* as it was given */
    char *range; /* NAME or NAME@DOMAIN; a * at the name's end stands for any rest */
    gint64 longer_than_ns;
} TriggerRule;

typedef struct {
    char *name;          /* NULL if none was given */
    gint64 keep_last_ns; /* 0 keeps everything */
    Array *triggers;     /* TriggerRule, or NULL */
    guint64 snapshot_limit;
} SessionOptions;

static inline gboolean window_has_capture_range(const WindowOptions *options)
{
    return options->capture_range || options->capture_by_cuda_profiler;
}

/* Sources are switched on this long before --delay has passed. */
#define SWITCH_LEAD_NS 50000000

static inline gboolean window_starts_switched_off(const WindowOptions *options)
{
    return options->waits_for_start || window_has_capture_range(options) ||
           options->delay_ns > SWITCH_LEAD_NS;
}

typedef struct {
    GStrv command;   /* NULL if there are `pids` */
    Array *pids;     /* guint32: the processes to attach to, or NULL */
    GStrv variables; /* NAME=value, for the program */
    char *output;    /* may be NULL */
    gboolean overwrite;
    gboolean print_stats;

    GPtrArray *traces;        /* the words of --trace that weft records, in lower case */
    char *pytorch;            /* the words of --pytorch, with commas; NULL for none */
    char *mpi_implementation; /* may be NULL */
    guint64 call_threshold_ns;
    guint64 backtrace_threshold_ns;
    gboolean file_access;
    guint64 heap_interval; /* as in SessionConfig */
    Sampler sampler;
    guint64 frequency;
    BacktraceMethod backtrace;
    gboolean python_sampling;
    SourceLinesOption source_lines;
    gboolean switches;
    gboolean capture_output;
    CommandLinesOption command_lines;
    CudaConfig cuda;
    NvtxFilter nvtx_filter;
    const char
        *gpu_metric_devices; /* NULL, "all", "cuda-visible", or numbers with commas between */
    gint64 gpu_metric_interval_ns;
    int opengl_workloads, dx12_workloads;

    /* Each of these three may be NULL. */
    struct EventSpec *sample_event;
    struct CounterList *counters;
    GStrv tracepoints;
    guint64 sample_period;
    gint64 counter_interval_ns;

    WindowOptions window;
    SessionOptions session;
    int kill_signal; /* 0 lets the program run on after the window */
    gboolean wait_for_all;
    GPtrArray *warnings; /* on flags that had no effect */
} RecordOptions;

static inline gboolean options_want_python_frames(const RecordOptions *options)
{
    return options->python_sampling && options->backtrace != BACKTRACE_NONE;
}

static inline gboolean options_trace(const RecordOptions *options, const char *name)
{
    return options->traces &&
           g_ptr_array_find_with_equal_func(options->traces, name, g_str_equal, NULL);
}
