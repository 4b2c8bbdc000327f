/* For each thread, when it ran, waited for a CPU or was blocked. */
#include "analysis/timeline/lane_reader.h"
#include "base/containers/arrays.h"
#include "base/parallel.h"
#include "model/events/thread_states.h"

typedef struct {
    LaneSet *set;
    const TimedTable *table;
    ReadProgress *progress;
    const Array *histories;
    Lane **lanes; /* for each of those, or NULL */

    GMutex lock;
    Labels *labels;
    KeySet label_keys;
} States;

static guint32 shared_label(States *states, Activity activity, gint32 cpu)
{
    static const char *const names[ACTIVITY_COUNT] = {[ACTIVITY_RUNNING] = "Running",
                                                      [ACTIVITY_PREEMPTED] = "Preempted",
                                                      [ACTIVITY_BLOCKED] = "Blocked",
                                                      [ACTIVITY_UNKNOWN] = "Off CPU"};
    g_mutex_lock(&states->lock);
    guint32 label = key_set_add(&states->label_keys, KEY_OF(activity, cpu));
    if (label == states->labels->list->len) {
        g_autofree char *on_cpu = cpu < 0 ? NULL : g_strdup_printf("On CPU %d", cpu);
        labels_add(states->labels, states->table, on_cpu ?: names[activity], NO_COLOR);
    }
    g_mutex_unlock(&states->lock);
    return label;
}

static void make_lane(guint number, void *data)
{
    static const StateTrack track_of[ACTIVITY_COUNT] = {[ACTIVITY_RUNNING] = STATE_RUNNING,
                                                        [ACTIVITY_PREEMPTED] = STATE_PREEMPTED,
                                                        [ACTIVITY_BLOCKED] = STATE_OFF_CPU,
                                                        [ACTIVITY_UNKNOWN] = STATE_OFF_CPU};
    States *states = data;
    const ThreadHistory *history = &array_index(states->histories, ThreadHistory, number);
    Group thread = group_of_id(history->thread);
    if (!history->spans->len || thread.kind != GROUP_THREAD || states->progress->cancelled)
        return;
    TrackBuilder *tracks[STATE_TRACK_COUNT];
    for (size_t i = 0; i < STATE_TRACK_COUNT; i++)
        tracks[i] = track_builder_new(TRACK_SPANS);
    g_auto(Groups) labels = groups_init(sizeof(guint32), NULL);
    foreach(const ActivitySpan, span, history->spans)
    {
        if (!time_in_range(span->start) || !time_in_range(span->end)) {
            states->progress->events_out_of_range++;
            continue;
        }
        gint32 cpu = span->activity == ACTIVITY_RUNNING ? span->cpu : -1;
        guint32 *label = groups_get(&labels, KEY_OF((gint64)cpu * ACTIVITY_COUNT + span->activity));
        *label = *label ?: 1 + shared_label(states, span->activity, cpu);
        track_add(tracks[track_of[span->activity]],
                  (Event){span->start, (double)(span->end - span->start), *label - 1});
    }
    Lane *lane = states->lanes[number] =
        lane_new(thread, LANE_STATES, states->table->label, states->labels);
    for (size_t i = 0; i < STATE_TRACK_COUNT; i++)
        g_ptr_array_add(lane->tracks, track_finish(tracks[i], states->set->pool));
    states->progress->events_read += history->spans->len;
}

void read_state_lanes(LaneSet *set, const TimedTable *table, ReadProgress *progress)
{
    const Array *histories = report_thread_histories(set->report);
    g_autofree Lane **lanes = g_new0(Lane *, histories->len);
    States states = {set, table, progress, histories, lanes, .labels = lane_set_add_labels(set)};
    g_mutex_init(&states.lock);
    run_in_turns(histories->len, make_lane, &states);
    g_mutex_clear(&states.lock);
    key_set_clear(&states.label_keys);
    for (guint i = 0; i < histories->len; i++) {
        if (lanes[i])
            g_ptr_array_add(set->lanes, lanes[i]);
    }
}
