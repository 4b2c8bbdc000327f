/*
 * The calls that PyTorch's Python tracer writes for with_stack=True. They become ranges, the stacks
 * of CUDA calls, and a profile of the time that each stack was the current one.
 */
#include "import/trace/conversion.h"
#include "report/write/stack_writer.h"

/* The tracer takes sys.path off each file's name, and readers tell a library by that part. */
#define PACKAGES "^(torch\\w*|numpy|triton|transformers|PIL|sympy|typing_extensions)[/.]"
#define STANDARD_LIBRARY \
    "^((multiprocessing|concurrent|importlib|logging|asyncio|collections|json|re)/|(threading|" \
    "queue|contextlib|selectors|functools|typing|enum|inspect|runpy|socket|copy|warnings)\\.py)"

enum {
    PYTHON_DOMAIN = 1,
    WALL_TIME_TYPE = 1,
    MAX_STACK_DEPTH = 512,
};

typedef struct {
    gint64 end;
    guint32 node;
} OpenCall;

/* Of the tree of all stacks. Its number is its position plus one. */
typedef struct {
    guint32 parent, frame;
    gint64 stack_ids[2]; /* for time, and for CUDA calls */
} Node;

struct PythonCalls {
    StackWriter stacks;
    Groups nodes, modules;
    guint32 frame_count;
    gint64 stack_count;
    GRegex *place, *packages, *standard_library;
};

static PythonCalls *python_calls_new(ReportWriter *writer)
{
    REPORT_ADD(writer, WEFT_SAMPLE_TYPES, value_int(WALL_TIME_TYPE), value_text("wall"),
               value_text("nanoseconds"), .isDefault = value_int(1));
    PythonCalls python = {{writer},
                          groups_init(sizeof(Node), NULL),
                          groups_init(sizeof(WrittenModule), NULL),
                          .place = g_regex_new("^(.*?)\\((\\d+)\\): (.*)$", G_REGEX_RAW, 0, NULL),
                          .packages = g_regex_new(PACKAGES, G_REGEX_RAW, 0, NULL),
                          .standard_library = g_regex_new(STANDARD_LIBRARY, G_REGEX_RAW, 0, NULL)};
    return g_memdup2(&python, sizeof python);
}

static WrittenModule module_of(Conversion *conversion, const char *file)
{
    PythonCalls *python = conversion->python;
    WrittenModule *module = groups_get(
        &python->modules, KEY_OF((gintptr)names_get(conversion->names, file, strlen(file))));
    if (module->id)
        return *module;
    g_autofree char *path =
        g_strconcat(g_regex_match(python->packages, file, 0, NULL)           ? ".../site-packages/"
                    : g_regex_match(python->standard_library, file, 0, NULL) ? ".../lib/python3.x/"
                                                                             : "",
                    file, NULL);
    return *module =
               stack_writer_add_module(&python->stacks, python->modules.keys.count, path, NULL);
}

/* A name is "train.py(12): step", or that of a built-in function or of a module of the model. */
static guint32 frame_of(Conversion *conversion, Name *name)
{
    PythonCalls *python = conversion->python;
    if (name->frame_id)
        return name->frame_id;
    g_autoptr(GMatchInfo) match = NULL;
    g_auto(GStrv) parts =
        g_regex_match(python->place, name->text, 0, &match) ? g_match_info_fetch_all(match) : NULL;
    WrittenModule module = module_of(conversion, parts ? parts[1] : "[built-in]");
    name->frame_id = ++python->frame_count;
    stack_writer_add_frame(
        &python->stacks, name->frame_id,
        (FrameToWrite){module, parts ? parts[3] : name->text, .role = FRAME_ROLE_PYTHON});
    if (parts)
        REPORT_ADD(conversion->writer, WEFT_FRAME_LINES, value_int(name->frame_id), value_int(0),
                   .file = value_int(module.path_id),
                   .line = value_int(g_ascii_strtoll(parts[2], NULL, 10)));
    return name->frame_id;
}

static Node *node_at(const PythonCalls *python, guint32 number)
{
    return &array_index(python->nodes.records, Node, number - 1);
}

