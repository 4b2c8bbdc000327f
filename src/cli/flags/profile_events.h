/* The flags of `weft profile` that name events. */
#pragma once

#include "cli/flags/flags.h"
#include "record/core/options.h"

typedef struct {
    GStrv counters;
    double interval_ms;
    char *sample_event;
} EventFlags;

#define EVENT_FLAGS_INIT \
    { \
        .interval_ms = 10 \
    }

/* Entries for a list of Flags. */
/* clang-format off */
#define EVENT_FLAGS(flags, options) \
    {"counters", 0, FLAG_REPEATED, &(flags)->counters, "LIST", \
     "Count these events or sets; 'weft events' lists them"}, \
    {"event-sampling-interval", 0, FLAG_NUMBER, &(flags)->interval_ms, "MS", \
     "How often counters are read (10)"}, \
    {"sample-event", 0, FLAG_TEXT, &(flags)->sample_event, "EVENT[@PERIOD]", \
     "Sample stacks on this event, such as page-faults, in place of CPU time"}, \
    {"ftrace", 0, FLAG_LIST, &(options)->tracepoints, "LIST", \
     "Record kernel tracepoints, such as sched/sched_switch,block/*"}
/* clang-format on */

/* After the flags on sampling have been read. */
gboolean event_flags_read(const EventFlags *flags, RecordOptions *options, GError **error);
/* Frees what they hold, also in `options`. */
void event_flags_clear(EventFlags *flags, RecordOptions *options);
