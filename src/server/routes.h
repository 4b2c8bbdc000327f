/* A route is a function here and a line in api.c. If it sets the request's error, that is sent. */
#pragma once

#include "analysis/timeline/call_tree.h"
#include "server/json.h"
#include "server/request.h"

enum {
    MAX_ARROWS = 1500, /* of one kind, in one answer */
};

/* outline_routes.c */
json_t *route_status(Request *request);
GString *route_outline(Request *request);

/* track_routes.c */
GString *route_tracks(Request *request);

/* event_routes.c */
json_t *route_event(Request *request);
json_t *route_search(Request *request);
json_t *route_slowest(Request *request);
json_t *route_details(Request *request);
json_t *route_links(Request *request);

/* arrow_routes.c */
json_t *route_arrows(Request *request);

/* path_routes.c */
json_t *route_find_path(Request *request);
json_t *route_path(Request *request);
json_t *route_path_step(Request *request);

/* tree_routes.c */
TreeRequest request_tree(Request *request);
json_t *route_call_tree(Request *request);

/* why_routes.c */
json_t *route_why(Request *request);
json_t *route_diff(Request *request);
json_t *route_wait(Request *request);

/* process_routes.c */
GString *route_processes(Request *request);
json_t *route_output(Request *request);

/* analysis_routes.c */
json_t *route_reports(Request *request);
json_t *route_report(Request *request);
json_t *route_histogram(Request *request);
json_t *route_findings(Request *request);

/* source_routes.c */
json_t *route_source(Request *request);
