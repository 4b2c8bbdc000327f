/* Finds the very files that an imported profile's processes mapped. Any other file lends no names.
 */
#pragma once

#include "import/import.h"
#include "symbols/module.h"

/* A file as the profile tells it. What that lacks is NULL or 0. */
typedef struct {
    const char *path;
    const char *build_id;
    guint64 device, inode, generation;
    gboolean id_is_late;      /* it was read from the path when the recording ended */
    gboolean is_of_this_host; /* it was recorded under this host's name and kernel release */
} RecordedFile;

typedef struct Binaries Binaries;

/* Fails if a file of --symbols cannot be read. */
Binaries *binaries_new(Import *import, const Source *source, GError **error);
void binaries_free(Binaries *binaries);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Binaries, binaries_free)

/* It lasts as long as `binaries`. NULL for anonymous memory. */
Module *binaries_get(Binaries *binaries, const RecordedFile *file);
/* In perf's pipe, a file's build id follows its mapping. */
void binaries_learn_build_id(Binaries *binaries, const char *path, const char *id);
/* A new reference to a vmlinux with that id, or NULL. */
Module *binaries_find_kernel(Binaries *binaries, const char *build_id);
/* Says which files with samples were not found, and how to supply them. */
void binaries_note_missing(const Binaries *binaries);

/* Older versions of perf pad an id with zeros, and all cut it at 20 bytes. */
gboolean build_id_matches(const char *recorded, const char *actual);
