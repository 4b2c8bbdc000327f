/* The tables in which each row is one event. */
#include "analysis/timeline/event_details.h"
#include "analysis/timeline/row_name.h"
#include "export/trace/reading.h"
#include "model/events/gpu_work.h"
#include "model/events/nvtx_ranges.h"
#include "model/names.h"
#include "report/enums.h"

enum {
    CAUSES_PER_PAGE = 64, /* correlation ids count up, so neighbours share a hash entry */
};

/* The columns that are worth showing beside an event, in whichever table has them. */
typedef struct {
    const char *column;
    const char *labels; /* StringIds or an ENUM_ table, if its numbers stand for text */
} DetailColumn;

/* clang-format off */
static const DetailColumn detail_columns[] = {
    {"correlationId"}, {"returnValue"}, {"demangledName", "StringIds"},
    {"gridX"}, {"gridY"}, {"gridZ"}, {"blockX"}, {"blockY"}, {"blockZ"}, {"registersPerThread"},
    {"staticSharedMemory"}, {"dynamicSharedMemory"}, {"graphId"}, {"bytes"},
    {"srcKind", "ENUM_CUDA_MEM_KIND"}, {"dstKind", "ENUM_CUDA_MEM_KIND"},
    {"memKind", "ENUM_CUDA_MEM_KIND"},
    {"category"}, {"uint64Value"}, {"int64Value"}, {"doubleValue"}, {"uint32Value"}, {"int32Value"},
    {"floatValue"}, {"jsonText"}, {"jsonTextId", "StringIds"},
    {"remoteRank"}, {"rootRank"}, {"tag"}, {"size"}, {"recvSize"}, {"commUid"}, {"calls"},
    {"parallelId"}, {"taskId"}, {"waitId"}, {"frameId"}, {"data"}, {"description", "StringIds"},
};
/* clang-format on */

#define DETAIL_COLUMN_COUNT G_N_ELEMENTS(detail_columns)
/* An event may also have a domain, and be unfinished. */
G_STATIC_ASSERT(DETAIL_COLUMN_COUNT + 2 <= TRACE_DETAILS_MAX);

/* The places of values in a row, whatever the table. Its details follow. */
enum {
    START,
    END,
    GLOBAL_ID,
    DEVICE,
    STREAM,
    TEXT,
    TEXT_ID,
    NAME_ID,
    CORRELATION,
    CALLCHAIN,
    VALUE,
    VALUE_FALLS,
    UNIT_ID,
    EVENT_CLASS,
    NVTX_TYPE,
    NVTX_DOMAIN,
    FIRST_DETAIL,
};

/* What a table's rows keep asking for, remembered by a key of numbers. */
typedef struct {
    KeySet keys;
    GArray *answers; /* guint32: the answer plus one */
} Memo;

typedef struct {
    Trace *trace;
    const TimedTable *table;
    TraceText category;
    StacksKind stacks_kind;
    const Stacks *stacks;
    size_t column_count;
    guint8 places[FIRST_DETAIL + DETAIL_COLUMN_COUNT]; /* of each scanned column in a row */
    size_t detail_count;
    const DetailColumn *details[DETAIL_COLUMN_COUNT];
    TraceText detail_names[DETAIL_COLUMN_COUNT];
    Memo memo;
    gint64 last_call[3];
} TableReader;

static guint32 *recall(TableReader *reader, const gint64 *key, size_t length)
{
    guint32 number = key_set_add(&reader->memo.keys, key, length);
    GArray *answers = reader->memo.answers;
    return number < answers->len ? &g_array_index(answers, guint32, number)
                                 : array_slot(answers, number);
}

static const char *unit_of(const TableReader *reader, const ScanValue *row)
{
    return reader->table->unit_id ? report_name(reader->trace->report, row[UNIT_ID].integer)
                                  : reader->table->unit;
}

