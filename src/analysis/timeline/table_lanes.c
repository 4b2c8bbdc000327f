/* The lanes in which each row of a table is one event. All cores read, and then all cores merge. */
#include <string.h>

#include "analysis/timeline/event_sorter.h"
#include "analysis/timeline/lane_reader.h"
#include "base/containers/arrays.h"
#include "base/parallel.h"
#include "model/events/events.h"

enum {
    ROWS_PER_REPORT = 1 << 14,
    /* Where nearly every row has a name of its own, remembering them all would gain nothing. */
    MAX_REMEMBERED_NAMES = 1 << 17,
};

/* A lane, and the events that will make its tracks. */
typedef struct {
    Lane *lane;
    EventMerge events;
    gboolean holds_changes; /* of a counter */
} Draft;

/* What one thread has read. It shares nothing, so an event takes no lock. */
typedef struct {
    Array *drafts; /* by the number of an EventLane */
    EventSorter *sorter;
    Labels *labels;

    KeySet name_keys; /* of the last `name_keys.count` labels */
    Array *name_key;
} Part;

typedef struct {
    const TimedTable *table;
    ReadProgress *progress;
    Labels *labels;
    guint part_count;
    Part *parts;
} Reading;

static guint32 label_of(const Reading *reading, Part *part, const TimedEvent *event)
{
    /* Programs often leave the alpha at 0, but all zeros is no colour. */
    guint32 argb = event->columns[0].integer;
    gint32 color = argb ? (gint32)(argb & 0xffffff) : NO_COLOR;
    gboolean never_returned = event->is_unfinished && reading->table->stacks == STACKS_OF_OS_CALLS;
    size_t text_length = event->name_number == UNNUMBERED ? strlen(event->name) : 0;
    size_t length = 1 + (text_length + 7) / 8;
    if (G_UNLIKELY(part->name_key->len < length))
        array_set_size(part->name_key, length);
    gint64 *key = &array_index(part->name_key, gint64, 0);
    key[length - 1] = 0;
    key[0] = (gint64)event->name_number << 26 | (color + 1) << 1 | never_returned;
    if (text_length)
        memcpy(key + 1, event->name, text_length);

    guint32 number = key_set_find(&part->name_keys, key, length);
    if (G_LIKELY(number != KEY_ABSENT))
        return part->labels->list->len - part->name_keys.count + number;

    if (part->name_keys.count == MAX_REMEMBERED_NAMES) {
        key_set_clear(&part->name_keys);
        part->name_keys = (KeySet){0};
    }
    key_set_insert(&part->name_keys, key, length);
    g_autofree char *marked =
        never_returned ? g_strconcat(event->name, " (never returned)", NULL) : NULL;
    return labels_add(part->labels, reading->table, marked ?: event->name, color);
}

static Draft draft_for(const Reading *reading, const EventLane *source)
{
    const TimedTable *table = reading->table;
    gint64 id = source->global_id;
    Group group = table->owner == OWNER_THREAD    ? group_of_id(id)
                  : table->owner == OWNER_PROCESS ? group_of_id(global_id_process(id))
                                                  : group_of_gpu(id, source->device);
    LaneKind kind = source->shape == TIMED_COUNTER   ? LANE_COUNTER
                    : source->shape == TIMED_INSTANT ? LANE_INSTANTS
                                                     : LANE_SPANS;
    Lane *lane = lane_new(group, kind, source->title, reading->labels);
    lane->unit = source->unit ?: "";
    lane->stream = source->stream;
    return (Draft){lane, .holds_changes = table->value_falls != NULL};
}

static void read_part(EventScan *scan, guint index, void *data)
{
    const Reading *reading = data;
    ReadProgress *progress = reading->progress;
    Part part = {.drafts = array_new(sizeof(Draft)),
                 .sorter = event_sorter_new(reading->table->shape == TIMED_COUNTER ? TRACK_COUNTER
                                                                                   : TRACK_SPANS,
                                            reading->part_count),
                 .labels = labels_new(),
                 .name_key = array_new(sizeof(gint64))};
    guint unreported = 0;
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        if (G_UNLIKELY(event->lane->number == part.drafts->len))
            *(Draft *)array_slot(part.drafts, event->lane->number) =
                draft_for(reading, event->lane);
        if (!time_in_range(event->start)) {
            progress->events_out_of_range++;
            continue;
        }
        double size = event->lane->shape == TIMED_COUNTER
                          ? event->value
                          : (double)(MIN(event->end, TIME_LIMIT) - event->start);
        event_sorter_add(part.sorter, event->lane->number,
                         (Event){event->start, size, label_of(reading, &part, event),
                                 MIN((guint64)event->rowid, EVENT_NO_ROW)});
        if (++unreported == ROWS_PER_REPORT) {
            progress->events_read += unreported;
            unreported = 0;
            if (progress->cancelled)
                break;
        }
    }
    progress->events_read += unreported;

    event_sorter_finish(part.sorter);
    key_set_clear(&part.name_keys);
    array_unref(part.name_key);
    reading->parts[index] = (Part){part.drafts, part.sorter, part.labels};
}

