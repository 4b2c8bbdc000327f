/* A table as text: its layout in each of the five formats. */
#pragma once

#include <stdio.h>

#include "cli/print/cell_format.h"

/* Writes one table, whose rows may come in several batches. */
typedef struct TableText TableText;

TableText *table_text_new(FILE *out, TableStyle style);
/* Widens the columns for rows that come later. Give it all of the table's rows, or none. */
void table_text_make_room(TableText *text, const Table *table);
/* Writes the first `row_count` rows; the first call also writes the header. */
void table_text_write(TableText *text, const Table *table, size_t row_count);
size_t table_text_hidden_columns(const TableText *text);
/* Writes what closes the table, and frees `text`. */
void table_text_finish(TableText *text);
