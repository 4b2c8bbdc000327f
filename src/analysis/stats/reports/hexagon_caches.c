/* The cache accesses of a Hexagon log, by function, PC, data symbol and way. */
#include "analysis/stats/common.h"
#include "analysis/stats/reports/hexagon_events.h"

enum {
    MAX_CACHE_LABELS = 3,
};

typedef struct {
    gboolean is_l2;
    gint64 counts[ACCESS_KIND_COUNT][2]; /* hits, then misses */
    gint64 accesses, misses;
    Value labels[MAX_CACHE_LABELS];
} CacheRow;

typedef struct {
    CountBy by;
    TableColumn labels[MAX_CACHE_LABELS + 1];
    /* Texts must be interned. */
    void (*label)(Report *report, const EventCount *count, Value *labels);
} Grouping;

static int compare_rows(const void *left, const void *right)
{
    const CacheRow *a = left, *b = right;
    int order = COMPARE(a->is_l2, b->is_l2) ?: COMPARE(b->misses, a->misses);
    order = order ?: COMPARE(b->accesses, a->accesses);
    for (int i = 0; i < MAX_CACHE_LABELS; i++)
        order = order ?: value_compare(a->labels[i], b->labels[i]);
    return order;
}

static Table *build_cache_table(const StatsQuery *query, const Grouping *grouping)
{
    static const TableColumn columns[] = {
        {"Cache"},
        {"Read Hits", COLUMN_COUNT, .detail = 1},
        {"Read Misses", COLUMN_COUNT},
        {"Write Hits", COLUMN_COUNT, .detail = 2},
        {"Write Misses", COLUMN_COUNT},
        {"Fetch Hits", COLUMN_COUNT, .detail = 4},
        {"Fetch Misses", COLUMN_COUNT, .detail = 3},
        {"Miss Rate", COLUMN_PERCENT},
        {0},
    };
    g_auto(Groups) rows = groups_init(sizeof(CacheRow), NULL);
    g_autoptr(Array) counts = hexagon_count_events(query->report, query->window, grouping->by);
    foreach(const EventCount, count, counts)
    {
        CacheAccess access = cache_access_of(count->tag);
        Value labels[MAX_CACHE_LABELS] = {0};
        grouping->label(query->report, count, labels);
        CacheRow *row = groups_get(
            &rows, KEY_OF(access.is_l2, labels[0].integer, labels[1].integer, labels[2].integer));
        row->is_l2 = access.is_l2;
        memcpy(row->labels, labels, sizeof labels);
        row->counts[access.kind][access.is_miss] += count->count;
        row->accesses += count->count;
        row->misses += access.is_miss ? count->count : 0;
    }
    sort_array(rows.records, compare_rows);

    Table *table = table_new(columns);
    table_add_columns(table, grouping->labels);
    foreach(const CacheRow, row, rows.records)
    {
        TABLE_ADD(table, value_text(row->is_l2 ? "L2" : "D-cache"));
        for (AccessKind kind = 0; kind < ACCESS_KIND_COUNT; kind++) {
            gboolean applies = row->is_l2 || kind != ACCESS_FETCH;
            TABLE_ADD(table, value_int_if(applies, row->counts[kind][0]),
                      value_int_if(applies, row->counts[kind][1]));
        }
        TABLE_ADD(table, value_percent(row->misses, row->accesses));
        table_add_cells(table, row->labels, table->column_count - (G_N_ELEMENTS(columns) - 1));
    }
    return table;
}

static void label_function(Report *report, const EventCount *count, Value *labels)
{
    labels[0] =
        value_text(hexagon_function(report, hexagon_site(report, count->value).function)->name);
}

static void label_pc(Report *report, const EventCount *count, Value *labels)
{
    HexagonSite site = hexagon_site(report, count->value);
    labels[0] = value_int(site.address);
    labels[1] = value_text(site.line);
    labels[2] = value_text(hexagon_function(report, site.function)->name);
}

