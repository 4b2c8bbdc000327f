/* What `weft why` says of an import that has no waits to follow: the functions that weigh most. */
#pragma once

#include "model/window.h"

/* `lead` comes first. FALSE, with nothing printed, if there are no samples in the window. */
gboolean print_heaviest_functions(Report *report, TimeWindow window, const char *lead);
