/* The answers of `weft why` and `weft diff`, and what a single call waited for. */
#include "analysis/waits/names.h"
#include "model/processes/processes.h"
#include "server/routes.h"

json_t *route_why(Request *request)
{
    TimeWindow window = request_window(request);
    Group scope;
    if (!group_key_parse(request_text(request, "scope"), &scope))
        request_refuse(request, "scope must be the key of a group");
    return request->error ? NULL
                          : request->answers->why(request->report, window, scope, &request->error);
}

json_t *route_diff(Request *request)
{
    if (!request->answers->diff)
        request_refuse(request, "this viewer was given only one report");
    return json_incref(request->answers->diff);
}

json_t *route_wait(Request *request)
{
    Report *report = request->report;
    Place place = request_place(request);
    if (!place.lane)
        return NULL;
    Event event = place_event(place);
    const Waits *waits = report_waits(report);
    guint32 number = waits_find_thread(waits, place.lane->group.global_id);
    const Wait *wait = number == NOBODY ? NULL
                                        : thread_wait_at(waits_thread(waits, number),
                                                         event.start + (gint64)event.size / 2);
    if (!wait || !time_kind_waits(wait->kind) || wait->kind == TIME_GPU)
        return json_object();
    json_t *json = json_pack("{ss so}", "kind", time_kind_name(wait->kind), "target",
                             json_of_text(wait_target(waits, wait)));
    if (wait->cause == NOBODY)
        return json;
    g_auto(Namer) namer = namer_init(waits);
    gint64 cause = waits_thread(waits, wait->cause)->id;
    json_object_update_new(
        json, json_pack("{so so so sb}", "cause", json_of_owned_text(group_key(group_of_id(cause))),
                        "program", json_of_text(report_process_label(report, cause)), "meanwhile",
                        json_of_text(name_of_meanwhile(&namer, wait)), "isInferred",
                        (int)wait->is_inferred));
    return json;
}
