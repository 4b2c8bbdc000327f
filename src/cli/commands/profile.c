#include <string.h>

#include "base/error.h"
#include "base/mask.h"
#include "cli/commands/commands.h"
#include "cli/commands/stats.h"
#include "cli/flags/cuda_flags.h"
#include "cli/flags/nsys_flags.h"
#include "cli/flags/nvtx_flags.h"
#include "cli/flags/pid_flag.h"
#include "cli/flags/profile_events.h"
#include "cli/flags/session_flags.h"
#include "record/core/clock.h"
#include "record/recorder.h"
#include "record/sources/apis/apis.h"
#include "wire/heap.h"

#define TRACES \
    "osrt, nvtx, heap, cuda, cublas, cudnn, nccl, openmp, mpi, vulkan, opengl, dx12 or none"
#define PYTORCH_RANGES "autograd-nvtx, autograd-shapes-nvtx, functions-trace or none"

enum {
    MAX_FREQUENCY = 100000,
    MAX_SECONDS = 1000000000,
};

/* Each follows the order of its flag's choices. */
enum {
    SCOPE_TREE,
    SCOPE_NONE,
    SCOPE_SYSTEM,
    SCOPE_CPU
};
enum {
    RANGE_NONE,
    RANGE_NVTX,
    RANGE_CUDA,
    RANGE_HOTKEY
};
enum {
    BACKTRACE_AUTO = BACKTRACE_NONE + 1,
    BACKTRACE_LBR
};

typedef struct {
    RecordOptions record;
    /* The rest need more than parsing before they go into `record`. */
    GStrv pids;
    GStrv traces;
    GStrv variables;
    GStrv exports;
    GStrv pytorch;
    int sample_scope;
    int switch_scope;
    int sampler;
    int backtrace;
    double delay;
    double duration;
    char *kill;
    int capture_range;
    char *capture_end;
    gboolean stops_on_range_end; /* the same, in older scripts */
    char *nvtx_capture;
    CudaRequest cuda;
    NvtxRequest nvtx;
    EventFlags events;
    SessionFlags session;
    GPtrArray *unsupported;
} Options;

static GStrv words_of(const char *list)
{
    return g_regex_split_simple(", | or ", list, 0, 0);
}

static void list_words(const char *list, WordVisitor visit, void *data)
{
    g_auto(GStrv) words = words_of(list);
    for (GStrv word = words; *word; word++)
        visit(*word, NULL, data);
}

static void list_traces(WordVisitor visit, void *data)
{
    list_words(TRACES, visit, data);
}

static void list_pytorch_ranges(WordVisitor visit, void *data)
{
    list_words(PYTORCH_RANGES, visit, data);
}

