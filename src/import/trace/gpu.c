/* PyTorch's events of a GPU, of any maker, go into the tables that weft fills for CUDA. */
#include "import/trace/conversion.h"
#include "symbols/kernel_name.h"

enum {
    MEMORY_OF_DEVICE = 2,
    MEMORY_OF_UNKNOWN_KIND = 7,
    DEVICE_TYPE_CPU = 0,
};

gboolean event_is_gpu_call(const Event *event)
{
    EventCategory category = event->category->category;
    return event->phase == 'X' && event_has(event, ARGUMENT_CORRELATION) &&
           (category == CATEGORY_RUNTIME_CALL || category == CATEGORY_DRIVER_CALL);
}

static void add_call(Conversion *conversion, const Event *event, TraceThread *thread)
{
    gint64 correlation = event_argument(event, ARGUMENT_CORRELATION);
    gint64 stack = python_stack_at(conversion, thread, event->time);
    REPORT_ADD(conversion->writer, CUPTI_ACTIVITY_KIND_RUNTIME, value_int(event->time),
               value_int(event->time + event->duration),
               value_int(event->category->category == CATEGORY_DRIVER_CALL),
               value_int(conversion_use_thread(conversion, thread)), value_int(correlation),
               conversion_string(conversion, event->name), value_int(0),
               value_int_if(stack, stack));
    /* On ROCm, only the call says the size of a copy or the shape of a launch. */
    if (!conversion->has_launchers && !event_has(event, ARGUMENT_BYTES) &&
        !event_has(event, ARGUMENT_GRID))
        return;
    Call *call = groups_get(&conversion->calls, KEY_OF(correlation));
    *call =
        (Call){conversion_use_process(conversion, thread), event_argument(event, ARGUMENT_BYTES)};
    for (int i = 0; i < SHAPE_ARGUMENTS; i++)
        call->shape[i] = event_argument(event, FIRST_SHAPE_ARGUMENT + i);
}

/* A GPU's events have its number for a pid, so their process is that of their call. */
static Call call_of(Conversion *conversion, const Event *event, const TraceThread *thread)
{
    guint32 known =
        key_set_find(&conversion->calls.keys, KEY_OF(event_argument(event, ARGUMENT_CORRELATION)));
    if (known != KEY_ABSENT)
        return array_index(conversion->calls.records, Call, known);
    if (conversion->launcher)
        thread = &array_index(conversion->threads.records, TraceThread, conversion->launcher - 1);
    return (Call){conversion_use_process(conversion, thread)};
}

static Value number(const Event *event, Argument argument)
{
    return value_int(event_argument(event, argument));
}

static Value shape(const Event *event, const Call *call, int argument)
{
    return value_int(event_has(event, argument) ? event->arguments[argument]
                                                : call->shape[argument - FIRST_SHAPE_ARGUMENT]);
}

/* The place of the first of `words` that `text` has, from 1; or 0. */
static int find_word(const char *text, const char *const *words)
{
    for (int i = 0; text && words[i]; i++) {
        if (strstr(text, words[i]))
            return i + 1;
    }
    return 0;
}

/* In "Memcpy HtoD (Pageable -> Device)", the kind that begins at `text`. */
static Value memory_kind(const char *text)
{
    static const char *const kinds[] = {"Pageable", "Pinned",        "Device",        "Array",
                                        "Managed",  "Device Static", "Managed Static"};
    for (gint64 i = G_N_ELEMENTS(kinds); text && i--;) {
        if (g_str_has_prefix(text + strspn(text, "(-> "), kinds[i]))
            return value_int(i);
    }
    return value_int(MEMORY_OF_UNKNOWN_KIND);
}

#define STREAM_SPAN(event, call) \
    value_int((event)->time), value_int((event)->time + (event)->duration), \
        number(event, ARGUMENT_DEVICE), number(event, ARGUMENT_CONTEXT), \
        .streamId = value_int((guint32)event_argument(event, ARGUMENT_STREAM)), \
        .correlationId = number(event, ARGUMENT_CORRELATION), \
        .globalPid = value_int((call).process)

