/* How the readers of each kind of table add events to a trace. */
#pragma once

#include "export/trace/parts.h"

void trace_read_table(Trace *trace, const TimedTable *table);
void trace_read_thread_states(Trace *trace, const TimedTable *table);
void trace_read_presents(Trace *trace, const TimedTable *table);
void trace_read_samples(Trace *trace, const TimedTable *table);
/* After all tables. */
void trace_read_arrows(Trace *trace);

typedef union {
    TraceEvent event;
    char room[sizeof(TraceEvent) + TRACE_DETAILS_MAX * sizeof(TraceDetail)];
} EventBuffer;
G_STATIC_ASSERT(sizeof(EventBuffer) <= SORTER_RECORD_BYTES_MAX);

static inline TraceEvent *begin_event(EventBuffer *buffer, TraceEventKind kind, guint32 track,
                                      gint64 start, gint64 end)
{
    /* Perfetto has no time before 0. */
    buffer->event =
        (TraceEvent){{MAX(start, 0), MAX(MAX(start, end), 0), .tag = track}, .kind = kind};
    return &buffer->event;
}

static inline void add_detail(TraceEvent *event, TraceDetail detail)
{
    event->details[event->detail_count++] = detail;
}

static inline void submit(Trace *trace, TraceEvent *event)
{
    event->key.size = sizeof *event + event->detail_count * sizeof *event->details;
    sorter_add(trace->events, &event->key);
}

static inline void add_value(Trace *trace, TraceEventKind kind, guint32 track, gint64 time,
                             double value)
{
    EventBuffer buffer;
    /* The longer of two events comes first: at one instant, a counter falls before it rises. */
    TraceEvent *event = begin_event(&buffer, kind, track, time,
                                    saturating_add(time, kind == TRACE_CHANGE && value < 0));
    add_detail(event, (TraceDetail){.type = VALUE_REAL, .real = value});
    submit(trace, event);
}