static guint32 track_of(TableReader *reader, const ScanValue *row, const char *label)
{
    TraceOwner owner = {reader->table->owner, row[GLOBAL_ID].integer, row[DEVICE].integer,
                        row[STREAM].integer};
    guint32 *known =
        recall(reader, KEY_OF(owner.global_id, owner.device, owner.stream, (gintptr)label));
    if (!*known && reader->table->queue_class)
        label =
            timed_queue_title(reader->trace->report, reader->table, owner.global_id, &row[STREAM]);
    if (!*known)
        *known = 1 + (reader->table->shape == TIMED_COUNTER
                          ? trace_counter_track(reader->trace, owner, label, unit_of(reader, row))
                          : trace_track(reader->trace, owner, label));
    return *known - 1;
}

static TraceText label_of(TableReader *reader, const char *labels, gint64 id)
{
    Report *report = reader->trace->report;
    guint32 *known = recall(reader, KEY_OF((gintptr)labels, id));
    if (!*known)
        *known = 1 + trace_intern(reader->trace, strcmp(labels, "StringIds") == 0
                                                     ? report_name(report, id)
                                                     : report_enum_label(report, labels, id));
    return *known - 1;
}

static TraceText find_name(TableReader *reader, const ScanValue *row)
{
    return trace_intern(reader->trace, timed_row_name(reader->trace->report, reader->table,
                                                      &row[TEXT], &row[TEXT_ID], &row[NAME_ID]));
}

static TraceText name_of(TableReader *reader, const ScanValue *row)
{
    /* The report need not keep a copy too: each range may have a text of its own. */
    if (row[TEXT].text && scan_is_null(&row[TEXT_ID]))
        return trace_intern(reader->trace, row[TEXT].text);
    if (!scan_is_null(&row[TEXT]))
        return find_name(reader, row);
    guint32 *known = recall(reader, KEY_OF(row[TEXT_ID].integer, row[NAME_ID].integer,
                                           row[TEXT_ID].type << 8 | row[NAME_ID].type));
    if (!*known)
        *known = 1 + find_name(reader, row);
    return *known - 1;
}

static void add_details(TableReader *reader, TraceEvent *event, const ScanValue *values)
{
    for (size_t i = 0; i < reader->detail_count; i++) {
        const ScanValue *value = &values[i];
        const char *labels = reader->details[i]->labels;
        TraceDetail detail = {reader->detail_names[i], labels ? VALUE_TEXT : value->type};
        if (value->type == VALUE_NULL)
            continue;
        if (value->type == VALUE_TEXT)
            detail.text = trace_intern(reader->trace, value->text);
        else if (labels)
            detail.text = label_of(reader, labels, value->integer);
        else if (value->type == VALUE_INT)
            detail.integer = value->integer;
        else
            detail.real = value->real;
        add_detail(event, detail);
    }
}

static void add_cause(TableReader *reader, TraceEvent *event, const ScanValue *row)
{
    Trace *trace = reader->trace;
    guint64 correlation = row[CORRELATION].integer;
    guint32 page = key_set_add(&trace->cause_pages,
                               KEY_OF(global_id_process(row[GLOBAL_ID].integer),
                                      reader->table->family, correlation / CAUSES_PER_PAGE));
    if (page * CAUSES_PER_PAGE == trace->causes->len)
        g_array_set_size(trace->causes, trace->causes->len + CAUSES_PER_PAGE);
    event->cause = 1 + page * CAUSES_PER_PAGE + correlation % CAUSES_PER_PAGE;
    event->is_effect = reader->table->owner != OWNER_THREAD;
    g_array_index(trace->causes, Cause, event->cause - 1).waiting_work += event->is_effect;
}

