/* What a stack with Python frames says: whose code is the user's, and what that code had called. */
#pragma once

#include "model/stacks/stacks.h"

/* Of the standard library, an installed package or the interpreter, going by its file. */
gboolean python_file_is_library(const char *path);
/* Sets what a Python frame's names tell of it. */
void python_frame_classify(Frame *frame);
/* Whether its file is `file`, such as "asyncio/events.py", in any folder. */
gboolean python_frame_is_in(const Frame *frame, const char *file);
/* NULL if it has none. */
const Frame *python_innermost_frame(const Stacks *stacks, guint32 stack);

/* Whether any of its frames is Python that is not a library's. */
gboolean python_runs_users_code(const Stacks *stacks, guint32 stack);

/*
 * For a stack that has Python frames: the innermost frame, from `*depth` outwards, that is the
 * user's. That may be native code that their Python called. A program that is itself installed has
 * its package's frames taken as the user's. It leaves `*depth` beyond it. NULL if there is none.
 */
const Frame *python_next_users_frame(const Stacks *stacks, guint32 stack, guint32 *depth);
/* The first of those; failing that, the library's outermost that says anything. */
const Frame *python_users_frame(const Stacks *stacks, guint32 stack);

typedef enum {
    PYTHON_IN_OWN_CODE,
    PYTHON_IN_LIBRARY,
    PYTHON_IMPORTING,
    PYTHON_COLLECTING,
} PythonActivity;

typedef struct {
    const Frame *frame; /* as python_users_frame */
    PythonActivity activity;
    /* The library's function, or the module being imported. Interned; NULL if unknown. */
    const char *subject;
    gboolean is_on_event_loop; /* in a callback or task of asyncio's, so that no other can run */
} PythonPlace;

/* For a stack that has Python frames. */
PythonPlace python_place_of(Report *report, const Stacks *stacks, guint32 stack);
