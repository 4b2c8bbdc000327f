#include "record/core/recording.h"

#include "base/mask.h"
#include "base/message.h"
#include "record/core/early_starts.h"

void recording_note(Recording *recording, Severity severity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *whole = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *text = mask_text(whole);
    message("%s", text);
    JOURNAL_ADD_TEXT(recording->journal, Note, text, clock_now(&recording->clock), severity);
}

char *command_line_to_store(CommandLinesOption option, const char *const *argv)
{
    if (option == COMMAND_LINES_NONE)
        return g_strdup("");
    g_auto(GStrv) words =
        option == COMMAND_LINES_FULL ? g_strdupv((char **)argv) : mask_arguments(argv);
    return g_strjoinv(" ", words);
}

gboolean recording_start(Recording *recording, pid_t pid, const char *program, GError **error)
{
    const RecordOptions *options = recording->options;
    Journal *journal = recording->journal;
    recording->tasks = tasks_new(journal, &recording->window);
    if (options->source_lines != SOURCE_LINES_NONE)
        recording->lines =
            line_finder_new(journal, options->source_lines == SOURCE_LINES_WITH_TEXT);
    recording->unwinding = unwinding_new(journal, recording->rows, recording->lines, error);
    if (!recording->unwinding)
        return FALSE;
    recording->self_sampled = self_sampled_new(recording->unwinding);
    if (recording->sample_period_ns && recording->sampler != SAMPLER_NONE)
        recording->unsampled = unsampled_new(recording->unwinding, recording->sample_period_ns,
                                             recording->sampler == SAMPLER_TIMER);
    if (options->session.triggers)
        recording->triggers = triggers_new(&options->session, recording->tasks);
    recording->early_starts = early_starts_new(recording);
    recording->kill_signal = options->kill_signal;
    gint64 now = clock_advance(&recording->clock);
    window_init(&recording->window, &options->window, now);
    g_autofree char *name = g_path_get_basename(program);
    tasks_notice(recording->tasks, (TaskId){pid, pid}, now);
    tasks_rename(recording->tasks, (TaskId){pid, pid}, name);
    JOURNAL_ADD_TEXT(journal, ProcessName, name, pid);
    return TRUE;
}

void recording_begin_segment(Recording *recording, gint64 now)
{
    rows_flush(recording->rows);
    /* First, since a thread that unwinds may define a stack at any moment. */
    JOURNAL_ADD(recording->journal, Segment, now);
    unwinding_forget_stacks(recording->unwinding);
    recording->segment++;
}

void recording_finish(Recording *recording, gint64 end)
{
    g_clear_pointer(&recording->unwinding, unwinding_free);
    rows_flush(recording->rows);
    JOURNAL_ADD(recording->journal, End, end);
    journal_flush(recording->journal);
    /* Last, so that whoever kills us for the wait loses nothing else. */
    guint64 unfinished = line_finder_finish(g_steal_pointer(&recording->lines));
    if (unfinished)
        recording_note(recording, SEVERITY_WARNING,
                       "%ju addresses have no source lines: a debug or source file did not answer",
                       (uintmax_t)unfinished);
    journal_flush(recording->journal);
}

void recording_deinit(Recording *recording)
{
    g_free(recording->unsampled);
    g_clear_pointer(&recording->self_sampled, self_sampled_free);
    unwinding_free(recording->unwinding);
    line_finder_finish(recording->lines);
    g_clear_pointer(&recording->early_starts, early_starts_free);
    triggers_free(recording->triggers);
    tasks_free(recording->tasks);
    window_deinit(&recording->window);
    rows_free(recording->rows);
    journal_free(recording->journal);
}
