#include "analysis/nvtx_ranges.h"

#include "report/enums.h"
#include "report/key_set.h"
#include "report/names.h"
#include "report/sorting.h"

enum {
    /* Ranges that Nsight imported from an NVTXT file. */
    NVTXT_EVENT_PUSH_POP = 70,
    NVTXT_EVENT_START_END = 71,
};

RangeStyle nvtx_range_style(gint64 event_type)
{
    if (event_type == NVTX_EVENT_PUSH_POP || event_type == NVTXT_EVENT_PUSH_POP)
        return RANGE_PUSH_POP;
    if (event_type == NVTX_EVENT_START_END || event_type == NVTXT_EVENT_START_END)
        return RANGE_START_END;
    return NOT_A_RANGE;
}

const char *nvtx_style_name(RangeStyle style)
{
    return style == RANGE_PUSH_POP ? "PushPop" : "StartEnd";
}

const char *nvtx_text(Report *report, const ScanValue *text, const ScanValue *text_id)
{
    const char *registered = scan_is_null(text_id) ? NULL : report_string(report, text_id->integer);
    if (registered || text->text || scan_is_null(text_id))
        return registered ?: report_intern(report, text->text ?: "");
    return report_name(report, text_id->integer);
}

void nvtx_append_full_name(GString *out, Report *report, gint64 global_tid, gint64 domain_id,
                           const char *text)
{
    g_string_append(out, report_domain_name(report, global_tid, domain_id) ?: "");
    g_string_append(g_string_append_c(out, ':'), text);
}

const char *nvtx_full_name(Report *report, gint64 global_tid, gint64 domain_id, const char *text)
{
    g_autoptr(GString) name = g_string_new(NULL);
    nvtx_append_full_name(name, report, global_tid, domain_id, text);
    return report_intern(report, name->str);
}

static int compare_ranges(const void *left, const void *right)
{
    const NvtxRange *a = left, *b = right;
    int order = COMPARE(a->style, b->style) ?: COMPARE(a->thread, b->thread);
    order = order ?: COMPARE(a->start, b->start);
    return order ?: COMPARE(b->end, a->end);
}

static void link_parents(GArray *ranges)
{
    const NvtxRange *previous = NULL;
    for (guint i = 0; i < ranges->len; i++) {
        NvtxRange *range = &g_array_index(ranges, NvtxRange, i);
        if (range->style != RANGE_PUSH_POP)
            break;
        const NvtxRange *parent = previous && previous->thread == range->thread ? previous : NULL;
        while (parent && (parent->end < range->end || parent->end <= range->start))
            parent = parent->parent;
        range->parent = parent;
        range->level = parent ? parent->level + 1 : 0;
        previous = range;
    }
}

GArray *nvtx_ranges_read(Report *report, RangeFilter wanted, const void *data)
{
    enum {
        START,
        END,
        TYPE,
        THREAD,
        END_THREAD,
        DOMAIN,
        TEXT,
        TEXT_ID,
        ROWID
    };
    GArray *ranges = g_array_new(FALSE, FALSE, sizeof(NvtxRange));
    g_auto(KeySet) name_keys = {0};
    g_autoptr(GPtrArray) full_names = g_ptr_array_new();
    g_autoptr(Scan) scan =
        scan_new(report, "NVTX_EVENTS",
                 "start, end, eventType, globalTid, endGlobalTid, domainId, text, textId, rowid");
    for (const ScanValue *row; (row = scan_next(scan));) {
        NvtxRange range = {.start = row[START].integer,
                           .end = row[END].integer,
                           .thread = row[THREAD].integer,
                           .rowid = row[ROWID].integer,
                           .style = nvtx_range_style(row[TYPE].integer)};
        if (range.style == NOT_A_RANGE)
            continue;
        if (scan_is_null(&row[END]))
            range.end = MAX(range.start, report_duration(report));
        if (wanted && !wanted(&range, data))
            continue;
        range.ends_on_other_thread =
            !scan_is_null(&row[END_THREAD]) && row[END_THREAD].integer != range.thread;
        range.text = nvtx_text(report, &row[TEXT], &row[TEXT_ID]);

        gint64 process = global_id_process(range.thread), domain = row[DOMAIN].integer;
        guint32 name = key_set_add(&name_keys, KEY_OF(process, domain, (gintptr)range.text));
        if (name == full_names->len)
            g_ptr_array_add(full_names,
                            (char *)nvtx_full_name(report, process, domain, range.text));
        range.full_name = full_names->pdata[name];
        g_array_append_val(ranges, range);
    }
    sort_array(ranges, compare_ranges);
    link_parents(ranges);
    return ranges;
}

static void *load_ranges(Report *report)
{
    return nvtx_ranges_read(report, NULL, NULL);
}

const GArray *report_nvtx_ranges(Report *report)
{
    static const ReportCache cache = {load_ranges, (GDestroyNotify)g_array_unref, .is_bulky = TRUE};
    return report_cached(report, &cache);
}

const NvtxRange *nvtx_range_at(const GArray *ranges, gint64 thread, gint64 time)
{
    NvtxRange last_possible = {.thread = thread, .start = time, .end = G_MININT64};
    guint after = sorted_lower_bound(ranges, &last_possible, compare_ranges);
    const NvtxRange *range = after ? &g_array_index(ranges, NvtxRange, after - 1) : NULL;
    if (!range || range->thread != thread)
        return NULL;
    while (range && range->end <= time)
        range = range->parent;
    return range;
}
