#include "model/events/nvtx_ranges.h"

#include "base/containers/arrays.h"
#include "model/events/events.h"
#include "model/events/range_tracks.h"
#include "model/names.h"
#include "report/enums.h"
#include "report/read/archives.h"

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

static gboolean begins_suffix(const char *at, const char *end)
{
    static const char *const numbered[] = {
        ", seq = ", ", op_id = ", ", stashed seq = ", ", seq=", ", stashed seq="};
    static const char *const listed[] = {", sizes = [", ", input_op_ids = ["};
    size_t left = end - at;
    for (size_t i = 0; i < G_N_ELEMENTS(numbered); i++) {
        size_t length = strlen(numbered[i]);
        if (left > length && memcmp(at, numbered[i], length) == 0)
            return g_ascii_isdigit(at[length]) || at[length] == '-';
    }
    for (size_t i = 0; i < G_N_ELEMENTS(listed); i++) {
        if (left >= strlen(listed[i]) && memcmp(at, listed[i], strlen(listed[i])) == 0)
            return TRUE;
    }
    return FALSE;
}

size_t nvtx_folded_length(const char *text, size_t length)
{
    static const char step[] = "ProfilerStep#";
    if (length >= sizeof step && *text == *step && memcmp(text, step, sizeof step - 1) == 0)
        return sizeof step - 2;
    const char *end = text + length;
    for (const char *at = text; (at = memchr(at, ',', end - at)); at++) {
        if (at > text && begins_suffix(at, end))
            return at - text;
    }
    return length;
}

static gboolean find_foldable_range(Report *report)
{
    enum {
        RANGES_SEARCHED = 100000,
    };
    g_autoptr(Scan) scan = scan_new(report, "NVTX_EVENTS", "text, textId");
    const ScanValue *row;
    for (int i = 0; i < RANGES_SEARCHED && (row = scan_next(scan)); i++) {
        const char *text =
            scan_is_null(&row[1]) ? row[0].text : nvtx_text(report, &row[0], &row[1]);
        if (text && text[nvtx_folded_length(text, strlen(text))])
            return TRUE;
    }
    return FALSE;
}

static void *load_foldable(Report *report)
{
    return g_memdup2(&(gboolean){find_foldable_range(report)}, sizeof(gboolean));
}

gboolean report_has_foldable_ranges(Report *report)
{
    static const ReportCache cache = {load_foldable, g_free};
    return *(const gboolean *)report_cached(report, &cache);
}

static inline int compare_owners(const NvtxLabel *a, const NvtxLabel *b)
{
    return COMPARE(a->style, b->style) ?: COMPARE(a->thread, b->thread);
}

static inline int compare_ranges(const void *left, const void *right)
{
    const NvtxRange *a = left, *b = right;
    return compare_owners(a->label, b->label) ?: COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
}

static void list_track(Array *ranges, const RangeTracks *tracks, const RangeTrack *track)
{
    g_autoptr(Array) last_at_level = array_new(sizeof(guint));
    g_auto(RangeReader) reader = range_reader_init(tracks, track);
    for (const NvtxRange *next; (next = range_reader_next(&reader));) {
        NvtxRange range = *next;
        *(guint *)array_slot(last_at_level, range.level) = ranges->len;
        if (range.level)
            range.parent_distance =
                ranges->len - array_index(last_at_level, guint, range.level - 1);
        array_add(ranges, range);
    }
}

NvtxRanges *nvtx_ranges_read(Report *report, const RangeQuery *query)
{
    g_autoptr(RangeTracks) tracks = range_tracks_read(report, query);
    NvtxRanges *list = g_new(NvtxRanges, 1);
    *list = (NvtxRanges){array_new(sizeof(NvtxRange)), array_ref(tracks->labels),
                         g_steal_pointer(&tracks->names), tracks->goes_past_first_count};
    size_t count = 0;
    foreach(const RangeTrack, track, tracks->tracks) count += track->count;
    array_reserve(list->ranges, count);
    foreach(const RangeTrack, track, tracks->tracks)
    {
        list_track(list->ranges, tracks, track);
        array_set_size(track->runs, 0);
    }
    return list;
}

void nvtx_ranges_transfer(Archive *archive, Report *report, NvtxRanges **ranges)
{
    NvtxRanges *list = *ranges = *ranges ?: g_new0(NvtxRanges, 1);
    guintptr written_at = list->labels ? (guintptr)list->labels->data : 0;
    list->names = list->names ?: g_new0(TextStore, 1);
    archive_value(archive, &written_at);
    archive_value(archive, &list->goes_past_first_count);
    archive_copy(archive, &list->ranges, sizeof(NvtxRange));
    archive_copy(archive, &list->labels, sizeof(NvtxLabel));
    foreach(NvtxLabel, label, list->labels)
    {
        archive_name(archive, report, &label->text);
        archive_name(archive, report, &label->full_name);
    }
    foreach(NvtxRange, range, list->ranges) range->label = &array_index(
        list->labels, NvtxLabel, ((guintptr)range->label - written_at) / sizeof(NvtxLabel));
}

void nvtx_ranges_free(NvtxRanges *ranges)
{
    if (!ranges)
        return;
    array_unref(ranges->ranges);
    array_unref(ranges->labels);
    text_store_clear(ranges->names);
    g_free(ranges->names);
    g_free(ranges);
}

TimeWindow nvtx_ranges_extent(Report *report, TimeWindow window)
{
    if (window.start == G_MININT64 && window.end == G_MAXINT64)
        return ALL_TIME;
    TimeWindow extent = {G_MAXINT64, G_MININT64};
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("NVTX_EVENTS"), window, ONLY_SPANS, NULL);
    for (const TimedEvent *range; (range = event_scan_next(scan));)
        extent = (TimeWindow){MIN(extent.start, range->start), MAX(extent.end, range->end)};
    return extent.start <= extent.end ? extent : (TimeWindow){window.start, window.start};
}

static void *load_ranges(Report *report)
{
    return nvtx_ranges_read(report, &(RangeQuery){ALL_TIME});
}

const Array *report_nvtx_ranges(Report *report)
{
    static const ReportCache cache = {load_ranges, (GDestroyNotify)nvtx_ranges_free,
                                      .is_bulky = TRUE};
    return ((const NvtxRanges *)report_cached(report, &cache))->ranges;
}

const NvtxRange *nvtx_range_at(const Array *ranges, gint64 thread, gint64 time)
{
    NvtxRange last_possible = {time, G_MININT64, .label = &(NvtxLabel){thread}};
    guint after = sorted_lower_bound(ranges, &last_possible, compare_ranges);
    const NvtxRange *range = after ? &array_index(ranges, NvtxRange, after - 1) : NULL;
    if (!range || range->label->thread != thread)
        return NULL;
    while (range && range->end <= time)
        range = nvtx_parent(range);
    return range;
}
