#include "analysis/waits/repeats.h"

#include "analysis/waits/condense.h"
#include "model/events/events.h"

enum {
    LEAST_COUNT = 8,
    /* Together they must take this part of the time. */
    LEAST_PART = 10,
    SLOW_TIMES = 2,
    OUTLIER_TIMES = 4,
    /* An outlier must also have cost this part of the time. */
    OUTLIER_PART = 200,
    /* After so many ranges, only those are read that last this part of the time. */
    MOST_RANGES = 100000,
    LONG_RANGE_PART = 20000,
    /* A longer path is not walked a second time for its steady state. */
    MOST_STEPS = 200000,
    USUAL_ONES_SEARCHED = 100,
};

typedef struct {
    gint64 shortest;
    NvtxRanges *list;
} Wanted;

typedef struct {
    const Waits *waits;
    const Array *ranges;
    GPtrArray *instances; /* NvtxRange, in order */
    gint64 thread_count;
    Repeats *repeats;
} Search;

static gint64 length_of(const NvtxRange *range)
{
    return time_between(range->start, range->end);
}

static guint32 thread_of(const Search *search, const NvtxRange *range)
{
    return waits_find_thread(search->waits, range->label->thread);
}

static gboolean is_wanted(gint64 thread G_GNUC_UNUSED, gint64 start, gint64 end, void *data)
{
    return time_between(start, end) >= ((const Wanted *)data)->shortest;
}

static void *load_ranges(Report *report)
{
    Wanted *wanted = g_new0(Wanted, 1);
    wanted->shortest = report_duration(report) / LONG_RANGE_PART;
    wanted->list = nvtx_ranges_read(report, &(RangeQuery){ALL_TIME, NAMES_FOLDED, is_wanted, wanted,
                                                          .first_count = MOST_RANGES});
    return wanted;
}

static void free_ranges(void *wanted)
{
    nvtx_ranges_free(((Wanted *)wanted)->list);
    g_free(wanted);
}

static void transfer_ranges(Archive *archive, Report *report, void *data)
{
    Wanted *wanted = data;
    archive_value(archive, &wanted->shortest);
    nvtx_ranges_transfer(archive, report, &wanted->list);
}

static const ReportCache ranges_cache = {load_ranges,   free_ranges,    .is_bulky = TRUE,
                                         "long ranges", sizeof(Wanted), transfer_ranges};

const Array *repeats_ranges(Report *report)
{
    const Wanted *wanted = report_cached(report, &ranges_cache);
    return wanted->list->ranges->len ? wanted->list->ranges : NULL;
}

static const char *stem_of(Report *report, const char *text)
{
    size_t length = strlen(text);
    while (length && g_ascii_isdigit(text[length - 1]))
        length--;
    if (!text[length] || !length || !strchr(" _#:=-", text[length - 1]))
        return text;
    while (length && strchr(" _#:=-", text[length - 1]))
        length--;
    return length ? report_intern_printf(report, "%.*s", (int)length, text) : text;
}

const char *range_stem(Report *report, Groups *known, const NvtxRange *range)
{
    const char **stem = groups_get(known, KEY_OF((gintptr)range->label));
    return *stem = *stem ?: stem_of(report, range->label->text);
}

typedef struct {
    gint64 time, count, from, until;
    gint64 thread;
    const char *stem;
} Series;

/* PyTorch's are called from all over, so none is a loop's body. */
static gboolean is_operator(const char *name)
{
    return g_str_has_prefix(name, "aten::") || g_str_has_prefix(name, "autograd::") ||
           g_str_has_prefix(name, "torch::") || g_str_has_prefix(name, "c10d::") ||
           g_str_has_suffix(name, "Backward0");
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE((*(NvtxRange *const *)left)->start, (*(NvtxRange *const *)right)->start);
}

/*
 * Fills in the instances of the one that takes the most time of a thread, on all the threads of
 * that process. One inside another is no instance.
 */
