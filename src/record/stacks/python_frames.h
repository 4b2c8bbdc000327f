/* Puts a thread's Python frames among its native ones, each just inside the C frame that runs it.
 */
#pragma once

#include "record/stacks/python_code.h"
#include "symbols/unwinder.h"

typedef struct {
    CodeSite *site;
    guint32 entry; /* as in PythonFrameRecord */
} PythonFrame;

typedef struct {
    const PythonFrame *frames; /* innermost first */
    size_t count;
    gboolean is_cut;
    gboolean doubts_collection; /* the first frame counts only if the native ones bear it out */
} PythonStack;

/* The sites of `backtrace` must have been through the stack table. */
void python_frames_insert(const PythonStack *sent, Backtrace *backtrace);
