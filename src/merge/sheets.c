#include "merge/sheets.h"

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

static void add_declared_columns(Sheet *sheet)
{
    const SchemaTable *table = schema_find_table(sheet->name);
    for (size_t i = 0; table && i < table->column_count; i++) {
        const SchemaColumn *column = &table->columns[i];
        sheet_add_column(sheet, (SheetColumn){column->name, declared_type(column), column->meaning,
                                              column->role});
    }
    /* The writer adds its own values to these. */
    if (g_str_has_prefix(sheet->name, "ENUM_")) {
        sheet_add_column(sheet, (SheetColumn){"id", schema_type_sql(SCHEMA_KEY)});
        sheet_add_column(sheet, (SheetColumn){"name", "TEXT"});
        sheet_add_column(sheet, (SheetColumn){"label", "TEXT"});
    }
}

Sheet *sheet_new(ReportWriter *writer, const char *name)
{
    Sheet *sheet = g_new0(Sheet, 1);
    sheet->writer = writer;
    sheet->name = g_strdup(name);
    sheet->columns = g_array_new(FALSE, FALSE, sizeof(SheetColumn));
    sheet->id_of_content = g_array_new(FALSE, FALSE, sizeof(gint64));
    sheet->content = g_array_new(FALSE, TRUE, sizeof(gint64));
    add_declared_columns(sheet);
    return sheet;
}

void sheet_free(Sheet *sheet)
{
    batch_deinit(&sheet->batch);
    key_set_clear(&sheet->contents);
    g_array_unref(sheet->id_of_content);
    g_array_unref(sheet->content);
    g_array_unref(sheet->columns);
    g_free(sheet->name);
    g_free(sheet);
}

static const SheetColumn *column_at(const Sheet *sheet, guint position)
{
    return &g_array_index(sheet->columns, SheetColumn, position);
}

/* As in the writer, a column costs nothing in the rows from before it was added. */
static void widen(Sheet *sheet, guint width)
{
    for (; sheet->width < width; sheet->width++) {
        const SheetColumn *column = column_at(sheet, sheet->width);
        g_autofree char *comment = column->meaning ? NULL : role_comment(column->role);
        char *sql =
            sqlite3_mprintf(sheet->width ? "ALTER TABLE \"%w\" ADD COLUMN \"%w\" /* %s */ %s"
                                         : "CREATE TABLE \"%w\" (\"%w\" /* %s */ %s)",
                            sheet->name, column->name, column->meaning ?: comment, column->type);
        report_writer_execute(sheet->writer, sql);
        sqlite3_free(sql);
    }
}

/* A scan gives a blob as text. */
static gboolean holds_blobs(const SheetColumn *column)
{
    return g_str_equal(column->type, "BLOB") || g_str_equal(column->name, "binaryData");
}

static void flush(Sheet *sheet)
{
    if (!sheet->batch.row_count)
        return;
    BatchPattern pattern = batch_pattern(&sheet->batch);
    widen(sheet, pattern.width);
    pattern.width = sheet->width;
    for (guint i = 0; i < sheet->width; i++) {
        if (pattern.columns[i] != COLUMN_IS_NULL && holds_blobs(column_at(sheet, i)))
            pattern.columns[i] = COLUMN_IS_BLOB;
    }
    report_writer_insert(sheet->writer, sheet->name, &sheet->batch, &pattern);
    batch_clear(&sheet->batch);
}

void sheet_finish(Sheet *sheet)
{
    flush(sheet);
    if (sheet->width)
        widen(sheet, sheet->columns->len);
}

int sheet_find_column(const Sheet *sheet, const char *name)
{
    for (guint i = 0; i < sheet->columns->len; i++) {
        if (g_ascii_strcasecmp(column_at(sheet, i)->name, name) == 0)
            return (int)i;
    }
    return -1;
}

int sheet_add_column(Sheet *sheet, SheetColumn column)
{
    if (sheet->columns->len == BATCH_MAX_COLUMNS)
        return -1;
    flush(sheet);
    batch_deinit(&sheet->batch);
    sheet->batch = (Batch){0};
    column.name = g_intern_string(column.name);
    g_array_append_val(sheet->columns, column);
    return (int)sheet->columns->len - 1;
}

void sheet_add(Sheet *sheet, const Value *row, guint count)
{
    Batch *batch = &sheet->batch;
    if (G_UNLIKELY(!batch->values))
        batch_init(batch, sheet->columns->len);
    batch_add(batch, row, count);
    if (batch_is_full(batch))
        flush(sheet);
}

gint64 *sheet_id_of_content(Sheet *sheet, const gint64 *words, size_t count)
{
    KeySet *known = &sheet->contents;
    if (known->count && known->bounds[known->count] > MAX_CONTENT_WORDS) {
        key_set_clear(known);
        g_array_set_size(sheet->id_of_content, 0);
    }
    return array_slot(sheet->id_of_content, key_set_add(known, words, count));
}

static void append_content(GArray *words, guint position, const Value *value)
{
    gboolean is_text = value->type == VALUE_TEXT;
    gint64 head[] = {position << 2 | value->type, is_text ? value->length : value->integer};
    g_array_append_vals(words, head, G_N_ELEMENTS(head));
    if (!is_text)
        return;
    g_autofree char *digest =
        value->length > LONGEST_KEPT_TEXT
            ? g_compute_checksum_for_data(G_CHECKSUM_SHA256, (const guchar *)value->text,
                                          value->length)
            : NULL;
    size_t start = words->len, length = digest ? strlen(digest) : value->length;
    g_array_set_size(words, start + length / sizeof(gint64) + 1);
    memcpy(&g_array_index(words, gint64, start), digest ?: value->text, length);
}

gint64 sheet_add_once(Sheet *sheet, Value *row, guint count, int key, int ignored)
{
    GArray *words = g_array_set_size(sheet->content, 0);
    for (int i = 0; i < (int)count; i++) {
        if (i != key && i != ignored && row[i].type != VALUE_NULL)
            append_content(words, i, &row[i]);
    }
    gint64 *id = sheet_id_of_content(sheet, (const gint64 *)words->data, words->len);
    if (*id)
        return *id;
    *id = ++sheet->last_id;
    if (key >= 0)
        row[key] = value_int(*id);
    sheet_add(sheet, row, count);
    return *id;
}
