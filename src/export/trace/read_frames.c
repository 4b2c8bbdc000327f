/* A track of frames for each window. */
#include "analysis/frames/frames.h"
#include "analysis/stats/common.h"
#include "export/trace/reading.h"

void trace_read_frames(Trace *trace, const TimedTable *table)
{
    foreach(const FrameSeries, series, report_frame_series(trace->report))
    {
        const char *title = frame_series_title(trace->report, series, "frames");
        for (guint i = 1; i < series->frames->len; i++) {
            const ShownFrame *frame = &g_array_index(series->frames, ShownFrame, i);
            if (!window_touches(trace->window, frame->span.start, frame->span.end))
                continue;
            guint32 track = trace_track(trace, (TraceOwner){OWNER_PROCESS, series->process}, title);
            EventBuffer buffer;
            TraceEvent *event =
                begin_event(&buffer, TRACE_SPAN, track, frame->span.start, frame->span.end);
            event->name = trace_intern(trace, "Frame");
            event->category = trace_intern(trace, table->label);
            add_detail(event,
                       (TraceDetail){trace_intern(trace, "frame"), SQL_INT, .integer = i + 1});
            add_detail(event, (TraceDetail){trace_intern(trace, "pace"), SQL_TEXT,
                                            .text = trace_intern(trace, pace_names[frame->pace])});
            submit(trace, event);
        }
    }
}
