/* Turns on the Vulkan layer, and makes rows of its records. */
#include "wire/vulkan.h"

#include "record/sources/apis/graphics.h"
#include "record/sources/apis/thread_state.h"

#define NEEDS "Vulkan's headers and vk.xml (libvulkan-dev) and Python 3"

enum {
    MAX_COMMANDS = 4096,
};

typedef struct {
    gboolean has_layer;
    gboolean was_used;
    gint64 last_call_id, last_pipeline_id, last_stage_id;
    guint64 buffers, buffers_refused, buffers_timed;
    guint64 gaps[VULKAN_GAP_COUNT];
} VulkanRun;

typedef struct {
    char *text;
    RowValue id; /* NULL until it is used */
} CommandName;

typedef struct {
    CommandName *commands;
    guint32 command_count;
    GHashTable *object_numbers; /* by handle */
} VulkanProcess;

typedef struct {
    guint64 last_object;
    RowValue last_object_number;
    gint64 last_call_id, last_pipeline_id; /* 0 if it was outside the window */
} VulkanThread;

/* The loader reads vulkan/implicit_layer.d in each of these folders, before any data folder. */
static void start(void *state, ApiLaunch *launch)
{
    VulkanRun *run = state;
    g_autofree char *path = api_probe_path(launch->folder, "vulkan");
    run->has_layer = path != NULL;
    if (!path) {
        recording_note(launch->recording, SEVERITY_WARNING,
                       "vulkan is not recorded: this weft was built without " NEEDS);
        return;
    }
    const char *given = g_environ_getenv(launch->environment, "XDG_CONFIG_DIRS");
    g_autofree char *folders =
        g_strconcat(given && *given ? given : "/etc/xdg", ":", launch->folder, NULL);
    api_set_variable(launch, "XDG_CONFIG_DIRS", folders);
}

static char *status(const char *probes_folder, gboolean *works)
{
    return api_probe_status(probes_folder, "vulkan", "through a layer, with -t vulkan", NEEDS,
                            works);
}

static gboolean take_names(VulkanProcess *process, guint32 count, Cursor *body)
{
    if (process->commands || count == 0 || count > MAX_COMMANDS)
        return process->commands != NULL;
    process->commands = g_new0(CommandName, count);
    process->command_count = count;
    for (guint32 i = 0; i < count; i++)
        process->commands[i].text = g_strdup(cursor_string(body));
    process->object_numbers = g_hash_table_new(NULL, NULL);
    return !body->failed;
}

static void end_process(ApiContext *context, gint64 time G_GNUC_UNUSED)
{
    VulkanProcess *process = context->process;
    if (!process->commands)
        return;
    for (guint32 i = 0; i < process->command_count; i++)
        g_free(process->commands[i].text);
    g_free(process->commands);
    g_hash_table_unref(process->object_numbers);
    *process = (VulkanProcess){0};
}

static RowValue command_name(const ApiContext *context, guint32 command)
{
    CommandName *name = &((VulkanProcess *)context->process)->commands[command];
    if (G_UNLIKELY(name->id.type == ROW_NULL))
        name->id = rows_string(context->rows, name->text);
    return name->id;
}

/* From 1, in the order of first sight. */
static RowValue short_number(GHashTable *numbers, guint64 handle)
{
    void *number = g_hash_table_lookup(numbers, GSIZE_TO_POINTER(handle));
    if (handle && !number) {
        number = GUINT_TO_POINTER(g_hash_table_size(numbers) + 1);
        g_hash_table_insert(numbers, GSIZE_TO_POINTER(handle), number);
    }
    return row_int_if(number != NULL, GPOINTER_TO_UINT(number));
}

static RowValue object_number(const ApiContext *context, guint64 handle)
{
    VulkanThread *thread = context->thread;
    if (handle != thread->last_object) {
        thread->last_object = handle;
        thread->last_object_number =
            short_number(((VulkanProcess *)context->process)->object_numbers, handle);
    }
    return thread->last_object_number;
}

static gboolean add_call(ApiContext *context, guint32 command, gint64 start,
                         const VulkanCallRecord *record, RowValue correlation)
{
    VulkanThread *thread = context->thread;
    gint64 end;
    if (!api_convert_end(context, record->end, start, &end))
        return FALSE;
    thread->last_call_id = 0;
    if (!api_clip(context, &start, &end))
        return TRUE;
    thread->last_call_id = ++((VulkanRun *)context->run)->last_call_id;
    /* Left out, the id is the row's place in the table, which is much quicker to build. */
    ROWS_ADD(context->rows, VULKAN_API, .start = row_time(start), .end = row_time(end),
             .eventClass = row_int(EVENT_CLASS_VULKAN_CALL),
             .globalTid = row_int(context->global_tid), .correlationId = correlation,
             .endCorrelationId = correlation, .nameId = command_name(context, command),
             .contextId = object_number(context, record->object));
    return TRUE;
}

