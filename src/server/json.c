#include "server/json.h"

json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    return json_string(valid);
}

json_t *json_of_owned_text(char *text)
{
    g_autofree char *owned = text;
    return json_of_text(owned);
}

static int append_part(const char *part, size_t size, void *text)
{
    g_string_append_len(text, part, (gssize)size);
    return 0;
}

void json_write(GString *text, json_t *json)
{
    json_dump_callback(json, append_part, text, JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(json);
}

void json_write_item(GString *list, json_t *json)
{
    if (list->str[list->len - 1] != '[')
        g_string_append_c(list, ',');
    json_write(list, json);
}

static const char *column_kind(const TableColumn *column)
{
    switch (column->kind) {
    case COLUMN_COUNT:
        return "count";
    case COLUMN_ID:
        return "id";
    case COLUMN_TIME:
        /* A moment needs all its digits, and a length only the first few. */
        return column->role == HOLDS_TIMESTAMP ? "time" : "duration";
    case COLUMN_PERCENT:
        return "percent";
    case COLUMN_BYTES:
        return "bytes";
    case COLUMN_RATE:
        return "rate";
    default:
        return "text";
    }
}

static json_t *json_of_cell(Value cell, ColumnKind kind)
{
    switch (cell.type) {
    case VALUE_INT:
        return kind == COLUMN_ADDRESS ? json_sprintf("0x%jx", (uintmax_t)cell.integer)
                                      : json_integer(cell.integer);
    case VALUE_REAL:
        return json_real(cell.real) ?: json_null();
    case VALUE_TEXT:
        return json_of_text(cell.text);
    default:
        return json_null();
    }
}

void json_table_add_rows(const Table *table, void *json)
{
    json_t *rows = json_object_get(json, "rows"), *count = json_object_get(json, "rowCount");
    json_integer_set(count, json_integer_value(count) + (json_int_t)table->row_count);
    for (size_t row = 0; row < table->row_count && json_array_size(rows) < JSON_MAX_ROWS; row++) {
        json_t *cells = json_array();
        for (size_t i = 0; i < table->column_count; i++)
            json_array_append_new(cells,
                                  json_of_cell(table_row(table, row)[i], table->columns[i].kind));
        json_array_append_new(rows, cells);
    }
}

json_t *json_table_new(void)
{
    return json_pack("{s[] si}", "rows", "rowCount", 0);
}

json_t *json_table_finish(json_t *json, const Table *table)
{
    json_table_add_rows(table, json);
    json_t *columns = json_array();
    for (size_t i = 0; i < table->column_count; i++)
        json_array_append_new(columns,
                              json_pack("{so ss}", "title", json_of_text(table->columns[i].name),
                                        "kind", column_kind(&table->columns[i])));
    json_object_set_new(json, "columns", columns);
    json_object_set_new(json, "note", json_of_text(table->note));
    return json;
}

json_t *json_of_frame(const Frame *frame)
{
    return json_pack("{so so so* so* so*}", "name", json_of_text(frame->function), "module",
                     json_of_text(frame->module), "file",
                     frame->file ? json_of_text(frame->file) : NULL, "line",
                     frame->file ? json_integer(frame->line) : NULL, "inlined",
                     frame->is_inlined ? json_true() : NULL);
}
