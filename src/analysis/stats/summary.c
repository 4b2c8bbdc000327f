#include "analysis/stats/summary.h"

#include <string.h>

#include "base/containers/key_set.h"
#include "base/containers/ordering.h"
#include "base/parallel.h"

enum {
    MIN_VALUES_PER_THREAD = 100000,
    MIN_VALUES_FOR_FORECAST = 256,
    PREFETCH_BYTES = 128,
    PREFETCH_ROWS = 8,
    MAX_SHARES = 4096, /* of the groups, which threads take in turn */
    /* Where nearly every row has a name of its own, remembering them all would gain nothing. */
    MAX_REMEMBERED_KEYS = 1 << 17,
};

/* One block, with the texts of its labels at the end, since there may be millions. */
typedef struct {
    Series series;
    guint32 hash;
    Value labels[];
} Group;

/* Lays numbers and texts end to end as the words of a key. */
typedef struct {
    gint64 *words;
    size_t length, capacity;
} KeyBuffer;

struct Summary {
    const SummarySpec *spec;
    size_t label_count;
    GPtrArray *groups;
    /* Finds a group by its labels. A KeySet would hold a second copy of them. */
    KeySlot *slots;
    size_t slot_count; /* a power of two */
    KeyBuffer key;
};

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

static void group_free(void *group)
{
    if (group)
        series_clear(&((Group *)group)->series);
    g_free(group);
}

Summary *summary_new(const SummarySpec *spec)
{
    Summary *summary = g_new0(Summary, 1);
    summary->spec = spec;
    while (spec->labels[summary->label_count].name)
        summary->label_count++;
    summary->groups = g_ptr_array_new_with_free_func(group_free);
    return summary;
}

void summary_free(Summary *summary)
{
    if (!summary)
        return;
    g_free(summary->slots);
    g_ptr_array_unref(summary->groups);
    g_free(summary->key.words);
    g_free(summary);
}

static guint32 hash_labels(Summary *summary, const Value *labels)
{
    KeyBuffer *key = &summary->key;
    key->length = 0;
    for (size_t i = 0; i < summary->label_count; i++) {
        if (labels[i].type == VALUE_TEXT)
            key_append_text(key, labels[i].text, strlen(labels[i].text));
        else
            *key_extend(key, 1) = labels[i].integer;
    }
    return key_hash(key->words, key->length);
}

static gboolean has_labels(const Summary *summary, guint group, const Value *labels)
{
    const Value *own = summary_group_labels(summary, group);
    for (size_t i = 0; i < summary->label_count; i++) {
        if (own[i].type != labels[i].type ||
            (own[i].type == VALUE_TEXT ? strcmp(own[i].text, labels[i].text) != 0
                                       : own[i].integer != labels[i].integer))
            return FALSE;
    }
    return TRUE;
}

static void grow_slots(Summary *summary)
{
    g_autofree KeySlot *old = summary->slots;
    size_t old_count = summary->slot_count, count = MAX(2 * old_count, 64);
    summary->slots = g_new0(KeySlot, count);
    summary->slot_count = count;
    for (size_t i = 0; i < old_count; i++) {
        size_t at = old[i].hash & (count - 1);
        while (old[i].number && summary->slots[at].number)
            at = (at + 1) & (count - 1);
        if (old[i].number)
            summary->slots[at] = old[i];
    }
}

/* The number of the group with these labels. If that is the next, the caller must add the group. */
static guint number_group(Summary *summary, guint32 hash, const Value *labels)
{
    if (2 * (size_t)summary->groups->len >= summary->slot_count)
        grow_slots(summary);
    for (size_t at = hash;; at++) {
        KeySlot *slot = &summary->slots[at & (summary->slot_count - 1)];
        if (!slot->number)
            *slot = (KeySlot){hash, summary->groups->len + 1};
        else if (slot->hash != hash || !has_labels(summary, slot->number - 1, labels))
            continue;
        return slot->number - 1;
    }
}

static Group *group_new(guint32 hash, const Value *labels, size_t count)
{
    size_t size = sizeof(Group) + count * sizeof(Value);
    for (size_t i = 0; i < count; i++)
        size += labels[i].type == VALUE_TEXT ? strlen(labels[i].text) + 1 : 0;
    Group *group = g_malloc(size);
    *group = (Group){.hash = hash};
    char *texts = (char *)(group->labels + count);
    for (size_t i = 0; i < count; i++) {
        group->labels[i] = labels[i];
        if (labels[i].type == VALUE_TEXT) {
            group->labels[i].text = texts;
            texts = g_stpcpy(texts, labels[i].text) + 1;
        }
    }
    return group;
}

