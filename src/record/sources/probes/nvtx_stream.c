#include "record/sources/probes/nvtx_stream.h"

#include "record/core/early_starts.h"

enum {
    /* Small, because the builder can be interrupted only between records. */
    RECORD_BYTES = 4096,
    SPARE_SLOT = NAME_SLOTS,
    MAX_EARLY_RANGES = 65536,
    EARLY_RANGES_SEARCHED = 256,
};

/* A range that began outside the window. It enters the journal if it is still open inside. */
typedef struct {
    NvtxEvent event;
    GBytes *name;
} EarlyRange;

struct NvtxStream {
    Recording *recording;
    gint64 id;
    gint64 thread;
    gint64 until;
    Array *early_ranges;
    Array
        *late_ends; /* NvtxEvent: they came after `weft stop`, and wait until its report is done */
    GBytes *names[NAME_SLOTS];
    bool unsent[NO_NAME_SLOT + 1];
};

/* The record being coded. Only the draining thread comes here, for one stream at a time. */
static struct {
    guint8 bytes[RECORD_BYTES + MAX_NAME_BYTES + 2 * NVTX_MAX_EVENT_BYTES];
    size_t size;
    gint64 time;
} coded;

static void clear_early_range(gpointer range)
{
    g_bytes_unref(((EarlyRange *)range)->name);
}

NvtxStream *nvtx_stream_new(Recording *recording, gint64 thread)
{
    static gint64 last_id;
    NvtxStream *stream = g_new0(NvtxStream, 1);
    stream->recording = recording;
    stream->id = ++last_id;
    stream->thread = thread;
    stream->until = G_MAXINT64;
    stream->early_ranges = array_new(sizeof(EarlyRange));
    array_set_clear_func(stream->early_ranges, clear_early_range);
    stream->late_ends = array_new(sizeof(NvtxEvent));
    return stream;
}

static void write_record(NvtxStream *stream)
{
    if (coded.size)
        JOURNAL_ADD_BYTES(stream->recording->journal, Nvtx, coded.bytes, coded.size, stream->id,
                          stream->thread);
    coded.size = 0;
    coded.time = 0;
}

/* `name` is to be defined first, unless it is NULL. */
static void code_event(NvtxStream *stream, const NvtxEvent *event, GBytes *name)
{
    guint8 *out = coded.bytes + coded.size;
    if (name) {
        gsize length;
        const void *text = g_bytes_get_data(name, &length);
        out = put_nvtx_name(out, event->slot, text, length);
    }
    coded.size = put_nvtx_event(out, event, coded.time) - coded.bytes;
    coded.time = event->time;
    if (coded.size >= RECORD_BYTES)
        write_record(stream);
}

static void watch(const NvtxStream *stream, const NvtxEvent *event, GBytes *name)
{
    if (stream->recording->triggers)
        triggers_see(stream->recording->triggers, stream->thread, event, name);
}

static void code_early_ranges(NvtxStream *stream, const Stretch *stretch)
{
    Array *ranges = stream->early_ranges;
    guint count = 0;
    for (; count < ranges->len; count++) {
        EarlyRange *range = &array_index(ranges, EarlyRange, count);
        if (range->event.time > stretch->open)
            break;
        range->event.time = stretch->open;
        range->event.slot = range->name ? SPARE_SLOT : NO_NAME_SLOT;
        code_event(stream, &range->event, range->name);
        watch(stream, &range->event, range->name);
    }
    if (count)
        array_remove(ranges, 0, count);
}

/* A thread may do nothing at all inside the window. */
static void code_ranges_open_across_window(NvtxStream *stream, gint64 until)
{
    if (!stream->early_ranges->len)
        return;
    gint64 since = array_index(stream->early_ranges, EarlyRange, 0).event.time;
    const Stretch *stretch = window_stretch_during(&stream->recording->window, since, until);
    if (stretch)
        code_early_ranges(stream, stretch);
}

