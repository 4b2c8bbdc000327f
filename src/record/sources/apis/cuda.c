/* CUDA: having the driver load the probe, and telling what became of CUPTI in each process. */
#include "record/sources/apis/cuda.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "wire/cupti_search.h"

#define INJECTION_VARIABLE "CUDA_INJECTION64_PATH"
#define NOT_RECORDED "CUDA is not recorded: "
#define HOW_TO_GET_CUPTI "install CUDA's CUPTI, or name its library in " CUPTI_VARIABLE

#define DATE_INTERVAL (250 * MILLISECOND)

enum {
    MAX_DIFFERENT_NOTES = 32,
};

static void start(void *state, ApiLaunch *launch)
{
    CudaRun *run = state;
    run->wants_page_faults =
        launch->options->cuda.cpu_page_faults || launch->options->cuda.gpu_page_faults;
    run->wants_switches = launch->options->cuda.context_switches;
    g_autofree char *probe = api_probe_path(launch->folder, "cuda");
    const char *other = g_environ_getenv(launch->environment, INJECTION_VARIABLE);
    if (other && *other && !g_str_has_suffix(other, "/libweft-cuda.so"))
        recording_note(launch->recording, SEVERITY_WARNING,
                       NOT_RECORDED INJECTION_VARIABLE " already names another tool, %s", other);
    else if (!probe)
        recording_note(launch->recording, SEVERITY_WARNING,
                       NOT_RECORDED "%s/libweft-cuda.so is missing", launch->folder);
    else
        run->awaits_injection = TRUE;
    if (run->awaits_injection)
        api_set_variable(launch, INJECTION_VARIABLE, probe);
}

static G_GNUC_PRINTF(3, 4) void say_once(ApiContext *context, Severity severity, const char *format,
                                         ...)
{
    CudaRun *run = context->run;
    if (!run->said)
        run->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    if (g_hash_table_size(run->said) >= MAX_DIFFERENT_NOTES)
        return;
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (g_hash_table_add(run->said, text))
        recording_note(context->recording, severity, "%s", text);
}

gboolean cuda_is_traced(const CudaRun *run, guint32 pid)
{
    for (guint i = 0; run->unflushed && i < run->unflushed->len; i++) {
        if (array_index(run->unflushed, guint32, i) == pid)
            return TRUE;
    }
    return FALSE;
}

/* Returns whether a last flush was still to come. */
static gboolean stop_expecting_flush(CudaRun *run, guint32 pid)
{
    for (guint i = 0; run->unflushed && i < run->unflushed->len; i++) {
        if (array_index(run->unflushed, guint32, i) == pid) {
            array_remove_unordered(run->unflushed, i);
            return TRUE;
        }
    }
    return FALSE;
}

static void say_what_version_lacks(ApiContext *context, guint64 version)
{
    if (((CudaRun *)context->run)->wants_switches && version < VERSION_OF_CUDA_13_1)
        say_once(
            context, SEVERITY_WARNING,
            "GPU context switches are not recorded: they need the CUPTI of CUDA 13.1 or later");
}

/* Readers know such a note by how it begins, and so do not take the rest of the run for idle. */
static void note_early_end(ApiContext *context, gint64 time, const char *cause)
{
    CudaRun *run = context->run;
    CudaProcess *process = context->process;
    Recording *recording = context->recording;
    if (process->has_ended_early || (recording->window.finished &&
                                     !window_stretch_during(&recording->window, time, G_MAXINT64)))
        return;
    process->has_ended_early = TRUE;
    if (!run->ended_early++)
        recording_note(recording, SEVERITY_WARNING,
                       "GPU records end %.3f s after the launch in process %u: %s",
                       (double)MAX(time - recording->window.launch, 0) / SECOND,
                       api_system_id(context).pid, cause);
}

static void take_beginning(ApiContext *context, guint64 version, const char *path)
{
    CudaRun *run = context->run;
    if (!run->unflushed) {
        run->unflushed = array_new(sizeof(guint32));
        g_autofree char *number = g_strdup_printf("%" G_GUINT64_FORMAT, version);
        journal_setting(context->recording->journal, "WEFT_CUPTI_VERSION", number);
        journal_setting(context->recording->journal, "WEFT_CUPTI_PATH", path);
    }
    CudaProcess *process = context->process;
    if (!process->has_begun && !process->has_finished)
        array_add(run->unflushed, context->id.pid);
    process->has_begun = TRUE;
    say_what_version_lacks(context, version);
}

/* It comes from another thread than the beginning, and so may be drained before it. */
static void take_ending(ApiContext *context)
{
    ((CudaProcess *)context->process)->has_finished = TRUE;
    stop_expecting_flush(context->run, context->id.pid);
}

