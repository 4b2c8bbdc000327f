#include "base/containers/packed_rows.h"

enum {
    /* Reading and writing go a little past the last run. */
    SPARE_WORDS = 2,
};

void packed_rows_clear(PackedRows *rows)
{
    bulk_free(rows->runs);
    bulk_free(rows->words);
    g_free(rows->pending);
    *rows = (PackedRows){rows->column_count};
}

static PackedRun pack_run(PackedRows *rows, const gint64 *values, guint count)
{
    gint64 least = values[0], most = values[0];
    for (guint i = 1; i < count; i++) {
        least = MIN(least, values[i]);
        most = MAX(most, values[i]);
    }
    guint width = least == most ? 0 : g_bit_storage((guint64)most - (guint64)least);
    /* A value is read by one load from the byte in which it begins. */
    width = width > PACKED_WORD_BITS - 7 ? PACKED_WORD_BITS : width;
    PackedRun run = {least, rows->word_count, width};

    gsize length = (count * width + PACKED_WORD_BITS - 1) / PACKED_WORD_BITS;
    rows->word_count += length;
    if (rows->word_count + SPARE_WORDS > rows->word_capacity) {
        rows->word_capacity = 2 * rows->word_count + SPARE_WORDS;
        rows->words = bulk_renew(guint64, rows->words, rows->word_capacity);
    }
    guint64 *words = rows->words + run.first_word;
    memset(words, 0, (length + SPARE_WORDS) * sizeof *words);
    for (guint i = 0; i < count; i++) {
        guint64 distance = (guint64)values[i] - (guint64)least;
        guint word = i * width / PACKED_WORD_BITS, shift = i * width % PACKED_WORD_BITS;
        words[word] |= distance << shift;
        words[word + 1] = distance >> 1 >> (PACKED_WORD_BITS - 1 - shift);
    }
    return run;
}

static void pack_last_block(PackedRows *rows)
{
    gsize block = (rows->count - 1) / PACKED_BLOCK_ROWS, first = block * rows->column_count;
    if (first == rows->run_capacity) {
        rows->run_capacity = 2 * first + rows->column_count;
        rows->runs = bulk_renew(PackedRun, rows->runs, rows->run_capacity);
    }
    for (gsize column = 0; column < rows->column_count; column++)
        rows->runs[first + column] = pack_run(rows, rows->pending + column * PACKED_BLOCK_ROWS,
                                              rows->count - block * PACKED_BLOCK_ROWS);
}

void packed_rows_add(PackedRows *rows, const gint64 *values)
{
    if (G_UNLIKELY(!rows->pending))
        rows->pending = g_new(gint64, (gsize)rows->column_count * PACKED_BLOCK_ROWS);
    gint64 *row = rows->pending + rows->count % PACKED_BLOCK_ROWS;
    for (gsize column = 0; column < rows->column_count; column++)
        row[column * PACKED_BLOCK_ROWS] = values[column];
    if (++rows->count % PACKED_BLOCK_ROWS == 0)
        pack_last_block(rows);
}

void packed_rows_finish(PackedRows *rows)
{
    if (rows->count % PACKED_BLOCK_ROWS)
        pack_last_block(rows);
    g_clear_pointer(&rows->pending, g_free);
    if (rows->count)
        rows->words = bulk_renew(guint64, rows->words, rows->word_count + SPARE_WORDS);
}
