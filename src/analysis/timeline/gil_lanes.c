/* Who held Python's GIL. That is known only while another thread waits for it. */
#include "analysis/timeline/event_sorter.h"
#include "analysis/timeline/lane_reader.h"
#include "analysis/waits/waits.h"
#include "base/containers/arrays.h"
#include "model/names.h"

/* `holds` are waits that have their holder as the label. Several threads may wait at once. */
static Track *join_holds(EventMerge *holds, BlockPool *pool)
{
    TrackBuilder *track = track_builder_new(TRACK_SPANS);
    Event last = {0};
    event_merge_next(holds, &last);
    for (Event hold; event_merge_next(holds, &hold);) {
        gint64 end = event_end(&hold), last_end = event_end(&last);
        if (end <= last_end)
            continue;
        if (last.label != hold.label || hold.start > last_end) {
            track_add(track, last);
            last = (Event){MAX(hold.start, last_end), 0, hold.label, hold.row};
        }
        last.size = (double)(end - last.start);
    }
    track_add(track, last);
    return track_finish(track, pool);
}

void read_gil_lanes(LaneSet *set)
{
    Report *report = set->report;
    const TimedTable *calls = NULL;
    foreach(const TimedTable, table, report_timed_tables(report)) calls =
        g_str_equal(table->table, "OSRT_API") ? table : calls;
    if (!calls || !report_shows_python_frames(report))
        return;
    const Waits *waits = report_waits(report);
    Labels *labels = lane_set_add_labels(set);
    g_autoptr(EventSorter) sorter = event_sorter_new(TRACK_SPANS, 1);
    g_auto(KeySet) processes = {0};
    foreach(const WaitingThread, thread, waits->threads)
    {
        labels_add(labels, calls,
                   report_intern_printf(report, "Held by %s %u",
                                        report_thread_name(report, thread->id) ?: "thread",
                                        report_tid(report, thread->id)),
                   NO_COLOR);
        foreach(const Wait, wait, thread->waits)
        {
            if (wait->kind == TIME_GIL && wait_was_woken(wait) && time_in_range(wait->start) &&
                time_in_range(wait->wake))
                event_sorter_add(sorter,
                                 key_set_add(&processes, KEY_OF(global_id_process(thread->id))),
                                 (Event){wait->start, (double)(wait->wake - wait->start),
                                         wait->cause, EVENT_NO_ROW});
        }
    }
    event_sorter_finish(sorter);
    for (guint32 i = 0; i < processes.count; i++) {
        Lane *lane = lane_new(group_of_id(*key_set_key(&processes, i)), LANE_HOLDERS,
                              "GIL, while others wait", labels);
        g_auto(EventMerge) holds = {0};
        event_merge_take(&holds, sorter, i, 0);
        g_ptr_array_add(lane->tracks, join_holds(&holds, set->pool));
        g_ptr_array_add(set->lanes, lane);
    }
}
