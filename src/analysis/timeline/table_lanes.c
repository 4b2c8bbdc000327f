/* The lanes in which each row of a table is one event. All cores read, and then all cores sort. */
#include <string.h>

#include "analysis/timeline/event_list.h"
#include "analysis/timeline/lane_reader.h"
#include "base/containers/sorting.h"
#include "base/parallel.h"
#include "model/events/events.h"

enum {
    ROWS_PER_REPORT = 1 << 14,
    /* Where nearly every row has a name of its own, remembering them all would gain nothing. */
    MAX_REMEMBERED_NAMES = 1 << 17,
    EVENTS_PER_SORTING_THREAD = 100000,
};

/* A lane, and the events that will make its tracks. */
typedef struct {
    Lane *lane;
    EventList events;
    gboolean holds_changes; /* of a counter */
} Draft;

/* What one thread has read. It shares nothing, so an event takes no lock. */
typedef struct {
    Array *drafts; /* by the number of an EventLane */
    Array *labels;
    GStringChunk *names;

    KeySet name_keys; /* of the last `name_keys.count` labels */
    Array *name_key;
} Part;

typedef struct {
    Report *report;
    const TimedTable *table;
    ReadProgress *progress;
    Array *labels;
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
        return part->labels->len - part->name_keys.count + number;

    if (part->name_keys.count == MAX_REMEMBERED_NAMES) {
        key_set_clear(&part->name_keys);
        part->name_keys = (KeySet){0};
    }
    key_set_insert(&part->name_keys, key, length);
    const char *name = event->name;
    if (never_returned)
        name = report_intern_printf(reading->report, "%s (never returned)", name);
    else if (event->name_number == UNNUMBERED)
        name = g_string_chunk_insert(part->names, name);
    return labels_add(part->labels, reading->table, name, color);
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
                 .labels = array_new(sizeof(Label)),
                 .names = g_string_chunk_new(1 << 16),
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
        event_list_add(&array_index(part.drafts, Draft, event->lane->number).events,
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

    key_set_clear(&part.name_keys);
    array_unref(part.name_key);
    reading->parts[index] = (Part){part.drafts, part.labels, part.names};
}

/* Takes its drafts and labels. Parts come in the table's order, which keeps the events nearly
 * sorted. */
static void merge_part(Array *drafts, KeySet *lane_keys, Array *labels, const Part *part)
{
    guint32 first_label = labels->len;
    array_append(labels, part->labels->data, part->labels->len);
    array_unref(part->labels);
    for (guint i = 0; i < part->drafts->len; i++) {
        Draft *from = &array_index(part->drafts, Draft, i);
        for (gsize event = 0; first_label && event < from->events.count; event++)
            from->events.events[event].label += first_label;
        Lane *lane = from->lane;
        if (from->events.count) {
            const Group *group = &lane->group;
            Draft *into = array_slot(
                drafts, key_set_add(lane_keys, KEY_OF(group->kind, group->global_id, group->device,
                                                      (gintptr)lane->title)));
            if (!into->lane)
                *into = (Draft){g_steal_pointer(&lane), .holds_changes = from->holds_changes};
            event_list_move(&into->events, &from->events);
        }
        g_clear_pointer(&lane, lane_free);
    }
    array_unref(part->drafts);
}

static void finish_counter(Draft *draft)
{
    Lane *lane = draft->lane;
    EventList *list = &draft->events;
    event_list_sort(list);
    double level = 0;
    for (gsize i = 0; i < list->count; i++) {
        Event *event = &list->events[i];
        level = event->size + (draft->holds_changes ? level : 0);
        event->size = level;
        lane->low = MIN(lane->low, level);
        lane->high = MAX(lane->high, level);
    }
    g_ptr_array_add(lane->tracks, event_list_to_track(list, TRACK_COUNTER));
}

typedef struct {
    Array *drafts;
    int next;
} Finishing;

static void finish_drafts(guint worker G_GNUC_UNUSED, void *data)
{
    Finishing *job = data;
    for (guint i; (i = g_atomic_int_add(&job->next, 1)) < job->drafts->len;) {
        Draft *draft = &array_index(job->drafts, Draft, i);
        if (draft->lane->kind == LANE_COUNTER)
            finish_counter(draft);
        else
            event_list_stack_spans(&draft->events, draft->lane->tracks);
    }
}

static int compare_drafts(const void *left, const void *right)
{
    const Lane *a = ((const Draft *)left)->lane, *b = ((const Draft *)right)->lane;
    return group_compare(&a->group, &b->group) ?: strcmp(a->title, b->title);
}

void read_table_lanes(Report *report, const TimedTable *tables, size_t table_count,
                      ReadProgress *progress, GPtrArray *lanes, GPtrArray *name_stores)
{
    g_autoptr(Array) labels = array_new(sizeof(Label));
    g_autoptr(Array) drafts = array_new(sizeof(Draft));
    g_auto(KeySet) lane_keys = {0};
    guint64 read_before = progress->events_read;
    for (const TimedTable *table = tables; table < tables + table_count; table++) {
        if (!timed_table_is_drawn(table, report))
            continue;
        g_autoptr(EventScan) scan =
            event_scan_new(report, table, ALL_TIME, WITH_LANE | WITH_NAME | WITH_ROWID, "color");
        guint part_count = event_scan_part_count(scan);
        g_autofree Part *parts = g_new(Part, part_count);
        event_scan_in_parallel(scan, read_part, &(Reading){report, table, progress, labels, parts});
        for (guint i = 0; i < part_count; i++) {
            merge_part(drafts, &lane_keys, labels, &parts[i]);
            g_ptr_array_add(name_stores, parts[i].names);
        }
    }

    sort_array(drafts, compare_drafts);
    guint64 threads = (progress->events_read - read_before) / EVENTS_PER_SORTING_THREAD;
    run_in_parallel(CLAMP(threads, 1, g_get_num_processors()), finish_drafts, &(Finishing){drafts});
    for (guint i = 0; i < drafts->len; i++)
        g_ptr_array_add(lanes, array_index(drafts, Draft, i).lane);
}
