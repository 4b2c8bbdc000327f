/* What --counters counted: the metrics of sets, and each event in total, by socket and by box. */
#include <math.h>

#include "analysis/stats/common.h"

#define NONE (-1)

/* The order in which the kinds of row are shown. */
typedef enum {
    LEVEL_TOTAL,
    LEVEL_SOCKET,
    LEVEL_BOX,
} Level;

typedef struct {
    gint64 process, name, socket, box;
    Value unit;
    Level level;
    gboolean is_metric;
    guint32 order; /* of its event */

    double value, weight; /* a metric's is the weighted sum */
    double count, scale, enabled, running;
    double seconds;
    gint64 last_start;
    gboolean never_ran;
} Line;

typedef struct {
    const StatsQuery *query;
    Groups lines;
    KeySet events;
} Summing;

static Line *line_of(Summing *summing, Line key)
{
    Line *line = groups_get(&summing->lines, KEY_OF(key.process, key.name, key.is_metric, key.level,
                                                    key.socket, key.box));
    if (line->order)
        return line;
    *line = key;
    line->order = 1 + key_set_add(&summing->events, KEY_OF(key.process, key.name, key.is_metric));
    return line;
}

/* How much of a reading lies in the window. */
static double share_in_window(TimeWindow window, gint64 process, gint64 start, gint64 end)
{
    gint64 length = time_between(start, end);
    return length > 0 && window_has_thread(window, process)
               ? (double)window_overlap(window, start, end) / (double)length
               : 0;
}

static gint64 number_or_none(const ScanValue *value)
{
    return scan_is_null(value) ? NONE : value->integer;
}

static Value unit_of(const Summing *summing, const ScanValue *id)
{
    return value_text(scan_is_null(id) ? NULL : report_name(summing->query->report, id->integer));
}

static void add_metrics(Summing *summing)
{
    enum {
        START,
        END,
        PROCESS,
        NAME,
        SOCKET,
        VALUE,
        UNIT,
        WEIGHT,
        RUNNING
    };
    g_autoptr(Scan) scan =
        scan_new(summing->query->report, "WEFT_COUNTER_METRICS",
                 "start, end, globalPid, metricId, socket, value, unitId, weight, runningShare");
    for (const ScanValue *row; (row = scan_next(scan));) {
        double share = share_in_window(summing->query->window, row[PROCESS].integer,
                                       row[START].integer, row[END].integer);
        if (scan_is_null(&row[NAME]) || share <= 0)
            continue;
        Line *line = line_of(
            summing, (Line){row[PROCESS].integer, row[NAME].integer, number_or_none(&row[SOCKET]),
                            NONE, unit_of(summing, &row[UNIT]),
                            scan_is_null(&row[SOCKET]) ? LEVEL_TOTAL : LEVEL_SOCKET, TRUE});
        double time = share * (double)time_between(row[START].integer, row[END].integer);
        line->value += share * scan_number(&row[WEIGHT]) * scan_number(&row[VALUE]);
        line->weight += share * scan_number(&row[WEIGHT]);
        line->enabled += time;
        line->running += time * scan_number(&row[RUNNING]);
    }
}

static void add_readings(Summing *summing)
{
    enum {
        START,
        END,
        PROCESS,
        NAME,
        SOCKET,
        BOX,
        COUNT,
        ENABLED,
        RUNNING,
        SCALE,
        UNIT
    };
    g_autoptr(Scan) scan = scan_new(summing->query->report, "WEFT_COUNTER_READINGS",
                                    "start, end, globalPid, nameId, socket, box, count, "
                                    "enabledTime, runningTime, scale, unitId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        double share = share_in_window(summing->query->window, row[PROCESS].integer,
                                       row[START].integer, row[END].integer);
        if (share <= 0)
            continue;
        Line *line = line_of(
            summing, (Line){row[PROCESS].integer, row[NAME].integer, number_or_none(&row[SOCKET]),
                            number_or_none(&row[BOX]), unit_of(summing, &row[UNIT]), LEVEL_BOX});
        line->scale = scan_is_null(&row[SCALE]) ? 1 : scan_number(&row[SCALE]);
        line->count += share * scan_number(&row[COUNT]);
        line->enabled += share * scan_number(&row[ENABLED]);
        line->running += share * scan_number(&row[RUNNING]);
        /* A PMU that is in each core has several counters on a socket, and no boxes. */
        if (!line->seconds || line->last_start != row[START].integer)
            line->seconds +=
                share * (double)time_between(row[START].integer, row[END].integer) / 1e9;
        line->last_start = row[START].integer;
    }
}

