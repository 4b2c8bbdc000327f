#include "record/sources/apis/rendering.h"

#define DX12_COLUMNS(event) \
    RENDER_COLUMNS(event), \
        .shortContextId = row_id((event)->subject.number), \
        .longContextId = row_id((event)->subject.address), \
        .commandListType = \
            row_int_if((event)->subject.list_type != NO_LIST_TYPE, (event)->subject.list_type), \
        .objectName = row_text((event)->object_name)

#define MARKER_COLUMNS(event) \
    .color = row_int_if((event)->label->has_id, (event)->label->id), \
    .textId = rows_string(context->rows, (event)->label->text)

static void add_call(ApiContext *context, const RenderEvent *event)
{
    ROWS_ADD(context->rows, DX12_API, DX12_COLUMNS(event),
             .eventClass = row_int(EVENT_CLASS_DX12_CALL));
}

static gboolean repeat_call(Rows *rows, const RenderEvent *event)
{
    return REPEAT_CALL(rows, DX12_API, event);
}

static void add_workload(ApiContext *context, const RenderEvent *event)
{
    ROWS_ADD(context->rows, DX12_WORKLOAD, DX12_COLUMNS(event), .gpu = row_int(0),
             .eventClass = row_int(EVENT_CLASS_DX12_WORKLOAD));
}

static void add_marker(ApiContext *context, const RenderEvent *event)
{
    ROWS_ADD(context->rows, D3D12_PIX_DEBUG_API, DX12_COLUMNS(event), MARKER_COLUMNS(event));
}

static void add_gpu_marker(ApiContext *context, const RenderEvent *event)
{
    ROWS_ADD(context->rows, DX12_WORKLOAD, DX12_COLUMNS(event), MARKER_COLUMNS(event),
             .gpu = row_int(0), .eventClass = row_int(EVENT_CLASS_DX12_MARKER));
}

static char *name_queue(const RenderSubject *subject)
{
    static const char *const types[] = {"Direct", "Bundle", "Compute", "Copy"};
    gboolean is_known = (guint)subject->list_type < G_N_ELEMENTS(types);
    return g_strdup_printf("%s queue %u", is_known ? types[subject->list_type] : "Other",
                           subject->number);
}

static const Rendering dx12 = {
    "Direct3D 12",
    "vkd3d's headers (libvkd3d-dev)",
    "for programs on vkd3d",
    EVENT_CLASS_DX12_CALL,
    add_call,
    repeat_call,
    add_workload,
    add_marker,
    add_gpu_marker,
    name_queue,
    {
        [TROUBLE_NO_TIMER] = "executed lists left out because their queue has no timestamps",
        [TROUBLE_NO_ROOM] = "lists and markers not timed because there were too many at once",
        [TROUBLE_NO_RESULT] = "executed lists left out because their times never arrived",
        [TROUBLE_NOT_WRAPPED] = "methods and objects that could not be followed",
        [TROUBLE_CLOCK_ESTIMATED] = "queues whose clock vkd3d cannot read, so that workloads have "
                                    "exact lengths but may be placed a little early",
    },
};

DEFINE_RENDERING_API(dx12, API_DX12, "Direct3D 12");
