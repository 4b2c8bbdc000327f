/* What only Vulkan has: feedback on pipelines, and a trace of calls. */
#include "analysis/stats/common.h"

enum {
    FEEDBACK_VALID = 1,
    FEEDBACK_CACHE_HIT = 2,
};

/* Adds the rows whose parent is among `parents`, or all if that is NULL, and notes their ids. */
static void add_feedback(Summary *summary, Scan *scan, const char *object, const KeySet *parents,
                         KeySet *ids)
{
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (parents && key_set_find(parents, &row[3].integer, 1) == KEY_ABSENT)
            continue;
        key_set_add(ids, &row[0].integer, 1);
        const char *cache = row[2].integer & FEEDBACK_CACHE_HIT ? "Hit" : "Miss";
        Value labels[] = {value_text(object),
                          value_text(row[2].integer & FEEDBACK_VALID ? cache : "Unknown")};
        series_add(summary_series(summary, labels), row[1].integer);
    }
}

/* Feedback has no time of its own: a pipeline has that of its call, and a stage its pipeline's. */
static void collect_feedback(Summary *summary, const StatsQuery *query, const SummarySource *source)
{
    gboolean is_filtered = window_is_narrowed(query->window);
    g_auto(KeySet) calls = {0};
    g_auto(KeySet) pipelines = {0};
    g_auto(KeySet) stages = {0};
    g_autoptr(EventScan) call_scan =
        event_scan_new(query->report, timed_table("VULKAN_API"), query->window, 0, "id");
    for (const TimedEvent *call; is_filtered && (call = event_scan_next(call_scan));)
        key_set_add(&calls, &call->columns[0].integer, 1);
    g_autoptr(Scan) pipeline_scan =
        scan_new(query->report, source->table, "id, duration, flags, traceEventId");
    add_feedback(summary, pipeline_scan, "Pipeline", is_filtered ? &calls : NULL, &pipelines);
    g_autoptr(Scan) stage_scan = scan_new(query->report, "VULKAN_PIPELINE_STAGE_EVENTS",
                                          "id, duration, flags, creationEventId");
    add_feedback(summary, stage_scan, "Stage", is_filtered ? &pipelines : NULL, &stages);
}

static const SummarySpec feedback = {
    "Count",
    {{"Object"}, {"Cache"}},
    SOURCES({"VULKAN_PIPELINE_CREATION_EVENTS"}),
    .collect = collect_feedback,
};

const StatsReport vulkan_pipeline_sum_report = {
    .name = "vulkan_pipeline_sum",
    .title = "Vulkan Pipeline Creation Summary",
    .description = "Time to create pipelines and their stages, by cache hit and miss",
    .summary = &feedback,
};

typedef struct {
    gint64 start, end, thread;
    const char *name;
    Value event_class, context, correlation;
} VulkanCall;

static Table *build_trace(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Duration", COLUMN_TIME},
        {"Name"},
        {"Event Class", COLUMN_ID},
        {"Context", COLUMN_ID},
        {"CorrID", COLUMN_ID},
        THREAD_COLUMNS,
        {0},
    };
    g_autoptr(Array) calls = array_new(sizeof(VulkanCall));
    g_autoptr(EventScan) scan =
        event_scan_new(query->report, timed_table("VULKAN_API"), query->window,
                       WITH_THREAD | WITH_FUNCTION, "eventClass, contextId, correlationId");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        VulkanCall call = {event->start,
                           event->end,
                           event->thread,
                           event->name,
                           cell_of_integer(&row[0]),
                           cell_of_integer(&row[1]),
                           cell_of_integer(&row[2])};
        array_add(calls, call);
    }
    sort_by_time(calls);

    Table *table = trace_new(query, columns, calls->len);
    foreach(const VulkanCall, call, calls)
    {
        TABLE_ADD(table, value_int(call->start), value_int(time_between(call->start, call->end)),
                  value_text(call->name), call->event_class, call->context, call->correlation);
        table_add_thread(table, query->report, call->thread);
    }
    return table;
}

const StatsReport vulkan_api_trace_report = {
    .name = "vulkan_api_trace",
    .title = "Vulkan API Trace",
    .description = "Each Vulkan call",
    .role = STATS_TRACE,
    .build = build_trace,
};
