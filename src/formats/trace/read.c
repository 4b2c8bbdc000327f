/* Turns the rows of every timed table into a trace's events. */
#include "analysis/gpu_work.h"
#include "analysis/nvtx_ranges.h"
#include "analysis/thread_states.h"
#include "formats/trace/parts.h"
#include "report/enums.h"
#include "report/names.h"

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
    {"parallelId"}, {"taskId"}, {"waitId"}, {"frameId"}, {"data"}, {"description", "StringIds"},
};
/* clang-format on */

typedef union {
    TraceEvent event;
    char room[sizeof(TraceEvent) + TRACE_DETAILS_MAX * sizeof(TraceDetail)];
} EventBuffer;
G_STATIC_ASSERT(sizeof(EventBuffer) <= SORTER_RECORD_BYTES_MAX);
G_STATIC_ASSERT(G_N_ELEMENTS(detail_columns) + 2 <= TRACE_DETAILS_MAX);

static TraceEvent *begin_event(EventBuffer *buffer, TraceEventKind kind, guint32 track,
                               gint64 start, gint64 end)
{
    /* Perfetto has no time before 0. */
    buffer->event =
        (TraceEvent){{MAX(start, 0), MAX(MAX(start, end), 0), .tag = track}, .kind = kind};
    return &buffer->event;
}

static void add_detail(TraceEvent *event, TraceDetail detail)
{
    event->details[event->detail_count++] = detail;
}

static void submit(Trace *trace, TraceEvent *event)
{
    event->key.size = sizeof *event + event->detail_count * sizeof *event->details;
    sorter_add(trace->events, &event->key);
}

static void add_value(Trace *trace, TraceEventKind kind, guint32 track, gint64 time, double value)
{
    EventBuffer buffer;
    /* The longer of two events comes first: at one instant, a counter falls before it rises. */
    TraceEvent *event = begin_event(&buffer, kind, track, time,
                                    saturating_add(time, kind == TRACE_CHANGE && value < 0));
    add_detail(event, (TraceDetail){.type = SQL_REAL, .real = value});
    submit(trace, event);
}

static void read_thread_states(Trace *trace, const TimedTable *table)
{
    const TraceText names[ACTIVITY_COUNT] = {[ACTIVITY_RUNNING] = trace_intern(trace, "Running"),
                                             [ACTIVITY_PREEMPTED] =
                                                 trace_intern(trace, "Preempted"),
                                             [ACTIVITY_BLOCKED] = trace_intern(trace, "Blocked"),
                                             [ACTIVITY_UNKNOWN] = trace_intern(trace, "Off CPU")};
    TraceText category = trace_intern(trace, table->label), cpu = trace_intern(trace, "cpu");

    const GArray *histories = report_thread_histories(trace->report);
    for (guint h = 0; h < histories->len; h++) {
        const ThreadHistory *history = &g_array_index(histories, ThreadHistory, h);
        guint32 lane = KEY_ABSENT, counter = KEY_ABSENT;
        for (guint i = 0; i < history->spans->len; i++) {
            const ActivitySpan *span = &g_array_index(history->spans, ActivitySpan, i);
            if (!window_touches(trace->window, span->start, span->end))
                continue;
            if (lane == KEY_ABSENT) {
                lane =
                    trace_track(trace, (TraceOwner){OWNER_THREAD, history->thread}, table->label);
                counter = trace_counter_track(trace, (TraceOwner){OWNER_PROCESS, history->thread},
                                              "Running threads", NULL);
            }
            EventBuffer buffer;
            TraceEvent *event = begin_event(&buffer, TRACE_SPAN, lane, span->start, span->end);
            event->name = names[span->activity];
            event->category = category;
            if (span->activity == ACTIVITY_RUNNING) {
                if (span->cpu >= 0)
                    add_detail(event, (TraceDetail){cpu, SQL_INT, .integer = span->cpu});
                add_value(trace, TRACE_CHANGE, counter, span->start, 1);
                add_value(trace, TRACE_CHANGE, counter, span->end, -1);
            }
            submit(trace, event);
        }
    }
}

static void read_samples(Trace *trace, const TimedTable *table)
{
    TraceText category = trace_intern(trace, table->label), weight = trace_intern(trace, "weight");
    const Stacks *stacks = report_stacks(trace->report, STACKS_OF_SAMPLES);
    const GArray *samples = report_samples(trace->report);
    for (guint i = 0; i < samples->len; i++) {
        const Sample *sample = &g_array_index(samples, Sample, i);
        if (!window_touches(trace->window, sample->time, sample->time))
            continue;
        guint32 lane = trace_track(trace, (TraceOwner){OWNER_THREAD, sample->thread}, table->label);
        EventBuffer buffer;
        TraceEvent *event = begin_event(&buffer, TRACE_SAMPLE, lane, sample->time, sample->time);
        event->stacks = STACKS_OF_SAMPLES;
        event->stack = stacks->stacks[sample->stack].depth ? sample->stack : 0;
        event->name =
            trace_intern(trace, event->stack ? stacks_frame(stacks, event->stack, 0)->function
                                             : table->name_prefix);
        event->category = category;
        if (sample->weight > 1)
            add_detail(event, (TraceDetail){weight, SQL_INT, .integer = sample->weight});
        submit(trace, event);
    }
}

