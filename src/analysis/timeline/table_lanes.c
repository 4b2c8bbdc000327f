/* The lanes in which each row of a table is one event. All cores read, and then all cores sort. */
#include <string.h>

#include "analysis/timeline/event_list.h"
#include "analysis/timeline/lane_reader.h"
#include "analysis/timeline/row_name.h"
#include "base/key_set.h"
#include "base/sorting.h"
#include "model/events/gpu_work.h"
#include "model/events/nvtx_ranges.h"
#include "model/names.h"
#include "report/enums.h"

enum {
    ROWS_PER_REPORT = 1 << 14,
    /* Where nearly every row has a name of its own, remembering them all would gain nothing. */
    MAX_REMEMBERED_NAMES = 1 << 17,
    EVENTS_PER_SORTING_THREAD = 100000,
};

/* The columns that are scanned. */
enum {
    ROWID,
    START,
    END,
    VALUE,
    VALUE_FALLS,
    UNIT_ID,
    GLOBAL_ID,
    DEVICE,
    STREAM,
    TYPE,
    DOMAIN,
    TEXT,
    TEXT_ID,
    NAME_ID,
    COLOR,
    COLUMN_TOTAL,
};

/* A lane, and the events that will make its tracks. */
typedef struct {
    Lane *lane; /* NULL for rows that are no events */
    EventList events;
} Draft;

/* What one thread has read. It shares nothing, so a row costs two look-ups and no lock. */
typedef struct {
    GArray *drafts;
    GArray *labels;
    GStringChunk *names;

    KeySet lane_keys;
    KeySet name_keys; /* of the last `name_keys.count` labels */
    GArray *name_key;
} Part;

typedef struct {
    Report *report;
    const TimedTable *table;
    ReadProgress *progress;
    GArray *labels;
    Part *parts;
} Reading;

static char *column_list(const TimedTable *table)
{
    gboolean is_nvtx = table->shape == TIMED_NVTX;
    const char *names[COLUMN_TOTAL] = {
        [ROWID] = "rowid",
        [START] = table->start,
        [END] = table->end,
        [VALUE] = table->value,
        [VALUE_FALLS] = table->value_falls,
        [UNIT_ID] = table->unit_id,
        [GLOBAL_ID] = table->global_id,
        [DEVICE] = table->device,
        [STREAM] = table->stream,
        [TYPE] = is_nvtx ? "eventType" : "eventClass",
        [DOMAIN] = is_nvtx ? "domainId" : NULL,
        [TEXT] = table->text,
        [TEXT_ID] = table->text_id,
        [NAME_ID] = table->name_id,
        [COLOR] = "color",
    };
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < COLUMN_TOTAL; i++)
        g_string_append_printf(list, "%s%s", i ? "," : "", names[i] ?: "");
    return g_string_free(list, FALSE);
}

/* Nsight uses the class for an instant that marks the start of tracing. */
static gboolean is_unfinished_call(const ScanValue *row)
{
    return row[TYPE].integer == EVENT_CLASS_OS_CALL_UNFINISHED &&
           row[END].integer > row[START].integer;
}

static const char *row_name(Report *report, const TimedTable *table, const ScanValue *row)
{
    const char *name = timed_row_name(report, table, &row[TEXT], &row[TEXT_ID], &row[NAME_ID]);
    return is_unfinished_call(row) ? report_intern_printf(report, "%s (never returned)", name)
                                   : name;
}

static guint32 label_of(const Reading *reading, Part *part, const ScanValue *row)
{
    /* Programs often leave the alpha at 0, but all zeros is no colour. */
    gint32 color = (guint32)row[COLOR].integer ? row[COLOR].integer & 0xffffff : NO_COLOR;
    gint64 types = is_unfinished_call(row) << 6 | row[TEXT].type << 4 | row[TEXT_ID].type << 2 |
                   row[NAME_ID].type;
    size_t length = 3 + (row[TEXT].length + 7) / 8;
    if (G_UNLIKELY(part->name_key->len < length))
        g_array_set_size(part->name_key, length);
    gint64 *key = &g_array_index(part->name_key, gint64, 0);
    key[length - 1] = 0;
    key[0] = row[TEXT_ID].integer;
    key[1] = row[NAME_ID].integer;
    key[2] = types << 32 | (guint32)color;
    if (row[TEXT].text)
        memcpy(key + 3, row[TEXT].text, row[TEXT].length);

    guint32 number = key_set_find(&part->name_keys, key, length);
    if (G_LIKELY(number != KEY_ABSENT))
        return part->labels->len - part->name_keys.count + number;

    if (part->name_keys.count == MAX_REMEMBERED_NAMES) {
        key_set_clear(&part->name_keys);
        part->name_keys = (KeySet){0};
    }
    key_set_insert(&part->name_keys, key, length);
    /* Not interned, because PyTorch puts a serial number in the text of every range. */
    const char *name = row[TEXT].text && scan_is_null(&row[TEXT_ID])
                           ? g_string_chunk_insert(part->names, row[TEXT].text)
                           : row_name(reading->report, reading->table, row);
    return labels_add(part->labels, reading->table, name, color);
}

