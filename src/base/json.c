#include "base/json.h"

#include <jansson.h>
#include <math.h>

char *json_quote(const char *text)
{
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    json_auto_t *string = json_string_nocheck(valid);
    return json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
}

void sink_json_text(Sink *sink, const char *text, size_t length)
{
    gboolean needs_escapes = FALSE;
    for (size_t i = 0; i < length; i++)
        needs_escapes |= text[i] < ' ' || text[i] > '~' || text[i] == '"' || text[i] == '\\';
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
