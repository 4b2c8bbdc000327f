#include "cli/print/table_text.h"

#include <string.h>

#include "base/json.h"
#include "base/string_append.h"

enum {
    FLUSH_SIZE = 1 << 16,
    MIN_NAME_WIDTH = 16,
    GOOD_NAME_WIDTH = 32,
    MAX_NAME_WIDTH = 100,
    /* Longer text that is shown whole sticks out, or its column would be all padding. */
    MAX_PADDED_WIDTH = 200,
};

/* In place of a column's width. */
#define HIDDEN G_MAXSIZE

struct TableText {
    FILE *out;
    TableStyle style;
    GString *pending;
    GString *field;
    size_t rows_written;
    gboolean has_header;
    gboolean has_room; /* for every row that is to come */

    /* Set by the first batch. */
    size_t column_count;
    GPtrArray *headers;
    size_t *widths;
    size_t hidden_count;
};

static gboolean is_aligned(const TableText *text)
{
    return format_is_aligned(text->style.format);
}

/* The result lasts until the next call. */
static GString *format_cell(const TableText *text, ColumnKind kind, Value cell)
{
    cell_format(g_string_truncate(text->field, 0), &text->style, kind, cell);
    return text->field;
}

static size_t width_at(const char *at)
{
    if ((guchar)*at < 0x80)
        return 1;
    gunichar code = g_utf8_get_char(at);
    return g_unichar_iszerowidth(code) ? 0 : 1 + g_unichar_iswide(code);
}

static size_t width_of(const char *text)
{
    size_t width = 0;
    for (; *text; text = g_utf8_next_char(text))
        width += width_at(text);
    return width;
}

/* A path keeps its end, and any other name its beginning. */
static void cut_to_width(GString *field, size_t width)
{
    gboolean is_path = field->str[0] == '/';
    size_t kept = width - MIN(width, strlen("..."));
    size_t front = is_path ? width_of(field->str) - kept : kept;
    const char *at = field->str;
    for (size_t used = 0; *at && used + (is_path ? 1 : width_at(at)) <= front;
         at = g_utf8_next_char(at))
        used += width_at(at);
    if (is_path)
        g_string_prepend(g_string_erase(field, 0, at - field->str), "...");
    else
        g_string_append(g_string_truncate(field, at - field->str), "...");
}

/* How wide a line is, with each name at most `name_width` wide. */
static size_t line_width(const TableText *text, const Table *table, size_t name_width)
{
    size_t line = 0, gap = text->style.format == FORMAT_TABLE ? 3 : 2;
    for (size_t i = 0; i < table->column_count; i++) {
        if (text->widths[i] != HIDDEN)
            line += gap + (table->columns[i].kind == COLUMN_TEXT ? MIN(text->widths[i], name_width)
                                                                 : text->widths[i]);
    }
    return line;
}

/* A column of times that are all 0 or unknown tells nothing. */
static void hide_blanks(TableText *text, const Table *table)
{
    for (size_t i = 0; i < table->column_count; i++) {
        gboolean is_blank = table->columns[i].kind == COLUMN_TIME;
        for (size_t row = 0; is_blank && row < table->row_count; row++)
            is_blank = value_number(table_row(table, row)[i]) == 0;
        if (is_blank)
            text->widths[i] = HIDDEN;
    }
}

static void hide_details(TableText *text, const Table *table)
{
    int detail = 0;
    for (size_t i = 0; i < table->column_count; i++)
        detail = MAX(detail, table->columns[i].detail);
    for (; detail > 0; detail--) {
        size_t name_width = detail > 1 ? GOOD_NAME_WIDTH : MIN_NAME_WIDTH;
        if (line_width(text, table, name_width) < text->style.line_width)
            return;
        for (size_t i = 0; i < table->column_count; i++) {
            if (table->columns[i].detail == detail && text->widths[i] != HIDDEN) {
                text->widths[i] = HIDDEN;
                text->hidden_count++;
            }
        }
    }
}

/* Cuts names until a line fits, unless it cannot fit and stay readable. */
static void cut_names(TableText *text, const Table *table)
{
    size_t name_width = MAX_NAME_WIDTH;
    if (line_width(text, table, MIN_NAME_WIDTH) < text->style.line_width) {
        while (line_width(text, table, name_width) >= text->style.line_width)
            name_width--;
    }
    for (size_t i = 0; i < table->column_count; i++) {
        if (table->columns[i].kind == COLUMN_TEXT && text->widths[i] != HIDDEN)
            text->widths[i] = MIN(text->widths[i], name_width);
    }
}

static void widen_for(TableText *text, const Table *table, const Value *cells)
{
    for (size_t i = 0; i < table->column_count; i++) {
        size_t width = width_of(format_cell(text, table->columns[i].kind, cells[i])->str);
        text->widths[i] = MAX(text->widths[i], MIN(width, MAX_PADDED_WIDTH));
    }
}

/* A later batch can only widen columns: the lines before it are out already. */
static void measure(TableText *text, const Table *table, const Value *headers, size_t row_count)
{
    widen_for(text, table, headers);
    for (size_t row = 0; !text->has_room && row < row_count; row++)
        widen_for(text, table, table_row(table, row));
    if (text->style.is_overview && !text->rows_written) {
        hide_blanks(text, table);
        hide_details(text, table);
    }
    if (text->style.line_width)
        cut_names(text, table);
}

static void append_repeated(GString *out, char filler, size_t count)
{
    g_string_set_size(out, out->len + count);
    memset(out->str + out->len - count, filler, count);
}

