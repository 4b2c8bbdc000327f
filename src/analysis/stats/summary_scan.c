/* Feeds a summary from one table of the report, on all cores. */
#include "analysis/stats/summary.h"

enum {
    /* Where nearly every row has a name of its own, remembering them all would gain nothing. */
    MAX_REMEMBERED_KEYS = 1 << 17,
    MIN_REMEMBERED_KEYS = 1 << 10,
    SHORT_TEXT_WORDS = 4,
    MAX_SHORT_KEYS = 5,
    RECENT_BITS = 12,
    ROWS_BEFORE_RECENT = 4096,
    BATCH_SIZE = 128,
};

/* What `group_of_key` has, apart from groups. */
enum {
    NOT_LABELLED,
    LEFT_OUT,
    FIRST_GROUP,
};

/*
 * Word `position` of a text. Words overlap at its end, and beyond that repeat the last, so that
 * texts of many lengths take the same branches. It identifies the text only with its length.
 */
static inline gint64 word_of_text(const char *text, size_t length, size_t position)
{
    if (length >= 8) {
        gint64 word;
        memcpy(&word, text + MIN(8 * position, length - 8), 8);
        return word;
    }
    if (length < 4)
        return length
                   ? (guint8)*text << 16 | (guint8)text[length / 2] << 8 | (guint8)text[length - 1]
                   : 0;
    guint32 first, last;
    memcpy(&first, text, 4);
    memcpy(&last, text + length - 4, 4);
    return (gint64)((guint64)first << 32 | last);
}

/* A row's keys in a constant length, which takes no loop to hash or compare. */
typedef struct {
    guint32 shape; /* the types, and the length of the one text; 0 if the keys do not fit */
    guint32 group;
    gint64 words[MAX_SHORT_KEYS + SHORT_TEXT_WORDS];
} ShortKey;

typedef struct {
    const StatsQuery *query;
    const SummarySource *source;
    GroupStore *stores;
} ScanJob;

/* One thread's share of a scan. */
typedef struct {
    const ScanJob *job;
    EventScan *scan;
    GroupStore *store;
    size_t key_count;
    gint64 key_masks[MAX_SHORT_KEYS];
    Array *key; /* room for one */
    KeySet keys_seen;
    Array *group_of_key;
    size_t most_keys, rows_seen;
    guint groups_before; /* the first of those keys */
    gboolean folds;
    ShortKey *recent; /* by hash; NULL until the table has proved long */
} ScanPart;

/* Without this, each of PyTorch's ranges would be a new key. */
static inline size_t length_of_text(const ScanPart *part, const ScanValue *text)
{
    return part->folds ? nvtx_folded_length(text->text, text->length) : text->length;
}

/* A key is the types of the values, then their integers or lengths, then any texts. */
static guint32 number_keys(ScanPart *part, const ScanValue *keys, size_t count)
{
    Array *key = array_set_size(array_set_size(part->key, 0), 1 + count);
    for (size_t i = 0; i < count; i++) {
        size_t length = keys[i].text ? length_of_text(part, &keys[i]) : 0;
        array_index(key, gint64, 0) = array_index(key, gint64, 0) << 2 | keys[i].type;
        array_index(key, gint64, 1 + i) = keys[i].integer + (gint64)length;
        gint64 *words = array_extend(key, (length + 7) / 8);
        for (size_t word = 0; 8 * word < length; word++)
            words[word] = word_of_text(keys[i].text, length, word);
    }
    return key_set_add(&part->keys_seen, (const gint64 *)key->data, key->len);
}

static guint32 label_event(ScanPart *part, const BriefEvent *event)
{
    const SummarySource *source = part->job->source;
    Value labels[MAX_LABELS] = {0};
    gboolean counts =
        source->keys ? source->label(source, part->job->query, event->columns, labels)
                     : set_labels(source, labels, event_scan_name(part->scan, event->name_number));
    return counts ? FIRST_GROUP + group_store_find(part->store, labels) : LEFT_OUT;
}

static inline guint32 group_of_number(ScanPart *part, const BriefEvent *event, guint32 number)
{
    guint32 *group = array_slot(part->group_of_key, number);
    return G_LIKELY(*group != NOT_LABELLED) ? *group : (*group = label_event(part, event));
}

G_GNUC_NO_INLINE static guint32 group_of_keys(ScanPart *part, const BriefEvent *event)
{
    return group_of_number(part, event, number_keys(part, event->columns, part->key_count));
}

/* Returns where it would be among the recent ones. */
G_ALWAYS_INLINE static inline ShortKey *make_short_key(const ScanPart *part, const ScanValue *keys,
                                                       size_t count, ShortKey *key)
{
    guint32 shape = 1, text_count = 0;
    const ScanValue *text = NULL;
    guint64 hash = 0;
    for (size_t i = 0; i < count; i++) {
        shape = shape << 2 | keys[i].type;
        key->words[i] = keys[i].integer & part->key_masks[i];
        hash = (hash << 13 | hash >> 51) + key->words[i];
        text = keys[i].text ? &keys[i] : text;
        text_count += keys[i].text != NULL;
    }
    /* A single key is mostly an id, and those are consecutive. */
    if (count == 1) {
        key->shape = text ? 0 : shape;
        return &part->recent[hash % (1 << RECENT_BITS)];
    }
    size_t length = text ? length_of_text(part, text) : 0;
    key->shape = text_count > 1 || length > 8 * SHORT_TEXT_WORDS ? 0 : shape | length << 16;
    for (size_t i = 0; i < SHORT_TEXT_WORDS; i++) {
        key->words[count + i] = word_of_text(text ? text->text : "", length, i);
        hash = (hash << 13 | hash >> 51) + key->words[count + i];
    }
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    return &part->recent[hash >> (64 - RECENT_BITS)];
}

