#include "base/json.h"

#include <math.h>

#include "base/message.h"
#include "base/string_append.h"

static inline gboolean is_plain(char byte)
{
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/* Returns how many bytes the character took. */
static size_t append_other_character(GString *out, const char *text, size_t left)
{
    gunichar code = g_utf8_get_char_validated(text, (gssize)left);
    if (!g_unichar_validate(code)) {
        g_string_append(out, "\uFFFD");
        return 1;
    }
    size_t length = g_utf8_next_char(text) - text;
    if (code == '"' || code == '\\' || code == '\n')
        g_string_append_c(g_string_append_c(out, '\\'), code == '\n' ? 'n' : *text);
    else if (g_unichar_iscntrl(code) || is_bidi_control(code))
        g_string_append_printf(out, "\\u%04x", code);
    else
        string_append(out, text, length);
    return length;
}

void append_json_escaped(GString *out, const char *text, gssize length)
{
    const char *end = text + (length < 0 ? strlen(text) : (size_t)length);
    while (text < end) {
        const char *other = text;
        while (other < end && is_plain(*other))
            other++;
        string_append(out, text, other - text);
        text = other < end ? other + append_other_character(out, other, end - other) : end;
    }
}

void append_json_string(GString *out, const char *text, gssize length)
{
    append_json_escaped(g_string_append_c(out, '"'), text, length);
    g_string_append_c(out, '"');
}

char *json_quote(const char *text)
{
    GString *quoted = g_string_new(NULL);
    append_json_string(quoted, text, -1);
    return g_string_free(quoted, FALSE);
}

void sink_json_text(Sink *sink, const char *text, size_t length)
{
    gboolean needs_escapes = FALSE;
    for (size_t i = 0; i < length; i++)
        needs_escapes |= !is_plain(text[i]);
    if (needs_escapes) {
        g_autofree char *quoted = json_quote(text);
        sink_text(sink, quoted);
        return;
    }
    sink_char(sink, '"');
    sink_bytes(sink, text, length);
    sink_char(sink, '"');
}

void sink_json_real(Sink *sink, double value)
{
    if (fabs(value) < 0x1p53 && value == trunc(value)) {
        sink_integer(sink, (gint64)value);
        return;
    }
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    sink_text(sink, isfinite(value) ? g_ascii_dtostr(digits, sizeof digits, value) : "null");
}
