/*
 * Encodes a table's rows as SQLite records, straight into its pages. The file then holds what an
 * INSERT of each row would have left. The rare row that needs SQLite's judgement is put aside, and
 * inserted at the end: one whose key is out of order, or with a value that its column would convert
 * or refuse. https://www.sqlite.org/fileformat2.html#record_format
 */
#pragma once

#include <sqlite3.h>

#include "base/value.h"
#include "report/write/page_writer.h"

enum {
    TABLE_MAX_COLUMNS = 256,
};

typedef enum {
    TAKEN_KEY_FAILS,
    TAKEN_KEY_IS_LEFT_OUT,
} TakenKeyRule;

typedef struct TableWriter TableWriter;

TableWriter *table_writer_new(PageWriter *pages, guint32 page_size, const char *name,
                              TakenKeyRule rule);
void table_writer_free(TableWriter *table);
const char *table_writer_name(const TableWriter *table);

/*
 * `type` is as the table's definition will have it. Only the first column may be a PRIMARY KEY,
 * and one that is added after some rows must allow NULL. With `holds_blobs`, texts stand for blobs.
 */
void table_writer_add_column(TableWriter *table, const char *type, gboolean holds_blobs);
/* Sets the CREATE TABLE statement, at any time before the end. */
void table_writer_define(TableWriter *table, const char *sql);

/* Columns from `count` on are NULL. Texts are copied. */
void table_writer_add(TableWriter *table, const Value *row, size_t count);

/* All of a row but its first two columns, encoded once for the many spans that share it. */
typedef struct {
    guint8 header[16];
    guint8 values[95];
    guint8 value_bytes;
} SpanShape;

/* FALSE if such rows must go through table_writer_add. */
gboolean table_writer_shape_span(TableWriter *table, const Value *row, size_t count,
                                 SpanShape *ret);
void table_writer_add_span(TableWriter *table, const SpanShape *shape, gint64 start, gint64 end);

/* Writes the last pages and lists the table in `schema`, unless it has no rows. */
void table_writer_finish(TableWriter *table, TableWriter *schema);
/* The same for sqlite_master itself. Returns its root page. */
guint32 table_writer_finish_schema(TableWriter *schema);
/* Once the file is a database. Returns SQLite's status. */
int table_writer_insert_rest(TableWriter *table, sqlite3 *db);
