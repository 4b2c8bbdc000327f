#include "analysis/stats/group_store.h"

#include "base/containers/heap.h"
#include "base/parallel.h"

enum {
    PART_OF_MEMORY = 4, /* for the tables of one summary */
    LEAST_TABLE_BYTES = 256 << 10,
    PART_OF_MEMORY_FOR_BATCH = 32,
    MAX_BATCH_GROUPS = 4096,
    MIN_VALUES_PER_THREAD = 100000,
    MIN_VALUES_UNWEIGHED = 4096,
    /* So few values take less room than their statistics. */
    MAX_WORDS_RANKED = 4,
};

#define PLACES_PER_PART ((gint64)1 << 40)

/* In place of a record's `used`. */
#define HOLDS_POINTER G_MAXUINT32
#define HOLDS_STATISTICS (G_MAXUINT32 - 1)

static void series_free(void *series)
{
    series_clear(series);
    g_free(series);
}

static void init_share(GroupStore *store, size_t label_count, size_t share)
{
    *store = (GroupStore){{label_count},
                          array_new(sizeof(Series)),
                          share,
                          .pieces = sorter_new_within_limit(share),
                          .long_series = g_ptr_array_new_with_free_func(series_free)};
}

void group_store_init(GroupStore *store, size_t label_count)
{
    init_share(store, label_count, 1);
}

void group_store_clear(GroupStore *store)
{
    label_set_clear(&store->labels);
    foreach(Series, series, store->series) series_clear(series);
    array_unref(store->series);
    sorter_free(store->pieces);
    g_clear_pointer(&store->long_series, g_ptr_array_unref);
}

guint32 group_store_find(GroupStore *store, const Value *labels)
{
    guint32 number = label_set_add(&store->labels, labels);
    if (number == store->series->len)
        array_add(store->series, (Series){0});
    return number;
}

static const void *payload_of(const GroupRecord *record)
{
    return record->labels + record->key.tag;
}

static GroupRecord *add_record(Sorter *sorter, gint64 order, gint64 place, PackedLabels labels,
                               const void *payload, size_t size)
{
    size_t label_size = labels.length * sizeof *labels.words;
    GroupRecord *record = sorter_make(
        sorter, (SorterKey){order, ~place, sizeof *record + label_size + size, labels.length});
    memcpy(record->labels, labels.words, label_size);
    memcpy(record->labels + labels.length, payload, size);
    return record;
}

/* Moves the values out of `series`. A long one stays where it is, and the record points to it. */
static void add_values(GroupStore *store, Sorter *sorter, gint64 order, gint64 place,
                       PackedLabels labels, Series *series)
{
    if (series_is_short(series)) {
        GroupRecord *record = add_record(sorter, order, place, labels, series_words(series),
                                         series->used * sizeof(guint32));
        record->count = series->count;
        record->used = series->used;
        series_clear(series);
        return;
    }
    void *kept = g_memdup2(series, sizeof *series);
    *series = (Series){0};
    g_ptr_array_add(store->long_series, kept);
    GroupRecord *record = add_record(sorter, order, place, labels, &kept, sizeof kept);
    record->count = 0;
    record->used = HOLDS_POINTER;
}

static Series *long_series_of(const GroupRecord *record)
{
    void *series;
    memcpy(&series, payload_of(record), sizeof series);
    return series;
}

void group_record_take_values(const GroupRecord *record, Series *series)
{
    if (record->used == HOLDS_POINTER)
        series_absorb(series, long_series_of(record));
    else
        series_add_words(series, payload_of(record), record->used, record->count);
}

Statistics group_record_statistics(const GroupRecord *record)
{
    if (record->used == HOLDS_STATISTICS)
        return *(const Statistics *)payload_of(record);
    if (record->used == HOLDS_POINTER)
        return series_statistics(long_series_of(record));
    return series_statistics(
        &(Series){record->count, record->used, 1, .words = (guint32 *)payload_of(record)});
}

