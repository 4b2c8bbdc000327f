/*
 * Rows waiting to be inserted. SQLite reads them through a virtual table, so that one
 * INSERT ... SELECT takes a whole batch: several times faster than binding each value.
 */
#pragma once

#include <sqlite3.h>

#include "report/write/writer.h"

enum {
    BATCH_ROWS = 256, /* small enough to stay in the processor's cache */
    BATCH_MAX_COLUMNS = 256,
    BATCH_TEXT_BYTES = 1 << 16,
};

typedef struct {
    size_t column_count;
    size_t row_count;
    Value *values; /* text values hold an offset into `text` */
    GString *text;
} Batch;

void batch_init(Batch *batch, size_t column_count);
void batch_deinit(Batch *batch);
/* Columns from `count` on are NULL. */
void batch_add(Batch *batch, const Value *row, size_t count);
/* For a batch that another thread filled. */
void batch_prefetch(const Batch *batch);
void batch_clear(Batch *batch);

static inline gboolean batch_is_full(const Batch *batch)
{
    return batch->row_count == BATCH_ROWS || batch->text->len >= BATCH_TEXT_BYTES;
}

/* Where a statement gets a column from. A parameter costs SQLite less than the virtual table. */
enum {
    COLUMN_IS_NULL = 'n',
    COLUMN_IS_CONSTANT = 'c',
    COLUMN_VARIES = 'v',
    COLUMN_IS_BLOB = 'b', /* it varies, and its texts stand for blobs */
};
typedef struct {
    char columns[BATCH_MAX_COLUMNS];
    size_t width; /* up to the last that is not NULL; then, for the caller to set, the table's */
} BatchPattern;

BatchPattern batch_pattern(const Batch *batch);

/* The statements that insert batches through one connection. */
typedef struct {
    sqlite3 *db;
    const Batch *current;
    GHashTable *statements; /* by table and pattern */
} BatchInserter;

/* These return SQLite's status. The inserter must not move. */
int batch_inserter_init(BatchInserter *inserter, sqlite3 *db);
void batch_inserter_deinit(BatchInserter *inserter);
/* `on_conflict` is "FAIL" or "IGNORE", and the same for all batches of a table. */
int batch_insert(BatchInserter *inserter, const char *table, const char *on_conflict,
                 const Batch *batch, BatchPattern *pattern);

/* For tables whose shape is not the schema's. Rows with a key that is taken are left out. */
void report_writer_insert(ReportWriter *writer, const char *table, const Batch *batch,
                          BatchPattern *pattern);
void report_writer_fail(ReportWriter *writer, const char *cause);
