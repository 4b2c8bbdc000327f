#include "analysis/stats/totals/partial_summary.h"

#include "analysis/stats/totals/packet.h"
#include "base/parallel.h"
#include "base/spool.h"

enum {
    VALUES_PER_BLOCK = 1 << 14,
    BUCKET_BUDGET = 1 << 18, /* for all groups together */
    MAX_BUCKET_BITS = 12,
};

struct PartialSummary {
    const SummarySpec *spec;
    LabelSet groups;
    Array *moments;
    Spool *values; /* blocks of runs: a group's number, a count, and that many values */
};

PartialSummary *partial_summary_new(const SummarySpec *spec)
{
    PartialSummary *partial = g_new(PartialSummary, 1);
    *partial = (PartialSummary){
        spec, {summary_label_count(spec)}, array_new(sizeof(Moments)), spool_new()};
    return partial;
}

void partial_summary_free(PartialSummary *partial)
{
    if (!partial)
        return;
    label_set_clear(&partial->groups);
    array_unref(partial->moments);
    spool_free(partial->values);
    g_free(partial);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PartialSummary, partial_summary_free)

static guint add_moments(PartialSummary *partial, const Value *labels, Moments more)
{
    guint group = label_set_add(&partial->groups, labels);
    moments_add(array_slot(partial->moments, group), &more);
    return group;
}

void partial_summary_add(PartialSummary *partial, Summary *of_file)
{
    g_autoptr(GString) block = g_string_new(NULL);
    g_autoptr(Sorter) pieces = group_store_list(&of_file->groups);
    for (const GroupRecord *piece; (piece = sorter_next_or_exit(pieces));) {
        Value labels[MAX_LABELS];
        labels_unpack(piece->labels, partial->groups.width, labels);
        g_auto(Series) series = {0};
        group_record_take_values(piece, &series);
        guint group = add_moments(partial, labels, series_moments(&series));
        g_autoptr(Array) values = series_values(&series);
        for (size_t done = 0, count; done < values->len; done += count) {
            count = MIN(values->len - done, VALUES_PER_BLOCK);
            pack_number(block, group);
            pack_number(block, count);
            g_string_append_len(block, (const char *)&array_index(values, gint64, done),
                                (gssize)(count * sizeof(gint64)));
            if (block->len >= VALUES_PER_BLOCK * sizeof(gint64)) {
                spool_append_block(partial->values, block->str, block->len);
                g_string_truncate(block, 0);
            }
        }
    }
    if (block->len)
        spool_append_block(partial->values, block->str, block->len);
}

static void pack_groups(GString *packet, const PartialSummary *partial)
{
    for (guint i = 0; i < partial->groups.keys.count; i++) {
        Value labels[MAX_LABELS];
        label_set_get(&partial->groups, i, labels);
        pack_cells(packet, labels, partial->groups.width);
        g_string_append_len(packet, (const char *)&array_index(partial->moments, Moments, i),
                            sizeof(Moments));
    }
}

static void unpack_groups(const GString *packet, PartialSummary *partial)
{
    for (Cursor cursor = packet_cursor(packet); cursor_left(&cursor);) {
        Value labels[MAX_LABELS];
        Moments moments;
        unpack_cells(&cursor, labels, partial->groups.width);
        cursor_read(&cursor, &moments, sizeof moments);
        add_moments(partial, labels, moments);
    }
}

static void add_groups(PartialSummary *all, const PartialSummary *partial)
{
    for (guint i = 0; i < partial->groups.keys.count; i++) {
        Value labels[MAX_LABELS];
        label_set_get(&partial->groups, i, labels);
        add_moments(all, labels, array_index(partial->moments, Moments, i));
    }
}

/* The groups of all workers, in order of first appearance, without their values. */
static PartialSummary *gather_groups(PartialSummary *const *partials, guint count,
                                     const Workers *workers)
{
    PartialSummary *all = partial_summary_new(partials[0]->spec);
    g_autoptr(GString) packet = g_string_new(NULL);
    if (workers->own_index != 0) {
        for (guint i = 0; i < count; i++)
            pack_groups(packet, partials[i]);
        workers->send(0, packet);
        workers->broadcast(packet);
        unpack_groups(packet, all);
        return all;
    }
    for (guint i = 0; i < count; i++)
        add_groups(all, partials[i]);
    for (guint worker = 1; worker < workers->count; worker++) {
        workers->receive(worker, packet);
        unpack_groups(packet, all);
    }
    if (workers->count > 1) {
        pack_groups(g_string_truncate(packet, 0), all);
        workers->broadcast(packet);
    }
    return all;
}

/* The value wanted is number `rank` of those from `low` to `low + span`. */
typedef struct {
    gint64 low;
    guint64 span, rank;
    guint shift;   /* from a value's distance above `low` to its bucket */
    size_t counts; /* where its buckets begin among the counters */
} Search;

typedef struct {
    Search middles[2];
} Group;

typedef struct {
    PartialSummary *const *partials;
    guint32 **group_numbers; /* for each partial, the workers' number of each of its groups */
    Group *groups;
    guint group_count;
    size_t counter_count;
    guint64 **counters; /* for each partial */
} MedianSearch;

static Search search_for(const Moments *moments, gint64 rank)
{
    if (rank <= 0 || rank == moments->count - 1)
        return (Search){rank <= 0 ? moments->min : moments->max};
    return (Search){moments->min, (guint64)moments->max - (guint64)moments->min, rank};
}

