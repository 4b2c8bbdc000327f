#include "record/core/recording.h"

#include "base/error.h"
#include "base/mask.h"
#include "base/message.h"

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

GThread *recording_thread_new(const char *name, GThreadFunc function, gpointer data, GError **error)
{
    GThread *thread = g_thread_try_new(name, function, data, NULL);
    if (!thread)
        (void)fail_with(error, "cannot start a thread; raise 'ulimit -u' or 'ulimit -v'");
    return thread;
}
