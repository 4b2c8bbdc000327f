/*
 * A thread's ranges are written as they start or as they end, so each is out of order only with its
 * neighbours. Each part of the scan sorts a few hundred at a time and packs them into one run. The
 * few that come too late for that, such as a range around the whole program, make a second run.
 */
#include "model/events/range_tracks.h"

#include "base/containers/arrays.h"
#include "model/events/events.h"

enum {
    BATCH_SIZE = 256,
    /* Where nearly every range has a name of its own, remembering them all would gain nothing. */
    MAX_REMEMBERED_KEYS = 1 << 16,
};

#define UNWANTED_LABEL G_MAXUINT32

typedef struct {
    gint64 start, end, rowid;
    guint32 label;
} Range;

/*
 * A packed range is a word with the time since the last start, the duration and the label. Where
 * those do not fit, it is a word with all bits set above the label, and then the start and the end.
 */
enum {
    TIME_BITS = 24,
    TIME_MASK = (1 << TIME_BITS) - 1,
    LABEL_BITS = 64 - 2 * TIME_BITS,
};
#define IS_WIDE ((guint64)G_MAXUINT32 << 32)

/* Ranges in order. */
typedef struct {
    Array *ranges; /* Range, or packed words */
    Array *rowids; /* of packed ranges, if they were asked for */
} Run;

static inline int compare_ranges(const void *left, const void *right)
{
    const Range *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
}

static inline gboolean precedes(gint64 start, gint64 end, const Range *other)
{
    return start < other->start || (G_UNLIKELY(start == other->start) && end > other->end);
}

static void run_clear(void *data)
{
    Run *run = data;
    g_clear_pointer(&run->ranges, array_unref);
    g_clear_pointer(&run->rowids, array_unref);
}

/* What one part of the scan has seen of a track. */
typedef struct {
    RangeStyle style;
    gint64 thread;
    guint64 count;
    const Array *moments;
    guint near_moment;
    Array *batch; /* NULL until it has a range */
    Range last_packed;
    Run packed, late;
} TrackPart;

static void pack_batch(TrackPart *track)
{
    foreach(const Range, range, track->batch)
    {
        guint64 pause = (guint64)range->start - (guint64)track->last_packed.start;
        guint64 duration = (guint64)range->end - (guint64)range->start;
        if (G_LIKELY(pause < TIME_MASK && duration <= TIME_MASK && !(range->label >> LABEL_BITS)))
            *(guint64 *)array_extend(track->packed.ranges, 1) =
                (pause << TIME_BITS | duration) << LABEL_BITS | range->label;
        else
            array_append(track->packed.ranges,
                         (guint64[]){IS_WIDE | range->label, range->start, range->end}, 3);
        if (track->packed.rowids)
            array_add(track->packed.rowids, range->rowid);
        track->last_packed = *range;
    }
    array_set_size(track->batch, 0);
}

G_ALWAYS_INLINE static inline void add_range(TrackPart *track, gint64 start, gint64 end,
                                             gint64 rowid, guint32 label)
{
    track->count++;
    if (G_UNLIKELY(precedes(start, end, &track->last_packed))) {
        *(Range *)array_extend(track->late.ranges, 1) = (Range){start, end, rowid, label};
        return;
    }
    Range *place = array_extend(track->batch, 1), *first = (Range *)track->batch->data;
    for (; place > first && precedes(start, end, place - 1); place--)
        *place = place[-1];
    *place = (Range){start, end, rowid, label};
    if (track->batch->len == BATCH_SIZE)
        pack_batch(track);
}

static void begin_runs(TrackPart *track, gboolean with_rowids)
{
    track->batch = array_new(sizeof(Range));
    track->last_packed = (Range){G_MININT64, G_MAXINT64};
    track->packed =
        (Run){array_new(sizeof(guint64)), with_rowids ? array_new(sizeof(gint64)) : NULL};
    track->late = (Run){array_new(sizeof(Range))};
}

static void end_runs(TrackPart *track)
{
    pack_batch(track);
    g_clear_pointer(&track->batch, array_unref);
    array_trim(track->packed.ranges);
    sort_array(track->late.ranges, compare_ranges);
}

enum {
    TYPE,
    THREAD,
    END_THREAD,
    DOMAIN,
    TEXT,
    TEXT_ID,
};

