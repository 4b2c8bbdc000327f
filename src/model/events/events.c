#include "model/events/events.h"

#include "base/containers/arrays.h"
#include "model/events/cuda_backtraces.h"
#include "model/events/gpu_metrics.h"
#include "model/names.h"
#include "report/enums.h"

enum {
    CLASS_COUNT = 128,
    ABSENT = -1,
    RECENT_NAMES = 256,
};

/* The columns of a TimedTable. */
typedef enum {
    START,
    END,
    CLASS,
    GLOBAL_ID,
    DEVICE,
    STREAM,
    DOMAIN,
    TEXT,
    TEXT_ID,
    NAME_ID,
    LAST_NAME_ID,
    CORRELATION,
    CALLCHAIN,
    ROWID,
    VALUE,
    VALUE_FALLS,
    UNIT_ID,
    ROLE_COUNT,
} Role;

typedef enum {
    ROW_IS_NO_EVENT,
    ROW_IS_SPAN,
    ROW_IS_INSTANT,
    ROW_IS_UNFINISHED_CALL,
} RowKind;

typedef struct {
    gint64 id;
    guint32 number;
    const char *name;
} RecentName;

/* What it takes to read the usual row, which is a finished span. It is small, to be copied. */
typedef struct {
    size_t start, end, class; /* places in a row */
    guint64 class_mask;       /* 0 if the table has no classes */
    const guint8 *kind_of_class;
} SpanReader;

struct EventScan {
    Report *report;
    const TimedTable *table;
    TimeWindow window;
    EventFlags flags;
    gint64 least_length;
    Selection without_gaps; /* for a counter, whose values last through them */
    Scan *rows;
    size_t column_count, row_width;        /* the caller's columns, and all */
    int places[ROLE_COUNT];                /* in a row, or ABSENT */
    guint8 kind_of_class[CLASS_COUNT + 1]; /* RowKind; the last is for any other class */
    gboolean has_backtrace_rows;
    SpanReader spans;
    gboolean takes_spans_by_time; /* nothing else about a finished span decides if it is wanted */

    const ScanValue *next_row, *rows_end;
    Array *batch; /* BriefEvents */
    TimedEvent event;
    Groups names;
    RecentName recent_names[RECENT_NAMES]; /* by id, if a name takes only that one column */
    gboolean is_named_by_id;
    Groups lanes;
    gint64 last_lane[5], last_call[4];
};

static inline const ScanValue *value_of(const EventScan *scan, const ScanValue *row, Role role)
{
    static const ScanValue null;
    return scan->places[role] == ABSENT ? &null : &row[scan->places[role]];
}

static gint64 id_of(const ScanValue *value)
{
    return scan_is_null(value) ? NO_ID : value->integer;
}

static gboolean marks_tracing(gint64 class)
{
    /* Each is a ..._START of ENUM_NSYS_EVENT_CLASS, and the next value is its ..._FINISH. */
    static const gint64 starts[] = {8, 10, 31, 33, 35, 39, 43, 45, 55, 63, 68, 72, 79, 84, 87, 90};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        if (class == starts[i] || class == starts[i] + 1)
            return TRUE;
    }
    return FALSE;
}

static RowKind kind_of_class(const TimedTable *table, gint64 class)
{
    if (table->shape == TIMED_NVTX)
        return nvtx_range_style(class) != NOT_A_RANGE ? ROW_IS_SPAN
               : class == NVTX_EVENT_MARK             ? ROW_IS_INSTANT
                                                      : ROW_IS_NO_EVENT;
    if (table->rows == ROWS_OF_CPU_GROUPS || table->rows == ROWS_OF_GPU_GROUPS)
        return (class == KHR_DEBUG_GPU_RANGE) == (table->rows == ROWS_OF_GPU_GROUPS)
                   ? ROW_IS_SPAN
                   : ROW_IS_NO_EVENT;
    if (class == EVENT_CLASS_OS_CALL_UNFINISHED && table->stacks == STACKS_OF_OS_CALLS)
        return ROW_IS_UNFINISHED_CALL;
    if (class == EVENT_CLASS_CUDA_BACKTRACE || marks_tracing(class))
        return ROW_IS_NO_EVENT;
    return table->end ? ROW_IS_SPAN : ROW_IS_INSTANT;
}

