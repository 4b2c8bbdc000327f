#include "cli/table_text.h"

#include <math.h>
#include <string.h>

#include "base/message.h"
#include "report/string_append.h"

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

    /* Set by the first batch. */
    size_t column_count;
    GPtrArray *headers;
    size_t *widths;
    size_t hidden_count;
};

static gboolean is_aligned(const TableText *text)
{
    return text->style.format == FORMAT_COLUMN || text->style.format == FORMAT_TABLE;
}

static char *header_of(const TableText *text, const TableColumn *column)
{
    static const char *const units[COLUMN_ANY + 1] = {
        [COLUMN_PERCENT] = "%", [COLUMN_BYTES] = "MB", [COLUMN_RATE] = "MB/s"};
    const char *unit =
        column->kind == COLUMN_TIME ? text->style.time_unit.symbol : units[column->kind];
    return unit ? g_strdup_printf("%s (%s)", column->name, unit) : g_strdup(column->name);
}

/* `scaled` over 10 to the power of `decimals`. printf would take most of a long trace's time. */
static void append_decimal(GString *out, gint64 scaled, int decimals)
{
    char digits[24];
    char *first = digits + sizeof digits;
    guint64 rest = scaled < 0 ? -(guint64)scaled : (guint64)scaled;
    for (int place = -decimals; rest || place <= 0; place++) {
        if (place == 0 && decimals)
            *--first = '.';
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    }
    if (scaled < 0)
        *--first = '-';
    string_append(out, first, digits + sizeof digits - first);
}

/* Shows `value` in `unit`s. A half rounds away from zero. */
static void append_fixed(GString *out, double value, double unit, int decimals)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
    double scaled = value * powers[decimals] / unit;
    if (fabs(scaled) < 0x1p53)
        append_decimal(out, llround(scaled), decimals);
    else
        g_string_append_printf(out, "%.*f", decimals, value / unit);
}

/* The fewest digits that read back as the same number. */
static void append_exact(GString *out, double value)
{
    char digits[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value)
            break;
    }
    g_string_append(out, digits);
    if (!strpbrk(digits, ".en"))
        g_string_append(out, ".0");
}

static void separate_thousands(GString *number)
{
    size_t first = number->str[0] == '-';
    for (size_t end = first + strspn(number->str + first, G_CSET_DIGITS); end > first + 3; end -= 3)
        g_string_insert_c(number, (gssize)end - 3, ',');
}

static void format_number(const TableText *text, GString *out, ColumnKind kind, Cell cell)
{
    gint64 nanoseconds = text->style.time_unit.nanoseconds;
    if (kind == COLUMN_ADDRESS && cell.type == CELL_INT)
        g_string_append_printf(out, "0x%jx", (uintmax_t)cell.integer);
    else if (kind == COLUMN_BYTES || kind == COLUMN_RATE)
        append_fixed(out, cell_number(cell), 1e6, 3);
    else if (kind == COLUMN_TIME && nanoseconds > 1)
        append_fixed(out, cell_number(cell), (double)nanoseconds, nanoseconds > 1000000 ? 6 : 3);
    else if (cell.type == CELL_INT)
        append_decimal(out, cell.integer, 0);
    else if (kind == COLUMN_ANY)
        append_exact(out, cell.real);
    else
        append_fixed(out, cell.real, 1, 1);
    if (is_aligned(text) && kind != COLUMN_ID && kind != COLUMN_ANY)
        separate_thousands(out);
}

