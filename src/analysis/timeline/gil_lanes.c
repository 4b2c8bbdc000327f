/* Who held Python's GIL. That is known only while another thread waits for it. */
#include "analysis/timeline/event_list.h"
#include "analysis/timeline/lane_reader.h"
#include "analysis/waits/waits.h"
#include "base/containers/arrays.h"
#include "model/names.h"

/* `holds` are waits that have their holder as the label. Several threads may wait at once. */
static Track *join_holds(EventList *holds)
{
    event_list_sort(holds);
    gsize count = 0;
    for (gsize i = 0; i < holds->count; i++) {
        Event hold = holds->events[i], *last = count ? &holds->events[count - 1] : NULL;
        gint64 end = event_end(&hold);
        if (last && end <= event_end(last))
            continue;
        if (last && last->label == hold.label && hold.start <= event_end(last)) {
            last->size = (double)(end - last->start);
            continue;
        }
        hold.start = last ? MAX(hold.start, event_end(last)) : hold.start;
        hold.size = (double)(end - hold.start);
        holds->events[count++] = hold;
    }
    holds->count = count;
    return event_list_to_track(holds, TRACK_SPANS);
}

void read_gil_lanes(Report *report, GPtrArray *lanes)
{
    const TimedTable *calls = NULL;
    foreach(const TimedTable, table, report_timed_tables(report)) calls =
        g_str_equal(table->table, "OSRT_API") ? table : calls;
    if (!calls || !report_shows_python_frames(report))
        return;
    const Waits *waits = report_waits(report);
    g_autoptr(Array) labels = array_new(sizeof(Label));
    g_auto(Groups) processes = groups_init(sizeof(EventList), NULL);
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
                event_list_add(groups_get(&processes, KEY_OF(global_id_process(thread->id))),
                               (Event){wait->start, (double)(wait->wake - wait->start), wait->cause,
                                       EVENT_NO_ROW});
        }
    }
    for (guint32 i = 0; i < processes.keys.count; i++) {
        Lane *lane = lane_new(group_of_id(*key_set_key(&processes.keys, i)), LANE_HOLDERS,
                              "GIL, while others wait", labels);
        g_ptr_array_add(lane->tracks, join_holds(&array_index(processes.records, EventList, i)));
        g_ptr_array_add(lanes, lane);
    }
}
