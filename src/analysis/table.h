/*
 * What every analysis yields: named columns and rows of cells.
 *
 *     Table *table = table_new((TableColumn[]){{"Start", COLUMN_TIME, HOLDS_TIMESTAMP}, {"Name"},
 * {0}}); TABLE_ADD(table, value_int(start), value_text(name));
 */
#pragma once

#include <stdint.h>

#include "base/containers/texts.h"
#include "base/value.h"

typedef enum {
    COLUMN_TEXT,
    COLUMN_COUNT,   /* a quantity; a real gets one decimal */
    COLUMN_ID,      /* a whole number without thousands separators */
    COLUMN_ADDRESS, /* shown in hexadecimal */
    COLUMN_TIME,    /* nanoseconds; the header gains the unit that they are shown in */
    COLUMN_PERCENT, /* the header gains " (%)" */
    COLUMN_BYTES,   /* shown in millions; the header gains " (MB)" */
    COLUMN_RATE,    /* bytes a second, shown in millions; the header gains " (MB/s)" */
    COLUMN_ANY,     /* whatever a query gave, shown in full */
} ColumnKind;

/* What a column means to code that reads the table, which must never go by its title. */
typedef enum {
    HOLDS_OTHER,
    HOLDS_NAME,
    HOLDS_MODULE,
    HOLDS_UNIT,      /* of the row's amount or reading, where rows differ in it */
    HOLDS_RANK,      /* an MPI rank, which tells the rows of several files apart */
    HOLDS_PART,      /* has a value only in rows that are a part of another row */
    HOLDS_TIMESTAMP, /* a moment, where other columns of time are durations */
    HOLDS_AMOUNT,    /* what the report measures, and ranks its rows by */
    HOLDS_INCLUSIVE, /* the amount with that of all callees */
    HOLDS_READING,   /* of a counter; rows are not ranked by it */
    HOLDS_COUNT,     /* how many events or samples the row stands for */
    HOLDS_MEAN,      /* these five describe the single events of a row */
    HOLDS_MEDIAN,
    HOLDS_MIN,
    HOLDS_MAX,
    HOLDS_DEVIATION,
} ColumnRole;

/* How a total over several files combines a column. If none has TOTAL_SUM, it only lists the rows.
 */
typedef enum {
    TOTAL_KEY, /* rows that agree in all such columns become one */
    TOTAL_SUM,
    TOTAL_MEAN, /* weighted by the column that HOLDS_COUNT */
    TOTAL_MIN,
    TOTAL_MAX,
    TOTAL_SHARE, /* the next column, as a percentage of all rows' amount */
    TOTAL_EMPTY, /* it has no meaning beyond one file */
} ColumnTotal;

typedef struct {
    const char *name; /* without the unit */
    ColumnKind kind;
    ColumnRole role;
    ColumnTotal total;
    /* An overview on a narrow terminal leaves out the highest first, and never those with 0. */
    int detail;
} TableColumn;

/* Empty cells come first, then numbers, then text. */
int value_compare(Value a, Value b);

typedef struct Table Table;

/* Takes rows as they are made, so that a long table is never held whole. */
typedef struct {
    void (*take)(const Table *rows, void *data);
    void *data;
    /* If set, a maker that can go through its rows twice shows them all to this first. */
    void (*preview)(const Table *rows, void *data);
    /* If set, in place of those: the table keeps so many rows, and only counts the rest. */
    size_t row_limit;
} TableDrain;

/* Read the members directly; change them, but for `drain` and `expected_rows`, through the
 * functions. */
struct Table {
    TableColumn *columns;
    size_t column_count;
    size_t row_count;
    char *note; /* what a reader should know about these numbers, or NULL */
    /* If set, it is handed each full batch of rows, which then leave the table. */
    TableDrain drain;
    size_t expected_rows; /* about how many there will be, for a progress line; or 0 */

    Array *cells;
    size_t omitted_cells;
    TextStore texts;
    const char *recent_texts[1024];
};

/* `columns` ends with an empty entry, or is NULL. Names and cells' texts are copied. */
Table *table_new(const TableColumn *columns);
void table_free(Table *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Table, table_free)

/* Only before the first cell. */
void table_add_column(Table *table, TableColumn column);
void table_add_columns(Table *table, const TableColumn *columns);

/* Cells fill a row from left to right and then begin the next, so a row may come in pieces. */
void table_add_cells(Table *table, const Value *cells, size_t count);
#define TABLE_ADD(table, ...) \
    table_add_cells(table, (const Value[]){__VA_ARGS__}, \
                    G_N_ELEMENTS(((const Value[]){__VA_ARGS__})))

static inline const Value *table_row(const Table *table, size_t row)
{
    return &array_index(table->cells, Value, row * table->column_count);
}

/* The first cell with that role that is not empty, or else an empty one. */
Value table_value(const Table *table, size_t row, ColumnRole role);
/* For the result of SQL. Empty if `column` is NULL or the table has none of that name. */
Value table_cell(const Table *table, size_t row, const char *column);

/* Largest first. Rows that tie keep their order. */
void table_sort_descending(Table *table, size_t column);
/* Drops the rows beyond `row_count`. */
void table_truncate(Table *table, size_t row_count);
/* The rows beyond a limit, which it does not hold. */
void table_omit_rows(Table *table, size_t count);
size_t table_omitted_rows(const Table *table);
void table_set_note(Table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);
