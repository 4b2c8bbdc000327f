/* Chrome's Trace Event JSON. It knows only processes and threads, so a lane poses as a thread. */
#include "base/json.h"
#include "export/trace/trace.h"

enum {
    MAX_QUOTED_TEXTS = 1 << 16,
};

/* A node of "stackFrames". Its id is its position plus one. */
typedef struct {
    guint32 parent; /* 0 for none */
    const Frame *frame;
} StackNode;

typedef struct {
    Sink *sink;
    Report *report;
    Trace *trace;
    GPtrArray *quoted; /* the first texts, which are the commonest */
    GPtrArray *places; /* "pid":1,"tid":2 by track */
    KeySet stack_keys, node_keys;
    Array *node_of_stack; /* guint32, by number in `stack_keys` */
    Array *nodes;
} Chrome;

static void write_text(Chrome *chrome, TraceText text)
{
    if (G_UNLIKELY(text >= MAX_QUOTED_TEXTS)) {
        const char *plain = trace_text(chrome->trace, text);
        sink_json_text(chrome->sink, plain, strlen(plain));
        return;
    }
    while (text >= chrome->quoted->len)
        g_ptr_array_add(chrome->quoted, json_quote(trace_text(chrome->trace, chrome->quoted->len)));
    sink_text(chrome->sink, chrome->quoted->pdata[text]);
}

static void write_microseconds(Sink *sink, gint64 nanoseconds)
{
    sink_integer(sink, nanoseconds / 1000);
    unsigned rest = nanoseconds % 1000;
    const char decimals[] = {'.', '0' + rest / 100, '0' + rest / 10 % 10, '0' + rest % 10};
    sink_bytes(sink, decimals, sizeof decimals);
}

static void open_event(Chrome *chrome, char phase, const TraceTrack *track, gint64 time)
{
    Sink *sink = chrome->sink;
    sink_text(sink, ",\n{\"ph\":\"");
    sink_char(sink, phase);
    sink_text(sink, chrome->places->pdata[track->number]);
    write_microseconds(sink, time);
}

static void write_track(void *format, const TraceTrack *track)
{
    Chrome *chrome = format;
    g_ptr_array_add(chrome->places,
                    g_strdup_printf("\",\"pid\":%u,\"tid\":%u,\"ts\":", track->pid, track->tid));
    if (track->kind == TRACE_COUNTER)
        return;
    g_autofree char *name = json_quote(track->name);
    sink_printf(
        chrome->sink,
        "%s\n{\"ph\":\"M\",\"pid\":%u,\"tid\":%u,\"name\":\"%s_name\",\"args\":{\"name\":%s}}",
        track->number ? "," : "", track->pid, track->tid,
        track->kind == TRACE_PROCESS ? "process" : "thread", name);
    if (track->kind == TRACE_PROCESS)
        return;
    /* The GPU's lanes come first, and a thread's stay beside it. */
    open_event(chrome, 'M', track, 0);
    sink_printf(chrome->sink, ",\"name\":\"thread_sort_index\",\"args\":{\"sort_index\":%u}}",
                track->kind == TRACE_THREAD ? track->tid : track->parent->tid);
}

static guint32 innermost_node(Chrome *chrome, const TraceEvent *event)
{
    guint32 *node =
        array_slot(chrome->node_of_stack,
                   key_set_add(&chrome->stack_keys, KEY_OF(event->stacks, event->stack)));
    if (*node)
        return *node;
    const Stacks *stacks = report_stacks(chrome->report, event->stacks);
    for (guint32 depth = stacks->stacks[event->stack].depth; depth--;) {
        StackNode inner = {*node, stacks_frame(stacks, event->stack, depth)};
        *node =
            1 + key_set_add(&chrome->node_keys, KEY_OF(inner.parent, (gintptr)inner.frame->function,
                                                       (gintptr)inner.frame->module));
        if (*node > chrome->nodes->len)
            array_add(chrome->nodes, inner);
    }
    return *node;
}

static void write_details(Chrome *chrome, const TraceEvent *event)
{
    Sink *sink = chrome->sink;
    sink_text(sink, ",\"args\":");
    for (guint i = 0; i < event->detail_count; i++) {
        const TraceDetail *detail = &event->details[i];
        sink_char(sink, i ? ',' : '{');
        write_text(chrome, detail->name);
        sink_char(sink, ':');
        if (detail->type == VALUE_INT)
            sink_integer(sink, detail->integer);
        else if (detail->type == VALUE_REAL)
            sink_json_real(sink, detail->real);
        else
            write_text(chrome, detail->text);
    }
    sink_char(sink, '}');
}

