/* For each window, a lane of frames and a graph of their times. */
#include "analysis/timeline/lane_reader.h"
#include "base/containers/arrays.h"
#include "model/presents/presents.h"

enum {
    STUTTER_COLOR = 0xd64541,
};

/* Details show a frame's present, so its label must name the table that that is in. */
static const TimedTable *table_of_presents(Report *report, const Surface *surface)
{
    const TimedTable *table = (const TimedTable *)report_timed_tables(report)->data;
    while (strcmp(table->table, surface->table) != 0)
        table++;
    return table;
}

static guint32 label_present(Labels *labels, const TimedTable *table, const Present *present,
                             guint number)
{
    gboolean stutters = present_stutters(present, STUTTER_FACTOR, STUTTER_EXCESS_MS);
    char name[64];
    if (number == 1)
        g_strlcpy(name, "Frame 1 (its present)", sizeof name);
    else
        g_snprintf(name, sizeof name, "Frame %u (%s%s)", number, pace_names[present->pace],
                   stutters ? ", stutter" : "");
    return labels_add(labels, table, name, stutters ? STUTTER_COLOR : NO_COLOR);
}

static void add_lanes(LaneSet *set, const Surface *surface)
{
    Report *report = set->report;
    const TimedTable *table = table_of_presents(report, surface);
    Group process = group_of_id(surface->process);
    Labels *labels = lane_set_add_labels(set);
    guint32 graph_label = labels_add(labels, table, "Time between presents", NO_COLOR);
    TrackBuilder *builder = track_builder_new(TRACK_SPANS);
    for (guint i = 0; i < surface->presents->len; i++) {
        const Present *present = &array_index(surface->presents, Present, i);
        track_add(builder, (Event){present->span.start, (double)present_interval(present),
                                   label_present(labels, table, present, i + 1),
                                   MIN((guint64)present->rowid, EVENT_NO_ROW)});
    }
    Track *spans = track_finish(builder, set->pool);
    Lane *lane = lane_new(process, LANE_SPANS, surface_title(report, surface, "frames"), labels);
    g_ptr_array_add(lane->tracks, spans);
    g_ptr_array_add(set->lanes, lane);
    if (spans->count < 2)
        return;

    lane = lane_new(process, LANE_COUNTER, surface_title(report, surface, "frame time"), labels);
    lane->unit = "ms";
    builder = track_builder_new(TRACK_COUNTER);
    for (guint32 i = 1; i < spans->count; i++) {
        Event span = track_event(spans, i);
        track_add(builder, (Event){span.start, span.size / 1e6, graph_label, span.row});
        lane->high = MAX(lane->high, span.size / 1e6);
    }
    /* A counter's last value would hold for ever. */
    gint64 end = array_index(surface->presents, Present, spans->count - 1).span.end;
    track_add(builder, (Event){end, 0, graph_label, track_event(spans, spans->count - 1).row});
    g_ptr_array_add(lane->tracks, track_finish(builder, set->pool));
    g_ptr_array_add(set->lanes, lane);
}

void read_present_lanes(LaneSet *set, ReadProgress *progress)
{
    foreach(const Surface, surface, report_surfaces(set->report))
    {
        add_lanes(set, surface);
        progress->events_read += surface->presents->len;
    }
}
