/* NVTX_EVENTS: pairs each range's two events into a row. */
#include "base/containers/array.h"
#include "record/build/build.h"
#include "record/journal/nvtx_code.h"

enum {
    PAYLOAD_UINT64 = 1,
    PAYLOAD_INT64,
    PAYLOAD_DOUBLE,
    PAYLOAD_UINT32,
    PAYLOAD_INT32,
    PAYLOAD_FLOAT,
};

enum {
    SHOWN_NAME_LENGTH = 60,
};

/* The row of the last range with some name. The next mostly differs only in its times. */
typedef struct {
    gint64 thread;
    NvtxDetails details;
    SpanShape shape;
} LastRange;

/* Shared by a slot and the ranges that are open under it. */
typedef struct {
    guint references;
    guint32 length;
    gint64 string_id; /* 0 until it is used as a registered string */
    LastRange *last;  /* NULL until the name has been used twice */
    gboolean was_used;
    const char *json; /* if set, this is a copy for one event, and its payloads follow `text` */
    gboolean has_no_text;
    char text[];
} Name;

typedef struct {
    NvtxEvent event;
    gint64 thread;
    Name *name;
} Opening;

typedef struct {
    Opening *ranges;
    size_t depth, room;
} RangeStack;

typedef struct {
    gint64 id; /* first, as the key */
    Name *names[NVTX_SLOT_COUNT];
    GHashTable *stacks; /* by domain, each a RangeStack */
    guint32 last_domain;
    RangeStack *last_stack;
    Name *payload; /* for the next event, if that has this time */
    gint64 payload_time;
} Stream;

/* Whichever came first of a start and an end, which may lie in different threads' records. */
typedef struct {
    gint64 key; /* first, as the key */
    Opening half;
} HalfRange;

/* A range that was open when its ring was given up. */
typedef struct {
    Opening push;
    gint64 until; /* in the journal's time */
} OpenRange;

typedef struct {
    TableWriter *table;
    Row_NVTX_EVENTS row; /* kept, since clearing one would take longer than filling it */
    Array *open_ranges;
    guint64 unmatched_pops;
    GHashTable *streams;
    GHashTable *halves;
    GHashTable *domain_ids;
} Nvtx;

static Name *name_ref(Name *name)
{
    if (name)
        name->references++;
    return name;
}

static inline void name_unref(Name *name)
{
    if (name && --name->references == 0) {
        g_free(name->last);
        g_free(name);
    }
}

static void free_stack(gpointer data)
{
    RangeStack *stack = data;
    for (size_t i = 0; i < stack->depth; i++)
        name_unref(stack->ranges[i].name);
    g_free(stack->ranges);
    g_free(stack);
}

static void free_stream(gpointer data)
{
    Stream *stream = data;
    for (size_t i = 0; i < NVTX_SLOT_COUNT; i++)
        name_unref(stream->names[i]);
    name_unref(stream->payload);
    g_hash_table_unref(stream->stacks);
    g_free(stream);
}

static void free_half(gpointer data)
{
    name_unref(((HalfRange *)data)->half.name);
    g_free(data);
}

static void clear_open_range(gpointer range)
{
    name_unref(((OpenRange *)range)->push.name);
}

static void *create(Build *build)
{
    Nvtx *nvtx = g_new0(Nvtx, 1);
    nvtx->table = report_writer_table(build->writer, TABLE_NVTX_EVENTS);
    nvtx->open_ranges = array_new(sizeof(OpenRange));
    array_set_clear_func(nvtx->open_ranges, clear_open_range);
    nvtx->streams = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_stream, NULL);
    nvtx->halves = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_half, NULL);
    nvtx->domain_ids = g_hash_table_new(NULL, NULL);
    return nvtx;
}

static void destroy(void *state)
{
    Nvtx *nvtx = state;
    array_unref(nvtx->open_ranges);
    g_hash_table_unref(nvtx->streams);
    g_hash_table_unref(nvtx->halves);
    g_hash_table_unref(nvtx->domain_ids);
    g_free(nvtx);
}

static gint64 domain_id(Nvtx *nvtx, guint32 hash)
{
    guint id =
        hash ? GPOINTER_TO_UINT(g_hash_table_lookup(nvtx->domain_ids, GUINT_TO_POINTER(hash))) : 0;
    if (hash && !id) {
        id = g_hash_table_size(nvtx->domain_ids) + 1;
        g_hash_table_insert(nvtx->domain_ids, GUINT_TO_POINTER(hash), GUINT_TO_POINTER(id));
    }
    return id;
}

