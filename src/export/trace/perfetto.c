/* Perfetto's protocol buffer: a packet for each event, with names and stacks interned. */
#include "export/trace/trace.h"
#include "model/stacks/stacks.h"
#include "perfetto.pb-c.h"

enum {
    SEQUENCE_ID = 1,
    SEQUENCE_STARTS = 1,
    SEQUENCE_USES_INTERNED_DATA = 2,

    FIELD_BYTES_MAX = 12,  /* a tag and a number, or a tag and a message's length */
    EVENT_FIELDS_MAX = 16, /* in an event's packet, besides its details and the flows it starts */
};

/* Each has ids of its own. */
typedef enum {
    CATEGORIES,
    EVENT_NAMES,
    DETAIL_NAMES,
    DETAIL_TEXTS,
    FUNCTION_NAMES,
    PATHS,
    MAPPINGS,
    FRAMES,
    STACKS = FRAMES + 3, /* both of these once for each StacksKind */
    DICTIONARY_COUNT = STACKS + 3,
} Dictionary;

typedef struct {
    Sink *sink;
    Report *report;
    Trace *trace;
    Array *ids[DICTIONARY_COUNT]; /* guint32, by the thing's own number; 0 until it is written */
    guint32 last_ids[DICTIONARY_COUNT];
    Array *numbers; /* guint64: the flows or frames of the packet being written */
} Perfetto;

#define SET(message, field, value) ((message).has_##field = TRUE, (message).field = (value))

/*
 * Traces that follow each other read as one, so each packet is a Trace by itself. Measuring one
 * costs as much as packing it, so the frequent ones come with a bound on their size, in place of 0.
 */
static void write_packet_within(Perfetto *perfetto, Perfetto__TracePacket *packet, size_t bound)
{
    SET(*packet, trusted_packet_sequence_id, SEQUENCE_ID);
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.packet = &packet;
    trace.n_packet = 1;
    bound = bound ?: perfetto__trace__get_packed_size(&trace);
    size_t size = perfetto__trace__pack(&trace, (uint8_t *)sink_take(perfetto->sink, bound));
    g_assert(size <= bound);
    sink_give_back(perfetto->sink, bound - size);
}

static void write_packet(Perfetto *perfetto, Perfetto__TracePacket *packet)
{
    write_packet_within(perfetto, packet, 0);
}

static Perfetto__TracePacket packet_at(gint64 time)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    SET(packet, timestamp, time);
    SET(packet, sequence_flags, SEQUENCE_USES_INTERNED_DATA);
    return packet;
}

static void write_interned(Perfetto *perfetto, Perfetto__InternedData *data)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.interned_data = data;
    write_packet(perfetto, &packet);
}

/* TRUE if the thing had no id yet, so that the caller has to write it. */
static gboolean assign_id(Perfetto *perfetto, Dictionary dictionary, guint32 number, guint64 *id)
{
    guint32 *known = array_slot(perfetto->ids[dictionary], number);
    gboolean is_new = *known == 0;
    if (is_new) {
        Dictionary shared = dictionary >= STACKS ? STACKS : MIN(dictionary, FRAMES);
        *known = ++perfetto->last_ids[shared];
    }
    *id = *known;
    return is_new;
}

#define LIST_ONE(data, field, item) ((data).n_##field = 1, (data).field = (item))

static guint64 text_id(Perfetto *perfetto, Dictionary dictionary, TraceText text)
{
    guint64 id;
    if (!assign_id(perfetto, dictionary, text, &id))
        return id;
    Perfetto__InternedString string = PERFETTO__INTERNED_STRING__INIT, *item = &string;
    SET(string, iid, id);
    string.str = (char *)trace_text(perfetto->trace, text);

    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    if (dictionary == CATEGORIES)
        LIST_ONE(data, event_categories, &item);
    else if (dictionary == EVENT_NAMES)
        LIST_ONE(data, event_names, &item);
    else if (dictionary == DETAIL_NAMES)
        LIST_ONE(data, debug_annotation_names, &item);
    else if (dictionary == DETAIL_TEXTS)
        LIST_ONE(data, debug_annotation_string_values, &item);
    else if (dictionary == FUNCTION_NAMES)
        LIST_ONE(data, function_names, &item);
    else
        LIST_ONE(data, mapping_paths, &item);
    write_interned(perfetto, &data);
    return id;
}