static void *load_variables(Report *report)
{
    Groups *variables = g_new(Groups, 1);
    *variables = groups_init(sizeof(Value[MAX_CACHE_LABELS]), NULL);
    g_autoptr(Scan) scan = scan_new(report, "WEFT_HEXAGON_DATA", "id, address, bytes, nameId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        Value *labels = groups_get(variables, &row[0].integer, 1);
        labels[0] = value_int(row[1].integer);
        labels[1] = value_int(row[2].integer);
        labels[2] = value_text(report_name(report, row[3].integer));
    }
    return variables;
}

static void variables_free(void *variables)
{
    groups_clear(variables);
    g_free(variables);
}

static void label_variable(Report *report, const EventCount *count, Value *labels)
{
    static const ReportCache cache = {load_variables, variables_free};
    const Groups *variables = report_cached(report, &cache);
    guint32 number =
        count->has_value ? key_set_find(&variables->keys, &count->value, 1) : KEY_ABSENT;
    if (number == KEY_ABSENT)
        labels[2] = value_text(report_intern(report, "[no symbol]"));
    else
        memcpy(labels, &array_index(variables->records, Value, number * MAX_CACHE_LABELS),
               sizeof(Value[MAX_CACHE_LABELS]));
}

static void label_way(Report *report G_GNUC_UNUSED, const EventCount *count, Value *labels)
{
    labels[0] = value_int(count->value);
}

static Table *build_by_function(const StatsQuery *query)
{
    return build_cache_table(query, &(Grouping){COUNT_BY_SITE, {{"Name"}}, label_function});
}

static Table *build_by_pc(const StatsQuery *query)
{
    static const Grouping by_pc = {
        COUNT_BY_SITE, {{"PC", COLUMN_ADDRESS}, {"Line"}, {"Name"}}, label_pc};
    return build_cache_table(query, &by_pc);
}

static Table *build_by_variable(const StatsQuery *query)
{
    static const Grouping by_variable = {
        COUNT_BY_VARIABLE,
        {{"Address", COLUMN_ADDRESS}, {"Bytes", COLUMN_COUNT}, {"Name"}},
        label_variable};
    return build_cache_table(query, &by_variable);
}

static Table *build_by_way(const StatsQuery *query)
{
    return build_cache_table(query, &(Grouping){COUNT_BY_WAY, {{"Way", COLUMN_ID}}, label_way});
}

#define NEEDS_ACCESSES .needs = {"WEFT_HEXAGON_DCACHE_RATES|WEFT_HEXAGON_L2_RATES"}

const StatsReport hexagon_cache_sum_report = {
    .name = "hexagon_cache_sum",
    .title = "Hexagon Caches by Function",
    .description = "D-cache and L2 hits and misses of each function in a Hexagon log",
    NEEDS_ACCESSES,
    .build = build_by_function,
    .ignores = IGNORES_PROCESSES,
};

const StatsReport hexagon_cache_pc_sum_report = {
    .name = "hexagon_cache_pc_sum",
    .title = "Hexagon Caches by PC",
    .description = "Hits and misses of each packet, with its source line",
    .role = STATS_SUMMARY,
    NEEDS_ACCESSES,
    .build = build_by_pc,
    .ignores = IGNORES_PROCESSES,
};

const StatsReport hexagon_cache_data_sum_report = {
    .name = "hexagon_cache_data_sum",
    .title = "Hexagon Caches by Data Symbol",
    .description = "Hits and misses in each variable",
    .role = STATS_SUMMARY,
    NEEDS_ACCESSES,
    .build = build_by_variable,
    .ignores = IGNORES_PROCESSES,
};

const StatsReport hexagon_cache_way_sum_report = {
    .name = "hexagon_cache_way_sum",
    .title = "Hexagon Caches by Way",
    .description = "Hits and misses in each way",
    .role = STATS_SUMMARY,
    NEEDS_ACCESSES,
    .build = build_by_way,
    .ignores = IGNORES_PROCESSES,
};
