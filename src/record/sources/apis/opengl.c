#include "record/sources/apis/rendering.h"

static void add_call(ApiContext *context, const RenderEvent *event)
{
    ROWS_ADD(context->rows, OPENGL_API, RENDER_COLUMNS(event),
             .eventClass = row_int(EVENT_CLASS_OPENGL_CALL), .returnValue = row_int(event->result),
             .contextId = row_id(event->subject.number));
}

static gboolean repeat_call(Rows *rows, const RenderEvent *event)
{
    return REPEAT_CALL(rows, OPENGL_API, event);
}

static void add_workload(ApiContext *context, const RenderEvent *event)
{
    ROWS_ADD(context->rows, OPENGL_WORKLOAD, RENDER_COLUMNS(event),
             .eventClass = row_int(EVENT_CLASS_OPENGL_WORKLOAD),
             .contextId = row_id(event->subject.number), .gpu = row_int(0));
}

static void add_group(ApiContext *context, const RenderEvent *event, int event_class)
{
    const RenderLabel *label = event->label;
    ROWS_ADD(context->rows, KHR_DEBUG_EVENTS, .eventClass = row_int(event_class),
             .start = row_time(event->start),
             .end = event->is_instant ? (RowValue){0} : row_time(event->end),
             .textId = rows_string(context->rows, label->text),
             .globalTid = row_int(event->global_tid), .source = row_id(label->source),
             .khrdType = row_id(label->type), .id = row_int_if(label->has_id, label->id),
             .severity = row_id(label->severity),
             .correlationId = row_id(event->subject.correlation),
             .context = row_id(event->subject.number));
}

static void add_marker(ApiContext *context, const RenderEvent *event)
{
    add_group(context, event, KHR_DEBUG_CPU_RANGE);
}

static void add_gpu_marker(ApiContext *context, const RenderEvent *event)
{
    add_group(context, event, KHR_DEBUG_GPU_RANGE);
}

static char *name_queue(const RenderSubject *subject)
{
    return g_strdup_printf("Context %u", subject->number);
}

static const Rendering opengl = {
    "OpenGL",
    "the Khronos registries (gl.xml, glx.xml and egl.xml)",
    "with GLES, GLX and EGL",
    EVENT_CLASS_OPENGL_CALL,
    add_call,
    repeat_call,
    add_workload,
    add_marker,
    add_gpu_marker,
    name_queue,
    {
        [TROUBLE_NO_TIMER] = "contexts that have no timestamp queries, and so no workloads",
        [TROUBLE_NO_ROOM] = "workloads and groups left out because too many awaited their times",
        [TROUBLE_NO_RESULT] = "workloads left out because their times never arrived",
        [TROUBLE_NOT_WRAPPED] = "functions not traced because too many addresses were looked up",
        [TROUBLE_CLOCK_ESTIMATED] = "contexts whose clock cannot be read, so that workloads have "
                                    "exact lengths but may be placed a little early",
    },
};

DEFINE_RENDERING_API(opengl, API_OPENGL, "OpenGL");
