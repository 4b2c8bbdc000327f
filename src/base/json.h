/* Writing JSON values. In a string, invalid UTF-8 becomes U+FFFD and control codes are escaped. */
#pragma once

#include "base/sink.h"

/* Without quotes. A `length` of -1 means up to the first NUL. */
void append_json_escaped(GString *out, const char *text, gssize length);
/* These add the quotes. */
void append_json_string(GString *out, const char *text, gssize length);
char *json_quote(const char *text);

void sink_json_text(Sink *sink, const char *text, size_t length);
/* JSON has no infinity or NaN: they become null. */
void sink_json_real(Sink *sink, double value);
