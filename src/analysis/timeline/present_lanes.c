/* For each window, a lane of frames and a graph of their times. */
#include "analysis/timeline/event_list.h"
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

static guint32 label_present(Array *labels, GStringChunk *names, const TimedTable *table,
                             const Present *present, guint number)
{
    gboolean stutters = present_stutters(present, STUTTER_FACTOR, STUTTER_EXCESS_MS);
    char name[64];
    if (number == 1)
        g_strlcpy(name, "Frame 1 (its present)", sizeof name);
    else
        g_snprintf(name, sizeof name, "Frame %u (%s%s)", number, pace_names[present->pace],
                   stutters ? ", stutter" : "");
    return labels_add(labels, table, g_string_chunk_insert(names, name),
                      stutters ? STUTTER_COLOR : NO_COLOR);
}

static void add_lanes(Report *report, const Surface *surface, GStringChunk *names, GPtrArray *lanes)
{
    const TimedTable *table = table_of_presents(report, surface);
    Group process = group_of_id(surface->process);
    g_autoptr(Array) labels = array_new(sizeof(Label));
    guint32 graph_label = labels_add(labels, table, "Time between presents", NO_COLOR);
    EventList spans = {0}, times = {0};
    double longest = 0;
    foreach(const Present, present, surface->presents)
    {
        Event span = {present->span.start, (double)present_interval(present),
                      label_present(labels, names, table, present, spans.count + 1),
                      MIN((guint64)present->rowid, EVENT_NO_ROW)};
        if (spans.count) {
            event_list_add(&times, (Event){span.start, span.size / 1e6, graph_label, span.row});
            longest = MAX(longest, span.size / 1e6);
        }
        event_list_add(&spans, span);
    }

    Lane *lane = lane_new(process, LANE_SPANS, surface_title(report, surface, "frames"), labels);
    g_ptr_array_add(lane->tracks, event_list_to_track(&spans, TRACK_SPANS));
    g_ptr_array_add(lanes, lane);
    if (!times.count)
        return;
    /* A counter's last value would hold for ever. */
    Event last = times.events[times.count - 1];
    gint64 end = array_index(surface->presents, Present, surface->presents->len - 1).span.end;
    event_list_add(&times, (Event){end, 0, last.label, last.row});
    lane = lane_new(process, LANE_COUNTER, surface_title(report, surface, "frame time"), labels);
    lane->unit = "ms";
    lane->high = longest;
    g_ptr_array_add(lane->tracks, event_list_to_track(&times, TRACK_COUNTER));
    g_ptr_array_add(lanes, lane);
}

void read_present_lanes(Report *report, ReadProgress *progress, GPtrArray *lanes,
                        GPtrArray *name_stores)
{
    GStringChunk *names = g_string_chunk_new(1 << 16);
    g_ptr_array_add(name_stores, names);
    foreach(const Surface, surface, report_surfaces(report))
    {
        add_lanes(report, surface, names, lanes);
        progress->events_read += surface->presents->len;
    }
}