static const char *find_instances(Search *search, TimeWindow window)
{
    g_auto(Groups) stems = groups_init(sizeof(const char *), NULL);
    g_auto(Groups) all = groups_init(sizeof(Series), NULL);
    bulk_autofree guint32 *series_of = bulk_new(guint32, search->ranges->len);
    Series best = {.time = (window.end - window.start) / LEAST_PART};
    for (guint i = 0; i < search->ranges->len; i++) {
        const NvtxRange *range = &array_index(search->ranges, NvtxRange, i);
        const char *stem = range_stem(search->waits->report, &stems, range);
        Series *series = groups_get(&all, KEY_OF(range->label->thread, (gintptr)stem));
        series_of[i] = NOBODY;
        if (range->start < MAX(series->until, window.start) || range->end > window.end)
            continue;
        *series = (Series){series->time + length_of(range),
                           series->count + 1,
                           series->count ? series->from : range->start,
                           range->end,
                           range->label->thread,
                           stem};
        series_of[i] = series - (Series *)all.records->data;
    }
    foreach(const Series, series, all.records)
    {
        /* One that leaves most of the time between its instances is no loop's body. */
        if (series->count >= LEAST_COUNT && !is_operator(series->stem) &&
            series->time >= best.time && series->time > (series->until - series->from) / 2 &&
            waits_find_thread(search->waits, series->thread) != NOBODY)
            best = *series;
    }
    g_autofree guint8 *is_chosen = g_new0(guint8, all.records->len);
    for (guint i = 0; best.stem && i < all.records->len; i++) {
        const Series *series = &array_index(all.records, Series, i);
        is_chosen[i] = series->stem == best.stem &&
                       global_id_process(series->thread) == global_id_process(best.thread) &&
                       waits_find_thread(search->waits, series->thread) != NOBODY;
        search->thread_count += is_chosen[i];
    }
    for (guint i = 0; best.stem && i < search->ranges->len; i++) {
        if (series_of[i] != NOBODY && is_chosen[series_of[i]])
            g_ptr_array_add(search->instances, &array_index(search->ranges, NvtxRange, i));
    }
    g_ptr_array_sort(search->instances, compare_starts);
    return best.stem;
}

static Array *shares_in(const Search *search, TimeWindow window, const NvtxRange *on_thread_of)
{
    g_autoptr(CriticalPath) path =
        critical_path_of_thread(search->waits, window, thread_of(search, on_thread_of));
    g_autoptr(Array) parts = critical_path_parts(path, search->ranges);
    return shares_condensed(search->waits->report, parts);
}

static void add_functions(KeySet *functions, Namer *namer, const Stacks *stacks, guint32 stack)
{
    guint32 depth = 0;
    for (const Frame *frame; (frame = next_users_frame(stacks, stack, &depth));)
        key_set_add(functions, KEY_OF((gintptr)name_of_frame(namer, frame)));
}

/* Those on the stacks of some instances that took the usual time. */
static KeySet usual_functions(const Search *search, Namer *namer)
{
    const Waits *waits = search->waits;
    KeySet functions = {0};
    g_auto(KeySet) stacks = {0};
    guint stride = search->instances->len / USUAL_ONES_SEARCHED + 1;
    for (guint i = 0; i < search->instances->len; i += stride) {
        const NvtxRange *range = search->instances->pdata[i];
        if (length_of(range) / SLOW_TIMES > search->repeats->median)
            continue;
        const WaitingThread *thread = waits_thread(waits, thread_of(search, range));
        for (guint at = thread_first_sample(thread, range->start),
                   end = thread_first_sample(thread, range->end);
             at < end; at++)
            key_set_add(&stacks, KEY_OF(TRUE, array_index(thread->samples, Sample, at).stack));
        for (guint at = first_at_time(thread->waits, range->start),
                   end = first_at_time(thread->waits, range->end);
             at < end; at++) {
            const Wait *wait = &array_index(thread->waits, Wait, at);
            key_set_add(&stacks, KEY_OF(FALSE, wait->has_cuda_stack ? 0 : wait->stack));
        }
    }
    for (guint32 i = 0; i < stacks.count; i++) {
        const gint64 *key = key_set_key(&stacks, i);
        add_functions(&functions, namer, key[0] ? waits->sample_stacks : waits->stacks, key[1]);
    }
    return functions;
}

/* The outermost function at `time` that the usual instances do not have. */
static const char *unusual_function_at(const Search *search, Namer *namer, const KeySet *usual,
                                       const NvtxRange *range, gint64 time)
{
    const WaitingThread *thread = waits_thread(search->waits, thread_of(search, range));
    const Wait *wait = thread_wait_at(thread, time);
    gboolean is_call = wait && wait->stack && !wait->has_cuda_stack;
    const Sample *sample = thread_nearest_sample(thread, time, range->start, range->end);
    const Stacks *stacks = is_call ? search->waits->stacks : search->waits->sample_stacks;
    guint32 stack = is_call ? wait->stack : sample ? sample->stack : 0, depth = 0;
    const char *unusual = NULL;
    for (const Frame *frame; (frame = next_users_frame(stacks, stack, &depth));) {
        const char *name = name_of_frame(namer, frame);
        if (key_set_find(usual, KEY_OF((gintptr)name)) != KEY_ABSENT)
            break;
        unusual = frame->is_unresolved ? unusual : name;
    }
    /* Where the usual ones have no stacks at all, every function would be unusual. */
    return usual->count ? unusual : NULL;
}

static const char *range_inside(const Search *search, const NvtxRange *outer, gint64 time)
{
    const NvtxRange *inner = nvtx_range_at(search->ranges, outer->label->thread, time);
    while (inner && inner != outer && length_of(inner) <= length_of(outer) / 2)
        inner = nvtx_parent(inner);
    return inner && inner->start >= outer->start && length_of(inner) < length_of(outer)
               ? inner->label->text
               : NULL;
}