static const Flag flags[] = {
    {"output", 'o', FLAG_TEXT, OPTION(record.output), "NAME",
     "The report; may use %p, %h and %q{VAR} (report1, report2...)"},
    {"force-overwrite", 'f', FLAG_BOOL, OPTION(record.overwrite), NULL, "Replace it if it exists"},
    {"stats", 0, FLAG_BOOL, OPTION(record.print_stats), NULL, "Print the summaries afterwards"},
    {"pid", 0, FLAG_LIST, OPTION(pids), "PID,...",
     "Attach to these running processes and their descendants, and run nothing"},
    {"trace", 't', FLAG_LIST, OPTION(traces), "LIST",
     TRACES " (osrt,nvtx,cuda); +mpi adds to those", list_traces},
    {"sample", 's', FLAG_CHOICE, OPTION(sample_scope), "process-tree|none|system-wide|cpu",
     "Whether to take CPU samples (process-tree)"},
    {"sampler", 0, FLAG_CHOICE, OPTION(sampler), "auto|perf|timer",
     "What takes them; auto uses timers where perf events are refused"},
    {"sampling-frequency", 0, FLAG_COUNT, OPTION(record.frequency), "HZ",
     "Samples a second of CPU time (1000)"},
    {"backtrace", 'b', FLAG_CHOICE, OPTION(backtrace), "dwarf|fp|none|auto|lbr",
     "How to follow stacks (dwarf)"},
    {"python-sampling", 0, FLAG_BOOL, OPTION(record.python_sampling), NULL,
     "Put Python frames in stacks (true)"},
    {"source-lines", 0, FLAG_CHOICE, OPTION(record.source_lines), "true|false|embed",
     "Store files and lines from DWARF; embed adds the source text (true)"},
    {"cpuctxsw", 0, FLAG_CHOICE, OPTION(switch_scope), "process-tree|none|system-wide",
     "Whether to record scheduling (process-tree)"},
    FLAG_GROUP_AT(OPTION(events), event_flags),
    {"osrt-threshold", 0, FLAG_COUNT, OPTION(record.call_threshold_ns), "NS",
     "Leave out shorter OS calls (1000)"},
    {"osrt-backtrace-threshold", 0, FLAG_COUNT, OPTION(record.backtrace_threshold_ns), "NS",
     "Take the stack of longer ones (80000)"},
    {"pytorch", 0, FLAG_LIST, OPTION(pytorch), "LIST",
     "Add ranges for PyTorch: " PYTORCH_RANGES " (none)", list_pytorch_ranges},
    {"osrt-file-access", 0, FLAG_BOOL, OPTION(record.file_access), NULL,
     "Store paths, socket addresses and byte counts (true)"},
    {"heap-interval", 0, FLAG_COUNT, OPTION(record.heap_interval), "BYTES",
     "For -t +heap: the mean gap between samples; 0 takes every allocation (by what it costs)"},
    {"mpi-impl", 0, FLAG_TEXT, OPTION(record.mpi_implementation), "auto|openmpi|mpich|mpich3",
     "The kind of MPI library, if weft cannot tell (auto)"},
    {"opengl-gpu-workload", 0, FLAG_CHOICE, OPTION(record.opengl_workloads), WORKLOAD_CHOICES,
     "Whether to time OpenGL's work on the GPU (true)"},
    {"dx12-gpu-workload", 0, FLAG_CHOICE, OPTION(record.dx12_workloads), WORKLOAD_CHOICES,
     "Whether to time Direct3D 12's work on the GPU (true)"},
    {"delay", 'y', FLAG_NUMBER, OPTION(delay), "SECONDS", "Begin recording after this long"},
    {"duration", 'd', FLAG_NUMBER, OPTION(duration), "SECONDS",
     "Record for this long (0: no limit)"},
    {"kill", 0, FLAG_TEXT, OPTION(kill), "sigterm|sigkill|none",
     "What ends the program when recording stops (sigterm)"},
    {"capture-range", 'c', FLAG_CHOICE, OPTION(capture_range), "none|nvtx|cudaProfilerApi|hotkey",
     "Record only inside the NVTX range named by -p, or after cudaProfilerStart"},
    {"nvtx-capture", 'p', FLAG_TEXT, OPTION(nvtx_capture), "RANGE[@DOMAIN]",
     "The NVTX range to record; the domain may be *"},
    {"capture-range-end", 0, FLAG_TEXT, OPTION(capture_end), "stop-shutdown|stop|repeat|none",
     "What the end of that range does (stop-shutdown)"},
    FLAG_GROUP_AT(OPTION(session), session_flags),
    {"wait", 0, FLAG_CHOICE, OPTION(record.wait_for_all), "primary|all",
     "all also waits for processes that the program leaves running"},
    {"env-var", 'e', FLAG_REPEATED, OPTION(variables), "NAME=VALUE,...",
     "Set variables for the program"},
    {"command-lines", 0, FLAG_CHOICE, OPTION(record.command_lines), "masked|full|none",
     "How to store command lines; masked hides passwords and tokens (masked)"},
    {"capture-output", 0, FLAG_BOOL, OPTION(record.capture_output), NULL,
     "Also store the program's output in the report"},
    FLAG_GROUP_AT(OPTION(nvtx), nvtx_flags),
    FLAG_GROUP_AT(OPTION(cuda), cuda_flags),
    {"stop-on-range-end", 0, FLAG_BOOL, OPTION(stops_on_range_end)},
    {"export", 0, FLAG_LIST, OPTION(exports)},
    FLAG_GROUP_AT(OPTION(unsupported), nsys_profile_flags),
    {0},
};