static void set_payload(Row_NVTX_EVENTS *row, const NvtxDetails *details)
{
    union {
        guint64 bits;
        double as_double;
        float as_float;
    } payload = {details->payload};
    row->uint64Value = row->int64Value = row->doubleValue = (Value){0};
    row->uint32Value = row->int32Value = row->floatValue = (Value){0};
    if (details->payload_type == PAYLOAD_UINT64)
        row->uint64Value = value_int((gint64)payload.bits);
    else if (details->payload_type == PAYLOAD_INT64)
        row->int64Value = value_int((gint64)payload.bits);
    else if (details->payload_type == PAYLOAD_DOUBLE)
        row->doubleValue = value_real(payload.as_double);
    else if (details->payload_type == PAYLOAD_UINT32)
        row->uint32Value = value_int((guint32)payload.bits);
    else if (details->payload_type == PAYLOAD_INT32)
        row->int32Value = value_int((gint32)payload.bits);
    else if (details->payload_type == PAYLOAD_FLOAT)
        row->floatValue = value_real(payload.as_float);
}

static const char *json_of(const Opening *event)
{
    return event && event->name ? event->name->json : NULL;
}

/* One object, with the members that either end of a range gave. */
static char *joined_json(const char *first, const char *second)
{
    if (!first || !second)
        return g_strdup(first ?: second);
    return g_strdup_printf("%.*s,%s", (int)strlen(first) - 1, first, second + 1);
}

/* Whether nothing in the row but its times is particular to this range. */
static inline gboolean is_repeatable(const Opening *opening, const Opening *closing)
{
    const NvtxDetails *details = &opening->event.details;
    return details->operation == NVTX_PUSH && !details->payload_type && opening->name &&
           !json_of(opening) && !json_of(closing) && closing->thread == opening->thread;
}

static void remember_range(Nvtx *nvtx, const Opening *opening)
{
    Name *name = opening->name;
    LastRange last = {opening->thread, opening->event.details};
    if (name->was_used && table_writer_shape_span(nvtx->table, (const Value *)&nvtx->row,
                                                  sizeof nvtx->row / sizeof(Value), &last.shape)) {
        name->last = name->last ?: g_new(LastRange, 1);
        *name->last = last;
    }
    name->was_used = TRUE;
}

/* FALSE unless the range is like the last of its name. */
G_ALWAYS_INLINE static inline gboolean repeat_row(Nvtx *nvtx, Build *build, const Opening *opening,
                                                  const Opening *closing)
{
    const LastRange *last = is_repeatable(opening, closing) ? opening->name->last : NULL;
    if (!last || last->thread != opening->thread ||
        memcmp(&last->details, &opening->event.details, sizeof last->details) != 0)
        return FALSE;
    gint64 start = build_time(build, opening->event.time);
    gint64 end = build_time(build, closing->event.time);
    table_writer_add_span(nvtx->table, &last->shape, start, MAX(start, end));
    return TRUE;
}

