#include "report/write/writer.h"

#include <stdint.h>

#include "base/containers/array.h"
#include "base/error.h"
#include "report/descriptor_vfs.h"
#include "report/enums.h"

struct ReportWriter {
    char *path;
    guint32 page_size;
    PageWriter *pages;
    GPtrArray *tables;
    TableWriter *declared[TABLE_COUNT]; /* NULL before the first row */
    GHashTable *string_ids;
    GString *last_sql;
    GError *failure;
};

void report_writer_fail(ReportWriter *writer, const char *cause)
{
    if (!writer->failure)
        (void)fail_with(&writer->failure, "cannot write the report: %s", cause);
}

gboolean report_writer_failed(const ReportWriter *writer)
{
    return writer->failure || page_writer_failure(writer->pages);
}

ReportWriter *report_writer_new_with_layout(const char *path, PageLayout layout, GError **error)
{
    PageWriter *pages = page_writer_new(path, layout);
    if (!pages) {
        set_errno_error(error, "cannot write the report");
        return NULL;
    }
    ReportWriter *writer = g_new(ReportWriter, 1);
    *writer = (ReportWriter){
        .path = g_strdup(path),
        .page_size = layout.page_size,
        .pages = pages,
        .tables = g_ptr_array_new_with_free_func((GDestroyNotify)table_writer_free),
        .string_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .last_sql = g_string_new(NULL),
    };
    return writer;
}

ReportWriter *report_writer_new(const char *path, GError **error)
{
    return report_writer_new_with_layout(path, REPORT_PAGE_LAYOUT, error);
}

void report_writer_free(ReportWriter *writer)
{
    if (!writer)
        return;
    g_free(writer->path);
    g_ptr_array_unref(writer->tables);
    page_writer_free(writer->pages);
    g_hash_table_unref(writer->string_ids);
    g_string_free(writer->last_sql, TRUE);
    g_clear_error(&writer->failure);
    g_free(writer);
}

void report_writer_write_behind(ReportWriter *writer)
{
    page_writer_write_behind(writer->pages);
}

void report_writer_execute(ReportWriter *writer, const char *sql)
{
    g_string_append_printf(writer->last_sql, "%s\n;", sql);
}

static TableWriter *add_table(ReportWriter *writer, const char *name, TakenKeyRule rule)
{
    TableWriter *table = table_writer_new(writer->pages, writer->page_size, name, rule);
    g_ptr_array_add(writer->tables, table);
    return table;
}

TableWriter *report_writer_add_table(ReportWriter *writer, const char *name)
{
    return add_table(writer, name, TAKEN_KEY_IS_LEFT_OUT);
}

G_NO_INLINE static TableWriter *add_declared_table(ReportWriter *writer, TableId id)
{
    const SchemaTable *schema = &schema_tables[id];
    TableWriter *table = add_table(writer, schema->name, TAKEN_KEY_FAILS);
    for (size_t i = 0; i < schema->column_count; i++)
        table_writer_add_column(table, schema_type_sql(schema->columns[i].type), FALSE);
    g_autofree char *sql = schema_create_table_sql(id);
    table_writer_define(table, sql);
    return writer->declared[id] = table;
}

TableWriter *report_writer_table(ReportWriter *writer, TableId id)
{
    return writer->declared[id] ?: add_declared_table(writer, id);
}

void report_writer_add(ReportWriter *writer, TableId id, const void *row)
{
    table_writer_add(report_writer_table(writer, id), row, schema_tables[id].column_count);
}

gint64 report_writer_string(ReportWriter *writer, const char *text)
{
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(writer->string_ids, text));
    if (!id) {
        id = g_hash_table_size(writer->string_ids) + 1;
        g_hash_table_insert(writer->string_ids, g_strdup(text), GUINT_TO_POINTER(id));
        REPORT_ADD(writer, StringIds, .id = value_int(id), .value = value_text(text));
    }
    return id;
}

static gboolean has_table(const ReportWriter *writer, const char *name)
{
    for (guint i = 0; i < writer->tables->len; i++) {
        if (g_ascii_strcasecmp(table_writer_name(writer->tables->pdata[i]), name) == 0)
            return TRUE;
    }
    return FALSE;
}

