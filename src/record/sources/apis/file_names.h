/* The files and sockets of one process, as rows of OSRT_FILE_ACCESS_DESCRIPTORS. */
#pragma once

#include "base/containers/arrays.h"
#include "record/sources/apis/api.h"

/* All zeros is none. A thread's records may use a name before another's have given its text. */
typedef struct {
    Groups files;     /* by name */
    Array *ready;     /* the numbers of those that are used and have no row yet */
    guint64 meetings; /* how many new names there have been */
    guint kept_count; /* when old ones were last forgotten */
} FileNames;

/* Its fileAccessId. `last_id` counts those of the whole run. */
gint64 file_names_use(FileNames *names, guint64 name, gint64 time, guint32 segment,
                      gint64 *last_id);
void file_names_close(FileNames *names, guint64 name, gint64 time);
/* Takes `text`. */
void file_names_set_text(FileNames *names, guint64 name, char *text);

/* Writes the rows that are due at `time`. */
void file_names_write(FileNames *names, const ApiContext *context, gint64 time);
/* Writes all the rest, and frees everything. */
void file_names_finish(FileNames *names, const ApiContext *context);

/* As in "tcp:127.0.0.1:80", from the bytes of an IO_RECORD_SOCKET. */
char *socket_text(Cursor bytes);
