/* Three ways to waste memory or time on it, each named by the program's own line. */
#include "model/profiles/heap.h"

#include "analysis/rules/run.h"

#define HEAP_PROFILE "heap profile (-t +heap)"
#define LINE_KIND (BY_MODULE | BY_FILE | BY_LINE)

enum {
    LEAST_AMOUNT, /* each rule's first option */
    LEAST_TIMES,
};

enum {
    /* What a fault, the zeroing of its page and the page's return cost, at the least. */
    NS_PER_FAULTED_KB = 100,
    FEWEST_GROWING_BLOCKS = 8,
};

/* clang-format off */
#define PLACE_COLUMNS \
    {"Start", COLUMN_TIME, HOLDS_TIMESTAMP}, {"PID", COLUMN_ID}, {"Caller"}, {"Source"}, {0}
/* clang-format on */
#define PLACE_CELLS(place) \
    value_int(span_of(run, place).start), cell_pid(run->report, (place)->thread), \
        value_text((place)->frame ? (place)->frame->function : NULL), \
        value_text(source_of(run->report, (place)->frame))

/* Blocks may be released in a window in which none were allocated. */
static TimeWindow span_of(const RuleRun *run, const HeapPlace *place)
{
    gint64 start = MAX(run->window.start, 0);
    return place->span.start <= place->span.end ? place->span : (TimeWindow){start, start};
}

static const char *source_of(Report *report, const Frame *frame)
{
    if (!frame || !frame->file)
        return frame ? frame_module_name(frame) : NULL;
    return report_intern_printf(report, "%s:%u", frame_module_name(&(Frame){.module = frame->file}),
                                frame->line);
}

static Array *places_of(const RuleRun *run)
{
    g_autoptr(Heap) heap = heap_new(run->report, HEAP_OF_PROCESSES, (ProfileQuery){run->window});
    return heap_places(heap, LINE_KIND, TRUE);
}

static gboolean has_heap(const RuleRun *run)
{
    return report_has_rows(run->report, "WEFT_HEAP_CHANGES");
}

static double mean_size(const HeapTotals *totals)
{
    return (double)totals->allocated.bytes / (double)MAX(totals->allocated.blocks, 1);
}

static gboolean is_in_allocator(const Stacks *stacks, guint32 stack)
{
    for (guint32 depth = stacks_allocator_depth(stacks, stack); depth--;) {
        const Frame *frame = stacks_frame(stacks, stack, depth);
        if (strstr(frame->function, "alloc") || strstr(frame->function, "free") ||
            g_str_has_prefix(frame->function, "operator new") ||
            g_str_has_prefix(frame->function, "operator delete"))
            return TRUE;
    }
    return FALSE;
}

#define FUNCTION_KEY(thread, frame) \
    KEY_OF(global_id_process(thread), (gintptr)(frame)->function, (gintptr)(frame)->module)

/* A block is often freed on another line, so time goes by the function. */
typedef struct {
    double time, short_lived;
} FunctionChurn;

static void add_allocator_time(const RuleRun *run, Groups *functions)
{
    g_autoptr(Profile) profile =
        profile_of_samples(run->report, (ProfileQuery){run->window, .by_thread = TRUE});
    foreach(const WeightedStack, sum, profile->sums)
    {
        if (!profile->period || !is_in_allocator(profile->stacks, sum->stack))
            continue;
        const Frame *frame = stacks_allocating_frame(profile->stacks, sum->stack);
        FunctionChurn *function = groups_get(functions, FUNCTION_KEY(sum->thread, frame));
        function->time += (double)sum->second_weight;
    }
}

static gboolean churns(const RuleRun *run, const HeapPlace *place)
{
    return place->frame && (double)place->totals.short_lived >= run->options[LEAST_AMOUNT];
}

static gboolean find_churn(RuleRun *run)
{
    g_autoptr(Array) places = places_of(run);
    g_auto(Groups) functions = groups_init(sizeof(FunctionChurn), NULL);
    gboolean has_any = FALSE;
    foreach(const HeapPlace, place, places)
    {
        if (!place->frame)
            continue;
        FunctionChurn *function = groups_get(&functions, FUNCTION_KEY(place->thread, place->frame));
        function->short_lived += (double)place->totals.short_lived;
        has_any |= churns(run, place);
    }
    if (has_any)
        add_allocator_time(run, &functions);
    foreach(const HeapPlace, place, places)
    {
        if (!churns(run, place))
            continue;
        const HeapTotals *totals = &place->totals;
        const FunctionChurn *function =
            groups_get(&functions, FUNCTION_KEY(place->thread, place->frame));
        gint64 time = (gint64)MIN(
            function->time * (double)totals->short_lived / function->short_lived, TIME_LIMIT);
        RULE_FOUND(run, finding_on_thread(time, span_of(run, place), place->thread),
                   value_int(time), value_int(totals->short_lived), value_real(mean_size(totals)),
                   PLACE_CELLS(place));
    }
    return has_heap(run);
}

