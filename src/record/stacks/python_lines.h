/* A code object's table of lines, in the format of any version of Python. */
#pragma once

#include <glib.h>

typedef struct {
    int minor;
    gint32 first_line;
    const guint8 *bytes;
    size_t size;
} LineTable;

/*
 * The line of the instruction at that offset in bytes, or 0 if the table ends before it. One that
 * belongs to no line, such as a loop's jump back, gets that of the instruction before.
 */
guint32 line_table_find(const LineTable *table, gint32 offset);
