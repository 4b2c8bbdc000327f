#include "base/message.h"

#include <stdio.h>
#include <string.h>

#include "base/progress.h"

void message(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autoptr(GString) line = g_string_new("weft: ");
    append_printable(line, text, -1);
    g_string_append_c(line, '\n');
    /* The recorder's forked children speak too, and must take no lock. */
    gboolean shares_line = progress_follows_command();
    if (shares_line)
        progress_pause();
    fputs(line->str, stderr);
    if (shares_line)
        progress_resume();
}

gboolean is_bidi_control(gunichar code)
{
    return code == 0x061c || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

void append_printable(GString *out, const char *text, gssize length)
{
    const char *end = text + (length < 0 ? strlen(text) : (size_t)length);
    while (text < end) {
        gunichar code = g_utf8_get_char_validated(text, end - text);
        if (g_unichar_validate(code) && !g_unichar_iscntrl(code)) {
            const char *next = g_utf8_next_char(text);
            if (is_bidi_control(code))
                g_string_append_printf(out, "\\u%04x", code);
            else
                g_string_append_len(out, text, next - text);
            text = next;
            continue;
        }
        if (*text == '\n')
            g_string_append(out, "\\n");
        else if (*text == '\t')
            g_string_append(out, "\\t");
        else
            g_string_append_printf(out, "\\x%02x", (guchar)*text);
        text++;
    }
}
