/* NVTX across a cut: names and open ranges are told again, before a stream's first later event. */
#include "record/cut/state.h"
#include "record/journal/nvtx_code.h"
#include "report/schema.h"

enum {
    SPARE_SLOT = NVTX_SLOT_COUNT - 1,
};

typedef struct {
    NvtxEvent event;
    gint64 thread;
    GBytes *name, *payload; /* either may be NULL */
} Event;

typedef struct {
    gint64 id; /* first, as the key */
    gint64 thread;
    gboolean has_arrived; /* at the window; from then on its records are copied as they are */
    GBytes *names[NVTX_SLOT_COUNT];
    Event payload; /* the last NVTX_PAYLOAD, if nothing has followed it */
    Array *pushes; /* Event: those that are open, of all domains */
} Stream;

struct CutNvtx {
    GHashTable *streams;
    GHashTable *halves; /* a start or an end that has not met the other, by process and id */
    Groups namings;     /* the last Event that named each thread, domain and category */
    GByteArray *coded;
    gint64 coded_time;
};

static void clear_event(void *event)
{
    g_clear_pointer(&((Event *)event)->name, g_bytes_unref);
    g_clear_pointer(&((Event *)event)->payload, g_bytes_unref);
}

static void free_event(void *event)
{
    clear_event(event);
    g_free(event);
}

static void forget_state(Stream *stream)
{
    for (size_t i = 0; i < NVTX_SLOT_COUNT; i++)
        g_clear_pointer(&stream->names[i], g_bytes_unref);
    array_set_size(stream->pushes, 0);
    clear_event(&stream->payload);
}

static void free_stream(void *stream)
{
    forget_state(stream);
    array_unref(((Stream *)stream)->pushes);
    g_free(stream);
}

CutNvtx *cut_nvtx_new(void)
{
    CutNvtx nvtx = {g_hash_table_new_full(g_int64_hash, g_int64_equal, free_stream, NULL),
                    g_hash_table_new_full(NULL, NULL, NULL, free_event),
                    groups_init(sizeof(Event), clear_event), g_byte_array_new()};
    return g_memdup2(&nvtx, sizeof nvtx);
}

static void code_name(CutNvtx *nvtx, guint8 slot, GBytes *name)
{
    gsize length;
    const guint8 *text = g_bytes_get_data(name, &length);
    guint8 head[2 + MAX_VARINT_BYTES] = {NVTX_TAG_DEFINE_NAME, slot};
    g_byte_array_append(nvtx->coded, head, put_varint(head + 2, length) - head);
    if (length)
        g_byte_array_append(nvtx->coded, text, length);
}

static void code_event(CutNvtx *nvtx, const NvtxEvent *event)
{
    guint8 bytes[NVTX_MAX_EVENT_BYTES];
    g_byte_array_append(nvtx->coded, bytes, put_nvtx_event(bytes, event, nvtx->coded_time) - bytes);
    nvtx->coded_time = event->time;
}

static void write_coded(CutNvtx *nvtx, Cut *cut, gint64 stream, gint64 thread)
{
    if (nvtx->coded->len)
        JOURNAL_ADD_BYTES(cut->out, Nvtx, nvtx->coded->data, nvtx->coded->len, stream, thread);
    g_byte_array_set_size(nvtx->coded, 0);
    nvtx->coded_time = 0;
    journal_flush_if_large(cut->out);
}

static void write_event(CutNvtx *nvtx, Cut *cut, gint64 stream, Event event)
{
    if (event.payload) {
        code_name(nvtx, SPARE_SLOT, event.payload);
        code_event(nvtx, &(NvtxEvent){event.event.time, .slot = SPARE_SLOT,
                                      .details.operation = NVTX_PAYLOAD});
    }
    event.event.slot = event.name ? SPARE_SLOT : NO_NAME_SLOT;
    if (event.name)
        code_name(nvtx, SPARE_SLOT, event.name);
    code_event(nvtx, &event.event);
    write_coded(nvtx, cut, stream, event.thread);
}

