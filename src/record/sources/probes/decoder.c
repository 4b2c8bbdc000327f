#include "record/sources/probes/decoder.h"

#include "wire/os_calls.h"

#define DESCRIBE_PLAIN(name, result) {#name, RESULT_##result},
#define DESCRIBE_RETURNING_INT(name, ...) {#name, RESULT_INT},
static const struct {
    const char *name;
    ResultType result;
} os_calls[OS_CALL_COUNT] = {OS_CALLS(DESCRIBE_PLAIN, DESCRIBE_RETURNING_INT)};

void decoder_write_call_names(Journal *journal)
{
    for (int id = 0; id < OS_CALL_COUNT; id++)
        JOURNAL_ADD_TEXT(journal, Name, os_calls[id].name, id);
}

void decoder_skip_to_now(Decoder *decoder)
{
    const Clock *clock = &decoder->recording->clock;
    decoder->era = (clock->start_ticks + clock->latest_ticks) >> 32 << 32;
}

void decoder_deinit(Decoder *decoder)
{
    g_clear_pointer(&decoder->nvtx, nvtx_stream_free);
    g_clear_pointer(&decoder->python, python_decoder_free);
    for (int slot = 0; decoder->names && slot < NAME_SLOTS; slot++)
        g_free(decoder->names[slot].text);
    g_clear_pointer(&decoder->names, g_free);
}

static gint64 thread_of(const Decoder *decoder)
{
    return journal_thread(decoder->id.pid, decoder->id.tid);
}

static NvtxStream *nvtx_of(Decoder *decoder)
{
    if (!decoder->nvtx)
        decoder->nvtx = nvtx_stream_new(decoder->recording, thread_of(decoder));
    return decoder->nvtx;
}

PythonDecoder *decoder_python(Decoder *decoder)
{
    if (!decoder->python)
        decoder->python = python_decoder_new(unwinding_python_codes(decoder->recording->unwinding));
    return decoder->python;
}

void decoder_take_python_name(Decoder *decoder)
{
    const char *name = python_decoder_take_name(decoder->python);
    /* A forked child's main thread keeps the name of its process. */
    if (name && decoder->id.tid != decoder->id.pid)
        tasks_give_own_name(decoder->recording->tasks, decoder->id, name);
}

static gboolean on_python(Decoder *decoder, const RecordHeader *header, Cursor *body)
{
    gboolean is_sound = python_decoder_add(decoder_python(decoder), header, body);
    decoder_take_python_name(decoder);
    return is_sound;
}

static void keep_name(Decoder *decoder, guint8 slot, const guint8 *text, size_t length)
{
    if (!decoder->names)
        decoder->names = g_new0(SlotName, NAME_SLOTS);
    /* NVTX names that change with every range come here too, so the memory is reused. */
    char *copy = g_realloc(decoder->names[slot].text, length + 1);
    *(char *)(length ? mempcpy(copy, text, length) : copy) = '\0';
    decoder->names[slot] = (SlotName){copy};
}

static gboolean on_name(Decoder *decoder, const RecordHeader *header, Cursor *body)
{
    const guint8 *text = cursor_take(body, header->value);
    if (body->failed || header->small >= NAME_SLOTS || header->value > MAX_NAME_BYTES)
        return FALSE;
    journal_loss(decoder->recording->journal, LOSS_LONG_NAMES, header->value == MAX_NAME_BYTES);
    nvtx_stream_name(nvtx_of(decoder), header->small, text, header->value);
    if (decoder->process->run->any_on)
        keep_name(decoder, header->small, text, header->value);
    return TRUE;
}

static gboolean is_slot(guint8 slot)
{
    return slot < NAME_SLOTS || slot == NO_NAME_SLOT;
}

static gboolean on_nvtx(Decoder *decoder, const RecordHeader *header, gint64 time, Cursor *body)
{
    NvtxEvent event = {time, header->value, header->small, .detailed = TRUE};
    NvtxDetails *details = &event.details;
    cursor_read(body, details, sizeof *details);
    if (details->operation == NVTX_NAME_THREAD && details->id)
        details->id =
            tasks_thread_id(decoder->recording->tasks, decoder->id.pid, details->id, time).tid;
    if (body->failed || event.details.operation >= NVTX_OPERATION_COUNT || !is_slot(event.slot))
        return FALSE;
    if (G_UNLIKELY(decoder->held_taken) && header->time == decoder->held_since &&
        details->operation == NVTX_PUSH)
        decoder->held_taken--;
    else
        nvtx_stream_event(nvtx_of(decoder), &event);
    return TRUE;
}