guint summary_group(Summary *summary, const Value *labels)
{
    guint32 hash = hash_labels(summary, labels);
    guint number = number_group(summary, hash, labels);
    if (number == summary->groups->len)
        g_ptr_array_add(summary->groups, group_new(hash, labels, summary->label_count));
    return number;
}

Series *summary_series(Summary *summary, const Value *labels)
{
    guint number = summary_group(summary, labels);
    return &((Group *)summary->groups->pdata[number])->series;
}

guint summary_group_count(const Summary *summary)
{
    return summary->groups->len;
}

const Value *summary_group_labels(const Summary *summary, guint group)
{
    return ((const Group *)summary->groups->pdata[group])->labels;
}

const Series *summary_group_series(const Summary *summary, guint group)
{
    return &((const Group *)summary->groups->pdata[group])->series;
}

size_t summary_label_count(const Summary *summary)
{
    return summary->label_count;
}

static void reserve(Series *series, size_t capacity)
{
    if (capacity > series->capacity) {
        series->capacity = capacity;
        series->values = bulk_renew(gint64, series->values, capacity);
    }
}

/* Moves the values out of `part`. */
static void summary_merge(Summary *summary, Summary *part)
{
    for (guint i = 0; i < part->groups->len; i++) {
        Group *group = part->groups->pdata[i];
        guint number = number_group(summary, group->hash, group->labels);
        if (number == summary->groups->len) {
            g_ptr_array_add(summary->groups, g_steal_pointer(&part->groups->pdata[i]));
            continue;
        }
        Series *from = &group->series, *into = &((Group *)summary->groups->pdata[number])->series;
        if (from->count == 0)
            continue;
        reserve(into, into->count + from->count);
        memcpy(into->values + into->count, from->values, from->count * sizeof(gint64));
        into->count += from->count;
        series_clear(from);
    }
}

typedef struct {
    const StatsQuery *query;
    const SummarySource *source;
    Summary **parts;
    guint part_count;
} ScanJob;

/* One thread's share of a scan. */
typedef struct {
    const ScanJob *job;
    Summary *summary;
    KeyBuffer key;
    KeySet keys_seen;
    GPtrArray *series_of_key; /* NULL for rows that are left out */
    ScanValue *folded;        /* room for a row's keys, if one is to be folded */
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

static void label_new_keys(ScanPart *part, const TimedEvent *event)
{
    const SummarySource *source = part->job->source;
    Value labels[MAX_LABELS] = {0};
    gboolean counts = source->keys ? source->label(source, part->job->query, event->columns, labels)
                                   : set_labels(source, labels, event->name);
    g_ptr_array_add(part->series_of_key, counts ? summary_series(part->summary, labels) : NULL);
}

/* Values are added in batches, so that no store holds up the look-up of the next row. */
enum {
    BATCH_SIZE = 256,
};
typedef struct {
    guint32 key;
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
        guint32 number = source->keys ? number_keys(part, keys, key_count) : event->name_number;
        if (G_UNLIKELY(number == part->series_of_key->len))
            label_new_keys(part, event);
        batch[count++] = (Pending){number, source->value ? event->columns[key_count].integer
                                                         : event_duration(event)};
    }
    return count;
}

/*
 * Copying values, and the fresh pages for each copy, would take a fifth of a summary's time. So a
 * series heads for the size that it will have if the rest of the table is like what has been read.
 */
static void grow_by_forecast(Series *series, double share_read)
{
    size_t count = series->count;
    if (count < MIN_VALUES_FOR_FORECAST || share_read <= 0) {
        series_grow(series);
        return;
    }
    double forecast = 1.1 * (double)count / share_read;
    while (forecast > 6.0 * (double)count)
        forecast /= 4;
    reserve(series, MAX((size_t)forecast, count + count / 4));
}

