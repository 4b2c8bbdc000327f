/* Sentences for a person to read. */
#pragma once

#include <glib.h>

/* Prints `text` after `lead`, wrapped, with later lines indented as far. */
void print_paragraph(const char *lead, const char *text);

/* Appends a name from a report, made harmless to a terminal, and shortened if it is long:
 * first by its arguments, then by those of its templates. */
void prose_add_name(GString *text, const char *name);
/* Such as "12.3 MB". */
void prose_add_bytes(GString *text, gint64 bytes);
/* Such as "1.2 ms". */
void prose_add_time(GString *text, gint64 nanoseconds);
