#include "import/perf/tracepoints.h"

#include "record/sources/kernel/tracepoint_type.h"

/* libtraceevent trusts its input, so it gets only what looks as the kernel writes it. */
#define WORD "(?>[A-Za-z0-9_]{1,128})"
#define NAME "(?![0-9])" WORD
#define NUMBER "[0-9]{1,5}"
#define FIELD_LINE \
    "\tfield:(?:(?=__(?:data|rel)_loc )|(?![^;]*\\[\\] ))" NAME \
    "(?:(?: | ?\\*(?: ?\\*)? ?|\\[\\] )" NAME "){1,8}" \
    "(?:\\[(?:" WORD "|[ +*()<]){0,32}\\])?;\toffset:" NUMBER ";\tsize:" NUMBER \
    ";\tsigned:[01];\n"
#define WHOLE_FORMAT \
    "\\Aname: " WORD "\nID: " NUMBER "\nformat:\n(?:" FIELD_LINE ")++\n(?:" FIELD_LINE \
    ")*+\nprint fmt: "

struct TracepointWriter {
    ReportWriter *writer;
    const PerfHeader *header;
    GHashTable *types; /* by id; NULL for one that cannot be read */
    gboolean has_source;
    GString *json;
};

TracepointWriter *tracepoint_writer_new(ReportWriter *writer, const PerfHeader *header)
{
    TracepointWriter tracepoints = {
        writer, header,
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)tracepoint_type_free),
        .json = g_string_new(NULL)};
    return g_memdup2(&tracepoints, sizeof tracepoints);
}

void tracepoint_writer_free(TracepointWriter *tracepoints)
{
    g_hash_table_unref(tracepoints->types);
    g_string_free(tracepoints->json, TRUE);
    g_free(tracepoints);
}

static TracepointType *add_type(TracepointWriter *tracepoints, guint16 id,
                                const TracepointFormat *format)
{
    ReportWriter *writer = tracepoints->writer;
    TracepointType *type = g_regex_match_simple(WHOLE_FORMAT, format->text, G_REGEX_RAW, 0)
                               ? tracepoint_type_new(format->name, format->text, NULL)
                               : NULL;
    g_hash_table_insert(tracepoints->types, GUINT_TO_POINTER(id), type);
    if (!type)
        return NULL;
    if (!tracepoints->has_source)
        REPORT_ADD(writer, GENERIC_EVENT_SOURCES, .sourceId = value_int(TRACEPOINT_SOURCE_ID),
                   .nameId = value_int(report_writer_string(writer, TRACEPOINT_SOURCE_NAME)),
                   .data = value_text("{\"Name\":\"" TRACEPOINT_SOURCE_NAME "\"}"));
    tracepoints->has_source = TRUE;
    REPORT_ADD(writer, GENERIC_EVENT_TYPES, .typeId = value_int(tracepoint_row_id(id)),
               .sourceId = value_int(TRACEPOINT_SOURCE_ID),
               .nameId = value_int(report_writer_string(writer, format->name)),
               .data = value_text(tracepoint_type_description(type)));
    return type;
}

/* Whoever recorded the file chose whose threads are in it. */
static gboolean is_ours(void *data G_GNUC_UNUSED, gint32 *tid G_GNUC_UNUSED)
{
    return TRUE;
}

TracepointHit tracepoint_writer_add(TracepointWriter *tracepoints, const RecordOrigin *origin,
                                    Cursor raw, gint64 thread, gint64 time)
{
    guint16 id = origin->event->attributes.config;
    const TracepointFormat *format =
        g_hash_table_lookup(tracepoints->header->tracepoints, GUINT_TO_POINTER(id));
    gpointer type = NULL;
    if (format &&
        !g_hash_table_lookup_extended(tracepoints->types, GUINT_TO_POINTER(id), NULL, &type))
        type = add_type(tracepoints, id, format);
    if (!type)
        return (TracepointHit){0};
    tracepoint_append_json(g_string_truncate(tracepoints->json, 0), type, raw, origin->cpu,
                           (ThreadJudge){is_ours});
    REPORT_ADD(tracepoints->writer, GENERIC_EVENTS, .rawTimestamp = value_int((gint64)origin->time),
               .timestamp = value_int(time), .typeId = value_int(tracepoint_row_id(id)),
               .globalTid = value_int(thread), .data = value_text(tracepoints->json->str));
    return (TracepointHit){format->name, tracepoints->json->str};
}

/* A quote inside a value is escaped, so only a key can match. */
gint64 tracepoint_number(TracepointHit hit, const char *field)
{
    char key[64];
    int length = g_snprintf(key, sizeof key, ",\"%s\":\"", field);
    const char *found = strstr(hit.fields, key);
    return found ? g_ascii_strtoll(found + length, NULL, 10) : 0;
}