static gboolean take_call(ApiContext *context, guint32 command, gint64 start, Cursor *body)
{
    VulkanCallRecord record;
    return API_READ_BODY(body, &record) &&
           add_call(context, command, start, &record, (RowValue){0});
}

static gboolean is_in_window(const ApiContext *context, gint64 time)
{
    return window_at(&context->recording->window, time) != NULL;
}

static gboolean take_submit(ApiContext *context, guint32 command, gint64 start, Cursor *body)
{
    VulkanRun *run = context->run;
    VulkanSubmitRecord record;
    if (!API_READ_BODY(body, &record))
        return FALSE;
    if (is_in_window(context, start)) {
        run->buffers += record.buffer_count;
        run->buffers_refused += record.can_be_timed ? 0 : record.buffer_count;
    }
    return add_call(context, command, start, &record.call, row_int(record.correlation));
}

static gboolean take_present(ApiContext *context, gint64 start, Cursor *body)
{
    VulkanCallRecord record;
    gint64 end;
    if (!API_READ_BODY(body, &record) || !api_convert_end(context, record.end, start, &end))
        return FALSE;
    graphics_add_present(context, EVENT_CLASS_VULKAN_CALL, start, end, record.object);
    return TRUE;
}

static gboolean take_feedback(ApiContext *context, Cursor *body)
{
    VulkanRun *run = context->run;
    VulkanThread *thread = context->thread;
    VulkanFeedbackRecord record;
    if (!API_READ_BODY(body, &record))
        return FALSE;
    RowValue duration = row_int((gint64)record.duration), flags = row_int(record.flags);
    if (!record.is_stage) {
        thread->last_pipeline_id = thread->last_call_id ? ++run->last_pipeline_id : 0;
        if (thread->last_call_id)
            ROWS_ADD(context->rows, VULKAN_PIPELINE_CREATION_EVENTS,
                     .id = row_int(thread->last_pipeline_id), .duration = duration, .flags = flags,
                     .traceEventId = row_int(thread->last_call_id));
    } else if (thread->last_pipeline_id) {
        ROWS_ADD(context->rows, VULKAN_PIPELINE_STAGE_EVENTS, .id = row_int(++run->last_stage_id),
                 .duration = duration, .flags = flags,
                 .creationEventId = row_int(thread->last_pipeline_id));
    }
    return TRUE;
}

static gboolean take_cpu_range(ApiContext *context, guint32 command, gint64 start, Cursor *body)
{
    VulkanCpuRangeRecord record;
    API_READ_BODY(body, &record);
    const char *text = cursor_string(body);
    gint64 end;
    if (body->failed || !api_convert_end(context, record.span.end, start, &end))
        return FALSE;
    if (api_clip(context, &start, &end))
        ROWS_ADD(context->rows, VULKAN_DEBUG_API, .start = row_time(start), .end = row_time(end),
                 .eventClass = row_int(EVENT_CLASS_VULKAN_MARKER),
                 .globalTid = row_int(context->global_tid),
                 .nameId = command_name(context, command),
                 .contextId = object_number(context, record.span.object),
                 .color = row_int_if(record.color != 0, (guint32)record.color),
                 .textId = rows_string(context->rows, text));
    return TRUE;
}

static RowValue work_name(const ApiContext *context, const char *text, guint64 buffer_count)
{
    const char *usual = buffer_count > 1 ? "Command buffers of one render pass" : "Command buffer";
    return rows_string(context->rows, *text ? text : usual);
}

static gboolean take_gpu_range(ApiContext *context, const RecordHeader *header, gint64 submitted,
                               Cursor *body)
{
    VulkanGpuRangeRecord record;
    API_READ_BODY(body, &record);
    const char *text = cursor_string(body);
    if (body->failed || record.start < 0 || record.end < record.start)
        return FALSE;
    const Clock *clock = &context->recording->clock;
    gint64 now = clock_now(clock);
    gint64 start = MAX(submitted, MIN(record.start - clock->start_ns, now));
    gint64 end = MAX(start, MIN(record.end - clock->start_ns, now));

    gboolean is_work = header->small == VULKAN_RECORD_GPU_WORK;
    if (is_work && is_in_window(context, submitted))
        ((VulkanRun *)context->run)->buffers_timed += (guint32)record.buffer_count;
    if (api_clip(context, &start, &end))
        ROWS_ADD(context->rows, VULKAN_WORKLOAD, .start = row_time(start), .end = row_time(end),
                 .eventClass = row_int(EVENT_CLASS_VULKAN_WORKLOAD),
                 .globalTid = row_int(api_global_tid(context, record.tid, submitted)),
                 .correlationId = row_int(record.correlation),
                 .endCorrelationId = row_int(record.correlation),
                 .nameId = is_work ? work_name(context, text, record.buffer_count)
                                   : command_name(context, header->value),
                 .gpu = row_int(record.gpu), .contextId = object_number(context, record.queue),
                 .color = row_int_if(record.color != 0, record.color),
                 .textId = rows_string(context->rows, is_work ? NULL : text));
    return TRUE;
}