/* Takes its drafts and labels. */
static void merge_part(Groups *drafts, Labels *labels, const Part *part)
{
    guint32 first_label = labels_take(labels, part->labels);
    for (guint i = 0; i < part->drafts->len; i++) {
        Draft *from = &array_index(part->drafts, Draft, i);
        const Group *group = &from->lane->group;
        Draft *into = groups_get(drafts, KEY_OF(group->kind, group->global_id, group->device,
                                                (gintptr)from->lane->title));
        if (into->lane)
            lane_free(from->lane);
        else
            *into = *from;
        event_merge_take(&into->events, part->sorter, i, first_label);
    }
    array_unref(part->drafts);
}

static void finish_counter(Draft *draft, BlockPool *pool)
{
    Lane *lane = draft->lane;
    TrackBuilder *track = track_builder_new(TRACK_COUNTER);
    double level = 0;
    for (Event event; event_merge_next(&draft->events, &event);) {
        event.size = level = event.size + (draft->holds_changes ? level : 0);
        lane->low = MIN(lane->low, level);
        lane->high = MAX(lane->high, level);
        track_add(track, event);
    }
    g_ptr_array_add(lane->tracks, track_finish(track, pool));
}

typedef struct {
    Array *drafts;
    BlockPool *pool;
    const ReadProgress *progress;
} Finishing;

/* A lane without events gets no tracks. */
static void finish_draft(guint number, void *data)
{
    const Finishing *job = data;
    Draft *draft = &array_index(job->drafts, Draft, number);
    if (draft->events.runs && !job->progress->cancelled) {
        if (draft->lane->kind == LANE_COUNTER)
            finish_counter(draft, job->pool);
        else
            event_merge_stack_spans(&draft->events, job->pool, draft->lane->tracks);
    }
    event_merge_clear(&draft->events);
}

static int compare_drafts(const void *left, const void *right)
{
    const Lane *a = ((const Draft *)left)->lane, *b = ((const Draft *)right)->lane;
    return group_compare(&a->group, &b->group) ?: strcmp(a->title, b->title);
}

void read_table_lanes(LaneSet *set, const TimedTable *tables, size_t table_count,
                      ReadProgress *progress)
{
    Labels *labels = lane_set_add_labels(set);
    g_auto(Groups) drafts = groups_init(sizeof(Draft), NULL);
    g_autoptr(GPtrArray) sorters =
        g_ptr_array_new_with_free_func((GDestroyNotify)event_sorter_free);
    for (const TimedTable *table = tables; table < tables + table_count; table++) {
        if (!timed_table_is_drawn(table, set->report))
            continue;
        g_autoptr(EventScan) scan = event_scan_new(set->report, table, ALL_TIME,
                                                   WITH_LANE | WITH_NAME | WITH_ROWID, "color");
        guint part_count = event_scan_part_count(scan);
        g_autofree Part *parts = g_new(Part, part_count);
        event_scan_in_parallel(scan, read_part,
                               &(Reading){table, progress, labels, part_count, parts});
        for (guint i = 0; i < part_count; i++) {
            merge_part(&drafts, labels, &parts[i]);
            g_ptr_array_add(sorters, parts[i].sorter);
        }
    }

    run_in_turns(drafts.records->len, finish_draft,
                 &(Finishing){drafts.records, set->pool, progress});
    sort_array(drafts.records, compare_drafts);
    foreach(Draft, draft, drafts.records)
    {
        if (draft->lane->tracks->len)
            g_ptr_array_add(set->lanes, draft->lane);
        else
            lane_free(draft->lane);
    }
}