static void add_kernel(Conversion *conversion, const Event *event, Call call)
{
    Name *name = event->name;
    if (!name->short_string_id) {
        g_autofree char *given = g_utf8_make_valid(name->text, (gssize)name->length);
        g_autofree char *brief = kernel_short_name(given);
        name->short_string_id = report_writer_string(conversion->writer, brief);
    }
    /* The trace has only the sum of the two kinds of shared memory. */
    REPORT_ADD(conversion->writer, CUPTI_ACTIVITY_KIND_KERNEL, STREAM_SPAN(event, call),
               .demangledName = conversion_string(conversion, name),
               .shortName = value_int(name->short_string_id),
               .registersPerThread = number(event, ARGUMENT_REGISTERS),
               .gridX = shape(event, &call, ARGUMENT_GRID),
               .gridY = shape(event, &call, ARGUMENT_GRID + 1),
               .gridZ = shape(event, &call, ARGUMENT_GRID + 2),
               .blockX = shape(event, &call, ARGUMENT_BLOCK),
               .blockY = shape(event, &call, ARGUMENT_BLOCK + 1),
               .blockZ = shape(event, &call, ARGUMENT_BLOCK + 2),
               .staticSharedMemory = shape(event, &call, ARGUMENT_SHARED_MEMORY),
               .dynamicSharedMemory = value_int(0), .localMemoryPerThread = value_int(0),
               .localMemoryTotal = value_int(0),
               .gridId = value_int((gint64)++conversion->kernel_count));
}

static void add_work(Conversion *conversion, const Event *event, Call call)
{
    /* In the order of ENUM_CUDA_MEMCPY_OPER and ENUM_CUPTI_SYNC_TYPE. */
    static const char *const copies[] = {"HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD",
                                         "DtoA", "DtoD", "HtoH", "PtoP", NULL};
    static const char *const waits[] = {"Event Sync", "Wait Event", "Stream Sync", "Context Sync",
                                        NULL};
    EventCategory category = event->category->category;
    const char *name = event->name->text;
    gint64 bytes = event_has(event, ARGUMENT_BYTES) ? event->arguments[ARGUMENT_BYTES] : call.bytes;
    conversion->copies_without_size += !bytes && !event_has(event, ARGUMENT_BYTES) &&
                                       (category == CATEGORY_COPY || category == CATEGORY_FILL);
    key_set_add(&conversion->devices, KEY_OF(call.process, event_argument(event, ARGUMENT_DEVICE)));
    if (category == CATEGORY_KERNEL)
        add_kernel(conversion, event, call);
    else if (category == CATEGORY_COPY)
        REPORT_ADD(conversion->writer, CUPTI_ACTIVITY_KIND_MEMCPY, STREAM_SPAN(event, call),
                   .bytes = value_int(bytes), .copyKind = value_int(find_word(name, copies)),
                   .srcKind = memory_kind(strchr(name, '(')),
                   .dstKind = memory_kind(strstr(name, "->")));
    else if (category == CATEGORY_FILL)
        REPORT_ADD(conversion->writer, CUPTI_ACTIVITY_KIND_MEMSET, STREAM_SPAN(event, call),
                   .value = value_int(0), .bytes = value_int(bytes),
                   .memKind = memory_kind(strchr(name, '(')));
    else
        REPORT_ADD(conversion->writer, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,
                   STREAM_SPAN(event, call), .syncType = value_int(find_word(name, waits)),
                   .eventId = number(event, ARGUMENT_CUDA_EVENT));
}

static void add_total(Conversion *conversion, const Event *event, gint64 process, Argument total,
                      const char *words)
{
    g_autofree char *lane = event_argument(event, ARGUMENT_DEVICE_TYPE) == DEVICE_TYPE_CPU
                                ? g_strdup_printf("%s on the CPU", words)
                                : g_strdup_printf("%s on GPU %jd", words,
                                                  (intmax_t)event_argument(event, ARGUMENT_DEVICE));
    if (event_has(event, total))
        spans_add_level(conversion, process, lane, "B", event->time,
                        (double)event->arguments[total]);
}

