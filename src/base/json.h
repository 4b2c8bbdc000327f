/* JSON values, written straight to a sink. */
#pragma once

#include "base/sink.h"

/* `text` as a JSON string, in which invalid UTF-8 has become U+FFFD. */
char *json_quote(const char *text);

/* The same for text that ends with its first NUL, `length` bytes on. */
void sink_json_text(Sink *sink, const char *text, size_t length);
/* JSON has no infinity or NaN: they become null. */
void sink_json_real(Sink *sink, double value);
