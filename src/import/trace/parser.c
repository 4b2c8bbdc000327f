#include "import/trace/parser.h"

#include <math.h>
#include <yajl/yajl_parse.h>

#include "base/containers/array.h"
#include "base/json.h"
#include "base/progress.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define LARGEST_TIME ((gint64)1 << 61)

enum {
    CHUNK_BYTES = 1 << 18,
    MAX_FACT_BYTES = 1 << 24,
    KEY_SLOTS = 256,
    SHOWN_ID_BYTES = 40,
};

/* What a key means. Those below ARGUMENT_COUNT are Arguments. */
typedef enum {
    KEY_OTHER = ARGUMENT_COUNT,
    KEY_PHASE,
    KEY_NAME,
    KEY_CATEGORY,
    KEY_TIME,
    KEY_DURATION,
    KEY_PID,
    KEY_TID,
    KEY_ID,
    KEY_ID2,
    KEY_GLOBAL,
    KEY_BIND_ID,
    KEY_FLOW_IN,
    KEY_FLOW_OUT,
    KEY_ARGUMENTS,
    KEY_BOOKKEEPING, /* PyTorch numbers every event in several ways */
    KEY_EVENTS,
    KEY_FACT,
    KEY_OTHER_EVENTS,
} KeyMeaning;

typedef struct {
    const char *text;
    int meaning;
    size_t length;
} Key;

static const Key known_keys[] = {
    {"ph", KEY_PHASE},
    {"name", KEY_NAME},
    {"cat", KEY_CATEGORY},
    {"ts", KEY_TIME},
    {"dur", KEY_DURATION},
    {"pid", KEY_PID},
    {"tid", KEY_TID},
    {"id", KEY_ID},
    {"scope", KEY_ID},
    {"id2", KEY_ID2},
    {"global", KEY_GLOBAL},
    {"bind_id", KEY_BIND_ID},
    {"flow_in", KEY_FLOW_IN},
    {"flow_out", KEY_FLOW_OUT},
    {"args", KEY_ARGUMENTS},
    {"External id", KEY_BOOKKEEPING},
    {"Ev Idx", KEY_BOOKKEEPING},
    {"Record function id", KEY_BOOKKEEPING},
    {"Python id", KEY_BOOKKEEPING},
    {"Python parent id", KEY_BOOKKEEPING},
    {"Python module id", KEY_BOOKKEEPING},
    {"Python thread", KEY_BOOKKEEPING},
    {"Fwd thread id", KEY_BOOKKEEPING},
    {"correlation", ARGUMENT_CORRELATION},
    {"device", ARGUMENT_DEVICE},
    {"Device Id", ARGUMENT_DEVICE},
    {"context", ARGUMENT_CONTEXT},
    {"stream", ARGUMENT_STREAM},
    {"bytes", ARGUMENT_BYTES},
    {"Bytes", ARGUMENT_BYTES},
    {"size", ARGUMENT_BYTES},
    {"wait_on_cuda_event_id", ARGUMENT_CUDA_EVENT},
    {"registers per thread", ARGUMENT_REGISTERS},
    {"shared memory", ARGUMENT_SHARED_MEMORY},
    {"grid", ARGUMENT_GRID},
    {"block", ARGUMENT_BLOCK},
    {"Addr", ARGUMENT_ADDRESS},
    {"Device Type", ARGUMENT_DEVICE_TYPE},
    {"Total Allocated", ARGUMENT_ALLOCATED},
    {"Total Reserved", ARGUMENT_RESERVED},
    {"traceEvents", KEY_EVENTS},
    {"deviceProperties", KEY_FACT},
    {"distributedInfo", KEY_FACT},
    {"baseTimeNanoseconds", KEY_FACT},
    {"host_name", KEY_FACT},
    {"samples", KEY_OTHER_EVENTS},
    {"systemTraceEvents", KEY_OTHER_EVENTS},
};

typedef enum {
    SEEKING_NOTHING,
    SEEKING_CLOSE, /* after damage, "}", "," and "{" lead to the next event */
    SEEKING_COMMA,
    SEEKING_OPEN,
} Seeking;

/* What an event has that goes no further than the parser. */
typedef struct {
    guint64 first_token;
    gint64 bind_id;
    gboolean flows_in, flows_out;
    int id_length;
    char id[SHOWN_ID_BYTES];
} Extras;

