#include "cli/print/cell_format.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/json.h"
#include "base/message.h"
#include "base/string_append.h"

char *cell_format_header(const TableStyle *style, const TableColumn *column)
{
    static const char *const units[COLUMN_ANY + 1] = {
        [COLUMN_PERCENT] = "%", [COLUMN_BYTES] = "MB", [COLUMN_RATE] = "MB/s"};
    const char *unit = column->kind == COLUMN_TIME ? style->time_unit.symbol : units[column->kind];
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

/* Three digits, or whole nanoseconds. Units are padded to one width, to line the numbers up. */
static void append_scaled_time(GString *out, double time)
{
    static const char *const symbols[] = {" ns", " us", " ms", " s "};
    size_t power = 0;
    for (; fabs(time) >= 999.5 && power + 1 < G_N_ELEMENTS(symbols); power++)
        time /= 1000;
    append_fixed(out, time, 1, !power || fabs(time) >= 99.95 ? 0 : fabs(time) >= 9.995 ? 1 : 2);
    g_string_append(out, symbols[power]);
}

void cell_format_number(GString *out, const TableStyle *style, ColumnKind kind, Value cell)
{
    gint64 nanoseconds = style->time_unit.nanoseconds;
    if (kind == COLUMN_ADDRESS && cell.type == VALUE_INT)
        g_string_append_printf(out, "0x%jx", (uintmax_t)cell.integer);
    else if (kind == COLUMN_BYTES || kind == COLUMN_RATE)
        append_fixed(out, value_number(cell), 1e6, 3);
    else if (kind == COLUMN_TIME && !nanoseconds)
        append_scaled_time(out, value_number(cell));
    else if (kind == COLUMN_TIME && nanoseconds > 1)
        append_fixed(out, value_number(cell), (double)nanoseconds, nanoseconds > 1000000 ? 6 : 3);
    else if (cell.type == VALUE_INT)
        append_decimal(out, cell.integer, 0);
    else if (kind == COLUMN_ANY)
        append_exact(out, cell.real);
    else
        append_fixed(out, cell.real, 1, 1);
    if (format_is_aligned(style->format) && kind != COLUMN_ID && kind != COLUMN_ANY)
        separate_thousands(out);
}

static void append_shown(GString *out, const char *text)
{
    const char *rest = text;
    while (*rest >= ' ' && *rest <= '~')
        rest++;
    string_append(out, text, rest - text);
    if (*rest)
        append_printable(out, rest, -1);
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

void cell_format(GString *out, const TableStyle *style, ColumnKind kind, Value cell)
{
    gboolean is_json = style->format == FORMAT_JSON;
    if (cell.type == VALUE_TEXT) {
        if (is_json)
            append_json_string(out, cell.text, -1);
        else if (format_is_aligned(style->format))
            append_shown(out, cell.text);
        else
            format_separated_text(out, cell.text, style->format);
    } else if (is_json && (cell.type == VALUE_NULL || !isfinite(value_number(cell)))) {
        g_string_append(out, "null");
    } else if (cell.type != VALUE_NULL) {
        cell_format_number(out, style, kind, cell);
        if (is_json && kind == COLUMN_ADDRESS)
            g_string_append_c(g_string_prepend_c(out, '"'), '"');
    }
}
