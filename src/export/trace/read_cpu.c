/* Thread states and samples, which take more than one row to make an event. */
#include "base/containers/arrays.h"
#include "export/trace/reading.h"
#include "model/events/thread_states.h"
#include "model/stacks/sampling.h"
#include "model/stacks/stacks.h"

void trace_read_thread_states(Trace *trace, const TimedTable *table)
{
    const TraceText names[ACTIVITY_COUNT] = {[ACTIVITY_RUNNING] = trace_intern(trace, "Running"),
                                             [ACTIVITY_PREEMPTED] =
                                                 trace_intern(trace, "Preempted"),
                                             [ACTIVITY_BLOCKED] = trace_intern(trace, "Blocked"),
                                             [ACTIVITY_UNKNOWN] = trace_intern(trace, "Off CPU")};
    TraceText category = trace_intern(trace, table->label), cpu = trace_intern(trace, "cpu");

    const Array *histories = report_thread_histories(trace->report);
    for (guint h = 0; h < histories->len; h++) {
        const ThreadHistory *history = &array_index(histories, ThreadHistory, h);
        guint32 lane = KEY_ABSENT, counter = KEY_ABSENT;
        Array spans = slice_by_time(history->spans, trace->window.start, trace->window.end);
        foreach(const ActivitySpan, span, &spans)
        {
            if (!window_has_event(trace->window, history->thread, span->start, span->end))
                continue;
            if (lane == KEY_ABSENT) {
                lane =
                    trace_track(trace, (TraceOwner){OWNER_THREAD, history->thread}, table->label);
                counter = trace_counter_track(trace, (TraceOwner){OWNER_PROCESS, history->thread},
                                              "Running threads", NULL);
            }
            EventBuffer buffer;
            TraceEvent *event = begin_event(&buffer, TRACE_SPAN, lane, span->start, span->end);
            event->name = names[span->activity];
            event->category = category;
            if (span->activity == ACTIVITY_RUNNING) {
                if (span->cpu >= 0)
                    add_detail(event, (TraceDetail){cpu, VALUE_INT, .integer = span->cpu});
                add_value(trace, TRACE_CHANGE, counter, span->start, 1);
                add_value(trace, TRACE_CHANGE, counter, span->end, -1);
            }
            submit(trace, event);
        }
    }
}

void trace_read_samples(Trace *trace, const TimedTable *table)
{
    TraceText category = trace_intern(trace, table->label), weight = trace_intern(trace, "weight");
    const Stacks *stacks = report_stacks(trace->report, STACKS_OF_SAMPLES);
    bulk_autofree guint32 *names = bulk_new0(guint32, stacks->stack_count); /* plus one */
    const char *sampled = sampled_event_of(trace->report).name;
    const char *label = sampled
                            ? report_intern_printf(trace->report, "%s: %s", table->label, sampled)
                            : table->label;
    Array samples =
        slice_by_time(report_samples(trace->report), trace->window.start, trace->window.end);
    foreach(const Sample, sample, &samples)
    {
        if (!window_has_event(trace->window, sample->thread, sample->time, sample->time))
            continue;
        guint32 lane = trace_track(trace, (TraceOwner){OWNER_THREAD, sample->thread}, label);
        EventBuffer buffer;
        TraceEvent *event = begin_event(&buffer, TRACE_SAMPLE, lane, sample->time, sample->time);
        event->stacks = STACKS_OF_SAMPLES;
        event->stack = stacks->stacks[sample->stack].depth ? sample->stack : 0;
        guint32 *name = &names[event->stack];
        if (!*name)
            *name = 1 + trace_intern(trace, event->stack
                                                ? frame_label(trace->report,
                                                              stacks_frame(stacks, event->stack, 0))
                                                : table->name_prefix);
        event->name = *name - 1;
        event->category = category;
        if (sample->weight > 1)
            add_detail(event, (TraceDetail){weight, VALUE_INT, .integer = sample->weight});
        submit(trace, event);
    }
}