/* `closing` is NULL for an instant, and for a range that never ended. */
static void write_row(Nvtx *nvtx, Build *build, const Opening *opening, const Opening *closing)
{
    static const NvtxEventType types[NVTX_OPERATION_COUNT] = {
        [NVTX_PUSH] = NVTX_EVENT_PUSH_POP,
        [NVTX_MARK] = NVTX_EVENT_MARK,
        [NVTX_START] = NVTX_EVENT_START_END,
        [NVTX_NAME_CATEGORY] = NVTX_EVENT_CATEGORY,
        [NVTX_NAME_THREAD] = NVTX_EVENT_THREAD_NAME,
        [NVTX_CREATE_DOMAIN] = NVTX_EVENT_DOMAIN_CREATE,
        [NVTX_DESTROY_DOMAIN] = NVTX_EVENT_DOMAIN_DESTROY,
    };
    const NvtxDetails *details = &opening->event.details;
    Row_NVTX_EVENTS *row = &nvtx->row;
    gint64 start = build_time(build, opening->event.time);
    gint64 end = closing ? build_time(build, closing->event.time) : 0;
    gint64 ender = closing ? closing->thread : opening->thread;
    row->start = value_int(start);
    row->end = value_int_if(closing != NULL, MAX(start, end));
    row->eventType = value_int(types[details->operation]);
    row->rangeId = value_int_if(details->operation == NVTX_START, (gint64)details->id);
    row->category = value_int_if(details->category != 0, details->category);
    row->color = value_int_if(details->has_color, details->color);
    row->globalTid = value_int(build_global_tid(opening->thread));
    row->endGlobalTid = value_int_if(ender != opening->thread, build_global_tid(ender));
    row->domainId = value_int(domain_id(nvtx, details->domain));
    row->text = row->textId = row->jsonText = (Value){0};
    Name *name = opening->name;
    char *json = NULL;
    if (G_UNLIKELY(json_of(opening) || json_of(closing))) {
        row->jsonText = value_text(json = joined_json(json_of(opening), json_of(closing)));
        name = name && name->has_no_text ? NULL : name;
    }
    if (name && details->registered_name) {
        if (!name->string_id)
            name->string_id = report_writer_string(build->writer, name->text);
        row->textId = value_int(name->string_id);
    } else if (name) {
        row->text = (Value){VALUE_TEXT, name->length, .text = name->text};
    }
    set_payload(row, details);
    report_writer_add(build->writer, TABLE_NVTX_EVENTS, row);
    if (closing && is_repeatable(opening, closing))
        remember_range(nvtx, opening);
    if (json)
        g_free(json);
}

static RangeStack *find_stack(Stream *stream, guint32 domain)
{
    RangeStack *stack = g_hash_table_lookup(stream->stacks, GUINT_TO_POINTER(domain));
    if (!stack) {
        stack = g_new0(RangeStack, 1);
        g_hash_table_insert(stream->stacks, GUINT_TO_POINTER(domain), stack);
    }
    stream->last_domain = domain;
    return stream->last_stack = stack;
}

static inline RangeStack *stack_of(Stream *stream, guint32 domain)
{
    return stream->last_stack && stream->last_domain == domain ? stream->last_stack
                                                               : find_stack(stream, domain);
}

/* Ends the ranges from `level` up. Levels keep the pairs right where events were dropped. */
G_ALWAYS_INLINE static inline void unwind_stack(Nvtx *nvtx, Build *build, RangeStack *stack,
                                                guint32 level, const Opening *pop)
{
    for (; stack->depth; stack->depth--) {
        const Opening *top = &stack->ranges[stack->depth - 1];
        if (top->event.level < level)
            break;
        const Opening *closing = top->event.level == level ? pop : NULL;
        if (!closing || !repeat_row(nvtx, build, top, closing))
            write_row(nvtx, build, top, closing);
        name_unref(top->name);
    }
}

G_ALWAYS_INLINE static inline void push_range(Nvtx *nvtx, Build *build, Stream *stream,
                                              Opening push)
{
    RangeStack *stack = stack_of(stream, push.event.details.domain);
    unwind_stack(nvtx, build, stack, push.event.level, NULL);
    if (G_UNLIKELY(stack->depth == stack->room)) {
        stack->room = 2 * stack->room + 4;
        stack->ranges = g_renew(Opening, stack->ranges, stack->room);
    }
    name_ref(push.name);
    stack->ranges[stack->depth++] = push;
}

G_ALWAYS_INLINE static inline void pop_range(Nvtx *nvtx, Build *build, Stream *stream, Opening pop)
{
    nvtx->unmatched_pops += pop.event.level == NVTX_UNMATCHED_LEVEL;
    unwind_stack(nvtx, build, stack_of(stream, pop.event.details.domain), pop.event.level, &pop);
}

/* `end` is in the report's time. What lasts to the end of the recording has none. */
static void write_row_until(Nvtx *nvtx, Build *build, const Opening *opening, gint64 end)
{
    Opening closing = {.event.time = build->origin + end, .thread = opening->thread};
    write_row(nvtx, build, opening, end < build->latest ? &closing : NULL);
}

static void write_unpaired(Nvtx *nvtx, Build *build, const HalfRange *range)
{
    if (range->half.event.details.operation == NVTX_START)
        write_row(nvtx, build, &range->half, NULL);
}