static void add_to_sum(Summing *summing, const Line *part, Level level)
{
    Line *sum = line_of(summing, (Line){part->process, part->name,
                                        level == LEVEL_SOCKET ? part->socket : NONE, NONE,
                                        part->unit, level, .scale = part->scale});
    sum->value += part->value;
    sum->count += part->count;
    sum->enabled += part->enabled;
    sum->running += part->running;
    sum->seconds = MAX(sum->seconds, part->seconds);
    sum->never_ran |= part->never_ran;
}

/* Each counter is scaled by its own share of the time, and only then added to others. */
static void scale_and_sum(Summing *summing)
{
    Array *lines = summing->lines.records;
    for (guint i = 0, count = lines->len; i < count; i++) {
        Line *line = &array_index(lines, Line, i);
        if (line->is_metric)
            continue;
        line->never_ran = line->enabled > 0 && line->running <= 0;
        line->value = line->count * (line->running > 0 ? line->enabled / line->running : 1);
        Line part = *line;
        add_to_sum(summing, &part, LEVEL_TOTAL);
        if (part.socket != NONE)
            add_to_sum(summing, &part, LEVEL_SOCKET);
    }
}

static int compare_lines(const void *left, const void *right)
{
    const Line *a = left, *b = right;
    int order = COMPARE(a->level, b->level) ?: COMPARE(a->order, b->order);
    return order ?: COMPARE(a->socket, b->socket) ?: COMPARE(a->box, b->box);
}

static Value cell_whole(double value)
{
    return fabs(value) < 9e18 ? value_int(llround(value)) : value_real(value);
}

static Value value_of(const Line *line)
{
    if (line->is_metric)
        return line->weight > 0 ? value_real(line->value / line->weight) : (Value){0};
    if (line->never_ran)
        return (Value){0};
    return line->scale == 1 ? cell_whole(line->value) : value_real(line->value * line->scale);
}

static Table *build(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Value", COLUMN_COUNT, HOLDS_READING},
        {"Unit", COLUMN_TEXT, HOLDS_UNIT},
        {"Per Second", COLUMN_COUNT, .detail = 1},
        {"Running", COLUMN_PERCENT},
        {"Raw Count", COLUMN_COUNT, HOLDS_COUNT, .detail = 2},
        {"Pid", COLUMN_ID, .detail = 3},
        {"Socket", COLUMN_ID, HOLDS_PART},
        {"Box", COLUMN_ID, HOLDS_PART},
        {"Name", COLUMN_TEXT, HOLDS_NAME},
        {0},
    };
    Summing summing = {query, groups_init(sizeof(Line), NULL)};
    add_metrics(&summing);
    add_readings(&summing);
    scale_and_sum(&summing);
    sort_array(summing.lines.records, compare_lines);

    Table *table = table_new(columns);
    gboolean took_turns = FALSE;
    foreach(const Line, line, summing.lines.records)
    {
        if (line->level == LEVEL_BOX && line->box == NONE)
            continue;
        Value value = value_of(line);
        gboolean has_rate = !line->is_metric && value.type != VALUE_NULL && line->seconds > 0;
        double running = line->enabled > 0 ? 100 * line->running / line->enabled : 100;
        took_turns |= running < 99.9;
        TABLE_ADD(table, value, line->unit,
                  has_rate ? value_real(value_number(value) / line->seconds) : (Value){0},
                  value_real(running), line->is_metric ? (Value){0} : cell_whole(line->count),
                  cell_pid(query->report, line->process),
                  value_int_if(line->socket != NONE, line->socket),
                  value_int_if(line->box != NONE, line->box),
                  value_text(report_name(query->report, line->name)));
    }
    if (took_turns)
        table_set_note(table, "Where Running is below 100%%, events took turns, and Value is an "
                              "estimate for the whole time.");
    groups_clear(&summing.lines);
    key_set_clear(&summing.events);
    return table;
}

const StatsReport counter_sum_report = {
    .name = "counter_sum",
    .title = "Counter Summary",
    .description = "Each counted event in total, by socket and by box, and the metrics of sets",
    .needs = {"WEFT_COUNTER_READINGS"},
    .build = build,
    .ignores = IGNORES_THREADS,
};