/* Each domain has its own stack of ranges, and the other two kinds of event do not nest at all. */
static Lane *new_nvtx_lane(const Reading *reading, Group group, const ScanValue *row)
{
    RangeStyle style = nvtx_range_style(row[TYPE].integer);
    if (style == NOT_A_RANGE && row[TYPE].integer != NVTX_EVENT_MARK)
        return NULL;
    static const char *const suffixes[] = {
        [RANGE_PUSH_POP] = "", [RANGE_START_END] = " start/end", [NOT_A_RANGE] = " marks"};
    Report *report = reading->report;
    gint64 domain_id = row[DOMAIN].integer;
    const char *domain = report_domain_name(report, group.global_id, domain_id);
    if (!domain && domain_id)
        domain = report_intern_printf(report, "domain %jd", (intmax_t)domain_id);
    const char *title = report_intern_printf(report, "%s%s%s%s", reading->table->label,
                                             suffixes[style], domain ? ": " : "", domain ?: "");
    return lane_new(group, style == NOT_A_RANGE ? LANE_INSTANTS : LANE_SPANS, title,
                    reading->labels);
}

static Lane *new_lane(const Reading *reading, const ScanValue *row)
{
    const TimedTable *table = reading->table;
    gint64 id = row[GLOBAL_ID].integer;
    Group group = table->owner == OWNER_THREAD    ? group_of_id(id)
                  : table->owner == OWNER_PROCESS ? group_of_id(global_id_process(id))
                                                  : group_of_gpu(id, row[DEVICE].integer);
    if (table->shape == TIMED_NVTX)
        return new_nvtx_lane(reading, group, row);
    if (table->family == FAMILY_CUDA && row[TYPE].integer == EVENT_CLASS_CUDA_BACKTRACE)
        return NULL;

    LaneKind kind = table->shape == TIMED_COUNTER   ? LANE_COUNTER
                    : table->shape == TIMED_INSTANT ? LANE_INSTANTS
                                                    : LANE_SPANS;
    Lane *lane =
        lane_new(group, kind, report_intern(reading->report, table->label), reading->labels);
    lane->unit = table->unit ?: "";
    if (table->unit_id) {
        lane->title = report_name(reading->report, row[NAME_ID].integer);
        lane->unit = report_name(reading->report, row[UNIT_ID].integer);
    }
    if (table->queue_class) {
        lane->stream = row[STREAM].integer;
        lane->title = timed_queue_title(reading->report, table, id, &row[STREAM]);
    }
    if (table->owner == OWNER_STREAM) {
        lane->stream = row[STREAM].integer;
        lane->title = report_intern_printf(reading->report, "%s, stream %jd", table->label,
                                           (intmax_t)lane->stream);
    }
    return lane;
}

static Draft *draft_of(const Reading *reading, Part *part, const ScanValue *row)
{
    gint64 series = row[reading->table->unit_id ? NAME_ID : DOMAIN].integer;
    guint32 number =
        key_set_add(&part->lane_keys, KEY_OF(row[GLOBAL_ID].integer, row[DEVICE].integer,
                                             row[STREAM].integer, row[TYPE].integer, series));
    if (G_UNLIKELY(number == part->drafts->len))
        g_array_append_vals(part->drafts, &(Draft){new_lane(reading, row)}, 1);
    return &g_array_index(part->drafts, Draft, number);
}

/* FALSE if the row lies where no timeline can show it. */
static gboolean measure(const Reading *reading, LaneKind kind, const ScanValue *row, Event *event)
{
    gint64 start = row[START].integer;
    if (!time_in_range(start))
        return FALSE;
    guint64 rowid = row[ROWID].integer;
    *event = (Event){.start = start, .row = MIN(rowid, EVENT_NO_ROW)};
    if (kind == LANE_COUNTER) {
        double value = CLAMP(scan_number(&row[VALUE]), -1e30, 1e30);
        event->size = row[VALUE_FALLS].integer ? -value : value;
    } else if (kind == LANE_SPANS) {
        /* A span that was left open ends with the recording. */
        gint64 end = row[END].integer;
        if (scan_is_null(&row[END]))
            end = timed_row_lasts_without_end(reading->table) ? report_duration(reading->report)
                                                              : start;
        event->size = (double)(CLAMP(end, start, TIME_LIMIT) - start);
    }
    return TRUE;
}

static gboolean repeats_last(const EventList *list, const Event *event)
{
    const Event *last = list->count ? &list->events[list->count - 1] : NULL;
    return last && last->start == event->start && last->size == event->size &&
           last->label == event->label;
}

