/* The analyses that follow the selected range of time. */
#include <math.h>

#include "analysis/rules/rules.h"
#include "analysis/stats/summary.h"
#include "server/routes.h"

enum {
    HISTOGRAM_BINS = 32,
    /* Up to this many events, every summary can be tried with no wait to speak of. */
    FEW_EVENTS = 200000,
};

/* Running a summary is the only sure way to know. On a large file, what it declares has to do. */
static gboolean may_have_rows(Request *request, const StatsReport *kind)
{
    Report *report = request->report;
    if (!stats_may_have_rows(kind, report) ||
        (kind->yields_to && report_has_rows(report, kind->yields_to)))
        return FALSE;
    gboolean declares_tables = kind->summary || kind->needs[0];
    if (declares_tables && timeline_status(request->timeline).events_read > FEW_EVENTS)
        return TRUE;
    g_autoptr(Table) table = stats_run(kind, &(StatsQuery){report, ALL_TIME}, NULL);
    return !table || table->row_count > 0;
}

json_t *route_reports(Request *request)
{
    timeline_wait(request->timeline);
    json_t *reports = json_array();
    for (const StatsReport *const *kind = stats_reports; *kind; kind++) {
        if ((*kind)->role != STATS_TRACE && may_have_rows(request, *kind))
            json_array_append_new(
                reports, json_pack("{ss so sb}", "name", stats_usual_name(*kind, request->report),
                                   "title", json_of_text(stats_title(*kind, request->report)),
                                   "hasHistogram", !!(*kind)->summary));
    }
    return reports;
}

/* NULL if the request is refused. */
static const StatsReport *requested_report(Request *request, StatsQuery *query)
{
    *query = (StatsQuery){request->report, request_window(request)};
    const StatsReport *kind = stats_find(request_text(request, "name"), &query->variants, NULL);
    if (!kind)
        request_refuse(request, "name must be that of a report of weft stats");
    return request->error ? NULL : kind;
}

json_t *route_report(Request *request)
{
    StatsQuery query;
    const StatsReport *kind = requested_report(request, &query);
    json_auto_t *json = json_table_new();
    query.drain = (TableDrain){json_table_add_rows, json};
    g_autoptr(Table) table = kind ? stats_run(kind, &query, &request->error) : NULL;
    return table ? json_table_finish(json_incref(json), table) : NULL;
}

/* Bins grow by a constant factor, since durations of one name often span several powers of ten. */
static json_t *json_of_histogram(const Array *values, const char *kind)
{
    gint64 least = G_MAXINT64, most = 1;
    for (guint i = 0; i < values->len; i++) {
        least = MIN(least, array_index(values, gint64, i));
        most = MAX(most, array_index(values, gint64, i));
    }
    least = CLAMP(least, 1, most);
    guint bins = least < most ? HISTOGRAM_BINS : 1;
    double edges[HISTOGRAM_BINS + 1];
    for (guint i = 0; i <= bins; i++)
        edges[i] = (double)least * pow((double)most / (double)least, (double)i / bins);
    guint counts[HISTOGRAM_BINS] = {0};
    for (guint i = 0; i < values->len; i++) {
        guint bin = 0;
        for (guint stride = bins / 2; stride; stride /= 2)
            bin += (double)array_index(values, gint64, i) >= edges[bin + stride] ? stride : 0;
        counts[bin]++;
    }

    json_t *edge_list = json_array(), *count_list = json_array();
    for (guint i = 0; i <= bins; i++)
        json_array_append_new(edge_list, json_real(edges[i]));
    for (guint i = 0; i < bins; i++)
        json_array_append_new(count_list, json_integer(counts[i]));
    return json_pack("{ss so so}", "kind", kind, "edges", edge_list, "counts", count_list);
}

json_t *route_histogram(Request *request)
{
    size_t row = request_integer(request, "row", 0, G_MAXINT32);
    StatsQuery query;
    const StatsReport *kind = requested_report(request, &query);
    g_autoptr(Array) values = kind ? stats_row_values(kind, &query, row, &request->error) : NULL;
    if (!values)
        return NULL;
    gboolean holds_bytes = kind->summary && kind->summary->bytes_name;
    return json_of_histogram(values, holds_bytes ? "bytes" : "duration");
}

static json_t *json_of_findings(const Rule *rule, const Findings *findings)
{
    json_t *places = json_array();
    for (size_t i = 0; i < findings->table->row_count; i++) {
        const Finding *finding = &findings->findings[i];
        Group group = finding->is_on_gpu ? group_of_gpu(finding->global_id, finding->device)
                                         : group_of_id(finding->global_id);
        json_int_t start = finding->start, end = saturating_add(start, finding->duration);
        json_array_append_new(places, json_pack("{sI sI so}", "start", start, "end", end, "group",
                                                json_of_owned_text(group_key(group))));
    }
    json_t *table = json_table_finish(json_table_new(), findings->table);
    json_object_set_new(table, "rowCount", json_integer(findings->count));
    return json_pack("{ss ss ss ss sI sb so so}", "name", rule->name, "title", rule->title,
                     "problem", rule->problem, "advice", rule->advice, "cost",
                     (json_int_t)findings->cost, "costsBytes", rule->costs_bytes, "table", table,
                     "places", places);
}

json_t *route_findings(Request *request)
{
    TimeWindow window = request_window(request);
    json_t *results = json_array();
    for (const Rule *const *rule = rules; *rule && !request->error; rule++) {
        RuleRequest usual = rule_request(*rule);
        usual.limit = JSON_MAX_ROWS;
        g_autoptr(Findings) findings = rule_run(&usual, request->report, window, &request->error);
        if (findings && findings->count)
            json_array_append_new(results, json_of_findings(*rule, findings));
    }
    return results;
}