static G_GNUC_PRINTF(2, 3) void warn(RecordOptions *options, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(options->warnings, g_strdup_vprintf(format, arguments));
    va_end(arguments);
}

static gboolean read_traces(const Options *request, RecordOptions *options, GError **error)
{
    static char *const defaults[] = {"osrt", "nvtx", "cuda", NULL};
    gboolean has_defaults = !request->traces;
    for (GStrv trace = request->traces; trace && *trace; trace++)
        has_defaults |= **trace == '+';
    for (char *const *trace = defaults; has_defaults && *trace; trace++)
        g_ptr_array_add(options->traces, g_strdup(*trace));
    for (GStrv trace = request->traces; trace && *trace; trace++) {
        g_autofree char *name = g_ascii_strdown(*trace + (**trace == '+'), -1);
        const char *plain = nsys_plain_trace(name);
        if (plain)
            warn(options, "--trace %s is taken as %s", name, plain);
        if (plain || g_str_equal(name, "osrt") || g_str_equal(name, "nvtx") ||
            apis_know_trace(name))
            g_ptr_array_add(options->traces, g_strdup(plain ?: name));
        else if (nsys_has_trace(name))
            warn(options, "--trace %s is not recorded by this version of weft", name);
        else if (!g_str_equal(name, "none"))
            return fail_usage(error, "--trace takes " TRACES ", not '%s'", *trace);
    }
    return TRUE;
}

static gboolean read_pytorch(const Options *request, RecordOptions *options, GError **error)
{
    g_auto(GStrv) known = words_of(PYTORCH_RANGES);
    gboolean wants_any = FALSE;
    for (GStrv word = request->pytorch; word && *word; word++) {
        if (!g_strv_contains((const char *const *)known, *word))
            return fail_usage(error, "--pytorch takes " PYTORCH_RANGES ", not '%s'", *word);
        wants_any |= !g_str_equal(*word, "none");
    }
    if (wants_any) {
        options->pytorch = g_strjoinv(",", request->pytorch);
        g_ptr_array_add(options->traces, g_strdup("nvtx"));
    }
    return TRUE;
}

static gboolean read_heap(RecordOptions *options, GError **error)
{
    if (options->heap_interval == HEAP_INTERVAL_AUTO)
        return TRUE;
    if (!options_trace(options, "heap"))
        warn(options, "--heap-interval has no effect without -t +heap");
    return options->heap_interval <= MAX_HEAP_INTERVAL ||
           fail_usage(error, "--heap-interval takes 0 to %llu bytes", MAX_HEAP_INTERVAL);
}

static gboolean read_sampling(const Options *request, RecordOptions *options, GError **error)
{
    if (options->frequency < 1 || options->frequency > MAX_FREQUENCY)
        return fail_usage(error, "--sampling-frequency takes 1 to %d", MAX_FREQUENCY);
    if (request->sample_scope == SCOPE_SYSTEM || request->switch_scope == SCOPE_SYSTEM)
        warn(options, "weft records the program's processes only, not the whole system");
    if (request->backtrace == BACKTRACE_LBR)
        warn(options, "--backtrace lbr is taken as dwarf");
    options->sampler = request->sample_scope == SCOPE_NONE ? SAMPLER_NONE : request->sampler;
    options->switches = request->switch_scope != SCOPE_NONE;
    options->backtrace =
        request->backtrace >= BACKTRACE_AUTO ? BACKTRACE_DWARF : request->backtrace;
    return TRUE;
}

