#pragma once

#include <glib.h>

/* Prints what `weft stats REPORT` does. */
gboolean stats_print_summaries(const char *report_path, GError **error);
