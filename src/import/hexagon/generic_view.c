#include "import/hexagon/generic_view.h"

#include <jansson.h>

#include "report/hexagon.h"

enum {
    SOURCE_ID = 1,
};

static gboolean has_value(const EventField *field)
{
    return field->name && field->kind != FIELD_TEXT;
}

static void write_type(ReportWriter *writer, guint tag, const char *name)
{
    json_t *fields = json_array();
    for (guint i = 0; tag < TAG_KNOWN_COUNT && has_value(&hexagon_event_types[tag].fields[i]);
         i++) {
        const EventField *field = &hexagon_event_types[tag].fields[i];
        json_t *choices = field->choices ? json_array() : NULL;
        for (const char *const *choice = field->choices; choice && *choice; choice++)
            json_array_append_new(choices, json_string(*choice));
        json_array_append_new(fields,
                              json_pack("{ss so*}", "Name", field->name, "Choices", choices));
    }
    json_auto_t *description = json_pack("{ss so}", "Name", name, "Fields", fields);
    g_autofree char *text = json_dumps(description, JSON_COMPACT);
    REPORT_ADD(writer, GENERIC_EVENT_TYPES, .typeId = value_int(tag + 1),
               .sourceId = value_int(SOURCE_ID),
               .nameId = value_int(report_writer_string(writer, name)), .data = value_text(text));
}

/* An expression for ,"NAME":"VALUE", or for nothing where the value is NULL. */
static void append_member(GString *sql, const EventField *field, const char *column)
{
    g_string_append_printf(sql, " || iif(%s ISNULL, '', ',\"%s\":\"' || ", column, field->name);
    if (field->kind == FIELD_CHOICE) {
        g_string_append_printf(sql, "CASE %s", column);
        for (guint i = 0; field->choices[i]; i++)
            g_string_append_printf(sql, " WHEN %u THEN '%s'", i, field->choices[i]);
        g_string_append(sql, " END");
    } else if (field->kind == FIELD_DECIMAL) {
        g_string_append(sql, column);
    } else {
        g_string_append_printf(sql, "printf('0x%%x', %s)", column);
    }
    g_string_append(sql, " || '\"')");
}

/* SQLite's JSON functions are not allowed in the views of a file that is not trusted. */
static void append_data(GString *sql, const guint64 *counts)
{
    g_string_append(sql, "'{\"CY\":\"' || cycle || '\"'");
    append_member(sql, &(EventField){"TH", FIELD_DECIMAL}, "hardwareThread");
    g_string_append(sql, " || CASE typeId WHEN 0 THEN ''");
    for (guint tag = 0; tag < TAG_KNOWN_COUNT; tag++) {
        if (!counts[tag])
            continue;
        g_string_append_printf(sql, "\n    WHEN %u THEN ''", tag + 1);
        for (guint i = 0; has_value(&hexagon_event_types[tag].fields[i]); i++) {
            g_autofree char *column = g_strdup_printf("value%u", i);
            append_member(sql, &hexagon_event_types[tag].fields[i], column);
        }
    }
    g_string_append(sql, "\n    ELSE '' END || coalesce(',' || otherFields, '') || '}'");
}

void write_generic_view(ReportWriter *writer, const Parser *parser, const guint64 *counts,
                        guint tag_count, gint64 khz)
{
    REPORT_ADD(writer, GENERIC_EVENT_SOURCES, .sourceId = value_int(SOURCE_ID),
               .nameId = value_int(report_writer_string(writer, "Hexagon")),
               .data = value_text("{\"Name\":\"Hexagon\"}"));
    for (guint tag = 0; tag < tag_count; tag++) {
        if (counts[tag])
            write_type(writer, tag, parser_tag_name(parser, tag));
    }

    g_autoptr(GString) sql = g_string_new("CREATE VIEW GENERIC_EVENTS AS SELECT ");
    g_string_append(sql, "cycle AS rawTimestamp, ");
    if (khz == HEXAGON_DEFAULT_KHZ)
        g_string_append(sql, "cycle");
    else
        g_string_append_printf(sql, "cycle / %jd * 1000000 + cycle %% %jd * 1000000 / %jd",
                               (intmax_t)khz, (intmax_t)khz, (intmax_t)khz);
    g_string_append_printf(sql, " AS timestamp, typeId, %jd + hardwareThread AS globalTid,\n    ",
                           (intmax_t)hexagon_hardware_tid(0));
    append_data(sql, counts);
    g_string_append(sql, " AS data\nFROM WEFT_HEXAGON_EVENTS");
    report_writer_execute(writer, sql->str);
}