static Group group_of(const Moments *moments)
{
    return (Group){
        {search_for(moments, (moments->count - 1) / 2), search_for(moments, moments->count / 2)},
    };
}

/* Until the two middle values part, one histogram serves both. */
static gboolean has_own_histogram(const Group *group, int side)
{
    const Search *lower = &group->middles[0], *search = &group->middles[side];
    return search->span && (side == 0 || search->low != lower->low || search->span != lower->span);
}

/* FALSE if nothing is left to count. */
static gboolean lay_out_counters(MedianSearch *selection)
{
    if (!selection->group_count)
        return FALSE;
    Group *groups = selection->groups, *end = groups + selection->group_count;
    size_t histograms = 1, used = 0;
    for (Group *group = groups; group < end; group++)
        histograms += has_own_histogram(group, 0) + has_own_histogram(group, 1);
    guint bits = CLAMP(g_bit_storage(BUCKET_BUDGET / histograms) - 1, 2, MAX_BUCKET_BITS);
    for (Group *group = groups; group < end; group++) {
        for (int side = 0; side < 2; side++) {
            Search *search = &group->middles[side];
            gboolean has_own = has_own_histogram(group, side);
            search->shift = MAX(g_bit_storage(search->span), bits) - bits;
            search->counts = has_own ? used : group->middles[0].counts;
            used += has_own ? (search->span >> search->shift) + 1 : 0;
        }
    }
    selection->counter_count = used;
    return used > 0;
}

static void count_into_buckets(guint64 *counters, Search search, const gint64 *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        guint64 distance = (guint64)values[i] - (guint64)search.low;
        if (distance <= search.span)
            counters[search.counts + (distance >> search.shift)]++;
    }
}

static void count_partial(guint index, void *data)
{
    const MedianSearch *selection = data;
    guint64 *counters = selection->counters[index] = bulk_new0(guint64, selection->counter_count);
    g_autoptr(GString) block = g_string_new(NULL);
    for (guint64 offset = 0;
         spool_next_block(selection->partials[index]->values, &offset, block);) {
        const gint64 *run = (const gint64 *)block->str, *end = run + block->len / sizeof *run;
        for (; run < end; run += 2 + run[1]) {
            const Group *group = &selection->groups[selection->group_numbers[index][run[0]]];
            for (int side = 0; side < 2; side++) {
                if (has_own_histogram(group, side))
                    count_into_buckets(counters, group->middles[side], run + 2, run[1]);
            }
        }
    }
}

static void narrow(Search *search, const guint64 *counters)
{
    if (!search->span)
        return;
    guint64 bucket = 0, last = search->span >> search->shift;
    for (; bucket < last && search->rank >= counters[search->counts + bucket]; bucket++)
        search->rank -= counters[search->counts + bucket];
    guint64 skipped = bucket << search->shift;
    search->low = (gint64)((guint64)search->low + skipped);
    search->span = MIN(search->span - skipped, ((guint64)1 << search->shift) - 1);
}

static void make_pass(MedianSearch *selection, guint count, const Workers *workers)
{
    run_in_parallel(count, count_partial, selection);
    bulk_autofree guint64 *counters = selection->counters[0];
    for (guint partial = 1; partial < count; partial++) {
        bulk_autofree guint64 *more = selection->counters[partial];
        for (size_t i = 0; i < selection->counter_count; i++)
            counters[i] += more[i];
    }
    if (workers->count > 1)
        workers->sum(counters, selection->counter_count);

    for (guint i = 0; i < selection->group_count; i++) {
        Group *group = &selection->groups[i];
        narrow(&group->middles[0], counters);
        narrow(&group->middles[1], counters);
    }
}

Table *partial_summaries_table(PartialSummary *const *partials, guint count, const Workers *workers)
{
    g_autoptr(PartialSummary) all = gather_groups(partials, count, workers);
    const Moments *moments = (const Moments *)all->moments->data;
    guint group_count = all->moments->len;
    bulk_autofree Group *groups = bulk_new(Group, group_count);
    for (guint i = 0; i < group_count; i++)
        groups[i] = group_of(&moments[i]);

    g_autoptr(GPtrArray) numbers = g_ptr_array_new_with_free_func(bulk_free);
    for (guint partial = 0; partial < count; partial++) {
        const LabelSet *own = &partials[partial]->groups;
        guint32 *of_tally = bulk_new(guint32, own->keys.count);
        for (guint i = 0; i < own->keys.count; i++) {
            PackedLabels labels = label_set_packed(own, i);
            of_tally[i] = key_set_find(&all->groups.keys, labels.words, labels.length);
        }
        g_ptr_array_add(numbers, of_tally);
    }
    g_autofree guint64 **counters = g_new(guint64 *, count);
    MedianSearch selection = {partials, (guint32 **)numbers->pdata, groups, group_count,
                              .counters = counters};
    while (lay_out_counters(&selection))
        make_pass(&selection, count, workers);
    if (workers->own_index != 0)
        return NULL;

    g_auto(GroupRanking) ranking = {0};
    for (guint i = 0; i < group_count; i++) {
        const Search *middles = groups[i].middles;
        Statistics statistics = moments_statistics(&moments[i], middles[0].low, middles[1].low);
        group_ranking_add(&ranking, label_set_packed(&all->groups, i), i, &statistics);
    }
    return summary_table_of(all->spec, &ranking, (TableDrain){0});
}
