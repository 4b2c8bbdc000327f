/*
 * A thread that looks up the source lines of new frames and puts them in the journal. It reads the
 * very files that were mapped, so neither the builder nor `weft recover` needs a binary.
 */
#pragma once

#include "record/journal/journal.h"
#include "symbols/module.h"

typedef struct LineFinder LineFinder;

LineFinder *line_finder_new(Journal *journal, gboolean embeds_text);
/* Waits while it gets on, and frees it. Returns how many frames it had to give up on. */
guint64 line_finder_finish(LineFinder *finder);

/* Any thread may call this. It does not wait. In a Python file, `address` is the line. */
void line_finder_add(LineFinder *finder, guint32 frame_id, Module *module, guint64 address);
/* Whether all frames have been looked up. If not, it is asked to hurry. */
gboolean line_finder_has_caught_up(LineFinder *finder);
