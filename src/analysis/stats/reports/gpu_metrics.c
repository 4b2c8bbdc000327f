/* Each metric of each GPU, over its readings. */
#include "model/events/gpu_metrics.h"
#include "analysis/stats/common.h"
#include "model/events/window_scan.h"

typedef struct {
    gint64 type, id, count;
    GpuMetric metric;
    double sum, least, most;
} Line;

static int compare_lines(const void *left, const void *right)
{
    const Line *a = left, *b = right;
    return COMPARE(a->type, b->type) ?: COMPARE(a->id, b->id);
}

static void add_readings(const StatsQuery *query, Groups *lines)
{
    g_autoptr(Scan) scan = window_scan_new(query->report, "GPU_METRICS", query->window,
                                           "timestamp, typeId, metricId, value");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (scan_is_null(&row[3]))
            continue;
        Line *line = groups_get(lines, KEY_OF(row[1].integer, row[2].integer));
        if (!line->count)
            *line =
                (Line){row[1].integer, row[2].integer,
                       .metric = report_gpu_metric(query->report, row[1].integer, row[2].integer),
                       .least = G_MAXDOUBLE, .most = -G_MAXDOUBLE};
        double value = gpu_metric_value(line->metric.scale, scan_number(&row[3]));
        line->count++;
        line->sum += value;
        line->least = MIN(line->least, value);
        line->most = MAX(line->most, value);
    }
}

static Table *build(const StatsQuery *query)
{
    g_auto(Groups) lines = groups_init(sizeof(Line), NULL);
    add_readings(query, &lines);
    sort_array(lines.records, compare_lines);
    Table *table = table_new((const TableColumn[]){
        {"Avg", COLUMN_COUNT, HOLDS_READING},
        {"Min", COLUMN_COUNT},
        {"Max", COLUMN_COUNT},
        {"Unit", COLUMN_TEXT, HOLDS_UNIT},
        {"Samples", COLUMN_COUNT, .detail = 1},
        {"GPU", COLUMN_ID},
        {"Host", COLUMN_TEXT, .detail = 2},
        {"Name", COLUMN_TEXT, HOLDS_NAME},
        {0},
    });
    foreach(const Line, line, lines.records)
    {
        const char *unit = line->metric.unit;
        gboolean in_millions = *unit == 'B' || *unit == 'H';
        double each = in_millions ? 1e6 : 1;
        TABLE_ADD(table, value_real(line->sum / (double)line->count / each),
                  value_real(line->least / each), value_real(line->most / each),
                  value_text(in_millions ? report_intern_printf(query->report, "M%s", unit) : unit),
                  value_int(line->count), value_int(gpu_of_metric_type(line->type)),
                  value_text(report_host_name(query->report, host_of_metric_type(line->type))),
                  value_text(line->metric.name));
    }
    return table;
}

const StatsReport gpu_metric_sum_report = {
    .name = "gpu_metric_sum",
    .title = "GPU Metrics Summary",
    .description = "Each GPU's utilization, memory, power, clocks, throttling and link throughput",
    .needs = {"GPU_METRICS"},
    .build = build,
    .ignores = IGNORES_PROCESSES,
};
