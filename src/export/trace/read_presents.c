/* A track of frames for each window. */
#include "base/containers/arrays.h"
#include "export/trace/reading.h"
#include "model/presents/presents.h"

void trace_read_presents(Trace *trace, const TimedTable *table)
{
    foreach(const Surface, surface, report_surfaces(trace->report))
    {
        const char *title = surface_title(trace->report, surface, "frames");
        for (guint i = 1; i < surface->presents->len; i++) {
            const Present *present = &array_index(surface->presents, Present, i);
            if (!window_has_event(trace->window, present->thread, present->span.start,
                                  present->span.end))
                continue;
            guint32 track =
                trace_track(trace, (TraceOwner){OWNER_PROCESS, surface->process}, title);
            EventBuffer buffer;
            TraceEvent *event =
                begin_event(&buffer, TRACE_SPAN, track, present->span.start, present->span.end);
            event->name = trace_intern(trace, "Frame");
            event->category = trace_intern(trace, table->label);
            add_detail(event,
                       (TraceDetail){trace_intern(trace, "frame"), VALUE_INT, .integer = i + 1});
            add_detail(event,
                       (TraceDetail){trace_intern(trace, "pace"), VALUE_TEXT,
                                     .text = trace_intern(trace, pace_names[present->pace])});
            submit(trace, event);
        }
    }
}