static gint64 current_stack(PythonCalls *python, const Array *calls, gboolean is_for_cuda)
{
    guint32 innermost = array_index(calls, OpenCall, calls->len - 1).node;
    gint64 *id = &node_at(python, innermost)->stack_ids[is_for_cuda];
    if (*id)
        return *id;
    gint64 frames[MAX_STACK_DEPTH];
    size_t depth = 0;
    for (guint32 node = innermost; node && depth < MAX_STACK_DEPTH;
         node = node_at(python, node)->parent)
        frames[depth++] = node_at(python, node)->frame;
    if (calls->len > depth)
        frames[depth - 1] = BROKEN_FRAME_ID;
    *id = ++python->stack_count;
    stack_writer_add_stack(&python->stacks, *id,
                           is_for_cuda ? STACK_SOURCE_CUDA_CALL : STACK_SOURCE_OTHER, frames,
                           depth);
    return *id;
}

/* Gives the time up to `time` to the stacks that were current, and ends the calls that are over. */
static void advance(Conversion *conversion, TraceThread *thread, gint64 time)
{
    for (Array *calls = thread->python_calls; calls && calls->len; calls->len--) {
        gint64 end = array_index(calls, OpenCall, calls->len - 1).end;
        gint64 reached = MIN(end, time);
        if (reached > thread->python_time) {
            REPORT_ADD(conversion->writer, WEFT_SAMPLE_VALUES, value_int(WALL_TIME_TYPE),
                       value_int(current_stack(conversion->python, calls, FALSE)),
                       value_int(reached - thread->python_time),
                       .globalTid = value_int(thread->global_tid),
                       .sampledAt = value_int(thread->python_time));
            thread->python_time = reached;
        }
        if (end > time)
            return;
    }
    thread->python_time = time;
}

/* "<built-in method mm of type object at 0x7f70a89b50c0>" would differ in every run. */
static Name *without_address(Conversion *conversion, Name *name)
{
    const char *address = *name->text == '<' ? strstr(name->text, " object at 0x") : NULL;
    g_autofree char *text =
        address ? g_strdup_printf("%.*s>", (int)(address - name->text), name->text) : NULL;
    return text ? names_get(conversion->names, text, strlen(text)) : name;
}

void python_add_call(Conversion *conversion, Event *event, TraceThread *thread)
{
    event->name = without_address(conversion, event->name);
    conversion->python = conversion->python ?: python_calls_new(conversion->writer);
    TraceProcess *process = conversion_process_of(conversion, thread);
    if (!process->has_python)
        REPORT_ADD(conversion->writer, NVTX_EVENTS, value_int(0),
                   .eventType = value_int(NVTX_EVENT_DOMAIN_CREATE), .text = value_text("Python"),
                   .globalTid = value_int(conversion_use_thread(conversion, thread)),
                   .domainId = value_int(PYTHON_DOMAIN));
    process->has_python = TRUE;
    spans_add_range(conversion, event, thread, PYTHON_DOMAIN);

    advance(conversion, thread, event->time);
    Array *calls = thread->python_calls = thread->python_calls ?: array_new(sizeof(OpenCall));
    Node node = {calls->len ? array_index(calls, OpenCall, calls->len - 1).node : 0,
                 frame_of(conversion, event->name)};
    Groups *nodes = &conversion->python->nodes;
    OpenCall call = {event->time + event->duration,
                     1 + key_set_add(&nodes->keys, KEY_OF(node.parent, node.frame))};
    if (call.node > nodes->records->len)
        array_add(nodes->records, node);
    array_add(calls, call);
}

gint64 python_stack_at(Conversion *conversion, TraceThread *thread, gint64 time)
{
    advance(conversion, thread, time);
    const Array *calls = thread->python_calls;
    return calls && calls->len ? current_stack(conversion->python, calls, TRUE) : 0;
}

void python_finish(Conversion *conversion)
{
    PythonCalls *python = conversion->python;
    if (!python)
        return;
    foreach(TraceThread, thread, conversion->threads.records)
    {
        advance(conversion, thread, G_MAXINT64);
        g_clear_pointer(&thread->python_calls, array_unref);
    }
    stack_writer_finish(&python->stacks, FALSE);
    groups_clear(&python->nodes);
    groups_clear(&python->modules);
    g_regex_unref(python->place);
    g_regex_unref(python->packages);
    g_regex_unref(python->standard_library);
    g_free(python);
}