static void forget_groups(GroupStore *store)
{
    label_set_clear(&store->labels);
    array_unref(store->series);
    store->series = array_new(sizeof(Series));
    store->unweighed = store->short_bytes = 0;
}

void group_store_empty_table(GroupStore *store)
{
    for (guint i = 0; i < store->series->len; i++) {
        PackedLabels labels = label_set_packed(&store->labels, i);
        add_values(store, store->pieces, key_hash(labels.words, labels.length),
                   store->first_place++, labels, &array_index(store->series, Series, i));
    }
    forget_groups(store);
}

/* Long series do not count, because they spill by themselves. */
static gboolean is_full(GroupStore *store, size_t values_added, size_t other_bytes)
{
    store->unweighed += values_added;
    if (store->unweighed > store->series->len + MIN_VALUES_UNWEIGHED) {
        store->unweighed = store->short_bytes = 0;
        foreach(const Series, series, store->series)
        {
            if (series->capacity && series_is_short(series))
                store->short_bytes += (series->capacity + 8) * sizeof(guint32);
        }
    }
    const KeySet *keys = &store->labels.keys;
    size_t bytes = key_set_bytes(keys) + store->series->capacity * sizeof(Series) +
                   store->short_bytes + other_bytes;
    return bytes > MAX(memory_limit() / PART_OF_MEMORY / store->share, LEAST_TABLE_BYTES) ||
           bulk_is_spilled(keys->slots);
}

gboolean group_store_make_room(GroupStore *store, size_t values_added, size_t other_bytes)
{
    gboolean empties = is_full(store, values_added, other_bytes);
    if (empties)
        group_store_empty_table(store);
    return empties;
}

GroupStore *group_store_split(GroupStore *store, guint count)
{
    group_store_empty_table(store);
    GroupStore *parts = g_new(GroupStore, count);
    for (guint i = 0; i < count; i++) {
        init_share(&parts[i], store->labels.width, count);
        parts[i].first_place = store->first_place;
        store->first_place += PLACES_PER_PART;
    }
    return parts;
}

void group_store_join(GroupStore *store, GroupStore *parts, guint count)
{
    for (GroupStore *part = parts; part < parts + count; part++) {
        group_store_empty_table(part);
        sorter_absorb(store->pieces, g_steal_pointer(&part->pieces));
        g_ptr_array_extend_and_steal(store->long_series, g_steal_pointer(&part->long_series));
        group_store_clear(part);
    }
    g_free(parts);
}

/* The first `row_limit` groups so far. */
struct Leaders {
    TimeHeap heap; /* the last of them is on top */
};

void group_ranking_clear(GroupRanking *ranking)
{
    sorter_free(ranking->records);
    if (ranking->leaders)
        g_free(ranking->leaders->heap.entries);
    g_free(ranking->leaders);
}

static Sorter *records_of(GroupRanking *ranking)
{
    return ranking->records ?: (ranking->records = sorter_new_within_limit(1));
}

/* Counts the group. FALSE if it cannot be among the first `row_limit`. */
static gboolean admit(GroupRanking *ranking, gint64 total, gint64 place)
{
    ranking->group_count++;
    ranking->total += total;
    if (!ranking->row_limit)
        return TRUE;
    ranking->leaders = ranking->leaders ?: g_new0(struct Leaders, 1);
    TimeHeap *leaders = &ranking->leaders->heap;
    HeapEntry entry = {total, ~place};
    if (leaders->count < ranking->row_limit)
        heap_push(leaders, entry);
    else if (heap_entry_precedes(leaders->entries, &entry))
        heap_replace_top(leaders, entry);
    else
        return FALSE;
    return TRUE;
}

void group_ranking_add(GroupRanking *ranking, PackedLabels labels, gint64 place,
                       const Statistics *statistics)
{
    if (!admit(ranking, statistics->total, place))
        return;
    GroupRecord *record = add_record(records_of(ranking), ~statistics->total, place, labels,
                                     statistics, sizeof *statistics);
    record->count = 0;
    record->used = HOLDS_STATISTICS;
}