/* A call's backtrace may be in a second row, which the index of calls has joined to it. */
static void add_stack(TableReader *reader, TraceEvent *event, const ScanValue *row)
{
    gint64 callchain = scan_is_null(&row[CALLCHAIN]) ? GPU_UNKNOWN : row[CALLCHAIN].integer;
    if (reader->stacks_kind == STACKS_OF_CUDA_CALLS && callchain == GPU_UNKNOWN) {
        const CudaCall *call = report_cuda_call(reader->trace->report, row[GLOBAL_ID].integer,
                                                row[CORRELATION].integer);
        callchain = call ? call->callchain : GPU_UNKNOWN;
    }
    event->stacks = reader->stacks_kind;
    event->stack = stacks_find(reader->stacks, callchain);
}

static void read_counter_row(TableReader *reader, const ScanValue *row)
{
    double value = scan_number(&row[VALUE]);
    const char *label = reader->table->unit_id
                            ? report_name(reader->trace->report, row[NAME_ID].integer)
                            : reader->table->label;
    if (row[START].integer <= reader->trace->window.end)
        add_value(reader->trace, reader->table->value_falls ? TRACE_CHANGE : TRACE_VALUE,
                  track_of(reader, row, label), row[START].integer,
                  row[VALUE_FALLS].integer ? -value : value);
}

/* Where tracing began or ended, and the second row of a call with a backtrace. */
static gboolean is_bookkeeping(const ScanValue *row)
{
    enum {
        EVENT_CLASS_OS_CALL_FINISH_ONLY = 32
    };
    gint64 class = row[EVENT_CLASS].integer;
    return class == EVENT_CLASS_CUDA_BACKTRACE ||
           ((class == EVENT_CLASS_OS_CALL_UNFINISHED || class == EVENT_CLASS_OS_CALL_FINISH_ONLY) &&
            row[START].integer == row[END].integer);
}

static gboolean repeats_last(TableReader *reader, const ScanValue *row)
{
    const gint64 call[] = {row[GLOBAL_ID].integer, row[START].integer, row[END].integer};
    gboolean repeats = memcmp(call, reader->last_call, sizeof call) == 0;
    memcpy(reader->last_call, call, sizeof call);
    return repeats;
}

static void read_row(TableReader *reader, const ScanValue *row)
{
    Trace *trace = reader->trace;
    const TimedTable *table = reader->table;
    /* Calls and ranges of all kinds share their thread's track, where they show as one stack. */
    const char *label =
        table->owner == OWNER_THREAD || table->owner == OWNER_STREAM ? NULL : table->label;
    gboolean is_span = table->shape == TIMED_SPAN &&
                       (!scan_is_null(&row[END]) || timed_row_lasts_without_end(table));
    if (!timed_row_is_taken(table, row[EVENT_CLASS].integer, &row[TEXT_ID]))
        return;
    if (table->shape == TIMED_NVTX) {
        RangeStyle style = nvtx_range_style(row[NVTX_TYPE].integer);
        is_span = style != NOT_A_RANGE;
        if (!is_span && row[NVTX_TYPE].integer != NVTX_EVENT_MARK)
            return;
        if (style == RANGE_START_END)
            label = "NVTX start/end";
    }
    gint64 start = row[START].integer, end = start;
    if (is_span)
        end = scan_is_null(&row[END]) ? report_duration(trace->report) : row[END].integer;
    end = MAX(start, end);
    /* A CUDA event that was never timed has 0 for its time. */
    gboolean is_untimed = !is_span && table->owner == OWNER_STREAM && start == 0;
    if (is_untimed || is_bookkeeping(row) || !window_touches(trace->window, start, end) ||
        (table->repeats_rows && repeats_last(reader, row)))
        return;

    EventBuffer buffer;
    TraceEvent *event = begin_event(&buffer, is_span ? TRACE_SPAN : TRACE_INSTANT,
                                    track_of(reader, row, label), start, end);
    event->name = name_of(reader, row);
    event->category = reader->category;
    add_details(reader, event, row + FIRST_DETAIL);
    const char *domain =
        report_domain_name(trace->report, row[GLOBAL_ID].integer, row[NVTX_DOMAIN].integer);
    if (domain)
        add_detail(event, (TraceDetail){trace_intern(trace, "domain"), VALUE_TEXT,
                                        .text = trace_intern(trace, domain)});
    if (is_span &&
        (scan_is_null(&row[END]) || row[EVENT_CLASS].integer == EVENT_CLASS_OS_CALL_UNFINISHED))
        add_detail(event,
                   (TraceDetail){trace_intern(trace, "unfinished"), VALUE_INT, .integer = 1});
    if (is_span && !scan_is_null(&row[CORRELATION]))
        add_cause(reader, event, row);
    if (reader->stacks)
        add_stack(reader, event, row);
    submit(trace, event);
}