/* Sets the event's times. FALSE if the row is no event. */
static inline gboolean read_times(const EventScan *scan, const ScanValue *row, TimedEvent *event)
{
    const TimedTable *table = scan->table;
    const ScanValue *start = &row[scan->places[START]], *end = value_of(scan, row, END);
    guint64 class = value_of(scan, row, CLASS)->integer;
    RowKind kind = scan->kind_of_class[MIN(class, CLASS_COUNT)];
    event->start = start->integer;
    event->end = MAX(start->integer, end->integer);
    event->is_instant = event->is_unfinished = FALSE;
    if (G_LIKELY(kind == ROW_IS_SPAN && !scan_is_null(end)))
        return !scan_is_null(start);
    if (kind == ROW_IS_NO_EVENT || scan_is_null(start))
        return FALSE;
    if (kind == ROW_IS_UNFINISHED_CALL) {
        /* Nsight uses the class for an instant that marks the start of tracing. */
        event->is_unfinished = TRUE;
        return event->end > event->start;
    }
    event->is_instant = kind == ROW_IS_INSTANT || table->may_be_instant;
    event->is_unfinished = !event->is_instant;
    event->end =
        event->is_instant ? event->start : MAX(event->start, report_duration(scan->report));
    /* A CUDA event that was never timed has 0 for its time. */
    return !(event->is_instant && table->owner == OWNER_STREAM && event->start == 0);
}

/* The same for the usual row, which it tells from the others. */
G_ALWAYS_INLINE static inline gboolean read_span(SpanReader reader, const ScanValue *row,
                                                 gint64 *start, gint64 *end)
{
    guint64 class = row[reader.class].integer & reader.class_mask;
    *start = row[reader.start].integer;
    *end = MAX(*start, row[reader.end].integer);
    return G_LIKELY(reader.kind_of_class[MIN(class, CLASS_COUNT)] == ROW_IS_SPAN &&
                    !scan_is_null(&row[reader.start]) && !scan_is_null(&row[reader.end]));
}

/* GPU work belongs to the thread that launched it. */
static gboolean is_of_chosen_thread(const EventScan *scan, const ScanValue *row)
{
    const TimedTable *table = scan->table;
    gint64 id = value_of(scan, row, GLOBAL_ID)->integer;
    if (table->owner == OWNER_THREAD || !table->correlation || !window_is_by_thread(scan->window))
        return window_has_thread(scan->window, id);
    return key_set_find(&scan->window.selection->launches,
                        KEY_OF(global_id_process(id), table->family ?: FAMILY_CUDA,
                               id_of(value_of(scan, row, CORRELATION)))) != KEY_ABSENT;
}

static inline gboolean is_wanted(const EventScan *scan, const ScanValue *row)
{
    const TimedEvent *event = &scan->event;
    TimedRows rows = scan->table->rows;
    if (G_UNLIKELY(rows == ROWS_WITHOUT_TEXT || rows == ROWS_WITH_TEXT) &&
        scan_is_null(value_of(scan, row, TEXT_ID)) != (rows == ROWS_WITHOUT_TEXT))
        return FALSE;
    if (G_UNLIKELY(scan->table->is_sparse) && scan_is_null(value_of(scan, row, VALUE)))
        return FALSE;
    EventFlags excluded_by = (event->is_instant ? ONLY_SPANS : 0) |
                             (event->is_unfinished ? ONLY_FINISHED : ONLY_UNFINISHED);
    if (G_UNLIKELY(scan->least_length) && event_duration(event) < scan->least_length)
        return FALSE;
    return !(scan->flags & excluded_by) && window_touches(scan->window, event->start, event->end) &&
           (!window_is_by_process(scan->window) || is_of_chosen_thread(scan, row));
}

static gboolean repeats_last_call(EventScan *scan, const ScanValue *row)
{
    const gint64 call[] = {scan->event.start, scan->event.end,
                           value_of(scan, row, GLOBAL_ID)->integer,
                           value_of(scan, row, TEXT_ID)->integer};
    gboolean repeats = memcmp(call, scan->last_call, sizeof call) == 0;
    memcpy(scan->last_call, call, sizeof call);
    return repeats;
}