/* The columns that every other table is scanned for. Its details follow. */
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
    size_t detail_count;
    const DetailColumn *details[G_N_ELEMENTS(detail_columns)];
    TraceText detail_names[G_N_ELEMENTS(detail_columns)];
    Memo memo;
} TableReader;

static guint32 *recall(TableReader *reader, const gint64 *key, size_t length)
{
    guint32 number = key_set_add(&reader->memo.keys, key, length);
    GArray *answers = reader->memo.answers;
    return number < answers->len ? &g_array_index(answers, guint32, number)
                                 : array_slot(answers, number);
}

static guint32 track_of(TableReader *reader, const ScanValue *row, const char *label)
{
    TraceOwner owner = {reader->table->owner, row[GLOBAL_ID].integer, row[DEVICE].integer,
                        row[STREAM].integer};
    guint32 *known =
        recall(reader, KEY_OF(owner.global_id, owner.device, owner.stream, (gintptr)label));
    if (!*known)
        *known = 1 + (reader->table->shape == TIMED_COUNTER
                          ? trace_counter_track(reader->trace, owner, label, reader->table->unit)
                          : trace_track(reader->trace, owner, label));
    return *known - 1;
}

static const char *generic_type_name(Report *report, gint64 type)
{
    g_autoptr(Scan) scan = scan_new(report, "GENERIC_EVENT_TYPES", "typeId, nameId");
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (row[0].integer == type && !scan_is_null(&row[1]))
            return report_name(report, row[1].integer);
    }
    return report_intern_printf(report, "%jd", (intmax_t)type);
}

static TraceText label_of(TableReader *reader, const char *prefix, const char *labels, gint64 id)
{
    guint32 *known = recall(reader, KEY_OF((gintptr)prefix, (gintptr)labels, id));
    if (!*known) {
        Report *report = reader->trace->report;
        const char *label = strcmp(labels, "StringIds") == 0 ? report_name(report, id)
                            : strcmp(labels, "GENERIC_EVENT_TYPES") == 0
                                ? generic_type_name(report, id)
                                : report_enum_label(report, labels, id);
        if (reader->table->family == FAMILY_CUDA && reader->table->owner == OWNER_THREAD)
            label = cuda_function_name(report, label);
        g_autofree char *text = g_strconcat(prefix ?: "", label, NULL);
        *known = 1 + trace_intern(reader->trace, text);
    }
    return *known - 1;
}

static TraceText name_of(TableReader *reader, const ScanValue *row)
{
    const TimedTable *table = reader->table;
    if (row[TEXT].text)
        return trace_intern(reader->trace, row[TEXT].text);
    if (!scan_is_null(&row[TEXT_ID]))
        return label_of(reader, table->name_prefix, "StringIds", row[TEXT_ID].integer);
    if (!scan_is_null(&row[NAME_ID]))
        return label_of(reader, table->name_prefix, table->name_enum ?: "StringIds",
                        row[NAME_ID].integer);
    return trace_intern(reader->trace, table->name_prefix ?: table->label);
}

