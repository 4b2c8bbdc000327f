#include <fcntl.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/message.h"
#include "base/output_file.h"
#include "base/parallel.h"
#include "cli/commands/commands.h"
#include "cli/flags/filter_flags.h"
#include "cli/inputs/inputs.h"
#include "cli/print/diff_text.h"
#include "cli/print/lacks_text.h"
#include "export/stacks/flame_diff.h"
#include "report/read/lookup.h"

#define DIFF_FORMAT_NAMES TABLE_FORMAT_NAMES "|markdown"

enum {
    FORMAT_MARKDOWN = FORMAT_JSON + 1,
    MAX_THREADS = 4, /* each holds one file's events in memory */
};

typedef struct {
    char *path;
    Side side;
    DiffRun *run;
    GError *failure;
} Input;

typedef struct {
    OutputOptions output;
    Filter filter;
    char *flame_path;
    int stacks;
    double fail_over;
} Options;

static const Flag flags[] = {
    {"format", 'f', FLAG_CHOICE, OPTION(output.format), DIFF_FORMAT_NAMES,
     "How to print (default: column, or csv in files)"},
    FLAG_GROUP_AT(OPTION(output), output_flags),
    {"fail-over", 0, FLAG_NUMBER, OPTION(fail_over), "PERCENT",
     "Exit 1 if wall time, or an entry that is 5% of it, is this much slower beyond noise, or if "
     "a run is partial or ended worse"},
    {"flamegraph", 0, FLAG_TEXT, OPTION(flame_path), "FILE.svg",
     "Also write a flame graph that is coloured by the change"},
    {"stacks", 0, FLAG_CHOICE, OPTION(stacks), PROFILE_KIND_CHOICES,
     "What that graph weighs, as for export (cpu)"},
    FLAG_GROUP_AT(OPTION(filter), filter_flags),
    EVENT_FLAG(OPTION(filter.event)),
    {0},
};

typedef struct {
    const Options *options;
    GStrv operands;
    GArray *inputs;
    int next_input;
    OutputFile *flame_file;
    Filter filter; /* that of the options, but for what the runs can be compared by */
} Job;

static void input_clear(void *data)
{
    Input *input = data;
    g_free(input->path);
    diff_run_free(input->run);
    g_clear_error(&input->failure);
}