typedef struct {
    Report *report;
    const RangeQuery *query;
    gint64 last_leading_rowid;
    Groups *parts;     /* for each part of the scan, its TrackParts */
    Array **durations; /* likewise */
    GMutex labels_lock;
    RangeTracks *result;
} Job;

static gboolean ends_on_other_thread(const ScanValue *row)
{
    return !scan_is_null(&row[END_THREAD]) && row[END_THREAD].integer != row[THREAD].integer;
}

static guint32 add_label(Job *job, const ScanValue *row, GString *name)
{
    const RangeQuery *query = job->query;
    const char *whole = scan_is_null(&row[TEXT_ID]) && row[TEXT].text
                            ? row[TEXT].text
                            : nvtx_text(job->report, &row[TEXT], &row[TEXT_ID]);
    nvtx_append_full_name(g_string_truncate(name, 0), job->report, row[THREAD].integer,
                          row[DOMAIN].integer, whole);
    size_t length = strlen(whole), prefix = name->len - length;
    if (query->names == NAMES_FOLDED)
        g_string_truncate(name, prefix + nvtx_folded_length(whole, length));
    NvtxLabel label = {row[THREAD].integer, name->str + prefix, name->str,
                       nvtx_range_style(row[TYPE].integer), ends_on_other_thread(row)};
    if (!query->copies_names) {
        label.text = report_intern(job->report, label.text);
        label.full_name = report_intern(job->report, label.full_name);
    }
    if (query->wants_label && !query->wants_label(&label, query->data))
        return UNWANTED_LABEL;

    g_mutex_lock(&job->labels_lock);
    if (query->copies_names) {
        label.full_name = text_store_add(job->result->names, name->str, name->len);
        label.text = label.full_name + prefix;
    }
    guint32 number = array_add(job->result->labels, label)->len - 1;
    g_mutex_unlock(&job->labels_lock);
    return number;
}

/* One part's memory of the labels that rows had. */
typedef struct {
    Groups known; /* LabelDurations */
    gboolean keeps_durations;
    Array *key;
    GString *name;
} RecentLabels;

static inline LabelDurations *label_of(Job *job, RecentLabels *recent, guint32 track,
                                       const ScanValue *row)
{
    const char *text = row[TEXT].text;
    size_t length = text ? row[TEXT].length : 0;
    gboolean has_id = !scan_is_null(&row[TEXT_ID]);
    if (job->query->names == NAMES_FOLDED && text && !has_id)
        length = nvtx_folded_length(text, length);

    recent->key->len = 0;
    gint64 *word = array_extend(recent->key, 4 + length / 8);
    *word++ = (gint64)track << 3 | (text != NULL) << 2 | has_id << 1 | ends_on_other_thread(row);
    *word++ = row[DOMAIN].integer;
    *word++ = row[TEXT_ID].integer;
    for (; length >= 8; length -= 8, text += 8)
        memcpy(word++, text, 8);
    guint64 tail = length;
    while (length)
        tail = tail << 8 | (guint8)text[--length];
    *word = (gint64)tail;

    Groups *known = &recent->known;
    const gint64 *key = (const gint64 *)recent->key->data;
    guint32 number = key_set_find(&known->keys, key, recent->key->len);
    if (G_LIKELY(number != KEY_ABSENT))
        return &array_index(known->records, LabelDurations, number);
    if (known->keys.count == MAX_REMEMBERED_KEYS) {
        key_set_clear(&known->keys);
        array_set_size(known->records, 0);
        recent->keeps_durations = FALSE;
    }
    LabelDurations *added = groups_get(known, key, recent->key->len);
    added->label = add_label(job, row, recent->name);
    return added;
}

static inline gboolean is_wanted(const Job *job, TrackPart *track, const TimedEvent *event)
{
    const RangeQuery *query = job->query;
    if (query->first_count && event->rowid <= job->last_leading_rowid)
        return TRUE;
    if (query->moments_of) {
        const Array *moments = track->moments;
        if (!moments)
            return FALSE;
        guint at = track->near_moment =
            first_at_time_near(moments, track->near_moment, event->start);
        if (at == moments->len ||
            *(const gint64 *)(moments->data + (size_t)at * moments->element_size) >= event->end)
            return FALSE;
    }
    return !query->wanted || query->wanted(track->thread, event->start, event->end, query->data);
}