/* All the keys come first, so that the processor fetches their places side by side. */
G_ALWAYS_INLINE static inline void group_by_short_keys(ScanPart *part, const BriefEvent *events,
                                                       size_t count, size_t key_count,
                                                       guint32 *groups)
{
    ShortKey keys[BATCH_SIZE], *places[BATCH_SIZE];
    size_t length = key_count == 1 ? 1 : key_count + SHORT_TEXT_WORDS;
    for (size_t i = 0; i < count; i++) {
        places[i] = make_short_key(part, events[i].columns, key_count, &keys[i]);
        __builtin_prefetch(places[i]);
        __builtin_prefetch(&places[i]->words[length - 1]);
    }
    for (size_t i = 0; i < count; i++) {
        ShortKey *recent = places[i];
        gint64 difference = (recent->shape ^ keys[i].shape) | !keys[i].shape;
        for (size_t word = 0; word < length; word++)
            difference |= recent->words[word] ^ keys[i].words[word];
        if (G_UNLIKELY(difference)) {
            recent->group = group_of_keys(part, &events[i]);
            recent->shape = keys[i].shape;
            memcpy(recent->words, keys[i].words, length * sizeof *recent->words);
        }
        groups[i] = recent->group;
    }
}

static void add_durations(ScanPart *part, const BriefEvent *events, size_t count)
{
    guint32 groups[BATCH_SIZE];
    size_t key_count = part->key_count;
    if (!part->job->source->keys) {
        for (size_t i = 0; i < count; i++)
            groups[i] = group_of_number(part, &events[i], events[i].name_number);
    } else if (!part->recent) {
        for (size_t i = 0; i < count; i++)
            groups[i] = group_of_keys(part, &events[i]);
    } else if (key_count == 1) {
        /* The compiler unrolls the loops for the counts that kernels and ranges have. */
        group_by_short_keys(part, events, count, 1, groups);
    } else if (key_count == MAX_SHORT_KEYS) {
        group_by_short_keys(part, events, count, MAX_SHORT_KEYS, groups);
    } else {
        group_by_short_keys(part, events, count, key_count, groups);
    }
    Series *series = (Series *)part->store->series->data;
    for (size_t i = 0; i < count; i++) {
        if (groups[i] != LEFT_OUT)
            series_add(&series[groups[i] - FIRST_GROUP], events[i].duration);
    }
}

/* The values of a column take the place of the durations. */
static void add_column(ScanPart *part, const BriefEvent *events, size_t count)
{
    BriefEvent valued[BATCH_SIZE];
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const ScanValue *value = &events[i].columns[part->key_count];
        valued[kept] = events[i];
        valued[kept].duration = value->integer;
        kept += !scan_is_null(value);
    }
    add_durations(part, valued, kept);
}

static void forget_keys(ScanPart *part)
{
    key_set_empty(&part->keys_seen);
    g_clear_pointer(&part->recent, g_free);
    array_set_size(part->group_of_key, 0);
    part->rows_seen = 0;
    part->groups_before = part->store->series->len;
}

static void make_room(ScanPart *part, size_t rows)
{
    KeySet *keys = &part->keys_seen;
    part->rows_seen += rows;
    if (!part->recent && part->rows_seen >= ROWS_BEFORE_RECENT && part->job->source->keys &&
        part->key_count <= MAX_SHORT_KEYS)
        part->recent = g_new0(ShortKey, 1 << RECENT_BITS);
    if (group_store_make_room(part->store, rows, key_set_bytes(keys))) {
        if (keys->count > MIN_REMEMBERED_KEYS)
            key_set_clear(keys);
        forget_keys(part);
    } else if (keys->count > part->most_keys && keys->count > part->rows_seen / 2) {
        gboolean are_new = part->store->series->len - part->groups_before > keys->count / 2;
        if (part->most_keys == MAX_REMEMBERED_KEYS)
            key_set_clear(keys);
        part->most_keys = are_new ? MIN_REMEMBERED_KEYS : MAX_REMEMBERED_KEYS;
        forget_keys(part);
    }
}

static void scan_part(EventScan *scan, guint index, void *data)
{
    const ScanJob *job = data;
    const SummarySource *source = job->source;
    ScanPart part = {job,
                     scan,
                     &job->stores[index],
                     event_scan_column_count(scan) - (source->value != NULL),
                     .key = array_new(sizeof(gint64)),
                     .group_of_key = array_new(sizeof(guint32)),
                     .most_keys = MAX_REMEMBERED_KEYS,
                     .folds = source->folds && job->query->variants & VARIANT_FOLDED};
    for (guint i = 0; i < MAX_SHORT_KEYS; i++)
        part.key_masks[i] = i && i == source->process_key ? global_id_process(-1) : -1;
    size_t count;
    for (const BriefEvent *events; (events = event_scan_next_batch(scan, &count));) {
        for (size_t done = 0; done < count; done += BATCH_SIZE)
            (source->value ? add_column : add_durations)(&part, events + done,
                                                         MIN(count - done, BATCH_SIZE));
        make_room(&part, count);
    }
    g_free(part.recent);
    array_unref(part.key);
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
