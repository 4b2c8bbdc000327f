/* What the parts of a cut share. */
#pragma once

#include "base/containers/arrays.h"
#include "record/cut/cut.h"
#include "record/journal/reader.h"
#include "record/journal/rows.h"

typedef struct {
    gint64 from;
    gboolean goes_on;
    Journal *out; /* NULL in the pass that only marks what is needed */

    /* Records are counted from 1. */
    guint64 position;
    guint64 border;  /* of the last record that surely was written by `from` */
    guint64 segment; /* of the last Segment record by then, or 0 */

    Groups threads; /* CutThread */
    KeySet kept_processes;
    KeySet used_stacks, used_files;
} Cut;

typedef struct {
    gint64 end;         /* G_MAXINT64 while it lives */
    gint64 first_start; /* of its calls that last until `from`, or G_MAXINT64 */
    gboolean is_kept;
} CutThread;

static inline gboolean cut_is_early(const Cut *cut)
{
    return cut->position <= cut->border;
}

/* Whether records that come after the copy may use what the current record defines. */
static inline gboolean cut_may_be_used_later(const Cut *cut)
{
    return cut->goes_on && cut->position > cut->segment;
}

/* NULL if the journal does not tell of its start. It also takes a globalTid. */
const CutThread *cut_thread(const Cut *cut, gint64 journal_thread);
gboolean cut_keeps_thread(const Cut *cut, gint64 journal_thread);
gboolean cut_keeps_process(const Cut *cut, gint64 pid);
void cut_use_stack(Cut *cut, gint64 id);
void cut_write(Cut *cut, const JournalRecord *record);

/* rows.c takes RowLayout and Rows records, in both passes. */
typedef struct CutRows CutRows;
CutRows *cut_rows_new(void);
void cut_rows_add(CutRows *rows, Cut *cut, const JournalRecord *record);
void cut_rows_free(CutRows *rows);

/* heap.c takes the rows of WEFT_HEAP_CHANGES, in both passes, and may change them. */
typedef struct CutHeap CutHeap;
CutHeap *cut_heap_new(void);
gboolean cut_heap_keeps(CutHeap *heap, const Cut *cut, gint64 stack, RowOf_WEFT_HEAP_CHANGES *row);
void cut_heap_free(CutHeap *heap);

/* nvtx.c takes Nvtx and NvtxEnd records, in the pass that writes. */
typedef struct CutNvtx CutNvtx;
CutNvtx *cut_nvtx_new(void);
void cut_nvtx_add(CutNvtx *nvtx, Cut *cut, const JournalRecord *record);
void cut_nvtx_pass_border(CutNvtx *nvtx, Cut *cut);
/* Writes the ranges that are still open, and frees it. */
void cut_nvtx_finish(CutNvtx *nvtx, Cut *cut);
