/*
 * Decodes a rowid table straight from its b-tree pages, which is several times faster than
 * stepping a statement. https://www.sqlite.org/fileformat2.html#b_tree_pages
 *
 * Nothing in the file is trusted: any input gives rows or a named fault, in time linear in its
 * size.
 */
#pragma once

#include "base/containers/array.h"
#include "report/read/value.h"

enum {
    MIN_USABLE_SIZE = 480,
    /* In place of a column's position. */
    FIELD_MISSING = -1,
    FIELD_ROWID = -2,
};

typedef struct {
    int fd;
    guint32 page_size;
    guint32 usable_size; /* at least MIN_USABLE_SIZE */
    guint32 page_count;
} PageFile;

typedef struct {
    int position; /* in the record */
    gboolean stores_real;
} PageField;

typedef struct {
    const char *what; /* NULL while all is well */
    guint32 page;
} PageFault;

/* The numbers of the table's leaf pages (guint32), in rowid order. Empty on a fault. */
Array *pages_list_leaves(const PageFile *file, guint32 root, PageFault *fault);

/* Reads only the way to the first leaf. FALSE on a fault too. */
gboolean pages_begin_with_a_row(const PageFile *file, guint32 root);

typedef struct PageReader PageReader;

/* Borrows `file` and `leaves`. */
PageReader *page_reader_new(const PageFile *file, const guint32 *leaves, size_t leaf_count,
                            const PageField *fields, size_t field_count);
void page_reader_free(PageReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PageReader, page_reader_free)
/* Goes on with these leaves, which are no more than it was made for. */
void page_reader_seek(PageReader *reader, const guint32 *leaves, size_t leaf_count);

/*
 * Decodes the next leaf. Returns its rows, one after another and valid until the next call, or
 * NULL at the end or on a fault.
 */
const ScanValue *page_reader_next(PageReader *reader, size_t *row_count, PageFault *fault);
