/* NVTX ranges on the CPU. */
#include "analysis/stats/common.h"
#include "analysis/stats/reports/range_join.h"

/* With a tag, only ranges of that style count. */
static gboolean label_range(const SummarySource *source, const StatsQuery *query,
                            const ScanValue *keys, Value *labels)
{
    RangeStyle style = nvtx_range_style(keys[0].integer);
    if (style == NOT_A_RANGE || (source->tag && !g_str_equal(source->tag, nvtx_style_name(style))))
        return FALSE;
    if (!source->tag)
        *labels++ = value_text(nvtx_style_name(style));
    /* Not interned: PyTorch, for one, gives every range a name of its own. */
    const char *text =
        scan_is_null(&keys[4]) ? keys[3].text : nvtx_text(query->report, &keys[3], &keys[4]);
    GString *name = label_scratch();
    nvtx_append_full_name(name, query->report, keys[1].integer, keys[2].integer, text ?: "");
    if (query->variants & VARIANT_FOLDED && text)
        g_string_truncate(name, name->len - strlen(text) + nvtx_folded_length(text, strlen(text)));
    *labels = value_text(name->str);
    return TRUE;
}

#define RANGES(style) \
    SOURCES({"NVTX_EVENTS", "eventType, globalTid, domainId, text, textId", label_range, style, \
             .folds = TRUE, .process_key = 1})

/* Where the overview joins the ranges with launches, one reading of them serves for both. */
static void collect_ranges(Summary *summary, const StatsQuery *query, const SummarySource *source)
{
    extern const StatsReport nvtx_gpu_proj_sum_report;
    RangeTracks *read = query->is_for_overview && !window_is_narrowed(query->window) &&
                                stats_is_in_overview(&nvtx_gpu_proj_sum_report, query->report)
                            ? whole_range_join(query->report, NAMES_FOLDED)->ranges
                            : NULL;
    g_autoptr(Array) all = read ? g_steal_pointer(&read->durations) : NULL;
    if (!all) {
        summary_scan(summary, query, source);
        return;
    }
    foreach(LabelDurations, each, all)
    {
        const NvtxLabel *label = &array_index(read->labels, NvtxLabel, each->label);
        Value labels[] = {value_text(nvtx_style_name(label->style)), value_text(label->full_name)};
        summary_add_series(summary, labels, &each->durations);
    }
}

static const SummarySpec all_ranges = {
    "Instances", {{"Style"}, {"Range"}}, RANGES(NULL), .collect = collect_ranges};
static const SummarySpec push_pop = {"Instances", {{"Range"}}, RANGES("PushPop")};
static const SummarySpec start_end = {"Instances", {{"Range"}}, RANGES("StartEnd")};

const StatsReport nvtx_sum_report = {
    .name = "nvtx_sum",
    .old_names = "nvtxsum",
    .title = "NVTX Range Summary",
    .description = "Time in the program's own ranges, by name",
    .variants = VARIANT_FOLDED,
    .summary = &all_ranges,
};

const StatsReport nvtx_pushpop_sum_report = {
    .name = "nvtx_pushpop_sum",
    .old_names = "nvtxppsum",
    .title = "NVTX Push/Pop Range Summary",
    .description = "nvtx_sum for push/pop ranges alone",
    .role = STATS_SUMMARY,
    .variants = VARIANT_FOLDED,
    .summary = &push_pop,
};

const StatsReport nvtx_startend_sum_report = {
    .name = "nvtx_startend_sum",
    .old_names = "nvtxsesum nvtxsssum",
    .title = "NVTX Start/End Range Summary",
    .description = "nvtx_sum for start/end ranges alone",
    .role = STATS_SUMMARY,
    .summary = &start_end,
};

typedef struct {
    gint64 time, count;
} Children;

static Table *build_trace(const StatsQuery *query)
{
    static const TableColumn columns[] = {
        {"Start", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"End", COLUMN_TIME, HOLDS_TIMESTAMP},
        {"Duration", COLUMN_TIME},
        {"DurChild", COLUMN_TIME},
        {"DurNonChild", COLUMN_TIME},
        {"Name"},
        {"PID", COLUMN_ID},
        {"TID", COLUMN_ID},
        NESTING_COLUMNS,
        {"NameTree"},
        {0},
    };
    /* A range in the window counts all its children, which may lie outside. */
    g_autoptr(NvtxRanges) list = nvtx_ranges_read(
        query->report, &(RangeQuery){nvtx_ranges_extent(query->report, query->window),
                                     .with_rowids = TRUE, .copies_names = TRUE});
    const Array *ranges = list->ranges;
    const NvtxRange *first = (const NvtxRange *)ranges->data;
    bulk_autofree Children *children = bulk_new0(Children, ranges->len);
    foreach(const NvtxRange, range, ranges)
    {
        if (!nvtx_parent(range))
            continue;
        Children *siblings = &children[nvtx_parent(range) - first];
        siblings->time = saturating_add(siblings->time, time_between(range->start, range->end));
        siblings->count++;
    }

    Table *table = trace_new(query, columns, ranges->len);
    g_autoptr(GString) tree = g_string_new(NULL);
    foreach(const NvtxRange, range, ranges)
    {
        if (range->label->style != RANGE_PUSH_POP ||
            !window_has_event(query->window, range->label->thread, range->start, range->end))
            continue;
        gint64 duration = time_between(range->start, range->end);
        Children own = children[range - first];
        TABLE_ADD(table, value_int(range->start), value_int(range->end), value_int(duration),
                  value_int(own.time), value_int(time_between(own.time, duration)),
                  value_text(range->label->full_name),
                  cell_pid(query->report, range->label->thread),
                  cell_tid(query->report, range->label->thread));
        table_add_nesting(table, range, own.count);
        g_string_truncate(tree, 0);
        for (guint32 level = MIN(range->level, MAX_LEVELS_SHOWN); level > 0; level--)
            g_string_append(tree, "--");
        TABLE_ADD(table, value_text(g_string_append(tree, range->label->full_name)->str));
    }
    return table;
}

const StatsReport nvtx_pushpop_trace_report = {
    .name = "nvtx_pushpop_trace",
    .old_names = "nvtxpptrace",
    .title = "NVTX Push/Pop Range Trace",
    .description = "Each push/pop range, with its place among the others",
    .role = STATS_TRACE,
    .build = build_trace,
};
