/* SLI: the queries, transfers and statistics of each GPU. */
#include "analysis/stats/common.h"

typedef enum {
    COUNT_ROWS,
    SUM_DURATIONS,
    SUM,
    LEAST,
    GREATEST, /* also for a running total, which only grows */
} Reduction;

typedef struct {
    const char *label;
    Reduction reduction;
    const char *column;
} Measure;

enum {
    MAX_MEASURES = 7,
};

typedef struct {
    const char *table, *label;
    Measure measures[MAX_MEASURES + 1];
} SliSource;

static const SliSource sources[] = {
    {"SLI_QUERIES",
     "Queries",
     {{"Frames", COUNT_ROWS},
      {"Occlusion queries issued", SUM, "occQueryIssued"},
      {"Occlusion queries asked", SUM, "occQueryAsked"},
      {"Event queries issued", SUM, "eventQueryIssued"},
      {"Event queries asked", SUM, "eventQueryAsked"},
      {"Transfer events", SUM, "numberOfTransferEvents"},
      {"Data transferred", SUM, "amountOfTransferredData"}}},
    {"SLI_P2P",
     "Transfers",
     {{"Count", COUNT_ROWS},
      {"Time (ns)", SUM_DURATIONS},
      {"Resource size", SUM, "resourceSize"},
      {"Skipped", SUM, "transferSkipped"}}},
    {"SLI_STATS",
     "Statistics",
     {{"Frames measured", GREATEST, "countStats"},
      {"Complex frames", GREATEST, "countComplexFrames"},
      {"Inactive time (us)", GREATEST, "totalInactiveTime"},
      {"Smallest push buffer", LEAST, "minPbSize"},
      {"Largest push buffer", GREATEST, "maxPbSize"},
      {"All push buffers", GREATEST, "totalPbSize"}}},
};

typedef struct {
    Value gpu;
    Value values[MAX_MEASURES];
} GpuValues;

static void reduce(Value *result, Reduction reduction, const TimedEvent *event,
                   const ScanValue *own)
{
    gint64 value = own->integer;
    if (reduction == COUNT_ROWS)
        value = 1;
    else if (reduction == SUM_DURATIONS)
        value = event_duration(event);
    else if (scan_is_null(own))
        return;

    if (result->type == VALUE_NULL)
        *result = value_int(value);
    else if (reduction == LEAST)
        result->integer = MIN(result->integer, value);
    else if (reduction == GREATEST)
        result->integer = MAX(result->integer, value);
    else
        result->integer = saturating_add(result->integer, value);
}

static void add_source(Table *table, const StatsQuery *query, const SliSource *source)
{
    const Measure *measures = source->measures;
    g_autoptr(GString) columns = g_string_new("gpu");
    for (size_t i = 0; measures[i].label; i++)
        g_string_append_printf(columns, ",%s", measures[i].column ?: "");

    g_auto(Groups) gpus = groups_init(sizeof(GpuValues), NULL);
    g_autoptr(EventScan) scan =
        event_scan_new(query->report, timed_table(source->table), query->window, 0, columns->str);
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        GpuValues *gpu = groups_get(&gpus, KEY_OF(row[0].type, row[0].integer));
        gpu->gpu = cell_of_integer(&row[0]);
        for (size_t i = 0; measures[i].label; i++)
            reduce(&gpu->values[i], measures[i].reduction, event, &row[1 + i]);
    }
    foreach(const GpuValues, gpu, gpus.records)
    {
        for (size_t i = 0; measures[i].label; i++)
            TABLE_ADD(table, gpu->values[i], gpu->gpu, value_text(source->label),
                      value_text(measures[i].label));
    }
}

static Table *build_sli(const StatsQuery *query)
{
    Table *table = table_new((const TableColumn[]){
        {"Value", COLUMN_COUNT}, {"GPU", COLUMN_ID}, {"Source"}, {"Measure"}, {0}});
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        add_source(table, query, &sources[i]);
    return table;
}

const StatsReport sli_sum_report = {
    .name = "sli_sum",
    .title = "SLI Summary",
    .description = "Queries, transfers between GPUs, and frame statistics",
    .build = build_sli,
};
