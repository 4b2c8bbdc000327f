/* Whose code a frame is, for a stack that is in no report. It judges as the model does. */
#pragma once

#include <glib.h>

/* FALSE for the system's libraries and the standard ones. `module` is a path. */
gboolean is_own_code(const char *function, const char *module, gboolean is_python);