static const char *name_of_id(Report *report, const TimedTable *table, gint64 id)
{
    if (!table->name_enum)
        return report_name(report, id);
    if (!g_str_equal(table->name_enum, "GENERIC_EVENT_TYPES"))
        return report_enum_label(report, table->name_enum, id);
    return report_generic_type_name(report, id)
               ?: report_intern_printf(report, "Type %jd", (intmax_t)id);
}

static const char *make_name(const EventScan *scan, const ScanValue *row, Role role)
{
    Report *report = scan->report;
    const TimedTable *table = scan->table;
    const ScanValue *id = value_of(scan, row, role), *last = value_of(scan, row, LAST_NAME_ID);
    if (scan_is_null(id))
        return report_intern(report, table->name_prefix ?: table->label ?: table->table);
    const char *name =
        role == TEXT_ID ? report_name(report, id->integer) : name_of_id(report, table, id->integer);
    if (table->stacks == STACKS_OF_CUDA_CALLS)
        return cuda_function_name(report, name);
    if (role == NAME_ID && !scan_is_null(last) && last->integer != id->integer)
        return report_intern_printf(report, "%s to %s", name, report_name(report, last->integer));
    return table->name_prefix && scan->flags & WITH_NAME
               ? report_intern_printf(report, "%s%s", table->name_prefix, name)
               : name;
}

static inline gboolean is_named_by_text_id(const EventScan *scan)
{
    return scan->table->text_id && !(scan->flags & WITH_FUNCTION && scan->table->name_id);
}

static void look_up_name(EventScan *scan, const ScanValue *row)
{
    TimedEvent *event = &scan->event;
    const ScanValue *text = value_of(scan, row, TEXT), *id = value_of(scan, row, TEXT_ID);
    if (text->text) {
        event->name = nvtx_text(scan->report, text, id);
        event->name_number = UNNUMBERED;
        return;
    }
    Role role = TEXT_ID;
    if (scan_is_null(id) || !is_named_by_text_id(scan))
        id = value_of(scan, row, role = NAME_ID);
    guint64 last = value_of(scan, row, LAST_NAME_ID)->integer;
    event->name_number = key_set_add(
        &scan->names.keys, KEY_OF(id->integer, last << 3 | id->type << 1 | (role == TEXT_ID)));
    Array *names = scan->names.records;
    if (G_UNLIKELY(event->name_number == names->len))
        array_append(names, &(const char *){make_name(scan, row, role)}, 1);
    event->name = array_index(names, const char *, event->name_number);
}

G_GNUC_NO_INLINE static void read_new_name(EventScan *scan, const ScanValue *row)
{
    const ScanValue *id = value_of(scan, row, NAME_ID);
    look_up_name(scan, row);
    if (scan->is_named_by_id && id->type == VALUE_INT)
        scan->recent_names[(guint64)id->integer % RECENT_NAMES] =
            (RecentName){id->integer, scan->event.name_number, scan->event.name};
}

/* NULL if the name has to be looked up. */
G_ALWAYS_INLINE static inline const RecentName *recent_name(const EventScan *scan,
                                                            const ScanValue *id)
{
    const RecentName *recent = &scan->recent_names[(guint64)id->integer % RECENT_NAMES];
    return G_LIKELY(recent->id == id->integer && recent->name && id->type == VALUE_INT) ? recent
                                                                                        : NULL;
}

G_ALWAYS_INLINE static inline void read_name(EventScan *scan, const ScanValue *row)
{
    const RecentName *recent = recent_name(scan, value_of(scan, row, NAME_ID));
    const char *text = value_of(scan, row, TEXT)->text;
    if (recent) {
        scan->event.name_number = recent->number;
        scan->event.name = recent->name;
    } else if (text && scan_is_null(value_of(scan, row, TEXT_ID))) {
        /* Not interned, because PyTorch puts a serial number in the text of every range. */
        scan->event.name_number = UNNUMBERED;
        scan->event.name = text;
    } else {
        read_new_name(scan, row);
    }
}

