#include "record/recording.h"

#include "base/message.h"

void recording_note(Recording *recording, Severity severity, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    message("%s", text);
    JOURNAL_ADD_TEXT(recording->journal, Note, text, clock_now(&recording->clock), severity);
}