/* Asking a scan for a column that is not there would cost as much as one that is. */
static gboolean choose_column(TableReader *reader, GString *list, const char *column, size_t place)
{
    if (!column || !report_has_column(reader->trace->report, reader->table->table, column))
        return FALSE;
    g_string_append_printf(list, "%s%s", list->len ? "," : "", column);
    reader->places[reader->column_count++] = place;
    return TRUE;
}

static char *choose_columns(TableReader *reader)
{
    const TimedTable *table = reader->table;
    gboolean is_nvtx = table->shape == TIMED_NVTX;
    const char *fixed[FIRST_DETAIL] = {[START] = table->start,
                                       [END] = table->end,
                                       [GLOBAL_ID] = table->global_id,
                                       [DEVICE] = table->device,
                                       [STREAM] = table->stream,
                                       [TEXT] = table->text,
                                       [TEXT_ID] = table->text_id,
                                       [NAME_ID] = table->name_id,
                                       [CORRELATION] = table->correlation,
                                       [CALLCHAIN] = table->callchain,
                                       [VALUE] = table->value,
                                       [VALUE_FALLS] = table->value_falls,
                                       [UNIT_ID] = table->unit_id,
                                       [EVENT_CLASS] = "eventClass",
                                       [NVTX_TYPE] = is_nvtx ? "eventType" : NULL,
                                       [NVTX_DOMAIN] = is_nvtx ? "domainId" : NULL};
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < FIRST_DETAIL; i++)
        choose_column(reader, list, fixed[i], i);
    for (size_t i = 0; i < DETAIL_COLUMN_COUNT; i++) {
        const char *column = detail_columns[i].column;
        if (choose_column(reader, list, column, FIRST_DETAIL + reader->detail_count)) {
            reader->detail_names[reader->detail_count] = trace_intern(reader->trace, column);
            reader->details[reader->detail_count++] = &detail_columns[i];
        }
    }
    return g_string_free(list, FALSE);
}

void trace_read_table(Trace *trace, const TimedTable *table)
{
    g_autoptr(GArray) answers = g_array_new(FALSE, FALSE, sizeof(guint32));
    TableReader reader = {trace, table, trace_intern(trace, table->label), .memo.answers = answers};
    if (table->callchain && report_has_rows(trace->report, table->callchain_table)) {
        reader.stacks_kind =
            table->family == FAMILY_CUDA ? STACKS_OF_CUDA_CALLS : STACKS_OF_OS_CALLS;
        reader.stacks = report_stacks(trace->report, reader.stacks_kind);
    }
    g_autofree char *columns = choose_columns(&reader);
    g_autoptr(Scan) scan = scan_new(trace->report, table->table, *columns ? columns : "rowid");
    ScanValue row[FIRST_DETAIL + DETAIL_COLUMN_COUNT] = {0};
    for (const ScanValue *values; (values = scan_next(scan));) {
        for (size_t i = 0; i < reader.column_count; i++)
            row[reader.places[i]] = values[i];
        if (!scan_is_null(&row[START]))
            (table->shape == TIMED_COUNTER ? read_counter_row : read_row)(&reader, row);
    }
    key_set_clear(&reader.memo.keys);
}