/* Each domain has its own stack of ranges, and the other two kinds of event do not nest at all. */
static void describe_nvtx_lane(Report *report, EventLane *lane, gint64 type, gint64 domain_id)
{
    static const char *const suffixes[] = {
        [RANGE_PUSH_POP] = "", [RANGE_START_END] = " start/end", [NOT_A_RANGE] = " marks"};
    lane->style = nvtx_range_style(type);
    lane->shape = lane->style == NOT_A_RANGE ? TIMED_INSTANT : TIMED_SPAN;
    const char *domain = lane->domain = report_domain_name(report, lane->global_id, domain_id);
    if (!domain && domain_id)
        domain = report_intern_printf(report, "domain %jd", (intmax_t)domain_id);
    lane->title = report_intern_printf(report, "%s%s%s%s", lane->title, suffixes[lane->style],
                                       domain ? ": " : "", domain ?: "");
}

static const char *queue_title(Report *report, const TimedTable *table, const EventLane *lane)
{
    const char *name = report_queue_name(report, lane->global_id, table->queue_class, lane->stream);
    const char *kind = table->owner == OWNER_STREAM                    ? "stream"
                       : table->queue_class == EVENT_CLASS_OPENGL_CALL ? "context"
                                                                       : "queue";
    return name && table->queue_class ? report_intern_printf(report, "%s, %s", table->label, name)
                                      : report_intern_printf(report, "%s, %s %jd", table->label,
                                                             kind, (intmax_t)lane->stream);
}

static EventLane make_lane(const EventScan *scan, const ScanValue *row, guint32 number)
{
    Report *report = scan->report;
    const TimedTable *table = scan->table;
    const ScanValue *stream = value_of(scan, row, STREAM);
    EventLane lane = {number,
                      scan->event.thread,
                      value_of(scan, row, DEVICE)->integer,
                      table->stream ? stream->integer : -1,
                      table->shape,
                      report_intern(report, table->label),
                      table->unit,
                      .style = NOT_A_RANGE};
    if (table->shape == TIMED_NVTX)
        describe_nvtx_lane(report, &lane, value_of(scan, row, CLASS)->integer,
                           value_of(scan, row, DOMAIN)->integer);
    if (table->unit_id) {
        lane.title = report_name(report, value_of(scan, row, NAME_ID)->integer);
        lane.unit = report_name(report, value_of(scan, row, UNIT_ID)->integer);
    }
    if (table->gpu_metric) {
        GpuMetric metric =
            report_gpu_metric(report, lane.device, value_of(scan, row, DOMAIN)->integer);
        lane.global_id = host_of_metric_type(lane.device);
        lane.device = gpu_of_metric_type(lane.device);
        lane.title = metric.name;
        lane.unit = metric.unit;
        lane.metric_scale = metric.scale;
    }
    if (table->owner == OWNER_STREAM || !scan_is_null(stream))
        lane.title = queue_title(report, table, &lane);
    return lane;
}

G_GNUC_NO_INLINE static void read_lane(EventScan *scan, const ScanValue *row)
{
    const TimedTable *table = scan->table;
    TimedEvent *event = &scan->event;
    if (table->value) {
        double value = CLAMP(scan_number(value_of(scan, row, VALUE)), -1e30, 1e30);
        if (table->rate_per)
            value *= (double)table->rate_per / (double)MAX(event_duration(event), 1);
        event->value = value_of(scan, row, VALUE_FALLS)->integer ? -value : value;
    }
    const gint64 key[] = {event->thread, value_of(scan, row, DEVICE)->integer,
                          value_of(scan, row, STREAM)->integer,
                          value_of(scan, row, table->unit_id ? NAME_ID : DOMAIN)->integer,
                          table->shape == TIMED_NVTX ? value_of(scan, row, CLASS)->integer : 0};
    gint64 difference = !event->lane;
#pragma GCC unroll 5
    for (size_t i = 0; i < G_N_ELEMENTS(key); i++)
        difference |= key[i] ^ scan->last_lane[i];
    if (difference) {
        memcpy(scan->last_lane, key, sizeof key);
        guint32 number = key_set_add(&scan->lanes.keys, key, G_N_ELEMENTS(key));
        Array *lanes = scan->lanes.records;
        if (number == lanes->len)
            *(EventLane *)array_slot(lanes, number) = make_lane(scan, row, number);
        event->lane = &array_index(lanes, EventLane, number);
    }
    if (G_UNLIKELY(table->gpu_metric))
        event->value = gpu_metric_value(event->lane->metric_scale, event->value);
}