void decoder_take_held_ranges(Decoder *decoder, const RingHeader *ring, guint32 position)
{
    guint32 count = ring->held_count;
    guint64 since = ring->held_since;
    guint32 taken = since == decoder->held_since ? decoder->held_taken : 0;
    if (count <= taken || count > MAX_HELD_RANGES)
        return;
    HeldRange held[MAX_HELD_RANGES];
    memcpy(held, ring->held, count * sizeof *held);
    atomic_thread_fence(memory_order_acquire);
    gint64 time = 0;
    if (ring->held_count != count || ring->held_since != since || ring->head != position ||
        !clock_convert(&decoder->recording->clock, since, &time))
        return;
    for (const HeldRange *range = held + taken; range < held + count; range++) {
        NvtxEvent push = {time, range->level, .detailed = range->has_details != 0};
        if (push.detailed)
            push.details = range->details;
        push.details.operation = NVTX_PUSH;
        const char *name = (const char *)range->name;
        nvtx_stream_add_early(nvtx_of(decoder), &push, name, strnlen(name, sizeof range->name));
    }
    decoder->held_since = since;
    decoder->held_taken = count;
}

static gboolean on_short_record(Decoder *decoder, Cursor *records)
{
    ShortRecord record;
    if (!cursor_read(records, &record, sizeof record))
        return FALSE;
    if (record.kind == RECORD_ERA) {
        decoder->era = (guint64)record.ticks << 32;
        return TRUE;
    }
    NvtxEvent event = {.level = record.level, .slot = record.slot};
    event.details.operation = record.kind == RECORD_NVTX_PUSH ? NVTX_PUSH : NVTX_POP;
    if (!is_slot(event.slot) ||
        !clock_convert(&decoder->recording->clock, decoder->era | record.ticks, &event.time))
        return FALSE;
    nvtx_stream_event(nvtx_of(decoder), &event);
    return TRUE;
}

static gint64 plain_result(ResultType type, gint64 returned)
{
    if (returned == RESULT_OF_LEFT_CALL)
        return -1;
    switch (type) {
    case RESULT_INT:
        return (gint32)returned;
    case RESULT_LONG:
        return returned;
    case RESULT_POINTER:
        return returned ? 0 : -1;
    case RESULT_ADDRESS:
        return returned == -1 ? -1 : 0;
    default:
        return 0;
    }
}

static gboolean take_end(const Decoder *decoder, Cursor *body, gint64 start, gint64 *end)
{
    return clock_convert_end(&decoder->recording->clock, cursor_u64(body), start, end) &&
           !body->failed;
}

static gboolean on_call(Decoder *decoder, const RecordHeader *header, gint64 start, Cursor *body)
{
    Recording *recording = decoder->recording;
    gint64 end = 0;
    if (!take_end(decoder, body, start, &end) || header->value >= OS_CALL_COUNT)
        return FALSE;
    gint64 result = plain_result(os_calls[header->value].result, (gint64)cursor_u64(body));
    const Stretch *stretch = window_stretch_during(&recording->window, start, end);
    if (!stretch)
        return TRUE;

    JournalCall call = {thread_of(decoder), MAX(start, stretch->open), .name = header->value,
                        .nesting = header->small, .unfinished = end > stretch->close};
    call.duration = MIN(end, stretch->close) - call.start;
    call.result = call.unfinished ? 0 : result;
    CallSite site;
    if (!cursor_read(body, &site, sizeof site)) {
        journal_add(recording->journal, JOURNAL_Call, &call, sizeof call, NULL, 0);
        return TRUE;
    }
    StackJob job = decoder_call_job(decoder, &site, *body, start);
    job.kind = JOURNAL_Call;
    job.call = call;
    unwinding_add(recording->unwinding, &job);
    return TRUE;
}

static gboolean on_sample(Decoder *decoder, const RecordHeader *header, gint64 time, Cursor *body)
{
    Recording *recording = decoder->recording;
    StackJob job = {
        .kind = JOURNAL_Sample,
        .sample = {thread_of(decoder), time, (guint32)cursor_u64(body), header->value},
        .space = tasks_space(recording->tasks, decoder->id.pid, time),
        .has_user_part = TRUE,
        .system_tid = decoder->system_id.tid,
        .leaf_only = decoder->leaf_only,
        .input.registers.known = ALL_REGISTERS,
    };
    guint64 *registers = job.input.registers.values;
    if (!cursor_read(body, registers, sizeof job.input.registers.values))
        return FALSE;
    decoder_take_stack(&job.input, *body);
    job.python = python_decoder_take_stack(decoder->python, registers[REGISTER_SP]);
    if (!window_at(&recording->window, time))
        return TRUE;
    tasks_count_sample(recording->tasks, decoder->id, time, job.sample.cpu, job.sample.weight);
    if (header->small)
        self_sampled_add_kernel_time(recording->self_sampled, decoder->system_id.tid, &job);
    else
        unwinding_add(recording->unwinding, &job);
    return TRUE;
}

void overhead_add(Recording *recording, gint64 thread, const char *reason, gint64 start, gint64 end)
{
    const Stretch *stretch = window_at(&recording->window, start);
    if (stretch)
        JOURNAL_ADD_TEXT(recording->journal, Overhead, reason, thread, start,
                         MIN(end, stretch->close) - start);
}

