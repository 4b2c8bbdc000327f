/* Reading a journal, which may be growing, cut at any byte, or damaged. */
#pragma once

#include "record/journal/format.h"

#define JOURNAL_MEMBER(name, ...) Journal##name name;
typedef struct {
    guint64 kind;
    union {
        gint64 fields[JOURNAL_MAX_FIELDS]; /* those that the file lacks are 0 */
        JOURNAL_RECORDS(JOURNAL_MEMBER)
    };
    Cursor tail;
} JournalRecord;

/* FALSE at the end of `records`. */
gboolean journal_record_take(Cursor *records, JournalRecord *record);

typedef struct {
    int fd;
    guint64 offset; /* of the next chunk */
    GByteArray *chunk;
    Cursor records;
} JournalReader;

void journal_reader_init(JournalReader *reader, int fd);
void journal_reader_deinit(JournalReader *reader);

/* Fails for another kind of file or a later version. A journal cut inside its header passes. */
gboolean journal_check_header(int fd, const char *path, GError **error);

/* FALSE if no whole, undamaged chunk follows within the first `size` bytes of the file. */
gboolean journal_reader_next(JournalReader *reader, guint64 size, JournalRecord *record);
/* After that: whether the file simply ends, between chunks or inside one. */
gboolean journal_reader_is_at_cut(const JournalReader *reader, guint64 size);