static void job_clear(Job *job)
{
    g_array_unref(job->inputs);
    output_file_free(job->flame_file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static Input *input_at(const Job *job, guint position)
{
    return &g_array_index(job->inputs, Input, position);
}

/* Drops a folder's last slashes, so that `-o .` writes beside it. */
static gboolean list_inputs(Job *job, Side side, GError **error)
{
    char *path = job->operands[side];
    if (!g_file_test(path, G_FILE_TEST_IS_DIR)) {
        g_array_append_vals(job->inputs, &(Input){g_strdup(path), side}, 1);
        return TRUE;
    }
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/';)
        path[--length] = '\0';
    g_auto(GStrv) files = inputs_in_folder(path, error);
    for (char **file = files; file && *file; file++)
        g_array_append_vals(job->inputs, &(Input){g_strdup(*file), side}, 1);
    return files != NULL;
}

static void read_inputs(guint worker G_GNUC_UNUSED, void *data)
{
    Job *job = data;
    for (guint i; (i = g_atomic_int_add(&job->next_input, 1)) < job->inputs->len;) {
        Input *input = input_at(job, i);
        if (input->run)
            continue;
        TimeWindow window;
        g_autoptr(Report) report = filter_open(&job->filter, input->path, &window, &input->failure);
        input->run = report ? diff_run_read(report, window, &input->failure) : NULL;
        if (!input->run)
            g_atomic_int_set(&job->next_input, (int)job->inputs->len);
    }
}

/* Drops the runs with Python frames, to be read again without, if another run has none. */
static gboolean fall_back_to_native(Job *job)
{
    guint with_python = 0;
    for (guint i = 0; i < job->inputs->len; i++) {
        if (!input_at(job, i)->run)
            return FALSE;
        with_python += input_at(job, i)->run->has_python_frames;
    }
    if (!with_python || with_python == job->inputs->len)
        return FALSE;
    for (guint i = 0; i < job->inputs->len; i++) {
        if (input_at(job, i)->run->has_python_frames)
            g_clear_pointer(&input_at(job, i)->run, diff_run_free);
    }
    job->filter.frames = NATIVE_FRAMES;
    job->next_input = 0;
    return TRUE;
}

/* One bad file fails it all: a check that passed on fewer runs than were given would mislead. */
static Diff *compare(Job *job, GError **error)
{
    guint threads = MIN(g_get_num_processors(), MAX_THREADS);
    job->filter = job->options->filter;
    run_in_parallel(MIN(threads, job->inputs->len), read_inputs, job);
    gboolean is_native = fall_back_to_native(job);
    if (is_native)
        run_in_parallel(MIN(threads, job->inputs->len), read_inputs, job);
    g_autoptr(GPtrArray) old = g_ptr_array_new();
    g_autoptr(GPtrArray) new = g_ptr_array_new();
    for (guint i = 0; i < job->inputs->len; i++) {
        Input *input = input_at(job, i);
        if (input->failure) {
            g_propagate_error(error, g_steal_pointer(&input->failure));
            return NULL;
        }
        g_ptr_array_add(input->side == SIDE_OLD ? old : new, input->run);
    }
    g_autoptr(Diff) diff = diff_new(old, new);
    if (is_native)
        diff_note_native_stacks(diff);
    /* Markdown holds them too, but goes where nobody may look until later. */
    g_autoptr(GArray) lacks = diff_lacks(diff);
    if (!diff->entries->len || job->options->output.format == FORMAT_MARKDOWN)
        tell_lacks(lacks, FALSE);
    if (diff->entries->len || fail_with(error, "%s and %s have no kind of event in common",
                                        job->operands[SIDE_OLD], job->operands[SIDE_NEW]))
        return g_steal_pointer(&diff);
    return NULL;
}

static gboolean open_flame_file(Job *job, GError **error)
{
    struct stat target, input;
    if (g_str_has_suffix(job->options->flame_path, REPORT_SUFFIX))
        return fail_usage(error, "--flamegraph takes the name of an SVG file, not of a report");
    for (guint i = 0; i < job->inputs->len && stat(job->options->flame_path, &target) == 0; i++) {
        if (stat(input_at(job, i)->path, &input) == 0 && input.st_dev == target.st_dev &&
            input.st_ino == target.st_ino)
            return fail_with(error, "%s is one of the reports; give --flamegraph another name",
                             job->options->flame_path);
    }
    job->flame_file =
        output_file_new(job->options->flame_path, job->options->output.overwrite, error);
    return job->flame_file != NULL;
}

static gboolean commit(const Job *job, OutputFile *file, GError **error)
{
    if (!output_file_commit(file, error))
        return FALSE;
    if (!job->options->output.quiet)
        message("wrote %s", file->path);
    return TRUE;
}

static Sink *sink_into(const OutputFile *file, GError **error)
{
    int fd = open(file->temporary_path, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        return sink_new(fd, file->path, g_str_has_suffix(file->path, ".gz"));
    set_errno_error(error, "cannot write %s", file->path);
    return NULL;
}

static gboolean write_flame_graph(const Job *job, Diff *diff, GError **error)
{
    g_autoptr(FlameDiff) flame = flame_diff_new(diff->function_names);
    for (guint i = 0; i < job->inputs->len; i++) {
        const Input *input = input_at(job, i);
        TimeWindow window;
        g_autoptr(Report) report = filter_open(&job->filter, input->run->path, &window, error);
        if (!report ||
            !flame_diff_add(flame, input->side, report, window, job->options->stacks, error))
            return FALSE;
    }
    g_autoptr(Sink) sink = sink_into(job->flame_file, error);
    if (!sink)
        return FALSE;
    flame_diff_write(flame, job->operands[SIDE_OLD], job->operands[SIDE_NEW], sink);
    return sink_finish(sink, error) && commit(job, job->flame_file, error);
}

static gboolean write_markdown(const Job *job, const Comparison *comparison, GError **error)
{
    g_autofree char *text = comparison_markdown(comparison);
    const char *destination = job->options->output.destination;
    if (!destination || g_str_equal(destination, "-")) {
        fputs(text, stdout);
        return TRUE;
    }
    g_autofree char *path = output_path_for(
        destination, &(OutputHeading){job->operands[SIDE_NEW], "diff"}, FALSE, "md");
    g_autoptr(OutputFile) file = output_file_new(path, job->options->output.overwrite, error);
    g_autoptr(Sink) sink = file ? sink_into(file, error) : NULL;
    if (!sink)
        return FALSE;
    sink_text(sink, text);
    return sink_finish(sink, error) && commit(job, file, error);
}

/* Refuses what is wrong before any report is read. */
static gboolean prepare(Job *job, const Command *command, GError **error)
{
    if (g_strv_length(job->operands) != SIDE_COUNT)
        return fail_usage(error, "diff takes two reports, or two folders of them, as in: %s",
                          command->example);
    g_autoptr(Output) output = output_new(&job->options->output, FALSE, error);
    return output && filter_check(&job->filter, error) && list_inputs(job, SIDE_OLD, error) &&
           list_inputs(job, SIDE_NEW, error) &&
           (!job->options->flame_path || open_flame_file(job, error));
}

static gboolean run(Invocation *call, GError **error)
{
    g_auto(Job) job = {call->options, call->operands,
                       .inputs = g_array_new(FALSE, FALSE, sizeof(Input))};
    g_array_set_clear_func(job.inputs, input_clear);
    g_autoptr(Diff) diff = prepare(&job, call->command, error) ? compare(&job, error) : NULL;
    if (!diff)
        return FALSE;
    Comparison comparison = {
        diff, {job.operands[SIDE_OLD], job.operands[SIDE_NEW]}, job.options->fail_over};
    if (job.options->output.format == FORMAT_MARKDOWN
            ? !write_markdown(&job, &comparison, error)
            : !comparison_print(&comparison, &job.options->output, error))
        return FALSE;
    fflush(stdout);
    gboolean is_drawn = !job.options->flame_path || write_flame_graph(&job, diff, error);
    return !comparison_tell_failures(&comparison) && is_drawn;
}

const Command diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "Say what changed between two reports, or two folders of repeated runs",
    .example = "weft diff --fail-over 10 before/ after/",
    .flags = flags,
    COMMAND_OPTIONS(Options, .output = OUTPUT_OPTIONS_INIT, .fail_over = -1),
    .run = run,
};
