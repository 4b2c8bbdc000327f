/* The functions of a Hexagon log, and who calls whom. */
#include "analysis/stats/common.h"
#include "analysis/stats/reports/hexagon_events.h"
#include "model/profiles/hexagon_paths.h"

/* Of a function, or of one caller's calls to it. */
typedef struct {
    const char *name, *caller;
    guint32 function, caller_function;
    gint64 calls, self, total, hits, misses;
    guint open; /* how many of the enclosing paths are its own, so that recursion counts once */
    gint64 group_total;
} CallTotals;

static gint64 *total_cycles_of(const Array *paths, const PathWeight *weights)
{
    gint64 *totals = g_new0(gint64, paths->len);
    for (guint i = paths->len; i--;) {
        guint32 parent = array_index(paths, CallPath, i).parent;
        totals[i] = saturating_add(totals[i], weights[i].self_cycles);
        if (parent != NO_PATH)
            totals[parent] = saturating_add(totals[parent], totals[i]);
    }
    return totals;
}

static CallTotals *tally_of(Report *report, Groups *tallies, guint32 function, guint32 caller)
{
    CallTotals *tally = groups_get(tallies, KEY_OF(function, caller));
    if (!tally->name)
        *tally = (CallTotals){hexagon_function(report, function)->name,
                              caller == NO_CALLER ? NULL : hexagon_function(report, caller)->name,
                              function, caller};
    return tally;
}

static Groups tally_paths(const StatsQuery *query, gboolean by_caller)
{
    Groups tallies = groups_init(sizeof(CallTotals), NULL);
    const Array *paths = report_call_paths(query->report);
    g_autofree PathWeight *weights = call_paths_weigh(query->report, query->window);
    g_autofree gint64 *totals = total_cycles_of(paths, weights);
    g_autofree guint *enclosing = g_new(guint, paths->len);
    for (guint i = 0, depth = 0; i < paths->len; i++) {
        const CallPath *path = &array_index(paths, CallPath, i);
        while (depth > path->depth)
            array_index(tallies.records, CallTotals, enclosing[--depth]).open--;
        CallTotals *tally =
            tally_of(query->report, &tallies, path->function, by_caller ? path->caller : NO_CALLER);
        tally->calls = saturating_add(tally->calls, weights[i].calls);
        tally->self = saturating_add(tally->self, weights[i].self_cycles);
        tally->total = saturating_add(tally->total, tally->open++ ? 0 : totals[i]);
        enclosing[depth++] = tally - (CallTotals *)tallies.records->data;
    }
    return tallies;
}

static int compare_functions(const void *left, const void *right)
{
    const CallTotals *a = left, *b = right;
    int order = COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total);
    order = order ?: COMPARE(b->misses, a->misses);
    return order ?: strcmp(a->name, b->name);
}

static Table *build_functions(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Calls", COLUMN_COUNT, HOLDS_COUNT, TOTAL_SUM},
        {"Self Cycles", COLUMN_COUNT, HOLDS_AMOUNT, TOTAL_SUM},
        {"Total Cycles", COLUMN_COUNT, .total = TOTAL_SUM},
        {"D-Cache Hits", COLUMN_COUNT, .total = TOTAL_SUM, .detail = 1},
        {"D-Cache Misses", COLUMN_COUNT, .total = TOTAL_SUM},
        {"Name", COLUMN_TEXT, HOLDS_NAME},
        {0},
    };
    Report *report = query->report;
    g_auto(Groups) tallies = tally_paths(query, FALSE);
    g_autoptr(Array) counts = hexagon_count_events(report, query->window, COUNT_BY_SITE);
    foreach(const EventCount, count, counts)
    {
        CacheAccess access = cache_access_of(count->tag);
        CallTotals *tally =
            tally_of(report, &tallies, hexagon_site(report, count->value).function, NO_CALLER);
        if (!access.is_l2)
            *(access.is_miss ? &tally->misses : &tally->hits) += count->count;
    }
    sort_array(tallies.records, compare_functions);

    Table *table = table_new(columns);
    foreach(const CallTotals, tally, tallies.records)
    {
        if (!hexagon_function(report, tally->function)->is_marker &&
            (tally->calls || tally->total || tally->hits || tally->misses))
            TABLE_ADD(table, value_int(tally->calls), value_int(tally->self),
                      value_int(tally->total), value_int(tally->hits), value_int(tally->misses),
                      value_text(tally->name));
    }
    return table;
}

const StatsReport hexagon_func_sum_report = {
    .name = "hexagon_func_sum",
    .title = "Hexagon Functions",
    .description = "Calls, cycles and D-cache accesses of each function in a Hexagon log",
    .needs = {"WEFT_HEXAGON_PATHS"},
    .build = build_functions,
    .ignores = IGNORES_PROCESSES,
};

static int compare_edges(const void *left, const void *right)
{
    const CallTotals *a = left, *b = right;
    int order = COMPARE(b->group_total, a->group_total) ?: g_strcmp0(a->name, b->name);
    order = order ?: COMPARE(b->total, a->total);
    return order ?: g_strcmp0(a->caller, b->caller);
}

/* The rows of one function stay together, and the function with the most cycles comes first. */
static Table *build_edges(const StatsQuery *query, gboolean lists_callees)
{
    Table *table = table_new((TableColumn[]){{"Calls", COLUMN_COUNT},
                                             {"Self Cycles", COLUMN_COUNT},
                                             {"Total Cycles", COLUMN_COUNT},
                                             {"Name"},
                                             {lists_callees ? "Callee" : "Caller"},
                                             {0}});
    g_auto(Groups) functions = tally_paths(query, FALSE);
    g_auto(Groups) edges = tally_paths(query, TRUE);
    foreach(CallTotals, edge, edges.records)
    {
        if (!edge->caller)
            continue;
        const CallTotals *owner =
            tally_of(query->report, &functions,
                     lists_callees ? edge->caller_function : edge->function, NO_CALLER);
        edge->caller = lists_callees ? edge->name : edge->caller;
        edge->name = owner->name;
        edge->group_total = owner->total;
    }
    sort_array(edges.records, compare_edges);
    foreach(const CallTotals, edge, edges.records)
    {
        if (edge->caller && (edge->calls || edge->total))
            TABLE_ADD(table, value_int(edge->calls), value_int(edge->self), value_int(edge->total),
                      value_text(edge->name), value_text(edge->caller));
    }
    return table;
}

static Table *build_callers(const StatsQuery *query)
{
    return build_edges(query, FALSE);
}

static Table *build_callees(const StatsQuery *query)
{
    return build_edges(query, TRUE);
}

const StatsReport hexagon_caller_sum_report = {
    .name = "hexagon_caller_sum",
    .title = "Hexagon Callers",
    .description = "Each function's calls and cycles, by who called it",
    .role = STATS_SUMMARY,
    .needs = {"WEFT_HEXAGON_PATHS"},
    .build = build_callers,
    .ignores = IGNORES_PROCESSES,
};

const StatsReport hexagon_callee_sum_report = {
    .name = "hexagon_callee_sum",
    .title = "Hexagon Callees",
    .description = "What each function called, and the cycles spent there",
    .role = STATS_SUMMARY,
    .needs = {"WEFT_HEXAGON_PATHS"},
    .build = build_callees,
    .ignores = IGNORES_PROCESSES,
};
