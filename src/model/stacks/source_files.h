/*
 * Finds the text of a source file that a report names. A report may come from anyone, so a name in
 * it is no reason to show a file. The text must be in the report, or have the digest that the
 * report holds, or, if it holds none, lie within a folder that the user gave.
 */
#pragma once

#include "report/read/reader.h"

/* Fails unless each is a folder. Call it before any thread looks for a file. NULL for none. */
gboolean source_files_search_in(const char *const *folders, GError **error);

typedef struct {
    char *text; /* NULL if it cannot be shown */
    char *note; /* why not, or why the lines may not fit it; NULL if all is well */
} SourceFile;

SourceFile source_file_find(Report *report, const char *path);
void source_file_clear(SourceFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SourceFile, source_file_clear)