static guint64 mapping_id(Perfetto *perfetto, const char *module)
{
    /* Perfetto puts a slash before each part of a path. */
    TraceText path = trace_intern(perfetto->trace, module + (*module == '/'));
    guint64 id;
    if (!assign_id(perfetto, MAPPINGS, path, &id))
        return id;
    guint64 path_id = text_id(perfetto, PATHS, path);
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT, *item = &mapping;
    SET(mapping, iid, id);
    LIST_ONE(mapping, path_string_ids, &path_id);
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    LIST_ONE(data, mappings, &item);
    write_interned(perfetto, &data);
    return id;
}

static guint64 frame_id(Perfetto *perfetto, StacksKind kind, const Stacks *stacks, guint32 position)
{
    guint64 id;
    if (!assign_id(perfetto, FRAMES + kind, position, &id))
        return id;
    const Frame *own = &stacks->frames[position];
    Perfetto__Frame frame = PERFETTO__FRAME__INIT, *item = &frame;
    SET(frame, iid, id);
    SET(frame, function_name_id,
        text_id(perfetto, FUNCTION_NAMES,
                trace_intern(perfetto->trace, frame_label(perfetto->report, own))));
    SET(frame, mapping_id, mapping_id(perfetto, own->module));
    SET(frame, rel_pc, own->address); /* its mapping starts at 0 */
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    LIST_ONE(data, frames, &item);
    write_interned(perfetto, &data);
    return id;
}

static guint64 stack_id(Perfetto *perfetto, const TraceEvent *event)
{
    guint64 id;
    if (!assign_id(perfetto, STACKS + event->stacks, event->stack, &id))
        return id;
    const Stacks *stacks = report_stacks(perfetto->report, event->stacks);
    const Stack *own = &stacks->stacks[event->stack];
    Array *frames = array_set_size(perfetto->numbers, own->depth);
    for (guint32 i = 0; i < own->depth; i++)
        array_index(frames, guint64, own->depth - 1 - i) =
            frame_id(perfetto, event->stacks, stacks, own->frames[i]);

    Perfetto__Callstack stack = PERFETTO__CALLSTACK__INIT, *item = &stack;
    SET(stack, iid, id);
    stack.frame_ids = (guint64 *)frames->data;
    stack.n_frame_ids = frames->len;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
    LIST_ONE(data, callstacks, &item);
    write_interned(perfetto, &data);
    return id;
}

static guint64 uuid_of(const TraceTrack *track)
{
    return track->number + 1;
}

static void write_track(void *format, const TraceTrack *track)
{
    Perfetto__ProcessDescriptor process = PERFETTO__PROCESS_DESCRIPTOR__INIT;
    Perfetto__ThreadDescriptor thread = PERFETTO__THREAD_DESCRIPTOR__INIT;
    Perfetto__CounterDescriptor counter = PERFETTO__COUNTER_DESCRIPTOR__INIT;
    Perfetto__TrackDescriptor descriptor = PERFETTO__TRACK_DESCRIPTOR__INIT;
    SET(descriptor, uuid, uuid_of(track));
    if (track->kind == TRACE_PROCESS) {
        SET(process, pid, (gint32)track->pid);
        process.process_name = track->name;
        descriptor.process = &process;
    } else if (track->kind == TRACE_THREAD) {
        SET(thread, pid, (gint32)track->pid);
        SET(thread, tid, (gint32)track->tid);
        thread.thread_name = track->name;
        descriptor.thread = &thread;
    } else {
        SET(descriptor, parent_uuid, uuid_of(track->parent));
        descriptor.name = track->name;
        counter.unit_name = (char *)track->unit;
        descriptor.counter = track->kind == TRACE_COUNTER ? &counter : NULL;
    }
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.track_descriptor = &descriptor;
    write_packet(format, &packet);
}

static void write_track_event(Perfetto *perfetto, const TraceTrack *track, gint64 time,
                              Perfetto__TrackEvent__Type type, Perfetto__TrackEvent *event)
{
    SET(*event, type, type);
    SET(*event, track_uuid, uuid_of(track));
    Perfetto__TracePacket packet = packet_at(time);
    packet.track_event = event;
    size_t fields = EVENT_FIELDS_MAX + event->n_flow_ids + 3 * event->n_debug_annotations;
    write_packet_within(perfetto, &packet, fields * FIELD_BYTES_MAX);
}

