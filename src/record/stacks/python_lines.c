/* The formats are described in CPython's Objects/lnotab_notes.txt and InternalDocs. */
#include "record/stacks/python_lines.h"

#include "base/cursor.h"

enum {
    NO_LINE_IN_3_10 = -128,
    /* From 3.11 on, an entry's first byte has this bit, a code, and its length less one. */
    ENTRY_START = 0x80,
    CODE_ONE_LINE = 10, /* this and the next two move on by 0, 1 and 2 lines */
    CODE_NO_COLUMNS = 13,
    CODE_LONG = 14,
};

/* Pairs of a step in bytes and a step in lines, which takes effect at the end of those bytes. */
static gint64 find_in_3_9(Cursor in, gint64 line, gint64 offset)
{
    while (cursor_left(&in) >= 2 && (offset -= cursor_u8(&in)) >= 0)
        line += (gint8)cursor_u8(&in);
    return line;
}

/* The same pairs, but the step in lines is for those bytes. */
static gint64 find_in_3_10(Cursor in, gint64 line, gint64 offset)
{
    while (offset >= 0 && cursor_left(&in) >= 2) {
        offset -= cursor_u8(&in);
        gint8 step = (gint8)cursor_u8(&in);
        line += step == NO_LINE_IN_3_10 ? 0 : step;
    }
    return offset < 0 ? line : 0;
}

/* Six bits at a time, with the sign in the lowest. */
static gint64 take_line_step(Cursor *in)
{
    guint64 value = 0;
    for (guint shift = 0, byte = 64; byte & 64 && shift < 36; shift += 6) {
        byte = cursor_u8(in);
        value |= (guint64)(byte & 63) << shift;
    }
    return value & 1 ? -(gint64)(value >> 1) : (gint64)(value >> 1);
}

static gint64 find_in_locations(Cursor in, gint64 line, gint64 offset)
{
    while (offset >= 0 && cursor_left(&in)) {
        guint8 byte = cursor_u8(&in), code = byte >> 3 & 15;
        if (!(byte & ENTRY_START))
            continue;
        offset -= 2L * ((byte & 7) + 1);
        if (code == CODE_NO_COLUMNS || code == CODE_LONG)
            line += take_line_step(&in);
        else if (code > CODE_ONE_LINE && code < CODE_NO_COLUMNS)
            line += code - CODE_ONE_LINE;
    }
    return offset < 0 ? line : 0;
}

guint32 line_table_find(const LineTable *table, gint32 offset)
{
    Cursor in = cursor_over(table->bytes, table->size);
    gint64 line = offset < 0           ? table->first_line
                  : table->minor == 9  ? find_in_3_9(in, table->first_line, offset)
                  : table->minor == 10 ? find_in_3_10(in, table->first_line, offset)
                                       : find_in_locations(in, table->first_line, offset);
    return (guint32)CLAMP(line, 0, G_MAXINT32);
}
