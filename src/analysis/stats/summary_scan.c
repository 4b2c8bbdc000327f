/* Feeds a summary from one table of the report, on all cores. */
#include "analysis/stats/summary.h"

enum {
    /* Where nearly every row has a name of its own, remembering them all would gain nothing. */
    MAX_REMEMBERED_KEYS = 1 << 17,
    /* Values are added in batches, so that no store holds up the look-up of the next row. */
    BATCH_SIZE = 256,
};

/* What `group_of_key` has, apart from groups. */
enum {
    NOT_LABELLED,
    LEFT_OUT,
    FIRST_GROUP,
};

/* Lays numbers and texts end to end as the words of a key. */
typedef struct {
    gint64 *words;
    size_t length, capacity;
} KeyBuffer;

static inline gint64 *key_extend(KeyBuffer *key, size_t words)
{
    if (G_UNLIKELY(key->length + words > key->capacity)) {
        key->capacity = 2 * (key->length + words);
        key->words = g_renew(gint64, key->words, key->capacity);
    }
    key->length += words;
    return key->words + key->length - words;
}

/* Word by word: hashing would stall on words that memcpy had just stored in pieces. */
static inline void key_append_text(KeyBuffer *key, const char *text, size_t length)
{
    gint64 *words = key_extend(key, 1 + length / 8);
    for (; length >= 8; length -= 8, text += 8)
        memcpy(words++, text, 8);
    guint64 tail = length;
    while (length)
        tail = tail << 8 | (guint8)text[--length];
    *words = (gint64)tail;
}

typedef struct {
    const StatsQuery *query;
    const SummarySource *source;
    GroupStore *stores;
} ScanJob;

/* One thread's share of a scan. */
typedef struct {
    const ScanJob *job;
    GroupStore *store;
    KeyBuffer key;
    KeySet keys_seen;
    Array *group_of_key;
    ScanValue *folded; /* room for a row's keys, if one is to be folded */
} ScanPart;

/* Otherwise each of PyTorch's ranges would be a new key. */
static const ScanValue *fold_keys(ScanPart *part, const ScanValue *keys, size_t count)
{
    guint position = part->job->source->folded_key;
    const ScanValue *name = &keys[position];
    size_t length = name->text ? nvtx_folded_length(name->text, name->length) : name->length;
    if (length == name->length)
        return keys;
    memcpy(part->folded, keys, count * sizeof *keys);
    part->folded[position].length = length;
    return part->folded;
}

/* A key is the types of the values, then their integers or lengths, then any texts. */
G_ALWAYS_INLINE static inline guint32 number_keys(ScanPart *part, const ScanValue *keys,
                                                  size_t count)
{
    KeyBuffer *key = &part->key;
    key->length = 0;
    gint64 *words = key_extend(key, 1 + count), types = 0;
    gboolean has_text = FALSE;
    for (size_t i = 0; i < count; i++) {
        types = types << 2 | keys[i].type;
        words[1 + i] = keys[i].integer + keys[i].length;
        has_text |= keys[i].type == VALUE_TEXT;
    }
    words[0] = types;
    if (!has_text)
        return key_set_add(&part->keys_seen, words, 1 + count);
    for (size_t i = 0; i < count; i++) {
        if (keys[i].text)
            key_append_text(key, keys[i].text, keys[i].length);
    }
    return key_set_add(&part->keys_seen, key->words, key->length);
}

static guint32 label_event(ScanPart *part, const TimedEvent *event)
{
    const SummarySource *source = part->job->source;
    Value labels[MAX_LABELS] = {0};
    gboolean counts = source->keys ? source->label(source, part->job->query, event->columns, labels)
                                   : set_labels(source, labels, event->name);
    return counts ? FIRST_GROUP + group_store_find(part->store, labels) : LEFT_OUT;
}

typedef struct {
    guint32 group;
    gint64 value;
} Pending;

G_ALWAYS_INLINE static inline size_t read_batch(ScanPart *part, EventScan *scan, size_t key_count,
                                                Pending *batch)
{
    const SummarySource *source = part->job->source;
    size_t count = 0;
    for (const TimedEvent *event; count < BATCH_SIZE && (event = event_scan_next(scan));) {
        if (source->value && scan_is_null(&event->columns[key_count]))
            continue;
        const ScanValue *keys =
            G_UNLIKELY(part->folded) ? fold_keys(part, event->columns, key_count) : event->columns;
        guint32 *group =
            array_slot(part->group_of_key,
                       source->keys ? number_keys(part, keys, key_count) : event->name_number);
        if (G_UNLIKELY(*group == NOT_LABELLED))
            *group = label_event(part, event);
        batch[count++] = (Pending){*group, source->value ? event->columns[key_count].integer
                                                         : event_duration(event)};
    }
    return count;
}

static void add_batch(const ScanPart *part, const Pending *batch, size_t count)
{
    Series *series = (Series *)part->store->series->data;
    for (const Pending *pending = batch; pending < batch + count; pending++) {
        if (pending->group != LEFT_OUT)
            series_add(&series[pending->group - FIRST_GROUP], pending->value);
    }
}

static void scan_part(EventScan *scan, guint index, void *data)
{
    const ScanJob *job = data;
    ScanPart part = {job, &job->stores[index], .group_of_key = array_new(sizeof(guint32))};
    size_t key_count = event_scan_column_count(scan) - (job->source->value != NULL);
    if (job->source->folded_key && job->query->variants & VARIANT_FOLDED)
        part.folded = g_new(ScanValue, key_count);
    Pending batch[BATCH_SIZE];
    size_t count, rows = 0;
    do {
        /* The compiler unrolls the hashing for the counts that kernels and ranges have. */
        count = key_count == 1   ? read_batch(&part, scan, 1, batch)
                : key_count == 5 ? read_batch(&part, scan, 5, batch)
                                 : read_batch(&part, scan, key_count, batch);
        add_batch(&part, batch, count);
        rows += count;
        if (group_store_make_room(part.store, count, key_set_bytes(&part.keys_seen)) ||
            (part.keys_seen.count > MAX_REMEMBERED_KEYS && part.keys_seen.count > rows / 2)) {
            key_set_clear(&part.keys_seen);
            array_set_size(part.group_of_key, 0);
            rows = 0;
        }
    } while (count == BATCH_SIZE);
    g_free(part.key.words);
    g_free(part.folded);
    key_set_clear(&part.keys_seen);
    array_unref(part.group_of_key);
    group_store_empty_table(part.store);
}

void summary_scan(Summary *summary, const StatsQuery *query, const SummarySource *source)
{
    g_autofree char *columns = g_strjoin(",", source->keys, source->value, NULL);
    g_autoptr(EventScan) scan = event_scan_new(
        query->report, (source->gpu_markers ? timed_gpu_markers : timed_table)(source->table),
        query->window, source->flags | ONLY_SPANS | (source->keys ? 0 : WITH_FUNCTION), columns);
    guint count = event_scan_part_count(scan);
    ScanJob job = {query, source, group_store_split(&summary->groups, count)};
    event_scan_in_parallel(scan, scan_part, &job);
    group_store_join(&summary->groups, job.stores, count);
}