typedef struct {
    ParsedTrace result;
    Names *names;
    EventTaker take;
    void *data;
    Key keys[KEY_SLOTS];
    yajl_handle yajl;
    Seeking seeking;
    guint64 tokens;

    int depth;
    int event_depth; /* inside an event; 0 outside the array of events */
    gboolean is_array_form, is_of_pytorch, has_seen_events, is_in_event;
    int top_key, event_key, argument_key;
    int element; /* how many values the argument has had */
    const char *fact;
    Name *no_name;
    Event event;
    Extras extras;

    GString *text; /* the JSON of an event's arguments, or of a fact */
    gboolean copies, skips_member;
} Parser;

static size_t key_slot(const unsigned char *text, size_t length)
{
    return length ? (length * 31 + text[0] * 7UL + text[length - 1] * 3UL) % KEY_SLOTS : 0;
}

static const Key *find_key(const Parser *parser, const unsigned char *text, size_t length)
{
    static const Key other = {"", KEY_OTHER};
    for (size_t i = key_slot(text, length); parser->keys[i].text; i = (i + 1) % KEY_SLOTS) {
        if (parser->keys[i].length == length && memcmp(parser->keys[i].text, text, length) == 0)
            return &parser->keys[i];
    }
    return &other;
}

/* Exact, as a double cannot hold the nanoseconds since 1970. FALSE if it is no such number. */
static gboolean read_scaled(const char *text, size_t length, int decimals, gint64 *number)
{
    const char *at = text + (length && *text == '-'), *end = text + length, *first = at;
    guint64 value = 0;
    for (; at < end && g_ascii_isdigit(*at) && value < LARGEST_TIME / 10; at++)
        value = value * 10 + (*at - '0');
    if (at == first)
        return FALSE;
    at += at < end && *at == '.';
    gboolean has_point = at[-1] == '.', fits = TRUE;
    for (int i = 0; i < decimals; i++) {
        fits &= value < LARGEST_TIME / 10;
        value = value * 10 + (has_point && at < end && g_ascii_isdigit(*at) ? *at++ - '0' : 0);
    }
    value += has_point && at < end && *at >= '5' && *at <= '9';
    while (has_point && at < end && g_ascii_isdigit(*at))
        at++;
    *number = (gint64)(*text == '-' ? -value : value);
    if (at == end)
        return fits;
    g_autofree char *copy = g_strndup(text, length);
    char *rest;
    double real = g_ascii_strtod(copy, &rest) * pow(10, decimals);
    fits = !*rest && fabs(real) < (double)LARGEST_TIME;
    *number = fits ? llround(real) : 0;
    return fits;
}

static gboolean is_copying(const Parser *parser)
{
    return parser->copies && !parser->skips_member &&
           parser->text->len <= (parser->is_in_event ? TRACE_MAX_ARGUMENTS_BYTES : MAX_FACT_BYTES);
}

static void copy_token(Parser *parser, const char *text, size_t length, gboolean is_string)
{
    GString *out = parser->text;
    gboolean closes = !is_string && (*text == '}' || *text == ']');
    if (out->len && !closes && !strchr("{[:", out->str[out->len - 1]))
        g_string_append_c(out, ',');
    if (is_string)
        append_json_string(out, text, (gssize)length);
    else
        g_string_append_len(out, text, (gssize)length);
}

static void end_fact(Parser *parser)
{
    json_t *value = json_loadb(parser->text->str, parser->text->len, JSON_DECODE_ANY, NULL);
    if (value)
        json_object_set_new(parser->result.facts, parser->fact, value);
    parser->copies = FALSE;
}

static EventId read_id(Parser *parser, const char *text, size_t length)
{
    EventId id = {0};
    if (!read_scaled(text, length, 0, &id.number))
        id = (EventId){.name = names_get(parser->names, text, length)};
    return id;
}

static void set_member(Parser *parser, const char *text, size_t length)
{
    Event *event = &parser->event;
    Extras *extras = &parser->extras;
    switch (parser->event_key) {
    case KEY_PHASE:
        event->phase = length == 1 ? *text : '\0';
        break;
    case KEY_NAME:
        event->name = names_get(parser->names, text, length);
        break;
    case KEY_CATEGORY:
        event->category = names_get(parser->names, text, length);
        break;
    case KEY_TIME:
        event->has_time = read_scaled(text, length, 3, &event->time);
        break;
    case KEY_DURATION:
        event->has_duration = read_scaled(text, length, 3, &event->duration);
        break;
    case KEY_PID:
        event->pid = read_id(parser, text, length);
        break;
    case KEY_TID:
        event->tid = read_id(parser, text, length);
        break;
    case KEY_ID:
    case KEY_ID2:
        event->id ^= (gint64)text_hash(text, length);
        extras->id_length = (int)MIN(length, sizeof extras->id);
        memcpy(extras->id, text, extras->id_length);
        break;
    case KEY_BIND_ID:
        extras->bind_id = (gint64)text_hash(text, length);
        break;
    case KEY_FLOW_IN:
        extras->flows_in = length && *text == 't';
        break;
    case KEY_FLOW_OUT:
        extras->flows_out = length && *text == 't';
        break;
    default:
        break;
    }
}

