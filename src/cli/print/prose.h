/* Sentences for a person to read. */
#pragma once

#include "base/containers/array.h"

typedef struct {
    char *lead; /* NULL for a heading */
    char *text;
    gint64 start, end; /* of the longest stretch that it speaks of; empty if there is none */
    gint64 thread;     /* the globalTid of that, or 0 */
} ProseLine;

/* Between these two, what this thread prints here becomes an array of ProseLine instead. */
void prose_start_capture(void);
Array *prose_end_capture(void);
/* Gives the next paragraph its example. */
void prose_point_at(gint64 start, gint64 end, gint64 thread);

/* Prints it as it is. It may begin with an empty line. */
void print_heading(const char *text);

/* Prints `text` after `lead`, wrapped, with later lines indented as far. */
void print_paragraph(const char *lead, const char *text);

/* Appends a name from a report, made harmless to a terminal, and shortened if it is long:
 * first by its arguments, then by those of its templates. */
void prose_add_name(GString *text, const char *name);
/* Such as "12.3 MB". */
void prose_add_bytes(GString *text, gint64 bytes);
/* Such as "1.2 ms". */
void prose_add_time(GString *text, gint64 nanoseconds);
