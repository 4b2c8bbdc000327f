/* Who allocated memory, and who held it. */
#include "model/profiles/heap.h"

#include "analysis/stats/common.h"
#include "model/processes/processes.h"

static int compare_places(const void *left, const void *right)
{
    const HeapPlace *a = left, *b = right;
    return COMPARE(b->totals.allocated.bytes, a->totals.allocated.bytes)
               ?: COMPARE(b->totals.at_peak.bytes, a->totals.at_peak.bytes)
                      ?: code_place_compare(&a->place, &b->place);
}

static int compare_peaks(const void *left, const void *right)
{
    const HeapPlace *a = left, *b = right;
    return COMPARE(b->totals.at_peak.bytes, a->totals.at_peak.bytes) ?: compare_places(a, b);
}

static int compare_ends(const void *left, const void *right)
{
    const HeapPlace *a = left, *b = right;
    return COMPARE(b->totals.at_end.bytes, a->totals.at_end.bytes) ?: compare_places(a, b);
}

/* Whether much of what was held at the end cannot be judged. An exec always leaves a little. */
static gboolean is_unfinished(const Heap *heap)
{
    const HeapTotals *totals = &heap->totals;
    return !heap->knows_leaks || totals->at_end.bytes - totals->leaked > totals->at_peak.bytes / 20;
}

static void add_row(Table *table, const Heap *heap, const HeapPlace *place, gboolean by_line)
{
    const HeapTotals *totals = &place->totals;
    const Frame *frame = place->frame;
    gboolean knows_leaks = heap->knows_leaks && (totals->leaked || !totals->at_end.bytes);
    TABLE_ADD(
        table, value_int(totals->allocated.bytes), value_int(totals->allocated.blocks),
        value_int(totals->at_peak.bytes), value_int_if(knows_leaks, totals->leaked),
        value_text(frame ? code_place(heap->report, frame, BY_FUNCTION).function : NO_STACK_NAME),
        value_text(frame ? frame_module_name(frame) : NULL));
    if (by_line)
        TABLE_ADD(table, value_text(place->place.file ?: NO_SOURCE_NAME),
                  value_int_if(place->place.line != 0, place->place.line));
    TABLE_ADD(table, value_int(totals->at_end.bytes));
}

/* An upper bound for the processes that held memory at the peak, or 0 if there is none. */
static gint64 most_resident(const Heap *heap)
{
    g_auto(KeySet) processes = {0};
    gint64 sum = 0;
    foreach(const HeapSite, site, heap->sites)
    {
        guint32 known = processes.count;
        if (!site->totals.at_peak.bytes ||
            key_set_add(&processes, KEY_OF(global_id_process(site->thread))) < known)
            continue;
        gint64 resident = report_process_peak_rss(heap->report, site->thread);
        if (resident <= 0)
            return 0;
        sum = saturating_add(sum, resident);
    }
    return sum;
}

static void describe(Table *table, const Heap *heap, HeapKind kind, gboolean lacks_stacks)
{
    g_autoptr(GString) note = g_string_new(NULL);
    if (heap->totals.at_peak.bytes)
        g_string_printf(note, "The peak was %.1f MB, at %.3f s.",
                        (double)heap->totals.at_peak.bytes / 1e6, (double)heap->peak_time / 1e9);
    gint64 resident = kind == HEAP_OF_PROCESSES ? most_resident(heap) : 0;
    if (resident && heap->totals.at_peak.bytes / 5 > resident / 4)
        g_string_append_printf(
            note, " No more than %.1f MB was resident, so much of it had not been touched.",
            (double)resident / 1e6);
    if (heap->totals.variance > 0)
        g_string_append(note, " Amounts are estimated from samples.");
    if (kind == HEAP_OF_GPUS && lacks_stacks)
        g_string_append(note, " Some calls were recorded without a stack.");
    if (kind == HEAP_OF_PROCESSES && heap->totals.at_end.bytes && is_unfinished(heap))
        g_string_append(note, " What a process held at the end is called leaked only if it was "
                              "followed from its start to its exit.");
    if (note->len)
        table_set_note(table, "%s", g_strchug(note->str));
}

static Table *build_heap(const StatsQuery *query, HeapKind kind)
{
    gboolean by_line = (query->variants & VARIANT_LINE) != 0;
    g_autoptr(Heap) heap = heap_new(query->report, kind, (ProfileQuery){query->window});
    Table *table = table_new((TableColumn[]){
        {"Allocated", COLUMN_BYTES, HOLDS_AMOUNT, TOTAL_SUM},
        {"Allocations", COLUMN_COUNT, HOLDS_COUNT, TOTAL_SUM},
        {"At Peak", COLUMN_BYTES, .total = TOTAL_SUM},
        {"Leaked", COLUMN_BYTES, .total = TOTAL_SUM, .detail = heap->knows_leaks ? 0 : 2},
        {"Name", COLUMN_TEXT, HOLDS_NAME},
        {"Module", COLUMN_TEXT, HOLDS_MODULE, .detail = 1},
        {0}});
    if (by_line)
        table_add_columns(table, (TableColumn[]){{"File"}, {"Line", COLUMN_ID}, {0}});
    table_add_column(table, (TableColumn){"At End", COLUMN_BYTES, .total = TOTAL_SUM,
                                          .detail = is_unfinished(heap) ? 0 : 2});
    g_autoptr(Array) places =
        heap_places(heap, BY_MODULE | (by_line ? BY_FILE | BY_LINE : BY_FUNCTION), FALSE);
    sort_array(places, query->variants & VARIANT_PEAK  ? compare_peaks
                       : query->variants & VARIANT_END ? compare_ends
                                                       : compare_places);
    gboolean lacks_stacks = FALSE;
    foreach(const HeapPlace, place, places)
    {
        add_row(table, heap, place, by_line);
        lacks_stacks |= !place->frame;
    }
    describe(table, heap, kind, lacks_stacks);
    return table;
}

static Table *build_heap_sum(const StatsQuery *query)
{
    return build_heap(query, HEAP_OF_PROCESSES);
}

static Table *build_gpu_memory_sum(const StatsQuery *query)
{
    return build_heap(query, HEAP_OF_GPUS);
}

const StatsReport heap_sum_report = {
    .name = "heap_sum",
    .title = "Heap Memory by Function",
    .description = "What each of the program's functions allocated, held at the peak, and never "
                   "freed",
    .variants = VARIANT_LINE | VARIANT_PEAK | VARIANT_END,
    .needs = {"WEFT_HEAP_CHANGES"},
    .build = build_heap_sum,
};

const StatsReport gpu_memory_sum_report = {
    .name = "gpu_memory_sum",
    .title = "GPU Memory by Function",
    .description = "The GPU memory that each of the program's functions allocated and held",
    .role = STATS_SUMMARY,
    .variants = VARIANT_LINE | VARIANT_PEAK | VARIANT_END,
    .needs = {"CUDA_GPU_MEMORY_USAGE_EVENTS"},
    .build = build_gpu_memory_sum,
};