static void write_sample(Perfetto *perfetto, const TraceTrack *lane, const TraceEvent *event)
{
    Perfetto__PerfSample sample = PERFETTO__PERF_SAMPLE__INIT;
    SET(sample, pid, lane->parent->pid);
    SET(sample, tid, lane->parent->tid);
    SET(sample, callstack_iid, stack_id(perfetto, event));
    Perfetto__TracePacket packet = packet_at(event->key.start);
    packet.perf_sample = &sample;
    write_packet(perfetto, &packet);
}

static Perfetto__DebugAnnotation annotation_of(Perfetto *perfetto, const TraceDetail *detail)
{
    Perfetto__DebugAnnotation annotation = PERFETTO__DEBUG_ANNOTATION__INIT;
    SET(annotation, name_iid, text_id(perfetto, DETAIL_NAMES, detail->name));
    if (detail->type == VALUE_INT)
        SET(annotation, int_value, detail->integer);
    else if (detail->type == VALUE_REAL)
        SET(annotation, double_value, detail->real);
    else
        SET(annotation, string_value_iid, text_id(perfetto, DETAIL_TEXTS, detail->text));
    return annotation;
}

static void write_event(void *format, const TraceTrack *track, const TraceEvent *own,
                        TraceFlows flows)
{
    Perfetto *perfetto = format;
    if (own->kind == TRACE_SAMPLE && own->stack) {
        write_sample(perfetto, track, own);
        return;
    }
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    SET(event, name_iid, text_id(perfetto, EVENT_NAMES, own->name));
    guint64 category = text_id(perfetto, CATEGORIES, own->category);
    LIST_ONE(event, category_iids, &category);
    if (own->stack)
        SET(event, callstack_iid, stack_id(perfetto, own));

    Perfetto__DebugAnnotation annotations[TRACE_DETAILS_MAX], *list[TRACE_DETAILS_MAX];
    for (guint i = 0; i < own->detail_count; i++) {
        annotations[i] = annotation_of(perfetto, &own->details[i]);
        list[i] = &annotations[i];
    }
    event.debug_annotations = list;
    event.n_debug_annotations = own->detail_count;

    guint64 ended = flows.ended;
    if (ended)
        LIST_ONE(event, terminating_flow_ids, &ended);
    if (flows.started_count) {
        event.flow_ids = (guint64 *)array_set_size(perfetto->numbers, flows.started_count)->data;
        while (event.n_flow_ids < flows.started_count)
            event.flow_ids[event.n_flow_ids++] = flows.first_started++;
    }
    write_track_event(perfetto, track, own->key.start,
                      own->kind == TRACE_SPAN ? PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN
                                              : PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT,
                      &event);
}

static void write_span_end(void *format, const TraceTrack *track, gint64 time)
{
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    write_track_event(format, track, time, PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END, &event);
}

static void write_value(void *format, const TraceTrack *track, gint64 time, double value)
{
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    SET(event, double_counter_value, value);
    write_track_event(format, track, time, PERFETTO__TRACK_EVENT__TYPE__TYPE_COUNTER, &event);
}

static gboolean write_perfetto(const ExportRequest *request, Sink *sink, GError **error)
{
    g_autoptr(Trace) trace = trace_load(request, error);
    if (!trace)
        return FALSE;
    g_autoptr(Array) numbers = array_new(sizeof(guint64));
    Perfetto perfetto = {sink, request->report, trace, .numbers = numbers};
    for (size_t i = 0; i < DICTIONARY_COUNT; i++)
        perfetto.ids[i] = array_new(sizeof(guint32));

    Perfetto__TracePacket first = PERFETTO__TRACE_PACKET__INIT;
    SET(first, sequence_flags, SEQUENCE_STARTS);
    write_packet(&perfetto, &first);
    static const TraceFormat callbacks = {write_track, write_event, write_span_end, write_value};
    gboolean is_whole = trace_play(trace, &callbacks, &perfetto, sink, error);

    for (size_t i = 0; i < DICTIONARY_COUNT; i++)
        array_unref(perfetto.ids[i]);
    return is_whole;
}

const ExportFormat perfetto_format = {.name = "perfetto",
                                      .suffix = ".pftrace",
                                      .takes = EXPORT_TAKES_WINDOW,
                                      .is_binary = TRUE,
                                      .write = write_perfetto};
