/*
 * A thread's ranges are written as they start or as they end, so each is out of order only with its
 * neighbours. Each part of the scan sorts a few hundred at a time and packs them into one run. The
 * few that come too late for that, such as a range around the whole program, make a second run.
 */
#include "model/events/range_tracks.h"

#include "base/containers/arrays.h"
#include "base/containers/seek.h"
#include "model/events/events.h"

enum {
    BATCH_SIZE = 256,
    /* Where nearly every range has a name of its own, remembering them all would gain nothing. */
    MAX_REMEMBERED_KEYS = 1 << 16,
};

/* In place of a label: the record's other two words are the halves of the next range's start. */
#define LONG_PAUSE G_MAXUINT32
#define UNWANTED_LABEL G_MAXUINT32

typedef struct {
    gint64 start, end, rowid;
    guint32 label;
} Range;

typedef struct {
    guint32 since_last_start, duration, label;
} PackedRange;

/* Ranges in order. */
typedef struct {
    Array *ranges; /* Range or PackedRange */
    Array *rowids; /* of packed ranges, if they were asked for */
} Run;

static inline int compare_ranges(const void *left, const void *right)
{
    const Range *a = left, *b = right;
    return COMPARE(a->start, b->start) ?: COMPARE(b->end, a->end);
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
        guint64 start = range->start, pause = start - (guint64)track->last_packed.start;
        if (G_UNLIKELY(pause > G_MAXUINT32)) {
            array_append(track->packed.ranges, &(PackedRange){start >> 32, start, LONG_PAUSE}, 1);
            pause = 0;
        }
        *(PackedRange *)array_extend(track->packed.ranges, 1) =
            (PackedRange){pause, (guint64)range->end - start, range->label};
        if (track->packed.rowids)
            array_add(track->packed.rowids, range->rowid);
        track->last_packed = *range;
    }
    array_set_size(track->batch, 0);
}

static inline void add_range(TrackPart *track, Range range)
{
    track->count++;
    if (G_UNLIKELY(compare_ranges(&range, &track->last_packed) < 0 ||
                   (guint64)range.end - (guint64)range.start > G_MAXUINT32)) {
        array_add(track->late.ranges, range);
        return;
    }
    Range *place = array_extend(track->batch, 1), *first = (Range *)track->batch->data;
    for (; place > first && compare_ranges(&range, place - 1) < 0; place--)
        *place = place[-1];
    *place = range;
    if (track->batch->len == BATCH_SIZE)
        pack_batch(track);
}

static void begin_runs(TrackPart *track, gboolean with_rowids)
{
    track->batch = array_new(sizeof(Range));
    track->last_packed = (Range){G_MININT64, G_MAXINT64};
    track->packed =
        (Run){array_new(sizeof(PackedRange)), with_rowids ? array_new(sizeof(gint64)) : NULL};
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
    Groups *parts; /* for each part of the scan, its TrackParts */
    GMutex labels_lock;
    Groups labels;
} Job;

static const char *folded_text(Report *report, const ScanValue *text, const ScanValue *text_id)
{
    const char *whole =
        scan_is_null(text_id) && text->text ? text->text : nvtx_text(report, text, text_id);
    size_t length = nvtx_folded_length(whole, strlen(whole));
    return whole[length]         ? report_intern_printf(report, "%.*s", (int)length, whole)
           : whole == text->text ? report_intern(report, whole)
                                 : whole;
}

static gboolean ends_on_other_thread(const ScanValue *row)
{
    return !scan_is_null(&row[END_THREAD]) && row[END_THREAD].integer != row[THREAD].integer;
}

static guint32 number_label(Job *job, const ScanValue *row)
{
    gint64 thread = row[THREAD].integer, domain = row[DOMAIN].integer;
    const char *text = (job->query->names == NAMES_FOLDED ? folded_text : nvtx_text)(
        job->report, &row[TEXT], &row[TEXT_ID]);
    NvtxLabel label = {thread, text, nvtx_full_name(job->report, thread, domain, text),
                       nvtx_range_style(row[TYPE].integer), ends_on_other_thread(row)};
    if (job->query->wants_label && !job->query->wants_label(&label, job->query->data))
        return UNWANTED_LABEL;
    g_mutex_lock(&job->labels_lock);
    guint32 number =
        key_set_add(&job->labels.keys, KEY_OF(thread, domain, (gintptr)text,
                                              2 * label.style + label.ends_on_other_thread));
    *(NvtxLabel *)array_slot(job->labels.records, number) = label;
    g_mutex_unlock(&job->labels_lock);
    return number;
}

/* One part's memory of the labels that rows had, which spares it the report's locks. */
typedef struct {
    Groups numbers; /* guint32 */
    Array *key;
} RecentLabels;

static inline guint32 label_of(Job *job, RecentLabels *recent, guint32 track, const ScanValue *row)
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

    Groups *numbers = &recent->numbers;
    const gint64 *key = (const gint64 *)recent->key->data;
    guint32 known = key_set_find(&numbers->keys, key, recent->key->len);
    if (G_LIKELY(known != KEY_ABSENT))
        return array_index(numbers->records, guint32, known);
    if (numbers->keys.count == MAX_REMEMBERED_KEYS)
        key_set_clear(&numbers->keys);
    return *(guint32 *)groups_get(numbers, key, recent->key->len) = number_label(job, row);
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
        if (at == moments->len || time_of_element(moments, at) >= event->end)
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
    RecentLabels recent = {groups_init(sizeof(guint32), NULL), array_new(sizeof(gint64))};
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
        if (!is_wanted(job, track, event))
            continue;
        guint32 label = label_of(job, &recent, number, row);
        if (label == UNWANTED_LABEL)
            continue;
        if (G_UNLIKELY(!track->batch))
            begin_runs(track, job->query->with_rowids);
        add_range(track, (Range){event->start, event->end, event->rowid, label});
    }
    foreach(TrackPart, each, tracks->records)
    {
        if (each->batch)
            end_runs(each);
    }
    groups_clear(&recent.numbers);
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
                *track = (RangeTrack){part->style, part->thread, 0, array_new(sizeof(Run))};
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

RangeTracks *range_tracks_read(Report *report, const RangeQuery *query)
{
    Job job = {report, query, .labels = groups_init(sizeof(NvtxLabel), NULL)};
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
    g_mutex_init(&job.labels_lock);
    event_scan_in_parallel(scan, read_part, &job);
    g_mutex_clear(&job.labels_lock);

    RangeTracks *tracks = g_new(RangeTracks, 1);
    *tracks = (RangeTracks){join_parts(parts, count), array_ref(job.labels.records),
                            job.last_leading_rowid != G_MAXINT64};
    groups_clear(&job.labels);
    return tracks;
}

void range_tracks_free(RangeTracks *tracks)
{
    if (!tracks)
        return;
    array_unref(tracks->tracks);
    array_unref(tracks->labels);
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
    PackedRange packed = array_index(run->ranges, PackedRange, cursor->next++);
    guint64 start = range->start;
    if (G_UNLIKELY(packed.label == LONG_PAUSE)) {
        start = (guint64)packed.since_last_start << 32 | packed.duration;
        packed = array_index(run->ranges, PackedRange, cursor->next++);
    }
    start += packed.since_last_start;
    *range = (Range){(gint64)start, (gint64)(start + packed.duration),
                     run->rowids ? array_index(run->rowids, gint64, cursor->next_rowid++) : 0,
                     packed.label};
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
