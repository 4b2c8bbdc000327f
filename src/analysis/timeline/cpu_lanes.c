/* The lanes that take more than one row to make: thread states and samples. */
#include "analysis/timeline/event_list.h"
#include "analysis/timeline/lane_reader.h"
#include "base/containers/sorting.h"
#include "model/events/thread_states.h"
#include "model/stacks/sampling.h"
#include "model/stacks/stacks.h"

static const char *activity_name(Report *report, const ActivitySpan *span)
{
    switch (span->activity) {
    case ACTIVITY_RUNNING:
        return span->cpu < 0 ? "Running" : report_intern_printf(report, "On CPU %d", span->cpu);
    case ACTIVITY_PREEMPTED:
        return "Preempted";
    case ACTIVITY_BLOCKED:
        return "Blocked";
    default:
        return "Off CPU";
    }
}

void read_state_lanes(Report *report, const TimedTable *table, ReadProgress *progress,
                      GPtrArray *lanes)
{
    static const StateTrack track_of[ACTIVITY_COUNT] = {[ACTIVITY_RUNNING] = STATE_RUNNING,
                                                        [ACTIVITY_PREEMPTED] = STATE_PREEMPTED,
                                                        [ACTIVITY_BLOCKED] = STATE_OFF_CPU,
                                                        [ACTIVITY_UNKNOWN] = STATE_OFF_CPU};
    const Array *histories = report_thread_histories(report);
    g_autoptr(Array) labels = array_new(sizeof(Label));
    g_auto(KeySet) label_keys = {0};
    for (guint i = 0; i < histories->len; i++) {
        const ThreadHistory *history = &array_index(histories, ThreadHistory, i);
        Group thread = group_of_id(history->thread);
        if (!history->spans->len || thread.kind != GROUP_THREAD)
            continue;
        EventList lists[STATE_TRACK_COUNT] = {0};
        for (guint j = 0; j < history->spans->len; j++) {
            const ActivitySpan *span = &array_index(history->spans, ActivitySpan, j);
            if (!time_in_range(span->start) || !time_in_range(span->end)) {
                progress->events_out_of_range++;
                continue;
            }
            guint32 label = key_set_add(&label_keys, KEY_OF(span->activity, span->cpu));
            if (label == labels->len)
                labels_add(labels, table, activity_name(report, span), NO_COLOR);
            event_list_add(&lists[track_of[span->activity]],
                           (Event){span->start, (double)(span->end - span->start), label});
        }
        Lane *lane = lane_new(thread, LANE_STATES, table->label, labels);
        for (size_t track = 0; track < STATE_TRACK_COUNT; track++)
            g_ptr_array_add(lane->tracks, event_list_to_track(&lists[track], TRACK_SPANS));
        g_ptr_array_add(lanes, lane);
        progress->events_read += history->spans->len;
    }
}

typedef struct {
    gint64 thread;
    EventList events;
} ThreadSamples;

static int compare_threads(const void *left, const void *right)
{
    return COMPARE(((const ThreadSamples *)left)->thread, ((const ThreadSamples *)right)->thread);
}

/* A sample is named after its innermost function, so a label stands for each frame. */
static Array *frame_labels(const Stacks *stacks, const TimedTable *table)
{
    Array *labels = array_new(sizeof(Label));
    for (guint32 i = 0; i < stacks->frame_count; i++)
        labels_add(labels, table, stacks->frames[i].function, NO_COLOR);
    labels_add(labels, table, table->name_prefix, NO_COLOR);
    return labels;
}

void read_sample_lanes(Report *report, const TimedTable *table, ReadProgress *progress,
                       GPtrArray *lanes)
{
    const Array *samples = report_samples(report);
    const Stacks *stacks = report_stacks(report, STACKS_OF_SAMPLES);
    g_autoptr(Array) labels = frame_labels(stacks, table);
    g_autoptr(Array) threads = array_new(sizeof(ThreadSamples));
    g_auto(KeySet) thread_ids = {0};
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &array_index(samples, Sample, i);
        if (!time_in_range(sample->time)) {
            progress->events_out_of_range++;
            continue;
        }
        const Stack *stack = &stacks->stacks[sample->stack];
        guint32 label = stack->depth ? stack->frames[0] : stacks->frame_count;
        ThreadSamples *thread = array_slot(threads, key_set_add(&thread_ids, &sample->thread, 1));
        thread->thread = sample->thread;
        event_list_add(&thread->events, (Event){.start = sample->time, .label = label, .row = i});
    }
    progress->events_read += samples->len;

    const char *event = sampled_event_of(report).name, *phrase = sampled_event_phrase(report);
    const char *title =
        event ? report_intern_printf(report, "%s: %s", table->label, event) : table->label;
    sort_array(threads, compare_threads);
    for (guint i = 0; i < threads->len; i++) {
        ThreadSamples *thread = &array_index(threads, ThreadSamples, i);
        Lane *lane = lane_new(group_of_id(thread->thread), LANE_SAMPLES, title, labels);
        lane->unit = phrase ?: "";
        g_ptr_array_add(lane->tracks, event_list_to_track(&thread->events, TRACK_SPANS));
        g_ptr_array_add(lanes, lane);
    }
}
