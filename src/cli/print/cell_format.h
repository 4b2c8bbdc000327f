/* One cell as text. Nothing in it can pass for markup, a formula or a terminal's code. */
#pragma once

#include "analysis/table.h"

#define TABLE_FORMAT_NAMES "column|table|csv|tsv|json"
typedef enum {
    FORMAT_COLUMN,
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_TSV,
    FORMAT_JSON,
} TableFormat;

typedef struct {
    const char *symbol;
    gint64 nanoseconds;
} TimeUnit; /* all zeros gives each time the unit that suits it */

typedef struct {
    TableFormat format;
    TimeUnit time_unit;
    guint line_width; /* in the aligned formats, names are cut to fit it; 0 leaves them whole */
    gboolean
        is_overview; /* leaves out blank columns, and details that do not fit; see TableColumn */
} TableStyle;

static inline gboolean format_is_aligned(TableFormat format)
{
    return format == FORMAT_COLUMN || format == FORMAT_TABLE;
}

/* The column's name with its unit. The caller frees it. */
char *cell_format_header(const TableStyle *style, const TableColumn *column);
/* `out` must be empty. */
void cell_format(GString *out, const TableStyle *style, ColumnKind kind, Value cell);
/* The same for a number. In CSV and TSV it can be appended to a line. */
void cell_format_number(GString *out, const TableStyle *style, ColumnKind kind, Value cell);
