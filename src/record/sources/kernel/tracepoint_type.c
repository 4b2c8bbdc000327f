#include "record/sources/kernel/tracepoint_type.h"

#include <event-parse.h>
#include <jansson.h>

#include "base/containers/array.h"
#include "base/error.h"
#include "base/json.h"

#define PRINT_FORMAT "\nprint fmt: "

enum {
    IN_IRQ = 0x08,
    IN_SOFTIRQ = 0x10,
    IN_NMI = 0x40,
    IDLE_TASK = 0,
    NO_OWNER = -1,
};

typedef enum {
    FIELD_NUMBERS, /* one, or an array */
    FIELD_ADDRESS,
    FIELD_TEXT,
    FIELD_THREAD,
    FIELD_THREAD_NAME,
} FieldKind;

typedef struct {
    char *key; /* ,"name":" */
    FieldKind kind;
    guint offset, size, element_size;
    unsigned long flags; /* libtraceevent's */
    int owner_offset;    /* for a thread's name, where its id is */
} Field;

struct TracepointType {
    guint16 id;
    Array *fields;
    char *description;
};

static gboolean is_thread_field(const struct tep_format_field *field)
{
    return field && field->size == sizeof(gint32) && !(field->flags & TEP_FIELD_IS_ARRAY) &&
           (g_str_equal(field->name, "pid") || g_str_has_suffix(field->name, "_pid"));
}

/* libtraceevent also takes arrays of bytes, such as network addresses, for strings. */
static FieldKind kind_of(const struct tep_format_field *field)
{
    if (field->flags & TEP_FIELD_IS_STRING && strstr(field->type, "char") &&
        (!strstr(field->type, "unsigned") || strstr(field->name, "name")) &&
        !(field->flags & TEP_FIELD_IS_POINTER))
        return g_str_has_suffix(field->name, "comm") ? FIELD_THREAD_NAME : FIELD_TEXT;
    if (field->flags & TEP_FIELD_IS_POINTER && !(field->flags & TEP_FIELD_IS_ARRAY))
        return FIELD_ADDRESS;
    return is_thread_field(field) ? FIELD_THREAD : FIELD_NUMBERS;
}

/* next_comm goes with next_pid, and comm or newcomm with pid, or else with the running thread. */
static int owner_of_name(struct tep_event *event, const char *name)
{
    gboolean has_prefix = g_str_has_suffix(name, "_comm");
    g_autofree char *id_name =
        g_strdup_printf("%.*spid", has_prefix ? (int)(strlen(name) - strlen("comm")) : 0, name);
    const struct tep_format_field *id = tep_find_field(event, id_name);
    return is_thread_field(id) ? id->offset
           : has_prefix        ? NO_OWNER
                               : (int)offsetof(TracepointHeader, pid);
}

static void add_field(TracepointType *type, struct tep_event *event,
                      const struct tep_format_field *source)
{
    GString *key = g_string_new(",\"");
    append_json_escaped(key, source->name, -1);
    guint width = source->flags & TEP_FIELD_IS_ARRAY ? source->elementsize : (guint)source->size;
    Field field = {g_string_free(g_string_append(key, "\":\""), FALSE),
                   kind_of(source),
                   source->offset,
                   source->size,
                   width == 2 || width == 4 || width == 8 ? width : 1,
                   source->flags};
    if (field.kind == FIELD_THREAD_NAME)
        field.owner_offset = owner_of_name(event, source->name);
    array_add(type->fields, field);
}

static void clear_field(gpointer field)
{
    g_free(((Field *)field)->key);
}

static char *describe(const char *name, const struct tep_event *event, const char *print_format)
{
    json_t *fields = json_array();
    for (const struct tep_format_field *field = event->format.fields; field; field = field->next)
        json_array_append_new(fields, json_pack("{ss ss si}", "Name", field->name, "Type",
                                                field->type, "Size", field->size));
    g_autofree char *format = g_strchomp(g_utf8_make_valid(print_format, -1));
    json_auto_t *description =
        json_pack("{ss ss so}", "Name", name, "Format", format, "Fields", fields);
    return json_dumps(description, JSON_COMPACT);
}

TracepointType *tracepoint_type_new(const char *name, const char *format, GError **error)
{
    /* The print format is kept as text. It is most of the parsing, and newer kernels' may fail. */
    const char *cut = strstr(format, PRINT_FORMAT);
    g_autofree char *layout = g_strdup_printf(
        "%.*s" PRINT_FORMAT "\"\"\n", (int)(cut ? (size_t)(cut - format) : strlen(format)), format);
    struct tep_handle *parser = tep_alloc();
    tep_set_long_size(parser, sizeof(long));
    struct tep_event *event = NULL;
    tep_parse_format(parser, &event, layout, strlen(layout), "weft");
    TracepointType *type = NULL;
    if (event && event->format.common_fields && !(event->flags & TEP_EVENT_FL_FAILED)) {
        type = g_new(TracepointType, 1);
        *type = (TracepointType){event->id, array_new(sizeof(Field)),
                                 describe(name, event, cut ? cut + strlen(PRINT_FORMAT) : "")};
        array_set_clear_func(type->fields, clear_field);
        for (struct tep_format_field *field = event->format.fields; field; field = field->next)
            add_field(type, event, field);
    } else {
        (void)fail_with(error, "libtraceevent cannot read its format");
    }
    tep_free(parser);
    return type;
}