static void arrive(CutNvtx *nvtx, Cut *cut, Stream *stream)
{
    foreach(const Event, push, stream->pushes) write_event(nvtx, cut, stream->id, *push);
    for (size_t slot = 0; slot < SPARE_SLOT; slot++) {
        if (stream->names[slot])
            code_name(nvtx, slot, stream->names[slot]);
    }
    write_coded(nvtx, cut, stream->id, stream->thread);
    forget_state(stream);
    stream->has_arrived = TRUE;
}

static Event held(Event event)
{
    event.name = event.name ? g_bytes_ref(event.name) : NULL;
    event.payload = event.payload ? g_bytes_ref(event.payload) : NULL;
    return event;
}

/* As in the builder, an event ends the ranges of its domain from its level up. */
static void end_pushes(Stream *stream, const NvtxEvent *event)
{
    for (guint i = stream->pushes->len; i--;) {
        const NvtxEvent *push = &array_index(stream->pushes, Event, i).event;
        if (push->details.domain != event->details.domain)
            continue;
        if (push->level < event->level)
            return;
        array_remove(stream->pushes, i, 1);
    }
}

/* The two may come in either order, if they lie in different threads. */
static void add_half(CutNvtx *nvtx, Event half)
{
    gpointer key = GSIZE_TO_POINTER((guint64)half.thread >> 24 << 40 ^ half.event.details.id);
    const Event *other = g_hash_table_lookup(nvtx->halves, key);
    if (other && other->event.details.operation != half.event.details.operation &&
        (half.event.details.operation == NVTX_START ? half.event.time <= other->event.time
                                                    : other->event.time <= half.event.time)) {
        g_hash_table_remove(nvtx->halves, key);
    } else {
        half = held(half);
        g_hash_table_replace(nvtx->halves, key, g_memdup2(&half, sizeof half));
    }
}

static void add_naming(CutNvtx *nvtx, Cut *cut, Event event)
{
    const NvtxDetails *details = &event.event.details;
    gint64 pid = global_id_pid(event.thread);
    gboolean names_thread = details->operation == NVTX_NAME_THREAD;
    gint64 subject = !names_thread ? details->category
                     : details->id ? journal_thread(pid, details->id)
                                   : event.thread;
    if (names_thread ? !cut_keeps_thread(cut, subject) : !cut_keeps_process(cut, pid))
        return;
    if (!cut_is_early(cut)) {
        write_event(nvtx, cut, NVTX_SPARE_STREAM, event);
        return;
    }
    Event *last =
        groups_get(&nvtx->namings, KEY_OF(pid, details->operation, details->domain, subject));
    clear_event(last);
    *last = held(event);
}

static void add_early_event(CutNvtx *nvtx, Cut *cut, Stream *stream, Event event)
{
    g_autoptr(GBytes) payload = g_steal_pointer(&stream->payload.name);
    event.payload = stream->payload.event.time == event.event.time ? payload : NULL;
    switch (event.event.details.operation) {
    case NVTX_PAYLOAD:
        event.payload = NULL;
        stream->payload = held(event);
        break;
    case NVTX_PUSH:
        end_pushes(stream, &event.event);
        event = held(event);
        array_add(stream->pushes, event);
        break;
    case NVTX_POP:
        end_pushes(stream, &event.event);
        break;
    case NVTX_START:
    case NVTX_END:
        add_half(nvtx, event);
        break;
    case NVTX_MARK:
        break;
    default:
        add_naming(nvtx, cut, event);
    }
}

