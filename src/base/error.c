#include "base/error.h"

#include <errno.h>

GQuark weft_error_quark(void)
{
    return g_quark_from_static_string("weft-error");
}

void set_errno_error(GError **error, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *subject = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_set_error(error, WEFT_ERROR, WEFT_ERROR_FAILED, "%s: %s", subject, g_strerror(cause));
}
