#include "record/sources/apis/rendering.h"

#include "record/sources/apis/graphics.h"
#include "record/sources/apis/thread_state.h"

enum {
    /* Linux has no larger thread id, and a globalTid has no room for one. */
    MAX_THREAD = 1 << 22,
};

/* A GPU's clock is matched to the CPU's far better than this. What is off by more is nonsense. */
#define CLOCK_TOLERANCE (50 * MILLISECOND)

static inline RowValue function_name(ApiContext *context, guint32 slot)
{
    RowValue name = api_name_id(context, slot);
    return name.type == ROW_NULL ? rows_string(context->rows, "[unknown]") : name;
}

/* FALSE if the window holds none of it. */
static inline gboolean add_call(const Rendering *api, ApiContext *context, RenderEvent *call)
{
    if (!api_clip(context, &call->start, &call->end))
        return FALSE;
    call->global_tid = context->global_tid;
    api->add_call(context, call);
    return TRUE;
}

static inline void describe_short_call(ApiContext *context, guint32 value)
{
    RenderingThread *thread = context->thread;
    RowValue name = ((RenderingProcess *)context->process)->names[value & SHORT_CALL_FUNCTION_MASK];
    thread->call.function = name.type == ROW_NULL ? function_name(context, NO_NAME_SLOT) : name;
    thread->call.subject.correlation = value & SHORT_CALL_CORRELATED ? thread->correlation : 0;
}

/* The same as on_short_call for each that follows, while they are recent and in the window. */
static void take_short_calls(const Rendering *api, ApiContext *context, const RecordHeader *first)
{
    RenderingThread *thread = context->thread;
    RenderEvent *call = &thread->call;
    const Stretch *stretch = window_at(&context->recording->window, call->end);
    RecentClock clock = clock_recent(&context->recording->clock);
    Cursor records = *context->decoder->following;
    for (RecordHeader header; stretch && cursor_read(&records, &header, sizeof header);) {
        __builtin_prefetch(records.at + PREFETCH_BYTES);
        guint64 end_ticks = header.time + (header.value >> SHORT_CALL_TICKS_SHIFT);
        gint64 start, end;
        if (header.kind != first->kind || header.small != RENDER_SHORT_CALL ||
            header.words != sizeof header / 8 ||
            !recent_clock_convert(&clock, header.time, &start) ||
            !recent_clock_convert(&clock, end_ticks, &end) || start < stretch->open ||
            end > stretch->close)
            return;
        context->decoder->following->at = records.at;
        call->start = start;
        call->end = end;
        describe_short_call(context, header.value);
        if (!api->repeat_call(context->rows, call))
            api->add_call(context, call);
    }
}

static gboolean on_short_call(const Rendering *api, ApiContext *context, const RecordHeader *header,
                              gint64 time)
{
    RenderingThread *thread = context->thread;
    RenderEvent *call = &thread->call;
    guint64 end = header->time + (header->value >> SHORT_CALL_TICKS_SHIFT);
    if (!clock_convert(&context->recording->clock, end, &call->end))
        return FALSE;
    call->start = time;
    call->result = 0;
    describe_short_call(context, header->value);
    if (add_call(api, context, call))
        take_short_calls(api, context, header);
    return TRUE;
}

static G_GNUC_NO_INLINE gboolean on_call(const Rendering *api, ApiContext *context,
                                         const RecordHeader *header, gint64 time, Cursor *body)
{
    RenderingThread *thread = context->thread;
    RenderEvent *call = &thread->call;
    gint64 end = 0;
    if (!api_convert_end(context, cursor_u64(body), time, &end) ||
        !cursor_read(body, &call->subject, sizeof call->subject))
        return FALSE;
    gboolean has_name =
        cursor_left(body) && cursor_read(body, thread->name, sizeof thread->name - 1);
    thread->correlation = call->subject.correlation ?: thread->correlation;
    call->object_name = has_name ? thread->name : NULL;
    call->start = time;
    call->end = end;
    call->result = (gint32)header->value;
    call->function = function_name(context, call->subject.name_slot);
    if (call->subject.function < NUMBERED_FUNCTIONS && call->subject.name_slot != NO_NAME_SLOT)
        ((RenderingProcess *)context->process)->names[call->subject.function] = call->function;
    add_call(api, context, call);
    if (header->small == RENDER_PRESENT)
        graphics_add_present(context, api->call_class, time, end, call->subject.address);
    return TRUE;
}

