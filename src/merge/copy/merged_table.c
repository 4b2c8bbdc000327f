#include "merge/copy/merged_table.h"

enum {
    MAX_CONTENT_WORDS = 1 << 20,
    LONGEST_KEPT_TEXT = 256,
};

static const char *declared_type(const SchemaColumn *column)
{
    if (column->type == SCHEMA_INT || column->type == SCHEMA_TEXT)
        return schema_type_sql(column->type == SCHEMA_INT ? SCHEMA_INT_OR_NULL
                                                          : SCHEMA_TEXT_OR_NULL);
    return schema_type_sql(column->type);
}

static void add_declared_columns(MergedTable *merged)
{
    const SchemaTable *table = schema_find_table(merged->name);
    for (size_t i = 0; table && i < table->column_count; i++) {
        const SchemaColumn *column = &table->columns[i];
        merged_table_add_column(merged, (MergedColumn){column->name, declared_type(column),
                                                       column->meaning, column->role});
    }
    /* The writer adds its own values to these. */
    if (g_str_has_prefix(merged->name, "ENUM_")) {
        merged_table_add_column(merged, (MergedColumn){"id", schema_type_sql(SCHEMA_KEY)});
        merged_table_add_column(merged, (MergedColumn){"name", "TEXT"});
        merged_table_add_column(merged, (MergedColumn){"label", "TEXT"});
    }
}

MergedTable *merged_table_new(ReportWriter *writer, const char *name)
{
    MergedTable *merged = g_new0(MergedTable, 1);
    merged->writer = writer;
    merged->name = g_strdup(name);
    merged->columns = array_new(sizeof(MergedColumn));
    merged->id_of_content = array_new(sizeof(gint64));
    merged->content = array_new(sizeof(gint64));
    add_declared_columns(merged);
    return merged;
}

void merged_table_free(MergedTable *merged)
{
    key_set_clear(&merged->contents);
    array_unref(merged->id_of_content);
    array_unref(merged->content);
    array_unref(merged->columns);
    g_free(merged->name);
    g_free(merged);
}

static const MergedColumn *column_at(const MergedTable *merged, guint position)
{
    return &array_index(merged->columns, MergedColumn, position);
}

/* A scan gives a blob as text. */
static gboolean holds_blobs(const MergedColumn *column)
{
    return g_str_equal(column->type, "BLOB") || g_str_equal(column->name, "binaryData");
}

static void declare_column(MergedTable *merged, const MergedColumn *column)
{
    table_writer_add_column(merged->rows, column->type, holds_blobs(column));
}

void merged_table_finish(MergedTable *merged)
{
    if (!merged->rows)
        return;
    sqlite3_str *sql = sqlite3_str_new(NULL);
    sqlite3_str_appendf(sql, "CREATE TABLE \"%w\" (", merged->name);
    for (guint i = 0; i < merged->columns->len; i++) {
        const MergedColumn *column = column_at(merged, i);
        g_autofree char *comment = column->meaning ? NULL : role_comment(column->role);
        sqlite3_str_appendf(sql, "%s\"%w\" /* %s */ %s", i ? ", " : "", column->name,
                            column->meaning ?: comment, column->type);
    }
    sqlite3_str_appendall(sql, ")");
    char *text = sqlite3_str_finish(sql);
    table_writer_define(merged->rows, text);
    sqlite3_free(text);
}

int merged_table_find_column(const MergedTable *merged, const char *name)
{
    for (guint i = 0; i < merged->columns->len; i++) {
        if (g_ascii_strcasecmp(column_at(merged, i)->name, name) == 0)
            return (int)i;
    }
    return -1;
}

int merged_table_add_column(MergedTable *merged, MergedColumn column)
{
    if (merged->columns->len == TABLE_MAX_COLUMNS)
        return -1;
    if (merged->rows)
        declare_column(merged, &column);
    column.name = g_intern_string(column.name);
    array_add(merged->columns, column);
    return (int)merged->columns->len - 1;
}

void merged_table_add(MergedTable *merged, const Value *row, guint count)
{
    if (G_UNLIKELY(!merged->rows)) {
        merged->rows = report_writer_add_table(merged->writer, merged->name);
        for (guint i = 0; i < merged->columns->len; i++)
            declare_column(merged, column_at(merged, i));
    }
    table_writer_add(merged->rows, row, count);
}

gint64 *merged_table_id_of_content(MergedTable *merged, const gint64 *words, size_t count)
{
    KeySet *known = &merged->contents;
    if (known->count && known->bounds[known->count] > MAX_CONTENT_WORDS) {
        key_set_clear(known);
        array_set_size(merged->id_of_content, 0);
    }
    return array_slot(merged->id_of_content, key_set_add(known, words, count));
}

static void append_content(Array *words, guint position, const Value *value)
{
    gboolean is_text = value->type == VALUE_TEXT;
    gint64 head[] = {position << 2 | value->type, is_text ? value->length : value->integer};
    array_append(words, head, G_N_ELEMENTS(head));
    if (!is_text)
        return;
    g_autofree char *digest =
        value->length > LONGEST_KEPT_TEXT
            ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)value->text,
                                          value->length)
            : NULL;
    size_t start = words->len, length = digest ? strlen(digest) : value->length;
    array_set_size(words, start + length / sizeof(gint64) + 1);
    memcpy(&array_index(words, gint64, start), digest ?: value->text, length);
}

gint64 merged_table_add_once(MergedTable *merged, Value *row, guint count, int key, int ignored)
{
    Array *words = array_set_size(merged->content, 0);
    for (int i = 0; i < (int)count; i++) {
        if (i != key && i != ignored && row[i].type != VALUE_NULL)
            append_content(words, i, &row[i]);
    }
    gint64 *id = merged_table_id_of_content(merged, (const gint64 *)words->data, words->len);
    if (*id)
        return *id;
    *id = ++merged->last_id;
    if (key >= 0)
        row[key] = value_int(*id);
    merged_table_add(merged, row, count);
    return *id;
}
