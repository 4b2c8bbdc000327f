/*
 * Something derived from a file, kept in the cache so that the next command maps it and need not
 * read the file again. One function describes it in both directions:
 *
 *     static void transfer(Archive *archive, void *data)
 *     {
 *         Index *index = data;
 *         archive_value(archive, &index->end);
 *         archive_array(archive, &index->events, sizeof(Event));
 *     }
 *
 * Nothing in it may be a pointer. Only the build of weft that wrote an archive reads it.
 */
#pragma once

#include "base/containers/lists.h"

typedef struct Archive Archive;
typedef void (*ArchiveTransfer)(Archive *archive, void *data);

/* NULL unless the cache has it. What is read from it is valid until it is closed. */
Archive *archive_open(const char *kind, const char *source);
/* Writes it and opens it. NULL if the cache cannot take it. `transfer` is called twice, and
 * the arrays that it gives must not change again. */
Archive *archive_create(const char *kind, const char *source, ArchiveTransfer transfer, void *data);
void archive_close(Archive *archive);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Archive, archive_close)

gboolean archive_is_reading(const Archive *archive);

/* These copy. */
void archive_bytes(Archive *archive, void *bytes, size_t size);
#define archive_value(archive, place) archive_bytes(archive, place, sizeof *(place))
/* Pointers in the elements are not valid once read, and the caller goes on to set them. */
void archive_copy(Archive *archive, Array **array, size_t element_size);
void archive_key_set(Archive *archive, KeySet *set);

/* When reading, these point into the archive, and what they point to cannot be changed. */
void archive_block(Archive *archive, const void **block, size_t size);
void archive_text(Archive *archive, const char **text);                   /* which may be NULL */
void archive_array(Archive *archive, Array **array, size_t element_size); /* likewise */
void archive_lists(Archive *archive, Lists *lists, size_t element_size);
