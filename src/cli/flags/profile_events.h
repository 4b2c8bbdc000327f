/* The flags of `weft profile` that name events. */
#pragma once

#include "cli/flags/flags.h"
#include "record/core/options.h"

typedef struct {
    GStrv counters, tracepoints;
    double interval_ms;
    char *sample_event;
} EventFlags;

#define EVENT_FLAGS_INIT \
    { \
        .interval_ms = 10 \
    }

extern const Flag event_flags[];

/* After the flags on sampling have been read. */
gboolean event_flags_read(const EventFlags *flags, RecordOptions *options, GError **error);
/* Frees what that put in `options`. */
void event_flags_clear(RecordOptions *options);
