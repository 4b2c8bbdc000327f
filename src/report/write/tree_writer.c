#include "report/write/tree_writer.h"

#include "base/containers/array.h"

enum {
    PAGE_NUMBER_BYTES = 4,
    /* Each with its place in the page's index. */
    LEAST_LEAF_CELL_BYTES = 6,
    LEAST_INTERIOR_CELL_BYTES = 7,
    /* A page with fewer would have no cell, which SQLite takes for damage. */
    LEAST_CHILDREN = 2,
};

typedef struct {
    guint32 page;
    gint64 last_rowid;
} Child;

void tree_writer_init(TreeWriter *tree, PageWriter *pages, guint32 page_size)
{
    /* A cell is encoded after the last one before it is known to fit. */
    guint8 *cells = g_malloc(2 * (size_t)page_size);
    *tree = (TreeWriter){
        .pages = pages,
        .page_size = page_size,
        .levels = g_ptr_array_new_with_free_func((GDestroyNotify)array_unref),
        .cells = cells,
        .end = cells,
        .offsets = g_new(guint16, page_size / LEAST_LEAF_CELL_BYTES),
    };
}

void tree_writer_deinit(TreeWriter *tree)
{
    g_clear_pointer(&tree->levels, g_ptr_array_unref);
    g_clear_pointer(&tree->cells, g_free);
    g_clear_pointer(&tree->offsets, g_free);
}

static void put_page_header(guint8 *page, guint8 type, size_t cell_count, size_t content_start)
{
    page[0] = type;
    put_be16(page + 1, 0); /* no free blocks */
    put_be16(page + 3, cell_count);
    put_be16(page + 5, content_start);
    page[7] = 0; /* no fragments */
}

static Array *level_at(TreeWriter *tree, guint height)
{
    if (height == tree->levels->len)
        g_ptr_array_add(tree->levels, array_new(sizeof(Child)));
    return tree->levels->pdata[height];
}

static size_t interior_cell_size(const Child *child)
{
    return PAGE_NUMBER_BYTES + sql_varint_size(child->last_rowid);
}

/* Takes as many pages from the start of the level as fit, and returns their new parent. */
static Child write_parent(TreeWriter *tree, Array *level)
{
    const Child *children = &array_index(level, Child, 0);
    /* The last child is in the header, and needs no cell. */
    guint cell_count = 0;
    for (size_t used = INTERIOR_HEADER_BYTES; cell_count + 1 < level->len; cell_count++) {
        used += sizeof(guint16) + interior_cell_size(&children[cell_count]);
        if (used > tree->page_size)
            break;
    }
    cell_count -= level->len - (cell_count + 1) == LEAST_CHILDREN - 1;

    Child parent = {page_writer_next_number(tree->pages), children[cell_count].last_rowid};
    guint8 *page = memset(page_writer_add(tree->pages), 0, tree->page_size);
    size_t start = tree->page_size;
    for (guint i = 0; i < cell_count; i++) {
        start -= interior_cell_size(&children[i]);
        put_sql_varint(put_be32(page + start, children[i].page), children[i].last_rowid);
        put_be16(page + INTERIOR_HEADER_BYTES + sizeof(guint16) * i, start);
    }
    put_page_header(page, INTERIOR_PAGE, cell_count, start);
    put_be32(page + LEAF_HEADER_BYTES, children[cell_count].page);
    array_remove(level, 0, cell_count + 1);
    return parent;
}

/* A parent is written only once enough is left over for another. */
static void add_child(TreeWriter *tree, guint height, Child child)
{
    for (;; height++) {
        Array *level = array_add(level_at(tree, height), child);
        if (level->len <= tree->page_size / LEAST_INTERIOR_CELL_BYTES + LEAST_CHILDREN)
            return;
        child = write_parent(tree, level);
    }
}

static void write_leaf(TreeWriter *tree)
{
    Child leaf = {page_writer_next_number(tree->pages), tree->last_rowid};
    guint8 *page = page_writer_add(tree->pages), *index = page + LEAF_HEADER_BYTES;
    size_t count = tree->cell_count, size = tree->end - tree->cells, start = tree->page_size - size;
    const guint16 *offsets = tree->offsets;
    put_page_header(page, LEAF_PAGE, count, start);
    for (size_t i = 0; i < count; i++)
        index = put_be16(index, start + offsets[i]);
    memset(index, 0, page + start - index);
    memcpy(page + start, tree->cells, size);
    add_child(tree, 0, leaf);
}

guint8 *tree_writer_next_leaf(TreeWriter *tree, const guint8 *cell_end)
{
    write_leaf(tree);
    size_t size = cell_end - tree->end;
    memmove(tree->cells, tree->end, size);
    tree->end = tree->cells;
    tree->cell_count = 0;
    return tree->cells + size;
}

/* How much of a record stays in its cell, by the file format's formula. */
static size_t local_size(const TreeWriter *tree, size_t size)
{
    size_t most = tree->page_size - 35, least = (tree->page_size - 12) * 32 / 255 - 23;
    if (size <= most)
        return size;
    size_t local = least + (size - least) % (tree->page_size - PAGE_NUMBER_BYTES);
    return local <= most ? local : least;
}

static void write_overflow(TreeWriter *tree, const guint8 *bytes, size_t size)
{
    for (size_t room = tree->page_size - PAGE_NUMBER_BYTES; size;) {
        size_t taken = MIN(size, room);
        guint8 *page = page_writer_add(tree->pages);
        page = put_be32(page, size > taken ? page_writer_next_number(tree->pages) : 0);
        memset(mempcpy(page, bytes, taken), 0, room - taken);
        bytes += taken;
        size -= taken;
    }
}

void tree_writer_add(TreeWriter *tree, gint64 rowid, const guint8 *record, size_t size)
{
    size_t local = local_size(tree, size);
    guint8 *out = mempcpy(put_sql_varint(put_sql_varint(tree->end, size), rowid), record, local);
    if (local < size) {
        out = put_be32(out, page_writer_next_number(tree->pages));
        write_overflow(tree, record + local, size - local);
    }
    tree_writer_keep_cell(tree, rowid, out);
}

guint32 tree_writer_finish(TreeWriter *tree)
{
    write_leaf(tree);
    for (guint height = 0;; height++) {
        Array *level = level_at(tree, height);
        if (level->len == 1 && height + 1 == tree->levels->len)
            return array_index(level, Child, 0).page;
        while (level->len)
            add_child(tree, height + 1, write_parent(tree, level));
    }
}
