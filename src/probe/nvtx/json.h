/* Writes JSON into a fixed buffer, without libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    char *at, *end;
    bool is_full; /* something did not fit */
} Json;

void json_raw(Json *json, const char *text);
/* Up to a NUL, or `limit` bytes. */
void json_string(Json *json, const char *text, size_t limit);
void json_integer(Json *json, uint64_t bits, bool is_signed);
/* With that many significant digits, 15 at most. JSON has only null for what is not finite. */
void json_real(Json *json, double number, int digits);