static void read_part(Scan *scan, guint index, void *data)
{
    const Reading *reading = data;
    ReadProgress *progress = reading->progress;
    Part part = {.drafts = g_array_new(FALSE, FALSE, sizeof(Draft)),
                 .labels = g_array_new(FALSE, FALSE, sizeof(Label)),
                 .names = g_string_chunk_new(1 << 16),
                 .name_key = g_array_new(FALSE, FALSE, sizeof(gint64))};
    guint unreported = 0;
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!timed_row_is_taken(reading->table, row[TYPE].integer, &row[TEXT_ID]))
            continue;
        Draft *draft = draft_of(reading, &part, row);
        Event event;
        if (!draft->lane || scan_is_null(&row[START]))
            continue;
        if (!measure(reading, draft->lane->kind, row, &event)) {
            progress->events_out_of_range++;
            continue;
        }
        event.label = label_of(reading, &part, row);
        if (reading->table->repeats_rows && repeats_last(&draft->events, &event))
            continue;
        event_list_add(&draft->events, event);
        if (++unreported == ROWS_PER_REPORT) {
            progress->events_read += unreported;
            unreported = 0;
            if (progress->cancelled)
                break;
        }
    }
    progress->events_read += unreported;

    key_set_clear(&part.lane_keys);
    key_set_clear(&part.name_keys);
    g_array_unref(part.name_key);
    reading->parts[index] = (Part){part.drafts, part.labels, part.names};
}

/* Takes its drafts and labels. Parts come in the table's order, which keeps the events nearly
 * sorted. */
static void merge_part(GArray *drafts, KeySet *lane_keys, GArray *labels, const Part *part)
{
    guint32 first_label = labels->len;
    g_array_append_vals(labels, part->labels->data, part->labels->len);
    g_array_unref(part->labels);
    for (guint i = 0; i < part->drafts->len; i++) {
        Draft *from = &g_array_index(part->drafts, Draft, i);
        for (gsize event = 0; first_label && event < from->events.count; event++)
            from->events.events[event].label += first_label;
        Lane *lane = from->lane;
        if (from->events.count) {
            const Group *group = &lane->group;
            Draft *into = array_slot(
                drafts, key_set_add(lane_keys, KEY_OF(group->kind, group->global_id, group->device,
                                                      (gintptr)lane->title)));
            if (!into->lane)
                into->lane = g_steal_pointer(&lane);
            event_list_move(&into->events, &from->events);
        }
        g_clear_pointer(&lane, lane_free);
    }
    g_array_unref(part->drafts);
}

static void finish_counter(Lane *lane, EventList *list)
{
    event_list_sort(list);
    double level = 0;
    for (gsize i = 0; i < list->count; i++) {
        Event *event = &list->events[i];
        level =
            event->size + (timed_tables[lane_label(lane, event)->table].value_falls ? level : 0);
        event->size = level;
        lane->low = MIN(lane->low, level);
        lane->high = MAX(lane->high, level);
    }
    g_ptr_array_add(lane->tracks, event_list_to_track(list, TRACK_COUNTER));
}

typedef struct {
    GArray *drafts;
    int next;
} Finishing;

static void finish_drafts(guint worker G_GNUC_UNUSED, void *data)
{
    Finishing *job = data;
    for (guint i; (i = g_atomic_int_add(&job->next, 1)) < job->drafts->len;) {
        Draft *draft = &g_array_index(job->drafts, Draft, i);
        if (draft->lane->kind == LANE_COUNTER)
            finish_counter(draft->lane, &draft->events);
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
    g_autoptr(GArray) labels = g_array_new(FALSE, FALSE, sizeof(Label));
    g_autoptr(GArray) drafts = g_array_new(FALSE, FALSE, sizeof(Draft));
    g_auto(KeySet) lane_keys = {0};
    guint64 read_before = progress->events_read;
    for (const TimedTable *table = tables; table < tables + table_count; table++) {
        if (!timed_table_is_drawn(table, report))
            continue;
        g_autofree char *columns = column_list(table);
        g_autoptr(Scan) scan = scan_new(report, table->table, columns);
        /* The rows of one call must not fall into two parts. */
        guint part_count = table->repeats_rows ? 1 : scan_part_count(scan);
        g_autofree Part *parts = g_new(Part, part_count);
        Reading reading = {report, table, progress, labels, parts};
        if (table->repeats_rows)
            read_part(scan, 0, &reading);
        else
            scan_in_parallel(scan, read_part, &reading);
        for (guint i = 0; i < part_count; i++) {
            merge_part(drafts, &lane_keys, labels, &parts[i]);
            g_ptr_array_add(name_stores, parts[i].names);
        }
    }

    sort_array(drafts, compare_drafts);
    guint64 threads = (progress->events_read - read_before) / EVENTS_PER_SORTING_THREAD;
    run_in_parallel(CLAMP(threads, 1, g_get_num_processors()), finish_drafts, &(Finishing){drafts});
    for (guint i = 0; i < drafts->len; i++)
        g_ptr_array_add(lanes, g_array_index(drafts, Draft, i).lane);
}
