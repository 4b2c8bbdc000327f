#include "analysis/table.h"

#include <string.h>

#include "base/containers/key_set.h"
#include "base/containers/sorting.h"

enum {
    ROWS_PER_DRAIN = 8192,
};

int value_compare(Value a, Value b)
{
    static const int rank[] = {
        [VALUE_NULL] = 0, [VALUE_INT] = 1, [VALUE_REAL] = 1, [VALUE_TEXT] = 2};
    if (rank[a.type] != rank[b.type])
        return COMPARE(rank[a.type], rank[b.type]);
    if (a.type == VALUE_TEXT)
        return strcmp(a.text, b.text);
    if (a.type == VALUE_INT && b.type == VALUE_INT)
        return COMPARE(a.integer, b.integer);
    return COMPARE(value_number(a), value_number(b));
}

Table *table_new(const TableColumn *columns)
{
    Table *table = g_new0(Table, 1);
    table->cells = array_new(sizeof(Value));
    table_add_columns(table, columns);
    return table;
}

void table_free(Table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->column_count; i++)
        g_free((char *)table->columns[i].name);
    g_free(table->columns);
    g_free(table->note);
    array_unref(table->cells);
    text_store_clear(&table->texts);
    g_free(table);
}

void table_add_column(Table *table, TableColumn column)
{
    g_assert(table->cells->len == 0);
    column.name = g_strdup(column.name);
    table->columns = g_renew(TableColumn, table->columns, table->column_count + 1);
    table->columns[table->column_count++] = column;
}

void table_add_columns(Table *table, const TableColumn *columns)
{
    for (; columns && columns->name; columns++)
        table_add_column(table, *columns);
}

/* A repeated text mostly has the same address, which finds its copy without hashing the text. */
static const char *copy_text(Table *table, const char *text, size_t length)
{
    const char **recent =
        &table->recent_texts[key_hash(KEY_OF((gintptr)text)) % G_N_ELEMENTS(table->recent_texts)];
    if (!*recent || strcmp(*recent, text) != 0)
        *recent = text_store_add(&table->texts, text, length);
    return *recent;
}

void table_add_cells(Table *table, const Value *cells, size_t count)
{
    if (table->drain.row_limit && table->row_count >= table->drain.row_limit) {
        table->omitted_cells += count;
        return;
    }
    guint first = table->cells->len;
    array_append(table->cells, cells, count);
    for (guint i = first; i < table->cells->len; i++) {
        Value *cell = &array_index(table->cells, Value, i);
        if (cell->type == VALUE_TEXT)
            cell->text = copy_text(table, cell->text, cell->length);
    }
    table->row_count = table->cells->len / table->column_count;

    if (table->drain.take && table->row_count >= ROWS_PER_DRAIN &&
        table->cells->len % table->column_count == 0) {
        table->drain.take(table, table->drain.data);
        table_truncate(table, 0);
        text_store_reset(&table->texts);
        memset(table->recent_texts, 0, sizeof table->recent_texts);
    }
}

Value table_value(const Table *table, size_t row, ColumnRole role)
{
    const Value *cells = table_row(table, row);
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].role == role && cells[i].type != VALUE_NULL)
            return cells[i];
    }
    return (Value){0};
}

Value table_cell(const Table *table, size_t row, const char *column)
{
    for (size_t i = 0; column && i < table->column_count; i++) {
        if (strcmp(table->columns[i].name, column) == 0)
            return table_row(table, row)[i];
    }
    return (Value){0};
}

static int compare_descending(const void *a, const void *b, void *data)
{
    size_t column = GPOINTER_TO_SIZE(data);
    return value_compare(((const Value *)b)[column], ((const Value *)a)[column]);
}

void table_sort_descending(Table *table, size_t column)
{
    sort_elements(table->cells->data, table->row_count, table->column_count * sizeof(Value),
                  compare_descending, GSIZE_TO_POINTER(column));
}

void table_truncate(Table *table, size_t row_count)
{
    table->row_count = MIN(table->row_count, row_count);
    array_set_size(table->cells, table->row_count * table->column_count);
}

void table_omit_rows(Table *table, size_t count)
{
    table->omitted_cells += count * table->column_count;
}

size_t table_omitted_rows(const Table *table)
{
    return table->omitted_cells ? table->omitted_cells / table->column_count : 0;
}

void table_set_note(Table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_free(table->note);
    table->note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
}
