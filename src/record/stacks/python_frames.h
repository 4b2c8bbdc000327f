/* Puts a thread's Python frames among its native ones, each just inside the C frame that runs it.
 */
#pragma once

#include "record/stacks/python_code.h"
#include "report/schema.h"
#include "symbols/unwinder.h"

typedef struct {
    CodeSite *site;
    guint32 entry; /* as in PythonFrameRecord */
} PythonFrame;

/* For frames that were read after their native stack was. All zeros if they were not. */
typedef struct {
    CodeSite *marker;   /* the frame that says that the two may not belong together */
    guint64 changed_at; /* the highest return address in the stack that was gone by then, or 0 */
    gboolean is_steady; /* the reading before found the same functions */
    gboolean lacks_inner_frames;
} PythonLag;

typedef struct {
    const PythonFrame *frames; /* innermost first */
    size_t count;
    gboolean is_cut;
    gboolean doubts_collection; /* the first frame counts only if the native ones bear it out */
    PythonLag lag;
} PythonStack;

/* Notes in a native site what its name, which may be NULL, says. Returns what it is to Python. */
FrameRole python_classify_site(CodeSite *site, const char *name);

/* The sites of `backtrace` must have been classified. */
gboolean python_frames_are_doubtful(const PythonStack *python, const Backtrace *backtrace);
void python_frames_insert(const PythonStack *sent, Backtrace *backtrace);
