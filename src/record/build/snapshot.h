/* Reading a run that has only a journal, because weft was killed or is still recording. */
#pragma once

#include <glib.h>

/* A JournalOpener. It changes neither the journal nor its folder. Any thread may call it. */
int snapshot_open(const char *path, GError **error);
