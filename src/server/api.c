#include "server/api.h"

#include <microhttpd.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "server/routes.h"

enum {
    ANALYSIS_NICENESS = 10,
};

typedef struct {
    const char *name;
    json_t *(*json)(Request *request);
    /* Only these may use bulky caches. They take turns, which bounds the server's memory.
     * web/src/api.ts lists them too. */
    gboolean is_analysis;
    /* In place of `json`. */
    GString *(*json_text)(Request *request);
    GString *(*bytes)(Request *request);
} Route;

static const Route routes[] = {
    {"status", route_status},
    {"outline", .json_text = route_outline},
    {"tracks", .bytes = route_tracks},
    {"event", route_event},
    {"search", route_search},
    {"slowest", route_slowest},
    {"details", route_details},
    {"links", route_links},
    {"arrows", route_arrows},
    {"path", route_path},
    {"pathstep", route_path_step},
    {"diff", route_diff},
    {"output", route_output},
    {"processes", .json_text = route_processes, .is_analysis = TRUE},
    {"why", route_why, .is_analysis = TRUE},
    {"wait", route_wait, .is_analysis = TRUE},
    {"findpath", route_find_path, .is_analysis = TRUE},
    {"calltree", route_call_tree, .is_analysis = TRUE},
    {"reports", route_reports, .is_analysis = TRUE},
    {"report", route_report, .is_analysis = TRUE},
    {"histogram", route_histogram, .is_analysis = TRUE},
    {"source", route_source, .is_analysis = TRUE},
    {"findings", route_findings, .is_analysis = TRUE},
};

Api *api_new(Report *report, Answers answers)
{
    Api *api = g_new0(Api, 1);
    api->report = report;
    api->answers = answers;
    api->timeline = timeline_start(report);
    g_mutex_init(&api->analysis_lock);
    return api;
}

void api_free(Api *api)
{
    if (!api)
        return;
    timeline_free(api->timeline);
    g_mutex_clear(&api->analysis_lock);
    g_free(api->last_subject);
    g_free(api);
}

gboolean api_is_busy(Api *api)
{
    return g_atomic_int_get(&api->requests_under_way) ||
           !timeline_status(api->timeline).is_complete;
}

Reply reply_text(guint status, const char *text)
{
    return (Reply){status, "text/plain; charset=utf-8", g_string_new(text)};
}

static Reply run_route(const Route *route, Request *request)
{
    if (route->bytes)
        return (Reply){MHD_HTTP_OK, "application/octet-stream", route->bytes(request)};
    if (route->json_text)
        return (Reply){MHD_HTTP_OK, "application/json", route->json_text(request)};
    GString *body = g_string_new(NULL);
    json_write(body, route->json(request));
    return (Reply){MHD_HTTP_OK, "application/json", body};
}

typedef struct {
    const Route *route;
    Request *request;
    Reply reply;
} Analysis;

/* On Linux, niceness is a thread's own. Those that it starts inherit it, and none can undo it. */
static void *run_behind_zooms(void *data)
{
    Analysis *analysis = data;
    G_GNUC_UNUSED int niceness = nice(ANALYSIS_NICENESS);
    analysis->reply = run_route(analysis->route, analysis->request);
    return NULL;
}

/* The caches are kept while one analysis is repeated for other ranges, and dropped for another. */
static Reply run_analysis(Api *api, const Route *route, Request *request)
{
    g_mutex_lock(&api->analysis_lock);
    const char *name = g_hash_table_lookup(request->parameters, "name");
    char *subject = g_strdup(name ?: route->json == route_wait ? "why" : route->name);
    /* Until it is complete, the index may be using them. */
    if (g_strcmp0(subject, api->last_subject) != 0 && timeline_status(api->timeline).is_complete)
        report_drop_bulky_caches(api->report);
    g_free(api->last_subject);
    api->last_subject = subject;
    Analysis analysis = {route, request};
    g_thread_join(g_thread_new("weft-analysis", run_behind_zooms, &analysis));
    g_mutex_unlock(&api->analysis_lock);
    return analysis.reply;
}

Reply api_answer(Api *api, const char *name, GHashTable *parameters)
{
    const Route *route = routes;
    while (route < routes + G_N_ELEMENTS(routes) && strcmp(route->name, name) != 0)
        route++;
    if (route == routes + G_N_ELEMENTS(routes))
        return reply_text(MHD_HTTP_NOT_FOUND, "There is no such route.");

    g_auto(LaneList) list = timeline_lanes(api->timeline);
    Request request = {api->report, api->timeline, list.lanes, parameters, &api->answers};
    g_atomic_int_inc(&api->requests_under_way);
    Reply reply =
        route->is_analysis ? run_analysis(api, route, &request) : run_route(route, &request);
    g_atomic_int_add(&api->requests_under_way, -1);

    g_autoptr(GError) error = request.error;
    if (!error)
        return reply;
    g_string_free(reply.body, TRUE);
    gboolean is_usage = g_error_matches(error, WEFT_ERROR, WEFT_ERROR_USAGE);
    return reply_text(is_usage ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR,
                      error->message);
}
