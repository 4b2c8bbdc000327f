/* The functions that `weft query` adds to SQLite's own. docs/query.md lists them. */
#pragma once

#include "report/read/reader.h"

/* `report` must outlive the connection. Returns an SQLite status. */
int sql_add_functions(sqlite3 *connection, Report *report);