static guint32 number_track(const Job *job, Groups *tracks, gint64 type, gint64 thread)
{
    const RangeQuery *query = job->query;
    RangeStyle style = nvtx_range_style(type);
    guint32 number = key_set_add(&tracks->keys, KEY_OF(style, thread));
    if (number == tracks->records->len)
        *(TrackPart *)array_slot(tracks->records, number) = (TrackPart){
            style, thread,
            .moments = query->moments_of ? query->moments_of(thread, query->data) : NULL};
    return number;
}

static void read_part(EventScan *scan, guint index, void *data)
{
    Job *job = data;
    Groups *tracks = &job->parts[index];
    RecentLabels recent = {groups_init(sizeof(LabelDurations), (GDestroyNotify)series_clear),
                           job->query->with_durations, array_new(sizeof(gint64)),
                           g_string_new(NULL)};
    TrackPart *track = NULL;
    guint32 number = 0;
    gint64 type = 0;
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        const ScanValue *row = event->columns;
        if (!track || track->thread != row[THREAD].integer || type != row[TYPE].integer) {
            type = row[TYPE].integer;
            number = number_track(job, tracks, type, row[THREAD].integer);
            track = &array_index(tracks->records, TrackPart, number);
        }
        gboolean is_kept = is_wanted(job, track, event);
        if (!is_kept && !recent.keeps_durations)
            continue;
        LabelDurations *known = label_of(job, &recent, number, row);
        if (recent.keeps_durations)
            series_add(&known->durations, event_duration(event));
        if (!is_kept || known->label == UNWANTED_LABEL)
            continue;
        if (G_UNLIKELY(!track->batch))
            begin_runs(track, job->query->with_rowids);
        add_range(track, event->start, event->end, event->rowid, known->label);
    }
    foreach(TrackPart, each, tracks->records)
    {
        if (each->batch)
            end_runs(each);
    }
    job->durations[index] = recent.keeps_durations ? array_ref(recent.known.records) : NULL;
    groups_clear(&recent.known);
    g_string_free(recent.name, TRUE);
    array_unref(recent.key);
}

/* Of the range with that number from 1; G_MAXINT64 unless another follows it. */
static gint64 rowid_of_range(Report *report, TimeWindow window, guint number)
{
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("NVTX_EVENTS"), window, WITH_ROWID | ONLY_SPANS, NULL);
    const TimedEvent *event;
    while ((event = event_scan_next(scan)) && --number)
        continue;
    gint64 rowid = event ? event->rowid : 0;
    return event && event_scan_next(scan) ? rowid : G_MAXINT64;
}

static int compare_tracks(const void *left, const void *right)
{
    const RangeTrack *a = left, *b = right;
    return COMPARE(a->style, b->style) ?: COMPARE(a->thread, b->thread);
}

static void track_clear(void *track)
{
    array_unref(((RangeTrack *)track)->runs);
}

/* Of two equal ranges, the earlier row is in the earlier run. */
static Array *join_parts(Groups *parts, guint count)
{
    g_auto(Groups) tracks = groups_init(sizeof(RangeTrack), track_clear);
    for (guint i = 0; i < count; i++) {
        foreach(const TrackPart, part, parts[i].records)
        {
            if (!part->count)
                continue;
            RangeTrack *track = groups_get(&tracks, KEY_OF(part->style, part->thread));
            if (!track->runs) {
                track->style = part->style;
                track->thread = part->thread;
                track->runs = array_new(sizeof(Run));
                array_set_clear_func(track->runs, run_clear);
            }
            track->count += part->count;
            array_add(track->runs, part->packed);
            array_add(track->runs, part->late);
        }
        groups_clear(&parts[i]);
    }
    sort_array(tracks.records, compare_tracks);
    return array_ref(tracks.records);
}

static Array *join_durations(Array **parts, guint count)
{
    for (guint i = 1; i < count; i++) {
        if (parts[0] && parts[i]) {
            array_append(parts[0], parts[i]->data, parts[i]->len);
            array_set_clear_func(parts[i], NULL);
        } else {
            g_clear_pointer(&parts[0], array_unref);
        }
        array_unref(parts[i]);
    }
    return parts[0];
}

