/*
 * The input is imported as the end of a pprof profile. Its bytes also choose well-formed messages,
 * which may refer to what is not there.
 */
#include <zlib.h>

#include "import/pprof/fields.h"
#include "imported.h"

/* Two sample types, and the strings "", "samples", "count", "_Z1fv", "tid", "7", "pid" and ".*". */
#define START \
    "\x0a\x04\x08\x01\x10\x02\x0a\x04\x08\x03\x10\x02\x32\0\x32\x07samples\x32\x05" \
    "count\x32\x05_Z1fv\x32\x03tid\x32\x01" \
    "7\x32\x03pid\x32\x02.*"

enum {
    RUN_BYTES = 2048,
    LINE = 4,
    LABEL = 3,
};

static void append_number(GString *out, guint number, Cursor *choices)
{
    guint8 choice = cursor_u8(choices);
    g_string_append_c(out, (char)(number << 3));
    g_string_append(out, choice < 248 ? "" : "\xff\xff\xff\xff\xff\xff\xff\xff");
    g_string_append_c(out, (char)(choice < 248 ? choice % 10 : 0x7f));
}

static void append_message(GString *out, guint number, const GString *fields)
{
    g_string_append_c(g_string_append_c(out, (char)(number << 3 | 2)), (char)fields->len);
    g_string_append_len(out, fields->str, (gssize)fields->len);
}

/* Each digit is the number of a field. */
static GString *fields_of(const char *numbers, Cursor *choices)
{
    GString *fields = g_string_new(NULL);
    for (; *numbers; numbers++)
        append_number(fields, *numbers - '0', choices);
    return fields;
}

static void append_any_field(GString *out, Cursor *choices)
{
    static const char *const layouts[] = {[FIELD_SAMPLE] = "11122",
                                          [FIELD_MAPPING] = "123456",
                                          [FIELD_LOCATION] = "123",
                                          [FIELD_FUNCTION] = "1234"};
    guint8 choice = cursor_u8(choices);
    guint number = FIELD_SAMPLE + choice % 4;
    if (choice >= 248) {
        append_number(
            out, choice % 2 ? FIELD_DROP_FRAMES + choice / 2 % 4 : FIELD_PERIOD + choice / 2 % 4,
            choices);
        return;
    }
    g_autoptr(GString) fields = fields_of(layouts[number], choices);
    for (guint count = choice / 4 % 3;
         count && (number == FIELD_SAMPLE || number == FIELD_LOCATION); count--) {
        g_autoptr(GString) inner = fields_of("12", choices);
        append_message(fields, number == FIELD_SAMPLE ? LABEL : LINE, inner);
    }
    append_message(out, number, fields);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    pprof_recognises(cursor_over(data, size));
    g_autoptr(GString) file = g_string_new_len(START, sizeof START - 1);
    guint8 bytes[RUN_BYTES];
    g_autoptr(GRand) chance = g_rand_new_with_seed(crc32(0, data, size));
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = i < size ? data[i] : g_rand_int(chance);
    for (Cursor choices = cursor_over(bytes, sizeof bytes); cursor_left(&choices);)
        append_any_field(file, &choices);
    if (!import_bytes(file->str, file->len))
        abort();
    g_string_append_len(file, (const char *)data, (gssize)size);
    import_bytes(file->str, file->len);
    return 0;
}
