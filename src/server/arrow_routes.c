/* Arrows between threads. */
#include "analysis/timeline/arrows.h"
#include "analysis/timeline/lane_reader.h"
#include "server/routes.h"

static json_t *json_of_arrows(const Array *arrows, GHashTable *lanes)
{
    json_t *list = json_array();
    for (guint i = 0; i < arrows->len; i++) {
        const Arrow *arrow = &array_index(arrows, Arrow, i);
        const Lane *from = arrow_lane(lanes, arrow->from), *to = arrow_lane(lanes, arrow->to);
        if (from && to && time_in_range(arrow->from.time) && time_in_range(arrow->to.time))
            json_array_append_new(list, json_pack("[iIiII]", from->id, (json_int_t)arrow->from.time,
                                                  to->id, (json_int_t)arrow->to.time,
                                                  (json_int_t)arrow->value));
    }
    return list;
}

/* An entry for each kind that the report has, even if none is in the window. */
json_t *route_arrows(Request *request)
{
    TimeWindow window = request_window(request);
    g_autoptr(Array) groups = request_groups(request);
    json_t *kinds = json_array();
    for (const ArrowKind *kind = arrow_kinds; kind->name && !request->error; kind++) {
        g_autoptr(GHashTable) lanes = arrow_lanes(request->lanes, kind);
        if (!g_hash_table_size(lanes) || !arrow_index_count(report_arrows(request->report, kind)))
            continue;
        ArrowSample sample = arrows_in(request->report, kind, window, groups, MAX_ARROWS);
        g_autoptr(Array) arrows = sample.arrows;
        json_array_append_new(kinds, json_pack("{ss sI so}", "name", kind->name, "total",
                                               (json_int_t)sample.total, "arrows",
                                               json_of_arrows(arrows, lanes)));
    }
    return kinds;
}