const Rule heap_churn_rule = {
    .name = "heap_churn",
    .title = "Short-Lived Allocations",
    .problem = "These lines allocated many blocks that were freed within a millisecond. Time is "
               "that of the CPU samples in the allocator, under their function.",
    .advice = "Keep one buffer or object outside the loop and reuse it, reserve a container's room "
              "once, or put small objects on the stack or in an arena.",
    .needs = HEAP_PROFILE,
    .options = {[LEAST_AMOUNT] = {"blocks", 100000, 1, 1e15, "A line has this many such blocks"}},
    .columns = (const TableColumn[]){{"Time", COLUMN_TIME},
                                     {"Blocks", COLUMN_COUNT},
                                     {"Avg Bytes", COLUMN_COUNT},
                                     PLACE_COLUMNS},
    .find = find_churn,
};

static gboolean find_growth(RuleRun *run)
{
    g_autoptr(Array) places = places_of(run);
    foreach(const HeapPlace, place, places)
    {
        const HeapTotals *totals = &place->totals;
        if ((double)totals->grown < 1e6 * run->options[LEAST_AMOUNT] ||
            totals->allocated.blocks < FEWEST_GROWING_BLOCKS)
            continue;
        TimeWindow span = span_of(run, place);
        RULE_FOUND(run, finding_on_thread(totals->grown, span, place->thread),
                   value_int(totals->grown), value_int(totals->allocated.blocks),
                   value_int(time_between(span.start, span.end)), PLACE_CELLS(place));
    }
    return has_heap(run);
}

const Rule heap_growth_rule = {
    .name = "heap_growth",
    .title = "Memory That Only Grows",
    .problem = "What these lines held grew block by block, and did not come down again before the "
               "end. That is a leak, a cache without a limit, or data that the program needs.",
    .advice = "Free what is no longer used, give a cache or a queue a limit, or work through the "
              "data in parts. 'weft stats -r heap_tree:end' shows the callers.",
    .needs = HEAP_PROFILE,
    .options = {[LEAST_AMOUNT] = {"size", 10, 0, 1e9, "A line's memory grows by this many MB"}},
    .columns = (const TableColumn[]){{"Growth", COLUMN_BYTES},
                                     {"Allocations", COLUMN_COUNT},
                                     {"Duration", COLUMN_TIME},
                                     PLACE_COLUMNS},
    .costs_bytes = TRUE,
    .find = find_growth,
};

static gboolean find_refaults(RuleRun *run)
{
    g_autoptr(Array) places = places_of(run);
    foreach(const HeapPlace, place, places)
    {
        const HeapTotals *totals = &place->totals;
        double faulted = (double)totals->faulted;
        if (faulted <= 1e6 * run->options[LEAST_AMOUNT] ||
            faulted < run->options[LEAST_TIMES] * (double)totals->most)
            continue;
        gint64 time = totals->faulted / 1000 * NS_PER_FAULTED_KB;
        RULE_FOUND(run, finding_on_thread(time, span_of(run, place), place->thread),
                   value_int(time), value_int(totals->faulted), value_int(totals->allocated.blocks),
                   value_int(totals->most), PLACE_CELLS(place));
    }
    return has_heap(run);
}

const Rule heap_refault_rule = {
    .name = "heap_refault",
    .title = "Large Blocks Faulted In Again and Again",
    .problem = "These lines got large blocks fresh from the kernel, which faulted in and zeroed "
               "each page, and then gave them back. Time is a low estimate, at 10 GB a second.",
    .advice =
        "Allocate the block once and reuse it, or collect the pieces and join them once. With "
        "glibc, MALLOC_MMAP_MAX_=0 and a large MALLOC_TRIM_THRESHOLD_ keep freed memory.",
    .needs = HEAP_PROFILE,
    .options = {[LEAST_AMOUNT] = {"size", 50, 0, 1e9,
                                  "A line has more than this many MB faulted in"},
                [LEAST_TIMES] = {"times", 3, 1, 1e9,
                                 "That is this many times the most that it held"}},
    .columns = (const TableColumn[]){{"Time", COLUMN_TIME},
                                     {"Faulted In", COLUMN_BYTES},
                                     {"Allocations", COLUMN_COUNT},
                                     {"Most Held", COLUMN_BYTES},
                                     PLACE_COLUMNS},
    .find = find_refaults,
};
