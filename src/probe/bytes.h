/* The probes' own string functions, private to each so that no program can replace them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* At most `limit`. */
size_t text_length(const char *text, size_t limit);
bool text_equal(const char *a, const char *b);
/* Orders as strcmp does. */
int text_compare(const char *a, const char *b);
/* What follows `prefix` in `text`, or NULL if it does not start so. */
const char *text_after(const char *text, const char *prefix);
bool text_contains(const char *text, const char *part);
/* Copies `text` with its NUL, and returns the place of that NUL. */
char *text_append(char *to, const char *text);
/* The same for a number, in decimal. */
char *text_append_number(char *to, uint64_t number);
/* The value of the digits that `text` starts with. */
uint64_t text_number(const char *text);
