#include "analysis/totals/recipes.h"

#include "analysis/stats/reports/nvtx_on_gpu.h"
#include "analysis/stats/reports/ranks.h"
#include "analysis/totals/packet.h"
#include "base/sorting.h"

enum {
    MAX_NAMES = 6,
};

/* Columns go by name. Lists end with NULL. */
typedef struct {
    const char *report;
    /* With these, rows that are equal in all other columns become one. */
    const char *sums[MAX_NAMES], *least[2], *greatest[2];
    /* Each percentage is then the next column's share of this one's total. */
    const char *whole;
    const char *means[MAX_NAMES], *weight;
    /* The columns that begin with `prefix` are those of this summary's total, for the same labels.
     */
    const SummarySpec *values;
    const char *prefix;
    const char *dropped[MAX_NAMES]; /* what has no meaning beyond one file */
    const char *smallest_first[2],
        *largest_first[3];         /* the order of rows, by one and then the other */
    gboolean rows_name_their_file; /* so they need no column for it */
    void (*finish)(Table *table);  /* it also sets the note */
} Recipe;

#define SAMPLES \
    .sums = {"Self Samples", "Total Samples"}, .whole = "Self Samples", \
    .largest_first = {"Self Samples", "Total Samples"}

static const Recipe recipes[] = {
    {"cpu_func_sum", SAMPLES},
    {"cpu_module_sum", SAMPLES},
    {"cpu_file_sum", SAMPLES},
    {"cpu_line_sum", SAMPLES},
    {"flat_sum", .sums = {"Samples", "Value"}, .dropped = {"Mean", "StdDev", "Min", "Max"},
     .largest_first = {"Value"}, .smallest_first = {"Event"}},
    {"hexagon_func_sum",
     .sums = {"Calls", "Self Cycles", "Total Cycles", "D-Cache Hits", "D-Cache Misses"},
     .largest_first = {"Self Cycles"}},
    {"thread_sum", .largest_first = {"Running"}},
    {"osrt_unfinished", .largest_first = {"Blocked For"}},
    {
        "rank_sum",
        .smallest_first = {"Rank"},
        .rows_name_their_file = TRUE,
        .finish = rank_sum_compare,
    },
    {"nvtx_gpu_proj_sum",
     .sums = {"Total Proj Time", "Total Range Time", "Range Instances", "Total GPU Ops"},
     .means = {"Avg GPU Ops", "Avg Range Lvl", "Avg Num Child"}, .weight = "Range Instances",
     .values = &projected_times, .prefix = "Proj ", .largest_first = {"Total Proj Time"}},
    {"nvtx_kern_sum", .largest_first = {"Total Time"}},
    {"gpu_ctxsw_sum", .largest_first = {"Total Time"}},
    {"um_total_sum",
     .sums = {"Total HtoD Migration Size", "Total DtoH Migration Size", "Total CPU Page Faults",
              "Total GPU Page Faults"},
     .least = {"Minimum Virtual Address"}, .greatest = {"Maximum Virtual Address"}},
    {"um_cpu_page_faults_sum", .sums = {"CPU Page Faults"}, .largest_first = {"CPU Page Faults"}},
    {"generic_sum", .sums = {"Count"}, .least = {"First"}, .greatest = {"Last"},
     .dropped = {"Type"}, .largest_first = {"Count"}},
};

typedef enum {
    FOLD_KEY,
    FOLD_SUM,
    FOLD_MEAN, /* a weighted sum, until the end */
    FOLD_LEAST,
    FOLD_GREATEST,
    FOLD_SHARE,
    FOLD_DROP,
} Fold;

struct Combiner {
    const Recipe *recipe;
    Table *table;
    size_t width; /* without the file's column */
    gboolean names_files;
    Fold *folds;            /* NULL if rows are only listed */
    GHashTable *row_by_key; /* plus one */
};

static Value *cells_of_row(Table *table, size_t row)
{
    return &g_array_index(table->cells, Value, row * table->column_count);
}

