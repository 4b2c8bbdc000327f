/* What the files of this folder share: the readers fill a Trace, and play.c empties it. */
#pragma once

#include "base/containers/texts.h"
#include "export/trace/trace.h"
#include "model/events/timed_tables.h"

/* A call and the GPU work that it caused. */
typedef struct {
    guint32 waiting_work;
    guint32 next_flow; /* 0 until the call has been played */
} Cause;

struct Trace {
    Report *report;
    TimeWindow window;
    Sorter *events;

    TextStore text_store;
    Array *texts;             /* const char *, by TraceText */
    GHashTable *text_numbers; /* of the recent ones */

    GPtrArray *tracks;
    KeySet track_keys; /* a key's number is its track's */
    KeySet taken_ids;
    guint32 next_made_up_id;

    KeySet cause_pages;
    Array *causes; /* Cause, by TraceEvent.cause less one */
};

typedef struct {
    TimedOwner kind;
    gint64 global_id, device, stream;
} TraceOwner;

/* The owner's track called `label`. Without a label, the thread's or stream's own. */
guint32 trace_track(Trace *trace, TraceOwner owner, const char *label);
guint32 trace_counter_track(Trace *trace, TraceOwner owner, const char *label, const char *unit);
/* One more track for what does not nest on `crowded`. */
guint32 trace_overflow_track(Trace *trace, const TraceTrack *crowded);
void trace_track_free(void *track);
