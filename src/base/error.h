/* The one GError domain of host code. A message is a single line that names the cause. */
#pragma once

#include <glib.h>

#define WEFT_ERROR (weft_error_quark())
GQuark weft_error_quark(void);

typedef enum {
    WEFT_ERROR_FAILED, /* exit status 1 */
    WEFT_ERROR_USAGE,  /* exit status 2 */
} WeftErrorCode;

/* Each sets `error` and is FALSE, so that a caller can `return fail_with(...)`. */
#define fail_with(error, ...) \
    (g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED, __VA_ARGS__), FALSE)
#define fail_usage(error, ...) \
    (g_set_error(error, WEFT_ERROR, WEFT_ERROR_USAGE, __VA_ARGS__), FALSE)
/* Appends the text of the current errno. */
#define fail_errno(error, ...) (set_errno_error(error, __VA_ARGS__), FALSE)

void set_errno_error(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