static void add_details(TableReader *reader, TraceEvent *event, const ScanValue *values)
{
    for (size_t i = 0; i < reader->detail_count; i++) {
        const ScanValue *value = &values[i];
        const char *labels = reader->details[i]->labels;
        TraceDetail detail = {reader->detail_names[i], labels ? SQL_TEXT : value->type};
        if (value->type == SQL_NULL)
            continue;
        if (value->type == SQL_TEXT)
            detail.text = trace_intern(reader->trace, value->text);
        else if (labels)
            detail.text = label_of(reader, NULL, labels, value->integer);
        else if (value->type == SQL_INT)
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
    event->is_gpu_work = reader->table->owner != OWNER_THREAD;
    g_array_index(trace->causes, Cause, event->cause - 1).waiting_work += event->is_gpu_work;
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
    if (row[START].integer <= reader->trace->window.end)
        add_value(reader->trace, reader->table->value_falls ? TRACE_CHANGE : TRACE_VALUE,
                  track_of(reader, row, reader->table->label), row[START].integer,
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

static void read_row(TableReader *reader, const ScanValue *row)
{
    Trace *trace = reader->trace;
    const TimedTable *table = reader->table;
    gint64 start = row[START].integer, end = scan_is_null(&row[END]) ? start : row[END].integer;
    /* Calls and ranges of all kinds share their thread's track, where they show as one stack. */
    const char *label =
        table->owner == OWNER_THREAD || table->owner == OWNER_STREAM ? NULL : table->label;
    gboolean is_span = table->shape == TIMED_SPAN;
    if (table->shape == TIMED_NVTX) {
        RangeStyle style = nvtx_range_style(row[NVTX_TYPE].integer);
        is_span = style != NOT_A_RANGE;
        if (!is_span && row[NVTX_TYPE].integer != NVTX_EVENT_MARK)
            return;
        if (is_span && scan_is_null(&row[END]))
            end = MAX(start, report_duration(trace->report));
        if (style == RANGE_START_END)
            label = "NVTX start/end";
    }
    /* A CUDA event that was never timed has 0 for its time. */
    gboolean is_untimed = !is_span && table->owner == OWNER_STREAM && start == 0;
    if (is_untimed || is_bookkeeping(row) || !window_touches(trace->window, start, end))
        return;

    EventBuffer buffer;
    TraceEvent *event = begin_event(&buffer, is_span ? TRACE_SPAN : TRACE_INSTANT,
                                    track_of(reader, row, label), start, is_span ? end : start);
    event->name = name_of(reader, row);
    event->category = reader->category;
    add_details(reader, event, row + FIRST_DETAIL);
    const char *domain =
        report_domain_name(trace->report, row[GLOBAL_ID].integer, row[NVTX_DOMAIN].integer);
    if (domain)
        add_detail(event, (TraceDetail){trace_intern(trace, "domain"), SQL_TEXT,
                                        .text = trace_intern(trace, domain)});
    if (is_span && !scan_is_null(&row[CORRELATION]))
        add_cause(reader, event, row);
    if (reader->stacks)
        add_stack(reader, event, row);
    submit(trace, event);
}

static char *choose_columns(TableReader *reader)
{
    const TimedTable *table = reader->table;
    gboolean is_nvtx = table->shape == TIMED_NVTX;
    const char *fixed[FIRST_DETAIL] = {table->start,
                                       table->end,
                                       table->global_id,
                                       table->device,
                                       table->stream,
                                       table->text,
                                       table->text_id,
                                       table->name_id,
                                       table->correlation,
                                       table->callchain,
                                       table->value,
                                       table->value_falls,
                                       "eventClass",
                                       is_nvtx ? "eventType" : NULL,
                                       is_nvtx ? "domainId" : NULL};
    GString *columns = g_string_new(NULL);
    for (size_t i = 0; i < FIRST_DETAIL; i++)
        g_string_append_printf(columns, "%s%s", i ? "," : "", fixed[i] ?: "-");

    for (size_t i = 0; i < G_N_ELEMENTS(detail_columns); i++) {
        const char *column = detail_columns[i].column;
        if (!report_has_column(reader->trace->report, table->table, column))
            continue;
        g_string_append_printf(columns, ",%s", column);
        reader->detail_names[reader->detail_count] = trace_intern(reader->trace, column);
        reader->details[reader->detail_count++] = &detail_columns[i];
    }
    return g_string_free(columns, FALSE);
}

static void read_table(Trace *trace, const TimedTable *table)
{
    g_autoptr(GArray) answers = g_array_new(FALSE, FALSE, sizeof(guint32));
    TableReader reader = {trace, table, trace_intern(trace, table->label), .memo.answers = answers};
    if (table->callchain && report_has_rows(trace->report, table->callchain_table)) {
        reader.stacks_kind =
            table->family == FAMILY_CUDA ? STACKS_OF_CUDA_CALLS : STACKS_OF_OS_CALLS;
        reader.stacks = report_stacks(trace->report, reader.stacks_kind);
    }
    g_autofree char *columns = choose_columns(&reader);
    g_autoptr(Scan) scan = scan_new(trace->report, table->table, columns);
    for (const ScanValue *row; (row = scan_next(scan));) {
        if (!scan_is_null(&row[START]))
            (table->shape == TIMED_COUNTER ? read_counter_row : read_row)(&reader, row);
    }
    key_set_clear(&reader.memo.keys);
}

void trace_read(Trace *trace)
{
    for (const TimedTable *table = timed_tables; table < timed_tables + timed_table_count;
         table++) {
        if (!report_table_name(trace->report, table->table))
            continue;
        if (table->shape == TIMED_SWITCH)
            read_thread_states(trace, table);
        else if (table->shape == TIMED_SAMPLE)
            read_samples(trace, table);
        else
            read_table(trace, table);
    }
}