static gboolean take_news(ApiContext *context, CudaNews news, gint64 time, guint64 number,
                          const char *text)
{
    CudaRun *run = context->run;
    run->awaits_injection = FALSE;
    switch (news) {
    case CUDA_BEGAN:
        take_beginning(context, number, text);
        break;
    case CUDA_COLLECTED:
        run->collected_count = number == run->collected_report ? run->collected_count + 1 : 1;
        run->collected_report = number;
        break;
    case CUDA_FLUSHED:
        take_ending(context);
        run->lost_buffers += number;
        if (number)
            note_early_end(
                context, ((CudaProcess *)context->process)->latest_time,
                "CUPTI stopped returning buffers, as when another profiler takes it over");
        break;
    case CUDA_HANDED_OVER:
        note_early_end(
            context, time,
            "its own profiler, such as torch.profiler, took over CUPTI, which serves only one");
        break;
    case CUDA_DROPPED:
        run->dropped += number;
        break;
    case CUDA_DAMAGED_BUFFER:
        run->damaged_buffers += !context->recording->window.finished;
        break;
    case CUDA_NO_CUPTI:
        say_once(context, SEVERITY_WARNING,
                 NOT_RECORDED "libcupti.so.12 or .13 was not found; " HOW_TO_GET_CUPTI);
        break;
    case CUDA_CUPTI_UNLOADABLE:
        say_once(context, SEVERITY_WARNING, NOT_RECORDED "cannot load CUPTI: %s", text);
        break;
    case CUDA_CUPTI_UNKNOWN:
        say_once(context, SEVERITY_WARNING,
                 NOT_RECORDED "weft knows the CUPTI of CUDA 12 and 13, and %s is neither (its API "
                              "version is %" G_GUINT64_FORMAT ")",
                 text, number);
        break;
    case CUDA_CUPTI_TAKEN:
        say_once(context, SEVERITY_WARNING,
                 NOT_RECORDED "another profiler or debugger holds CUPTI, which serves only one");
        break;
    case CUDA_CUPTI_FAILED:
        say_once(context, SEVERITY_WARNING,
                 NOT_RECORDED
                 "CUPTI did not start: %s. It needs a driver no older than itself; " CUPTI_VARIABLE
                 " can name another",
                 text);
        break;
    case CUDA_CUPTI_GAVE_UP: {
        g_autofree char *cause =
            g_strconcat("CUPTI stopped in the middle of the run: ", text, NULL);
        take_ending(context);
        note_early_end(context, time, cause);
        break;
    }
    case CUDA_PART_REFUSED:
        say_once(context, SEVERITY_WARNING, "CUPTI refused to record %s", text);
        break;
    case CUDA_NO_MIGRATIONS:
        say_once(context, run->wants_page_faults ? SEVERITY_WARNING : SEVERITY_INFO,
                 "migrations and page faults of unified memory are not recorded: %s", text);
        break;
    case CUDA_NO_FLUSH_THREAD:
        say_once(context, SEVERITY_WARNING,
                 "no thread could be started to flush CUDA's records; they come only at exit");
        break;
    default:
        return FALSE;
    }
    return TRUE;
}

/* A copy, since the program can still write to the ring. */
static char *take_text(Cursor *body)
{
    size_t left = cursor_left(body);
    size_t length = left ? strnlen((const char *)body->at, left) : 0;
    return length ? g_strndup((const char *)cursor_take(body, length), length) : g_strdup("");
}

static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    g_autofree char *text = NULL;
    switch (header->small) {
    case CUDA_RECORD_ACTIVITY: {
        CuptiActivity activity;
        memset(&activity, 0, sizeof activity);
        return header->value <= sizeof activity && cursor_read(body, &activity, header->value) &&
               cuda_take_activity(context, &activity, text = take_text(body));
    }
    case CUDA_RECORD_CALL:
        return cuda_take_call(context, header, time, body);
    case CUDA_RECORD_GRAPH_RUN:
        return cuda_take_graph_run(context, header, body);
    case CUDA_RECORD_GRAPH_EVENT:
        return cuda_take_graph_event(context, header, time, body);
    case CUDA_RECORD_NEWS: {
        guint64 number = cursor_u64(body);
        return !body->failed &&
               take_news(context, header->value, time, number, text = take_text(body));
    }
    default:
        return FALSE;
    }
}

static gboolean holds_events(const void *state, const Recording *recording)
{
    const CudaRun *run = state;
    guint64 done = !recording->is_ending && run->collected_report == recording->report_count
                       ? run->collected_count
                       : 0;
    for (guint i = 0; run->unflushed && i < run->unflushed->len; i++) {
        if (kill((pid_t)array_index(run->unflushed, guint32, i), 0) == 0 && !done--)
            return TRUE;
    }
    return FALSE;
}

static void end_pass(ApiContext *context, gint64 time G_GNUC_UNUSED)
{
    CudaRun *run = context->run;
    date_clock_refresh(&run->dates, &context->recording->clock, DATE_INTERVAL);
    cuda_add_switches(context, FALSE);
}

