/*
 * An output that is whole or absent: it gets its name once it is written. Until then it has none,
 * so nothing is left however the process ends. A file system that cannot do that gets a file
 * NAME.weft-HOST.part-XXXXXX, which a signal's handler or else the next run removes.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

typedef struct OutputFile OutputFile;
struct OutputFile {
    char *path;
    char *temporary_path; /* opens the empty file; write there */
    gboolean may_overwrite;
    gboolean
        must_last; /* the commit then waits for the disk, since another copy is to be removed */

    int fd;
    mode_t usual_mode;
    char *part_path;  /* its name for now, if it has one */
    OutputFile *next; /* that has such a name */
};

/* Fails if `path` exists and `overwrite` is off, or if its folder cannot be written. */
OutputFile *output_file_new(const char *path, gboolean overwrite, GError **error);
/*
 * Sets its permissions, as base/permissions.h says, and names it. Without `overwrite`, it fails if
 * `path` has come to exist since.
 */
gboolean output_file_commit(OutputFile *file, GError **error);
/* Discards it unless it was committed. */
void output_file_free(OutputFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(OutputFile, output_file_free)

/* If the folder has been cleaned or removed, makes what is missing. TRUE if the content is lost. */
gboolean output_file_restore(OutputFile *file);
/* Removes the temporary files that killed processes left in its folder. */
void output_file_remove_leftovers(const OutputFile *file);
