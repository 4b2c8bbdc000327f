/* Single events. */
#include "analysis/timeline/arrows.h"
#include "analysis/timeline/search.h"
#include "server/routes.h"

enum {
    MAX_LINKS = 200,
};

static json_t *json_of_event(Place place)
{
    if (!place.lane)
        return json_null();
    Event event = place_event(place);
    gboolean is_counter = place.lane->kind == LANE_COUNTER;
    return json_pack("{si sI sI so sI sI so*}", "lane", place.lane->id, "track",
                     (json_int_t)place.track, "index", (json_int_t)place.index, "name",
                     json_of_text(place_name(place)), "start", (json_int_t)event.start, "end",
                     (json_int_t)(is_counter ? event.start : event_end(&event)), "value",
                     is_counter ? json_real(event.size) : NULL);
}

json_t *route_event(Request *request)
{
    return json_of_event(request_place(request));
}

json_t *route_search(Request *request)
{
    gboolean goes_back =
        request_choice(request, "direction", (const char *[]){"next", "previous", NULL});
    Place from = *request_text(request, "lane") ? request_place(request) : (Place){0};
    gint64 time = request_window(request).start;
    if (request->error)
        return NULL;
    Matches matches = search_lanes(request->lanes, request_text(request, "match"), from, time);
    return json_pack("{sI sI so}", "total", (json_int_t)matches.total, "rank",
                     (json_int_t)(goes_back ? matches.previous_rank : matches.next_rank), "found",
                     json_of_event(goes_back ? matches.previous : matches.next));
}

json_t *route_slowest(Request *request)
{
    Place like = *request_text(request, "lane") ? request_place(request) : (Place){0};
    const char *name = like.lane ? place_name(like) : request_text(request, "label");
    g_autoptr(GPtrArray) lanes = g_ptr_array_new();
    for (guint i = 0; i < request->lanes->len; i++) {
        Lane *lane = request->lanes->pdata[i];
        if (like.lane ? lane->labels == like.lane->labels : lane->kind == LANE_SPANS)
            g_ptr_array_add(lanes, lane);
    }
    return json_of_event(longest_named(lanes, name, request_window(request)));
}

/* As text, because a JavaScript number would round an id. */
static json_t *json_of_value(Value cell)
{
    if (cell.type == VALUE_INT)
        return json_sprintf("%jd", (intmax_t)cell.integer);
    if (cell.type == VALUE_REAL)
        return json_sprintf("%.15g", cell.real);
    return json_of_text(cell.type == VALUE_TEXT ? cell.text : NULL);
}

json_t *route_details(Request *request)
{
    Report *report = request->report;
    Place place = request_place(request);
    g_autoptr(Table) row = place.lane ? event_row(report, place, &request->error) : NULL;
    if (!row)
        return NULL;

    const TimedTable *table = place_table(place);
    json_t *columns = json_array(), *backtrace = json_array();
    for (size_t i = 0; i < row->column_count; i++) {
        const char *name = row->columns[i].name;
        Value cell = table_row(row, 0)[i];
        json_array_append_new(columns,
                              json_pack("{so so so ss}", "name", json_of_text(name), "value",
                                        json_of_value(cell), "label",
                                        json_of_text(event_cell_label(report, table, name, cell)),
                                        "meaning", event_column_meaning(table, name)));
    }
    g_autoptr(GPtrArray) frames = event_backtrace(report, place, row);
    for (guint i = 0; i < frames->len; i++) {
        const Frame *frame = frames->pdata[i];
        for (guint32 level = 0; level < frame->inlined_count; level++)
            json_array_append_new(backtrace, json_of_frame(&frame->inlined[level]));
        json_array_append_new(backtrace, json_of_frame(frame));
    }
    return json_pack("{ss so so}", "table", table->table, "columns", columns, "backtrace",
                     backtrace);
}

static json_t *json_of_link(const Link *link)
{
    return json_pack("{so so}", "from", json_of_event(link->cause), "to",
                     json_of_event(link->effect));
}

static void append_arrows(json_t *list, Request *request, const ArrowKind *kind, Place place)
{
    g_autoptr(Array) links = arrow_links(request->report, request->lanes, kind, place, MAX_LINKS);
    for (guint i = 0; i < links->len; i++) {
        const ArrowLink *link = &array_index(links, ArrowLink, i);
        json_t *json = json_of_link(&link->events);
        json_object_update_new(json, json_pack("{s[II] ss ss}", "times",
                                               (json_int_t)link->arrow.from.time,
                                               (json_int_t)link->arrow.to.time, "leads",
                                               kind->leads, "follows", kind->follows));
        json_array_append_new(list, json);
    }
}

json_t *route_links(Request *request)
{
    Place place = request_place(request);
    json_t *list = json_array();
    for (const ArrowKind *kind = arrow_kinds; place.lane && kind->name; kind++)
        append_arrows(list, request, kind, place);
    if (!place.lane || place_table(place)->family == FAMILY_NONE)
        return list;
    g_autoptr(Table) row = event_row(request->report, place, &request->error);
    if (!row)
        return list;
    g_autoptr(Array) links = event_links(request->report, request->lanes, place, row, MAX_LINKS);
    for (guint i = 0; i < links->len; i++)
        json_array_append_new(list, json_of_link(&array_index(links, Link, i)));
    return list;
}