static void end_process(ApiContext *context, gint64 time G_GNUC_UNUSED)
{
    CudaRun *run = context->run;
    CudaProcess *process = context->process;
    if (process->has_begun && !process->has_finished)
        run->ended_unflushed += stop_expecting_flush(run, context->id.pid);
    cuda_add_early_waits(context);
    cuda_add_switches(context, TRUE);
    g_clear_pointer(&process->switches, array_unref);
    g_clear_pointer(&process->owners, g_hash_table_unref);
    g_clear_pointer(&process->devices, g_hash_table_unref);
}

static void note_count(Recording *recording, guint64 count, const char *what)
{
    if (count)
        recording_note(recording, SEVERITY_WARNING, "%s: %" G_GUINT64_FORMAT, what, count);
}

static void finish(void *state, Recording *recording)
{
    CudaRun *run = state;
    if (run->awaits_injection && recording->tasks && tasks_loaded_cuda(recording->tasks))
        recording_note(recording, SEVERITY_INFO,
                       "the CUDA driver was loaded but did not call weft: CUDA was never started, "
                       "or the driver could not load " INJECTION_VARIABLE);
    note_count(recording, run->dropped, "records that CUPTI dropped for lack of room");
    note_count(recording, run->untimed,
               "CUDA records left out because CUPTI gave no usable time, as for work still "
               "running at exit");
    note_count(recording, run->damaged_buffers,
               "CUPTI buffers whose rest was lost after an incomplete record");
    note_count(recording, run->lost_buffers, "buffers of records that CUPTI never gave back");
    note_count(recording, MAX(run->ended_early, 1) - 1,
               "further processes whose GPU records end early");
    note_count(recording, run->ended_unflushed,
               "processes whose latest CUDA records may be missing, since they were killed, "
               "ran another program, or exited from inside CUDA");
    g_clear_pointer(&run->kernel_names, g_hash_table_unref);
    date_clock_clear(&run->dates);
    g_clear_pointer(&run->switch_reporters, g_hash_table_unref);
    g_clear_pointer(&run->said, g_hash_table_unref);
    g_clear_pointer(&run->gpu_ids, array_unref);
    g_clear_pointer(&run->code_names, array_unref);
    g_clear_pointer(&run->unflushed, array_unref);
    key_set_clear(&run->gpu_uuids);
    key_set_clear(&run->taken_gpu_ids);
    key_set_clear(&run->code_keys);
}

typedef struct {
    gboolean has_driver;
    char cupti[PATH_MAX]; /* "" if there is none */
} Installed;

static void load_installed(Installed *installed)
{
    installed->has_driver = dlopen("libcuda.so.1", RTLD_LAZY) != NULL;
    const char *named = g_getenv(CUPTI_VARIABLE);
    void *library = named && *named ? cupti_open(named)
                                    : cupti_open_installed(13) ?: cupti_open_installed(12);
    Dl_info found;
    if (library && dladdr(dlsym(library, "cuptiGetVersion"), &found))
        g_strlcpy(installed->cupti, found.dli_fname, sizeof installed->cupti);
}

/* In a child, since those libraries run code as they load and cannot be unloaded. */
static gboolean find_installed(Installed *installed)
{
    Installed *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return FALSE;
    pid_t child = fork();
    if (child == 0) {
        load_installed(shared);
        _exit(0);
    }
    int ending = 0;
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &ending, 0));
    *installed = *shared;
    munmap(shared, sizeof *shared);
    return child > 0 && ending == 0;
}

static char *status(const char *probes_folder G_GNUC_UNUSED, gboolean *works)
{
    Installed installed = {0};
    gboolean has_answer = find_installed(&installed);
    *works = has_answer && installed.has_driver && *installed.cupti;
    if (!has_answer)
        return g_strdup("loading the driver and CUPTI crashed, or could not be tried");
    const char *driver = installed.has_driver ? "" : "there is no NVIDIA driver (libcuda.so.1); ";
    if (*installed.cupti)
        return g_strdup_printf("%sCUPTI is the program's own, or else %s", driver, installed.cupti);
    const char *named = g_getenv(CUPTI_VARIABLE);
    if (named && *named)
        return g_strdup_printf("%s" CUPTI_VARIABLE " names %s, which cannot be loaded as CUPTI",
                               driver, named);
    return g_strdup_printf("%sunless the program brings it, as PyTorch does, " HOW_TO_GET_CUPTI,
                           driver);
}

const TracedApi cuda_api = {
    .traces = (const char *const[]){"cuda", NULL},
    .run_size = sizeof(CudaRun),
    .process_size = sizeof(CudaProcess),
    .start = start,
    .decode = decode,
    .holds_events = holds_events,
    .end_pass = end_pass,
    .end_process = end_process,
    .finish = finish,
    .title = "CUDA",
    .status = status,
};
