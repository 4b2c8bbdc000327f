#include "analysis/stats/totals/packet.h"

void pack_text(GString *packet, const char *text)
{
    pack_cells(packet, (Value[]){value_text(text)}, 1);
}

const char *unpack_text(Cursor *cursor)
{
    Value cell;
    unpack_cells(cursor, &cell, 1);
    return cell.text;
}

void pack_texts(GString *packet, const char *const *texts, size_t count)
{
    pack_number(packet, count);
    for (size_t i = 0; i < count; i++)
        pack_text(packet, texts[i]);
}

void unpack_texts(Cursor *cursor, GPtrArray *texts)
{
    for (guint64 left = cursor_u64(cursor); left && !cursor->failed; left--)
        g_ptr_array_add(texts, g_strdup(unpack_text(cursor)));
}

void pack_cells(GString *packet, const Value *cells, size_t count)
{
    for (const Value *cell = cells; cell < cells + count; cell++) {
        g_string_append_c(packet, (char)cell->type);
        if (cell->type == VALUE_TEXT)
            g_string_append_len(packet, cell->text, (gssize)strlen(cell->text) + 1);
        else if (cell->type != VALUE_NULL)
            pack_number(packet, cell->integer);
    }
}

void unpack_cells(Cursor *cursor, Value *cells, size_t count)
{
    for (Value *cell = cells; cell < cells + count; cell++) {
        *cell = (Value){.type = cursor_u8(cursor)};
        if (cell->type == VALUE_TEXT)
            *cell = value_text(cursor_string(cursor));
        else if (cell->type != VALUE_NULL)
            cell->integer = (gint64)cursor_u64(cursor);
    }
}

void pack_table(GString *packet, const Table *table)
{
    pack_number(packet, table->column_count);
    for (size_t i = 0; i < table->column_count; i++) {
        pack_text(packet, table->columns[i].name);
        pack_number(packet, table->columns[i].kind);
        pack_number(packet, table->columns[i].role);
        pack_number(packet, table->columns[i].total);
        pack_number(packet, table->columns[i].detail);
    }
    pack_number(packet, table->row_count);
    for (size_t row = 0; row < table->row_count; row++)
        pack_cells(packet, table_row(table, row), table->column_count);
}

Table *unpack_table(Cursor *cursor)
{
    Table *table = table_new(NULL);
    for (guint64 left = cursor_u64(cursor); left && !cursor->failed; left--) {
        TableColumn column = {unpack_text(cursor)};
        column.kind = cursor_u64(cursor);
        column.role = cursor_u64(cursor);
        column.total = cursor_u64(cursor);
        column.detail = (int)cursor_u64(cursor);
        table_add_column(table, column);
    }
    g_autofree Value *cells = g_new(Value, table->column_count);
    for (guint64 left = cursor_u64(cursor); left && !cursor->failed; left--) {
        unpack_cells(cursor, cells, table->column_count);
        table_add_cells(table, cells, table->column_count);
    }
    return table;
}
