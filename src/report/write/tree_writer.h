/*
 * A table's b-tree, built from the bottom up out of records in rising rowid order. Each page is
 * written once, and full. https://www.sqlite.org/fileformat2.html#b_tree_pages
 */
#pragma once

#include "report/write/page_writer.h"

enum {
    MAX_SQL_VARINT_BYTES = 9,
    /* The largest record whose size is a varint of one byte. */
    MAX_SHORT_RECORD_BYTES = 127,
    /* How much may be written at tree_writer_begin_short, with even the smallest pages. */
    SHORT_RECORD_ROOM = 480,
};

typedef struct {
    PageWriter *pages;
    guint32 page_size;
    gint64 last_rowid;
    GPtrArray *levels; /* from the leaves up, a Array of the pages that have no parent yet */

    /* The leaf being filled. Its cells lie in rowid order, which readers' prefetchers like. */
    guint8 *cells, *end;
    guint16 *offsets;
    size_t cell_count;
} TreeWriter;

void tree_writer_init(TreeWriter *tree, PageWriter *pages, guint32 page_size);
void tree_writer_deinit(TreeWriter *tree);
void tree_writer_add(TreeWriter *tree, gint64 rowid, const guint8 *record, size_t size);
/* Returns the root page. */
guint32 tree_writer_finish(TreeWriter *tree);

/* SQLite's varint has its high bits first, and eight of them in a ninth byte. */
static inline size_t sql_varint_size(guint64 value)
{
    return value >> 56 ? MAX_SQL_VARINT_BYTES : (70 - __builtin_clzll(value | 1)) / 7;
}

static inline guint8 *put_sql_varint(guint8 *out, guint64 value)
{
    guint8 *end = out + sql_varint_size(value), *at = end;
    int last_bits = value >> 56 ? 8 : 7;
    *--at = value & ((1 << last_bits) - 1);
    for (value >>= last_bits; at > out; value >>= 7)
        *--at = (guint8)(value | 0x80);
    return end;
}

/* Writes the leaf, and begins the next with the cell that ends at `cell_end`. Returns its end. */
guint8 *tree_writer_next_leaf(TreeWriter *tree, const guint8 *cell_end);

static inline void tree_writer_keep_cell(TreeWriter *tree, gint64 rowid, guint8 *cell_end)
{
    size_t index_bytes = LEAF_HEADER_BYTES + sizeof(guint16) * (tree->cell_count + 1);
    if (G_UNLIKELY(index_bytes + (size_t)(cell_end - tree->cells) > tree->page_size))
        cell_end = tree_writer_next_leaf(tree, cell_end);
    tree->offsets[tree->cell_count++] = tree->end - tree->cells;
    tree->end = cell_end;
    tree->last_rowid = rowid;
}

/* A short record is encoded in place, between these two. Without the second, nothing is added. */
static inline guint8 *tree_writer_begin_short(const TreeWriter *tree, gint64 rowid)
{
    guint8 *out = tree->end + 1;
    if (G_UNLIKELY((guint64)rowid >> 28))
        return put_sql_varint(out, rowid);
    /* The same without a loop, for up to four bytes. */
    guint32 n = rowid, size = 1 + (n >> 7 != 0) + (n >> 14 != 0) + (n >> 21 != 0);
    guint32 groups = (n & 0x7f) | (n << 1 & 0x7f00) | (n << 2 & 0x7f0000) | (n << 3 & 0x7f000000);
    put_be32(out, (groups | 0x80808000) << (32 - 8 * size));
    return out + size;
}

static inline void tree_writer_end_short(TreeWriter *tree, gint64 rowid, guint8 *record,
                                         size_t size)
{
    *tree->end = size;
    tree_writer_keep_cell(tree, rowid, record + size);
}
