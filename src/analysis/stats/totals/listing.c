#include "analysis/stats/totals/listing.h"

#include "analysis/stats/totals/combiner.h"
#include "analysis/stats/totals/packet.h"
#include "base/spool.h"

/* What a table is besides its rows. */
typedef struct {
    Table *columns; /* all that any file has; they may depend on the data */
    char *note;     /* the first */
    guint64 rows;
} Outline;

struct Listing {
    const StatsReport *kind;
    Outline outline;
    Spool *blocks; /* a path and a table each */

    /* Of the file that was begun. */
    const char *path;
    guint64 first_block;
    Outline pending;
};

static void outline_clear(Outline *outline)
{
    table_free(outline->columns);
    g_free(outline->note);
    *outline = (Outline){0};
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Outline, outline_clear)

static int find_column(const Table *table, const TableColumn *column, size_t from)
{
    for (size_t step = 0; step < table->column_count; step++) {
        size_t i = (from + step) % table->column_count;
        if (table->columns[i].kind == column->kind &&
            g_str_equal(table->columns[i].name, column->name))
            return (int)i;
    }
    return -1;
}

static void outline_add(Outline *outline, const Table *table, const char *note, guint64 rows)
{
    outline->columns = outline->columns ?: table_new(NULL);
    for (size_t i = 0; table && i < table->column_count; i++) {
        if (find_column(outline->columns, &table->columns[i], i) < 0)
            table_add_column(outline->columns, table->columns[i]);
    }
    outline->note = outline->note ?: g_strdup(note);
    outline->rows += rows;
}

static void outline_join(Outline *outline, const Outline *more)
{
    outline_add(outline, more->columns, more->note, more->rows);
}

Listing *listing_new(const StatsReport *kind)
{
    Listing *listing = g_new(Listing, 1);
    *listing = (Listing){kind, .blocks = spool_new()};
    return listing;
}

void listing_free(Listing *listing)
{
    if (!listing)
        return;
    outline_clear(&listing->outline);
    spool_free(listing->blocks);
    g_free(listing);
}

void listing_add(Listing *listing, const Table *table)
{
    g_autofree char *note =
        table->note ? g_strdup_printf("In %s: %s", listing->path, table->note) : NULL;
    outline_add(&listing->pending, table, note, table->row_count);
    if (!table->row_count)
        return;
    g_autoptr(GString) block = g_string_new(NULL);
    pack_text(block, listing->path);
    pack_table(block, table);
    spool_append_block(listing->blocks, block->str, block->len);
}

static void take_rows(const Table *rows, void *listing)
{
    listing_add(listing, rows);
}

TableDrain listing_begin_file(Listing *listing, const char *path)
{
    listing->path = path;
    listing->first_block = spool_size(listing->blocks);
    return (TableDrain){take_rows, listing};
}

void listing_end_file(Listing *listing, gboolean keep)
{
    if (keep)
        outline_join(&listing->outline, &listing->pending);
    else
        spool_truncate(listing->blocks, listing->first_block);
    outline_clear(&listing->pending);
}

static void send_listings(Listing *const *listings, guint count, const Outline *outline,
                          const Workers *workers)
{
    g_autoptr(GString) packet = g_string_new(NULL);
    pack_text(packet, outline->note);
    pack_number(packet, outline->rows);
    pack_table(packet, outline->columns);
    workers->send(0, packet);
    /* Rows that came unasked would pile up in the leader's memory. */
    workers->receive(0, packet);
    for (guint i = 0; i < count; i++) {
        for (guint64 offset = 0; spool_next_block(listings[i]->blocks, &offset, packet);)
            workers->send(0, packet);
    }
    workers->send(0, g_string_truncate(packet, 0));
}

static void receive_outline(Outline *outline, guint worker, const Workers *workers)
{
    g_autoptr(GString) packet = g_string_new(NULL);
    workers->receive(worker, packet);
    Cursor cursor = packet_cursor(packet);
    const char *note = unpack_text(&cursor);
    guint64 rows = cursor_u64(&cursor);
    g_autoptr(Table) columns = unpack_table(&cursor);
    outline_add(outline, columns, note, rows);
}

static void combine_block(Combiner *combiner, const Table *columns, const GString *block)
{
    Cursor cursor = packet_cursor(block);
    const char *path = unpack_text(&cursor);
    g_autoptr(Table) table = unpack_table(&cursor);
    g_autofree int *sources = g_new(int, columns->column_count);
    for (size_t i = 0; i < columns->column_count; i++)
        sources[i] = find_column(table, &columns->columns[i], i);
    g_autofree Value *cells = g_new(Value, columns->column_count);
    for (size_t row = 0; row < table->row_count; row++) {
        for (size_t i = 0; i < columns->column_count; i++)
            cells[i] = sources[i] < 0 ? (Value){0} : table_row(table, row)[sources[i]];
        combiner_add(combiner, path, cells);
    }
}

Table *listings_table(Listing *const *listings, guint count, const Workers *workers,
                      TableDrain drain)
{
    g_auto(Outline) outline = {table_new(NULL)};
    for (guint i = 0; i < count; i++)
        outline_join(&outline, &listings[i]->outline);
    if (workers->own_index != 0) {
        send_listings(listings, count, &outline, workers);
        return NULL;
    }
    for (guint worker = 1; worker < workers->count; worker++)
        receive_outline(&outline, worker, workers);

    Combiner *combiner = combiner_new(listings[0]->kind, outline.columns, drain, outline.rows);
    g_autoptr(GString) block = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        for (guint64 offset = 0; spool_next_block(listings[i]->blocks, &offset, block);)
            combine_block(combiner, outline.columns, block);
    }
    for (guint worker = 1; worker < workers->count; worker++) {
        workers->send(worker, g_string_truncate(block, 0));
        for (workers->receive(worker, block); block->len; workers->receive(worker, block))
            combine_block(combiner, outline.columns, block);
    }
    return combiner_finish(combiner, outline.note);
}