static void add_half(Nvtx *nvtx, Build *build, const Opening *half)
{
    /* Ids count from 1 in each process. */
    gint64 key = (gint64)((guint64)half->thread >> 24 << 40 ^ half->event.details.id);
    gboolean starts = half->event.details.operation == NVTX_START;
    HalfRange *other = g_hash_table_lookup(nvtx->halves, &key);
    const Opening *start = starts ? half : other ? &other->half : NULL;
    const Opening *end = !starts ? half : other ? &other->half : NULL;
    if (other && other->half.event.details.operation != half->event.details.operation &&
        start->event.time <= end->event.time) {
        write_row(nvtx, build, start, end);
        g_hash_table_remove(nvtx->halves, &key);
        return;
    }
    if (other)
        write_unpaired(nvtx, build, other);
    HalfRange *range = g_new(HalfRange, 1);
    *range = (HalfRange){key, *half};
    name_ref(half->name);
    g_hash_table_add(nvtx->halves, range);
}

static void add_event(Nvtx *nvtx, Build *build, Stream *stream, Opening *event)
{
    const NvtxDetails *details = &event->event.details;
    if (details->operation == NVTX_PUSH) {
        push_range(nvtx, build, stream, *event);
    } else if (details->operation == NVTX_POP) {
        pop_range(nvtx, build, stream, *event);
    } else if (details->operation == NVTX_START || details->operation == NVTX_END) {
        add_half(nvtx, build, event);
    } else if (details->operation == NVTX_NAME_THREAD) {
        if (details->id)
            event->thread = journal_thread((guint64)event->thread >> 24, details->id);
        if (event->name)
            build_name_thread(build, event->thread, event->name->text);
        write_row(nvtx, build, event, NULL);
    } else if (details->operation < NVTX_OPERATION_COUNT) {
        write_row(nvtx, build, event, NULL);
    }
}

static void add_event_or_payload(Nvtx *nvtx, Build *build, Stream *stream, Opening *event)
{
    Name *payload = g_steal_pointer(&stream->payload), *copy = NULL;
    if (payload && payload->length && event->event.time == stream->payload_time) {
        const char *text = event->name ? event->name->text : "";
        size_t length = strlen(text);
        copy = g_malloc(sizeof *copy + length + payload->length + 2);
        *copy = (Name){1, length, .json = copy->text + length + 1, .has_no_text = !event->name};
        memcpy(mempcpy(copy->text, text, length + 1), payload->text, payload->length + 1);
    }
    if (event->event.details.operation == NVTX_PAYLOAD) {
        stream->payload = name_ref(event->name);
        stream->payload_time = event->event.time;
    } else {
        event->name = copy ?: event->name;
        add_event(nvtx, build, stream, event);
    }
    name_unref(copy);
    name_unref(payload);
}

/* And without a NUL. */
static gboolean is_ascii(Cursor bytes)
{
    guint all = 0;
    for (const guint8 *at = bytes.at; at < bytes.end; at++)
        all |= *at | (*at - 1U);
    return all < 0x80;
}

/* A name may be new for every range, as PyTorch's are. */
static void define_name(Stream *stream, guint8 slot, Cursor bytes)
{
    if (slot >= NVTX_SLOT_COUNT)
        return;
    g_autofree char *valid = NULL;
    if (!bytes.at || !is_ascii(bytes)) {
        valid = build_text(bytes);
        bytes = cursor_over(valid, strlen(valid));
    }
    size_t length = cursor_left(&bytes);
    Name *name = g_malloc(sizeof *name + length + 1);
    *name = (Name){.references = 1, .length = length};
    *(char *)mempcpy(name->text, bytes.at, length) = '\0';
    name_unref(stream->names[slot]);
    stream->names[slot] = name;
}

G_ALWAYS_INLINE static inline Opening take_event(const Stream *stream, gint64 thread, Cursor *in,
                                                 guint8 tag, gint64 *time)
{
    NvtxEvent event = take_nvtx_event(in, tag, *time);
    *time = event.time;
    return (Opening){event, thread,
                     event.slot < NVTX_SLOT_COUNT ? stream->names[event.slot] : NULL};
}

