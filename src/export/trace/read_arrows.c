/* Arrows between threads. Each joins two instants, as the event that it ends in may begin first. */
#include "analysis/timeline/arrows.h"
#include "export/trace/reading.h"

static void add_end(Trace *trace, TraceEvent model, const TraceDetail *value, gint64 thread,
                    gint64 time)
{
    EventBuffer buffer;
    guint32 track = trace_track(trace, (TraceOwner){OWNER_THREAD, thread}, NULL);
    model.key = begin_event(&buffer, TRACE_INSTANT, track, time, time)->key;
    buffer.event = model;
    if (value)
        add_detail(&buffer.event, *value);
    submit(trace, &buffer.event);
}

void trace_read_arrows(Trace *trace)
{
    for (const ArrowKind *kind = arrow_kinds; kind->name; kind++) {
        const ArrowIndex *arrows = report_arrows(trace->report, kind);
        if (!arrow_index_count(arrows))
            continue;
        TraceEvent start = {.name = trace_intern(trace, kind->leads),
                            .category = trace_intern(trace, kind->name),
                            .kind = TRACE_INSTANT};
        TraceEvent end = start;
        end.name = trace_intern(trace, kind->follows);
        end.is_effect = TRUE;
        TraceDetail value = {trace_intern(trace, kind->value ?: ""), VALUE_INT};
        for (guint i = 0; i < arrow_index_count(arrows); i++) {
            Arrow arrow = arrow_index_get(arrows, i);
            if (!window_has_event(trace->window, arrow.from.thread, arrow.from.time,
                                  arrow.from.time) ||
                !window_has_event(trace->window, arrow.to.thread, arrow.to.time, arrow.to.time) ||
                arrow.to.time <= arrow.from.time)
                continue;
            array_add(trace->causes, ((Cause){.waiting_work = 1}));
            start.cause = end.cause = trace->causes->len;
            value.integer = arrow.value;
            add_end(trace, start, kind->value ? &value : NULL, arrow.from.thread, arrow.from.time);
            /* Just inside the call that it ends. */
            add_end(trace, end, kind->value ? &value : NULL, arrow.to.thread, arrow.to.time - 1);
        }
    }
}
