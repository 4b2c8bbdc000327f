/*
 * Puts any number of records in nesting order, in bounded memory: by start, the longer first, then
 * as they were added. What does not fit is sorted in runs, kept in an unnamed temporary file, and
 * merged.
 */
#pragma once

#include <glib.h>

enum {
    SORTER_RECORD_BYTES_MAX = 1024,
};

/* The first member of a record. */
typedef struct {
    gint64 start;
    gint64 end;
    guint32 size; /* of the whole record; a multiple of 8 */
    guint32 tag;  /* the caller's own */
} SorterKey;

typedef struct Sorter Sorter;

Sorter *sorter_new(size_t run_bytes);
void sorter_free(Sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sorter, sorter_free)

/* Copies the record. A failure is kept for sorter_check. */
void sorter_add(Sorter *sorter, const SorterKey *record);
guint64 sorter_count(const Sorter *sorter);

/* The next record, valid until the next call; NULL at the end or on failure. It ends the adding. */
const SorterKey *sorter_next(Sorter *sorter);

gboolean sorter_check(const Sorter *sorter, GError **error);
