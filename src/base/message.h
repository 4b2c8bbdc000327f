/* What weft says on stderr, and how outside text is made safe for a terminal. */
#pragma once

#include <glib.h>

/* Prints "weft: ..." as one line, with control codes escaped. */
void message(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Whether it reorders the text around it, or breaks its line, while being invisible itself. */
gboolean is_bidi_control(gunichar code);

/*
 * Appends `text` with control codes and invalid UTF-8 written as \n, \t or \xNN, and bidirectional
 * controls as \uNNNN.
 */
void append_printable(GString *out, const char *text, gssize length);
