/* Writing the journal. Any thread may add records; one thread flushes. */
#pragma once

#include "record/journal/format.h"

typedef struct Journal Journal;

/* `fd` is an empty file, and stays the caller's. */
Journal *journal_new(int fd);
void journal_free(Journal *journal);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Journal, journal_free)

void journal_add(Journal *journal, JournalKind kind, const void *fields, size_t fields_size,
                 const void *tail, size_t tail_size);

#define JOURNAL_ADD_BYTES(journal, kind, tail, tail_size, ...) \
    journal_add(journal, JOURNAL_##kind, &(Journal##kind){__VA_ARGS__}, sizeof(Journal##kind), \
                tail, tail_size)
#define JOURNAL_ADD_TEXT(journal, kind, text, ...) \
    JOURNAL_ADD_BYTES(journal, kind, text, strlen(text), __VA_ARGS__)
#define JOURNAL_ADD(journal, kind, ...) JOURNAL_ADD_BYTES(journal, kind, NULL, 0, __VA_ARGS__)

/* For the kinds whose tail is two strings. */
void journal_add_pair(Journal *journal, JournalKind kind, const void *fields, size_t fields_size,
                      const char *first, const char *second);
void journal_setting(Journal *journal, const char *name, const char *value);
void journal_loss(Journal *journal, LossKind kind, guint64 count);

/*
 * What a failed write leaves is kept and tried again, so a disk that is full for a moment loses
 * nothing. Past a limit, later records are dropped and counted.
 */
void journal_flush(Journal *journal);
void journal_flush_if_large(Journal *journal);

/* How much of the file is whole chunks. Any thread may ask. */
guint64 journal_written(Journal *journal);
/* After the last flush: the records that the file lacks, with a count of those dropped. */
Cursor journal_unwritten(Journal *journal);
/* For a journal with no file, which is never flushed: the records since the last call. */
Cursor journal_take(Journal *journal);
/* Adds `records` to the file `fd`, whose first `size` bytes are whole chunks. FALSE sets errno. */
gboolean journal_append_to(int fd, guint64 size, Cursor records);
/* The errno of the last flush, or 0. */
int journal_failure(const Journal *journal);

/*
 * Gives up the file, and returns the records that it lacks. Later ones wait in memory for
 * journal_move. `is_whole` is cleared if any were ever dropped.
 */
GBytes *journal_leave_file(Journal *journal, gboolean *is_whole);
/*
 * Goes on in the file `fd`, whose first `size` bytes stand for the first `replaced` of the old one.
 * FALSE sets errno, and changes nothing.
 */
gboolean journal_move(Journal *journal, int fd, guint64 size, guint64 replaced);
