/*
 * Puts any number of records in nesting order, in bounded memory: by start, the longer first, then
 * as they were added. Other orders put their own keys in those two members. Records are sorted in
 * runs, on all cores. The runs that do not fit are kept in an unnamed temporary file.
 */
#pragma once

#include <glib.h>

enum {
    /* For a caller that builds its records on the stack. The sorter takes any size. */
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

/* It holds about `bytes` of records in memory. */
Sorter *sorter_new(size_t bytes);
/*
 * One of `count` that share their part of the memory limit. Like a bulk block, it goes past that if
 * no temporary file can be made.
 */
Sorter *sorter_new_within_limit(size_t count);
void sorter_free(Sorter *sorter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sorter, sorter_free)

/* `compare` orders the records whose starts and ends are equal. Call it before adding any. */
void sorter_break_ties(Sorter *sorter, GCompareFunc compare);

/* Copies the record. A failure is kept for sorter_check. */
void sorter_add(Sorter *sorter, const SorterKey *record);
/* Adds a record with this key, whose size it rounds up. The caller fills in the rest at once. */
void *sorter_make(Sorter *sorter, SorterKey key);
/* Moves in the records of another thread's sorter, as if they were added now, and frees that. */
void sorter_absorb(Sorter *sorter, Sorter *other);
guint64 sorter_count(const Sorter *sorter);

/* The next record, valid until the next call; NULL at the end or on failure. It ends the adding. */
const SorterKey *sorter_next(Sorter *sorter);
/* The same, but a failure ends the process with a message, as a full disk does in bulk.h. */
const void *sorter_next_or_exit(Sorter *sorter);
/* The next record is the first again. */
void sorter_rewind(Sorter *sorter);

gboolean sorter_check(const Sorter *sorter, GError **error);
