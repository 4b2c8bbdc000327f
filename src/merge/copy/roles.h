/*
 * The roles of columns that the schema does not declare, which an Nsight export may have. They are
 * inferred from the column's name and from its comment in the file's own DDL.
 */
#pragma once

#include "report/schema.h"

/* `is_rowid` says that it is the table's INTEGER PRIMARY KEY. */
SchemaRole role_of_undeclared(const char *table, const char *column, const char *comment,
                              gboolean is_rowid);
/* A comment from which role_of_undeclared tells `role` again. It is safe inside SQL's comments. */
char *role_comment(SchemaRole role);

/* What a CREATE TABLE statement says after each column's name: GStrings by lower-case name. */
GHashTable *ddl_column_comments(const char *sql);
