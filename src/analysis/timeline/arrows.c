#include "analysis/timeline/arrows.h"

#include "base/containers/key_set.h"
#include "base/containers/sorting.h"

enum {
    BLOCK = 1024,
    MOST_LOOKED_AT = 1 << 18,
};

/* With clocks that disagree, an arrow may point back in time. */
static TimeWindow extent_of(const Arrow *arrow)
{
    return (TimeWindow){MIN(arrow->from.time, arrow->to.time),
                        MAX(arrow->from.time, arrow->to.time)};
}

enum {
    FROM_THREAD,
    FROM_TIME,
    TO_THREAD,
    TO_TIME,
    VALUE,
    COLUMN_TOTAL,
};

struct ArrowIndex {
    PackedRows arrows;
    Array *block_ends; /* gint64: the latest time in each BLOCK of them */
};

ArrowIndex *arrow_index_new(void)
{
    ArrowIndex *index = g_new(ArrowIndex, 1);
    *index = (ArrowIndex){{COLUMN_TOTAL}, array_new(sizeof(gint64))};
    return index;
}

void arrow_index_add(ArrowIndex *index, const Arrow *arrow)
{
    guint position = index->arrows.count;
    gint64 *latest = array_slot(index->block_ends, position / BLOCK), end = extent_of(arrow).end;
    *latest = position % BLOCK ? MAX(*latest, end) : end;
    packed_rows_add(&index->arrows,
                    (const gint64[]){arrow->from.thread, arrow->from.time, arrow->to.thread,
                                     arrow->to.time, arrow->value});
}

void arrow_index_finish(ArrowIndex *index)
{
    packed_rows_finish(&index->arrows);
}

void arrow_index_free(ArrowIndex *index)
{
    packed_rows_clear(&index->arrows);
    array_unref(index->block_ends);
    g_free(index);
}

void archive_arrow_index(Archive *archive, ArrowIndex **index)
{
    if (archive_is_reading(archive))
        *index = g_new0(ArrowIndex, 1);
    archive_packed_rows(archive, &(*index)->arrows);
    archive_array(archive, &(*index)->block_ends, sizeof(gint64));
}

guint arrow_index_count(const ArrowIndex *index)
{
    return index->arrows.count;
}

Arrow arrow_index_get(const ArrowIndex *index, guint position)
{
    gint64 row[COLUMN_TOTAL];
    for (guint column = 0; column < COLUMN_TOTAL; column++)
        row[column] = packed_rows_get(&index->arrows, position, column);
    return (Arrow){{row[FROM_THREAD], row[FROM_TIME]}, {row[TO_THREAD], row[TO_TIME]}, row[VALUE]};
}

static inline TimeWindow extent_at(const ArrowIndex *index, guint position)
{
    return extent_of(&(Arrow){.from.time = packed_rows_get(&index->arrows, position, FROM_TIME),
                              .to.time = packed_rows_get(&index->arrows, position, TO_TIME)});
}

static int compare_arrows(gconstpointer left, gconstpointer right)
{
    return COMPARE(extent_of(left).start, extent_of(right).start);
}

typedef struct {
    ArrowIndex *of_kind[ARROW_KIND_COUNT];
} Indexes;

static void *load_indexes(Report *report)
{
    Indexes *indexes = g_new(Indexes, 1);
    for (size_t i = 0; i < ARROW_KIND_COUNT; i++) {
        g_autoptr(Array) arrows = array_new(sizeof(Arrow));
        arrow_kinds[i].read(report, arrows);
        sort_array(arrows, compare_arrows);
        ArrowIndex *index = indexes->of_kind[i] = arrow_index_new();
        foreach(const Arrow, arrow, arrows) arrow_index_add(index, arrow);
        arrow_index_finish(index);
    }
    return indexes;
}

static void free_indexes(void *indexes)
{
    for (size_t i = 0; i < ARROW_KIND_COUNT; i++)
        arrow_index_free(((Indexes *)indexes)->of_kind[i]);
    g_free(indexes);
}

static void transfer_indexes(Archive *archive, Report *report G_GNUC_UNUSED, void *indexes)
{
    for (size_t i = 0; i < ARROW_KIND_COUNT; i++)
        archive_arrow_index(archive, &((Indexes *)indexes)->of_kind[i]);
}

const ArrowIndex *report_arrows(Report *report, const ArrowKind *kind)
{
    static const ReportCache cache = {load_indexes, free_indexes, .kind = "arrows", sizeof(Indexes),
                                      transfer_indexes};
    return ((const Indexes *)report_cached(report, &cache))->of_kind[kind - arrow_kinds];
}