static int take_scalar(Parser *parser, const char *text, size_t length, gboolean is_string)
{
    parser->tokens++;
    if (is_copying(parser))
        copy_token(parser, text, length, is_string);
    if (!parser->is_in_event) {
        if (parser->depth == 1 && parser->copies)
            end_fact(parser);
    } else if (parser->depth == parser->event_depth || parser->event_key == KEY_ID2) {
        set_member(parser, text, length);
    } else if (parser->event_key == KEY_ARGUMENTS && parser->argument_key < ARGUMENT_COUNT) {
        int argument = parser->argument_key, element = parser->element++;
        if (element < (argument == ARGUMENT_GRID || argument == ARGUMENT_BLOCK ? 3 : 1) &&
            read_scaled(text, length, 0, &parser->event.arguments[argument + element]))
            parser->event.given |= 1U << (argument + element);
    }
    return TRUE;
}

static int on_number(void *parser, const char *text, size_t length)
{
    return take_scalar(parser, text, length, FALSE);
}

static int on_string(void *parser, const unsigned char *text, size_t length)
{
    return take_scalar(parser, (const char *)text, length, TRUE);
}

static int on_boolean(void *parser, int value)
{
    return on_number(parser, value ? "true" : "false", value ? 4 : 5);
}

static int on_null(void *data)
{
    Parser *parser = data;
    parser->tokens++;
    return (parser->is_in_event && parser->depth == parser->event_depth) ||
           on_number(parser, "null", 4);
}

static void take_top_key(Parser *parser, const Key *key)
{
    parser->top_key = key->meaning;
    parser->fact = key->text;
    parser->copies = key->meaning == KEY_FACT;
    parser->is_of_pytorch |= parser->copies;
    parser->skips_member = FALSE;
    g_string_truncate(parser->text, 0);
    Name *name = names_get(parser->names, key->text, key->length);
    if (key->meaning == KEY_OTHER_EVENTS && !g_ptr_array_find(parser->result.other, name, NULL))
        g_ptr_array_add(parser->result.other, name);
}

/* PyTorch's that are about a GPU go into columns. */
static gboolean shows_arguments(const Parser *parser)
{
    return parser->event.category->category == CATEGORY_OTHER || !parser->is_of_pytorch;
}

static int on_key(void *data, const unsigned char *text, size_t length)
{
    Parser *parser = data;
    parser->tokens++;
    if (!parser->is_in_event && parser->depth == 1) {
        take_top_key(parser, find_key(parser, text, length));
        return TRUE;
    }
    if (parser->is_in_event && parser->depth == parser->event_depth) {
        parser->event_key = find_key(parser, text, length)->meaning;
        parser->argument_key = KEY_OTHER;
        parser->copies = parser->event_key == KEY_ARGUMENTS && shows_arguments(parser);
        parser->skips_member = FALSE;
        if (parser->copies)
            g_string_truncate(parser->text, 0);
        return TRUE;
    }
    if (parser->is_in_event && parser->depth == parser->event_depth + 1) {
        parser->argument_key = find_key(parser, text, length)->meaning;
        parser->element = 0;
        parser->skips_member = parser->argument_key == KEY_BOOKKEEPING;
        parser->event.has_global_id |=
            parser->event_key == KEY_ID2 && parser->argument_key == KEY_GLOBAL;
    }
    if (is_copying(parser)) {
        copy_token(parser, (const char *)text, length, TRUE);
        g_string_append_c(parser->text, ':');
    }
    return TRUE;
}

static int open_container(Parser *parser, const char *bracket)
{
    parser->tokens++;
    parser->depth++;
    if (is_copying(parser))
        copy_token(parser, bracket, 1, FALSE);
    if (*bracket == '{' && parser->depth == parser->event_depth) {
        parser->is_in_event = TRUE;
        parser->event = (Event){.name = parser->no_name, .category = parser->no_name};
        parser->extras = (Extras){parser->tokens};
        g_string_truncate(parser->text, 0);
    } else if (*bracket == '[' && !parser->event_depth &&
               (parser->depth == 1 || (parser->depth == 2 && parser->top_key == KEY_EVENTS))) {
        parser->is_array_form = parser->depth == 1;
        parser->has_seen_events = TRUE;
        parser->event_depth = parser->depth + 1;
    }
    return parser->depth <= TRACE_MAX_DEPTH;
}

