#include "probe/nvtx/json.h"

#include "probe/bytes.h"

static void put(Json *json, char character)
{
    if (json->at < json->end)
        *json->at++ = character;
    else
        json->is_full = true;
}

void json_raw(Json *json, const char *text)
{
    while (*text)
        put(json, *text++);
}

void json_string(Json *json, const char *text, size_t limit)
{
    put(json, '"');
    for (; limit && *text && !json->is_full; limit--, text++) {
        uint8_t byte = *text;
        if (byte < ' ')
            json_raw(json, byte < 16 ? "\\u000" : "\\u001");
        else if (byte == '"' || byte == '\\')
            put(json, '\\');
        put(json, byte < ' ' ? "0123456789abcdef"[byte % 16] : *text);
    }
    put(json, '"');
}

void json_integer(Json *json, uint64_t bits, bool is_signed)
{
    char digits[24] = "-";
    bool is_negative = is_signed && bits >> 63;
    text_append_number(digits + is_negative, is_negative ? -bits : bits);
    json_raw(json, digits);
}

void json_real(Json *json, double number, int digits)
{
    if (number == 0 || !__builtin_isfinite(number)) {
        json_raw(json, number == 0 ? "0" : "null");
        return;
    }
    long double scaled = number < 0 ? -number : number, least = 1;
    while (--digits)
        least *= 10;
    int exponent = 0;
    for (; scaled < least; exponent--)
        scaled *= 10;
    for (; scaled >= 10 * least; exponent++)
        scaled /= 10;
    uint64_t whole = (uint64_t)(scaled + 0.5L);
    for (; whole % 10 == 0; exponent++)
        whole /= 10;

    char text[24];
    int length = (int)(text_append_number(text, whole) - text), point = length + exponent;
    bool is_plain = point > -5 && point < 16;
    int shown_point = is_plain ? point : 1;
    json_raw(json, number < 0 ? "-" : "");
    for (int i = shown_point > 0 ? 0 : shown_point - 1; i < length || i < shown_point; i++) {
        if (i == shown_point)
            put(json, '.');
        put(json, (char)(i >= 0 && i < length ? text[i] : '0'));
    }
    if (!is_plain) {
        put(json, 'e');
        json_integer(json, (uint64_t)(point - 1), true);
    }
}