static gboolean end_early_range(NvtxStream *stream, const NvtxEvent *pop)
{
    Array *ranges = stream->early_ranges;
    for (guint back = 1; back <= MIN(ranges->len, EARLY_RANGES_SEARCHED); back++) {
        const NvtxEvent *push = &array_index(ranges, EarlyRange, ranges->len - back).event;
        if (push->details.domain == pop->details.domain && push->level == pop->level) {
            array_remove(ranges, ranges->len - back, 1);
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean must_wait(NvtxStream *stream, const NvtxEvent *end)
{
    const Recording *recording = stream->recording;
    gboolean waits = recording->is_reporting &&
                     !window_stretch_during(&recording->window, end->time, G_MAXINT64);
    array_append(stream->late_ends, end, waits);
    return waits;
}

static void code_late_ends(NvtxStream *stream)
{
    Array *ends = stream->late_ends;
    if (!ends->len || stream->recording->is_reporting)
        return;
    for (guint i = 0; i < ends->len; i++) {
        NvtxEvent *end = &array_index(ends, NvtxEvent, i);
        end->slot = NO_NAME_SLOT;
        code_event(stream, end, NULL);
        watch(stream, end, NULL);
    }
    array_set_size(ends, 0);
}

/* Returns whether the event belongs in the journal all the same. */
static gboolean on_event_outside(NvtxStream *stream, const NvtxEvent *event, GBytes *name)
{
    const Window *window = &stream->recording->window;
    if (window->finished && !window_stretch_during(window, event->time, G_MAXINT64))
        return FALSE;
    switch (event->details.operation) {
    case NVTX_PUSH:
        if (stream->early_ranges->len < MAX_EARLY_RANGES) {
            EarlyRange range = {*event, name ? g_bytes_ref(name) : NULL};
            array_add(stream->early_ranges, range);
        }
        return FALSE;
    case NVTX_POP:
        return !end_early_range(stream, event) && !must_wait(stream, event);
    case NVTX_END:
        return !must_wait(stream, event);
    case NVTX_START:
        early_starts_add(stream->recording->early_starts, stream->thread, event, name);
        return FALSE;
    case NVTX_MARK:
    case NVTX_PAYLOAD:
        return FALSE;
    default:
        return TRUE;
    }
}

void nvtx_stream_event(NvtxStream *stream, const NvtxEvent *event)
{
    GBytes *name = event->slot < NAME_SLOTS ? stream->names[event->slot] : NULL;
    code_late_ends(stream);
    code_ranges_open_across_window(stream, event->time);
    if (event->details.operation == NVTX_END &&
        !early_starts_end(stream->recording->early_starts, stream->thread, event))
        return;
    if (!window_at(&stream->recording->window, event->time) &&
        !on_event_outside(stream, event, name))
        return;
    code_event(stream, event, stream->unsent[event->slot] ? name : NULL);
    stream->unsent[event->slot] = false;
    watch(stream, event, name);
}

void nvtx_stream_add_early(NvtxStream *stream, const NvtxEvent *push, const char *name,
                           size_t length)
{
    g_autoptr(GBytes) text = g_bytes_new(name, length);
    on_event_outside(stream, push, text);
}

void nvtx_stream_name(NvtxStream *stream, guint8 slot, const void *text, size_t length)
{
    g_bytes_unref(stream->names[slot]);
    stream->names[slot] = g_bytes_new(text, length);
    stream->unsent[slot] = true;
}

/* The recorder's hottest loop: it sets how many ranges a second a program can make. */
gboolean nvtx_stream_take_plain(NvtxStream *stream, guint64 era, Cursor *records)
{
    const Stretch *open = window_at(&stream->recording->window, G_MAXINT64);
    if (!open || stream->early_ranges->len || stream->late_ends->len || stream->recording->triggers)
        return FALSE;
    /* Copies, since for all the compiler knows each byte stored could change the originals. */
    const RecentClock clock = clock_recent(&stream->recording->clock);
    const gint64 open_since = open->open;
    Cursor in = *records;
    guint8 *out = coded.bytes + coded.size;
    gint64 previous_time = coded.time;
    while (out < coded.bytes + RECORD_BYTES) {
        __builtin_prefetch(in.at + PREFETCH_BYTES);
        Cursor next = in;
        ShortRecord record;
        gint64 time;
        if (!cursor_read(&next, &record, sizeof record) ||
            !recent_clock_convert(&clock, era | record.ticks, &time) || time < open_since)
            break;
        if (record.kind == RECORD_NVTX_POP)
            out = put_nvtx_head(out, NVTX_POP, time - previous_time, record.level, NO_NAME_SLOT);
        else if (record.kind == RECORD_NVTX_PUSH && record.slot < NAME_SLOTS &&
                 !stream->unsent[record.slot])
            out = put_nvtx_head(out, NVTX_PUSH, time - previous_time, record.level, record.slot);
        else
            break;
        previous_time = time;
        in = next;
    }
    gboolean took_some = in.at != records->at;
    *records = in;
    coded.size = out - coded.bytes;
    coded.time = previous_time;
    if (coded.size >= RECORD_BYTES)
        write_record(stream);
    return took_some;
}

void nvtx_stream_flush(NvtxStream *stream)
{
    code_late_ends(stream);
    write_record(stream);
}

void nvtx_stream_catch_up(NvtxStream *stream, gint64 time)
{
    code_late_ends(stream);
    code_ranges_open_across_window(stream, time);
    write_record(stream);
}

void nvtx_stream_end(NvtxStream *stream, gint64 time)
{
    nvtx_stream_catch_up(stream, time);
    stream->until = time;
    if (stream->recording->triggers)
        triggers_end_thread(stream->recording->triggers, stream->thread);
}

void nvtx_stream_free(NvtxStream *stream)
{
    if (!stream)
        return;
    JOURNAL_ADD(stream->recording->journal, NvtxEnd, stream->id, stream->until);
    for (size_t i = 0; i < NAME_SLOTS; i++)
        g_bytes_unref(stream->names[i]);
    array_unref(stream->early_ranges);
    array_unref(stream->late_ends);
    g_free(stream);
}