void tracepoint_type_free(TracepointType *type)
{
    if (!type)
        return;
    array_unref(type->fields);
    free(type->description);
    g_free(type);
}

guint16 tracepoint_type_id(const TracepointType *type)
{
    return type->id;
}

const char *tracepoint_type_description(const TracepointType *type)
{
    return type->description;
}

const char *tracepoint_context(const TracepointHeader *header)
{
    return header->flags & IN_NMI       ? "nmi"
           : header->flags & IN_IRQ     ? "irq"
           : header->flags & IN_SOFTIRQ ? "softirq"
                                        : "task";
}

static Cursor bytes_at(Cursor record, guint64 offset, guint64 size)
{
    cursor_take(&record, offset);
    return cursor_split(&record, size);
}

static gint32 thread_at(Cursor record, guint offset)
{
    Cursor bytes = bytes_at(record, offset, sizeof(gint32));
    return bytes.failed ? -1 : (gint32)cursor_u32(&bytes);
}

/* A dynamic field holds the length and the place of its bytes; one of no size takes the rest. */
static Cursor bytes_of(const Field *field, Cursor record)
{
    if (!field->size) {
        cursor_take(&record, field->offset);
        return record;
    }
    Cursor bytes = bytes_at(record, field->offset, field->size);
    if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
        return bytes;
    guint32 place = cursor_u32(&bytes);
    guint64 base = field->flags & TEP_FIELD_IS_RELATIVE ? (guint64)field->offset + field->size : 0;
    return bytes_at(record, base + (place & 0xffff), place >> 16);
}

gboolean tracepoint_names_ours(const TracepointType *type, Cursor record, ThreadJudge judge)
{
    for (guint i = 0; i < type->fields->len; i++) {
        const Field *field = &array_index(type->fields, Field, i);
        if (field->kind == FIELD_THREAD &&
            judge.is_ours(judge.data, &(gint32){thread_at(record, field->offset)}))
            return TRUE;
    }
    return FALSE;
}

static void append_number(GString *out, guint64 value, gboolean is_signed)
{
    gboolean is_negative = is_signed && (gint64)value < 0;
    char digits[24], *start = digits + sizeof digits;
    value = is_negative ? -value : value;
    do
        *--start = (char)('0' + value % 10);
    while (value /= 10);
    if (is_negative)
        *--start = '-';
    g_string_append_len(out, start, digits + sizeof digits - start);
}

static void append_numbers(GString *out, const Field *field, Cursor bytes)
{
    gboolean is_signed = (field->flags & TEP_FIELD_IS_SIGNED) != 0;
    guint spare_bits = 64 - 8 * field->element_size;
    for (gboolean is_first = TRUE; cursor_left(&bytes) >= field->element_size; is_first = FALSE) {
        guint64 value = 0;
        cursor_read(&bytes, &value, field->element_size);
        if (!is_first)
            g_string_append_c(out, ',');
        if (field->kind == FIELD_ADDRESS)
            g_string_append_printf(out, "0x%jx", (uintmax_t)value);
        else
            append_number(
                out, is_signed ? (guint64)((gint64)(value << spare_bits) >> spare_bits) : value,
                is_signed);
    }
}

static void append_thread(GString *out, gint32 tid, ThreadJudge judge)
{
    judge.is_ours(judge.data, &tid);
    append_number(out, tid, TRUE);
}

static gboolean may_be_named(const Field *field, Cursor record, ThreadJudge judge)
{
    if (field->owner_offset == NO_OWNER)
        return FALSE;
    gint32 tid = thread_at(record, field->owner_offset);
    /* Where the running thread only stands in for the owner, being idle proves nothing. */
    gboolean is_own_id = field->owner_offset != offsetof(TracepointHeader, pid);
    return (tid == IDLE_TASK && is_own_id) || judge.is_ours(judge.data, &tid);
}

static void append_value(GString *out, const Field *field, Cursor record, ThreadJudge judge)
{
    Cursor bytes = bytes_of(field, record);
    if (!cursor_left(&bytes))
        return;
    if (field->kind == FIELD_THREAD)
        append_thread(out, (gint32)cursor_u32(&bytes), judge);
    else if (field->kind == FIELD_THREAD_NAME && !may_be_named(field, record, judge))
        g_string_append(out, HIDDEN_NAME);
    else if (field->kind == FIELD_THREAD_NAME || field->kind == FIELD_TEXT)
        append_json_escaped(out, (const char *)bytes.at,
                            (gssize)strnlen((const char *)bytes.at, cursor_left(&bytes)));
    else
        append_numbers(out, field, bytes);
}

void tracepoint_append_json(GString *out, const TracepointType *type, Cursor record, guint32 cpu,
                            ThreadJudge judge)
{
    TracepointHeader header;
    cursor_read(&(Cursor){record.at, record.end}, &header, sizeof header);
    g_string_append(out, "{\"common_pid\":\"");
    append_thread(out, header.pid, judge);
    g_string_append(out, "\",\"common_cpu\":\"");
    append_number(out, cpu, FALSE);
    g_string_append(out, "\",\"common_context\":\"");
    g_string_append(out, tracepoint_context(&header));
    g_string_append_c(out, '"');
    for (guint i = 0; i < type->fields->len; i++) {
        const Field *field = &array_index(type->fields, Field, i);
        g_string_append(out, field->key);
        append_value(out, field, record, judge);
        g_string_append_c(out, '"');
    }
    g_string_append_c(out, '}');
}
