/* The processes that `profile --pid` and `dump` are given. */
#pragma once

#include "record/core/options.h"

/* An array of guint32 without repeats, or NULL with a usage error. Words may hold several. */
Array *pids_parse(char *const *words, GError **error);

/*
 * Completes `options`, whose other flags have been read, for attaching to the processes in `words`.
 * What only a launch allows is refused, or left out with a warning if `asked_for_traces`.
 */
gboolean pid_flag_read(char *const *words, gboolean asked_for_traces, RecordOptions *options,
                       GError **error);