static void write_flow(Chrome *chrome, char phase, const TraceTrack *track, const TraceEvent *event,
                       guint32 id)
{
    open_event(chrome, phase, track, event->key.start);
    sink_text(chrome->sink, event->kind == TRACE_SPAN
                                ? ",\"name\":\"launch\",\"cat\":\"launch\",\"id\":"
                                : ",\"name\":\"arrow\",\"cat\":\"arrow\",\"id\":");
    sink_integer(chrome->sink, id);
    sink_text(chrome->sink, phase == 'f' ? ",\"bp\":\"e\"}" : "}");
}

static void write_event(void *format, const TraceTrack *track, const TraceEvent *event,
                        TraceFlows flows)
{
    Chrome *chrome = format;
    Sink *sink = chrome->sink;
    open_event(chrome, event->kind == TRACE_SPAN ? 'X' : 'i', track, event->key.start);
    if (event->kind == TRACE_SPAN) {
        sink_text(sink, ",\"dur\":");
        write_microseconds(sink, event->key.end - event->key.start);
    }
    sink_text(sink, ",\"name\":");
    write_text(chrome, event->name);
    sink_text(sink, ",\"cat\":");
    write_text(chrome, event->category);
    guint32 node = event->stack ? innermost_node(chrome, event) : 0;
    if (node) {
        sink_text(sink, ",\"sf\":");
        sink_integer(sink, node);
    }
    if (event->detail_count)
        write_details(chrome, event);
    sink_char(sink, '}');

    for (guint32 i = 0; i < flows.started_count; i++)
        write_flow(chrome, 's', track, event, flows.first_started + i);
    if (flows.ended)
        write_flow(chrome, 'f', track, event, flows.ended);
}

static void write_value(void *format, const TraceTrack *track, gint64 time, double value)
{
    Chrome *chrome = format;
    Sink *sink = chrome->sink;
    open_event(chrome, 'C', track, time);
    sink_text(sink, ",\"name\":");
    sink_json_text(sink, track->name, strlen(track->name));
    sink_text(sink, ",\"args\":{");
    const char *series = track->unit ?: "value";
    sink_json_text(sink, series, strlen(series));
    sink_char(sink, ':');
    sink_json_real(sink, value);
    sink_text(sink, "}}");
}

static void write_stack_frames(Chrome *chrome)
{
    Sink *sink = chrome->sink;
    sink_text(sink, "\"stackFrames\":{");
    for (guint i = 0; i < chrome->nodes->len; i++) {
        const StackNode *node = &array_index(chrome->nodes, StackNode, i);
        const char *module = frame_module_name(node->frame);
        sink_printf(sink, "%s\n\"%u\":{\"name\":", i ? "," : "", i + 1);
        sink_json_text(sink, node->frame->function, strlen(node->frame->function));
        sink_text(sink, ",\"category\":");
        sink_json_text(sink, module, strlen(module));
        if (node->parent)
            sink_printf(sink, ",\"parent\":\"%u\"", node->parent);
        sink_char(sink, '}');
    }
    sink_char(sink, '}');
}

static gboolean write_chrome(const ExportRequest *request, Sink *sink, GError **error)
{
    g_autoptr(Trace) trace = trace_load(request, error);
    if (!trace)
        return FALSE;
    g_autoptr(GPtrArray) quoted = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) places = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(Array) node_of_stack = array_new(sizeof(guint32));
    g_autoptr(Array) nodes = array_new(sizeof(StackNode));
    Chrome chrome = {sink,          request->report, trace,
                     quoted,        places,          .node_of_stack = node_of_stack,
                     .nodes = nodes};

    static const TraceFormat callbacks = {write_track, write_event, NULL, write_value};
    sink_text(sink, "{\"traceEvents\":[");
    gboolean is_whole = trace_play(trace, &callbacks, &chrome, sink, error);
    sink_text(sink, "\n],\n\"displayTimeUnit\":\"ns\",\n");
    write_stack_frames(&chrome);
    sink_text(sink, "}\n");

    key_set_clear(&chrome.stack_keys);
    key_set_clear(&chrome.node_keys);
    return is_whole;
}

const ExportFormat chrome_format = {
    .name = "chrome", .suffix = ".json", .takes = EXPORT_TAKES_WINDOW, .write = write_chrome};