RangeTracks *range_tracks_read(Report *report, const RangeQuery *query)
{
    RangeTracks *tracks = g_new(RangeTracks, 1);
    *tracks = (RangeTracks){.labels = array_new(sizeof(NvtxLabel)), g_new0(TextStore, 1)};
    Job job = {report, query, .result = tracks};
    if (query->first_count)
        job.last_leading_rowid = rowid_of_range(report, query->window, query->first_count);
    g_autoptr(EventScan) scan =
        event_scan_new(report, timed_table("NVTX_EVENTS"), query->window,
                       ONLY_SPANS | (query->with_rowids || query->first_count ? WITH_ROWID : 0),
                       "eventType, globalTid, endGlobalTid, domainId, text, textId");
    guint count = event_scan_part_count(scan);
    g_autofree Groups *parts = job.parts = g_new(Groups, count);
    for (guint i = 0; i < count; i++)
        parts[i] = groups_init(sizeof(TrackPart), NULL);
    g_autofree Array **durations = job.durations = g_new0(Array *, count);
    g_mutex_init(&job.labels_lock);
    event_scan_in_parallel(scan, read_part, &job);
    g_mutex_clear(&job.labels_lock);

    tracks->tracks = join_parts(parts, count);
    tracks->durations = join_durations(durations, count);
    tracks->goes_past_first_count = job.last_leading_rowid != G_MAXINT64;
    return tracks;
}

void range_tracks_free(RangeTracks *tracks)
{
    if (!tracks)
        return;
    array_unref(tracks->tracks);
    array_unref(tracks->labels);
    array_unref(tracks->durations);
    if (tracks->names)
        text_store_clear(tracks->names);
    g_free(tracks->names);
    g_free(tracks);
}

typedef struct {
    Range range;
    const Run *run;
    guint next, next_rowid;
} RunCursor;

/* FALSE at the end of its run. */
static inline gboolean advance(RunCursor *cursor)
{
    const Run *run = cursor->run;
    Range *range = &cursor->range;
    if (cursor->next == run->ranges->len)
        return FALSE;
    if (run->ranges->element_size == sizeof(Range)) {
        *range = array_index(run->ranges, Range, cursor->next++);
        return TRUE;
    }
    const guint64 *words = &array_index(run->ranges, guint64, cursor->next++);
    if (G_LIKELY(*words < IS_WIDE)) {
        guint64 start = (guint64)range->start + (*words >> (TIME_BITS + LABEL_BITS));
        range->start = (gint64)start;
        range->end = (gint64)(start + (*words >> LABEL_BITS & TIME_MASK));
        range->label = *words & ((1 << LABEL_BITS) - 1);
    } else {
        *range = (Range){(gint64)words[1], (gint64)words[2], .label = (guint32)words[0]};
        cursor->next += 2;
    }
    if (run->rowids)
        range->rowid = array_index(run->rowids, gint64, cursor->next_rowid++);
    return TRUE;
}

/* The cursors are in reverse order, so the next range is the last one's. */
static inline void place_last_cursor(Array *cursors)
{
    RunCursor *first = (RunCursor *)cursors->data;
    for (RunCursor *at = first + cursors->len - 1; at > first; at--) {
        if ((compare_ranges(at, at - 1) ?: COMPARE(at->run, at[-1].run)) < 0)
            break;
        RunCursor later = *at;
        *at = at[-1];
        at[-1] = later;
    }
}

RangeReader range_reader_init(const RangeTracks *tracks, const RangeTrack *track)
{
    RangeReader reader = {tracks, track, array_new(sizeof(RunCursor)),
                          array_new(sizeof(NvtxRange))};
    foreach(const Run, run, track->runs)
    {
        RunCursor cursor = {{G_MININT64}, run};
        if (advance(&cursor))
            place_last_cursor(array_add(reader.cursors, cursor));
    }
    return reader;
}

void range_reader_clear(RangeReader *reader)
{
    array_unref(reader->cursors);
    array_unref(reader->path);
}

const NvtxRange *range_reader_next(RangeReader *reader)
{
    Array *cursors = reader->cursors, *path = reader->path;
    if (!cursors->len)
        return NULL;
    RunCursor *cursor = &array_index(cursors, RunCursor, cursors->len - 1);
    const Range *next = &cursor->range;

    guint level = reader->track->style == RANGE_PUSH_POP ? path->len : 0;
    for (; level; level--) {
        gint64 outer_end = array_index(path, NvtxRange, level - 1).end;
        if (outer_end >= next->end && outer_end > next->start)
            break;
    }
    path->len = level;
    NvtxRange *range = array_extend(path, 1);
    *range = (NvtxRange){next->start, next->end,
                         next->rowid, &array_index(reader->tracks->labels, NvtxLabel, next->label),
                         level,       level > 0};
    if (advance(cursor))
        place_last_cursor(cursors);
    else
        cursors->len--;
    return range;
}
