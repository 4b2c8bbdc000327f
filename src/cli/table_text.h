/* A table as text, in each of the five formats. Nothing in a cell can pass for markup or a code. */
#pragma once

#include <stdio.h>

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
} TimeUnit;

typedef struct {
    TableFormat format;
    TimeUnit time_unit;
    guint line_width; /* in the aligned formats, names are cut to fit it; 0 leaves them whole */
    gboolean may_hide_details; /* to fit it; see TableColumn */
} TableStyle;

/* Writes one table, whose rows may come in several batches. */
typedef struct TableText TableText;

TableText *table_text_new(FILE *out, TableStyle style);
/* Writes the first `row_count` rows; the first call also writes the header. */
void table_text_write(TableText *text, const Table *table, size_t row_count);
size_t table_text_hidden_columns(const TableText *text);
/* Writes what closes the table, and frees `text`. */
void table_text_finish(TableText *text);

/* With its quotes. Invalid UTF-8 becomes U+FFFD. */
void table_text_append_json_string(GString *out, const char *text);
