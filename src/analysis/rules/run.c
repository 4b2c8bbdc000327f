#include "analysis/rules/run.h"

#include <string.h>

enum {
    MAX_RULE_COLUMNS = 12,
    SPARE_ENTRIES = 256,
};

typedef struct {
    gint64 rank;
    Finding finding;
    Value cells[MAX_RULE_COLUMNS];
} Entry;

/* Keeps the costliest findings without holding them all. */
typedef struct Ranking {
    Array *entries;
    size_t limit;
    gint64 least_kept; /* a cheaper finding has no chance */
    gboolean is_by_duration;
    size_t count;
    gint64 cost;
} Ranking;

static int compare_entries(const void *left, const void *right)
{
    const Entry *a = left, *b = right;
    return COMPARE(b->rank, a->rank) ?: COMPARE(a->finding.start, b->finding.start);
}

static void keep_costliest(Ranking *ranking)
{
    sort_array(ranking->entries, compare_entries);
    if (ranking->entries->len <= ranking->limit)
        return;
    ranking->least_kept = array_index(ranking->entries, Entry, ranking->limit).rank;
    array_set_size(ranking->entries, ranking->limit);
}

void rule_found(RuleRun *run, Finding finding, const Value *cells, size_t count)
{
    g_assert(count <= MAX_RULE_COLUMNS);
    Ranking *ranking = run->ranking;
    ranking->count++;
    ranking->cost = saturating_add(ranking->cost, finding.cost);
    gint64 rank = ranking->is_by_duration ? finding.duration : finding.cost;
    if (rank < ranking->least_kept)
        return;

    Entry entry = {rank, finding};
    memcpy(entry.cells, cells, count * sizeof *cells);
    array_add(ranking->entries, entry);
    if (ranking->entries->len >= 2 * ranking->limit + SPARE_ENTRIES)
        keep_costliest(ranking);
}

Findings *rule_run(const RuleRequest *request, Report *report, TimeWindow window, GError **error)
{
    const Rule *rule = request->rule;
    g_autoptr(Array) entries = array_new(sizeof(Entry));
    gboolean is_as_nsys = request->is_for_scripts && rule->adds_to_nsys;
    Ranking ranking = {entries, request->limit, G_MININT64, is_as_nsys};
    gboolean had_data = rule->find(&(RuleRun){report, window, request->options, &ranking});
    if (!report_check(report, error))
        return NULL;
    keep_costliest(&ranking);

    Table *table = table_new(NULL);
    if (rule->numbers_rows)
        table_add_column(table, (TableColumn){"Row#", COLUMN_ID});
    size_t first_own_column = table->column_count;
    for (const TableColumn *column = rule->columns; column[is_as_nsys].name; column++)
        table_add_column(table, *column);

    Findings *findings = g_new(Findings, 1);
    *findings = (Findings){
        table, bulk_new(Finding, entries->len), ranking.count, ranking.cost, had_data, rule};
    for (guint i = 0; i < entries->len; i++) {
        const Entry *entry = &array_index(entries, Entry, i);
        findings->findings[i] = entry->finding;
        if (rule->numbers_rows)
            TABLE_ADD(table, value_int(i + 1));
        table_add_cells(table, entry->cells, table->column_count - first_own_column);
    }
    return findings;
}

void findings_free(Findings *findings)
{
    if (!findings)
        return;
    table_free(findings->table);
    bulk_free(findings->findings);
    g_free(findings);
}
