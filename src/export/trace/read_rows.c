/* The tables in which each row is one event. */
#include "base/containers/arrays.h"
#include "export/trace/reading.h"
#include "model/events/events.h"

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

typedef struct {
    Trace *trace;
    const TimedTable *table;
    TraceText category;
    size_t detail_count;
    const DetailColumn *details[DETAIL_COLUMN_COUNT];
    TraceText detail_names[DETAIL_COLUMN_COUNT];
    Array *tracks; /* guint32, by the number of a lane */
    Array *names;  /* TraceText, by the number of a name */
    Groups labels; /* TraceText plus one, by a detail's table and value */
} TableReader;

static guint32 track_of(TableReader *reader, const EventLane *lane)
{
    if (lane->number < reader->tracks->len)
        return array_index(reader->tracks, guint32, lane->number);
    TraceOwner owner = {reader->table->owner, lane->global_id, lane->device, MAX(lane->stream, 0)};
    /* Calls and ranges of all kinds share their thread's track, where they show as one stack. */
    const char *label = lane->style == RANGE_START_END ? "NVTX start/end"
                        : owner.kind == OWNER_THREAD || owner.kind == OWNER_STREAM ? NULL
                                                                                   : lane->title;
    guint32 track = lane->shape == TIMED_COUNTER
                        ? trace_counter_track(reader->trace, owner, lane->title, lane->unit)
                        : trace_track(reader->trace, owner, label);
    array_add(reader->tracks, track);
    return track;
}

static TraceText name_of(TableReader *reader, const TimedEvent *event)
{
    if (event->name_number < reader->names->len)
        return array_index(reader->names, TraceText, event->name_number);
    TraceText name = trace_intern(reader->trace, event->name);
    array_append(reader->names, &name, event->name_number != UNNUMBERED);
    return name;
}

static TraceText label_of(TableReader *reader, const char *labels, gint64 id)
{
    Report *report = reader->trace->report;
    guint32 *known = groups_get(&reader->labels, KEY_OF((gintptr)labels, id));
    if (!*known)
        *known = 1 + trace_intern(reader->trace, strcmp(labels, "StringIds") == 0
                                                     ? report_name(report, id)
                                                     : report_enum_label(report, labels, id));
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

static void add_cause(TableReader *reader, TraceEvent *event, const TimedEvent *source)
{
    Trace *trace = reader->trace;
    guint64 correlation = source->correlation;
    guint32 page = key_set_add(&trace->cause_pages,
                               KEY_OF(global_id_process(source->thread), reader->table->family,
                                      correlation / CAUSES_PER_PAGE));
    if (page * CAUSES_PER_PAGE == trace->causes->len)
        array_set_size(trace->causes, trace->causes->len + CAUSES_PER_PAGE);
    event->cause = 1 + page * CAUSES_PER_PAGE + correlation % CAUSES_PER_PAGE;
    event->is_effect = reader->table->owner != OWNER_THREAD;
    array_index(trace->causes, Cause, event->cause - 1).waiting_work += event->is_effect;
}

static void add_event(TableReader *reader, const TimedEvent *source, const Stacks *stacks)
{
    Trace *trace = reader->trace;
    EventBuffer buffer;
    TraceEvent *event = begin_event(&buffer, source->is_instant ? TRACE_INSTANT : TRACE_SPAN,
                                    track_of(reader, source->lane), source->start, source->end);
    event->name = name_of(reader, source);
    event->category = reader->category;
    add_details(reader, event, source->columns);
    if (source->lane->domain)
        add_detail(event, (TraceDetail){trace_intern(trace, "domain"), VALUE_TEXT,
                                        .text = trace_intern(trace, source->lane->domain)});
    if (source->is_unfinished)
        add_detail(event,
                   (TraceDetail){trace_intern(trace, "unfinished"), VALUE_INT, .integer = 1});
    if (!source->is_instant && source->correlation != NO_ID)
        add_cause(reader, event, source);
    if (stacks) {
        event->stacks = reader->table->stacks;
        event->stack = stacks_find(stacks, source->callchain);
    }
    submit(trace, event);
}

/* Asking a scan for a column that is not there would cost as much as one that is. */
static char *choose_details(TableReader *reader)
{
    GString *list = g_string_new(NULL);
    for (size_t i = 0; i < DETAIL_COLUMN_COUNT; i++) {
        const char *column = detail_columns[i].column;
        if (!report_has_column(reader->trace->report, reader->table->table, column))
            continue;
        g_string_append_printf(list, "%s%s", list->len ? "," : "", column);
        reader->detail_names[reader->detail_count] = trace_intern(reader->trace, column);
        reader->details[reader->detail_count++] = &detail_columns[i];
    }
    return g_string_free(list, FALSE);
}

void trace_read_table(Trace *trace, const TimedTable *table)
{
    g_autoptr(Array) tracks = array_new(sizeof(guint32));
    g_autoptr(Array) names = array_new(sizeof(TraceText));
    TableReader reader = {trace,
                          table,
                          trace_intern(trace, table->label),
                          .tracks = tracks,
                          names,
                          groups_init(sizeof(guint32), NULL)};
    g_autofree char *details = choose_details(&reader);
    g_autoptr(EventScan) scan =
        event_scan_new(trace->report, table, trace->window,
                       WITH_LANE | WITH_NAME | WITH_CORRELATION | WITH_CALLCHAIN, details);
    const Stacks *stacks = NULL;
    for (const TimedEvent *event; (event = event_scan_next(scan));) {
        if (!stacks && event->callchain != NO_ID)
            stacks = report_stacks(trace->report, table->stacks);
        if (table->shape == TIMED_COUNTER)
            add_value(trace, table->value_falls ? TRACE_CHANGE : TRACE_VALUE,
                      track_of(&reader, event->lane), event->start, event->value);
        else
            add_event(&reader, event, stacks);
    }
    groups_clear(&reader.labels);
}
