/* The two files of a run, its report and its journal: naming them and claiming them. */
#pragma once

#include "base/cursor.h"
#include "base/output_file.h"

typedef struct {
    OutputFile *report;
    char *journal_path;
    int journal_fd; /* locked, for as long as this is held */
} RunFiles;

/* For a new run. `name` is the value of -o, or NULL for the first free of report1, report2... */
RunFiles *run_files_create(const char *name, gboolean overwrite, GError **error);
/* The same for the report at `path`, in which % means nothing. */
RunFiles *run_files_create_at(const char *path, gboolean overwrite, GError **error);
/* For a run that was cut short. `name` is what -o was, or the journal's path. */
RunFiles *run_files_reopen(const char *name, gboolean overwrite, GError **error);

/* Where the report goes if `name` is the value of -o, or NULL. */
char *run_files_report_path(const char *name, GError **error);

/*
 * For a run whose report cannot be written. Makes its journal whole, which is the file's first
 * `size` bytes and then `unwritten`, if need be in another folder. Returns what to tell the user.
 */
char *run_files_keep_journal(RunFiles *files, guint64 size, Cursor unwritten);
/* An empty file that is to take the journal's place in one step, once it has been written. */
OutputFile *run_files_next_journal(const RunFiles *files, GError **error);
/* Takes `fd`, a duplicate of `next`'s. It is the journal from then on, even if it gets no name. */
gboolean run_files_replace_journal(RunFiles *files, OutputFile *next, int fd, GError **error);
void run_files_remove_journal(RunFiles *files);
void run_files_free(RunFiles *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RunFiles, run_files_free)
