#include "analysis/stats/totals/combiner.h"

#include "analysis/stats/summary.h"
#include "base/containers/sorting.h"

struct Combiner {
    const StatsReport *kind;
    Table *table;
    size_t width; /* without the file's column */
    gboolean names_files;
    gboolean adds_up; /* or else rows are only listed */
    LabelSet keys;    /* numbered like the rows */
};

static Value *cells_of_row(Table *table, size_t row)
{
    return &array_index(table->cells, Value, row * table->column_count);
}

/* -1 if it has none. */
static int column_with(const Table *table, ColumnRole role)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].role == role)
            return (int)i;
    }
    return -1;
}

const SummarySpec *combined_summary(const StatsReport *kind)
{
    return kind->summary ?: kind->total_statistics;
}

/* A row's labels are its columns of text, in the report as in the summary. */
static guint32 number_labels(LabelSet *labels, const Table *table, size_t row)
{
    Value cells[MAX_LABELS] = {0};
    for (size_t i = 0, count = 0; i < table->column_count && count < MAX_LABELS; i++) {
        if (table->columns[i].kind == COLUMN_TEXT)
            cells[count++] = table_row(table, row)[i];
    }
    return label_set_add(labels, cells);
}

void combined_fill_statistics(const StatsReport *kind, Table *table, const Table *summary)
{
    g_auto(LabelSet) labels = {summary_label_count(kind->total_statistics)};
    for (size_t row = 0; row < summary->row_count; row++)
        number_labels(&labels, summary, row);
    for (size_t row = 0; row < table->row_count; row++) {
        guint32 source = number_labels(&labels, table, row);
        for (size_t i = 0; source < summary->row_count && i < table->column_count; i++) {
            if (table->columns[i].total == TOTAL_EMPTY)
                cells_of_row(table, row)[i] = table_value(summary, source, table->columns[i].role);
        }
    }
}

Combiner *combiner_new(const StatsReport *kind, const Table *columns, TableDrain drain,
                       size_t expected_rows)
{
    gboolean adds_up = FALSE;
    for (size_t i = 0; i < columns->column_count; i++)
        adds_up |= columns->columns[i].total == TOTAL_SUM;
    Combiner *combiner = g_new(Combiner, 1);
    *combiner = (Combiner){kind, table_new(NULL), columns->column_count,
                           !adds_up && column_with(columns, HOLDS_RANK) < 0, adds_up};
    if (combiner->names_files)
        table_add_column(combiner->table, (TableColumn){"File"});
    for (size_t i = 0; i < combiner->width; i++) {
        table_add_column(combiner->table, columns->columns[i]);
        combiner->keys.width += columns->columns[i].total == TOTAL_KEY;
    }
    if (!adds_up && kind->role == STATS_TRACE && column_with(columns, HOLDS_AMOUNT) < 0) {
        combiner->table->drain = drain;
        combiner->table->expected_rows = expected_rows;
    }
    return combiner;
}

static Value fold_cells(ColumnTotal total, Value so_far, Value next)
{
    if (total == TOTAL_KEY || next.type == VALUE_NULL || next.type == VALUE_TEXT)
        return so_far;
    if (so_far.type == VALUE_NULL)
        return next;
    if (total != TOTAL_SUM && total != TOTAL_MEAN)
        return (value_compare(next, so_far) < 0) == (total == TOTAL_MIN) ? next : so_far;
    return so_far.type == VALUE_INT && next.type == VALUE_INT
               ? value_int(saturating_add(so_far.integer, next.integer))
               : value_real(value_number(so_far) + value_number(next));
}

/* A mean is kept as a weighted sum until all rows are in. */
static void weigh_means(const Combiner *combiner, Value *cells, gboolean divides)
{
    int count = column_with(combiner->table, HOLDS_COUNT);
    double weight = count < 0 ? 1 : value_number(cells[count]);
    for (size_t i = 0; i < combiner->width; i++) {
        if (combiner->table->columns[i].total == TOTAL_MEAN)
            cells[i] = value_real(divides ? value_number(cells[i]) / weight
                                          : value_number(cells[i]) * weight);
    }
}

static void fold_row(Combiner *combiner, Value *cells)
{
    weigh_means(combiner, cells, FALSE);
    Value *key = g_newa(Value, combiner->width);
    for (size_t i = 0, count = 0; i < combiner->width; i++) {
        if (combiner->table->columns[i].total == TOTAL_KEY)
            key[count++] = cells[i];
    }
    guint32 number = label_set_add(&combiner->keys, key);
    if (number == combiner->table->row_count) {
        table_add_cells(combiner->table, cells, combiner->width);
        return;
    }
    Value *row = cells_of_row(combiner->table, number);
    for (size_t i = 0; i < combiner->width; i++)
        row[i] = fold_cells(combiner->table->columns[i].total, row[i], cells[i]);
}

void combiner_add(Combiner *combiner, const char *path, Value *cells)
{
    if (combiner->adds_up) {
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
        whole += value_number(table_value(table, row, HOLDS_AMOUNT));
    for (size_t row = 0; row < table->row_count; row++) {
        Value *cells = cells_of_row(table, row);
        weigh_means(combiner, cells, TRUE);
        for (size_t i = 0; i < combiner->width; i++) {
            if (combiner->table->columns[i].total == TOTAL_EMPTY)
                cells[i] = (Value){0};
            else if (combiner->table->columns[i].total == TOTAL_SHARE && i + 1 < combiner->width)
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
            value_compare(((const Value *)left)[key->column], ((const Value *)right)[key->column]);
        if (order)
            return order * key->sign;
    }
    return 0;
}

/* By rank, or by amount within each unit. A table with neither stays in the order of its files. */
static void sort_rows(Table *table)
{
    static const struct {
        ColumnRole role;
        int sign;
    } order[] = {{HOLDS_RANK, 1}, {HOLDS_UNIT, 1}, {HOLDS_AMOUNT, -1}, {HOLDS_INCLUSIVE, -1}};
    SortKey keys[G_N_ELEMENTS(order) + 1] = {0};
    for (size_t i = 0, count = 0; i < G_N_ELEMENTS(order); i++) {
        int column = column_with(table, order[i].role);
        if (column >= 0)
            keys[count++] = (SortKey){column, order[i].sign};
    }
    if (column_with(table, HOLDS_RANK) >= 0 || column_with(table, HOLDS_AMOUNT) >= 0)
        sort_elements(table->cells->data, table->row_count, table->column_count * sizeof(Value),
                      compare_rows, keys);
}

Table *combiner_finish(Combiner *combiner, const char *note)
{
    Table *table = combiner->table;
    if (combiner->adds_up)
        finish_folding(combiner);
    sort_rows(table);
    if (combiner->kind->finish_total)
        combiner->kind->finish_total(table);
    else if (note)
        table_set_note(table, "%s", note);

    label_set_clear(&combiner->keys);
    g_free(combiner);
    return table;
}