static void explain_outlier(const Search *search, Namer *namer, const KeySet *usual,
                            const NvtxRange *range, Outlier *outlier)
{
    g_autoptr(Array) shares = shares_in(search, outlier->window, range);
    /* Long work is preempted more than short work is, but the work is the cause. */
    foreach(const PathShare, share, shares)
    {
        if (!outlier->share.time || (outlier->share.kind == TIME_NO_CPU &&
                                     share->time / SLOW_TIMES > search->repeats->median))
            outlier->share = *share;
    }
    if (share_lacks_cpu(&outlier->share))
        return;
    gint64 third = length_of(range) / 3;
    const char *early = unusual_function_at(search, namer, usual, range, range->start + third);
    const char *late = unusual_function_at(search, namer, usual, range, range->end - third);
    outlier->inside = early && early == late
                          ? early
                          : range_inside(search, range, range->start + length_of(range) / 2);
}

static int compare_lengths(const void *left, const void *right)
{
    return COMPARE(length_of(*(NvtxRange *const *)right), length_of(*(NvtxRange *const *)left));
}

static void find_outliers(const Search *search, const GPtrArray *longest_first, gint64 wall,
                          gboolean has_all)
{
    Repeats *repeats = search->repeats;
    g_auto(Namer) namer = namer_init(search->waits);
    g_auto(KeySet) usual = {0};
    for (guint i = 0; i < longest_first->len; i++) {
        NvtxRange *range = longest_first->pdata[i];
        if (length_of(range) / OUTLIER_TIMES < repeats->median ||
            length_of(range) < wall / OUTLIER_PART)
            break;
        if (range->start < repeats->steady.start || repeats->outlier_count++ >= MOST_OUTLIERS)
            continue;
        if (repeats->outlier_count == 1)
            usual = usual_functions(search, &namer);
        Outlier *outlier = &repeats->outliers[repeats->outlier_count - 1];
        guint index = 0;
        g_ptr_array_find(search->instances, range, &index);
        outlier->window = (TimeWindow){range->start, range->end};
        outlier->name =
            range->label->text != repeats->name ? range->label->text
            : has_all ? report_intern_printf(search->waits->report, "%s %u", repeats->name, index)
                      : NULL;
        explain_outlier(search, &namer, &usual, range, outlier);
    }
}

static void describe(Search *search, const CriticalPath *path, const Wanted *wanted)
{
    Repeats *repeats = search->repeats;
    NvtxRange **instances = (NvtxRange **)search->instances->pdata;
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy(search->instances, NULL, NULL);
    g_ptr_array_sort(sorted, compare_lengths);
    repeats->count = sorted->len;
    repeats->thread_count = search->thread_count;
    repeats->median = MAX(length_of(sorted->pdata[sorted->len / 2]), 1);
    while (repeats->slow_count < repeats->count / 4 &&
           length_of(instances[repeats->slow_count]) / SLOW_TIMES >= repeats->median)
        repeats->slow_count++;
    repeats->startup = (TimeWindow){path->start, instances[repeats->slow_count]->start};
    const NvtxRange *last = instances[sorted->len - 1];
    for (guint i = 0; i < sorted->len; i++)
        last = instances[i]->end > last->end ? instances[i] : last;
    repeats->steady = (TimeWindow){repeats->startup.end, last->end};
    repeats->startup_shares = shares_in(search, repeats->startup, instances[repeats->slow_count]);
    if (path->steps.count <= MOST_STEPS)
        repeats->steady_shares = shares_in(search, repeats->steady, last);
    gboolean has_all =
        path->start == 0 &&
        (!wanted->list->goes_past_first_count ||
         length_of(sorted->pdata[sorted->len - 1]) / OUTLIER_TIMES > wanted->shortest);
    find_outliers(search, sorted, critical_path_length(path), has_all);
}

Repeats *repeats_on(const CriticalPath *path)
{
    Report *report = path->waits->report;
    if (!report_has_rows(report, "NVTX_EVENTS"))
        return NULL;
    const Wanted *wanted = report_cached(report, &ranges_cache);
    g_autoptr(GPtrArray) instances = g_ptr_array_new();
    Search search = {path->waits, wanted->list->ranges, instances};
    const char *name = find_instances(&search, (TimeWindow){path->start, path->end});
    if (name) {
        search.repeats = g_new0(Repeats, 1);
        search.repeats->name = name;
        describe(&search, path, wanted);
    }
    /* If the shorter ones were not read, the count and the median would both be wrong. */
    if (name && wanted->list->goes_past_first_count &&
        search.repeats->median / OUTLIER_TIMES < wanted->shortest)
        g_clear_pointer(&search.repeats, repeats_free);
    return search.repeats;
}

void repeats_free(Repeats *repeats)
{
    if (!repeats)
        return;
    array_unref(repeats->startup_shares);
    g_clear_pointer(&repeats->steady_shares, array_unref);
    g_free(repeats);
}