static gboolean read_capture_end(const char *text, WindowOptions *window, GError **error)
{
    /* A last word tells nsys when to write each range's file. weft writes only one. */
    g_auto(GStrv) pieces = g_regex_split_simple("::?(?:defer|sync|async)$", text, G_REGEX_RAW, 0);
    g_auto(GStrv) parts = g_strsplit(pieces[0] ?: "", ":", 2);
    const char *mode = parts[0] ? parts[0] : "";
    const char *count = parts[0] ? parts[1] : NULL;
    gboolean repeats = g_str_equal(mode, "repeat") || g_str_equal(mode, "repeat-shutdown");
    gboolean stops = g_str_equal(mode, "stop") || g_str_equal(mode, "stop-shutdown");
    window->kill_after_capture = g_str_has_suffix(mode, "-shutdown");
    window->capture_count = repeats ? G_MAXUINT64 : (guint64)stops;
    if (count ? repeats && g_ascii_string_to_unsigned(count, 10, 1, G_MAXUINT32,
                                                      &window->capture_count, NULL)
              : repeats || stops || g_str_equal(mode, "none"))
        return TRUE;
    return fail_usage(error,
                      "--capture-range-end takes stop-shutdown, stop, repeat[:N], "
                      "repeat-shutdown:N or none, not '%s'",
                      text);
}

static gboolean read_capture_range(const Options *request, RecordOptions *options, GError **error)
{
    options->window.capture_by_cuda_profiler = request->capture_range == RANGE_CUDA;
    if (request->capture_range == RANGE_HOTKEY)
        warn(options, "weft has no hotkey capture, so the whole run is recorded");
    if (request->capture_range != RANGE_NVTX && request->nvtx_capture)
        warn(options, "--nvtx-capture has no effect without --capture-range nvtx");
    if (request->capture_range != RANGE_NVTX)
        return TRUE;

    const char *text = request->nvtx_capture ? request->nvtx_capture : "";
    const char *at = strrchr(text, '@');
    WindowOptions *window = &options->window;
    window->capture_range = at ? g_strndup(text, at - text) : g_strdup(text);
    window->capture_domain = g_strdup(at ? at + 1 : "");
    g_ptr_array_add(options->traces, g_strdup("nvtx"));
    if (!*window->capture_range)
        return fail_usage(error, "--capture-range nvtx needs --nvtx-capture RANGE[@DOMAIN]");
    if (strlen(window->capture_range) >= G_SIZEOF_MEMBER(SessionConfig, capture_range) ||
        strlen(window->capture_domain) >= G_SIZEOF_MEMBER(SessionConfig, capture_domain))
        return fail_usage(error, "--nvtx-capture is too long");
    return TRUE;
}

static gboolean read_window(const Options *request, RecordOptions *options, GError **error)
{
    options->window.delay_ns = (gint64)(MIN(request->delay, MAX_SECONDS) * SECOND);
    options->window.duration_ns = (gint64)(MIN(request->duration, MAX_SECONDS) * SECOND);
    return kill_flag_read(request->kill, &options->kill_signal, error) &&
           read_capture_end(request->capture_end
                                ?: request->stops_on_range_end ? "stop-shutdown"
                                                               : "none",
                            &options->window, error) &&
           read_capture_range(request, options, error);
}

/* A comma starts another variable only before NAME=, so that a value may hold commas. */
static gboolean read_variables(const Options *request, RecordOptions *options, GError **error)
{
    g_autoptr(GStrvBuilder) variables = g_strv_builder_new();
    for (GStrv list = request->variables; list && *list; list++) {
        if (!g_regex_match_simple("^[^=]+=", *list, G_REGEX_RAW, 0)) {
            g_autofree char *given = mask_text(*list);
            return fail_usage(error, "--env-var takes NAME=VALUE, not '%s'", given);
        }
        g_auto(GStrv) items = g_regex_split_simple(",(?=[A-Za-z_]\\w*=)", *list, G_REGEX_RAW, 0);
        g_strv_builder_addv(variables, (const char **)items);
    }
    options->variables = g_strv_builder_end(variables);
    return TRUE;
}