static void add_batch(const ScanPart *part, const Pending *batch, size_t count, double share_read)
{
    Series **series_of_key = (Series **)part->series_of_key->pdata;
    for (const Pending *pending = batch; pending < batch + count; pending++) {
        Series *series = series_of_key[pending->key];
        if (!series)
            continue;
        if (G_UNLIKELY(series->count == series->capacity))
            grow_by_forecast(series, share_read);
        gint64 *place = &series->values[series->count++];
        *place = pending->value;
        /* The processor follows only a few streams by itself. */
        __builtin_prefetch((const void *)((uintptr_t)place + PREFETCH_BYTES), 1);
    }
}

static void scan_part(EventScan *scan, guint index, void *data)
{
    const ScanJob *job = data;
    ScanPart part = {job, job->parts[index], .series_of_key = g_ptr_array_new()};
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
        /* The first part's series will take in those of the others. */
        add_batch(&part, batch, count, event_scan_share_read(scan) / (index ? 1 : job->part_count));
        rows += count;
        if (part.keys_seen.count > MAX_REMEMBERED_KEYS && part.keys_seen.count > rows / 2) {
            key_set_clear(&part.keys_seen);
            g_ptr_array_set_size(part.series_of_key, 0);
            rows = 0;
        }
    } while (count == BATCH_SIZE);
    g_free(part.key.words);
    g_free(part.folded);
    key_set_clear(&part.keys_seen);
    g_ptr_array_unref(part.series_of_key);
}

void summary_scan(Summary *summary, const StatsQuery *query, const SummarySource *source)
{
    g_autofree char *columns = g_strjoin(",", source->keys, source->value, NULL);
    g_autoptr(EventScan) scan = event_scan_new(
        query->report, (source->gpu_markers ? timed_gpu_markers : timed_table)(source->table),
        query->window, source->flags | ONLY_SPANS | (source->keys ? 0 : WITH_FUNCTION), columns);
    guint count = event_scan_part_count(scan);
    g_autofree Summary **parts = g_new(Summary *, count);
    for (guint i = 0; i < count; i++)
        parts[i] = i == 0 ? summary : summary_new(summary->spec);
    event_scan_in_parallel(scan, scan_part, &(ScanJob){query, source, parts, count});
    for (guint i = 1; i < count; i++) {
        summary_merge(summary, parts[i]);
        summary_free(parts[i]);
    }
}

Summary *summary_collect(const SummarySpec *spec, const StatsQuery *query)
{
    Summary *summary = summary_new(spec);
    for (const SummarySource *source = spec->sources; source->table; source++)
        (spec->collect ?: summary_scan)(summary, query, source);
    return summary;
}

typedef struct {
    const Summary *summary;
    Statistics *by_group;
    int next;
} StatisticsJob;

static void compute_statistics(guint worker G_GNUC_UNUSED, void *data)
{
    StatisticsJob *job = data;
    const GPtrArray *groups = job->summary->groups;
    int share = (int)(groups->len / MAX_SHARES + 1);
    for (guint first; (first = g_atomic_int_add(&job->next, share)) < groups->len;) {
        for (guint i = first; i < MIN(first + share, groups->len); i++)
            job->by_group[i] = series_statistics(&((Group *)groups->pdata[i])->series);
    }
}

static Statistics *measure_groups(const Summary *summary)
{
    size_t value_count = 0;
    for (guint i = 0; i < summary->groups->len; i++)
        value_count += summary_group_series(summary, i)->count;
    StatisticsJob job = {summary, g_new(Statistics, summary->groups->len)};
    run_in_parallel(CLAMP(value_count / MIN_VALUES_PER_THREAD, 1, g_get_num_processors()),
                    compute_statistics, &job);
    return job.by_group;
}

/* Largest total first. Ties stay in order of first appearance. */
static Ordering rank_groups(const Summary *summary, const Statistics *by_group)
{
    Ordering ranks = ordering_init(summary->groups->len);
    ORDER_BY(&ranks, group, ~by_group[group].total);
    return ranks;
}

void table_add_statistics_columns(Table *table, const char *prefix, ColumnKind kind)
{
    static const TableColumn columns[] = {
        {"Avg", .role = HOLDS_MEAN, .detail = 1},
        {"Med", .role = HOLDS_MEDIAN, .detail = 3},
        {"Min", .role = HOLDS_MIN, .detail = 4},
        {"Max", .role = HOLDS_MAX, .detail = 2},
        {"StdDev", .role = HOLDS_DEVIATION, .detail = 5},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        g_autofree char *name = g_strconcat(prefix, columns[i].name, NULL);
        table_add_column(
            table, (TableColumn){name, kind, columns[i].role, TOTAL_EMPTY, columns[i].detail});
    }
}