/* Chrome writes a flow as members of the spans that it joins, whose names differ. */
static void take_bound_flow(Parser *parser)
{
    const Extras *extras = &parser->extras;
    const Event *span = &parser->event;
    Event step = {extras->flows_out ? (extras->flows_in ? 't' : 's') : 'f',
                  span->has_time,
                  .time = span->time,
                  .name = names_get(parser->names, "flow", strlen("flow")),
                  .category = parser->no_name,
                  .pid = span->pid,
                  .tid = span->tid,
                  .id = extras->bind_id};
    parser->take(&step, parser->data);
}

static void end_event(Parser *parser)
{
    const GString *text = parser->text;
    gboolean is_long = text->len > TRACE_MAX_ARGUMENTS_BYTES;
    parser->event.arguments_text =
        text->len > 2 && *text->str == '{' && !is_long ? text->str : NULL;
    parser->result.long_arguments += is_long;
    parser->is_in_event = parser->copies = FALSE;
    const Extras *extras = &parser->extras;
    /* Counters of one name are told apart by their ids. */
    if (parser->event.phase == 'C' && extras->id_length) {
        g_autofree char *name =
            g_strdup_printf("%s[%.*s]", parser->event.name->text, extras->id_length, extras->id);
        parser->event.name = names_get(parser->names, name, strlen(name));
    }
    if (extras->bind_id && (extras->flows_in || extras->flows_out))
        take_bound_flow(parser);
    /* TensorFlow and JAX end the array with an empty object. */
    if (parser->tokens > extras->first_token + 1)
        parser->take(&parser->event, parser->data);
}

static int close_container(Parser *parser, const char *bracket)
{
    parser->tokens++;
    int depth = parser->depth--;
    if (parser->is_in_event && depth == parser->event_depth) {
        end_event(parser);
        return TRUE;
    }
    parser->skips_member &= depth > parser->event_depth + 1;
    if (is_copying(parser))
        copy_token(parser, bracket, 1, FALSE);
    if (depth == parser->event_depth - 1)
        parser->event_depth = 0;
    else if (!parser->is_in_event && depth == 2 && parser->copies)
        end_fact(parser);
    return TRUE;
}

static int on_object(void *parser)
{
    return open_container(parser, "{");
}

static int on_object_end(void *parser)
{
    return close_container(parser, "}");
}

static int on_array(void *parser)
{
    return open_container(parser, "[");
}

static int on_array_end(void *parser)
{
    return close_container(parser, "]");
}

/* Begins anew, as if the file had begun with `start`. */
static void restart(Parser *parser, const char *start)
{
    static const yajl_callbacks callbacks = {on_null,       on_boolean, NULL,        NULL,
                                             on_number,     on_string,  on_object,   on_key,
                                             on_object_end, on_array,   on_array_end};
    g_clear_pointer(&parser->yajl, yajl_free);
    parser->yajl = yajl_alloc(&callbacks, NULL, parser);
    yajl_config(parser->yajl, yajl_dont_validate_strings, 1);
    yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
    parser->depth = parser->event_depth = 0;
    parser->is_in_event = parser->copies = FALSE;
    parser->seeking = SEEKING_NOTHING;
    yajl_parse(parser->yajl, (const guchar *)start, strlen(start));
}

static const char *start_of_events(const Parser *parser)
{
    return parser->is_array_form ? "[" : "{\"traceEvents\":[";
}

/* Returns how many bytes come before the next event. */
static size_t seek_event(Parser *parser, const guchar *bytes, size_t size)
{
    for (size_t at = 0; at < size; at++) {
        if (parser->seeking == SEEKING_OPEN && bytes[at] == '{') {
            restart(parser, start_of_events(parser));
            return at;
        }
        if (!g_ascii_isspace(bytes[at]))
            parser->seeking = bytes[at] == '}' ? SEEKING_COMMA
                              : bytes[at] == ',' && parser->seeking == SEEKING_COMMA
                                  ? SEEKING_OPEN
                                  : SEEKING_CLOSE;
    }
    return size;
}

static char *describe_damage(Parser *parser, guint64 offset)
{
    if (parser->depth > TRACE_MAX_DEPTH)
        return g_strdup_printf("it nests deeper than the limit of %d at offset %ju",
                               TRACE_MAX_DEPTH, (uintmax_t)offset);
    guchar *cause = yajl_get_error(parser->yajl, FALSE, NULL, 0);
    char *text = g_strdup_printf("its JSON is wrong at offset %ju (%s)", (uintmax_t)offset,
                                 g_strchomp((char *)cause));
    yajl_free_error(parser->yajl, cause);
    return text;
}