/* The two commonest tags are named as constants, so that each gets code of its own. */
static void add_events(Nvtx *nvtx, Build *build, Stream *stream, gint64 thread, Cursor in)
{
    for (gint64 time = 0; cursor_left(&in);) {
        guint8 tag = cursor_u8(&in);
        if (tag == (NVTX_PUSH | NVTX_TAG_NAMED) && !stream->payload) {
            Opening push = take_event(stream, thread, &in, NVTX_PUSH | NVTX_TAG_NAMED, &time);
            if (!in.failed)
                push_range(nvtx, build, stream, push);
        } else if (tag == NVTX_POP && !stream->payload) {
            Opening pop = take_event(stream, thread, &in, NVTX_POP, &time);
            if (!in.failed)
                pop_range(nvtx, build, stream, pop);
        } else if (tag == NVTX_TAG_DEFINE_NAME) {
            guint8 slot = cursor_u8(&in);
            define_name(stream, slot, cursor_split(&in, take_varint(&in)));
        } else {
            Opening event = take_event(stream, thread, &in, tag, &time);
            if (!in.failed)
                add_event_or_payload(nvtx, build, stream, &event);
        }
    }
}

/* How they end is known only when all threads' ends are. */
static void end_stream(Nvtx *nvtx, Stream *stream, gint64 until)
{
    GHashTableIter stacks;
    gpointer value;
    for (g_hash_table_iter_init(&stacks, stream->stacks);
         g_hash_table_iter_next(&stacks, NULL, &value);) {
        for (RangeStack *stack = value; stack->depth; stack->depth--) {
            OpenRange range = {stack->ranges[stack->depth - 1], until};
            array_add(nvtx->open_ranges, range);
        }
    }
}

static void add(void *state, Build *build, JournalRecord *record)
{
    Nvtx *nvtx = state;
    Stream *stream = g_hash_table_lookup(nvtx->streams, &record->Nvtx.stream);
    if (record->kind == JOURNAL_NvtxEnd) {
        if (stream)
            end_stream(nvtx, stream, record->NvtxEnd.until);
        g_hash_table_remove(nvtx->streams, &record->NvtxEnd.stream);
        return;
    }
    if (!stream) {
        stream = g_new0(Stream, 1);
        stream->id = record->Nvtx.stream;
        stream->stacks = g_hash_table_new_full(NULL, NULL, NULL, free_stack);
        g_hash_table_add(nvtx->streams, stream);
    }
    add_events(nvtx, build, stream, record->Nvtx.thread, record->tail);
}

/* A range ends with its thread. */
static void write_open_ranges(Nvtx *nvtx, Build *build)
{
    guint unmatched = 0;
    const Name *example = NULL;
    for (guint i = 0; i < nvtx->open_ranges->len; i++) {
        const OpenRange *range = &array_index(nvtx->open_ranges, OpenRange, i);
        gint64 thread = range->push.thread, thread_end = build_thread_end(build, thread);
        gint64 end =
            range->until ? MIN(build_time(build, range->until), thread_end) : build->latest;
        gboolean lasted = end == thread_end && build_thread_lasted(build, thread);
        write_row_until(nvtx, build, &range->push, lasted ? build->latest : end);
        if (end < build->latest) {
            unmatched++;
            example = example ?: range->push.name;
        }
    }
    if (!unmatched && !nvtx->unmatched_pops)
        return;
    g_autofree char *name =
        example ? g_utf8_substring(example->text, 0,
                                   MIN(g_utf8_strlen(example->text, -1), SHOWN_NAME_LENGTH))
                : NULL;
    g_autofree char *such_as = name ? g_strdup_printf(" (such as '%s')", name) : NULL;
    build_finding(
        build, SEVERITY_WARNING,
        "NVTX had %u unmatched push%s%s and %ju unmatched pop%s. A pushed range ends with its "
        "thread; nvtxRangeStart makes one that another thread can end",
        unmatched, unmatched == 1 ? "" : "es", such_as ?: "", (uintmax_t)nvtx->unmatched_pops,
        nvtx->unmatched_pops == 1 ? "" : "s");
}

static void finish(void *state, Build *build)
{
    Nvtx *nvtx = state;
    GHashTableIter entries;
    gpointer entry;
    for (g_hash_table_iter_init(&entries, nvtx->streams);
         g_hash_table_iter_next(&entries, &entry, NULL);)
        end_stream(nvtx, entry, G_MAXINT64);
    write_open_ranges(nvtx, build);
    for (g_hash_table_iter_init(&entries, nvtx->halves);
         g_hash_table_iter_next(&entries, &entry, NULL);) {
        const Opening *half = &((HalfRange *)entry)->half;
        if (half->event.details.operation == NVTX_START)
            write_row_until(nvtx, build, half, build_process_end(build, half->thread));
    }
}

const BuildPart nvtx_part = {KIND(Nvtx) | KIND(NvtxEnd), create, add, finish, destroy};