static gboolean on_overhead(Decoder *decoder, const RecordHeader *header, gint64 start,
                            Cursor *body)
{
    static const char *const reasons[OVERHEAD_REASON_COUNT] = {
        [OVERHEAD_RING_FULL] = "Waiting for room in the ring",
        [OVERHEAD_CUPTI_START] = "Starting CUPTI",
    };
    gint64 end = 0;
    if (!take_end(decoder, body, start, &end) || header->value >= OVERHEAD_REASON_COUNT)
        return FALSE;
    overhead_add(decoder->recording, thread_of(decoder), reasons[header->value], start, end);
    return TRUE;
}

static gboolean on_thread_end(Decoder *decoder, gint64 time, Cursor *body)
{
    ThreadEndRecord record;
    if (!cursor_read(body, record.name, sizeof record.name) ||
        !cursor_read(body, record.schedstat, sizeof record.schedstat))
        return FALSE;
    record.name[sizeof record.name - 1] = record.schedstat[sizeof record.schedstat - 1] = '\0';
    Tasks *tasks = decoder->recording->tasks;
    if (*record.name)
        tasks_rename(tasks, decoder->id, record.name);
    tasks_set_times(tasks, decoder->id, record.schedstat, time);
    tasks_end(tasks, decoder->id, time);
    return TRUE;
}

static gboolean on_record(Decoder *decoder, const RecordHeader *header, Cursor *body)
{
    if (header->kind == RECORD_NAME)
        return on_name(decoder, header, body);
    if (header->kind >= RECORD_PYTHON_CODE && header->kind <= RECORD_PYTHON_THREAD_NAME)
        return on_python(decoder, header, body);
    gint64 time = 0;
    if (!clock_convert(&decoder->recording->clock, header->time, &time))
        return FALSE;
    if (header->kind >= RECORD_API)
        return apis_decode(decoder, header, time, body);
    switch (header->kind) {
    case RECORD_NVTX:
        return on_nvtx(decoder, header, time, body);
    case RECORD_CALL:
        return on_call(decoder, header, time, body);
    case RECORD_SAMPLE:
        return on_sample(decoder, header, time, body);
    case RECORD_OVERHEAD:
        return on_overhead(decoder, header, time, body);
    case RECORD_THREAD_START:
        decoder->id = tasks_thread_begins(decoder->recording->tasks, decoder->id.pid,
                                          decoder->system_id.tid, cursor_u64(body), time);
        return TRUE;
    case RECORD_THREAD_CREATED:
        tasks_set_start_function(decoder->recording->tasks, decoder->id, cursor_u64(body), time);
        return TRUE;
    case RECORD_THREAD_END:
        return on_thread_end(decoder, time, body);
    default:
        return FALSE;
    }
}

static DecodeResult decode_all(Decoder *decoder, Cursor *records)
{
    for (;;) {
        if (!cursor_left(records))
            return DECODED_ALL;
        if (is_short_record(*records->at)) {
            if (!nvtx_stream_take_plain(nvtx_of(decoder), decoder->era, records) &&
                !on_short_record(decoder, records))
                return DECODED_TO_DAMAGE;
            continue;
        }
        /* The writer's core has these lines. */
        __builtin_prefetch(records->at + PREFETCH_BYTES);
        /* The header is copied before it is checked, as the program could change it meanwhile. */
        RecordHeader header;
        cursor_read(records, &header, sizeof header);
        Cursor body = cursor_split(records, header.words * 8UL - sizeof header);
        if (records->failed)
            return DECODED_TO_DAMAGE;
        if (header.kind == RECORD_WRAP)
            return DECODED_TO_WRAP;
        if (!on_record(decoder, &header, &body))
            return DECODED_TO_DAMAGE;
    }
}

gint64 decoder_first_time(const Decoder *decoder, Cursor records, gint64 otherwise)
{
    guint64 ticks = 0;
    /* A name has no time, and an era half of one. */
    for (guint64 era = 0; !ticks && cursor_left(&records);) {
        ShortRecord record;
        RecordHeader header;
        if (is_short_record(*records.at)) {
            cursor_read(&records, &record, sizeof record);
            era = record.kind == RECORD_ERA ? (guint64)record.ticks << 32 : era;
            ticks = record.kind == RECORD_ERA ? 0 : era | record.ticks;
        } else if (cursor_read(&records, &header, sizeof header)) {
            cursor_take(&records, header.words * 8UL - sizeof header);
            ticks = header.time;
        }
    }
    gint64 time;
    return ticks && clock_convert(&decoder->recording->clock, ticks, &time) ? time : otherwise;
}

DecodeResult decoder_run(Decoder *decoder, Cursor records)
{
    decoder->following = &records;
    DecodeResult result = decode_all(decoder, &records);
    decoder->following = NULL;
    if (decoder->nvtx)
        nvtx_stream_flush(decoder->nvtx);
    return result;
}