static void add_memory_event(Conversion *conversion, const Event *event, const TraceThread *thread)
{
    gint64 process = conversion_use_process(conversion, thread);
    gint64 bytes = event->arguments[ARGUMENT_BYTES];
    gint64 address = event_argument(event, ARGUMENT_ADDRESS);
    add_total(conversion, event, process, ARGUMENT_ALLOCATED, "Tensors");
    if (event_argument(event, ARGUMENT_DEVICE_TYPE) == DEVICE_TYPE_CPU)
        return;
    add_total(conversion, event, process, ARGUMENT_RESERVED, "Reserved");
    /* What was allocated before the trace began shows only in the totals. */
    if (bytes > 0)
        g_hash_table_add(conversion->allocations, GSIZE_TO_POINTER(address));
    else if (!g_hash_table_remove(conversion->allocations, GSIZE_TO_POINTER(address)))
        return;
    REPORT_ADD(conversion->writer, CUDA_GPU_MEMORY_USAGE_EVENTS, value_int(event->time),
               value_int(process), number(event, ARGUMENT_DEVICE), value_int(0), value_int(address),
               value_int(0), value_int(ABS(bytes)), value_int(MEMORY_OF_DEVICE),
               value_int(bytes < 0));
}

gboolean gpu_add(Conversion *conversion, const Event *event, TraceThread *thread)
{
    EventCategory category = event->category->category;
    if (event_is_gpu_call(event))
        add_call(conversion, event, thread);
    else if (event->phase == 'X' && category >= CATEGORY_KERNEL &&
             category <= CATEGORY_SYNCHRONIZATION && event_has(event, ARGUMENT_DEVICE))
        add_work(conversion, event, call_of(conversion, event, thread));
    else if (event_has(event, ARGUMENT_BYTES) && g_str_equal(event->name->text, "[memory]"))
        add_memory_event(conversion, event, thread);
    else
        return FALSE;
    return TRUE;
}

static Value property(const json_t *device, const char *name)
{
    const json_t *value = json_object_get(device, name);
    return value_int_if(json_is_integer(value), json_integer_value(value));
}

void gpu_finish(Conversion *conversion, const json_t *facts)
{
    const json_t *all = json_object_get(facts, "deviceProperties");
    for (size_t i = 0; conversion->devices.count && i < json_array_size(all); i++) {
        const json_t *gpu = json_array_get(all, i);
        REPORT_ADD(conversion->writer, TARGET_INFO_GPU, value_int(GLOBAL_ID_THIS_HOST),
                   value_int(json_integer_value(json_object_get(gpu, "id"))),
                   value_text(json_string_value(json_object_get(gpu, "name"))),
                   .totalMemory = property(gpu, "totalGlobalMem"),
                   .smCount = property(gpu, "numSms"),
                   .maxRegistersPerBlock = property(gpu, "regsPerBlock"),
                   .maxShmemPerBlock = property(gpu, "sharedMemPerBlock"),
                   .threadsPerWarp = property(gpu, "warpSize"),
                   .maxThreadsPerBlock = property(gpu, "maxThreadsPerBlock"),
                   .computeMajor = property(gpu, "computeMajor"),
                   .computeMinor = property(gpu, "computeMinor"));
    }
    for (guint32 i = 0; i < conversion->devices.count; i++) {
        const gint64 *key = key_set_key(&conversion->devices, i);
        REPORT_ADD(conversion->writer, TARGET_INFO_CUDA_DEVICE, value_int(key[1]),
                   value_int(key[1]), value_int(global_id_pid(key[0])));
    }
    if (conversion->copies_without_size)
        import_note(conversion->import, SEVERITY_WARNING,
                    "the sizes of %ju copies and fills are left out of the trace, and count as 0",
                    (uintmax_t)conversion->copies_without_size);
}