static inline void read_ids(EventScan *scan, const ScanValue *row)
{
    TimedEvent *event = &scan->event;
    event->thread = value_of(scan, row, GLOBAL_ID)->integer;
    event->rowid = value_of(scan, row, ROWID)->integer;
    event->correlation = id_of(value_of(scan, row, CORRELATION));
    event->callchain = id_of(value_of(scan, row, CALLCHAIN));
    if (G_UNLIKELY(scan->has_backtrace_rows) && event->callchain == NO_ID)
        event->callchain = report_cuda_backtrace(scan->report, event->thread, event->correlation);
}

/* Sets the event's times. FALSE if the row is no event, or is not wanted. */
G_GNUC_NO_INLINE static gboolean take_any_row(EventScan *scan, const ScanValue *row)
{
    if (!read_times(scan, row, &scan->event) || !is_wanted(scan, row))
        return FALSE;
    return !scan->table->repeats_rows || !(scan->event.repeats = repeats_last_call(scan, row)) ||
           scan->flags & WITH_REPEATS;
}

static inline gboolean is_in_time(const EventScan *scan, gint64 start, gint64 end)
{
    return start <= scan->window.end && end >= scan->window.start &&
           (guint64)end - (guint64)start >= (guint64)scan->least_length;
}

static gboolean read_more_rows(EventScan *scan)
{
    size_t count;
    scan->next_row = scan_next_rows(scan->rows, &count);
    scan->rows_end = count ? scan->next_row + count * scan->row_width : NULL;
    return count > 0;
}

const TimedEvent *event_scan_next(EventScan *scan)
{
    TimedEvent *event = &scan->event;
    const ScanValue *row;
    for (gboolean is_taken = FALSE; !is_taken;) {
        if (G_UNLIKELY(scan->next_row == scan->rows_end) && !read_more_rows(scan))
            return NULL;
        row = scan->next_row;
        scan->next_row += scan->row_width;
        gint64 start, end;
        if (G_LIKELY(scan->takes_spans_by_time) && read_span(scan->spans, row, &start, &end)) {
            event->start = start;
            event->end = end;
            event->is_instant = event->is_unfinished = FALSE;
            is_taken = is_in_time(scan, start, end);
        } else {
            is_taken = take_any_row(scan, row);
        }
    }
    event->columns = row;
    EventFlags flags = scan->flags;
    if (flags & (WITH_THREAD | WITH_CORRELATION | WITH_CALLCHAIN | WITH_ROWID | WITH_LANE))
        read_ids(scan, row);
    if (flags & (WITH_NAME | WITH_FUNCTION))
        read_name(scan, row);
    if (flags & WITH_LANE)
        read_lane(scan, row);
    return event;
}

G_ALWAYS_INLINE static inline BriefEvent *fill_batch(EventScan *scan, BriefEvent *restrict out,
                                                     gboolean has_names)
{
    const SpanReader spans = scan->spans;
    const gboolean takes_spans_by_time = scan->takes_spans_by_time;
    /* Without that column no name is recent, and any other will do. */
    const size_t width = scan->row_width, name_id = MAX(scan->places[NAME_ID], 0);
    for (const ScanValue *row = scan->next_row, *last = scan->rows_end; row < last; row += width) {
        gint64 start, end;
        if (G_LIKELY(takes_spans_by_time) && read_span(spans, row, &start, &end)) {
            if (!is_in_time(scan, start, end))
                continue;
        } else if (take_any_row(scan, row)) {
            start = scan->event.start;
            end = scan->event.end;
        } else {
            continue;
        }
        const RecentName *recent = has_names ? recent_name(scan, &row[name_id]) : NULL;
        if (has_names && !recent)
            read_name(scan, row);
        *out++ = (BriefEvent){start, time_between(start, end), row,
                              recent      ? recent->number
                              : has_names ? scan->event.name_number
                                          : UNNUMBERED};
    }
    return out;
}