static Fold fold_of(const Recipe *recipe, const TableColumn *column)
{
    if (column->kind == COLUMN_PERCENT)
        return FOLD_SHARE;
    if (recipe->prefix && g_str_has_prefix(column->name, recipe->prefix))
        return FOLD_DROP;
    if (g_strv_contains(recipe->means, column->name))
        return FOLD_MEAN;
    return g_strv_contains(recipe->sums, column->name)       ? FOLD_SUM
           : g_strv_contains(recipe->least, column->name)    ? FOLD_LEAST
           : g_strv_contains(recipe->greatest, column->name) ? FOLD_GREATEST
           : g_strv_contains(recipe->dropped, column->name)  ? FOLD_DROP
                                                             : FOLD_KEY;
}

static const Recipe *recipe_of(const StatsReport *kind)
{
    static const Recipe plain_list;
    for (size_t i = 0; i < G_N_ELEMENTS(recipes); i++) {
        if (g_str_equal(recipes[i].report, kind->name))
            return &recipes[i];
    }
    return &plain_list;
}

const SummarySpec *recipe_summary(const StatsReport *kind)
{
    return kind->summary ?: recipe_of(kind)->values;
}

static guint32 number_labels(Summary *labels, const SummarySpec *spec, const Table *table,
                             size_t row)
{
    Value cells[MAX_LABELS];
    for (size_t i = 0; spec->labels[i].name; i++)
        cells[i] = table_cell(table, row, spec->labels[i].name);
    return summary_group(labels, cells);
}

void recipe_fill_statistics(const StatsReport *kind, Table *table, const Table *summary)
{
    const Recipe *recipe = recipe_of(kind);
    g_autoptr(Summary) labels = summary_new(recipe->values);
    for (size_t row = 0; row < summary->row_count; row++)
        number_labels(labels, recipe->values, summary, row);
    for (size_t row = 0; row < table->row_count; row++) {
        guint32 source = number_labels(labels, recipe->values, table, row);
        for (size_t i = 0; source < summary->row_count && i < table->column_count; i++) {
            const char *name = table->columns[i].name;
            if (g_str_has_prefix(name, recipe->prefix))
                cells_of_row(table, row)[i] =
                    table_cell(summary, source, name + strlen(recipe->prefix));
        }
    }
}

Combiner *combiner_new(const StatsReport *kind, const Table *columns, TableDrain drain,
                       size_t expected_rows)
{
    const Recipe *recipe = recipe_of(kind);
    Combiner *combiner = g_new(Combiner, 1);
    *combiner = (Combiner){recipe, table_new(NULL), columns->column_count,
                           !recipe->sums[0] && !recipe->rows_name_their_file};
    if (combiner->names_files)
        table_add_column(combiner->table, "File", COLUMN_TEXT);
    for (size_t i = 0; i < combiner->width; i++)
        table_add_columns(combiner->table, (TableColumn[]){columns->columns[i], {0}});
    if (!recipe->report && kind->role == STATS_TRACE) {
        combiner->table->drain = drain;
        combiner->table->expected_rows = expected_rows;
    }
    if (recipe->sums[0]) {
        combiner->row_by_key =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
        combiner->folds = g_new(Fold, combiner->width);
        for (size_t i = 0; i < combiner->width; i++)
            combiner->folds[i] = fold_of(recipe, &columns->columns[i]);
    }
    return combiner;
}

static Value fold_cells(Fold fold, Value so_far, Value next)
{
    if (fold == FOLD_KEY || next.type == VALUE_NULL || next.type == VALUE_TEXT)
        return so_far;
    if (so_far.type == VALUE_NULL)
        return next;
    if (fold != FOLD_SUM && fold != FOLD_MEAN)
        return (cell_compare(next, so_far) < 0) == (fold == FOLD_LEAST) ? next : so_far;
    return so_far.type == VALUE_INT && next.type == VALUE_INT
               ? value_int(saturating_add(so_far.integer, next.integer))
               : value_real(value_number(so_far) + value_number(next));
}

