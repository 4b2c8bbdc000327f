/* NVTX ranges, with their names and how they nest. Names are interned. */
#pragma once

#include "report/scan.h"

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

typedef struct NvtxRange NvtxRange;
struct NvtxRange {
    gint64 start, end; /* one that was left open ends with the recording */
    gint64 thread;
    gint64 rowid;
    const char *text;
    const char *full_name;
    /* Push/pop ranges only: the innermost one of the thread that contains it, in any domain. */
    const NvtxRange *parent;
    guint32 level;
    guint8 style;
    guint8 ends_on_other_thread;
};

/* Every NvtxRange, by style, then thread, then start. A parent comes before its children. */
const GArray *report_nvtx_ranges(Report *report);

/* It sees a range's times and thread. If it wants a range, it must want those around it too. */
typedef gboolean (*RangeFilter)(const NvtxRange *range, const void *data);
/* A list like the above of the ranges that are `wanted`, for the caller to free. */
GArray *nvtx_ranges_read(Report *report, RangeFilter wanted, const void *data);

/* The innermost push/pop range of `thread` that is open at `time`, or NULL. */
const NvtxRange *nvtx_range_at(const GArray *ranges, gint64 thread, gint64 time);
