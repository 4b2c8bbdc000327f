#include "model/events/nvtx_ranges.h"

#include "base/containers/arrays.h"
#include "base/containers/merge_sort.h"
#include "model/events/events.h"
#include "model/names.h"
#include "report/enums.h"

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

static const char *folded_text(Report *report, const ScanValue *text, const ScanValue *text_id)
{
    const char *whole =
        scan_is_null(text_id) && text->text ? text->text : nvtx_text(report, text, text_id);
    size_t length = nvtx_folded_length(whole, strlen(whole));
    return whole[length]         ? report_intern_printf(report, "%.*s", (int)length, whole)
           : whole == text->text ? report_intern(report, whole)
                                 : whole;
}

gboolean report_has_foldable_ranges(Report *report)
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

static inline int compare_owners(const NvtxLabel *a, const NvtxLabel *b)
{
    return COMPARE(a->style, b->style) ?: COMPARE(a->thread, b->thread);
}

static inline int compare_ranges(const void *left, const void *right)
{
    const NvtxRange *a = left, *b = right;
    return compare_owners(a->label, b->label) ?: COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
}

static int compare_ranges_with(const void *left, const void *right, void *unused G_GNUC_UNUSED)
{
    return compare_ranges(left, right);
}

/* The ranges of one style on one thread. Until they are sorted, `level` holds its number. */
typedef struct {
    const NvtxLabel *example;
    guint32 count, next_place;
} Owner;

static int compare_owner_pointers(const void *left, const void *right)
{
    return compare_owners((*(Owner *const *)left)->example, (*(Owner *const *)right)->example);
}

/* A thread's ranges are written as they end, so once they are together they are nearly in order. */
static void sort_ranges(Array *ranges, Array *owners)
{
    g_autoptr(GPtrArray) in_order = g_ptr_array_new();
    foreach(Owner, owner, owners) g_ptr_array_add(in_order, owner);
    g_ptr_array_sort(in_order, compare_owner_pointers);
    for (guint32 i = 0, place = 0; i < in_order->len; i++) {
        Owner *owner = in_order->pdata[i];
        owner->next_place = place;
        place += owner->count;
    }
    g_autofree guint32 *places = g_new(guint32, ranges->len);
    for (guint32 i = 0; i < ranges->len; i++)
        places[i] =
            array_index(owners, Owner, array_index(ranges, NvtxRange, i).level).next_place++;
    move_to_places(ranges, places);
    merge_sort(ranges->data, ranges->len, sizeof(NvtxRange), compare_ranges_with, NULL);
}

static void link_parents(Array *ranges)
{
    const NvtxRange *previous = NULL;
    foreach(NvtxRange, range, ranges)
    {
        gboolean may_nest = range->label->style == RANGE_PUSH_POP && previous &&
                            previous->label->thread == range->label->thread;
        const NvtxRange *parent = may_nest ? previous : NULL;
        while (parent && (parent->end < range->end || parent->end <= range->start))
            parent = nvtx_parent(parent);
        range->parent_distance = parent ? range - parent : 0;
        range->level = parent ? parent->level + 1 : 0;
        previous = range;
    }
}

enum {
    TYPE,
    THREAD,
    END_THREAD,
    DOMAIN,
    TEXT,
    TEXT_ID,
};

static const NvtxLabel *label_of(Report *report, RangeNames names, KeySet *keys, GPtrArray *labels,
                                 const ScanValue *row)
{
    NvtxLabel label = {
        row[THREAD].integer,
        (names == NAMES_FOLDED ? folded_text : nvtx_text)(report, &row[TEXT], &row[TEXT_ID]),
        .style = nvtx_range_style(row[TYPE].integer)};
    label.ends_on_other_thread =
        !scan_is_null(&row[END_THREAD]) && row[END_THREAD].integer != label.thread;
    guint32 number =
        key_set_add(keys, KEY_OF(label.thread, row[DOMAIN].integer, (gintptr)label.text,
                                 2 * label.style + label.ends_on_other_thread));
    if (number == labels->len) {
        label.full_name = nvtx_full_name(report, label.thread, row[DOMAIN].integer, label.text);
        g_ptr_array_add(labels, g_memdup2(&label, sizeof label));
    }
    return labels->pdata[number];
}

NvtxRanges *nvtx_ranges_read(Report *report, RangeNames names, RangeFilter wanted, void *data)
{
    NvtxRanges *list = g_new(NvtxRanges, 1);
    *list = (NvtxRanges){array_new(sizeof(NvtxRange)), g_ptr_array_new_with_free_func(g_free)};
    g_auto(KeySet) label_keys = {0};
    g_auto(Groups) owners = groups_init(sizeof(Owner), NULL);
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("NVTX_EVENTS"), ALL_TIME, WITH_ROWID | ONLY_SPANS,
                       "eventType, globalTid, endGlobalTid, domainId, text, textId");
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        NvtxRange range = {event->start, event->end, event->rowid};
        if (wanted && !wanted(row[THREAD].integer, range.start, range.end, data))
            continue;
        range.label = label_of(report, names, &label_keys, list->labels, row);
        Owner *owner = groups_get(&owners, KEY_OF(range.label->style, range.label->thread));
        *owner = (Owner){range.label, owner->count + 1};
        range.level = owner - (Owner *)owners.records->data;
        array_add(list->ranges, range);
    }
    sort_ranges(list->ranges, owners.records);
    link_parents(list->ranges);
    return list;
}

void nvtx_ranges_free(NvtxRanges *ranges)
{
    array_unref(ranges->ranges);
    g_ptr_array_unref(ranges->labels);
    g_free(ranges);
}

static void *load_ranges(Report *report)
{
    return nvtx_ranges_read(report, NAMES_AS_RECORDED, NULL, NULL);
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
