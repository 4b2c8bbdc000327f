#include "record/journal/rows.h"

RowCoder *row_coder_new(void)
{
    RowCoder *coder = g_new0(RowCoder, 1);
    coder->room = ROWS_RECORD_BYTES + ROW_MAX_NUMBERS_BYTES;
    coder->bytes = g_malloc(coder->room);
    return coder;
}

void row_coder_free(RowCoder *coder)
{
    if (coder)
        g_free(coder->bytes);
    g_free(coder);
}

guint8 *row_coder_put_text(RowCoder *coder, const guint8 *out, const char *text)
{
    size_t length = strnlen(text, ROW_MAX_TEXT_BYTES), used = out - coder->bytes;
    if (used + length + ROW_MAX_NUMBERS_BYTES > coder->room) {
        coder->room = used + length + ROW_MAX_NUMBERS_BYTES;
        coder->bytes = g_realloc(coder->bytes, coder->room);
    }
    return mempcpy(put_varint(coder->bytes + used, length), text, length);
}

void row_coder_restart(RowCoder *coder)
{
    coder->size = 0;
    memset(coder->last, 0, sizeof coder->last);
}

Rows *rows_new(Journal *journal)
{
    Rows *rows = g_new0(Rows, 1);
    rows->journal = journal;
    rows->strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    rows->single = row_coder_new();
    return rows;
}

void rows_free(Rows *rows)
{
    if (!rows)
        return;
    for (TableId id = 0; id < TABLE_COUNT; id++)
        row_coder_free(rows->tables[id]);
    row_coder_free(rows->single);
    g_hash_table_unref(rows->strings);
    g_free(rows);
}

RowValue rows_string(Rows *rows, const char *text)
{
    if (!text)
        return (RowValue){0};
    guint id = GPOINTER_TO_UINT(g_hash_table_lookup(rows->strings, text));
    if (!id) {
        id = g_hash_table_size(rows->strings) + 1;
        g_hash_table_insert(rows->strings, g_strdup(text), GUINT_TO_POINTER(id));
        JOURNAL_ADD_TEXT(rows->journal, String, text, id);
    }
    return (RowValue){ROW_STRING, {id}};
}

RowCoder *rows_introduce_table(Rows *rows, TableId id)
{
    const SchemaTable *table = &schema_tables[id];
    g_autoptr(GString) names = g_string_new(table->name);
    for (size_t i = 0; i < table->column_count; i++)
        g_string_append(g_string_append_c(names, '\0'), table->columns[i].name);
    JOURNAL_ADD_BYTES(rows->journal, RowLayout, names->str, names->len + 1, id);
    return rows->tables[id] = row_coder_new();
}

void rows_write_record(Rows *rows, TableId id)
{
    RowCoder *coder = rows->tables[id];
    JOURNAL_ADD_BYTES(rows->journal, Rows, coder->bytes, coder->size, id);
    row_coder_restart(coder);
}

void rows_add(Rows *rows, TableId table, const void *row)
{
    rows_add_inline(rows, table, row, schema_tables[table].column_count);
}

const void *rows_code_alone(Rows *rows, TableId table, const void *row, size_t *size)
{
    if (!rows->tables[table])
        rows_introduce_table(rows, table);
    row_coder_restart(rows->single);
    row_coder_add(rows->single, row, schema_tables[table].column_count);
    *size = rows->single->size;
    return rows->single->bytes;
}

void rows_add_with_stack(Rows *rows, TableId table, const void *row, guint32 stack)
{
    size_t size;
    const void *values = rows_code_alone(rows, table, row, &size);
    JOURNAL_ADD_BYTES(rows->journal, Rows, values, size, table, stack);
}

void rows_flush(Rows *rows)
{
    for (TableId id = 0; id < TABLE_COUNT; id++) {
        if (rows->tables[id] && rows->tables[id]->size)
            rows_write_record(rows, id);
    }
}
