/* The columns that weft's figures rest on, and which of them a file lacks. */
#pragma once

#include "report/read/reader.h"

/* Nsight's EXPORT_SCHEMA_VERSION as one number. 0 stands for a file that states none. */
#define SCHEMA_VERSION(major, minor) ((major)*1000 + (minor))

typedef struct {
    const char *table; /* as the file calls it */
    const char *column;
    gboolean is_essential; /* the rows mean nothing without it, so scans leave them out */
} MissingColumn;

/*
 * The MissingColumns of tables that have rows, table by table. A column that the file's version
 * never had is not missing.
 */
Array *find_missing_columns(Report *report, sqlite3 *connection, int schema_version,
                            gboolean is_from_weft);