static guint count_beginning_by(const ArrowIndex *index, gint64 time)
{
    guint low = 0, high = index->arrows.count;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (extent_at(index, middle).start <= time)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The first position from `at` and below `stop` whose arrow lasts until `time`, else `stop`. */
static guint next_lasting(const ArrowIndex *index, guint at, guint stop, gint64 time)
{
    while (at < stop) {
        if (array_index(index->block_ends, gint64, at / BLOCK) < time)
            at = (at / BLOCK + 1) * BLOCK;
        else if (extent_at(index, at).end < time)
            at++;
        else
            return at;
    }
    return stop;
}

static gboolean is_wanted(const KeySet *ids, const ArrowIndex *index, guint position)
{
    if (!ids->count)
        return TRUE;
    gint64 from = packed_rows_get(&index->arrows, position, FROM_THREAD),
           to = packed_rows_get(&index->arrows, position, TO_THREAD);
    const gint64 ends[] = {from, to, global_id_process(from), global_id_process(to)};
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        if (key_set_find(ids, &ends[i], 1) != KEY_ABSENT)
            return TRUE;
    return FALSE;
}

/* One position in each run of `stride`, picked so that a repeating pattern is not seen from one
 * side only. Those of a doubled stride are among them. */
static guint chosen_in_run(guint run, guint stride)
{
    for (; stride > 1; stride /= 2)
        run = 2 * run + (guint)((run + (guint64)stride) * 0x9e3779b97f4a7c15 >> 63);
    return run;
}

ArrowSample arrows_in(Report *report, const ArrowKind *kind, TimeWindow window, const Array *groups,
                      guint limit)
{
    return arrow_index_sample(report_arrows(report, kind), window, groups, limit);
}

ArrowSample arrow_index_sample(const ArrowIndex *index, TimeWindow window, const Array *groups,
                               guint limit)
{
    g_auto(KeySet) ids = {0};
    for (guint i = 0; i < groups->len; i++)
        key_set_add(&ids, KEY_OF(array_index(groups, Group, i).global_id));

    guint stop = count_beginning_by(index, window.end), stride = 1;
    while ((stop - MIN(stop, count_beginning_by(index, window.start))) / stride > MOST_LOOKED_AT)
        stride *= 2;
    g_autoptr(Array) found = array_new(sizeof(guint));
    for (guint at = 0; (at = next_lasting(index, at, stop, window.start)) < stop;
         at = (at / stride + 1) * stride) {
        guint chosen = chosen_in_run(at / stride, stride);
        if (chosen < stop && extent_at(index, chosen).end >= window.start &&
            is_wanted(&ids, index, chosen))
            array_add(found, chosen);
    }

    ArrowSample sample = {array_new(sizeof(Arrow)), (guint64)found->len * stride};
    while (found->len > limit && stride < 1U << 31) {
        stride *= 2;
        guint kept = 0, *positions = (guint *)found->data;
        for (guint i = 0; i < found->len; i++)
            if (chosen_in_run(positions[i] / stride, stride) == positions[i])
                positions[kept++] = positions[i];
        array_set_size(found, kept);
    }
    for (guint i = 0; i < found->len; i++) {
        Arrow arrow = arrow_index_get(index, array_index(found, guint, i));
        array_add(sample.arrows, arrow);
    }
    return sample;
}

GHashTable *arrow_lanes(const GPtrArray *lanes, const ArrowKind *kind)
{
    GHashTable *by_thread = g_hash_table_new(g_int64_hash, g_int64_equal);
    for (guint i = 0; i < lanes->len; i++) {
        Lane *lane = lanes->pdata[i];
        if (lane->group.kind == GROUP_THREAD && g_str_equal(lane->title, kind->lane))
            g_hash_table_insert(by_thread, &lane->group.global_id, lane);
    }
    return by_thread;
}

/* Where one event ends as the next begins, the one that begins. */
static Place event_at(GHashTable *lanes, ArrowEnd end)
{
    const Lane *lane = arrow_lane(lanes, end);
    Place latest = {0};
    for (guint i = 0; lane && time_in_range(end.time) && i < lane->tracks->len; i++) {
        guint32 after = track_seek(lane_track(lane, i), end.time + 1);
        Place place = {lane, i, after - 1};
        if (after && track_end(lane_track(lane, i), place.index) >= end.time &&
            (!latest.lane || place_event(place).start > place_event(latest).start))
            latest = place;
    }
    return latest;
}

static gboolean is_same_place(Place a, Place b)
{
    return a.lane == b.lane && a.track == b.track && a.index == b.index;
}

Array *arrow_links(Report *report, const GPtrArray *lanes, const ArrowKind *kind, Place place,
                   guint limit)
{
    Array *links = array_new(sizeof(ArrowLink));
    if (!g_str_equal(place.lane->title, kind->lane))
        return links;
    const ArrowIndex *index = report_arrows(report, kind);
    g_autoptr(GHashTable) by_thread = arrow_lanes(lanes, kind);
    Event event = place_event(place);
    gint64 thread = place.lane->group.global_id;
    guint stop = count_beginning_by(index, event_end(&event));
    for (guint at = 0;
         links->len < limit && (at = next_lasting(index, at, stop, event.start)) < stop; at++) {
        Arrow arrow = arrow_index_get(index, at);
        if (arrow.from.thread != thread && arrow.to.thread != thread)
            continue;
        Link link = {event_at(by_thread, arrow.from), event_at(by_thread, arrow.to)};
        if (link.cause.lane && link.effect.lane &&
            (is_same_place(link.cause, place) || is_same_place(link.effect, place)))
            array_add(links, ((ArrowLink){link, arrow}));
    }
    return links;
}