const BriefEvent *event_scan_next_batch(EventScan *scan, size_t *count)
{
    for (*count = 0; !*count; scan->next_row = scan->rows_end) {
        if (scan->next_row == scan->rows_end && !read_more_rows(scan))
            return NULL;
        array_reserve(scan->batch, (scan->rows_end - scan->next_row) / scan->row_width);
        BriefEvent *first = (BriefEvent *)scan->batch->data;
        *count = (scan->flags & (WITH_NAME | WITH_FUNCTION) ? fill_batch(scan, first, TRUE)
                                                            : fill_batch(scan, first, FALSE)) -
                 first;
    }
    return (const BriefEvent *)scan->batch->data;
}

const char *event_scan_name(const EventScan *scan, guint32 name_number)
{
    return array_index(scan->names.records, const char *, name_number);
}

/* The caller's columns come first, and serve for a role too where they can. */
static char *list_columns(EventScan *scan, const char *columns)
{
    const TimedTable *table = scan->table;
    EventFlags flags = scan->flags;
    gboolean is_nvtx = table->shape == TIMED_NVTX, has_lane = flags & WITH_LANE,
             has_name = flags & (WITH_NAME | WITH_FUNCTION), is_joined = scan->has_backtrace_rows;
    gboolean has_class = report_has_column(scan->report, table->table, "eventClass");
    const struct {
        const char *column;
        gboolean is_needed;
    } roles[ROLE_COUNT] = {
        [START] = {table->start, TRUE},
        [END] = {table->end, TRUE},
        [CLASS] = {is_nvtx ? "eventType" : "eventClass", is_nvtx || has_class},
        [GLOBAL_ID] = {table->global_id, flags & WITH_THREAD || has_lane || is_joined ||
                                             table->repeats_rows ||
                                             window_is_by_process(scan->window)},
        [DEVICE] = {table->device, has_lane},
        [STREAM] = {table->stream, has_lane},
        [DOMAIN] = {table->gpu_metric ?: "domainId", has_lane && (is_nvtx || table->gpu_metric)},
        [TEXT] = {table->text, flags & WITH_NAME},
        [TEXT_ID] = {table->text_id, (has_name && (table->text || is_named_by_text_id(scan))) ||
                                         table->rows || table->repeats_rows},
        [NAME_ID] = {table->name_id, has_name || has_lane},
        [LAST_NAME_ID] = {table->last_name_id, has_name},
        [CORRELATION] = {table->correlation, flags & WITH_CORRELATION || is_joined ||
                                                 window_is_by_thread(scan->window)},
        [CALLCHAIN] = {table->callchain, flags & WITH_CALLCHAIN},
        [ROWID] = {"rowid", flags & WITH_ROWID},
        [VALUE] = {table->value, has_lane || table->is_sparse},
        [VALUE_FALLS] = {table->value_falls, has_lane},
        [UNIT_ID] = {table->unit_id, has_lane},
    };
    g_auto(GStrv) own = g_strsplit(columns ?: "", ",", -1);
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    for (char **column = own; *column; column++)
        g_ptr_array_add(list, g_strstrip(*column));
    scan->column_count = list->len;
    for (Role role = 0; role < ROLE_COUNT; role++) {
        const char *column = roles[role].is_needed ? roles[role].column : NULL;
        guint place = list->len;
        if (column && !g_ptr_array_find_with_equal_func(list, column, g_str_equal, &place))
            g_ptr_array_add(list, (char *)column);
        scan->places[role] = column ? (int)place : ABSENT;
    }
    scan->row_width = list->len;
    g_ptr_array_add(list, NULL);
    return g_strjoinv(",", (char **)list->pdata);
}

static void start_reading(EventScan *scan, Scan *rows)
{
    scan->rows = rows;
    scan->batch = array_new(sizeof(BriefEvent));
    scan->names = groups_init(sizeof(const char *), NULL);
    scan->lanes = groups_init(sizeof(EventLane), NULL);
}

static void stop_reading(EventScan *scan)
{
    array_unref(scan->batch);
    groups_clear(&scan->names);
    groups_clear(&scan->lanes);
}

static TimeBounds measure_events(const ScanValue *rows, size_t count, const void *data)
{
    const EventScan *scan = data;
    TimeBounds bounds = NO_BOUNDS;
    const SpanReader spans = scan->spans;
    for (size_t i = 0; i < count; i++, rows += scan->row_width) {
        gint64 start, end;
        TimedEvent event;
        if (read_span(spans, rows, &start, &end))
            bounds_add(&bounds, (TimeBounds){start, end, time_between(start, end), 1});
        else if (read_times(scan, rows, &event))
            bounds_add(&bounds, (TimeBounds){event.start, event.end, event_duration(&event), 1});
    }
    return bounds;
}