static gboolean read_request(const Options *request, RecordOptions *options, GError **error)
{
    for (guint i = 0; request->unsupported && i < request->unsupported->len; i++)
        warn(options, "%s", (const char *)request->unsupported->pdata[i]);
    for (GStrv type = request->exports; type && *type; type++) {
        if (!g_str_equal(*type, "sqlite") && !g_str_equal(*type, "none"))
            warn(options, "--export %s has no effect; 'weft export' converts a report", *type);
    }
    if (request->pids && request->kill && g_ascii_strcasecmp(request->kill, "none") != 0)
        warn(options, "--kill has no effect with --pid: weft sends no signal to such a process");
    return read_traces(request, options, error) && read_pytorch(request, options, error) &&
           read_heap(options, error) && read_sampling(request, options, error) &&
           event_flags_read(&request->events, options, error) &&
           read_window(request, options, error) && read_variables(request, options, error) &&
           session_flags_read(&request->session, options, error) &&
           nvtx_request_read(&request->nvtx, options, error) &&
           cuda_request_read(&request->cuda, options, error) &&
           (!request->pids ||
            pid_flag_read(request->pids, request->traces != NULL, options, error));
}

static gboolean run(Invocation *call, GError **error)
{
    const Options *request = call->options;
    if (!*call->operands && !request->pids)
        return fail_usage(error, "%s needs a program to run, as in: %s", call->command->name,
                          call->command->example);
    RecordOptions options = request->record;
    options.command = call->operands;
    g_autoptr(GPtrArray) traces = options.traces = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) warnings = options.warnings = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *report = NULL;
    gboolean ok = read_request(request, &options, error);
    if (ok)
        call->exit_status = record_program(&options, &report, error);
    if (report && options.print_stats)
        ok = stats_print_summaries(report, error);
    g_clear_pointer(&options.pids, array_unref);
    g_clear_pointer(&options.session.triggers, array_unref);
    g_strfreev(options.variables);
    g_free(options.pytorch);
    g_free(options.window.capture_range);
    g_free(options.window.capture_domain);
    event_flags_clear(&options);
    return ok && !call->exit_status;
}

#define DEFAULT_OPTIONS \
    COMMAND_OPTIONS(Options, \
                    .record = {.frequency = 1000, \
                               .call_threshold_ns = 1000, \
                               .backtrace_threshold_ns = 80000, \
                               .file_access = TRUE, \
                               .heap_interval = HEAP_INTERVAL_AUTO, \
                               .python_sampling = TRUE}, \
                    .stops_on_range_end = TRUE, .cuda = CUDA_REQUEST_DEFAULTS, \
                    .events = EVENT_FLAGS_INIT, .session = SESSION_FLAGS_INIT)

const Command profile_command = {
    .name = "profile",
    .operands = "[--] PROGRAM [ARG...]",
    .summary = "Run a program and record what each of its threads did and waited for",
    .example = "weft profile --stats true -- python3 train.py",
    .operands_end_flags = TRUE,
    .flags = flags,
    DEFAULT_OPTIONS,
    .run = run,
};

static const Flag launch_flags[] = {
    {"session-new", 0, FLAG_TEXT, OPTION(session.name), "NAME",
     "The session's name (the program's, and its process id)"},
    {"session", 0, FLAG_TEXT, OPTION(session.name)},
    {"profile", 0, FLAG_GROUP, .group = flags, .hides_group = TRUE},
    {0},
};

static gboolean launch(Invocation *call, GError **error)
{
    Options *request = call->options;
    if (request->record.output || request->record.overwrite || request->record.print_stats)
        return fail_usage(error, "each recording has a report of its own, so give --output, "
                                 "--force-overwrite and --stats to 'weft start'");
    if (request->delay || request->duration || request->capture_range != RANGE_NONE)
        return fail_usage(error,
                          "'weft start' and 'weft stop' say when to record; for --delay, "
                          "--duration or --capture-range, use 'weft profile --session-new NAME'");
    if (request->kill)
        return fail_usage(error, "give --kill to 'weft shutdown'");
    request->record.window.waits_for_start = TRUE;
    return run(call, error);
}

const Command launch_command = {
    .name = "launch",
    .operands = "[--] PROGRAM [ARG...]",
    .summary = "Run a program in a session that records on demand; it takes profile's flags",
    .example = "weft launch --session-new db redis-server",
    .operands_end_flags = TRUE,
    .flags = launch_flags,
    DEFAULT_OPTIONS,
    .run = launch,
};