const GroupRecord *group_ranking_next(GroupRanking *ranking)
{
    return sorter_next_or_exit(records_of(ranking));
}

/* Whole groups in the store's table, to be measured side by side. */
typedef struct {
    GroupStore *store;
    Array *places, *statistics;
    size_t value_count;
    int next;
} Batch;

static void measure_groups(guint worker G_GNUC_UNUSED, void *data)
{
    Batch *batch = data;
    const Array *all = batch->store->series;
    int step = (int)(all->len / 256 + 1);
    for (guint first; (first = g_atomic_int_add(&batch->next, step)) < all->len;) {
        for (guint i = first; i < MIN(first + step, all->len); i++)
            array_index(batch->statistics, Statistics, i) =
                series_statistics(&array_index(all, Series, i));
    }
}

static void rank_batch(Batch *batch, GroupRanking *ranking)
{
    GroupStore *store = batch->store;
    guint count = store->series->len, threads = batch->value_count / MIN_VALUES_PER_THREAD;
    array_set_size(batch->statistics, count);
    run_in_parallel(threads > 1 ? MIN(threads, g_get_num_processors()) : 1, measure_groups, batch);
    for (guint i = 0; i < count; i++) {
        const Statistics *statistics = &array_index(batch->statistics, Statistics, i);
        Series *series = &array_index(store->series, Series, i);
        PackedLabels labels = label_set_packed(&store->labels, i);
        gint64 place = array_index(batch->places, gint64, i);
        if (!ranking->keeps_values && (series->used > MAX_WORDS_RANKED || series->pieces))
            group_ranking_add(ranking, labels, place, statistics);
        else if (admit(ranking, statistics->total, place))
            add_values(store, records_of(ranking), ~statistics->total, place, labels, series);
        series_clear(series);
    }
    key_set_empty(&store->labels.keys);
    store->series->len = batch->places->len = batch->value_count = batch->next = 0;
}

static void drop_pieces(GroupStore *store)
{
    sorter_free(store->pieces);
    store->pieces = sorter_new_within_limit(1);
}

void group_store_rank(GroupStore *store, GroupRanking *ranking)
{
    group_store_empty_table(store);
    g_autoptr(Array) places = array_new(sizeof(gint64));
    g_autoptr(Array) statistics = array_new(sizeof(Statistics));
    Batch batch = {store, places, statistics};
    size_t bytes = 0, most_bytes = memory_limit() / PART_OF_MEMORY_FOR_BATCH;
    gint64 hash = 0;
    for (const GroupRecord *piece; (piece = sorter_next_or_exit(store->pieces));) {
        if (piece->key.start != hash && (places->len >= MAX_BATCH_GROUPS || bytes > most_bytes)) {
            rank_batch(&batch, ranking);
            bytes = 0;
        }
        hash = piece->key.start;
        bytes += piece->key.size;
        guint32 number = key_set_add(&store->labels.keys, piece->labels, piece->key.tag);
        if (number == places->len) {
            array_add(places, (gint64){~piece->key.end});
            array_add(store->series, (Series){0});
        }
        Series *series = &array_index(store->series, Series, number);
        batch.value_count -= series->count;
        group_record_take_values(piece, series);
        batch.value_count += series->count;
    }
    rank_batch(&batch, ranking);
    drop_pieces(store);
}

Sorter *group_store_list(GroupStore *store)
{
    group_store_empty_table(store);
    Sorter *listed = sorter_new_within_limit(1);
    for (const SorterKey *piece; (piece = sorter_next_or_exit(store->pieces));) {
        SorterKey *copy = sorter_make(listed, (SorterKey){~piece->end, 0, piece->size, piece->tag});
        memcpy(copy + 1, piece + 1, piece->size - sizeof *piece);
    }
    drop_pieces(store);
    return listed;
}