static void append_rule(TableText *text)
{
    gboolean is_boxed = text->style.format == FORMAT_TABLE;
    for (size_t i = 0, shown = 0; i < text->column_count; i++) {
        if (text->widths[i] == HIDDEN)
            continue;
        g_string_append(text->pending, is_boxed ? "+" : shown++ ? "  " : " ");
        append_repeated(text->pending, '-', text->widths[i] + (is_boxed ? 2 : 0));
    }
    g_string_append(text->pending, is_boxed ? "+\n" : "\n");
}

static void append_aligned_row(TableText *text, const Table *table, const Value *cells)
{
    gboolean is_boxed = text->style.format == FORMAT_TABLE;
    GString *out = text->pending;
    for (size_t i = 0, shown = 0; i < table->column_count; i++) {
        if (text->widths[i] == HIDDEN)
            continue;
        ColumnKind kind = table->columns[i].kind;
        GString *field = format_cell(text, kind, cells[i]);
        if (kind == COLUMN_TEXT && text->style.line_width && width_of(field->str) > text->widths[i])
            cut_to_width(field, text->widths[i]);
        size_t padding = text->widths[i] - MIN(width_of(field->str), text->widths[i]);
        gboolean is_left =
            kind == COLUMN_TEXT || (kind == COLUMN_ANY && cells[i].type == VALUE_TEXT);
        g_string_append(g_string_append(out, shown++ ? " " : ""), is_boxed ? "| " : " ");
        append_repeated(out, ' ', is_left ? 0 : padding);
        g_string_append_len(out, field->str, (gssize)field->len);
        append_repeated(out, ' ', is_left ? padding : 0);
    }
    while (!is_boxed && out->len && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append(out, is_boxed ? " |\n" : "\n");
}

static void append_separated_row(TableText *text, const Table *table, const Value *cells)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (i)
            g_string_append_c(text->pending, text->style.format == FORMAT_CSV ? ',' : '\t');
        ColumnKind kind = table->columns[i].kind;
        if (cells[i].type == VALUE_TEXT) {
            const GString *field = format_cell(text, kind, cells[i]);
            string_append(text->pending, field->str, field->len);
        } else if (cells[i].type != VALUE_NULL) {
            cell_format_number(text->pending, &text->style, kind, cells[i]);
        }
    }
    g_string_append_c(text->pending, '\n');
}

static void append_json_row(TableText *text, const Table *table, const Value *cells)
{
    g_string_append(text->pending, text->rows_written ? ",\n{" : "\n{");
    for (size_t i = 0; i < table->column_count; i++) {
        if (i)
            g_string_append_c(text->pending, ',');
        append_json_string(text->pending, text->headers->pdata[i], -1);
        g_string_append_c(text->pending, ':');
        g_string_append(text->pending, format_cell(text, table->columns[i].kind, cells[i])->str);
    }
    g_string_append_c(text->pending, '}');
}

static void append_header(TableText *text, const Table *table, const Value *headers)
{
    if (text->style.format == FORMAT_TABLE)
        append_rule(text);
    if (is_aligned(text)) {
        append_aligned_row(text, table, headers);
        append_rule(text);
    } else if (text->style.format != FORMAT_JSON) {
        append_separated_row(text, table, headers);
    }
}

static void flush(TableText *text)
{
    fwrite(text->pending->str, 1, text->pending->len, text->out);
    g_string_truncate(text->pending, 0);
}

TableText *table_text_new(FILE *out, TableStyle style)
{
    TableText *text = g_new0(TableText, 1);
    text->out = out;
    text->style = style;
    text->pending = g_string_new(style.format == FORMAT_JSON ? "[" : "");
    text->field = g_string_new(NULL);
    text->headers = g_ptr_array_new_with_free_func(g_free);
    return text;
}

static void learn_columns(TableText *text, const Table *table)
{
    if (text->widths)
        return;
    text->column_count = table->column_count;
    text->widths = g_new0(size_t, table->column_count + 1);
    for (size_t i = 0; i < table->column_count; i++)
        g_ptr_array_add(text->headers, cell_format_header(&text->style, &table->columns[i]));
}

void table_text_make_room(TableText *text, const Table *table)
{
    learn_columns(text, table);
    for (size_t row = 0; row < table->row_count; row++)
        widen_for(text, table, table_row(table, row));
    text->has_room = TRUE;
}

void table_text_write(TableText *text, const Table *table, size_t row_count)
{
    learn_columns(text, table);
    g_autofree Value *headers = g_new0(Value, table->column_count + 1);
    for (size_t i = 0; i < table->column_count; i++)
        headers[i] = value_text(text->headers->pdata[i]);
    if (is_aligned(text))
        measure(text, table, headers, row_count);
    if (!text->has_header)
        append_header(text, table, headers);
    text->has_header = TRUE;

    for (size_t row = 0; row < row_count; row++, text->rows_written++) {
        if (is_aligned(text))
            append_aligned_row(text, table, table_row(table, row));
        else if (text->style.format == FORMAT_JSON)
            append_json_row(text, table, table_row(table, row));
        else
            append_separated_row(text, table, table_row(table, row));
        if (text->pending->len >= FLUSH_SIZE)
            flush(text);
    }
}

size_t table_text_hidden_columns(const TableText *text)
{
    return text->hidden_count;
}

void table_text_finish(TableText *text)
{
    if (text->style.format == FORMAT_TABLE && text->rows_written)
        append_rule(text);
    if (text->style.format == FORMAT_JSON)
        g_string_append(text->pending, "\n]\n");
    flush(text);
    g_string_free(text->pending, TRUE);
    g_string_free(text->field, TRUE);
    g_ptr_array_unref(text->headers);
    g_free(text->widths);
    g_free(text);
}
