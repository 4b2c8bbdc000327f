/*
 * The tree of call paths. To keep memory flat, the paths that nothing holds are written out and
 * forgotten now and then; one that comes again gets a second row.
 */
#pragma once

#include "import/hexagon/code.h"

typedef struct {
    gint64 id;
    gint64 parent; /* or 0 */
    gint64 thread;
    Function *function;
    Function *caller; /* NULL if that is the parent's function */
    gint64 calls, self_cycles;
    guint holds;
    gboolean is_private;
} Path;

typedef struct Paths Paths;

Paths *paths_new(ReportWriter *writer);
void paths_free(Paths *paths);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Paths, paths_free)

/* Each gives a path that is held, and so stays valid until its `holds` is lowered again. */
Path *paths_hold_child(Paths *paths, const Path *parent, Function *function, Function *caller);
Path *paths_hold_root(Paths *paths, gint64 thread, Function *function);
/* A root that nobody else is given, so that its function and parent can be filled in later. */
Path *paths_hold_private(Paths *paths, gint64 thread, Function *function);

/* Writes those that are not held. */
void paths_flush(Paths *paths);
