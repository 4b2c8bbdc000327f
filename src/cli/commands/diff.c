#include <fcntl.h>
#include <sys/stat.h>

#include "base/containers/arrays.h"
#include "base/error.h"
#include "base/message.h"
#include "base/output_file.h"
#include "base/progress.h"
#include "cli/commands/commands.h"
#include "cli/flags/filter_flags.h"
#include "cli/inputs/runs.h"
#include "cli/print/diff_text.h"
#include "cli/print/lacks_text.h"
#include "report/read/lookup.h"

#define DIFF_FORMAT_NAMES TABLE_FORMAT_NAMES "|markdown"

enum {
    FORMAT_MARKDOWN = FORMAT_JSON + 1,
};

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
    MEMORY_FLAG,
    {0},
};

typedef struct {
    const Options *options;
    GStrv operands;
    Runs *runs;
    OutputFile *flame_file;
} Job;

static void job_clear(Job *job)
{
    g_clear_pointer(&job->runs, runs_free);
    output_file_free(job->flame_file);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static gboolean open_flame_file(Job *job, GError **error)
{
    struct stat target, input;
    if (g_str_has_suffix(job->options->flame_path, REPORT_SUFFIX))
        return fail_usage(error, "--flamegraph takes the name of an SVG file, not of a report");
    foreach(const RunInput, run, job->runs->inputs)
    {
        if (stat(job->options->flame_path, &target) == 0 && stat(run->path, &input) == 0 &&
            input.st_dev == target.st_dev && input.st_ino == target.st_ino)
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

static gboolean write_flame_graph(const Job *job, const Diff *diff, GError **error)
{
    g_autoptr(FlameDiff) flame = runs_flame(job->runs, diff, job->options->stacks, error);
    g_autoptr(Sink) sink = flame ? sink_into(job->flame_file, error) : NULL;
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
    job->runs = output ? runs_list(job->operands, &job->options->filter, error) : NULL;
    return job->runs && (!job->options->flame_path || open_flame_file(job, error));
}

static gboolean run(Invocation *call, GError **error)
{
    g_auto(Job) job = {call->options, call->operands};
    if (!job.options->output.quiet)
        progress_follow_command();
    g_autoptr(Diff) diff =
        prepare(&job, call->command, error) ? runs_compare(job.runs, error) : NULL;
    if (!diff)
        return FALSE;
    /* Markdown holds them too, but goes where nobody may look until later. */
    g_autoptr(Array) lacks = diff_lacks(diff);
    if (job.options->output.format == FORMAT_MARKDOWN)
        tell_lacks(lacks, FALSE);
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
