/*
 * Puts rows of any of the report's tables in the journal. Only the draining thread may use it.
 *
 *     ROWS_ADD(rows, CUBLAS_EVENTS, .start = row_time(start), .nameId = rows_string(rows, name));
 *
 * A column that is left out is NULL, or 0 if it may not be. A row whose key is taken is dropped.
 */
#pragma once

#include "record/journal/journal.h"
#include "record/journal/row_coder.h"
#include "report/schema.h"

static inline RowValue row_int(gint64 value)
{
    return (RowValue){ROW_INT, {value}};
}

static inline RowValue row_int_if(gboolean present, gint64 value)
{
    return present ? row_int(value) : (RowValue){0};
}

static inline RowValue row_real(double value)
{
    return (RowValue){ROW_REAL, .real = value};
}

/* On the recording's clock. The caller keeps to the window. */
static inline RowValue row_time(gint64 time)
{
    return (RowValue){ROW_TIME, {time}};
}

/* For a TEXT column; it is copied. A null pointer gives NULL. */
static inline RowValue row_text(const char *text)
{
    return text ? (RowValue){ROW_TEXT, .text = text} : (RowValue){0};
}

/* The id in WEFT_STACKS of the stack given to unwinding_add_row. */
static inline RowValue row_stack(void)
{
    return (RowValue){ROW_STACK};
}

#define ROWS_MEMBER(name, ...) RowValue name;
#define ROWS_TYPE(name, meaning) \
    typedef struct { \
        name##_COLUMNS(ROWS_MEMBER) \
    } RowOf_##name;
SCHEMA_TABLES(ROWS_TYPE)

typedef struct Rows {
    Journal *journal;
    GHashTable *strings;
    RowCoder *tables[TABLE_COUNT]; /* NULL until used */
    RowCoder *single;
} Rows;

Rows *rows_new(Journal *journal);
void rows_free(Rows *rows);

/* For a column that refers to StringIds. It costs a look-up, and holds for the whole recording. */
RowValue rows_string(Rows *rows, const char *text);

/* `row` points to the table's RowOf_ struct. */
void rows_add(Rows *rows, TableId table, const void *row);
#define ROW_OF(table, ...) \
    TABLE_##table, &(RowOf_##table) \
    { \
        __VA_ARGS__ \
    }
#define ROWS_ADD(rows, table, ...) \
    rows_add_inline(rows, ROW_OF(table, __VA_ARGS__), sizeof(RowOf_##table) / sizeof(RowValue))

RowCoder *rows_introduce_table(Rows *rows, TableId table);
void rows_write_record(Rows *rows, TableId table);

/* rows_add, several times faster. Columns past the table's last are ignored. */
G_ALWAYS_INLINE static inline void rows_add_inline(Rows *rows, TableId table, const void *row,
                                                   size_t column_count)
{
    RowCoder *coder = rows->tables[table] ?: rows_introduce_table(rows, table);
    row_coder_add(coder, row, column_count);
    if (coder->size >= ROWS_RECORD_BYTES)
        rows_write_record(rows, table);
}

/*
 * Adds the table's last row again, with another `start` and `end`, which must be its first columns.
 * That row must have had times there. FALSE if it has been forgotten.
 */
static inline gboolean rows_repeat(Rows *rows, TableId table, gint64 start, gint64 end)
{
    RowCoder *coder = rows->tables[table];
    if (!coder || !coder->size)
        return FALSE;
    row_coder_repeat(coder, start, end);
    if (coder->size >= ROWS_RECORD_BYTES)
        rows_write_record(rows, table);
    return TRUE;
}

#define ROW_COLUMN_BIT(table, column) (1ULL << offsetof(RowOf_##table, column) / sizeof(RowValue))

/* The same for any table, with the columns of `row` that `given` has a ROW_COLUMN_BIT for. */
G_ALWAYS_INLINE static inline gboolean rows_repeat_with(Rows *rows, guint64 given, TableId table,
                                                        const void *row)
{
    RowCoder *coder = rows->tables[table];
    if (!coder || !coder->size)
        return FALSE;
    row_coder_add_some(coder, row, 64 - __builtin_clzll(given), given);
    if (coder->size >= ROWS_RECORD_BYTES)
        rows_write_record(rows, table);
    return TRUE;
}

/* The tail of a Rows record for that row alone, which the caller writes. The next call ends it. */
const void *rows_code_alone(Rows *rows, TableId table, const void *row, size_t *size);

/* For a row with a row_stack() whose id is known already. */
void rows_add_with_stack(Rows *rows, TableId table, const void *row, guint32 stack);

/* Hands what has gathered to the journal. */
void rows_flush(Rows *rows);