static void add_queue(const Rendering *api, ApiContext *context, const RenderLabel *label)
{
    g_autofree char *kind = api->name_queue(&label->subject);
    graphics_add_queue(context, api->call_class, row_int(label->subject.number), 0,
                       *label->object_name ? label->object_name : kind, label->text);
}

/* Work lies between the call that caused it, which `event` starts at, and now. */
static gboolean place_on_gpu(const Clock *clock, guint64 raw_start, guint64 raw_end,
                             RenderEvent *event)
{
    gint64 start = (gint64)(raw_start - clock->start_ns), end = (gint64)(raw_end - clock->start_ns);
    if (start < event->start - CLOCK_TOLERANCE || end < start ||
        end > clock_now(clock) + CLOCK_TOLERANCE)
        return FALSE;
    event->start = MAX(start, event->start);
    event->end = MAX(end, event->start);
    return TRUE;
}

static G_GNUC_NO_INLINE gboolean on_span(const Rendering *api, ApiContext *context,
                                         const RecordHeader *header, gint64 time, Cursor *body)
{
    guint64 start = cursor_u64(body), end = cursor_u64(body);
    RenderLabel label;
    if (!cursor_read(body, &label, sizeof label))
        return FALSE;
    label.object_name[RENDER_NAME_BYTES - 1] = label.text[RENDER_TEXT_BYTES - 1] = '\0';
    if (header->small == RENDER_QUEUE) {
        add_queue(api, context, &label);
        return TRUE;
    }
    gboolean knows_thread = label.thread && label.thread <= MAX_THREAD;
    RenderEvent event = {
        .start = time,
        .end = time,
        .global_tid =
            knows_thread ? api_global_tid(context, label.thread, time) : context->global_tid,
        .subject = label.subject,
        .object_name = *label.object_name ? label.object_name : NULL,
        .is_instant = header->small == RENDER_MARKER && end == 0,
        .label = &label,
    };
    if (header->small == RENDER_MARKER) {
        if (end && !api_convert_end(context, end, time, &event.end))
            return FALSE;
    } else if (!place_on_gpu(&context->recording->clock, start, end, &event)) {
        ((RenderingRun *)context->run)->troubles[TROUBLE_BAD_TIME]++;
        return TRUE;
    }
    if (!api_clip(context, &event.start, &event.end))
        return TRUE;
    if (label.subject.name_slot != NO_NAME_SLOT || header->small == RENDER_WORKLOAD)
        event.function = function_name(context, label.subject.name_slot);
    if (header->small == RENDER_MARKER)
        api->add_marker(context, &event);
    else if (header->small == RENDER_GPU_MARKER)
        api->add_gpu_marker(context, &event);
    else
        api->add_workload(context, &event);
    return TRUE;
}

gboolean rendering_decode(const Rendering *api, ApiContext *context, const RecordHeader *header,
                          gint64 time, Cursor *body)
{
    RenderingRun *run = context->run;
    switch (header->small) {
    case RENDER_SHORT_CALL:
        return on_short_call(api, context, header, time);
    case RENDER_CALL:
    case RENDER_PRESENT:
        return on_call(api, context, header, time, body);
    case RENDER_MARKER:
    case RENDER_WORKLOAD:
    case RENDER_GPU_MARKER:
    case RENDER_QUEUE:
        return on_span(api, context, header, time, body);
    case RENDER_TROUBLE:
        if (header->value >= TROUBLE_COUNT)
            return FALSE;
        run->troubles[header->value] += cursor_u64(body);
        return !body->failed;
    default:
        return FALSE;
    }
}

void rendering_finish(const Rendering *api, const RenderingRun *run, Recording *recording)
{
    static const char *const common[TROUBLE_COUNT] = {
        [TROUBLE_BAD_TIME] = "workloads left out because the GPU gave impossible times",
        [TROUBLE_TOO_DEEP] = "markers left out because they lay more than 64 deep",
    };
    for (RenderTrouble trouble = 0; trouble < TROUBLE_COUNT; trouble++) {
        const char *text = api->troubles[trouble] ?: common[trouble];
        if (run->troubles[trouble] && text)
            recording_note(recording, SEVERITY_WARNING, "%s: %s: %" G_GUINT64_FORMAT, api->name,
                           text, run->troubles[trouble]);
    }
}
