/*
 * A new SQLite file, as pages that are written once and in order.
 * https://www.sqlite.org/fileformat2.html
 */
#pragma once

#include <glib.h>
#include <string.h>

typedef struct {
    guint32 page_size; /* a power of two, from 512 to 32768 */
    guint32 lock_byte; /* the page at this offset is SQLite's own, and must stay unused */
} PageLayout;

#define REPORT_PAGE_LAYOUT ((PageLayout){8192, 1 << 30})

enum {
    INTERIOR_PAGE = 5,
    INTERIOR_HEADER_BYTES = 12,
    LEAF_PAGE = 13,
    LEAF_HEADER_BYTES = 8,
};

typedef struct PageWriter PageWriter;

/* NULL with errno set. */
PageWriter *page_writer_new(const char *path, PageLayout layout);
void page_writer_free(PageWriter *pages);

/* From now on, the disk is told to take each page as soon as it is written. */
void page_writer_write_behind(PageWriter *pages);

guint32 page_writer_next_number(const PageWriter *pages);
/* The page with that number. The caller must fill all of it before asking for another. */
guint8 *page_writer_add(PageWriter *pages);

/* The errno of the first write that failed, or 0. Pages after it are thrown away. */
int page_writer_failure(const PageWriter *pages);
/* Writes the first page, which makes the file a database, and closes it. Returns the failure. */
int page_writer_finish(PageWriter *pages, guint32 schema_root);

static inline guint8 *put_be16(guint8 *out, guint16 value)
{
    return mempcpy(out, &(guint16){GUINT16_TO_BE(value)}, sizeof value);
}

static inline guint8 *put_be32(guint8 *out, guint32 value)
{
    return mempcpy(out, &(guint32){GUINT32_TO_BE(value)}, sizeof value);
}
