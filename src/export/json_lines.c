/* Every row of every table as a JSON object on a line of its own. */
#include "base/error.h"
#include "base/json.h"
#include "export/export.h"
#include "report/read/secrets.h"

typedef struct {
    char *key;      /* with the comma before it and the colon after */
    char *text_key; /* the same for the string that the value names, or NULL */
    gboolean is_binary;
} Member;

static void member_clear(void *data)
{
    Member *member = data;
    g_free(member->key);
    g_free(member->text_key);
}

static char *key_of(const char *column, const char *suffix)
{
    g_autofree char *name = g_strconcat(column, suffix, NULL);
    g_autofree char *quoted = json_quote(name);
    return g_strconcat(",", quoted, ":", NULL);
}

static gboolean holds_string_ids(Report *report, const char *table, const char *column)
{
    for (const SchemaTable *known = schema_tables; known < schema_tables + TABLE_COUNT; known++) {
        for (size_t i = 0; i < known->column_count; i++) {
            if (strcmp(known->columns[i].name, column) == 0 &&
                report_table_name(report, known->name) == table)
                return known->columns[i].role.kind == ROLE_STRING;
        }
    }
    return strcmp(column, "nameId") == 0 || strcmp(column, "textId") == 0;
}

static void write_value(Sink *sink, const ScanValue *value, gboolean is_binary)
{
    if (value->type == VALUE_INT) {
        sink_integer(sink, value->integer);
    } else if (value->type == VALUE_REAL) {
        sink_json_real(sink, value->real);
    } else if (!is_binary && strlen(value->text) == value->length) {
        sink_json_text(sink, value->text, value->length);
    } else {
        g_autofree char *encoded = g_base64_encode((const guchar *)value->text, value->length);
        sink_printf(sink, "{\"base64\":\"%s\"}", encoded);
    }
}

static void write_member(Sink *sink, Report *report, const Member *member, const ScanValue *value)
{
    sink_text(sink, member->key);
    write_value(sink, value, member->is_binary);
    const char *text =
        member->text_key && value->type == VALUE_INT ? report_string(report, value->integer) : NULL;
    if (text) {
        sink_text(sink, member->text_key);
        sink_json_text(sink, text, strlen(text));
    }
}

static gboolean write_table(Report *report, const char *table, Sink *sink, GError **error)
{
    const char *const *columns = report_columns(report, table);
    g_autoptr(Array) members = array_new(sizeof(Member));
    array_set_clear_func(members, member_clear);
    gboolean holds_settings = table_holds_settings(report, table);
    int setting_name = -1;
    for (const char *const *column = columns; *column; column++) {
        if (!**column || strpbrk(*column, ",|"))
            return fail_with(error,
                             "cannot export the column '%s' of %s: rename it, or leave the "
                             "table out with --tables",
                             *column, table);
        if (holds_settings && g_ascii_strcasecmp(*column, "name") == 0)
            setting_name = (int)members->len;
        Member member = {key_of(*column, ""), .is_binary = strcmp(*column, "binaryData") == 0};
        if (holds_string_ids(report, table, *column))
            member.text_key = key_of(*column, "_text");
        array_add(members, member);
    }

    g_autofree char *quoted = json_quote(table);
    g_autofree char *opening = g_strconcat("{\"table\":", quoted, NULL);
    g_autofree char *column_list = g_strjoinv(",", (char **)columns);
    g_autoptr(Scan) scan = scan_new_raw(report, table, column_list);
    for (const ScanValue *row; !sink->failure && (row = scan_next(scan));) {
        if (setting_name >= 0 && setting_is_environment(row[setting_name].text))
            continue;
        sink_text(sink, opening);
        for (guint i = 0; i < members->len; i++) {
            if (!scan_is_null(&row[i]))
                write_member(sink, report, &array_index(members, Member, i), &row[i]);
        }
        sink_text(sink, "}\n");
    }
    return TRUE;
}

static gboolean write_json_lines(const ExportRequest *request, Sink *sink, GError **error)
{
    Report *report = request->report;
    const char *const *tables = request->tables ?: report_tables(report);
    for (const char *const *table = tables; *table; table++) {
        if (!report_table_name(report, *table))
            return fail_with(error, "%s has no table %s", report_path(report), *table);
    }
    for (const char *const *table = tables; *table; table++) {
        if (!write_table(report, report_table_name(report, *table), sink, error))
            return FALSE;
    }
    return TRUE;
}

const ExportFormat json_lines_format = {
    .name = "json", .suffix = ".jsonl", .takes = EXPORT_TAKES_TABLES, .write = write_json_lines};