/* A merge may have brought the table from another tool. */
static void update_enum_table(ReportWriter *writer, const EnumTable *values)
{
    for (const EnumValue *value = values->values; value < values->values + values->value_count;
         value++)
        g_string_append_printf(writer->last_sql,
                               "REPLACE INTO %s (id, name, label) VALUES (%jd, '%s', '%s');\n",
                               values->name, (intmax_t)value->id, value->name, value->label);
}

static void write_enum_table(ReportWriter *writer, const EnumTable *values)
{
    TableWriter *table = add_table(writer, values->name, TAKEN_KEY_FAILS);
    const char *key = schema_type_sql(SCHEMA_KEY);
    g_autofree char *sql =
        g_strdup_printf("CREATE TABLE %s (id %s, name TEXT, label TEXT)", values->name, key);
    table_writer_define(table, sql);
    table_writer_add_column(table, key, FALSE);
    table_writer_add_column(table, "TEXT", FALSE);
    table_writer_add_column(table, "TEXT", FALSE);
    for (const EnumValue *value = values->values; value < values->values + values->value_count;
         value++) {
        Value row[] = {value_int(value->id), value_text(value->name), value_text(value->label)};
        table_writer_add(table, row, G_N_ELEMENTS(row));
    }
}

static void finish_pages(ReportWriter *writer)
{
    static const char *const types[] = {"TEXT", "TEXT", "TEXT", "INT", "TEXT"};
    TableWriter *schema =
        table_writer_new(writer->pages, writer->page_size, "sqlite_master", TAKEN_KEY_FAILS);
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++)
        table_writer_add_column(schema, types[i], FALSE);
    for (guint i = 0; i < writer->tables->len; i++)
        table_writer_finish(writer->tables->pdata[i], schema);
    int failure = page_writer_finish(writer->pages, table_writer_finish_schema(schema));
    if (failure)
        report_writer_fail(writer, g_strerror(failure));
    table_writer_free(schema);
}

/* This also has SQLite read the schema, so that no file passes that it would refuse. */
static void finish_in_sqlite(ReportWriter *writer)
{
    g_autoptr(sqlite3) db = connect_for_writing(writer->path, &writer->failure);
    if (!db)
        return;
    int status = sqlite3_exec(db, "BEGIN; SELECT 1 FROM StringIds LIMIT 1", NULL, NULL, NULL);
    for (guint i = 0; status == SQLITE_OK && i < writer->tables->len; i++)
        status = table_writer_insert_rest(writer->tables->pdata[i], db);
    report_writer_execute(writer, "COMMIT");
    if (status != SQLITE_OK || sqlite3_exec(db, writer->last_sql->str, NULL, NULL, NULL))
        report_writer_fail(writer, connection_failure(db));
}

gboolean report_writer_finish(ReportWriter *writer, GError **error)
{
    static const char *const about[][2] = {
        {"EXPORT_PRODUCT_NAME", "weft"},
        {"EXPORT_PRODUCT_VERSION", WEFT_VERSION},
        {"WEFT_FORMAT_VERSION", G_STRINGIFY(WEFT_FORMAT_VERSION)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(about); i++)
        REPORT_ADD(writer, META_DATA_EXPORT, value_text(about[i][0]), value_text(about[i][1]));
    /* Readers know a report by StringIds, so it is never left out. */
    report_writer_string(writer, "");
    for (const EnumTable *table = enum_tables; table->name; table++)
        (has_table(writer, table->name) ? update_enum_table : write_enum_table)(writer, table);
    /* Later versions of Nsight's schema have this name for it. */
    if (has_table(writer, "FECS_EVENTS"))
        report_writer_execute(writer,
                              "CREATE VIEW GPU_CONTEXT_SWITCH_EVENTS AS SELECT * FROM FECS_EVENTS");
    if (!writer->failure)
        finish_pages(writer);
    if (!writer->failure)
        finish_in_sqlite(writer);
    if (writer->failure)
        g_propagate_error(error, g_error_copy(writer->failure));
    return !writer->failure;
}
