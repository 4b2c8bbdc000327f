/* The flags that make a recording a session or a flight recorder. */
#pragma once

#include "cli/flags/flags.h"
#include "record/core/options.h"

typedef struct {
    char *name;
    double keep_last;
    GStrv triggers;
    guint64 snapshot_limit;
} SessionFlags;

#define SESSION_FLAGS_INIT \
    { \
        .keep_last = -1, .snapshot_limit = 10 \
    }

extern const Flag session_flags[];

/* `options` borrows from `given`, and has its traces. Free its triggers afterwards. */
gboolean session_flags_read(const SessionFlags *given, RecordOptions *options, GError **error);

/* The value of --kill, which may be NULL. */
gboolean kill_flag_read(const char *text, int *number, GError **error);
