/* Builds a run's report from its journal: while the program runs, when it has ended, or later. */
#pragma once

#include "record/core/run_files.h"
#include "record/journal/journal.h"

typedef struct Follower Follower;

Follower *follower_new(RunFiles *files);
void follower_free(Follower *follower);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Follower, follower_free)

/* Follows `journal` on a thread that gets only the time which nothing else wants. */
void follower_start(Follower *follower, Journal *journal);

/*
 * Takes the rest, which is the file's first `size` bytes and then `unwritten`, puts the report in
 * place, and removes the journal. `notes` gains what the user should be told, such as what is
 * missing. On failure the journal is kept.
 */
gboolean follower_finish(Follower *follower, guint64 size, Cursor unwritten, GPtrArray *notes,
                         GError **error);