static gboolean touches_window(gint64 start, gint64 end, const void *data)
{
    return window_touches(((const EventScan *)data)->window, start, end);
}

static void prepare_for_spans(EventScan *scan)
{
    static const guint8 no_spans[CLASS_COUNT + 1];
    const int *places = scan->places;
    const TimedTable *table = scan->table;
    scan->spans = (SpanReader){places[START], MAX(places[END], 0), MAX(places[CLASS], 0),
                               places[CLASS] == ABSENT ? 0 : G_MAXUINT64,
                               places[END] == ABSENT ? no_spans : scan->kind_of_class};
    scan->takes_spans_by_time = table->rows != ROWS_WITHOUT_TEXT && table->rows != ROWS_WITH_TEXT &&
                                !table->is_sparse && !table->repeats_rows &&
                                !scan->window.selection && !(scan->flags & ONLY_UNFINISHED);
}

EventScan *event_scan_new(Report *report, const TimedTable *table, TimeWindow window,
                          EventFlags flags, const char *columns)
{
    EventScan *scan = g_new(EventScan, 1);
    *scan = (EventScan){report, table, window, flags, .last_call = {0, -1}};
    if (table->shape == TIMED_COUNTER && window.selection) {
        scan->without_gaps = *window.selection;
        scan->without_gaps.stretches = NULL;
        scan->window.selection = &scan->without_gaps;
    }
    if (table->shape == TIMED_COUNTER)
        scan->window.start = G_MININT64;
    scan->has_backtrace_rows = flags & WITH_CALLCHAIN && table->stacks == STACKS_OF_CUDA_CALLS &&
                               report_has_backtrace_rows(report);
    for (int class = 0; class <= CLASS_COUNT; class ++)
        scan->kind_of_class[class] = kind_of_class(table, class);
    g_autofree char *list = list_columns(scan, columns);
    prepare_for_spans(scan);
    scan->is_named_by_id =
        scan->places[TEXT] == ABSENT && !table->last_name_id && !is_named_by_text_id(scan);
    g_autofree char *name = g_strdup_printf("events of kind %d from %s to %s", table->rows,
                                            table->start, table->end ?: table->start);
    start_reading(scan, scan_new_timed(report, table->table, list,
                                       (ScanTimes){name, measure_events, touches_window, scan}));
    return scan;
}

void event_scan_skip_shorter(EventScan *scan, gint64 length)
{
    scan->least_length = MAX(length, 0);
    scan_skip_shorter(scan->rows, length);
}

TimeBounds events_bounds(Report *report, const TimedTable *table)
{
    g_autoptr(EventScan) scan = event_scan_new(report, table, ALL_TIME, 0, NULL);
    return scan_bounds(scan->rows);
}

void event_scan_free(EventScan *scan)
{
    if (!scan)
        return;
    stop_reading(scan);
    scan_free(scan->rows);
    g_free(scan);
}

size_t event_scan_column_count(const EventScan *scan)
{
    return scan->column_count;
}

double event_scan_share_read(const EventScan *scan)
{
    return scan_share_read(scan->rows);
}

guint event_scan_part_count(const EventScan *scan)
{
    /* The rows of one call must not fall into two parts. */
    return scan->table->repeats_rows ? 1 : scan_part_count(scan->rows);
}

typedef struct {
    const EventScan *whole;
    void (*work)(EventScan *part, guint index, void *data);
    void *data;
} ParallelScan;

static void read_part(Scan *rows, guint index, void *data)
{
    const ParallelScan *job = data;
    EventScan part = *job->whole;
    start_reading(&part, rows);
    job->work(&part, index, job->data);
    stop_reading(&part);
}

void event_scan_in_parallel(EventScan *scan, void (*work)(EventScan *part, guint index, void *data),
                            void *data)
{
    if (event_scan_part_count(scan) == 1)
        work(scan, 0, data);
    else
        scan_in_parallel(scan->rows, read_part, &(ParallelScan){scan, work, data});
}
