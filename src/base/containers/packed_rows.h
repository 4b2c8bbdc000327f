/*
 * Rows of whole numbers in few bits each, for tables of millions that are written once. In each
 * block of rows, a column is kept as its distances from its least value, so times and ids that
 * change slowly take a byte or three. Any value is read in constant time.
 */
#pragma once

#include <string.h>

#include "base/containers/block_pool.h"

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

enum {
    PACKED_BLOCK_ROWS = 128,
    PACKED_WORD_BITS = 64,
};

/* One column of one block. */
typedef struct {
    gint64 least;
    guint64 first_word : 56;
    guint64 width : 8; /* in bits */
} PackedRun;

/* Set `column_count`, and the rest to zeros. */
typedef struct {
    guint32 column_count;
    guint32 count;
    PackedRun *runs;
    guint64 *words;
    gsize word_count;
    gsize run_capacity, word_capacity; /* 0 if the memory is not its own */
    gint64 *pending;                   /* the last block, column by column, until it is full */
} PackedRows;

void packed_rows_clear(PackedRows *rows);
void packed_rows_pack_block(PackedRows *rows);

/* `values` has one for each column. */
static inline void packed_rows_add(PackedRows *rows, const gint64 *values)
{
    gsize column_count = rows->column_count;
    if (G_UNLIKELY(!rows->pending))
        rows->pending = g_new(gint64, column_count * PACKED_BLOCK_ROWS);
    gint64 *row = rows->pending + rows->count % PACKED_BLOCK_ROWS;
    for (gsize column = 0; column < column_count; column++)
        row[column * PACKED_BLOCK_ROWS] = values[column];
    if (++rows->count % PACKED_BLOCK_ROWS == 0)
        packed_rows_pack_block(rows);
}

/* Call it once, after the last row is added and before any is read. */
void packed_rows_finish(PackedRows *rows);
/* The same, but the pool then holds them, and they need no clearing. */
void packed_rows_finish_in(PackedRows *rows, BlockPool *pool);

/* The sizes in bytes of `runs` and `words`, once it is finished. */
size_t packed_rows_runs_size(const PackedRows *rows);
size_t packed_rows_words_size(const PackedRows *rows);

/* For a loop over rows of one block. */
typedef struct {
    const guint64 *words;
    guint64 least, mask;
    guint width;
} PackedColumn;

/* That column of the block which holds `row`. */
static inline PackedColumn packed_column(const PackedRows *rows, guint32 row, guint32 column)
{
    PackedRun run = rows->runs[(gsize)(row / PACKED_BLOCK_ROWS) * rows->column_count + column];
    guint width = run.width;
    guint64 mask = width ? G_MAXUINT64 >> (PACKED_WORD_BITS - width) : 0;
    return (PackedColumn){rows->words + run.first_word, run.least, mask, width};
}

static inline gint64 packed_column_get(PackedColumn column, guint32 row)
{
    guint bit = row % PACKED_BLOCK_ROWS * column.width;
    guint64 bits;
    memcpy(&bits, (const char *)column.words + bit / 8, sizeof bits);
    return (gint64)(column.least + (bits >> bit % 8 & column.mask));
}

static inline gint64 packed_rows_get(const PackedRows *rows, guint32 row, guint32 column)
{
    return packed_column_get(packed_column(rows, row, column), row);
}
