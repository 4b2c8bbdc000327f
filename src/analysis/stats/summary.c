#include "analysis/stats/summary.h"

size_t summary_label_count(const SummarySpec *spec)
{
    size_t count = 0;
    while (spec->labels[count].name)
        count++;
    return count;
}

Summary *summary_new(const SummarySpec *spec)
{
    Summary *summary = g_new(Summary, 1);
    summary->spec = spec;
    group_store_init(&summary->groups, summary_label_count(spec));
    return summary;
}

void summary_free(Summary *summary)
{
    if (summary)
        group_store_clear(&summary->groups);
    g_free(summary);
}

static Series *series_for(Summary *summary, const Value *labels, size_t values_to_add)
{
    GroupStore *groups = &summary->groups;
    group_store_make_room(groups, values_to_add, 0);
    guint32 number = group_store_find(groups, labels);
    return &array_index(groups->series, Series, number);
}

Series *summary_series(Summary *summary, const Value *labels)
{
    return series_for(summary, labels, 1);
}

void summary_add_series(Summary *summary, const Value *labels, Series *series)
{
    series_absorb(series_for(summary, labels, series->count), series);
}

Summary *summary_collect(const SummarySpec *spec, const StatsQuery *query)
{
    Summary *summary = summary_new(spec);
    for (const SummarySource *source = spec->sources; source->table; source++)
        (spec->collect ?: summary_scan)(summary, query, source);
    return summary;
}

void table_add_statistics_columns(Table *table, const char *prefix, ColumnKind kind)
{
    static const TableColumn columns[] = {
        {"Avg", .role = HOLDS_MEAN, .detail = 1},
        {"Med", .role = HOLDS_MEDIAN, .detail = 3},
        {"Min", .role = HOLDS_MIN, .detail = 4},
        {"Max", .role = HOLDS_MAX, .detail = 2},
        {"StdDev", .role = HOLDS_DEVIATION, .detail = 5},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        g_autofree char *name = g_strconcat(prefix, columns[i].name, NULL);
        table_add_column(
            table, (TableColumn){name, kind, columns[i].role, TOTAL_EMPTY, columns[i].detail});
    }
}

void table_add_statistics(Table *table, const Statistics *statistics)
{
    if (statistics->count)
        TABLE_ADD(table, value_real(statistics->mean), value_real(statistics->median),
                  value_int(statistics->min), value_int(statistics->max),
                  value_real(statistics->deviation));
    else
        TABLE_ADD(table, {0}, {0}, {0}, {0}, {0});
}

static Table *tabulate(const SummarySpec *spec, GroupRanking *ranking, TableDrain drain)
{
    ColumnKind kind = spec->in_single_bytes ? COLUMN_COUNT
                      : spec->bytes_name    ? COLUMN_BYTES
                                            : COLUMN_TIME;
    Table *table = table_new(NULL);
    if (kind == COLUMN_TIME)
        table_add_column(table, (TableColumn){"Time", COLUMN_PERCENT});
    table_add_column(table, (TableColumn){spec->bytes_name ?: "Total Time", kind, HOLDS_AMOUNT});
    table_add_column(table, (TableColumn){spec->count_name, COLUMN_COUNT, HOLDS_COUNT});
    table_add_statistics_columns(table, "", kind);
    table_add_columns(table, spec->labels);
    table->columns[table->column_count - 1].role = HOLDS_NAME;

    table->drain = drain;
    table->expected_rows = ranking->group_count;

    size_t label_count = summary_label_count(spec), rows = 0;
    for (const GroupRecord *group; (group = group_ranking_next(ranking)); rows++) {
        Statistics statistics = group_record_statistics(group);
        if (kind == COLUMN_TIME)
            TABLE_ADD(table, value_percent((double)statistics.total, (double)ranking->total));
        TABLE_ADD(table, value_int(statistics.total), value_int(statistics.count));
        table_add_statistics(table, &statistics);
        Value labels[MAX_LABELS];
        labels_unpack(group->labels, label_count, labels);
        table_add_cells(table, labels, label_count);
    }
    table_omit_rows(table, ranking->group_count - rows);
    return table;
}

Table *summary_table_of(const SummarySpec *spec, GroupRanking *ranking, TableDrain drain)
{
    if (drain.preview) {
        g_autoptr(Table) rest = tabulate(spec, ranking, (TableDrain){drain.preview, drain.data});
        drain.preview(rest, drain.data);
        sorter_rewind(ranking->records);
    }
    return tabulate(spec, ranking, drain);
}

Table *summary_table_through(Summary *summary, TableDrain drain)
{
    g_auto(GroupRanking) ranking = {drain.row_limit};
    group_store_rank(&summary->groups, &ranking);
    return summary_table_of(summary->spec, &ranking, drain);
}

Table *summary_table(Summary *summary)
{
    return summary_table_through(summary, (TableDrain){0});
}

Array *summary_row_values(Summary *summary, size_t row)
{
    g_auto(GroupRanking) ranking = {row + 1, .keeps_values = TRUE};
    group_store_rank(&summary->groups, &ranking);
    const GroupRecord *group = group_ranking_next(&ranking);
    for (; group && row; row--)
        group = group_ranking_next(&ranking);
    g_auto(Series) series = {0};
    if (group)
        group_record_take_values(group, &series);
    return series_values(&series);
}

static void scratch_free(void *text)
{
    g_string_free(text, TRUE);
}

GString *label_scratch(void)
{
    static GPrivate scratch = G_PRIVATE_INIT(scratch_free);
    if (!g_private_get(&scratch))
        g_private_set(&scratch, g_string_new(NULL));
    return g_string_truncate(g_private_get(&scratch), 0);
}

gboolean set_labels(const SummarySource *source, Value *labels, const char *name)
{
    if (source->tag)
        *labels++ = value_text(source->tag);
    *labels = value_text(name);
    return TRUE;
}

gboolean label_by_name(const SummarySource *source, const StatsQuery *query, const ScanValue *keys,
                       Value *labels)
{
    return !scan_is_null(&keys[0]) &&
           set_labels(source, labels, report_name(query->report, keys[0].integer));
}