static void weigh_means(const Combiner *combiner, Value *cells, gboolean divides)
{
    double weight = 1;
    for (size_t i = 0; i < combiner->width; i++) {
        if (g_strcmp0(combiner->table->columns[i].name, combiner->recipe->weight) == 0)
            weight = value_number(cells[i]);
    }
    for (size_t i = 0; i < combiner->width; i++) {
        if (combiner->folds[i] == FOLD_MEAN)
            cells[i] = value_real(divides ? value_number(cells[i]) / weight
                                          : value_number(cells[i]) * weight);
    }
}

static void fold_row(Combiner *combiner, Value *cells)
{
    weigh_means(combiner, cells, FALSE);
    GString *words = g_string_new(NULL);
    for (size_t i = 0; i < combiner->width; i++)
        pack_cells(words, &cells[i], combiner->folds[i] == FOLD_KEY);
    g_autoptr(GBytes) key = g_string_free_to_bytes(words);
    size_t found = GPOINTER_TO_SIZE(g_hash_table_lookup(combiner->row_by_key, key));
    if (!found) {
        table_add_cells(combiner->table, cells, combiner->width);
        g_hash_table_insert(combiner->row_by_key, g_steal_pointer(&key),
                            GSIZE_TO_POINTER(combiner->table->row_count));
        return;
    }
    Value *row = cells_of_row(combiner->table, found - 1);
    for (size_t i = 0; i < combiner->width; i++)
        row[i] = fold_cells(combiner->folds[i], row[i], cells[i]);
}

void combiner_add(Combiner *combiner, const char *path, Value *cells)
{
    if (combiner->folds) {
        fold_row(combiner, cells);
        return;
    }
    if (combiner->names_files)
        TABLE_ADD(combiner->table, value_text(path));
    table_add_cells(combiner->table, cells, combiner->width);
}

static void finish_folding(const Combiner *combiner)
{
    Table *table = combiner->table;
    double whole = 0;
    for (size_t row = 0; row < table->row_count; row++)
        whole += value_number(table_cell(table, row, combiner->recipe->whole));
    for (size_t row = 0; row < table->row_count; row++) {
        Value *cells = cells_of_row(table, row);
        weigh_means(combiner, cells, TRUE);
        for (size_t i = 0; i < combiner->width; i++) {
            if (combiner->folds[i] == FOLD_DROP)
                cells[i] = (Value){0};
            else if (combiner->folds[i] == FOLD_SHARE && i + 1 < combiner->width)
                cells[i] = value_percent(value_number(cells[i + 1]), whole);
        }
    }
}

/* `sign` is 1 for smallest first. */
typedef struct {
    size_t column;
    int sign;
} SortKey;

static int compare_rows(const void *left, const void *right, void *data)
{
    for (const SortKey *key = data; key->sign; key++) {
        int order =
            cell_compare(((const Value *)left)[key->column], ((const Value *)right)[key->column]);
        if (order)
            return order * key->sign;
    }
    return 0;
}

static void add_sort_keys(GArray *keys, const Table *table, const char *const *names, int sign)
{
    for (; *names; names++) {
        for (size_t i = 0; i < table->column_count; i++) {
            if (table->columns[i].kind != COLUMN_PERCENT &&
                g_str_equal(table->columns[i].name, *names))
                g_array_append_vals(keys, &(SortKey){i, sign}, 1);
        }
    }
}

Table *combiner_finish(Combiner *combiner, const char *note)
{
    const Recipe *recipe = combiner->recipe;
    Table *table = combiner->table;
    if (combiner->folds)
        finish_folding(combiner);
    g_autoptr(GArray) keys = g_array_new(TRUE, TRUE, sizeof(SortKey));
    add_sort_keys(keys, table, recipe->smallest_first, 1);
    add_sort_keys(keys, table, recipe->largest_first, -1);
    if (keys->len)
        sort_elements(table->cells->data, table->row_count, table->column_count * sizeof(Value),
                      compare_rows, keys->data);
    if (recipe->finish)
        recipe->finish(table);
    else if (note)
        table_set_note(table, "%s", note);

    g_clear_pointer(&combiner->row_by_key, g_hash_table_unref);
    g_free(combiner->folds);
    g_free(combiner);
    return table;
}