void table_add_statistics(Table *table, const Statistics *statistics)
{
    if (statistics->count)
        TABLE_ADD(table, value_real(statistics->mean), value_real(statistics->median),
                  value_int(statistics->min), value_int(statistics->max),
                  value_real(statistics->deviation));
    else
        TABLE_ADD(table, {0}, {0}, {0}, {0}, {0});
}

static Table *tabulate(const Summary *summary, const Statistics *by_group, TableDrain drain)
{
    const SummarySpec *spec = summary->spec;
    ColumnKind kind = spec->in_single_bytes ? COLUMN_COUNT
                      : spec->bytes_name    ? COLUMN_BYTES
                                            : COLUMN_TIME;
    Table *table = table_new(NULL);
    if (kind == COLUMN_TIME)
        table_add_column(table, (TableColumn){"Time", COLUMN_PERCENT});
    table_add_column(table, (TableColumn){spec->bytes_name ?: "Total Time", kind, HOLDS_AMOUNT});
    table_add_column(table, (TableColumn){spec->count_name, COLUMN_COUNT, HOLDS_COUNT});
    table_add_statistics_columns(table, "", kind);
    table_add_columns(table, spec->labels);
    table->columns[table->column_count - 1].role = HOLDS_NAME;

    table->drain = drain;
    table->expected_rows = summary->groups->len;

    g_auto(Ordering) ranks = rank_groups(summary, by_group);
    double whole = 0;
    for (guint i = 0; i < ranks.count; i++)
        whole += (double)by_group[ranks.entries[i].position].total;
    for (guint i = 0; i < ranks.count; i++) {
        guint group = ranks.entries[i].position;
        if (i + PREFETCH_ROWS < ranks.count) {
            guint later = ranks.entries[i + PREFETCH_ROWS].position;
            __builtin_prefetch(&by_group[later]);
            __builtin_prefetch(summary_group_labels(summary, later));
            __builtin_prefetch(summary_group_labels(summary, later) + summary->label_count);
        }
        const Statistics *statistics = &by_group[group];
        if (kind == COLUMN_TIME)
            TABLE_ADD(table, value_percent((double)statistics->total, whole));
        TABLE_ADD(table, value_int(statistics->total), value_int(statistics->count));
        table_add_statistics(table, statistics);
        table_add_cells(table, summary_group_labels(summary, group), summary->label_count);
    }
    return table;
}

Table *summary_table_through(Summary *summary, TableDrain drain)
{
    g_autofree Statistics *by_group = measure_groups(summary);
    if (drain.preview) {
        g_autoptr(Table) rest =
            tabulate(summary, by_group, (TableDrain){drain.preview, drain.data});
        drain.preview(rest, drain.data);
    }
    return tabulate(summary, by_group, drain);
}

Table *summary_table(Summary *summary)
{
    return summary_table_through(summary, (TableDrain){0});
}

Table *summary_table_of(Summary *summary, const Statistics *by_group)
{
    return tabulate(summary, by_group, (TableDrain){0});
}

Array *summary_row_values(Summary *summary, size_t row)
{
    g_autofree Statistics *by_group = measure_groups(summary);
    g_auto(Ordering) ranks = rank_groups(summary, by_group);
    Array *values = array_new(sizeof(gint64));
    if (row < ranks.count) {
        const Series *series = summary_group_series(summary, ranks.entries[row].position);
        array_append(values, series->values, series->count);
    }
    return values;
}

static void scratch_free(void *text)
{
    g_string_free(text, TRUE);
}

GString *label_scratch(void)
{
    static GPrivate scratch = G_PRIVATE_INIT(scratch_free);
    if (!g_private_get(&scratch))
        g_private_set(&scratch, g_string_new(NULL));
    return g_string_truncate(g_private_get(&scratch), 0);
}

gboolean set_labels(const SummarySource *source, Value *labels, const char *name)
{
    if (source->tag)
        *labels++ = value_text(source->tag);
    *labels = value_text(name);
    return TRUE;
}

gboolean label_by_name(const SummarySource *source, const StatsQuery *query, const ScanValue *keys,
                       Value *labels)
{
    return !scan_is_null(&keys[0]) &&
           set_labels(source, labels, report_name(query->report, keys[0].integer));
}
