/*
 * Runs a user's SQL on a report, a statement at a time. It may read anything and keep temporary
 * tables and views; it can change neither the report nor any other file.
 */
#pragma once

#include "analysis/table.h"
#include "report/read/reader.h"

typedef struct Script Script;

/* Borrows `report` and `sql`. */
Script *script_new(Report *report, const char *sql, GError **error);
void script_free(Script *script);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Script, script_free)

/*
 * Runs up to the first row of the next statement that has a result. FALSE at the end, and on
 * failure, which sets `error`.
 */
gboolean script_next_result(Script *script, GError **error);
/* Whether any statement follows the current one. */
gboolean script_has_more(Script *script);
/* The current statement's rows, less those that `drain` took. */
Table *script_read_result(Script *script, TableDrain drain, GError **error);
