/* NVTX ranges, with their names and how they nest. Names are interned. */
#pragma once

#include "base/containers/texts.h"
#include "model/window.h"

typedef enum {
    RANGE_PUSH_POP,
    RANGE_START_END,
    NOT_A_RANGE,
} RangeStyle;

RangeStyle nvtx_range_style(gint64 event_type);
/* "PushPop" or "StartEnd". */
const char *nvtx_style_name(RangeStyle style);

/* A row's name from its `text` and `textId`; "" if it has none. */
const char *nvtx_text(Report *report, const ScanValue *text, const ScanValue *text_id);
/* "domain:name", with nothing before the colon in the default domain. */
const char *nvtx_full_name(Report *report, gint64 global_tid, gint64 domain_id, const char *text);
void nvtx_append_full_name(GString *out, Report *report, gint64 global_tid, gint64 domain_id,
                           const char *text);

/*
 * PyTorch ends a range's name with serial numbers and sizes, as in "aten::add, seq = 7, op_id =
 * 31". A folded name lacks those, and the number of "ProfilerStep#3". This is its length.
 */
size_t nvtx_folded_length(const char *text, size_t length);
/* Whether folding changes any of the report's first ranges. */
gboolean report_has_foldable_ranges(Report *report);

/* What many ranges have in common. */
typedef struct {
    gint64 thread;
    const char *text;
    const char *full_name;
    RangeStyle style;
    gboolean ends_on_other_thread;
} NvtxLabel;

typedef struct {
    gint64 start, end; /* one that was left open ends with the recording */
    gint64 rowid;      /* only if it was asked for */
    const NvtxLabel *label;
    guint32 level;
    guint32 parent_distance; /* how far before it in its list; 0 at level 0 */
} NvtxRange;

/* Push/pop ranges only: the innermost one of the thread that contains it, in any domain. */
static inline const NvtxRange *nvtx_parent(const NvtxRange *range)
{
    return range->parent_distance ? range - range->parent_distance : NULL;
}

/* Every NvtxRange, by style, then thread, then start. A parent comes before its children. */
const Array *report_nvtx_ranges(Report *report);

typedef enum {
    NAMES_AS_RECORDED,
    NAMES_FOLDED,
} RangeNames;

/* Which ranges to read. Its functions are called from several threads at once. */
typedef struct {
    TimeWindow window;
    RangeNames names;
    /* If it wants a range, it must want those around it too. */
    gboolean (*wanted)(gint64 thread, gint64 start, gint64 end, void *data);
    void *data;
    /*
     * If set, only ranges are read that are open at one of their thread's moments. Those are
     * elements that begin with a time, in order, or NULL for none.
     */
    const Array *(*moments_of)(gint64 thread, void *data);
    /* If set, only ranges with such a label are read, so their nesting means nothing. */
    gboolean (*wants_label)(const NvtxLabel *label, void *data);
    guint first_count; /* so many ranges of the file's first rows are read in any case */
    gboolean with_rowids;
    /* Names are not interned, and last as long as the result. That is quicker for millions. */
    gboolean copies_names;
    gboolean with_durations; /* see RangeTracks */
} RangeQuery;

/* A list like the above of some of the ranges. */
typedef struct {
    Array *ranges;
    Array *labels;
    TextStore *names;
    gboolean goes_past_first_count; /* the file has more ranges than the query's `first_count` */
} NvtxRanges;

NvtxRanges *nvtx_ranges_read(Report *report, const RangeQuery *query);
void nvtx_ranges_free(NvtxRanges *ranges);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NvtxRanges, nvtx_ranges_free)
/* For an archive. Reading copies them all, so it is for short lists. */
void nvtx_ranges_transfer(Archive *archive, Report *report, NvtxRanges **ranges);

/* A stretch of time that holds the whole of every range that `window` has. */
TimeWindow nvtx_ranges_extent(Report *report, TimeWindow window);

/* The innermost push/pop range of `thread` that is open at `time`, or NULL. */
const NvtxRange *nvtx_range_at(const Array *ranges, gint64 thread, gint64 time);