static gboolean take_queue(ApiContext *context, gboolean is_named, Cursor *body)
{
    VulkanQueueRecord record;
    API_READ_BODY(body, &record);
    const char *name = cursor_string(body);
    if (body->failed)
        return FALSE;
    record.device_name[sizeof record.device_name - 1] = '\0';
    RowValue queue = object_number(context, record.queue);
    g_autofree char *usual_name = g_strdup_printf("%s queue %jd", name, (intmax_t)queue.number);
    graphics_add_queue(context, EVENT_CLASS_VULKAN_CALL, queue, record.gpu,
                       is_named ? name : usual_name, record.device_name);
    return TRUE;
}

static gboolean decode(ApiContext *context, const RecordHeader *header, gint64 time, Cursor *body)
{
    VulkanRun *run = context->run;
    VulkanProcess *process = context->process;
    if (header->small == VULKAN_RECORD_COMMAND_NAMES) {
        run->was_used = TRUE;
        return take_names(process, header->value, body);
    }
    if (header->value >= process->command_count)
        return FALSE;

    switch (header->small) {
    case VULKAN_RECORD_CALL:
        return take_call(context, header->value, time, body);
    case VULKAN_RECORD_SUBMIT:
        return take_submit(context, header->value, time, body);
    case VULKAN_RECORD_PRESENT:
        return take_present(context, time, body);
    case VULKAN_RECORD_FEEDBACK:
        return take_feedback(context, body);
    case VULKAN_RECORD_CPU_RANGE:
        return take_cpu_range(context, header->value, time, body);
    case VULKAN_RECORD_GPU_RANGE:
    case VULKAN_RECORD_GPU_WORK:
        return take_gpu_range(context, header, time, body);
    case VULKAN_RECORD_QUEUE:
        return take_queue(context, header->value, body);
    case VULKAN_RECORD_GAP:
        if (header->value < VULKAN_GAP_COUNT)
            run->gaps[header->value] += is_in_window(context, time);
        return header->value < VULKAN_GAP_COUNT;
    default:
        return FALSE;
    }
}

static void note_count(Recording *recording, guint64 count, const char *what)
{
    if (count)
        recording_note(recording, SEVERITY_WARNING, "%s: %ju", what, (uintmax_t)count);
}

static void finish(void *state, Recording *recording)
{
    const VulkanRun *run = state;
    if (run->has_layer && !run->was_used)
        recording_note(recording, SEVERITY_INFO,
                       "no process created a Vulkan instance, or its loader passed over weft's "
                       "layer, as VK_LOADER_LAYERS_DISABLE or VK_IMPLICIT_LAYER_PATH may ask");
    note_count(recording, run->buffers_refused,
               "Vulkan command buffers without a GPU time, because their queue has no timestamps "
               "or had too much in flight");
    guint64 accounted_for = run->buffers_refused + run->buffers_timed;
    note_count(recording, run->buffers > accounted_for ? run->buffers - accounted_for : 0,
               "Vulkan command buffers without a GPU time, because the recording ended before "
               "they were seen to finish");
    note_count(recording, run->gaps[VULKAN_GAP_UNTIMED_RANGE],
               "Vulkan labels and render passes without a GPU time, because no timestamp could be "
               "put there");
    if (run->gaps[VULKAN_GAP_ESTIMATED_CLOCK])
        recording_note(recording, SEVERITY_WARNING,
                       "the Vulkan driver does not relate its clock to the CPU's: work has its "
                       "true length, but may be shown earlier than it ran");
    if (run->gaps[VULKAN_GAP_NO_FEEDBACK])
        recording_note(recording, SEVERITY_WARNING,
                       "the Vulkan driver gives no feedback on creating pipelines");
}

const TracedApi vulkan_api = {
    .traces = (const char *const[]){"vulkan", "vulkan-annotations", NULL},
    .run_size = sizeof(VulkanRun),
    .process_size = sizeof(VulkanProcess),
    .thread_size = sizeof(VulkanThread),
    .start = start,
    .decode = decode,
    .end_process = end_process,
    .finish = finish,
    .title = "Vulkan",
    .status = status,
};