static void add_events(CutNvtx *nvtx, Cut *cut, Stream *stream, Cursor in)
{
    for (gint64 time = 0; cursor_left(&in);) {
        guint8 tag = cursor_u8(&in);
        if (tag == NVTX_TAG_DEFINE_NAME) {
            guint8 slot = cursor_u8(&in);
            Cursor text = cursor_split(&in, take_varint(&in));
            if (slot < NVTX_SLOT_COUNT) {
                g_bytes_unref(stream->names[slot]);
                stream->names[slot] = g_bytes_new(text.at, cursor_left(&text));
            }
            continue;
        }
        Event event = {take_nvtx_event(&in, tag, time), stream->thread};
        event.name = event.event.slot < NVTX_SLOT_COUNT ? stream->names[event.event.slot] : NULL;
        time = event.event.time;
        if (in.failed)
            return;
        if (time < cut->from) {
            add_early_event(nvtx, cut, stream, event);
        } else if (stream->id == NVTX_SPARE_STREAM) {
            write_event(nvtx, cut, NVTX_SPARE_STREAM, event);
        } else {
            /* What follows counts its time from this event, and so stays as it is. */
            g_autoptr(GBytes) name = held(event).name;
            arrive(nvtx, cut, stream);
            if (name)
                code_name(nvtx, event.event.slot, name);
            code_event(nvtx, &event.event);
            g_byte_array_append(nvtx->coded, in.at, cursor_left(&in));
            write_coded(nvtx, cut, stream->id, stream->thread);
            return;
        }
    }
}

static gboolean lives_in_window(const Cut *cut, gint64 journal_thread)
{
    const CutThread *thread = cut_thread(cut, journal_thread);
    return !thread || thread->end >= cut->from;
}

void cut_nvtx_add(CutNvtx *nvtx, Cut *cut, const JournalRecord *record)
{
    Stream *stream = g_hash_table_lookup(nvtx->streams, &record->Nvtx.stream);
    if (record->kind == JOURNAL_NvtxEnd) {
        if (stream && !stream->has_arrived && (record->NvtxEnd.until ?: G_MAXINT64) >= cut->from &&
            lives_in_window(cut, stream->thread))
            arrive(nvtx, cut, stream);
        if (stream && stream->has_arrived)
            cut_write(cut, record);
        g_hash_table_remove(nvtx->streams, &record->NvtxEnd.stream);
        return;
    }
    if (!stream) {
        stream = g_new0(Stream, 1);
        stream->id = record->Nvtx.stream;
        stream->pushes = array_new(sizeof(Event));
        array_set_clear_func(stream->pushes, clear_event);
        g_hash_table_add(nvtx->streams, stream);
    }
    stream->thread = record->Nvtx.thread;
    if (stream->has_arrived)
        cut_write(cut, record);
    else
        add_events(nvtx, cut, stream, record->tail);
}

void cut_nvtx_pass_border(CutNvtx *nvtx, Cut *cut)
{
    foreach(const Event, naming, nvtx->namings.records)
        write_event(nvtx, cut, NVTX_SPARE_STREAM, *naming);
}

void cut_nvtx_finish(CutNvtx *nvtx, Cut *cut)
{
    GHashTableIter entries;
    gpointer entry;
    for (g_hash_table_iter_init(&entries, nvtx->streams);
         g_hash_table_iter_next(&entries, &entry, NULL);) {
        Stream *stream = entry;
        if (stream->id != NVTX_SPARE_STREAM && lives_in_window(cut, stream->thread))
            arrive(nvtx, cut, stream);
    }
    for (g_hash_table_iter_init(&entries, nvtx->halves);
         g_hash_table_iter_next(&entries, NULL, &entry);) {
        const Event *half = entry;
        guint32 pid = global_id_pid(half->thread);
        if (half->event.details.operation == NVTX_START &&
            (lives_in_window(cut, journal_thread(pid, pid)) ||
             (cut_thread(cut, half->thread) && lives_in_window(cut, half->thread))) &&
            cut_keeps_process(cut, pid))
            write_event(nvtx, cut, NVTX_SPARE_STREAM, *half);
    }
    g_hash_table_unref(nvtx->streams);
    g_hash_table_unref(nvtx->halves);
    groups_clear(&nvtx->namings);
    g_byte_array_unref(nvtx->coded);
    g_free(nvtx);
}
