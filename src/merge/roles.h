/*
 * What a merge must do to a column. It is told from the column's name and from its meaning: the
 * schema's for a declared column, and the comment in the file's own DDL for any other.
 */
#pragma once

#include "report/schema.h"

typedef enum {
    ROLE_PLAIN,   /* copied as it is */
    ROLE_UNKNOWN, /* so is this, but it looks like an id or a time; no declared column may be */
    ROLE_TIME,
    ROLE_STRING,
    ROLE_GLOBAL_ID,
    ROLE_HARDWARE_ID, /* the three fields of a GlobalId, where a table has them apart */
    ROLE_VM_ID,
    ROLE_PID,
    ROLE_KEY,       /* numbers the rows of its table */
    ROLE_REFERENCE, /* such a number of the table `target` */
} RoleKind;

typedef struct {
    RoleKind kind;
    const char *target; /* interned */
} Role;

Role role_of_declared(const SchemaTable *table, const SchemaColumn *column);
/* `is_rowid` says that it is the table's INTEGER PRIMARY KEY. */
Role role_of_undeclared(const char *table, const char *column, const char *comment,
                        gboolean is_rowid);
/* A comment from which role_of_undeclared tells `role` again. It is safe inside SQL's comments. */
char *role_comment(Role role);

/* What a CREATE TABLE statement says after each column's name: GStrings by lower-case name. */
GHashTable *ddl_column_comments(const char *sql);