/* Profilers write "inf", and names with bare quotes. One such event must not lose the rest. */
static void feed(Parser *parser, const guchar *bytes, size_t size, guint64 offset)
{
    ParsedTrace *result = &parser->result;
    for (size_t at = 0; at < size && !result->early_end;) {
        if (parser->seeking) {
            at += seek_event(parser, bytes + at, size - at);
            continue;
        }
        if (yajl_parse(parser->yajl, bytes + at, size - at) == yajl_status_ok)
            return;
        size_t used = CLAMP(yajl_get_bytes_consumed(parser->yajl), 1, size - at);
        at += used;
        /* Many writers end each event with a comma, the last one too. */
        if (parser->depth == parser->event_depth - 1 && bytes[at - 1] == ']') {
            restart(parser, start_of_events(parser));
            yajl_parse(parser->yajl, (const guchar *)"]", 1);
        } else if (!parser->event_depth) {
            result->early_end = describe_damage(parser, offset + at - 1);
        } else {
            if (!result->damaged_count++)
                result->first_damage = describe_damage(parser, offset + at - 1);
            parser->seeking = bytes[at - 1] == '}' ? SEEKING_COMMA : SEEKING_CLOSE;
        }
    }
}

static void check_end(Parser *parser, const Source *source)
{
    /* The array form needs no closing bracket. */
    gboolean is_whole =
        !source->is_cut && !parser->seeking && parser->depth <= parser->is_array_form;
    if (parser->result.early_end)
        return;
    if (!is_whole)
        parser->result.early_end =
            g_strdup_printf("it is cut short at offset %ju", (uintmax_t)source->offset);
    else if (!parser->has_seen_events)
        parser->result.early_end = g_strdup("it is JSON, but has no array called traceEvents");
}

ParsedTrace trace_parse(Source *source, Names *names, EventTaker take, void *data)
{
    Parser parser = {{json_object(), g_ptr_array_new()}, names, take, data};
    parser.no_name = names_get(names, "", 0);
    parser.text = g_string_new(NULL);
    for (const Key *key = known_keys; key < known_keys + G_N_ELEMENTS(known_keys); key++) {
        size_t length = strlen(key->text), slot = key_slot((const guchar *)key->text, length);
        while (parser.keys[slot].text)
            slot = (slot + 1) % KEY_SLOTS;
        parser.keys[slot] = (Key){key->text, key->meaning, length};
    }
    restart(&parser, "");

    g_autoptr(Progress) progress = progress_new("Reading the trace");
    g_autoptr(GError) failure = NULL;
    g_autofree guchar *chunk = g_malloc(CHUNK_BYTES);
    if (source_starts_with(source, BYTE_ORDER_MARK))
        source_read(source, chunk, strlen(BYTE_ORDER_MARK), NULL);
    guint64 token_start = 0;
    for (gssize count; !parser.result.early_end &&
                       (count = source_read(source, chunk, CHUNK_BYTES, &failure)) > 0;) {
        guint64 tokens = parser.tokens;
        feed(&parser, chunk, count, source->offset - count);
        if (parser.tokens != tokens || parser.seeking)
            token_start = source->offset;
        else if (source->offset - token_start > TRACE_MAX_TOKEN_BYTES && !parser.result.early_end)
            parser.result.early_end =
                g_strdup_printf("the text near offset %ju is longer than the limit of %d MiB",
                                (uintmax_t)token_start, TRACE_MAX_TOKEN_BYTES >> 20);
        progress_update(progress, source_position(source), source->size);
    }
    if (failure)
        parser.result.early_end = g_strdup(failure->message);
    check_end(&parser, source);
    yajl_free(parser.yajl);
    g_string_free(parser.text, TRUE);
    return parser.result;
}

void parsed_trace_clear(ParsedTrace *trace)
{
    json_decref(trace->facts);
    g_ptr_array_unref(trace->other);
    g_free(trace->first_damage);
    g_free(trace->early_end);
}

gboolean trace_recognises(Cursor head)
{
    g_autofree char *text = g_strndup((const char *)head.at, cursor_left(&head));
    return text &&
           g_regex_match_simple("^(" BYTE_ORDER_MARK ")?\\s*(\\[\\s*\\{.*\"ph\"|\\{.*\""
                                "(traceEvents|deviceProperties|stackFrames|schemaVersion)\")",
                                text, G_REGEX_RAW | G_REGEX_DOTALL, 0);
}