static gboolean is_plain_ascii(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

static void append_shown(GString *out, const char *text)
{
    if (is_plain_ascii(text))
        string_append(out, text, strlen(text));
    else
        append_printable(out, text, -1);
}

/* A spreadsheet would run such a field as a formula, unless an apostrophe comes first. */
static gboolean looks_like_formula(const char *text)
{
    text += strspn(text, " \n");
    return *text && strchr("=+-@", *text);
}

static void format_separated_text(GString *out, const char *text, TableFormat format)
{
    gboolean is_quoted = strpbrk(text, format == FORMAT_CSV ? ",;\"\n" : "\"") != NULL;
    if (looks_like_formula(text))
        g_string_append_c(out, '\'');
    /* Inside CSV's quotes a line break is text. */
    for (const char *end; format == FORMAT_CSV && (end = strchr(text, '\n')); text = end + 1) {
        append_printable(out, text, end - text);
        g_string_append_c(out, '\n');
    }
    append_shown(out, text);
    if (is_quoted) {
        g_string_replace(out, "\"", "\"\"", 0);
        g_string_append_c(g_string_prepend_c(out, '"'), '"');
    }
}

void table_text_append_json_string(GString *out, const char *text)
{
    g_autofree char *repaired =
        g_utf8_validate(text, -1, NULL) ? NULL : g_utf8_make_valid(text, -1);
    g_string_append_c(out, '"');
    for (const char *at = repaired ?: text; *at; at = g_utf8_next_char(at)) {
        gunichar code = (guchar)*at < 0x80 ? (gunichar)*at : g_utf8_get_char(at);
        if (code == '"' || code == '\\')
            g_string_append_c(g_string_append_c(out, '\\'), *at);
        else if (code < ' ' || (code >= 0x7f && code < 0xa0))
            g_string_append_printf(out, "\\u%04x", code);
        else if (code < 0x80)
            g_string_append_c(out, *at);
        else
            g_string_append_unichar(out, code);
    }
    g_string_append_c(out, '"');
}

/* The result lasts until the next call. */
static GString *format_cell(const TableText *text, ColumnKind kind, Cell cell)
{
    GString *out = g_string_truncate(text->field, 0);
    gboolean is_json = text->style.format == FORMAT_JSON;
    if (cell.type == CELL_TEXT) {
        if (is_json)
            table_text_append_json_string(out, cell.text);
        else if (is_aligned(text))
            append_shown(out, cell.text);
        else
            format_separated_text(out, cell.text, text->style.format);
    } else if (is_json && (cell.type == CELL_EMPTY || !isfinite(cell_number(cell)))) {
        g_string_append(out, "null");
    } else if (cell.type != CELL_EMPTY) {
        format_number(text, out, kind, cell);
        if (is_json && kind == COLUMN_ADDRESS)
            g_string_append_c(g_string_prepend_c(out, '"'), '"');
    }
    return out;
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
            if (table->columns[i].detail == detail) {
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

/* A later batch can only widen columns: the lines before it are out already. */
static void measure(TableText *text, const Table *table, const Cell *headers, size_t row_count)
{
    for (size_t row = 0; row <= row_count; row++) {
        const Cell *cells = row < row_count ? table_row(table, row) : headers;
        for (size_t i = 0; i < table->column_count; i++) {
            size_t width = width_of(format_cell(text, table->columns[i].kind, cells[i])->str);
            text->widths[i] = MAX(text->widths[i], MIN(width, MAX_PADDED_WIDTH));
        }
    }
    if (text->style.line_width && text->style.may_hide_details && !text->rows_written)
        hide_details(text, table);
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

static void append_aligned_row(TableText *text, const Table *table, const Cell *cells)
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
            kind == COLUMN_TEXT || (kind == COLUMN_ANY && cells[i].type == CELL_TEXT);
        g_string_append(g_string_append(out, shown++ ? " " : ""), is_boxed ? "| " : " ");
        append_repeated(out, ' ', is_left ? 0 : padding);
        g_string_append_len(out, field->str, (gssize)field->len);
        append_repeated(out, ' ', is_left ? padding : 0);
    }
    while (!is_boxed && out->len && out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
    g_string_append(out, is_boxed ? " |\n" : "\n");
}

static void append_separated_row(TableText *text, const Table *table, const Cell *cells)
{
    for (size_t i = 0; i < table->column_count; i++) {
        if (i)
            g_string_append_c(text->pending, text->style.format == FORMAT_CSV ? ',' : '\t');
        ColumnKind kind = table->columns[i].kind;
        if (cells[i].type == CELL_TEXT) {
            const GString *field = format_cell(text, kind, cells[i]);
            string_append(text->pending, field->str, field->len);
        } else if (cells[i].type != CELL_EMPTY) {
            format_number(text, text->pending, kind, cells[i]);
        }
    }
    g_string_append_c(text->pending, '\n');
}

static void append_json_row(TableText *text, const Table *table, const Cell *cells)
{
    g_string_append(text->pending, text->rows_written ? ",\n{" : "\n{");
    for (size_t i = 0; i < table->column_count; i++) {
        if (i)
            g_string_append_c(text->pending, ',');
        table_text_append_json_string(text->pending, text->headers->pdata[i]);
        g_string_append_c(text->pending, ':');
        g_string_append(text->pending, format_cell(text, table->columns[i].kind, cells[i])->str);
    }
    g_string_append_c(text->pending, '}');
}

static void append_header(TableText *text, const Table *table, const Cell *headers)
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

void table_text_write(TableText *text, const Table *table, size_t row_count)
{
    gboolean is_first = !text->widths;
    if (is_first) {
        text->column_count = table->column_count;
        text->widths = g_new0(size_t, table->column_count + 1);
        for (size_t i = 0; i < table->column_count; i++)
            g_ptr_array_add(text->headers, header_of(text, &table->columns[i]));
    }
    g_autofree Cell *headers = g_new0(Cell, table->column_count + 1);
    for (size_t i = 0; i < table->column_count; i++)
        headers[i] = cell_text(text->headers->pdata[i]);
    if (is_aligned(text))
        measure(text, table, headers, row_count);
    if (is_first)
        append_header(text, table, headers);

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
