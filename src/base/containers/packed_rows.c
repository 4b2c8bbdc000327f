#include "base/containers/packed_rows.h"

enum {
    /* Reading and writing go a little past the last run. */
    SPARE_WORDS = 2,
};

void packed_rows_clear(PackedRows *rows)
{
    if (rows->run_capacity) {
        bulk_free(rows->runs);
        bulk_free(rows->words);
    }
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
        rows->word_capacity = bulk_grown_count(rows->word_count + SPARE_WORDS, sizeof(guint64));
        rows->words = bulk_renew(guint64, rows->words, rows->word_capacity);
    }
    guint64 *words = rows->words + run.first_word;
    guint64 word = 0;
    for (guint i = 0, used = 0; width && i < count; i++) {
        guint64 distance = (guint64)values[i] - (guint64)least;
        word |= distance << used;
        used += width;
        if (used >= PACKED_WORD_BITS) {
            *words++ = word;
            used -= PACKED_WORD_BITS;
            word = distance >> 1 >> (width - used - 1);
        }
    }
    *words = word;
    memset(rows->words + rows->word_count, 0, SPARE_WORDS * sizeof *words);
    return run;
}

void packed_rows_pack_block(PackedRows *rows)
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

static void pack_rest(PackedRows *rows)
{
    if (rows->count % PACKED_BLOCK_ROWS)
        packed_rows_pack_block(rows);
    g_clear_pointer(&rows->pending, g_free);
}

void packed_rows_finish(PackedRows *rows)
{
    pack_rest(rows);
    if (rows->count)
        rows->words = bulk_resize(rows->words, packed_rows_words_size(rows));
}

void packed_rows_finish_in(PackedRows *rows, BlockPool *pool)
{
    pack_rest(rows);
    rows->runs = block_pool_take(pool, rows->runs, packed_rows_runs_size(rows));
    rows->words = block_pool_take(pool, rows->words, packed_rows_words_size(rows));
    rows->run_capacity = rows->word_capacity = 0;
}

size_t packed_rows_runs_size(const PackedRows *rows)
{
    size_t blocks = ((size_t)rows->count + PACKED_BLOCK_ROWS - 1) / PACKED_BLOCK_ROWS;
    return blocks * rows->column_count * sizeof(PackedRun);
}

size_t packed_rows_words_size(const PackedRows *rows)
{
    return rows->count ? (rows->word_count + SPARE_WORDS) * sizeof(guint64) : 0;
}
