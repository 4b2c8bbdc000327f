/* Events whose kinds are known only at run time: Event Tracing for Windows, and generic events. */
#include "analysis/stats/common.h"

static gboolean label_etw_event(const SummarySource *source G_GNUC_UNUSED, const StatsQuery *query,
                                const ScanValue *keys, Value *labels)
{
    for (int i = 0; i < 2; i++)
        labels[i] =
            value_text(scan_is_null(&keys[i]) ? NULL : report_name(query->report, keys[i].integer));
    return TRUE;
}

static const SummarySpec etw_events = {
    "Count",
    {{"Provider"}, {"Task"}},
    SOURCES({"ETW_EVENTS", "providerName, taskName", label_etw_event}),
};

const StatsReport etw_sum_report = {
    .name = "etw_sum",
    .title = "ETW Summary",
    .description = "Event Tracing for Windows, by provider and task",
    .summary = &etw_events,
};

typedef struct {
    gint64 count, first, last;
    Value id;
} EventType;

static Table *build_generic(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Count", COLUMN_COUNT, HOLDS_AMOUNT, TOTAL_SUM},
        {"First", COLUMN_TIME, HOLDS_TIMESTAMP, TOTAL_MIN},
        {"Last", COLUMN_TIME, HOLDS_TIMESTAMP, TOTAL_MAX},
        {"Type", COLUMN_ID, .total = TOTAL_EMPTY},
        {"Source"},
        {"Name"},
        {0},
    };
    g_auto(Groups) types = groups_init(sizeof(EventType), NULL);
    g_autoptr(EventScan) scan =
        event_scan_new(query->report, timed_table("GENERIC_EVENTS"), query->window, 0, "typeId");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        gint64 time = event->start;
        EventType *type = groups_get(&types, &event->columns[0].integer, 1);
        type->id = cell_of_integer(&event->columns[0]);
        type->first = type->count ? MIN(type->first, time) : time;
        type->last = type->count ? MAX(type->last, time) : time;
        type->count++;
    }

    Table *table = table_new(columns);
    foreach(const EventType, type, types.records)
    {
        TABLE_ADD(table, value_int(type->count), value_int(type->first), value_int(type->last),
                  type->id, value_text(report_generic_source_name(query->report, type->id.integer)),
                  value_text(report_generic_type_name(query->report, type->id.integer)));
    }
    table_sort_descending(table, 0);
    return table;
}

const StatsReport generic_sum_report = {
    .name = "generic_sum",
    .title = "Generic Event Summary",
    .description = "How many events there are of each run-time type",
    .yields_to = "WEFT_HEXAGON_EVENTS",
    .build = build_generic,
};
